// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Turns what a shard tells of a flow into records for each client that has a view of it. */
#include "kmod/stream/assembly.h"

#include "stream/flow/reassembly.h"

/* While this many CLOSE records wait, no flow opens. So they are fewer than these and the flows. */
#define LATE_MAX 4096

#define for_each_view(view, shard) \
	for (struct npf_view *view = npf_views_of(shard)->first; view; view = view->next)

static void describe(const struct npf_kshard *shard, const struct npf_client *client,
		     const struct npf_view *view, struct npf_ks_record *record)
{
	const struct npf_shard *core = &shard->core;
	const struct npf_flow *flow = core->flow;

	record->established = !!(flow->state & NPF_FLOW_ESTABLISHED);
	record->closed = flow->ending;
	record->flow = view->number;
	record->number = core->number > client->base ? core->number - client->base : 0;
	record->time_ns = core->time_ns;
	record->clock = core->now;
	record->first_ns = flow->first_ns;
	record->last_ns = flow->last_ns;
	for (u32 i = 0; i < 2; i++) {
		const struct npf_half *half = &flow->halves[i];

		record->halves[i] = (struct npf_ks_half){
			.offset = half->offset,
			.packets = half->packets,
			.bytes = half->bytes,
			.dropped = view->dropped[i],
			.discarded = view->discarded[i],
			.tcp_flags = half->tcp_flags,
			.faults = (half->faults & (NPF_FAULT_CONFLICT | NPF_FAULT_SEQUENCE)) |
				  (view->dropped[i] ? NPF_FAULT_OVERLOAD : 0),
			.syn = !!(half->state & NPF_HALF_SYN),
		};
	}
}

/* With the ring's lock. */
static bool sheds(const struct npf_client *client, const struct npf_ring *ring, u32 priority,
		  u64 offset)
{
	struct npf_pressure pressure =
		npf_pressure_of(&client->overload, ring->counts.offered, npf_ring_used(ring),
				ring->size / NPF_RING_ALL * NPF_RING_WATERMARKS);

	return pressure.shed >> priority & 1 ||
	       (pressure.trimmed >> priority & 1 && offset >= client->opts.overload_cutoff);
}

void npf_views_review(struct npf_kshard *shard)
{
	for (u32 i = 0; i < 2; i++) {
		struct npf_half *half = &shard->core.flow->halves[i];

		half->state &= ~NPF_HALF_WANTED;
		for_each_view(view, shard)
			half->state |= half->offset < view->cutoffs[i] ? NPF_HALF_WANTED : 0;
	}
}

static void free_view(struct npf_kshard *shard, struct npf_view *view)
{
	if (shard->visits[view->slot].view == view)
		shard->visits[view->slot].view = NULL;
	npf_budget_give(&shard->core.budget, view, sizeof(*view));
}

void npf_view_drop(struct npf_kshard *shard, struct npf_view **link, bool again)
{
	struct npf_view *view = *link;

	if (again)
		npf_views_of(shard)->judged &= ~BIT(view->slot);
	*link = view->next;
	free_view(shard, view);
}

static bool tell_open(struct npf_kshard *shard, const struct npf_client *client,
		      const struct npf_view *view, u32 direction)
{
	const struct npf_captured *frame = &shard->arrival->datagram->frame;
	struct npf_ks_record record = { .kind = NPF_KS_OPEN,
					.direction = direction,
					.length = frame->caplen };
	struct npf_ring *ring = &client->rings[view->queue];
	u32 priority = max(view->priorities[0], view->priorities[1]);
	struct npf_ks_opening *opening = NULL;

	describe(shard, client, view, &record);
	spin_lock(&ring->lock);
	if (ring->late_count < LATE_MAX)
		opening = npf_ring_put(ring, &record, sizeof(*opening) + frame->caplen,
				       sheds(client, ring, priority, 0) ? NPF_RING_CONTROL
									: NPF_RING_ALL);
	if (opening) {
		*opening = (struct npf_ks_opening){
			.terms.cutoffs = { view->cutoffs[0], view->cutoffs[1] },
			.terms.priorities = { view->priorities[0], view->priorities[1] },
			.linktype = frame->linktype,
			.wire_length = frame->len,
		};
		memcpy(opening + 1, frame->data, frame->caplen);
	}
	spin_unlock(&ring->lock);
	return opening;
}

