/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* How flows start, age and go. The calls work on the shard's current flow. */
#ifndef NPF_STREAM_FLOW_LIFE_H
#define NPF_STREAM_FLOW_LIFE_H

#include "stream/flow/shard.h"

#define NPF_BY_USE offsetof(struct npf_flow, by_use)

NPF_INLINE struct npf_flow *npf_flow_select(struct npf_shard *shard, u32 id)
{
	shard->id = id;
	return shard->flow = npf_pool_at(&shard->pool, id);
}

NPF_INLINE void npf_record_prefetch(const u8 *record)
{

#pragma GCC unroll 4
	for (u32 at = 0; at < sizeof(struct npf_flow); at += 64)
		__builtin_prefetch(record + at, 1);
}

NPF_INLINE void npf_flow_prefetch(const struct npf_shard *shard, u32 id)
{
	npf_record_prefetch(npf_pool_at(&shard->pool, id));
}

NPF_INLINE u64 npf_shard_memory(const struct npf_shard *shard)
{
	return shard->budget.used + shard->held.used;
}

/* Flows in the newest sixteenth of the list stay where they are, which spares most packets. */
NPF_INLINE void npf_flow_promote(struct npf_shard *shard, struct npf_flow *flow)
{
	if (likely(shard->promotions - flow->rank <= shard->pool.count / 16))
		return;
	flow->rank = ++shard->promotions;
	npf_list_remove(&shard->by_use, &shard->pool, NPF_BY_USE, shard->id);
	npf_list_append(&shard->by_use, &shard->pool, NPF_BY_USE, shard->id);
}

/* Make a flow for its first packet, and select it. False if there is no memory. */
bool npf_flow_start(struct npf_shard *shard, const struct npf_datagram *d);

/* Run its timers that are due. False if it has been closed. */
bool npf_flow_age(struct npf_shard *shard);

/* A FIN or RST that it has seen outranks `ending`. */
void npf_flow_close(struct npf_shard *shard, u32 ending);

/* After work on a flow with extra state: list it if it holds pieces, and free what is idle. */
void npf_flow_tidy(struct npf_shard *shard);

/* Run the timers of the ticks that are over. False if a bounded shard may have left some. */
bool npf_shard_expire(struct npf_shard *shard);

/* Get back within the budget. */
void npf_shard_make_room(struct npf_shard *shard);

/* Free spare flow records if they would take the shard past its budget, and note its memory. */
void npf_shard_settle(struct npf_shard *shard);

#endif
