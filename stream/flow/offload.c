// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Tells the offloads what they may drop, and adds what they have dropped to the flows. */
#include "stream/flow/reassembly.h"

static void add_counts(struct npf_half *half, const struct npf_unseen *unseen)
{
	u64 discarded = half->discarded + unseen->data_packets;

	half->packets += unseen->packets;
	half->bytes += unseen->bytes;
	half->tcp_flags |= unseen->tcp_flags;
	if (unseen->estimated)
		half->faults |= NPF_FAULT_ESTIMATE;
	if (half->state & (NPF_HALF_CUT | NPF_HALF_WANTED))
		half->discarded = discarded < ~0u ? discarded : ~0u;
}

/* An offload is ahead of the packets that wait for the shard, so its time may be yet to come. */
static void add_time(struct npf_shard *shard, const struct npf_unseen *unseen)
{
	struct npf_flow *flow = shard->flow;

	if (unseen->last_ns > 0 && unseen->last_ns > flow->last_ns) {
		u64 seen = npf_after(flow->seen, (u64)unseen->last_ns - flow->last_ns);

		flow->seen = seen < shard->now ? seen : shard->now;
		flow->last_ns = unseen->last_ns;
	}
	if (unseen->busy)
		flow->seen = shard->now;
}

/* A hole before the cutoff may yet be filled, so what lies past it is held, without its data. */
static bool hold_place(struct npf_shard *shard, u32 direction, u32 distance)
{
	struct npf_extra *extra = npf_flow_extra(shard);
	u32 end = shard->flow->halves[direction].next + distance;

	if (extra)
		npf_pieces_add(&extra->backlogs[direction].pieces,
			       (struct npf_stretch){ NULL, end - 1, end, end - 1, end }, 0,
			       &shard->held);
	return extra;
}

static void catch_up(struct npf_shard *shard, u32 direction, u64 offset)
{
	struct npf_half *half = &shard->flow->halves[direction];

	if (offset <= half->offset || half->state & NPF_HALF_ENDED)
		return;
	if (half->state & NPF_HALF_WANTED && offset - half->offset <= NPF_TCP_REACH &&
	    hold_place(shard, direction, offset - half->offset))
		return;
	shard->flow->state |= NPF_FLOW_AHEAD << direction;
	npf_flush(shard, direction);
	while (offset > half->offset && !(half->state & NPF_HALF_ENDED)) {
		u64 left = offset - half->offset;

		npf_append(shard, direction, NULL, left < NPF_TCP_WINDOW ? left : NPF_TCP_WINDOW);
	}
	npf_tell_gap(shard, direction);
}

void npf_offload_collect(struct npf_shard *shard, enum npf_occasion occasion,
			 const struct npf_datagram *d)
{
	struct npf_flow *flow = shard->flow;
	struct npf_unseen unseen[2] = { 0 };
	bool over = occasion == NPF_OCCASION_CLOSE || (d && d->tcp_flags & NPF_TCP_RST);

	for (struct npf_offload *offload = shard->config.offloads; offload; offload = offload->next)
		offload->collect(offload, flow, occasion, d, unseen);
	for (u32 i = 0; i < 2; i++) {
		struct npf_half *peer = &flow->halves[!i];

		add_counts(&flow->halves[i], &unseen[i]);
		add_time(shard, &unseen[i]);
		/* An acknowledgement from the future would turn a hole into a gap too soon. */
		if (unseen[i].acks && (over || !(peer->state & NPF_HALF_WANTED))) {
			peer->acked = unseen[i].ack;
			peer->state |= NPF_HALF_ACKED;
		}
	}
	for (u32 i = 0; i < 2; i++) {
		if (over || (d && i == (d->side ^ flow->initiator)))
			catch_up(shard, i, unseen[i].offset);
	}
}

void npf_offload_forget(struct npf_shard *shard)
{
	struct npf_unseen unseen[2] = { 0 };

	for (struct npf_offload *offload = shard->config.offloads; offload; offload = offload->next)
		offload->collect(offload, shard->flow, NPF_OCCASION_CLOSE, NULL, unseen);
}

void npf_offload_before(struct npf_shard *shard, const struct npf_datagram *d)
{
	const struct npf_flow *flow = shard->flow;
	u32 direction = d->side ^ flow->initiator;

	if (flow->state & NPF_FLOW_WATCHED && d->tuple.protocol == NPF_IP_TCP &&
	    (d->tcp_flags & NPF_TCP_CONTROL ||
	     (flow->halves[direction].state & NPF_HALF_SYNCED &&
	      !npf_within(d->seq, flow->halves[direction].next, NPF_TCP_REACH))))
		npf_offload_collect(shard, NPF_OCCASION_PACKET, d);
}

static bool ends_handshake(const struct npf_flow *flow, const struct npf_datagram *d, u32 direction)
{
	return !direction && flow->halves[0].packets == 2 && d->tcp_flags == NPF_TCP_ACK &&
	       flow->halves[0].state & flow->halves[1].state & NPF_HALF_SYN;
}

void npf_offload_after(struct npf_shard *shard, const struct npf_datagram *d, bool fresh,
		       bool unwanted, u64 offset)
{
	const struct npf_sink *sink = &shard->config.sink;
	struct npf_flow *flow = shard->flow;
	u32 direction = d->side ^ flow->initiator;
	const struct npf_half *half = &flow->halves[direction];
	bool bare = d->end == d->payload;
	/* Until a byte has been missed, which a repeated one is not, the cutoff may be raised. */
	bool missed = !(half->state & NPF_HALF_CUT) || half->offset > offset;
	bool spare = unwanted && (bare ? ends_handshake(flow, d, direction) : missed) &&
		     !flow->ending && !(half->state & NPF_HALF_WANTED) &&
		     !(sink->packet && (!sink->watches || sink->watches(shard)));

	for (struct npf_offload *offload = shard->config.offloads; offload;
	     offload = offload->next) {
		if (fresh && offload->open && offload->open(offload, flow))
			flow->state |= NPF_FLOW_WATCHED;
		if (spare && (!bare || offload->early) &&
		    offload->spare(offload, flow, direction, d))
			flow->state |= NPF_FLOW_WATCHED;
	}
}
