// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* What a callback may do with its streams. */
#include "libnpf/abi.h"
#include "libnpf/clock.h"
#include "libnpf/stream/lane.h"
#include "libnpf/stream/sink.h"

static u32 flags_of(const struct npf_stream *stream)
{
	const struct npf_flow *flow = stream->worker->shard.flow;
	const struct npf_half *half = &flow->halves[stream->direction];
	u32 flags = half->faults;

	if (flow->tuple.protocol == NPF_IP_TCP &&
	    !(flow->halves[0].state & flow->halves[1].state & NPF_HALF_SYN) &&
	    (flow->state & NPF_FLOW_ESTABLISHED || flow->ending ||
	     !((flow->halves[0].tcp_flags | flow->halves[1].tcp_flags) & NPF_TCP_SYN)))
		flags |= NPF_STREAM_NO_HANDSHAKE;
	/* A stream that has come just as far as its cutoff has lost nothing. */
	if (stream->worker->tracker->data >> stream->module & 1 && !npf_is_hungry(stream) &&
	    half->offset != npf_delivery_of(stream)->cutoff)
		flags |= NPF_STREAM_CUT_OFF;
	return flags;
}

int npf_stream_get(const struct npf_stream *stream, struct npf_stream_info *info)
{
	const struct npf_flow *flow = stream->worker->shard.flow;
	const struct npf_half *half = &flow->halves[stream->direction];
	const struct npf_tuple *tuple = &flow->tuple;
	const struct npf_lane *lane = npf_lane_of(stream);
	u32 from = flow->initiator ^ stream->direction;
	struct npf_stream_info other, *ours = info && info->size == sizeof(other) ? info : &other;

	/* Field by field, since clearing the whole first would take as long as all the rest. */
	ours->size = sizeof(*ours);
	ours->flow = flow->number;
	ours->sport = tuple->ports[from];
	ours->dport = tuple->ports[!from];
	ours->version = tuple->version;
	ours->protocol = tuple->protocol;
	ours->direction = stream->direction;
	ours->tcp_flags = half->tcp_flags;
	memcpy(ours->vlans, tuple->vlans, sizeof(ours->vlans));
	ours->tunnel = tuple->tunnel;
	ours->flags = flags_of(stream);
	ours->closed = flow->ending;
	ours->first_ns = flow->first_ns;
	ours->last_ns = flow->last_ns;
	ours->packets = half->packets;
	ours->bytes = half->bytes;
	ours->dropped_packets = flow->extra ? flow->extra->backlogs[stream->direction].dropped : 0;
	ours->discarded_packets = half->discarded;
	ours->offset = half->offset;
	ours->chunks = lane ? lane->chunks : 0;
	ours->processing_ns = lane ? lane->processing_ns : 0;
	ours->cutoff = npf_delivery_of(stream)->cutoff;
	ours->priority = half->priority;
	ours->queue = lane ? lane->queue : UINT32_MAX;
	memcpy(ours->src, tuple->addresses[from], sizeof(ours->src));
	memcpy(ours->dst, tuple->addresses[!from], sizeof(ours->dst));
	return ours == info ? 0 : npf_abi_write(info, ours, sizeof(*ours));
}

struct npf_stream *npf_stream_opposite(struct npf_stream *stream)
{
	return &stream->worker->streams[stream->module][!stream->direction];
}

static int set_own(struct npf_stream *stream, u32 setting, u64 value)
{
	u64 offset = stream->worker->shard.flow->halves[stream->direction].offset;
	struct npf_lane *lane = npf_lane_make(stream);

	if (!lane)
		return -ENOMEM;
	if (setting == NPF_SETTING_CUTOFF)
		value = npf_cutoff_granted(stream, value);
	/* A cutoff that has been reached can be raised for as long as nothing has been missed. */
	if (setting == NPF_SETTING_CUTOFF && stream->worker->tracker->data >> stream->module & 1) {
		if (offset == lane->delivery.cutoff && value > offset)
			npf_set_hungry(stream, true);
		else if (!offset && !value)
			npf_set_hungry(stream, false);
	}
	npf_delivery_set(&lane->delivery, setting, value);
	npf_lane_arm(stream);
	return 0;
}

