// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The workers' side of the table of connections. */
#include "libnpf/stage/cutoff.h"

#include "libnpf/clock.h"
#include "libnpf/gate/sys.h"
#include "libnpf/stage/peek.h"
#include "libnpf/stream/tracker.h"

#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#define TABLE_SIZE (sizeof(struct npf_slot) * (NPF_SLOT_HALT + 1))
#define CLOCK_ERROR_NS 20000

/* eBPF cannot read the clock that packets are stamped with. */
static s64 to_packet_time(u64 monotonic_ns)
{
	s64 before, real;
	u32 tries = 8;

	do {
		before = (s64)npf_now_ns(CLOCK_MONOTONIC);
		real = (s64)npf_now_ns(CLOCK_REALTIME);
	} while ((s64)npf_now_ns(CLOCK_MONOTONIC) - before > CLOCK_ERROR_NS && --tries);
	return (s64)monotonic_ns + real - before;
}

/* The side of a slot that a direction is sent from. */
static u32 side_of(const struct npf_flow *flow, u32 direction)
{
	u32 end = flow->initiator ^ direction;

	return flow->tuple.ports[end] > flow->tuple.ports[!end];
}

static union npf_slot_key key_of(const struct npf_tuple *tuple)
{
	u32 low = tuple->ports[0] > tuple->ports[1], tags = tuple->vlans[0];
	union npf_slot_key key;

	for (u32 i = 0; i < 2; i++) {
		memcpy(key.addresses[i], tuple->addresses[low ^ i], sizeof(*key.addresses));
		key.ports[i] = tuple->ports[low ^ i];
	}
	if (tuple->vlans[1])
		tags = tags << NPF_PEEK_TAG_BITS | tuple->vlans[1];
	key.realm = tags | (u32)tuple->version << NPF_SLOT_VERSION_AT;
	return key;
}

/* The slot has the flow's ports, but may be of a connection that the worker is yet to come to. */
static bool is_of(const struct npf_slot *slot, const struct npf_flow *flow)
{
	bool compared = false;

	for (u32 i = 0; i < 2; i++) {
		const struct npf_slot_side *side = &slot->sides[side_of(flow, i)];
		const struct npf_half *half = &flow->halves[i];

		if (!side->syn || !(half->state & NPF_HALF_SYN))
			continue;
		if (side->origin == npf_half_start(half))
			return true;
		compared = true;
	}
	return !compared && to_packet_time(slot->born_ns) <= flow->last_ns;
}

static void unlock(struct npf_slot *slot)
{
	__atomic_store_n(&slot->lock, 0, __ATOMIC_RELEASE);
}

/* The flow's slot, locked; or NULL. */
static struct npf_slot *claim(struct npf_offload *offload, const struct npf_flow *flow)
{
	struct npf_cutoff *cutoff = NPF_OWNER(offload, struct npf_cutoff, offload);
	union npf_slot_key key = key_of(&flow->tuple);
	struct npf_slot *slot;

	if (flow->tuple.protocol != NPF_IP_TCP || flow->tuple.tunnel)
		return NULL;
	slot = &cutoff->slots[npf_stage_hash(key.words, NPF_COUNT(key.words), cutoff->secret,
					     NPF_SLOT_BITS)];
	/* Taking another connection's lock would make the kernel pass its packets. */
	if (npf_peek(&slot->key.words[4]) != key.words[4])
		return NULL;
	while (__atomic_exchange_n(&slot->lock, 1, __ATOMIC_ACQUIRE))
		sched_yield();
	if (!memcmp(slot->key.words, key.words, sizeof(key.words)) &&
	    (slot->owner ? slot->owner == flow->number : is_of(slot, flow))) {
		slot->owner = flow->number;
		return slot;
	}
	unlock(slot);
	return NULL;
}

/* With a ceiling, the kernel may start to drop at any time, even in a slot that is yet to be. */
static bool on_open(struct npf_offload *offload, const struct npf_flow *flow)
{
	struct npf_slot *slot = claim(offload, flow);

	if (slot)
		unlock(slot);
	return flow->tuple.protocol == NPF_IP_TCP;
}

/* The stream's offset of a side's origin. */
static s64 base_of(const struct npf_slot_side *side, const struct npf_half *half)
{
	if (side->armed)
		return side->base;
	if (side->syn)
		return (int)(side->origin - npf_half_start(half));
	return (s64)half->offset + (int)(side->origin + (u32)side->reach - half->next) -
	       side->reach;
}

