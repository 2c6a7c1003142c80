// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "libnpf/stream/sink.h"

#include "libnpf/clock.h"
#include "libnpf/stream/lane.h"

NPF_INLINE void call(struct npf_worker *worker, u32 module, const struct npf_event *event)
{
	struct npf_tracker *tracker = worker->tracker;
	const struct npf_event *outer = worker->event;
	int result;

	if (unlikely(npf_peek(&tracker->failure)))
		return;
	worker->event = event;
	result = tracker->subscribers[module].module.event(worker->instances[module], event);
	worker->event = outer;
	if (unlikely(result))
		npf_tracker_fail(tracker, result);
}

static void call_timed(struct npf_stream *stream, const struct npf_event *event)
{
	struct npf_lane *lane = npf_lane_make(stream);
	u64 start = npf_now_ns(CLOCK_MONOTONIC);

	call(stream->worker, stream->module, event);
	if (lane)
		lane->processing_ns += npf_now_ns(CLOCK_MONOTONIC) - start;
}

NPF_INLINE void address(struct npf_stream *stream, struct npf_event *event)
{
	struct npf_worker *worker = stream->worker;

	event->direction = stream->direction;
	event->stream = stream;
	event->state = &npf_taps_of(worker)->states[stream->module];
	event->time_ns = worker->shard.time_ns;
	event->number = worker->shard.number;
}

static void send(struct npf_stream *stream, const struct npf_event *event)
{
	if (unlikely(npf_subscriber_of(stream)->module.flags & NPF_MODULE_TIMED))
		call_timed(stream, event);
	else
		call(stream->worker, stream->module, event);
}

void npf_tell(struct npf_stream *stream, struct npf_event *event)
{
	if (!(npf_subscriber_of(stream)->module.events & event->kind))
		return;
	address(stream, event);
	send(stream, event);
}

void npf_tell_open(struct npf_worker *worker, u32 module)
{
	if (!(worker->unopened >> module & 1))
		return;
	worker->unopened &= ~(1u << module);
	npf_tell(worker->streams[module], &(struct npf_event){ NPF_EVENT_OPEN });
}

static void on_open(struct npf_shard *shard)
{
	struct npf_worker *worker = npf_worker_of(shard);

	worker->unopened = npf_taps_of(worker)->modules & worker->tracker->opens;
	npf_for_each_bit(i, worker->unopened)
		npf_tell_open(worker, i);
}

/* Returns whether a module got it. */
static bool tell_frame(struct npf_worker *worker, const struct npf_captured *frame, u32 direction,
		       bool empty)
{
	struct npf_tracker *tracker = worker->tracker;
	bool in_flow = worker->shard.flow;
	u32 modules = in_flow ? npf_taps_of(worker)->modules : npf_admit_stray(worker, frame);

	npf_for_each_bit(i, modules & tracker->frames) {
		void *state = NULL;
		struct npf_event event = {
			NPF_EVENT_PACKET,
			.state = &state,
			.data = frame->data,
			.length = frame->caplen,
			.linktype = frame->linktype,
			.wire_length = frame->len,
		};

		if (in_flow)
			address(&worker->streams[i][direction], &event);
		event.time_ns = frame->time_ns;
		event.number = frame->number;
		if (in_flow)
			send(event.stream, &event);
		else
			call(worker, i, &event);
	}
	npf_for_each_bit(i, in_flow ? npf_taps_of(worker)->hungry[direction] & tracker->keepers : 0)
		npf_lane_add_packet(&worker->streams[i][direction], frame, empty);
	return modules & tracker->frames;
}

static bool on_packet(struct npf_shard *shard, const struct npf_datagram *d, u32 direction)
{
	struct npf_worker *worker = npf_worker_of(shard);
	bool empty = !shard->flow || d->end == d->payload, used = false;

	for (const struct npf_copy *part = d->parts; part; part = part->next)
		used |= tell_frame(worker, &part->frame, direction, empty);
	if (!d->parts && (worker->tracker->frames | worker->tracker->keepers))
		used = tell_frame(worker, &d->frame, direction, empty);
	if (!shard->flow)
		return used;
	npf_for_each_bit(i, npf_taps_of(worker)->modules & worker->tracker->datagrams) {
		npf_tell(&worker->streams[i][direction],
			 &(struct npf_event){ NPF_EVENT_IP, .data = d->frame.data + d->network,
					      .length = npf_captured_from(d, d->network) });
		used = true;
	}
	return used;
}

static bool on_watches(struct npf_shard *shard)
{
	struct npf_worker *worker = npf_worker_of(shard);
	const struct npf_tracker *tracker = worker->tracker;

	return npf_taps_of(worker)->modules & (tracker->frames | tracker->datagrams);
}

NPF_INLINE void tell_in_place(struct npf_stream *stream, const u8 *data, u64 offset, u64 length)
{
	struct npf_event event = { NPF_EVENT_DATA, .data = data, .length = length,
				   .offset = offset };

	address(stream, &event);
	call(stream->worker, stream->module, &event);
	if (unlikely(stream->worker->keep))
		npf_lane_keep(stream, data, offset, length);
}

