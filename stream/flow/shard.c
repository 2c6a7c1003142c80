// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The way of a packet through a shard. */
#include "stream/flow/life.h"
#include "stream/flow/reassembly.h"

/* Watermarks are equally spaced from the base threshold up, one for each priority. */
struct npf_pressure npf_pressure_of(const struct npf_shard_config *config, const u64 *offered,
				    u64 used, u64 room)
{
	u64 base = room * config->base_threshold;
	struct npf_pressure pressure = { 0 };
	u32 in_use = 0, below = 0;

	if (100 * used <= base)
		return pressure;
	for (u32 i = 0; i < NPF_PRIORITIES; i++)
		in_use += !!offered[i];
	for (u32 i = 0; i < NPF_PRIORITIES; below += !!offered[i++]) {
		u32 fixed = config->priorities;
		u32 levels = fixed ? fixed : in_use + !offered[i];
		u32 level = !fixed ? below : i < fixed ? i : fixed - 1;
		u64 over = (100 * used - base) * levels, step = 100 * room - base;

		/* What has found room in the queue at the top of several priorities is safe. */
		if (over > step * (level + 1) && (level + 1 < levels || levels == 1))
			pressure.shed |= 1 << i;
		if (over > step * level && config->overload_cutoff)
			pressure.trimmed |= 1 << i;
	}
	return pressure;
}

void npf_shard_press(struct npf_shard *shard, u64 used, u64 room)
{
	struct npf_pressure pressure =
		npf_pressure_of(&shard->config, shard->counts.offered, used, room);

	shard->shed = pressure.shed;
	shard->trimmed = pressure.trimmed;
}

static bool sheds(const struct npf_shard *shard, const struct npf_datagram *d,
		  const struct npf_half *half)
{
	bool empty = d->end == d->payload;

	if (d->tcp_flags & NPF_TCP_SYN ||
	    (empty && d->tcp_flags &&
	     (d->tcp_flags & NPF_TCP_CONTROL || !(shard->flow->state & NPF_FLOW_ESTABLISHED))))
		return false;
	/* There is nothing to gain from a packet that costs the sink no work. */
	if (!shard->config.sink.packet && (empty || !(half->state & NPF_HALF_WANTED)))
		return false;
	return d->flags & NPF_DATAGRAM_SHED || shard->shed >> half->priority & 1 ||
	       (shard->trimmed >> half->priority & 1 &&
		half->offset >= shard->config.overload_cutoff);
}

static void count_drop(struct npf_shard *shard, const struct npf_datagram *d, u32 direction)
{
	struct npf_extra *extra = npf_flow_extra(shard);

	if (extra) {
		extra->pinned = true;
		extra->backlogs[direction].dropped += d->frames;
	}
}

/* Any packet of a wanted flow. */
static u32 take(struct npf_shard *shard, const struct npf_datagram *d, u32 direction)
{
	struct npf_flow *flow = shard->flow;
	struct npf_half *half = &flow->halves[direction];
	bool shed = d->flags & NPF_DATAGRAM_LOSSY && sheds(shard, d, half), used = false;
	u32 fate;

	if (d->flags & NPF_DATAGRAM_CONFLICT) {
		half->faults |= NPF_FAULT_CONFLICT;
		shard->counts.conflicts++;
	}
	if (shed) {
		half->faults |= NPF_FAULT_OVERLOAD;
		shard->counts.overloaded[half->priority] += d->frames;
		count_drop(shard, d, direction);
	} else if (shard->config.sink.packet) {
		used = shard->config.sink.packet(shard, d, direction);
	}
	fate = d->tuple.protocol == NPF_IP_TCP ? npf_take_segment(shard, d, direction, shed)
					       : npf_take_message(shard, d, direction, shed);
	if (shed)
		return NPF_FATE_OVERLOAD;
	for (u32 i = 0; flow->extra && i < 2; i++) {
		if (!(flow->halves[i].faults & NPF_FAULT_OVERLOAD))
			npf_tell_gap(shard, i);
	}
	if (fate == NPF_FATE_MEMORY)
		count_drop(shard, d, direction);
	if (fate == NPF_FATE_CUTOFF && half->discarded + d->frames > half->discarded)
		half->discarded += d->frames;
	return used ? NPF_FATE_DELIVERED : fate;
}

/* The short way, for a segment that brings nothing but an acknowledgement and the next bytes. */
NPF_INLINE bool take_plain(struct npf_shard *shard, const struct npf_datagram *d, u32 direction)
{
	struct npf_flow *flow = shard->flow;
	struct npf_half *half = &flow->halves[direction];
	u32 size = d->end - d->payload;

	if ((d->tcp_flags & (NPF_TCP_CONTROL | NPF_TCP_ACK)) != NPF_TCP_ACK || flow->extra ||
	    !(flow->state & NPF_FLOW_ESTABLISHED) || !(half->state & NPF_HALF_SYNCED) ||
	    d->flags & ~NPF_DATAGRAM_LOSSY || shard->shed | shard->trimmed ||
	    shard->config.sink.packet)
		return false;
	if (!size)
		return true;
	if (d->seq != half->next || half->state & (NPF_HALF_FIN | NPF_HALF_CUT) ||
	    (half->state & NPF_HALF_WANTED && d->end > d->frame.caplen))
		return false;
	half->next += size;
	half->offset += size;
	if (half->state & NPF_HALF_WANTED)
		shard->config.sink.data(shard, direction, d->frame.data + d->payload,
					half->offset - size, size);
	return true;
}

