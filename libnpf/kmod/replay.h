/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Plays one queue of the kernel's records to a worker. The worker's shard gets a flow for each that
 * the kernel opens, and copies its state from the records, so that the usual sink serves the
 * modules.
 */
#ifndef NPF_LIBNPF_KMOD_REPLAY_H
#define NPF_LIBNPF_KMOD_REPLAY_H

#include "kmod/stream/uapi.h"
#include "libnpf/stream/tracker.h"

struct npf_replayer {
	struct npf_worker *worker;
	int fd;
	const u8 *ring;
	u32 size;
	u64 tail;
	struct npf_ks_sync sync; /* the kernel's last answer */
	bool pinned; /* its thread keeps to a CPU, where the kernel then runs its shard */

	struct npf_sink sink; /* the worker's own, which ours wraps */
	const struct npf_ks_record *record;
	bool closing; /* the kernel need not hear of flows that close */
	u32 order_count;
	struct npf_ks_order orders[NPF_KS_ORDERS_MAX];
};

/* What a flow takes beyond its struct npf_taps. */
struct npf_replayed {
	struct npf_ks_terms terms; /* as the kernel has them */
	u64 served[2];		   /* the offsets up to which data or gaps have been told */
};

/* For a worker whose shard has just been made. The caller has set the first four fields. */
void npf_replayer_start(struct npf_replayer *replayer, u32 queue);

/* Play what is there, or what comes within `wait_ms`. A failure stops the tracker. */
void npf_replay(struct npf_replayer *replayer, u32 wait_ms);

/* Have the kernel close the queue's flows, and play all of that. */
void npf_replay_finish(struct npf_replayer *replayer);

/* Are there records that it knows of and has not played? The kernel wakes nobody for those. */
static inline bool npf_replay_lags(const struct npf_replayer *replayer)
{
	return replayer->tail < replayer->sync.head;
}

#endif