static void tell_gap(struct npf_stream *stream, u64 offset, u64 length)
{
	npf_lane_flush(stream);
	npf_lane_forget(stream);
	if (npf_is_hungry(stream))
		npf_tell(stream,
			 &(struct npf_event){ NPF_EVENT_GAP, .length = length, .offset = offset });
}

/* Returns how much came before the cutoff. Each callback may change the settings. */
static u64 serve(struct npf_stream *stream, const u8 *data, u64 offset, u64 length)
{
	const struct npf_subscriber *subscriber = npf_subscriber_of(stream);
	u64 done = 0;

	while (npf_is_hungry(stream)) {
		u64 cutoff = npf_delivery_of(stream)->cutoff, at = offset + done, size;

		if (at >= cutoff) {
			npf_lane_flush(stream);
			if (at >= npf_delivery_of(stream)->cutoff)
				npf_set_hungry(stream, false);
			continue;
		}
		if (done == length)
			return done;
		size = length - done < cutoff - at ? length - done : cutoff - at;
		if (!data)
			tell_gap(stream, at, size);
		else if (subscriber->plain && !npf_lane_of(stream))
			tell_in_place(stream, data + done, at, size);
		else if (subscriber->module.events & NPF_EVENT_DATA)
			size = npf_lane_take(stream, data + done, at, size);
		done += size;
	}
	npf_lane_empty(stream);
	return done;
}

static void on_data(struct npf_shard *shard, u32 direction, const u8 *data, u64 offset, u64 length)
{
	struct npf_worker *worker = npf_worker_of(shard);
	struct npf_taps *taps = npf_taps_of(worker);
	u64 most = 0;

	npf_for_each_bit(i, taps->hungry[direction]) {
		const struct npf_subscriber *subscriber = &worker->tracker->subscribers[i];
		struct npf_stream *stream = &worker->streams[i][direction];
		u64 done = length;

		if (likely(data && !taps->annex && subscriber->plain &&
			   offset + length < subscriber->delivery.cutoff &&
			   taps->hungry[direction] >> i & 1)) {
			tell_in_place(stream, data, offset, length);
			if (unlikely(taps->annex))
				serve(stream, data, offset + length, 0);
		} else {
			done = serve(stream, data, offset, length);
		}
		most = done > most ? done : most;
	}
	shard->counts.stream_bytes += data ? most : 0;
}

static bool on_wants(struct npf_shard *shard, u32 direction, u64 offset)
{
	struct npf_worker *worker = npf_worker_of(shard);

	npf_for_each_bit(i, npf_taps_of(worker)->hungry[direction]) {
		if (offset < npf_delivery_of(&worker->streams[i][direction])->cutoff)
			return true;
	}
	return false;
}

static void on_alarm(struct npf_shard *shard)
{
	struct npf_worker *worker = npf_worker_of(shard);

	for (u32 direction = 0; direction < 2; direction++) {
		npf_for_each_bit(i, npf_taps_of(worker)->hungry[direction]) {
			struct npf_stream *stream = &worker->streams[i][direction];

			if (npf_lane_due(npf_lane_of(stream)) <= shard->now)
				npf_lane_flush(stream);
			else
				npf_lane_arm(stream);
		}
	}
}

static void on_end(struct npf_shard *shard, u32 direction)
{
	struct npf_worker *worker = npf_worker_of(shard);
	const struct npf_taps *taps = npf_taps_of(worker);

	npf_for_each_bit(i, taps->modules & (taps->annex ? ~0u : worker->tracker->ends)) {
		struct npf_stream *stream = &worker->streams[i][direction];

		npf_lane_flush(stream);
		npf_lane_empty(stream);
		npf_tell(stream,
			 &(struct npf_event){ NPF_EVENT_END,
					      .offset = shard->flow->halves[direction].offset });
	}
}

static void on_close(struct npf_shard *shard)
{
	struct npf_worker *worker = npf_worker_of(shard);

	npf_for_each_bit(i, npf_taps_of(worker)->modules & worker->tracker->closes)
		npf_tell(worker->streams[i], &(struct npf_event){ NPF_EVENT_CLOSE });
	if (worker->tracker->hints.table)
		npf_hints_forget(worker);
	if (npf_taps_of(worker)->annex)
		npf_annex_free(worker);
}

static u32 on_stack(struct npf_shard *shard, const struct npf_tuple *tuple, u32 end)
{
	return npf_policy_for(npf_worker_of(shard)->tracker, tuple, end);
}

struct npf_sink npf_sink_for(const struct npf_tracker *tracker)
{
	return (struct npf_sink){
		.admit = npf_admit,
		.open = on_open,
		.packet =
			tracker->frames | tracker->datagrams | tracker->keepers ? on_packet : NULL,
		.watches = on_watches,
		.data = on_data,
		.wants = on_wants,
		.alarm = on_alarm,
		.end = on_end,
		.close = on_close,
		.stack = on_stack,
	};
}
