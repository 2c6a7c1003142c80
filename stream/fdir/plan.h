/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The NIC rules for a filter. They share one mask and differ in their values, so no frame matches
 * two of them and their order does not matter.
 */
#ifndef NPF_STREAM_FDIR_PLAN_H
#define NPF_STREAM_FDIR_PLAN_H

#include "stream/fdir/proof.h"

struct npf_fdir_limits {
	u32 room; /* at most NPF_FDIR_RULES */
	u32 queues;
	const struct npf_fdir_bits *mask; /* or NULL to choose */
	/* Unless NULL, asked whether all else that wants frames can do without these. */
	bool (*allows)(void *context, const struct npf_fdir_rule *rule);
	void *context;
};

struct npf_fdir_outcome {
	struct npf_obstacle obstacle; /* to any of the rule's IPv4 */
	bool offloaded;		      /* at least in part */
};

struct npf_fdir_plan {
	u32 count;
	struct npf_fdir_rule rules[NPF_FDIR_RULES];
	u16 slots[4096];		    /* a hash table of indexes, plus 1 */
	struct npf_fdir_outcome outcomes[]; /* by the filter's rule */
};

/* The plan goes to npf_free(). NULL if there is no memory. */
struct npf_fdir_plan *npf_fdir_plan(const struct npf_fdir_filter *filter,
				    const struct npf_fdir_limits *limits);

/* The index of the same rule in a plan, or -1. */
int npf_fdir_plan_find(const struct npf_fdir_plan *plan, const struct npf_fdir_rule *rule);

#endif
