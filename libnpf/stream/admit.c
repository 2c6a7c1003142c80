// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Which modules want a flow, and on what terms. */
#include "libnpf/stream/lane.h"
#include "libnpf/stream/sink.h"

struct verdicts {
	u64 kept; /* a mask of the first packet, and its reply */
	struct npf_actions actions[2];
};

static int note_hit(void *context, const struct npf_hit *hit)
{
	struct verdicts *verdicts = context;

	if (hit->actions->flags & NPF_ACTION_DROP)
		return 0;
	verdicts->kept |= hit->packets;
	npf_for_each_bit(i, hit->packets)
		verdicts->actions[i] = *hit->actions;
	return 0;
}

static int make_pair(struct npf_reply *room, const struct npf_datagram *d, struct npf_batch *pair)
{
	if (room->size < d->frame.caplen) {
		u8 *reply = realloc(room->data, d->frame.caplen);

		if (!reply)
			return -ENOMEM;
		room->data = reply;
		room->size = d->frame.caplen;
	}
	npf_swap_ends(d, memcpy(room->data, d->frame.data, d->frame.caplen));
	pair->count = 2;
	pair->linktype = d->frame.linktype;
	pair->data[0] = d->frame.data;
	pair->data[1] = room->data;
	pair->caplen[0] = pair->caplen[1] = d->frame.caplen;
	pair->len[0] = pair->len[1] = d->frame.len;
	return 0;
}

static void raise_priority(const struct npf_tracker *tracker, const struct npf_actions *actions,
			   u8 *priority)
{
	u32 asked = actions->priority ? actions->priority : tracker->priority;

	if (asked > *priority)
		*priority = asked < NPF_PRIORITY_MAX ? asked : NPF_PRIORITY_MAX;
}

static int apply(struct npf_stream *stream, const struct npf_actions *actions)
{
	struct npf_half *half = &stream->worker->shard.flow->halves[stream->direction];
	struct npf_lane *lane;

	raise_priority(stream->worker->tracker, actions, &half->priority);
	if (!(actions->flags & (NPF_ACTION_CUTOFF | NPF_ACTION_QUEUE)))
		return 0;
	lane = npf_lane_make(stream);
	if (!lane)
		return -ENOMEM;
	if (actions->flags & NPF_ACTION_CUTOFF)
		lane->delivery.cutoff = npf_cutoff_granted(stream, actions->cutoff);
	if (actions->flags & NPF_ACTION_QUEUE)
		lane->queue = actions->queue;
	return 0;
}

/* `direction` is that of the first packet. */
static bool judge(struct npf_worker *worker, u32 module, const struct npf_batch *pair,
		  u32 direction)
{
	struct verdicts verdicts = { 0 };
	int err = npf_match_rules(worker->tracker->subscribers[module].module.filter, pair, 0,
				  note_hit, &verdicts);

	for (u32 i = 0; i < 2 && !err && verdicts.kept; i++)
		err = apply(&worker->streams[module][i ^ direction], &verdicts.actions[i]);
	if (err)
		npf_tracker_fail(worker->tracker, err);
	return verdicts.kept;
}

static bool is_eligible(const struct npf_module *module, u32 protocol, u32 admitted)
{
	return (!module->protocols || module->protocols & protocol) &&
	       (!module->parent || admitted >> (module->parent - 1) & 1);
}

bool npf_admit(struct npf_shard *shard, const struct npf_datagram *d, u32 direction)
{
	static const struct npf_actions none;
	struct npf_worker *worker = npf_worker_of(shard);
	struct npf_tracker *tracker = worker->tracker;
	struct npf_taps *taps = npf_taps_of(worker);
	struct npf_batch pair;

	if (tracker->filters && make_pair(&worker->reply, d, &pair)) {
		npf_tracker_fail(tracker, -ENOMEM);
		return false;
	}
	for (u32 i = 0; i < tracker->count; i++) {
		const struct npf_module *module = &tracker->subscribers[i].module;

		if (!is_eligible(module, npf_protocol_of(d), taps->modules) ||
		    (module->filter && !judge(worker, i, &pair, direction)))
			continue;
		taps->modules |= 1 << i;
		for (struct npf_stream *s = worker->streams[i]; s < worker->streams[i] + 2; s++) {
			if (!module->filter)
				apply(s, &none);
			if (tracker->data >> i & 1)
				npf_set_hungry(s, npf_delivery_of(s)->cutoff);
		}
	}
	if (tracker->hints.table && taps->modules)
		npf_hints_note(worker, false);
	return taps->modules;
}

void npf_foresee(struct npf_tracker *tracker, const struct npf_datagram *d, u8 *priorities)
{
	struct npf_batch pair;
	u32 admitted = 0;

	priorities[0] = priorities[1] = 0;
	if (tracker->filters && make_pair(&tracker->reply, d, &pair))
		return;
	for (u32 i = 0; i < tracker->count; i++) {
		const struct npf_module *module = &tracker->subscribers[i].module;
		struct verdicts verdicts = { !module->filter };

		if (!is_eligible(module, npf_protocol_of(d), admitted) ||
		    (module->filter &&
		     npf_match_rules(module->filter, &pair, 0, note_hit, &verdicts)) ||
		    !verdicts.kept)
			continue;
		admitted |= 1 << i;
		for (u32 j = 0; j < 2; j++)
			raise_priority(tracker, &verdicts.actions[j], &priorities[j ^ d->side]);
	}
}

u32 npf_admit_stray(struct npf_worker *worker, const struct npf_captured *frame)
{
	struct npf_tracker *tracker = worker->tracker;
	u32 admitted = 0;

	for (u32 i = 0; i < tracker->count; i++) {
		const struct npf_module *module = &tracker->subscribers[i].module;
		int kept = is_eligible(module, 0, admitted) && tracker->frames >> i;

		if (kept && module->filter)
			kept = npf_match(module->filter, frame->linktype, frame->data,
					 frame->caplen, frame->len);
		if (kept < 0)
			npf_tracker_fail(tracker, kept);
		admitted |= (u32)(kept > 0) << i;
	}
	return admitted;
}
