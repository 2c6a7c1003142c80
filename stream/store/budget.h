/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Counts memory. Taking never fails for the limit's sake: the owner makes room between packets, so
 * that no flow vanishes while it is being worked on.
 */
#ifndef NPF_STREAM_STORE_BUDGET_H
#define NPF_STREAM_STORE_BUDGET_H

#include "vm/port.h"

struct npf_budget {
	u64 used, limit;
};

static inline void *npf_budget_take(struct npf_budget *budget, size_t size)
{
	void *block = npf_alloc_atomic(size);

	if (block)
		budget->used += npf_alloc_cost(size);
	return block;
}

static inline void *npf_budget_take_zeroed(struct npf_budget *budget, size_t size)
{
	void *block = npf_budget_take(budget, size);

	return block ? memset(block, 0, size) : NULL;
}

static inline void npf_budget_give(struct npf_budget *budget, void *block, size_t size)
{
	if (block)
		budget->used -= npf_alloc_cost(size);
	npf_free(block);
}

#endif
