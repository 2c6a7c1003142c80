// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "stream/flow/life.h"

#include "stream/flow/reassembly.h"

/* How many flows ahead a sweep fetches. */
#define AHEAD 8

static u64 least(u64 a, u64 b)
{
	return a < b ? a : b;
}

int npf_shard_init(struct npf_shard *shard, const struct npf_shard_config *config)
{
	memset(shard, 0, sizeof(*shard));
	shard->config = *config;
	shard->budget.limit = config->memory;
	shard->least_timeout =
		least(least(config->timeout, config->established_timeout), NPF_LINGER_NS);
	shard->holders.prev = shard->holders.next = &shard->holders;
	shard->wheel.pool = &shard->pool;
	shard->wheel.place = offsetof(struct npf_flow, timer);
	/* A multiple of 32 keeps a record on as few cache lines as its size allows. */
	npf_pool_init(&shard->pool, (sizeof(struct npf_flow) + config->sink_bytes + 31) & ~31u,
		      &shard->budget);
	return npf_catalog_init(&shard->catalog, &shard->budget);
}

struct npf_extra *npf_flow_extra(struct npf_shard *shard)
{
	struct npf_flow *flow = shard->flow;

	if (flow->extra)
		return flow->extra;
	flow->extra = npf_budget_take_zeroed(&shard->budget, sizeof(*flow->extra));
	if (flow->extra) {
		flow->extra->id = shard->id;
		flow->extra->alarm = NPF_NEVER;
	}
	return flow->extra;
}

static void unlist(struct npf_extra *extra)
{
	if (!extra->next)
		return;
	extra->prev->next = extra->next;
	extra->next->prev = extra->prev;
	extra->prev = extra->next = NULL;
}

static void free_extra(struct npf_shard *shard)
{
	struct npf_extra *extra = shard->flow->extra;

	if (!extra)
		return;
	unlist(extra);
	for (u32 i = 0; i < 2; i++)
		npf_pieces_clear(&extra->backlogs[i].pieces, &shard->held);
	npf_budget_give(&shard->budget, extra, sizeof(*extra));
	shard->flow->extra = NULL;
}

void npf_flow_tidy(struct npf_shard *shard)
{
	struct npf_flow *flow = shard->flow;
	struct npf_extra *extra = flow->extra;
	bool needed = extra->pinned || extra->alarm != NPF_NEVER;

	if (npf_holding(flow, 0) || npf_holding(flow, 1)) {
		if (!extra->next) {
			extra->next = &shard->holders;
			extra->prev = shard->holders.prev;
			extra->prev->next = extra->next->prev = extra;
		}
		return;
	}
	unlist(extra);
	for (u32 i = 0; i < 2; i++)
		needed |= extra->backlogs[i].owed ||
			  (flow->halves[i].state & (NPF_HALF_FIN | NPF_HALF_ENDED)) == NPF_HALF_FIN;
	if (!needed)
		free_extra(shard);
}

static u64 idle_deadline(const struct npf_shard *shard)
{
	const struct npf_flow *flow = shard->flow;
	const struct npf_extra *extra = flow->extra;
	bool established = flow->state & NPF_FLOW_ESTABLISHED && !flow->ending;
	u64 timeout = established ? shard->config.established_timeout : shard->config.timeout;

	if (shard->config.ageless)
		return NPF_NEVER;
	if (extra && established && extra->established_timeout)
		timeout = extra->established_timeout;
	else if (extra && extra->timeout)
		timeout = extra->timeout;
	return npf_after(flow->seen, flow->ending ? least(timeout, NPF_LINGER_NS) : timeout);
}

void npf_flow_schedule(struct npf_shard *shard)
{
	const struct npf_extra *extra = shard->flow->extra;

	npf_wheel_set(&shard->wheel, shard->id,
		      least(idle_deadline(shard), extra ? extra->alarm : NPF_NEVER));
}

