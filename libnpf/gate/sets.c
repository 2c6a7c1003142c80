// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Copies of sets in the kernel's maps. */
#include "libnpf/gate/mirror.h"

#include <netinet/in.h>

#define SPARE_MEMBERS (1u << 14)

static int put(const struct npf_mirror *mirror, struct npf_set_copy *copy, u64 generation,
	       const struct npf_prefix *prefix, bool present)
{
	struct npf_store *store = &copy->store;
	struct npf_store_key key = { npf_prefix_bits(prefix->bits) };

	for (u32 i = 0; i < store->words; i++)
		key.words[i] = htonl(prefix->word[i]);
	if (present && mirror->flows && copy->widens) {
		if (npf_store_covers(store, &key, &(u8){ 0 }))
			return 0;
		if (npf_store_is_stale(store,
				       npf_members_at(copy->members, generation)->table.count))
			return -E2BIG;
	}
	return present ? npf_store_add(store, &key, &(u8){ 1 }) : npf_store_remove(store, &key);
}

static int add_all(const struct npf_mirror *mirror, struct npf_set_copy *copy, u64 generation)
{
	struct npf_table_walk walk = { &npf_members_at(copy->members, generation)->table,
				       generation };
	const struct npf_prefix *prefix;
	int err = 0;

	while (!err && (prefix = npf_table_next(&walk)))
		err = put(mirror, copy, generation, prefix, true);
	return err;
}

/* The loaded program keeps the maps that it has. */
static int renew(struct npf_mirror *mirror, struct npf_set_copy *copy, u64 generation)
{
	const struct npf_members *members = copy->members;
	u32 count = npf_members_at(members, generation)->population[members->width];

	mirror->too_narrow = true;
	npf_store_close(&copy->store);
	return npf_store_open(&copy->store, 8 * members->width, 1,
			      members->name ? 2 * count + SPARE_MEMBERS : 2 * count + 1);
}

struct npf_set_copy *npf_copies_find(struct npf_mirror *mirror, const struct npf_members *members,
				     bool widens)
{
	for (u32 i = 0; i < mirror->set_count; i++) {
		if (mirror->sets[i].members == members && mirror->sets[i].widens == widens)
			return &mirror->sets[i];
	}
	return NULL;
}

static int make(struct npf_mirror *mirror, struct npf_members *members, bool widens, bool drops,
		u64 generation)
{
	struct npf_set_copy *copy = npf_copies_find(mirror, members, widens);
	int err;

	if (copy)
		copy->drops |= drops;
	if (copy || mirror->set_count == NPF_MIRROR_SETS)
		return 0;
	copy = &mirror->sets[mirror->set_count++];
	*copy = (struct npf_set_copy){ npf_members_hold(members), .widens = widens, drops };
	err = renew(mirror, copy, generation);
	return err ? err : add_all(mirror, copy, generation);
}

int npf_copies_make(struct npf_mirror *mirror, const struct npf_coded *coded, u64 generation)
{
	const struct npf_tree *tree = &coded->code->tree;
	bool *helpful = npf_helpful_outcomes(tree), drops = coded->rank & 1;
	int err = helpful ? 0 : -ENOMEM;

	for (u32 i = 0; i < tree->count && !err; i++) {
		const struct npf_insn *insn = &tree->insns[i];

		if (insn->op == NPF_INSN_SET && !npf_set_is_code(tree->sets[insn->param[0]]) &&
		    npf_can_decide(npf_sight_of(mirror), insn))
			err = make(mirror, tree->sets[insn->param[0]], helpful[i] != drops, drops,
				   generation);
	}
	free(helpful);
	return err;
}

/* Members overlap, so the set itself says whether a prefix is still there. */
static bool has_prefix(const struct npf_members *members, struct npf_prefix prefix)
{
	const struct npf_table *table = &npf_members_at(members, NPF_NEWEST)->table;

	if (npf_table_copies(table, &prefix, NPF_NEWEST))
		return true;
	prefix.bits |= NPF_PIECE;
	return npf_table_copies(table, &prefix, NPF_NEWEST);
}

static int update_range(const struct npf_mirror *mirror, struct npf_set_copy *copy,
			struct npf_range rest, bool adding)
{
	struct npf_prefix prefix;
	int err = 0;

	for (bool more = true; more && !err;) {
		more = npf_prefix_next(rest.low, rest.high, copy->members->width, &prefix);
		if (has_prefix(copy->members, prefix) == adding)
			err = put(mirror, copy, NPF_NEWEST, &prefix, adding);
	}
	return err;
}

/* For flows, a copy that widens keeps all that it has had, and one that narrows gives all up. */
static int replace(struct npf_mirror *mirror, struct npf_set_copy *copy)
{
	int err = mirror->flows && copy->widens ? 0 : renew(mirror, copy, NPF_NEWEST);

	return err || (mirror->flows && !copy->widens) ? err : add_all(mirror, copy, NPF_NEWEST);
}

int npf_copies_update(struct npf_mirror *mirror, const struct npf_commit *commit, bool widening)
{
	int err = 0;

	for (size_t i = 0; i < 2 * commit->set_count && !err; i++) {
		const struct npf_set_change *change = &commit->sets[i / 2];
		struct npf_set_copy *copy = npf_copies_find(mirror, change->set, i % 2);

		if (copy && change->kind != NPF_SET_REPLACED)
			err = update_range(mirror, copy, change->range, copy->widens == widening);
		else if (copy && widening)
			err = replace(mirror, copy);
	}
	return err;
}

/*
 * A member decides which tests run, and so whether one faults. A rule that keeps takes a fault for
 * a match, but one that drops cannot know of the fault that a half-changed set has spared it.
 */
bool npf_copies_are_brittle(const struct npf_mirror *mirror, const struct npf_commit *commit)
{
	for (u32 n = 0; n < mirror->set_count; n++) {
		const struct npf_set_copy *copy = &mirror->sets[n];

		for (size_t i = 0; copy->drops && i < commit->set_count; i++) {
			if (commit->sets[i].set == copy->members &&
			    commit->sets[i].kind != NPF_SET_REPLACED)
				return true;
		}
	}
	return false;
}

void npf_copies_sweep(struct npf_mirror *mirror, bool all)
{
	for (u32 i = mirror->set_count; i--;) {
		struct npf_set_copy *copy = &mirror->sets[i];

		if (copy->used && !all)
			continue;
		npf_store_close(&copy->store);
		npf_members_drop(copy->members);
		*copy = mirror->sets[--mirror->set_count];
	}
}
