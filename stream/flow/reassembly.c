// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "stream/flow/reassembly.h"

/*
 * A hole that the receiver has acknowledged was lost by the capture, unless the two directions are
 * captured out of step. So it is given up only with a packet this much later, or this many on.
 */
#define DOUBT_NS 50000000
#define DOUBT_PACKETS 128

static void tell(struct npf_shard *shard, u32 direction, u64 length)
{
	struct npf_half *half = &shard->flow->halves[direction];

	half->faults |= NPF_FAULT_GAP;
	shard->counts.gaps++;
	shard->counts.gap_bytes += length;
	shard->config.sink.data(shard, direction, NULL, half->offset - length, length);
}

void npf_tell_gap(struct npf_shard *shard, u32 direction)
{
	struct npf_extra *extra = shard->flow->extra;
	u64 length = extra ? extra->backlogs[direction].owed : 0;

	if (!length)
		return;
	extra->backlogs[direction].owed = 0;
	tell(shard, direction, length);
}

void npf_append(struct npf_shard *shard, u32 direction, const u8 *data, u32 length)
{
	struct npf_flow *flow = shard->flow;
	struct npf_half *half = &flow->halves[direction];

	if (!length)
		return;
	if (data || !(half->state & NPF_HALF_WANTED))
		npf_tell_gap(shard, direction);
	half->offset += length;
	half->next += length;
	if (!(half->state & NPF_HALF_WANTED))
		return;
	if (data)
		shard->config.sink.data(shard, direction, data, half->offset - length, length);
	else if (flow->extra)
		flow->extra->backlogs[direction].owed += length;
	else
		tell(shard, direction, length);
}

static u32 fate_of_data(const struct npf_half *half)
{
	return (half->state & (NPF_HALF_WANTED | NPF_HALF_CUT)) == NPF_HALF_CUT
		       ? NPF_FATE_CUTOFF
		       : NPF_FATE_DELIVERED;
}

/* Add a packet's payload from `skip` to `size`, with a gap for what is not there. */
static u32 append_payload(struct npf_shard *shard, const struct npf_datagram *d, u32 direction,
			  u32 skip, u32 size, bool shed)
{
	u32 fate = fate_of_data(&shard->flow->halves[direction]);
	u32 have = shed ? 0 : npf_captured_from(d, d->payload + skip);

	have = have < size - skip ? have : size - skip;
	if (have)
		npf_append(shard, direction, d->frame.data + d->payload + skip, have);
	npf_append(shard, direction, NULL, size - skip - have);
	return fate;
}

u32 npf_take_message(struct npf_shard *shard, const struct npf_datagram *d, u32 direction,
		     bool shed)
{
	if (d->end == d->payload)
		return NPF_FATE_DELIVERED;
	return append_payload(shard, d, direction, 0, d->end - d->payload, shed);
}

static void end(struct npf_shard *shard, u32 direction)
{
	struct npf_flow *flow = shard->flow;

	if (flow->extra)
		npf_pieces_clear(&flow->extra->backlogs[direction].pieces, &shard->held);
	npf_tell_gap(shard, direction);
	flow->halves[direction].state |= NPF_HALF_ENDED;
	if (flow->state & NPF_FLOW_WANTED)
		shard->config.sink.end(shard, direction);
}

static bool awaits_fin(const struct npf_half *half)
{
	return (half->state & (NPF_HALF_FIN | NPF_HALF_ENDED)) == NPF_HALF_FIN;
}

/* Deliver what is held and in order, taking the holes that end by `lost` for gaps. */
static void drain(struct npf_shard *shard, u32 direction, u32 lost)
{
	struct npf_half *half = &shard->flow->halves[direction];
	struct npf_backlog *backlog = &shard->flow->extra->backlogs[direction];
	bool fin = awaits_fin(half);

	while (backlog->pieces.root) {
		struct npf_piece *piece = npf_pieces_first(&backlog->pieces);
		u32 stop = fin && npf_before(backlog->fin, piece->end) ? backlog->fin : piece->end;

		if (!npf_before(piece->start, stop) ||
		    (piece->start != half->next && npf_before(lost, piece->start)))
			break;
		npf_append(shard, direction, NULL, piece->start - half->next);
		npf_append(shard, direction, npf_piece_at(piece, piece->start),
			   stop - piece->start);
		npf_pieces_remove(&backlog->pieces, piece, &shard->held);
	}
	if (fin && npf_before(half->next, backlog->fin) && !npf_before(lost, backlog->fin))
		npf_append(shard, direction, NULL, backlog->fin - half->next);
	if (fin && !npf_before(half->next, backlog->fin))
		end(shard, direction);
}