bool npf_flow_start(struct npf_shard *shard, const struct npf_datagram *d)
{
	u32 id = npf_pool_take(&shard->pool);
	struct npf_flow *flow;

	if (!id)
		return false;
	if (npf_catalog_add(&shard->catalog, d->hash, id)) {
		((struct npf_flow *)npf_pool_at(&shard->pool, id))->state = 0;
		npf_pool_give(&shard->pool, id);
		return false;
	}
	/* The next new flows get the records that follow, unless some are spare. */
	if (!shard->pool.spare)
		npf_record_prefetch((u8 *)npf_pool_at(&shard->pool, id) + 2 * shard->pool.stride);
	flow = memset(npf_flow_select(shard, id), 0, shard->pool.stride);
	flow->tuple = d->tuple;
	flow->seen = shard->now;
	flow->first_ns = flow->last_ns = d->frame.time_ns;
	flow->number = d->first_number;
	flow->hash = d->hash;
	flow->rank = ++shard->promotions;
	flow->state = NPF_FLOW_LIVE;
	flow->initiator = d->tuple.protocol == NPF_IP_TCP ? npf_tcp_initiator(d) : d->side;
	flow->timer.slot = NPF_TIMER_OFF;
	npf_list_append(&shard->by_use, &shard->pool, NPF_BY_USE, id);
	npf_flow_schedule(shard);
	if (shard->config.sink.admit(shard, d, d->side ^ flow->initiator)) {
		flow->state |= NPF_FLOW_WANTED;
		shard->counts.flows++;
	}
	return true;
}

/* All of closing but the lists. */
static void conclude(struct npf_shard *shard, u32 ending)
{
	struct npf_flow *flow = shard->flow;

	if (!flow->ending)
		flow->ending = ending;
	if (unlikely(flow->state & NPF_FLOW_WATCHED))
		npf_offload_collect(shard, NPF_OCCASION_CLOSE, NULL);
	if (flow->state & NPF_FLOW_WANTED) {
		for (u32 i = 0; i < 2; i++) {
			if (!(flow->halves[i].state & NPF_HALF_ENDED))
				npf_conclude(shard, i);
		}
		shard->config.sink.close(shard);
		shard->counts.closed++;
		shard->counts.evicted += flow->ending == NPF_ENDING_EVICTED;
	}
	free_extra(shard);
	flow->state = 0;
}

void npf_flow_close(struct npf_shard *shard, u32 ending)
{
	/* The slot is seldom in the cache, and the sink gives it time to arrive. */
	__builtin_prefetch(npf_catalog_line(&shard->catalog, shard->flow->hash), 1);
	conclude(shard, ending);
	npf_wheel_cancel(&shard->wheel, shard->id);
	npf_list_remove(&shard->by_use, &shard->pool, NPF_BY_USE, shard->id);
	npf_catalog_remove(&shard->catalog, shard->flow->hash, shard->id);
	npf_pool_give(&shard->pool, shard->id);
	shard->flow = NULL;
}

/* A timer's event has the time at which it was due, however late it is noticed. */
static void set_cause(struct npf_shard *shard, u64 deadline)
{
	const struct npf_flow *flow = shard->flow;

	if (__builtin_add_overflow(flow->last_ns, (s64)(deadline - flow->seen), &shard->time_ns))
		shard->time_ns = flow->last_ns;
	shard->number = 0;
}

bool npf_flow_age(struct npf_shard *shard)
{
	struct npf_extra *extra = shard->flow->extra;
	u64 now = shard->now;

	while (extra && extra->alarm <= least(now, idle_deadline(shard))) {
		shard->now = extra->alarm;
		extra->alarm = NPF_NEVER;
		set_cause(shard, shard->now);
		shard->config.sink.alarm(shard);
		shard->now = now;
	}
	if (shard->flow->state & NPF_FLOW_WATCHED && idle_deadline(shard) <= now)
		npf_offload_collect(shard, NPF_OCCASION_IDLE, NULL);
	if (idle_deadline(shard) > now)
		return true;
	set_cause(shard, idle_deadline(shard));
	npf_flow_close(shard, NPF_ENDING_IDLE);
	return false;
}

static void attend(struct npf_shard *shard, u32 id)
{
	u32 next = npf_flow_select(shard, id)->timer.node.next;

	if (next)
		npf_flow_prefetch(shard, next);
	if (npf_flow_age(shard))
		npf_flow_schedule(shard);
}

