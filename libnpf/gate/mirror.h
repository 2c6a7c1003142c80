/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * What the kernel knows of one filter: rules that are keys in an index, rules that are code, and
 * the sets that those test. All of it is under the filter's lock.
 *
 * Each change to a map either widens what passes or narrows it. A commit's widenings are made
 * before it is published, and its narrowings after. For flows, no narrowing is ever made. So
 * that such a mirror stays bounded, it takes nothing twice, and fails with -E2BIG at its limits.
 */
#ifndef NPF_LIBNPF_GATE_MIRROR_H
#define NPF_LIBNPF_GATE_MIRROR_H

#include "libnpf/filter/filter.h"
#include "libnpf/gate/chain.h"
#include "libnpf/gate/facts.h"
#include "libnpf/gate/store.h"

enum {
	NPF_MIRROR_SHAPES = 64,
	/* A program has at most 64 maps. A store takes two, and a third if there is room. */
	NPF_MIRROR_MAPS = 64 - NPF_CHAIN_MAPS,
	NPF_MIRROR_SETS = NPF_MIRROR_MAPS / 2 - 2,
	/* In the index, a key's first word is the number of its shape. */
	NPF_SHORT_KEY = 8,
	NPF_CODED_MEMBERS = 64,
	/* Rules in code that keep. No more would fit the verifier. */
	NPF_MIRROR_CODED = 2048,
	/* For flows, the entries that a store may have beyond twice what its filter now needs. */
	NPF_MIRROR_STALE = 250000,
};

/*
 * A rule's rank is lower the earlier it comes, and odd if it drops. A packet passes if the lowest
 * rank is even, among the keeping rules that may match it and the dropping rules that surely do.
 */
#define NPF_NO_RANK ((1ull << 62) - 1)

struct npf_coded {
	const struct npf_rule *origin; /* only to know it by: it may be gone */
	struct npf_code *code;
	u64 rank;
};

/*
 * A set is copied once for the tests where a further member widens what passes, and once for those
 * where it narrows. Either can then be wrong for a while in the safe direction.
 */
struct npf_set_copy {
	struct npf_members *members;
	struct npf_store store;
	bool widens;
	bool drops; /* a rule that drops has tested it */
	bool used;  /* by the program that was written last */
};

struct npf_mirror {
	const struct npf_chain *chain;
	struct npf_filter *filter;
	const struct npf_target *target;
	u32 slot, next;
	bool flows;
	bool alone; /* no other filter sees what this one passes, so it may cut packets */

	/* The loaded program passes too little, or too much. */
	bool too_narrow, too_wide;

	struct npf_coded *coded;
	u32 coded_count, coded_capacity;
	struct npf_set_copy sets[NPF_MIRROR_SETS];
	u32 set_count;
	struct npf_store index[2]; /* of short keys, and of long ones */
	struct npf_shape shapes[NPF_MIRROR_SHAPES];
	u32 populations[NPF_MIRROR_SHAPES];
	u32 shape_count;
	u32 most_keys; /* of any rule so far */
	struct npf_keys keys;
};

static inline struct npf_sight npf_sight_of(const struct npf_mirror *mirror)
{
	return (struct npf_sight){ mirror->target->program.deep, mirror->flows };
}

static inline u64 npf_rank_of(const struct npf_rule *rule)
{
	/* Groups count up and down from 2^63. */
	return (rule->order.group - (1ull << 63) + (1ull << 59)) << 1 | npf_rule_drops(rule);
}

/* A list in an expression never changes, and a short one is quicker to compare than to look up. */
static inline bool npf_set_is_code(const struct npf_members *set)
{
	return set->ordered && set->width <= 4 && set->ordered_count <= NPF_CODED_MEMBERS;
}

static inline struct npf_store *npf_index_store(struct npf_mirror *mirror,
						const struct npf_shape *shape)
{
	return &mirror->index[shape->count >= NPF_SHORT_KEY];
}

static inline bool npf_store_is_stale(const struct npf_store *store, u64 needed)
{
	return store->added >= NPF_MIRROR_STALE + 2 * needed;
}

/* mirror.c. After a failure of these, the program must be bypassed until a fill succeeds. */
int npf_mirror_fill(struct npf_mirror *mirror);
int npf_mirror_widen(struct npf_mirror *mirror, const struct npf_commit *commit);
int npf_mirror_narrow(struct npf_mirror *mirror, const struct npf_commit *commit);
void npf_mirror_clear(struct npf_mirror *mirror);

/* index.c. Whether the index can hold a rule, whose keys are then at hand for the next call. */
bool npf_index_fits(struct npf_mirror *mirror, const struct npf_rule *rule);
int npf_index_make_room(struct npf_mirror *mirror);
/* Count a rule's keys in, or with a `change` of -1 out. */
int npf_index_change(struct npf_mirror *mirror, const struct npf_rule *rule, int change);

/* sets.c. Copy the sets that a rule tests, as far as there is room. */
int npf_copies_make(struct npf_mirror *mirror, const struct npf_coded *coded, u64 generation);
struct npf_set_copy *npf_copies_find(struct npf_mirror *mirror, const struct npf_members *members,
				     bool widens);
int npf_copies_update(struct npf_mirror *mirror, const struct npf_commit *commit, bool widening);
/* Free those that are not `used`, or all. */
void npf_copies_sweep(struct npf_mirror *mirror, bool all);
/* Whether the program must be bypassed while the commit's members change. */
bool npf_copies_are_brittle(const struct npf_mirror *mirror, const struct npf_commit *commit);

/* list.c. Add code that goes to `yes` if the key in R0 is in a set that is code. */
void npf_list_test(struct npf_ebpf_function *f, const struct npf_members *set, u32 yes);

/* program.c. Put a program for all this into the slot. */
int npf_mirror_load(struct npf_mirror *mirror, char *why, size_t size);

#endif