/* The guess is from before the last few packets, which may have freed or moved that flow. */
NPF_INLINE struct npf_flow *find(struct npf_shard *shard, const struct npf_datagram *d, u32 guess)
{
	u32 probe = npf_catalog_home(d->hash);

	if (guess - 1 < shard->pool.top && npf_flow_select(shard, guess)->state & NPF_FLOW_LIVE &&
	    likely(npf_tuples_equal(&shard->flow->tuple, &d->tuple)))
		return shard->flow;
	for (u32 id; (id = npf_catalog_next(&shard->catalog, d->hash, &probe));) {
		if (likely(npf_tuples_equal(&npf_flow_select(shard, id)->tuple, &d->tuple)))
			return shard->flow;
	}
	return NULL;
}

NPF_INLINE void set_cause(struct npf_shard *shard, const struct npf_datagram *d)
{
	shard->time_ns = d->frame.time_ns;
	shard->number = d->frame.number;
}

NPF_INLINE u32 track(struct npf_shard *shard, const struct npf_datagram *d, u32 guess,
		     bool offloads)
{
	struct npf_flow *flow = find(shard, d, guess);
	struct npf_half *half;
	u32 direction, fate;
	bool fresh, unwanted;
	u64 offset;

	if (flow && unlikely(flow->extra || shard->now - flow->seen >= shard->least_timeout) &&
	    !npf_flow_age(shard))
		flow = NULL;
	set_cause(shard, d);
	if (unlikely(offloads) && flow)
		npf_offload_before(shard, d);
	if (flow && unlikely(d->tcp_flags & NPF_TCP_SYN || flow->ending) &&
	    npf_tcp_is_later(flow, d, d->side ^ flow->initiator)) {
		npf_flow_close(shard, NPF_ENDING_REUSED);
		flow = NULL;
	}
	fresh = !flow;
	if (fresh && !npf_flow_start(shard, d))
		return NPF_FATE_MEMORY;

	flow = shard->flow;
	direction = d->side ^ flow->initiator;
	half = &flow->halves[direction];
	npf_flow_promote(shard, flow);
	flow->seen = shard->now;
	flow->last_ns = d->frame.time_ns > flow->last_ns ? d->frame.time_ns : flow->last_ns;
	if (unlikely(d->frame.time_ns < flow->first_ns))
		flow->first_ns = d->frame.time_ns;
	half->packets += d->frames;
	half->bytes += d->ip_bytes;
	half->tcp_flags |= d->tcp_flags;
	if (d->tcp_flags & NPF_TCP_ACK) {
		flow->halves[!direction].acked = d->ack;
		flow->halves[!direction].state |= NPF_HALF_ACKED;
	}
	unwanted = !(half->state & NPF_HALF_WANTED);
	offset = half->offset;
	if (unlikely(!(flow->state & NPF_FLOW_WANTED))) {
		/* Only to know when the connection ends, and when another takes its ports. */
		if (d->tuple.protocol == NPF_IP_TCP)
			npf_take_segment(shard, d, direction, false);
		fate = NPF_FATE_FILTERED;
	} else {
		if (fresh)
			shard->config.sink.open(shard);
		shard->counts.offered[half->priority] += d->frames;
		fate = take_plain(shard, d, direction) ? NPF_FATE_DELIVERED
						       : take(shard, d, direction);
		if (unlikely(flow->extra))
			npf_flow_tidy(shard);
	}
	if (unlikely(offloads))
		npf_offload_after(shard, d, fresh, unwanted, offset);
	return fate;
}

static u32 pass_by(struct npf_shard *shard, const struct npf_datagram *d)
{
	shard->flow = NULL;
	set_cause(shard, d);
	if (!shard->config.sink.packet)
		return d->fate;
	if (d->flags & NPF_DATAGRAM_SHED || (d->flags & NPF_DATAGRAM_LOSSY && shard->shed & 1)) {
		shard->counts.offered[0] += d->frames;
		shard->counts.overloaded[0] += d->frames;
		return NPF_FATE_OVERLOAD;
	}
	return shard->config.sink.packet(shard, d, 0) ? NPF_FATE_DELIVERED : d->fate;
}

NPF_INLINE u32 fetch_flow(const struct npf_shard *shard, const struct npf_datagram *d)
{
	u32 id = npf_catalog_guess(npf_catalog_line(&shard->catalog, d->hash), d->hash);

	/* With no flow, fetching one that is at hand costs less than a branch. */
	if (likely(shard->pool.top))
		npf_flow_prefetch(shard, id - 1 < shard->pool.top ? id : shard->pool.top);
	return id;
}

void npf_shard_run(struct npf_shard *shard, const struct npf_datagram *const *datagrams, u32 count)
{
	bool offloads = shard->config.offloads;
	u32 guesses[NPF_RUN_MAX];

	/* In a loop with no branch to mispredict, the cache misses overlap. */
	for (u32 i = 0; i < count; i++)
		guesses[i] = fetch_flow(shard, datagrams[i]);
	for (u32 i = 0; i < count; i++) {
		const struct npf_datagram *d = datagrams[i];
		u32 fate;

		npf_readahead_step(&shard->readahead);
		shard->now = d->clock;
		if (unlikely(d->clock >> NPF_TICK_SHIFT != shard->wheel.tick))
			npf_shard_expire(shard);
		fate = likely(d->fate == NPF_FATE_DELIVERED) ? track(shard, d, guesses[i], offloads)
							     : pass_by(shard, d);
		shard->counts.fates[fate] += d->frames;
		shard->counts.bytes += d->wire_bytes;
		if (unlikely(npf_shard_memory(shard) > shard->counts.peak_memory)) {
			npf_shard_make_room(shard);
			npf_shard_settle(shard);
		}
	}
	npf_shard_settle(shard);
}
