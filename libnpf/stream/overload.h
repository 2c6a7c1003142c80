/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Loss by priority at the feeder, for when a worker is too slow, or too stuck, to shed for itself.
 * The feeder has no flows. It has a table of hints, by a flow's hash, which the workers write too.
 */
#ifndef NPF_LIBNPF_STREAM_OVERLOAD_H
#define NPF_LIBNPF_STREAM_OVERLOAD_H

#include "stream/flow/shard.h"

struct npf_tracker;
struct npf_worker;

/* Any thread reads and writes both, atomically. */
struct npf_hints {
	u32 *table; /* NULL unless the tracker is lossy and has workers */
	u32 mask;
	u32 priorities; /* a mask of those in use */
};

/* The feeder's view of one queue, which it works out again when `used` or `priorities` moves. */
struct npf_strain {
	u64 used;
	u32 priorities;
	u16 shed, dropped; /* masks of priorities that lose their payloads, and their headers too */
};

/* The hints' share of the budget. */
size_t npf_hints_budget(const struct npf_tracker *tracker);
int npf_hints_init(struct npf_tracker *tracker);

/* Note the priorities of the worker's current flow. Those that a callback has `chosen` stay. */
void npf_hints_note(struct npf_worker *worker, bool chosen);
void npf_hints_forget(struct npf_worker *worker);

/* Queue as much of a datagram as its priority has room for, or else count it. */
void npf_offer(struct npf_worker *worker, const struct npf_datagram *d, u32 caplen, bool parts);

#endif