bool npf_shard_expire(struct npf_shard *shard)
{
	for (u32 id, done = 0; (id = npf_wheel_next(&shard->wheel, shard->now));) {
		attend(shard, id);
		if (shard->config.bounded && ++done == NPF_BOUNDED_TIMERS)
			return false;
	}
	return true;
}

void npf_shard_advance(struct npf_shard *shard, u64 now)
{
	shard->now = now > shard->now ? now : shard->now;
	npf_shard_expire(shard);
	for (u32 id = npf_wheel_present(&shard->wheel)->first, next; id; id = next) {
		next = npf_flow_select(shard, id)->timer.node.next;
		attend(shard, id);
	}
	npf_shard_make_room(shard);
	npf_shard_settle(shard);
}

/* Records lie roughly in the order in which their flows began, which is also the quickest. */
static void sweep(struct npf_shard *shard, void (*last)(struct npf_shard *shard, s64 time_ns),
		  s64 time_ns)
{
	for (u32 id = 1; id <= shard->pool.top; id++) {
		if (id + AHEAD <= shard->pool.top)
			npf_flow_prefetch(shard, id + AHEAD);
		if (npf_flow_select(shard, id)->state & NPF_FLOW_LIVE)
			last(shard, time_ns);
	}
	shard->flow = NULL;
	shard->by_use = (struct npf_list){ 0 };
	npf_wheel_clear(&shard->wheel);
	npf_pool_clear(&shard->pool);
}

static void finish_flow(struct npf_shard *shard, s64 time_ns)
{
	shard->time_ns = time_ns;
	shard->number = 0;
	conclude(shard, NPF_ENDING_FINISHED);
}

void npf_shard_finish(struct npf_shard *shard, u64 now, s64 time_ns)
{
	npf_shard_advance(shard, now);
	sweep(shard, finish_flow, time_ns);
	npf_catalog_clear(&shard->catalog);
	npf_shard_settle(shard);
}

static void abandon_flow(struct npf_shard *shard, s64 time_ns)
{
	shard->time_ns = time_ns;
	if (shard->flow->state & NPF_FLOW_WATCHED)
		npf_offload_forget(shard);
	if (shard->flow->state & NPF_FLOW_WANTED)
		shard->config.sink.close(shard);
	free_extra(shard);
}

void npf_shard_free(struct npf_shard *shard)
{
	sweep(shard, abandon_flow, 0);
	npf_catalog_free(&shard->catalog);
}

/* A flood of holes costs no flows, and a flood of flows makes no gaps in the others. */
void npf_shard_make_room(struct npf_shard *shard)
{
	while (npf_shard_memory(shard) > shard->budget.limit && shard->by_use.first) {
		if (shard->held.used > shard->budget.limit / 4) {
			npf_flow_select(shard, shard->holders.next->id);
			for (u32 i = 0; i < 2; i++) {
				npf_flush(shard, i);
				npf_tell_gap(shard, i);
			}
			npf_flow_tidy(shard);
			continue;
		}
		if (npf_flow_select(shard, shard->by_use.first)->by_use.next)
			npf_flow_prefetch(shard, shard->flow->by_use.next);
		npf_flow_close(shard, NPF_ENDING_EVICTED);
	}
}

static void move(void *context, u32 old_id)
{
	struct npf_shard *shard = context;
	const struct npf_flow *old = npf_pool_at(&shard->pool, old_id);
	u32 id = old->state & NPF_FLOW_LIVE ? npf_pool_take(&shard->pool) : 0;

	if (!id)
		return;
	memcpy(npf_pool_at(&shard->pool, id), old, shard->pool.stride);
	npf_catalog_rename(&shard->catalog, old->hash, old_id, id);
	npf_list_moved(&shard->by_use, &shard->pool, NPF_BY_USE, id);
	npf_wheel_moved(&shard->wheel, id);
	if (old->extra)
		old->extra->id = id;
}

void npf_shard_settle(struct npf_shard *shard)
{
	u64 limit = shard->budget.limit, memory = npf_shard_memory(shard);

	shard->flow = NULL;
	if (memory + npf_pool_slack(&shard->pool) > limit + limit / 32 && !shard->config.bounded)
		npf_pool_compact(&shard->pool, move, shard);
	shard->counts.memory = memory;
	if (memory > shard->counts.peak_memory)
		shard->counts.peak_memory = memory;
}