static void note_visit(struct npf_kshard *shard, const struct npf_view *view, u32 direction,
		       u32 fate)
{
	shard->visits[view->slot] = (struct npf_visit){ .kept = true,
							.fate = fate,
							.direction = direction,
							.priority = view->priorities[direction],
							.queue = view->queue };
}

/* A flow that cannot be opened stays unjudged, so that its next packet tries again. */
static void offer(struct npf_kshard *shard, const struct npf_client *client, u32 direction)
{
	const struct npf_datagram *d = shard->arrival->datagram;
	struct npf_views *views = npf_views_of(shard);
	struct npf_view fresh = { views->first, client->serial, .slot = client->slot }, *view;

	npf_arrival_complete(shard);
	if (!npf_client_judge(client, d, direction, &fresh)) {
		views->judged |= BIT(client->slot);
		return;
	}
	fresh.number =
		(d->first_number > client->base ? d->first_number : d->frame.number) - client->base;
	view = npf_budget_take(&shard->core.budget, sizeof(*view));
	if (!view || !tell_open(shard, client, &fresh, direction)) {
		note_visit(shard, &fresh, direction, view ? NPF_FATE_OVERLOAD : NPF_FATE_MEMORY);
		npf_budget_give(&shard->core.budget, view, sizeof(*view));
		return;
	}
	*view = fresh;
	views->first = view;
	views->judged |= BIT(client->slot);
}

/* Catch up with the clients that have left, stopped or come since the flow's last packet. */
static void update_views(struct npf_kshard *shard, u32 direction)
{
	struct npf_views *views = npf_views_of(shard);

	for (struct npf_view **link = &views->first; *link;) {
		const struct npf_client *client = npf_client_of(shard, *link);

		if (unlikely(!client))
			npf_view_drop(shard, link, false);
		else if (unlikely(READ_ONCE(client->state) == NPF_CLIENT_STOPPED))
			npf_view_finish(shard, link);
		else
			link = &(*link)->next;
	}
	npf_for_each_bit(i, views->epoch == shard->epoch ? 0 : shard->present) {
		if (shard->clients[i]->serial > views->epoch)
			views->judged &= ~BIT(i);
	}
	views->epoch = shard->epoch;
	npf_for_each_bit(i, shard->present & ~views->judged) {
		if (npf_client_takes(shard->clients[i], shard->arrival->datagram))
			offer(shard, shard->clients[i], direction);
	}
}

static bool on_packet(struct npf_shard *core, const struct npf_datagram *d, u32 direction)
{
	struct npf_kshard *shard = npf_kshard_of(core);
	const struct npf_half *half;

	if (!core->flow)
		return false;
	half = &core->flow->halves[direction];
	update_views(shard, direction);
	npf_views_review(shard);
	for_each_view(view, shard) {
		bool idle = half->offset >= view->cutoffs[direction];
		bool cut = view->data && d->end > d->payload;

		note_visit(shard, view, direction,
			   !idle ? NPF_FATES
			   : cut ? NPF_FATE_CUTOFF
				 : NPF_FATE_DELIVERED);
		shard->visits[view->slot].view = view;
	}
	if (half->state & NPF_HALF_WANTED)
		npf_arrival_complete(shard);
	return false;
}

/* False if it is lost. */
static bool tell_data(struct npf_kshard *shard, const struct npf_client *client,
		      const struct npf_view *view, struct npf_ks_record *record, const u8 *data)
{
	struct npf_ring *ring = &client->rings[view->queue];
	void *place = NULL;

	describe(shard, client, view, record);
	spin_lock(&ring->lock);
	if (!sheds(client, ring, view->priorities[record->direction], record->offset))
		place = npf_ring_put(ring, record, data ? record->length : 0, NPF_RING_ALL);
	if (place && data)
		memcpy(place, data, record->length);
	spin_unlock(&ring->lock);
	return place || !data;
}

/* A loss is counted against the packet at hand, or as one packet if that is not the stream's. */
static void note_loss(struct npf_kshard *shard, struct npf_view *view, u32 direction)
{
	struct npf_visit *visit = &shard->visits[view->slot];

	if (visit->view == view && visit->direction == direction)
		visit->fate = NPF_FATE_OVERLOAD;
	else
		view->dropped[direction]++;
}

static void on_data(struct npf_shard *core, u32 direction, const u8 *data, u64 offset, u64 length)
{
	struct npf_kshard *shard = npf_kshard_of(core);

	for_each_view(view, shard) {
		const struct npf_client *client = npf_client_of(shard, view);
		u64 cutoff = view->cutoffs[direction];
		struct npf_ks_record record = {
			.kind = data ? NPF_KS_DATA : NPF_KS_GAP,
			.direction = direction,
			.offset = offset,
			.length = data ? min(length, cutoff - offset) : length,
		};

		if (client && offset < cutoff && !tell_data(shard, client, view, &record, data))
			note_loss(shard, view, direction);
	}
	npf_views_review(shard);
}