void npf_flush(struct npf_shard *shard, u32 direction)
{
	struct npf_half *half = &shard->flow->halves[direction];

	if (!npf_holding(shard->flow, direction) && !awaits_fin(half))
		return;
	if (!(half->state & NPF_HALF_SYNCED))
		npf_tcp_sync(shard, direction, half->next);
	drain(shard, direction, half->next + NPF_TCP_WINDOW + NPF_TCP_REACH);
}

void npf_conclude(struct npf_shard *shard, u32 direction)
{
	struct npf_half *half = &shard->flow->halves[direction];
	u32 both = NPF_HALF_SYNCED | NPF_HALF_ACKED, missing;

	npf_flush(shard, direction);
	if (half->state & NPF_HALF_ENDED)
		return;
	/* One number more than was seen may be a FIN's. */
	missing = half->acked - half->next;
	if ((half->state & both) == both && half->packets && missing > 1 && missing < NPF_TCP_REACH)
		npf_append(shard, direction, NULL, missing);
	end(shard, direction);
}

/* After any packet of a flow with extra state: deliver what has become due in one direction. */
static void review(struct npf_shard *shard, u32 direction)
{
	struct npf_half *half = &shard->flow->halves[direction];
	struct npf_backlog *backlog = &shard->flow->extra->backlogs[direction];
	u32 lost = half->next;

	if (!(half->state & NPF_HALF_SYNCED))
		return;
	if (backlog->doubts &&
	    (backlog->doubts++ >= DOUBT_PACKETS || shard->now - backlog->doubted_at >= DOUBT_NS)) {
		lost = backlog->doubted;
		backlog->doubts = 0;
	}
	drain(shard, direction, lost);
	if (!npf_before(half->next, backlog->doubted))
		backlog->doubts = 0;
	if (!backlog->doubts && (backlog->pieces.root || awaits_fin(half)) &&
	    half->state & NPF_HALF_ACKED && half->acked - half->next - 1 < NPF_TCP_WINDOW) {
		backlog->doubted = half->acked;
		backlog->doubted_at = shard->now;
		backlog->doubts = 1;
	}
}

/* Does data after a hole wait? */
static bool waits(const struct npf_shard *shard, u32 direction)
{
	const struct npf_flow *flow = shard->flow;
	u32 fast = flow->extra ? flow->extra->backlogs[direction].fast : 0;

	return flow->halves[direction].state & NPF_HALF_WANTED &&
	       !(fast ? fast - 1 : shard->config.fast);
}

static bool holds_too_much(const struct npf_shard *shard, u32 direction)
{
	const struct npf_pieces *pieces = &shard->flow->extra->backlogs[direction].pieces;

	return shard->config.bounded &&
	       (pieces->count > NPF_BOUNDED_PIECES || pieces->covered > NPF_BOUNDED_BYTES);
}

static u32 stack_of(struct npf_shard *shard, u32 direction)
{
	const struct npf_flow *flow = shard->flow;
	u32 stack = flow->extra->backlogs[direction].stack;

	return stack ? stack - 1
		     : shard->config.sink.stack(shard, &flow->tuple, flow->initiator ^ !direction);
}

