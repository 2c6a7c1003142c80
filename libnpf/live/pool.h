/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* WireCAP's pool of chunks for one queue, with its capture thread and its buddies. */
#ifndef NPF_LIBNPF_LIVE_POOL_H
#define NPF_LIBNPF_LIVE_POOL_H

#include "libnpf/live/live.h"

/* What a chunk holds before each packet's bytes, or before the address of a lent frame. */
struct npf_rxentry {
	u64 time_ns;
	u32 len;
	u32 caplen : 24;
	u32 interface : 8;
} __attribute__((packed, aligned(4)));

/* The room that a lent frame takes in a chunk. */
#define NPF_LENT_SIZE (sizeof(struct npf_rxentry) + sizeof(u8 *))

/*
 * For a source's open(): give the queue at least two chunks of `chunk_size` bytes. They hold lent
 * frames if the source has recycle(), and copies otherwise.
 */
int npf_rxpool_open(struct npf_rxq *queue, u32 chunks, u32 chunk_size, struct npf_diag *diag);

/* Count the size and use of the pool in lent frames of this size. */
void npf_rxpool_set_frame_size(struct npf_rxpool *pool, u32 size);

/*
 * For capture(): add a packet, and return where to copy its `caplen` bytes, or NULL if the pool is
 * full. With its entry, it must fit in a chunk.
 */
u8 *npf_rxpool_put(struct npf_rxpool *pool, struct npf_rxentry entry);

/* The same with no copy. The frame comes back through recycle(). False if the pool is full. */
bool npf_rxpool_lend(struct npf_rxpool *pool, struct npf_rxentry entry, const u8 *frame);

/* Keep capture() and recycle() from running on this queue meanwhile. */
void npf_rxpool_lock(struct npf_rxpool *pool);
void npf_rxpool_unlock(struct npf_rxpool *pool);

/* The rest is for the library. */

/* As a source's next(). */
int npf_rxpool_next(struct npf_rxq *queue, struct npf_diag *diag);

/* Add the pool's counts and the source's. `packets` gets those that are yet to be read. */
void npf_rxpool_count(struct npf_rxq *queue, struct npf_live_stats *stats);

int npf_rxpool_watch(struct npf_rxpool *pool, int fd);
int npf_rxpool_start(struct npf_rxpool *pool, struct npf_diag *diag);

/* Have the next capture() come soon, and with `check`. Async-signal-safe. */
void npf_rxpool_alert(struct npf_rxpool *pool);

/* End the threads of all of a capture's pools before freeing any. Both take NULL. */
void npf_rxpool_join(struct npf_rxpool *pool);
void npf_rxpool_free(struct npf_rxpool *pool);

#endif
