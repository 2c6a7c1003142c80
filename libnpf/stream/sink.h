/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Turns what a shard tells into the modules' events. */
#ifndef NPF_LIBNPF_STREAM_SINK_H
#define NPF_LIBNPF_STREAM_SINK_H

#include "libnpf/stream/tracker.h"

struct npf_sink npf_sink_for(const struct npf_tracker *tracker);

/* The sink's `admit`: run the modules' filters on a new flow. */
bool npf_admit(struct npf_shard *shard, const struct npf_datagram *datagram, u32 direction);

/* For the feeder: the priorities of a tuple's ends, if this were the first packet of its flow. */
void npf_foresee(struct npf_tracker *tracker, const struct npf_datagram *d, u8 *priorities);

/* The modules that keep a frame which is in no flow. */
u32 npf_admit_stray(struct npf_worker *worker, const struct npf_captured *frame);

/* Call a module, if it takes this kind of event. This adds the stream, the state and the cause. */
void npf_tell(struct npf_stream *stream, struct npf_event *event);

/* Give a module the flow's NPF_EVENT_OPEN, if it is yet to get it. */
void npf_tell_open(struct npf_worker *worker, u32 module);

NPF_INLINE bool npf_is_hungry(const struct npf_stream *stream)
{
	return npf_taps_of(stream->worker)->hungry[stream->direction] >> stream->module & 1;
}

/* Say whether a module wants more of a stream's data, and tell the shard if any does. */
NPF_INLINE void npf_set_hungry(const struct npf_stream *stream, bool hungry)
{
	u16 *mask = &npf_taps_of(stream->worker)->hungry[stream->direction];
	u8 *state = &stream->worker->shard.flow->halves[stream->direction].state;

	*mask = (*mask & ~(1u << stream->module)) | (u32)hungry << stream->module;
	*state = (*state & ~(NPF_HALF_WANTED | NPF_HALF_CUT)) |
		 (*mask ? NPF_HALF_WANTED : NPF_HALF_CUT);
}

#endif