static bool on_spare(struct npf_offload *offload, const struct npf_flow *flow, u32 direction,
		     const struct npf_datagram *datagram)
{
	const struct npf_half *half = &flow->halves[direction];
	struct npf_slot *slot = half->state & NPF_HALF_SYNCED ? claim(offload, flow) : NULL;
	struct npf_slot_side *side;

	(void)datagram;
	if (!slot)
		return false;
	side = &slot->sides[side_of(flow, direction)];
	if (side->seen && !side->armed) {
		side->base = base_of(side, half);
		side->limit = -side->base;
		side->armed = true;
	}
	unlock(slot);
	return true;
}

static void take_counts(struct npf_slot_side *side, struct npf_unseen *unseen)
{
	s64 last_ns = to_packet_time(side->last_ns);

	unseen->packets += side->packets;
	unseen->bytes += side->bytes;
	unseen->data_packets += side->data_packets;
	unseen->tcp_flags |= side->tcp_flags;
	unseen->last_ns = last_ns > unseen->last_ns ? last_ns : unseen->last_ns;
	side->packets = side->bytes = side->data_packets = 0;
}

/* Is all that the kernel will ever have dropped of the flow about to be taken into account? */
static bool is_over(const struct npf_flow *flow, const struct npf_datagram *d)
{
	return d && (d->tcp_flags & NPF_TCP_RST ||
		     (d->tcp_flags & NPF_TCP_FIN &&
		      flow->halves[d->side ^ !flow->initiator].state & NPF_HALF_FIN));
}

static void on_collect(struct npf_offload *offload, const struct npf_flow *flow,
		       enum npf_occasion occasion, const struct npf_datagram *datagram,
		       struct npf_unseen unseen[2])
{
	bool closing = occasion == NPF_OCCASION_CLOSE;
	struct npf_slot *slot;

	/* The kernel is often at the next packet of the handshake just now. */
	if (datagram && datagram->tcp_flags & NPF_TCP_SYN)
		return;
	slot = claim(offload, flow);
	if (!slot)
		return;
	for (u32 i = 0; i < 2 && slot->dropping; i++) {
		struct npf_slot_side *side = &slot->sides[side_of(flow, i)];
		const struct npf_half *half = &flow->halves[i];
		s64 offset = base_of(side, half) + side->reach;

		if (side->cut && half->state & NPF_HALF_SYNCED && offset > (s64)unseen[i].offset)
			unseen[i].offset = offset;
		/* Otherwise the side's last packet has passed, or will. */
		if (side->acks && !side->done && (side->packets || (closing && !slot->retired))) {
			unseen[i].ack = side->ack;
			unseen[i].acks = true;
		}
		if (side->packets)
			take_counts(side, &unseen[i]);
	}
	if (closing || is_over(flow, datagram)) {
		slot->key.realm = 0;
		slot->dropping = false;
		slot->until_ns = 0;
	}
	unlock(slot);
}

static void release(struct npf_offload *offload)
{
	struct npf_cutoff *cutoff = NPF_OWNER(offload, struct npf_cutoff, offload);

	if (cutoff->slots != MAP_FAILED)
		munmap(cutoff->slots, TABLE_SIZE);
	if (cutoff->map >= 0)
		close(cutoff->map);
	free(cutoff);
}

int npf_cutoff_new(const struct npf_cutoff_opts *opts, struct npf_cutoff **cutoff)
{
	struct npf_cutoff *made = malloc(sizeof(*made));
	int err;

	if (!made)
		return -ENOMEM;
	*made = (struct npf_cutoff){
		.stage.emit = npf_cutoff_emit,
		.offload = { NULL, opts->ceiling == NPF_NO_LIMIT ? NULL : on_open, on_spare,
			     on_collect, release },
		.opts = *opts,
		.map = npf_sys_map(BPF_MAP_TYPE_ARRAY, "npf_cutoff", sizeof(u32),
				   sizeof(struct npf_slot), NPF_SLOT_HALT + 1, BPF_F_MMAPABLE),
		.secret = npf_random() | 1,
		.slots = MAP_FAILED,
	};
	if (made->map >= 0)
		made->slots =
			mmap(NULL, TABLE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, made->map, 0);
	if (made->slots != MAP_FAILED) {
		*cutoff = made;
		return 0;
	}
	err = made->map < 0 ? made->map : -errno;
	release(&made->offload);
	return err;
}
