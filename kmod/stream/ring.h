/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* One queue of a client: records on their way to one worker. `lock` nests within a shard's. */
#ifndef NPF_KMOD_STREAM_RING_H
#define NPF_KMOD_STREAM_RING_H

#include "kmod/stream/uapi.h"
#include "vm/port.h"

#include <linux/spinlock.h>
#include <linux/timer.h>
#include <linux/wait.h>

/*
 * How many sixteenths of a ring each kind of record may fill. The watermarks of the priorities lie
 * within the first, and the last leaves the highest priority room that a flood of flows cannot
 * take.
 */
enum {
	NPF_RING_WATERMARKS = 12,
	NPF_RING_CONTROL = 13,
	NPF_RING_ALL = 16,
};

struct npf_ring {
	spinlock_t lock;
	u8 *memory;
	u32 size;
	u32 at; /* `head`, within the ring */
	u64 head, tail;
	u64 shown;   /* the head that the reader was last told of */
	bool due;    /* it should read */
	bool timing; /* it soon will be */
	unsigned long flush_jiffies;
	struct timer_list timer;
	wait_queue_head_t wait;

	struct list_head late; /* records that must not be lost, and found no room */
	u32 late_count;
	struct npf_ks_counts counts;

	/* How far the closing of all its flows has come. */
	struct mutex sweep_lock;
	u32 sweep_shard, sweep_flow;
};

/* Free it even if this fails. */
int npf_ring_init(struct npf_ring *ring, u32 size, u32 flush_ms);
void npf_ring_free(struct npf_ring *ring);
void npf_ring_wake(struct npf_ring *ring);

/* The rest are called with the lock. */

static inline u64 npf_ring_used(const struct npf_ring *ring)
{
	return ring->head - ring->tail;
}

/* Add a record, if it leaves the ring within `level`. Returns where its `more` bytes go, or NULL.
 */
void *npf_ring_put(struct npf_ring *ring, const struct npf_ks_record *record, u32 more, u32 level);

/* Add a record with no more bytes, now or once there is room. */
void npf_ring_put_surely(struct npf_ring *ring, const struct npf_ks_record *record);

/* The reader is done with all before `tail`. -EINVAL if that is no place that it was shown. */
int npf_ring_release(struct npf_ring *ring, u64 tail);

/* The head, for the reader. */
u64 npf_ring_show(struct npf_ring *ring);

#endif