/* Keep the bytes [start, stop) of a segment whose data starts at `seq`. */
static u32 hold(struct npf_shard *shard, const struct npf_datagram *d, u32 direction, u32 seq,
		u32 start, u32 stop, bool shed)
{
	struct npf_half *half = &shard->flow->halves[direction];
	struct npf_extra *extra = npf_flow_extra(shard);
	u32 skip = start - seq, have, wins = 0, result = 0;
	struct npf_stretch span = { NULL, start, stop, seq, seq + d->end - d->payload };
	struct npf_pieces *pieces;
	bool wanted;

	if (!extra)
		return NPF_FATE_MEMORY;
	pieces = &extra->backlogs[direction].pieces;
	/* A keep-alive repeats the last number, with any byte. */
	if (span.to - seq == 1 && stop == pieces->end && npf_pieces_overlap(pieces, start, stop))
		return NPF_FATE_DUPLICATE;
	wanted = !(half->state & NPF_HALF_SYNCED) ||
		 shard->config.sink.wants(shard, direction, half->offset + (start - half->next));
	have = shed || !wanted ? 0 : npf_captured_from(d, d->payload + skip);
	if (have) {
		span.data = d->frame.data + d->payload + skip;
		span.end = have < stop - start ? start + have : stop;
		if (npf_pieces_overlap(pieces, start, stop))
			wins = npf_segment_wins(stack_of(shard, direction));
		result = npf_pieces_add(pieces, span, wins, &shard->held);
		span = (struct npf_stretch){ NULL, span.end, stop, span.from, span.to };
	}
	result |= npf_pieces_add(pieces, span, wins, &shard->held);
	if (result & NPF_PIECE_CONFLICT) {
		half->faults |= NPF_FAULT_CONFLICT;
		shard->counts.conflicts++;
	}
	if (!wanted)
		return NPF_FATE_CUTOFF;
	if (result & NPF_PIECE_FAILED)
		return NPF_FATE_MEMORY;
	return result & NPF_PIECE_KEPT ? NPF_FATE_DELIVERED : NPF_FATE_DUPLICATE;
}

static u32 out_of_sequence(struct npf_half *half)
{
	half->faults |= NPF_FAULT_SEQUENCE;
	return half->state & NPF_HALF_WANTED ? NPF_FATE_SEQUENCE : fate_of_data(half);
}

/* Settle where a stream starts, by a segment with data or a FIN. False if it is far from there. */
static bool locate(struct npf_shard *shard, u32 direction, u32 seq)
{
	struct npf_flow *flow = shard->flow;
	struct npf_half *half = &flow->halves[direction];
	bool opening = flow->halves[!direction].state & NPF_HALF_SYN;
	bool blank =
		!half->offset && !(half->state & NPF_HALF_FIN) && !npf_holding(flow, direction);

	if (half->state & NPF_HALF_SYNCED) {
		if (!half->offset && !(half->state & (NPF_HALF_SYN | NPF_HALF_FIN)) &&
		    half->next - seq <= NPF_TCP_NEAR)
			half->next = seq;
		if (npf_tcp_plausible(flow, direction, seq))
			return true;
		/* A handshake that was never completed must not hide the data that does flow. */
		if (!blank || (opening && half->state & NPF_HALF_SYN))
			return false;
		half->faults |= NPF_FAULT_SEQUENCE;
		half->state &= ~NPF_HALF_SYN;
		half->next = seq;
	} else if (opening && waits(shard, direction)) {
		/* The rest of the handshake will tell. */
		half->next = blank ? seq : half->next;
		half->state |= NPF_HALF_HINTED;
		return npf_within(seq, half->next, NPF_TCP_REACH);
	} else {
		/* An empty segment gives the next number, or as a keep-alive the one before. */
		bool hinted = half->state & NPF_HALF_HINTED && seq - half->next - 2 < NPF_TCP_NEAR;

		npf_tcp_sync(shard, direction, hinted ? half->next : seq);
		return npf_tcp_plausible(flow, direction, seq);
	}
	return true;
}

static u32 take_data(struct npf_shard *shard, const struct npf_datagram *d, u32 direction, u32 seq,
		     bool shed)
{
	struct npf_flow *flow = shard->flow;
	struct npf_half *half = &flow->halves[direction];
	struct npf_backlog *backlog = npf_holding(flow, direction);
	u32 start = seq, stop = seq + d->end - d->payload;
	bool early;

	if (half->state & NPF_HALF_FIN) {
		u32 fin = awaits_fin(half) ? flow->extra->backlogs[direction].fin : half->next;

		if (npf_before(fin + 1, stop) && !npf_before(seq, fin))
			return out_of_sequence(half);
		stop = npf_before(fin, stop) ? fin : stop;
	}
	if (half->state & NPF_HALF_SYNCED && npf_before(seq, half->next))
		start = half->next;
	/* From before the place where the capture began, it is no repetition. */
	early = !(half->state & NPF_HALF_SYN) && start - seq > half->offset;
	if (early && half->offset && half->state & (NPF_HALF_WANTED | NPF_HALF_CUT))
		half->faults |= NPF_FAULT_LATE_START;
	if (!npf_before(start, stop)) {
		if (early)
			return out_of_sequence(half);
		return half->state & NPF_HALF_WANTED ? NPF_FATE_DUPLICATE : fate_of_data(half);
	}
	if (!(half->state & NPF_HALF_SYNCED) ||
	    (backlog && npf_before(npf_pieces_first(&backlog->pieces)->start, stop)) ||
	    (start != half->next && waits(shard, direction)))
		return hold(shard, d, direction, seq, start, stop, shed);
	npf_append(shard, direction, NULL, start - half->next);
	return append_payload(shard, d, direction, start - seq, stop - seq, shed);
}