static bool on_wants(struct npf_shard *core, u32 direction, u64 offset)
{
	for_each_view(view, npf_kshard_of(core)) {
		if (offset < view->cutoffs[direction])
			return true;
	}
	return false;
}

static void tell_ending(struct npf_kshard *shard, u32 kind, u32 direction)
{
	for_each_view(view, shard) {
		const struct npf_client *client = npf_client_of(shard, view);
		struct npf_ks_record record = { .kind = kind, .direction = direction };
		struct npf_ring *ring;

		if (!client)
			continue;
		ring = &client->rings[view->queue];
		describe(shard, client, view, &record);
		spin_lock(&ring->lock);
		if (kind == NPF_KS_CLOSE)
			npf_ring_put_surely(ring, &record);
		else
			npf_ring_put(ring, &record, 0, NPF_RING_CONTROL);
		spin_unlock(&ring->lock);
	}
}

static void on_end(struct npf_shard *core, u32 direction)
{
	tell_ending(npf_kshard_of(core), NPF_KS_END, direction);
}

static void on_close(struct npf_shard *core)
{
	struct npf_kshard *shard = npf_kshard_of(core);
	struct npf_views *views = npf_views_of(shard);

	tell_ending(shard, NPF_KS_CLOSE, 0);
	while (views->first)
		npf_view_drop(shard, &views->first, false);
	/* Only then is no lock held, and all flows close in one call. */
	if (shard->assembly->ending)
		cond_resched();
}

static void make_twin(struct npf_kshard *shard, struct npf_view *view)
{
	struct npf_flow *flow = shard->core.flow;
	struct npf_extra *extra = &shard->twin.extra;

	BUILD_BUG_ON(offsetof(typeof(shard->twin), views) != sizeof(*flow));
	shard->twin.flow = *flow;
	shard->twin.views = (struct npf_views){ view };
	if (!flow->extra)
		return;
	shard->twin.flow.extra = extra;
	*extra = *flow->extra;
	for (u32 i = 0; i < 2; i++) {
		extra->backlogs[i].pieces = (struct npf_pieces){ 0 };
		npf_pieces_copy(&extra->backlogs[i].pieces, &flow->extra->backlogs[i].pieces,
				&shard->core.held);
	}
}

void npf_view_finish(struct npf_kshard *shard, struct npf_view **link)
{
	struct npf_shard *core = &shard->core;
	struct npf_flow *flow = core->flow, *copy = &shard->twin.flow;
	struct npf_view *view = *link;

	npf_views_of(shard)->judged &= ~BIT(view->slot);
	*link = view->next;
	view->next = NULL;
	make_twin(shard, view);
	/* The packet at hand came after the client's stop, and is counted already. */
	if (shard->arrival) {
		const struct npf_datagram *d = shard->arrival->datagram;

		copy->halves[d->side ^ copy->initiator].packets -= d->frames;
		copy->halves[d->side ^ copy->initiator].bytes -= d->ip_bytes;
	}
	core->flow = copy;
	copy->ending = copy->ending ?: NPF_ENDING_FINISHED;
	npf_views_review(shard);
	for (u32 i = 0; i < 2; i++) {
		if (!(copy->halves[i].state & NPF_HALF_ENDED))
			npf_conclude(core, i);
		if (copy->extra)
			npf_pieces_clear(&copy->extra->backlogs[i].pieces, &core->held);
	}
	on_close(core);
	core->flow = flow;
}

/* Every flow is followed, since a client may come at any time. Each judges in on_packet(). */
static bool on_admit(struct npf_shard *core, const struct npf_datagram *d, u32 direction)
{
	return true;
}

static void on_nothing(struct npf_shard *core)
{
}

static u32 on_stack(struct npf_shard *core, const struct npf_tuple *tuple, u32 end)
{
	return npf_kshard_of(core)->assembly->settings.policy;
}

const struct npf_sink npf_views_sink = {
	.admit = on_admit,
	.open = on_nothing,
	.packet = on_packet,
	.data = on_data,
	.wants = on_wants,
	.alarm = on_nothing,
	.end = on_end,
	.close = on_close,
	.stack = on_stack,
};
