// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Where a TCP connection starts and ends, and which segments are its own. */
#include "stream/flow/reassembly.h"

#define FIRST_USER_PORT 1024
#define PORT_FTP_DATA 20

u32 npf_tcp_initiator(const struct npf_datagram *d)
{
	u32 from = d->tuple.ports[d->side], to = d->tuple.ports[!d->side];

	if (d->tcp_flags & NPF_TCP_SYN)
		return d->side ^ !!(d->tcp_flags & NPF_TCP_ACK);
	/* With no handshake, a system port is the server's. Active FTP connects from one. */
	if ((from < FIRST_USER_PORT) == (to < FIRST_USER_PORT))
		return d->side;
	return d->side ^ (from < FIRST_USER_PORT) ^ (from == PORT_FTP_DATA || to == PORT_FTP_DATA);
}

bool npf_tcp_plausible(const struct npf_flow *flow, u32 direction, u32 seq)
{
	const struct npf_half *half = &flow->halves[direction];
	const struct npf_backlog *backlog = npf_holding(flow, direction);

	if (npf_within(seq, half->next, NPF_TCP_REACH))
		return true;
	if (flow->state & NPF_FLOW_AHEAD << direction && !flow->ending &&
	    half->next - seq <= half->offset && npf_before(seq, half->next))
		return true;
	if (seq - half->next >= NPF_TCP_WINDOW)
		return false;
	return (backlog && npf_before(seq, backlog->pieces.end + NPF_TCP_REACH)) ||
	       (half->state & NPF_HALF_ACKED && npf_within(seq, half->acked, NPF_TCP_REACH));
}

bool npf_tcp_is_later(const struct npf_flow *flow, const struct npf_datagram *d, u32 direction)
{
	const struct npf_half *half = &flow->halves[direction], *peer = &flow->halves[!direction];
	u32 start = d->seq + 1;

	if (d->tcp_flags & NPF_TCP_RST)
		return false;
	if (!(d->tcp_flags & NPF_TCP_SYN))
		return flow->ending && d->end > d->payload && half->state & NPF_HALF_SYNCED &&
		       !npf_tcp_plausible(flow, direction, d->seq);
	/* A server may answer one SYN with several initial numbers. */
	if (d->tcp_flags & NPF_TCP_ACK && peer->state & NPF_HALF_SYN && !half->offset &&
	    !(half->state & NPF_HALF_FIN) && d->ack - npf_half_start(peer) <= 0xffff)
		return false;
	if (half->state & NPF_HALF_SYN)
		return start != npf_half_start(half);
	if (half->state & (NPF_HALF_SYNCED | NPF_HALF_HINTED))
		return npf_half_start(half) - start > NPF_TCP_NEAR;
	if (half->state & NPF_HALF_ACKED)
		return half->acked - start > NPF_TCP_NEAR;
	return flow->ending;
}

void npf_tcp_sync(struct npf_shard *shard, u32 direction, u32 seq)
{
	struct npf_half *half = &shard->flow->halves[direction];
	struct npf_backlog *backlog = npf_holding(shard->flow, direction);

	if (backlog) {
		u32 first = npf_pieces_first(&backlog->pieces)->start;

		/* What is held stays within the window of `next`. */
		if (first - seq > NPF_TCP_NEAR)
			seq = first;
	}
	half->next = seq;
	half->state |= NPF_HALF_SYNCED;
}

static void reset(struct npf_shard *shard, const struct npf_datagram *d, u32 direction)
{
	struct npf_flow *flow = shard->flow;
	struct npf_half *half = &flow->halves[direction];

	if (half->state & NPF_HALF_SYNCED && !npf_tcp_plausible(flow, direction, d->seq)) {
		half->faults |= NPF_FAULT_SEQUENCE;
		return;
	}
	/* Its number shows how much was sent, as an acknowledgement would. */
	if (half->state & NPF_HALF_SYNCED && npf_before(half->next, d->seq) &&
	    d->tcp_flags & NPF_TCP_ACK) {
		half->acked = d->seq;
		half->state |= NPF_HALF_ACKED;
	}
	if (!flow->ending) {
		flow->ending = NPF_ENDING_RESET;
		npf_flow_schedule(shard);
	}
}

static void synchronise(struct npf_shard *shard, const struct npf_datagram *d, u32 direction)
{
	struct npf_flow *flow = shard->flow;
	struct npf_half *half = &flow->halves[direction];

	/* The server refused the SYN, and has accepted its repetition. */
	if (!(half->state & NPF_HALF_SYN) && half->tcp_flags & NPF_TCP_RST && !half->offset &&
	    !flow->halves[!direction].offset)
		flow->ending = NPF_ENDING_NONE;
	if (!half->offset && !(half->state & NPF_HALF_ENDED) &&
	    (!(half->state & NPF_HALF_SYNCED) || half->next != d->seq + 1))
		npf_tcp_sync(shard, direction, d->seq + 1);
	if (npf_half_start(half) == d->seq + 1)
		half->state |= NPF_HALF_SYN;
}

bool npf_tcp_control(struct npf_shard *shard, const struct npf_datagram *d, u32 direction)
{
	struct npf_flow *flow = shard->flow;
	u32 flags = d->tcp_flags;

	if (flags & NPF_TCP_RST) {
		reset(shard, d, direction);
		return false;
	}
	if (flags & NPF_TCP_SYN) {
		synchronise(shard, d, direction);
	} else if (flags & NPF_TCP_ACK && !(flow->state & NPF_FLOW_ESTABLISHED)) {
		flow->state |= NPF_FLOW_ESTABLISHED;
		if (flow->extra || shard->config.established_timeout < shard->config.timeout)
			npf_flow_schedule(shard);
	}
	/* The first acknowledgement stands in for the SYN that was lost, or is late. */
	if (flags & NPF_TCP_ACK && flow->halves[direction].state & NPF_HALF_SYN &&
	    !(flow->halves[!direction].state & NPF_HALF_SYNCED))
		npf_tcp_sync(shard, !direction, d->ack);
	return true;
}