static int set_shared(struct npf_stream *stream, u32 setting, u64 value)
{
	struct npf_shard *shard = &stream->worker->shard;
	struct npf_extra *extra;

	if (setting == NPF_SETTING_PRIORITY) {
		shard->flow->halves[stream->direction].priority =
			value < NPF_PRIORITY_MAX ? value : NPF_PRIORITY_MAX;
		if (stream->worker->tracker->hints.table)
			npf_hints_note(stream->worker, true);
		return 0;
	}
	extra = npf_flow_extra(shard);
	if (!extra)
		return -ENOMEM;
	extra->pinned = true;
	if (setting == NPF_SETTING_IDLE_TIMEOUT)
		extra->timeout = value;
	else if (setting == NPF_SETTING_ESTABLISHED_TIMEOUT)
		extra->established_timeout = value;
	else if (setting == NPF_SETTING_MODE)
		extra->backlogs[stream->direction].fast = 1 + (value == NPF_REASSEMBLY_FAST);
	else
		extra->backlogs[stream->direction].stack = 1 + value;
	npf_flow_schedule(shard);
	return 0;
}

int npf_stream_set(struct npf_stream *stream, uint32_t setting, uint64_t value)
{
	if (npf_setting_fault(npf_delivery_of(stream), setting, value))
		return -EINVAL;
	return setting <= NPF_SETTING_FLUSH_TIMEOUT ? set_own(stream, setting, value)
						    : set_shared(stream, setting, value);
}

/* Its chunk may be the one in the callback's hands, and is freed later. */
void npf_stream_discard(struct npf_stream *stream)
{
	if (npf_is_hungry(stream))
		npf_set_hungry(stream, false);
}

static bool in_data(const struct npf_stream *stream)
{
	const struct npf_event *event = stream->worker->event;

	return event && event->kind == NPF_EVENT_DATA && event->stream == stream;
}

int npf_stream_keep(struct npf_stream *stream)
{
	if (!in_data(stream))
		return -EINVAL;
	/* The buffer doubles, and for a moment there are two. */
	if (!npf_annex_fits(stream->worker, 3 * stream->worker->event->length) ||
	    !npf_lane_make(stream))
		return -ENOMEM;
	stream->worker->keep = true;
	return 0;
}

int npf_stream_next_packet(struct npf_stream *stream, struct npf_packet *packet)
{
	struct npf_lane *lane = npf_lane_of(stream);
	const struct npf_captured *frame;
	struct npf_packet ours;
	int err;

	if (!in_data(stream) || !(npf_subscriber_of(stream)->module.flags & NPF_MODULE_PACKETS))
		return -EINVAL;
	if (!lane->cursor)
		return 0;
	frame = &lane->cursor->frame;
	ours = (struct npf_packet){
		.data = frame->data,
		.caplen = frame->caplen,
		.len = frame->len,
		.number = frame->number,
		.linktype = frame->linktype,
		.seconds = frame->time_ns / NPF_SECOND - (frame->time_ns % NPF_SECOND < 0),
		.nanoseconds = (frame->time_ns % NPF_SECOND + NPF_SECOND) % NPF_SECOND,
	};
	err = npf_abi_write(packet, &ours, sizeof(ours));
	if (err)
		return err;
	lane->cursor = lane->cursor->next;
	return 1;
}

int npf_stream_emit(struct npf_stream *stream, const void *detail)
{
	struct npf_worker *worker = stream->worker;

	npf_for_each_bit(i, npf_subscriber_of(stream)->children & npf_taps_of(worker)->modules) {
		npf_tell_open(worker, i);
		npf_tell(&worker->streams[i][stream->direction],
			 &(struct npf_event){ NPF_EVENT_MODULE, .detail = detail });
	}
	return npf_peek(&worker->tracker->failure);
}

int npf_stream_charge(struct npf_stream *stream, int64_t bytes)
{
	struct npf_worker *worker = stream->worker;
	struct npf_annex *annex = npf_taps_of(worker)->annex;
	u64 change = bytes;

	if (bytes > 0) {
		annex = npf_annex_fits(worker, bytes) ? npf_annex_make(worker) : NULL;
		if (!annex)
			return -ENOMEM;
	} else if (-change > (annex ? annex->charged : 0)) {
		return -EINVAL;
	}
	if (annex) {
		annex->charged += change;
		annex->held += change;
		worker->shard.budget.used += change;
	}
	return 0;
}
