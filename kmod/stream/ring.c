// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "kmod/stream/ring.h"

#include "kmod/compat.h"
#include "kmod/memory.h"

/* This much is worth waking the reader for. */
#define BATCH_BYTES (128 << 10)
/* Late records that one call moves into the ring. */
#define CATCH_UP 1024

struct late {
	struct list_head node;
	struct npf_ks_record record;
};

void npf_ring_wake(struct npf_ring *ring)
{
	WRITE_ONCE(ring->due, true);
	wake_up_interruptible(&ring->wait);
}

static void on_flush(struct timer_list *timer)
{
	struct npf_ring *ring = container_of(timer, struct npf_ring, timer);

	spin_lock(&ring->lock);
	ring->timing = false;
	if (ring->head != ring->shown)
		npf_ring_wake(ring);
	spin_unlock(&ring->lock);
}

int npf_ring_init(struct npf_ring *ring, u32 size, u32 flush_ms)
{
	spin_lock_init(&ring->lock);
	mutex_init(&ring->sweep_lock);
	init_waitqueue_head(&ring->wait);
	INIT_LIST_HEAD(&ring->late);
	timer_setup(&ring->timer, on_flush, 0);
	ring->size = size;
	ring->flush_jiffies = msecs_to_jiffies(flush_ms);
	ring->memory = npf_area_new(size);
	return ring->memory ? 0 : -ENOMEM;
}

void npf_ring_free(struct npf_ring *ring)
{
	struct late *late, *next;

	timer_delete_sync(&ring->timer);
	list_for_each_entry_safe(late, next, &ring->late, node) {
		npf_free(late);
		cond_resched();
	}
	npf_area_free(ring->memory, ring->size);
}

static void announce(struct npf_ring *ring)
{
	if (ring->due)
		return;
	if (!ring->flush_jiffies || ring->head - ring->shown >= BATCH_BYTES) {
		npf_ring_wake(ring);
	} else if (!ring->timing) {
		ring->timing = true;
		mod_timer(&ring->timer, jiffies + ring->flush_jiffies);
	}
}

void *npf_ring_put(struct npf_ring *ring, const struct npf_ks_record *record, u32 more, u32 level)
{
	u32 size = ALIGN(sizeof(*record) + more, 8), left = ring->size - ring->at;
	u32 skip = size > left ? left : 0;
	struct npf_ks_record *place = (void *)(ring->memory + ring->at);

	if (npf_ring_used(ring) + skip + size > ring->size / NPF_RING_ALL * level)
		return NULL;
	if (skip) {
		place->size = skip;
		place->kind = NPF_KS_SKIP;
		place = (void *)ring->memory;
		ring->at = 0;
	}
	/* Or the padding would keep bytes of the ring's last round. */
	*((u64 *)((u8 *)place + size) - 1) = 0;
	*place = *record;
	place->size = size;
	ring->head += skip + size;
	ring->at = ring->at + size == ring->size ? 0 : ring->at + size;
	announce(ring);
	return place + 1;
}

void npf_ring_put_surely(struct npf_ring *ring, const struct npf_ks_record *record)
{
	struct late *late;

	if (npf_ring_put(ring, record, 0, NPF_RING_CONTROL))
		return;
	late = npf_alloc_atomic(sizeof(*late));
	if (!late) {
		npf_ring_put(ring, record, 0, NPF_RING_ALL);
		return;
	}
	late->record = *record;
	list_add_tail(&late->node, &ring->late);
	ring->late_count++;
}

int npf_ring_release(struct npf_ring *ring, u64 tail)
{
	if (tail < ring->tail || tail > ring->shown)
		return -EINVAL;
	ring->tail = tail;
	for (u32 i = 0; i < CATCH_UP && ring->late_count; i++) {
		struct late *late = list_first_entry(&ring->late, struct late, node);

		if (!npf_ring_put(ring, &late->record, 0, NPF_RING_CONTROL))
			break;
		list_del(&late->node);
		ring->late_count--;
		npf_free(late);
	}
	return 0;
}

u64 npf_ring_show(struct npf_ring *ring)
{
	WRITE_ONCE(ring->due, ring->late_count);
	return ring->shown = ring->head;
}
