/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The inside of a pool. A chunk goes round: free; attached, while capture() fills it; captured, in
 * the line of its own queue or a buddy's; being read; and free again in its own pool.
 *
 * `capture_lock` is for the source and the attached chunk. `group_lock`, which buddies share and
 * which comes second, is for the lists.
 */
#ifndef NPF_LIBNPF_LIVE_CHUNKS_H
#define NPF_LIBNPF_LIVE_CHUNKS_H

#include "libnpf/live/pool.h"

struct npf_rxchunk {
	struct npf_rxchunk *next;
	struct npf_rxpool *owner;
	u8 *bytes;
	u32 used, count;
};

struct npf_rxpool {
	struct npf_rxq *queue;
	u8 *memory;
	u32 chunk_count, chunk_size;
	u32 chunk_cost;		    /* its size, or that of the frames that it can list */
	u32 group_first, group_end; /* the queues that are buddies, this one among them */

	pthread_mutex_t capture_lock;
	struct npf_rxchunk *attached;
	u64 captured; /* packets */
	int err;
	struct npf_diag fault;
	atomic_bool finished; /* set under both locks */

	pthread_mutex_t *group_lock, first_lock;
	struct npf_rxchunk *free, *line, **line_end;
	u32 backlog; /* the chunks in line, and the one being read */
	u32 used, peak;
	u64 chunks, offloaded;
	atomic_bool starved; /* capture() has found no free chunk */
	_Atomic u64 unread;  /* packets of the backlog */

	struct npf_rxchunk *reading; /* the reader's */
	u32 offset;

	pthread_t thread;
	bool running;
	int epoll, kick;
	atomic_bool alarm, quit;

	struct npf_rxchunk table[];
};

/* Call the source, unless it has finished. Needs `capture_lock`. Returns whether packets came. */
bool npf_rxpool_capture(struct npf_rxpool *pool);

/* Make the capture thread's descriptors, and wake it. */
int npf_rxpool_prepare_thread(struct npf_rxpool *pool, struct npf_diag *diag);
void npf_rxpool_kick(struct npf_rxpool *pool);

#endif
