// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* What a client asks of its flows. */
#include "kmod/stream/assembly.h"

/* How many flows a sweep looks at before it lets go of the shard. */
#define SWEEP_STEP 32

static_assert(sizeof(struct npf_ks_tuple) == sizeof(struct npf_tuple));
static_assert(offsetof(struct npf_ks_tuple, vlans) == offsetof(struct npf_tuple, vlans));

static bool is_sound(const struct npf_ks_order *order)
{
	const struct npf_ks_terms *terms = &order->terms;

	for (u32 i = 0; i < 2; i++) {
		if (terms->priorities[i] >= NPF_PRIORITIES || terms->modes[i] > 2 ||
		    terms->policies[i] > NPF_STACKS)
			return false;
	}
	return order->verb <= NPF_KS_FORGET && !order->reserved && !order->tuple.reserved &&
	       !terms->reserved;
}

/* What points to the client's view of the current flow, or NULL. */
static struct npf_view **view_of(struct npf_kshard *shard, const struct npf_client *client)
{
	struct npf_view **link = &npf_views_of(shard)->first;

	while (*link && (*link)->serial != client->serial)
		link = &(*link)->next;
	return *link ? link : NULL;
}

static bool select_flow(struct npf_kshard *shard, const struct npf_tuple *tuple)
{
	u32 hash = npf_tuple_hash(&shard->assembly->dissector, tuple);
	u32 probe = npf_catalog_home(hash);

	for (u32 id; (id = npf_catalog_next(&shard->core.catalog, hash, &probe));) {
		if (npf_tuples_equal(&npf_flow_select(&shard->core, id)->tuple, tuple))
			return true;
	}
	return false;
}

static bool is_shared(const struct npf_kshard *shard, const struct npf_view *own)
{
	for (const struct npf_view *view = npf_views_of(shard)->first; view; view = view->next) {
		if (view != own && npf_client_of(shard, view))
			return true;
	}
	return false;
}

static void revise(struct npf_kshard *shard, struct npf_view *view,
		   const struct npf_ks_terms *terms)
{
	bool special = terms->timeout_ns || terms->established_timeout_ns;
	struct npf_extra *extra;

	for (u32 i = 0; i < 2; i++) {
		view->cutoffs[i] = terms->cutoffs[i];
		view->priorities[i] = terms->priorities[i];
		special |= terms->modes[i] || terms->policies[i];
	}
	extra = special && !is_shared(shard, view) ? npf_flow_extra(&shard->core) : NULL;
	if (!extra)
		return;
	extra->pinned = true;
	extra->timeout = terms->timeout_ns;
	extra->established_timeout = terms->established_timeout_ns;
	for (u32 i = 0; i < 2; i++) {
		extra->backlogs[i].fast = terms->modes[i];
		extra->backlogs[i].stack = terms->policies[i];
	}
	npf_flow_schedule(&shard->core);
}

int npf_client_order(struct npf_client *client, const struct npf_ks_order *order)
{
	struct npf_assembly *assembly = client->assembly;
	struct npf_kshard *shard;
	struct npf_view **link;
	struct npf_tuple tuple;

	if (!is_sound(order))
		return -EINVAL;
	memcpy(&tuple, &order->tuple, sizeof(tuple));
	shard = &assembly->shards[npf_shard_of(&tuple, assembly->shard_count)];
	spin_lock_bh(&shard->lock);
	link = select_flow(shard, &tuple) ? view_of(shard, client) : NULL;
	if (link && (*link)->number == order->flow) {
		if (order->verb == NPF_KS_REVISE)
			revise(shard, *link, &order->terms);
		else
			npf_view_drop(shard, link, order->verb == NPF_KS_FORGET);
		npf_views_review(shard);
		npf_shard_make_room(&shard->core);
	}
	npf_shard_settle(&shard->core);
	spin_unlock_bh(&shard->lock);
	return 0;
}

/* Well below the first watermark, so that what a flow holds is seldom shed. */
static bool has_room(struct npf_ring *ring)
{
	bool room;

	spin_lock_bh(&ring->lock);
	room = npf_ring_used(ring) < ring->size / 8 && !ring->late_count;
	spin_unlock_bh(&ring->lock);
	return room;
}

/* A bounded shard never moves a flow, so its number serves as a cursor. */
static void sweep_step(struct npf_client *client, u32 queue)
{
	struct npf_ring *ring = &client->rings[queue];
	struct npf_kshard *shard = &client->assembly->shards[ring->sweep_shard];
	struct npf_shard *core = &shard->core;
	bool held = false;

	spin_lock_bh(&shard->lock);
	core->time_ns = ktime_get_real_ns();
	core->number = 0;
	for (u32 i = 0; i < SWEEP_STEP && !held && ring->sweep_flow < core->pool.top; i++) {
		bool live = npf_flow_select(core, ++ring->sweep_flow)->state & NPF_FLOW_LIVE;
		struct npf_view **link = live ? view_of(shard, client) : NULL;

		if (link && (*link)->queue == queue) {
			held = core->flow->extra;
			npf_view_finish(shard, link);
		}
	}
	if (ring->sweep_flow >= core->pool.top) {
		ring->sweep_shard++;
		ring->sweep_flow = 0;
	}
	npf_shard_settle(core);
	spin_unlock_bh(&shard->lock);
}

bool npf_client_sweep(struct npf_client *client, u32 queue)
{
	struct npf_ring *ring = &client->rings[queue];
	bool done = false;

	mutex_lock(&ring->sweep_lock);
	while (!done && has_room(ring)) {
		done = ring->sweep_shard == client->assembly->shard_count;
		if (done)
			ring->sweep_shard = 0;
		else
			sweep_step(client, queue);
		cond_resched();
	}
	mutex_unlock(&ring->sweep_lock);
	return done;
}
