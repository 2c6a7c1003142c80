// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "stream/store/pool.h"

/* With this many records, of any size that is a multiple of 32, a slab is whole huge pages. */
#define SHIFT_MAX 16

void npf_pool_init(struct npf_pool *pool, u32 stride, struct npf_budget *budget)
{
	u64 most = budget->limit / 16 < NPF_SLAB_MAX ? budget->limit / 16 : NPF_SLAB_MAX;

	*pool = (struct npf_pool){ .stride = stride, .shift = SHIFT_MAX, .budget = budget };
	while (pool->shift && (u64)stride << pool->shift > most)
		pool->shift--;
}

static bool add_slab(struct npf_pool *pool)
{
	u8 *slab;

	if (pool->slab_count == pool->slab_room) {
		u32 room = 2 * pool->slab_room + 32;
		u8 **slabs = npf_alloc_atomic(room * sizeof(*slabs));

		if (!slabs)
			return false;
		if (pool->slabs)
			memcpy(slabs, pool->slabs, pool->slab_count * sizeof(*slabs));
		npf_free(pool->slabs);
		pool->slabs = slabs;
		pool->slab_room = room;
	}
	slab = npf_alloc_slab((size_t)pool->stride << pool->shift);
	if (slab)
		pool->slabs[pool->slab_count++] = slab;
	return slab;
}

u32 npf_pool_take(struct npf_pool *pool)
{
	u32 id = pool->spare;

	if (id) {
		memcpy(&pool->spare, npf_pool_at(pool, id), sizeof(id));
	} else {
		if (pool->top >> 31 ||
		    (pool->top >> pool->shift == pool->slab_count && !add_slab(pool)))
			return 0;
		id = ++pool->top;
	}
	pool->count++;
	pool->budget->used += pool->stride;
	return id;
}

static void push_spare(struct npf_pool *pool, u32 id)
{
	memcpy(npf_pool_at(pool, id), &pool->spare, sizeof(id));
	pool->spare = id;
}

static void uncount(struct npf_pool *pool, u32 records)
{
	pool->count -= records;
	pool->budget->used -= (u64)records * pool->stride;
}

void npf_pool_give(struct npf_pool *pool, u32 id)
{
	push_spare(pool, id);
	uncount(pool, 1);
}

static void trim(struct npf_pool *pool, u32 count)
{
	uncount(pool, pool->count - count);
	pool->top = count;
	pool->spare = 0;
	while (pool->slab_count && (pool->slab_count - 1) << pool->shift >= count)
		npf_free(pool->slabs[--pool->slab_count]);
}

void npf_pool_compact(struct npf_pool *pool, void (*move)(void *context, u32 id), void *context)
{
	u32 count = pool->count, id = pool->spare, next;

	for (pool->spare = 0; id; id = next) {
		memcpy(&next, npf_pool_at(pool, id), sizeof(id));
		if (id <= count)
			push_spare(pool, id);
	}
	for (id = count + 1; id <= pool->top; id++)
		move(context, id);
	trim(pool, count);
}

void npf_pool_clear(struct npf_pool *pool)
{
	trim(pool, 0);
	npf_free(pool->slabs);
	pool->slabs = NULL;
	pool->slab_room = 0;
}
