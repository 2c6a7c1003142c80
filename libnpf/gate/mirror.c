// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "libnpf/gate/mirror.h"

#include "libnpf/filter/emit.h"

/* It takes a copy, since for flows a rule stays in force after its removal. */
static int add_coded(struct npf_mirror *mirror, const struct npf_rule *rule, u64 generation)
{
	struct npf_coded *coded;
	int err;

	if (mirror->coded_count == mirror->coded_capacity) {
		coded = realloc(mirror->coded, (2ull * mirror->coded_count + 8) * sizeof(*coded));
		if (!coded)
			return -ENOMEM;
		mirror->coded = coded;
		mirror->coded_capacity = 2 * mirror->coded_count + 8;
	}
	coded = &mirror->coded[mirror->coded_count];
	*coded = (struct npf_coded){ rule, NULL, npf_rank_of(rule) };
	err = npf_code_new(&rule->code->tree, &coded->code);
	if (err)
		return err;
	mirror->coded_count++;
	mirror->too_narrow = true;
	return npf_copies_make(mirror, coded, generation);
}

static struct npf_coded *find_coded(const struct npf_mirror *mirror, const struct npf_rule *rule)
{
	for (u32 i = mirror->coded_count; i--;) {
		if (mirror->coded[i].origin == rule && mirror->coded[i].rank == npf_rank_of(rule))
			return &mirror->coded[i];
	}
	return NULL;
}

static int remove_rule(struct npf_mirror *mirror, const struct npf_rule *rule)
{
	struct npf_coded *coded = find_coded(mirror, rule);

	if (!coded)
		return npf_index_change(mirror, rule, -1);
	npf_code_free(coded->code);
	*coded = mirror->coded[--mirror->coded_count];
	*(npf_rule_drops(rule) ? &mirror->too_narrow : &mirror->too_wide) = true;
	return 0;
}

static bool same_members(const struct npf_members *a, const struct npf_members *b)
{
	return a == b || (a->ordered && b->ordered && a->width == b->width &&
			  a->ordered_count == b->ordered_count &&
			  !memcmp(a->ordered, b->ordered, a->ordered_count * sizeof(*a->ordered)));
}

static bool same_tests(const struct npf_tree *a, const struct npf_tree *b)
{
	bool same = a->count == b->count && a->set_count == b->set_count &&
		    !memcmp(a->insns, b->insns, a->count * sizeof(*a->insns));

	for (u32 i = 0; same && i < a->set_count; i++)
		same = same_members(a->sets[i], b->sets[i]);
	return same;
}

/* For flows. A reload brings most rules back, and their code is still there. */
static int keep_coded(struct npf_mirror *mirror, const struct npf_rule *rule)
{
	u32 keeping = 0;

	for (u32 i = 0; i < mirror->coded_count; i++) {
		struct npf_coded *coded = &mirror->coded[i];

		if (coded->rank & 1)
			continue;
		keeping++;
		if (!same_tests(&coded->code->tree, &rule->code->tree))
			continue;
		if (npf_rank_of(rule) < coded->rank) {
			coded->rank = npf_rank_of(rule);
			mirror->too_narrow = true;
		}
		return 0;
	}
	return keeping < NPF_MIRROR_CODED ? add_coded(mirror, rule, NPF_NEWEST) : -E2BIG;
}

/* The keys of a rule that drops wait for the commit. Code does anyway. */
static int add_rule(struct npf_mirror *mirror, const struct npf_rule *rule)
{
	int err;

	if (mirror->flows && npf_rule_drops(rule))
		return 0;
	if (!npf_index_fits(mirror, rule))
		return mirror->flows ? keep_coded(mirror, rule)
				     : add_coded(mirror, rule, NPF_NEWEST);
	err = npf_index_make_room(mirror);
	return err || npf_rule_drops(rule) ? err : npf_index_change(mirror, rule, 1);
}

int npf_mirror_widen(struct npf_mirror *mirror, const struct npf_commit *commit)
{
	int err = npf_copies_update(mirror, commit, true);

	for (const struct npf_record *r = commit->records; r && !err; r = r->next_changed) {
		const struct npf_rule *old = npf_body_rule(r->body, mirror->target);
		const struct npf_rule *added = npf_body_rule(r->draft, mirror->target);

		if (added)
			err = add_rule(mirror, added);
		if (!err && old && npf_rule_drops(old))
			err = remove_rule(mirror, old);
	}
	return err;
}

int npf_mirror_narrow(struct npf_mirror *mirror, const struct npf_commit *commit)
{
	int err;

	if (mirror->flows)
		return 0;
	err = npf_copies_update(mirror, commit, false);
	for (const struct npf_record *r = commit->records; r && !err; r = r->next_changed) {
		const struct npf_rule *old = npf_body_rule(r->body, mirror->target);
		const struct npf_rule *added = npf_body_rule(r->draft, mirror->target);

		if (added && npf_rule_drops(added) && !find_coded(mirror, added))
			err = npf_index_change(mirror, added, 1);
		if (!err && old && !npf_rule_drops(old))
			err = remove_rule(mirror, old);
	}
	return err;
}

/* The few rules that the filter itself lists are quicker as code here too. */
static int place(struct npf_mirror *mirror, const struct npf_rule *rule)
{
	int err;

	if (!rule->indexed || !npf_index_fits(mirror, rule))
		return add_coded(mirror, rule, mirror->filter->clock.now);
	err = npf_index_make_room(mirror);
	return err ? err : npf_index_change(mirror, rule, 1);
}

int npf_mirror_fill(struct npf_mirror *mirror)
{
	struct npf_listing listing;
	int err = npf_listing_gather(mirror->filter, mirror->target, &listing);

	if (err == -EPROTONOSUPPORT)
		err = 0;
	npf_mirror_clear(mirror);
	npf_release(&mirror->chain->control->slots[mirror->slot].shapes, 0);
	for (u32 i = 0; i < listing.count && !err; i++)
		err = place(mirror, listing.rules[i].rule);
	free((void *)listing.rules);
	return err;
}

void npf_mirror_clear(struct npf_mirror *mirror)
{
	while (mirror->coded_count)
		npf_code_free(mirror->coded[--mirror->coded_count].code);
	free(mirror->coded);
	mirror->coded = NULL;
	mirror->coded_capacity = mirror->shape_count = 0;
	npf_copies_sweep(mirror, true);
	npf_store_close(&mirror->index[0]);
	npf_store_close(&mirror->index[1]);
	mirror->too_narrow = true;
}