static void take_fin(struct npf_shard *shard, u32 direction, u32 fin)
{
	struct npf_flow *flow = shard->flow;
	struct npf_half *half = &flow->halves[direction];
	bool synced = half->state & NPF_HALF_SYNCED;

	if (half->state & NPF_HALF_FIN || (synced && npf_before(fin, half->next)))
		return;
	if (synced && !npf_holding(flow, direction) &&
	    (fin == half->next || !waits(shard, direction))) {
		npf_append(shard, direction, NULL, fin - half->next);
		half->state |= NPF_HALF_FIN;
		end(shard, direction);
	} else if (npf_flow_extra(shard)) {
		flow->extra->backlogs[direction].fin = fin;
		half->state |= NPF_HALF_FIN;
	}
	if (half->state & flow->halves[!direction].state & NPF_HALF_FIN && !flow->ending) {
		flow->ending = NPF_ENDING_FIN;
		npf_flow_schedule(shard);
	}
}

/*
 * With no handshake, as after an idle timeout, no number shows that a keep-alive's byte is old.
 * But it is 0, and a real byte that comes alone is pushed.
 */
static bool is_early_keepalive(const struct npf_flow *flow, const struct npf_datagram *d,
			       u32 direction)
{
	const struct npf_half *half = &flow->halves[direction];

	return !(half->state & NPF_HALF_SYNCED) &&
	       !(flow->halves[!direction].state & NPF_HALF_SYN) && d->tcp_flags == NPF_TCP_ACK &&
	       d->end - d->payload == 1 && npf_captured_from(d, d->payload) &&
	       !d->frame.data[d->payload] &&
	       (!(half->state & NPF_HALF_HINTED) || half->next == d->seq + 1);
}

u32 npf_take_segment(struct npf_shard *shard, const struct npf_datagram *d, u32 direction,
		     bool shed)
{
	struct npf_flow *flow = shard->flow;
	struct npf_half *half = &flow->halves[direction];
	u32 seq = d->seq + !!(d->tcp_flags & NPF_TCP_SYN), size = d->end - d->payload;
	u32 fate = NPF_FATE_DELIVERED;

	/* Text in a RST is a diagnostic, which no application receives. */
	if (!npf_tcp_control(shard, d, direction))
		return fate;
	/* Its number may have wrapped since, and the offload has taken it into account. */
	if (unlikely(flow->state & NPF_FLOW_AHEAD << direction) &&
	    d->frame.time_ns < flow->last_ns && !(d->tcp_flags & NPF_TCP_CONTROL) &&
	    !(half->state & NPF_HALF_WANTED))
		return size ? fate_of_data(half) : fate;
	if (!size && !(d->tcp_flags & NPF_TCP_FIN)) {
		if (!(half->state & (NPF_HALF_SYNCED | NPF_HALF_HINTED))) {
			half->next = seq;
			half->state |= NPF_HALF_HINTED;
		}
	} else if (is_early_keepalive(flow, d, direction)) {
		half->next = seq + 1;
		half->state |= NPF_HALF_HINTED;
		fate = half->state & NPF_HALF_WANTED ? NPF_FATE_DUPLICATE : fate_of_data(half);
	} else if (!locate(shard, direction, seq)) {
		return out_of_sequence(half);
	} else {
		if (size)
			fate = take_data(shard, d, direction, seq, shed);
		if (d->tcp_flags & NPF_TCP_FIN)
			take_fin(shard, direction, seq + size);
	}
	if (flow->extra) {
		if (!waits(shard, direction) || holds_too_much(shard, direction))
			npf_flush(shard, direction);
		review(shard, direction);
		review(shard, !direction);
	}
	return fate;
}
