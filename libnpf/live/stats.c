// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* What became of each packet. */
#include "libnpf/abi.h"
#include "libnpf/gate/gate.h"
#include "libnpf/kmod/relay.h"
#include "libnpf/live/device.h"
#include "libnpf/live/pool.h"

#include <npf/follow.h>

const char *npf_drop_name(uint32_t place)
{
	static const char *const names[] = { [NPF_DROP_RING] = "ring", [NPF_DROP_POOL] = "pool" };

	return place < NPF_COUNT(names) ? names[place] : NULL;
}

static void count_shared(struct npf_live *live, struct npf_live_stats *stats)
{
	struct npf_gate_counts counts = { 0 };

	if (live->gate)
		npf_gate_count(live->gate, &counts);
	stats->kernel_filtered += counts.filtered;
	stats->cut_off += counts.cut_off;
	for (u32 i = 0; i < live->interface_count && live->started; i++) {
		struct npf_live_interface *interface = &live->interfaces[i];
		struct npf_netdev netdev;

		/* The last count stands for an interface that has gone, or was reset. */
		if (interface->ifindex && !npf_netdev_get(interface->ifindex, &netdev) &&
		    netdev.missed > interface->missed_at_start + interface->missed)
			interface->missed = netdev.missed - interface->missed_at_start;
		stats->interface_dropped += interface->missed;
	}
}

static void count_unfollowed(struct npf_rxq *queue, struct npf_live_stats *stats)
{
	struct npf_follower_stats follower = { .size = sizeof(follower) };

	pthread_mutex_lock(&queue->filter_lock);
	npf_follower_get_stats(queue->follower, &follower);
	pthread_mutex_unlock(&queue->filter_lock);
	stats->early_fragments += follower.early_fragments;
	stats->forgotten += follower.forgotten;
}

static void count_queue(struct npf_rxq *queue, struct npf_live_stats *stats)
{
	if (queue->live->relay)
		npf_relay_count(queue->live->relay, stats);
	else if (queue->pool)
		npf_rxpool_count(queue, stats);
	else if (queue->live->source->count)
		queue->live->source->count(queue, stats);
	if (queue->follower)
		count_unfollowed(queue, stats);
	if (!queue->index)
		count_shared(queue->live, stats);
	stats->delivered += queue->delivered;
	stats->delivered_bytes += queue->delivered_bytes;
	stats->filtered += queue->filtered;
	stats->forwarded += queue->forwarded;
	stats->unforwarded += queue->unforwarded;
}

int npf_live_get_stats(struct npf_live *live, uint32_t queue, struct npf_live_stats *stats)
{
	struct npf_live_stats ours = { 0 };

	if (queue >= live->opts.queues && queue != NPF_ALL_QUEUES)
		return -ENOENT;
	for (u32 i = 0; i < live->opts.queues; i++) {
		if (queue == i || queue == NPF_ALL_QUEUES)
			count_queue(&live->queues[i], &ours);
	}
	ours.packets += ours.delivered + ours.kernel_filtered + ours.filtered + ours.cut_off;
	for (size_t i = 0; i < NPF_COUNT(ours.dropped); i++)
		ours.packets += ours.dropped[i];
	return npf_abi_write(stats, &ours, sizeof(ours));
}
