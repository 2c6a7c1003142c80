// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "kmod/steps.h"

#include "kmod/bounds.h"
#include "kmod/names.h"

#include <linux/sched/signal.h>

#define RULE_FLAGS (NPF_KMOD_RULE_DROP | NPF_KMOD_RULE_CUTOFF | NPF_KMOD_RULE_QUEUE)
/* Groups take slots but do no work. */
#define INSNS_MAX (4 * NPF_KMOD_WORK_MAX)

static_assert(sizeof(struct npf_kmod_insn) == sizeof(struct npf_insn));
static_assert(sizeof(struct npf_kmod_prefix) == sizeof(struct npf_prefix));
static_assert(sizeof(struct npf_kmod_range) == sizeof(struct npf_range));
static_assert((int)NPF_KMOD_RULE_DROP == NPF_EFFECT_DROP &&
	      (int)NPF_KMOD_RULE_CUTOFF == NPF_EFFECT_CUTOFF &&
	      (int)NPF_KMOD_RULE_QUEUE == NPF_EFFECT_QUEUE);

static int yield_or_die(void)
{
	cond_resched();
	return fatal_signal_pending(current) ? -EINTR : 0;
}

/* Raise or lower a figure so that an abort restores it. */
static int set_figure(struct npf_kfilter *filter, uintptr_t *figure, uintptr_t value)
{
	int err = npf_clock_save(&filter->clock, figure);

	if (!err)
		*figure = value;
	return err;
}

/* The program still holds the keys that it has found for this rule. */
static int count_work(struct npf_kfilter *filter, const struct npf_rule *rule, u64 work)
{
	int err = 0;

	if (!rule->indexed) {
		/* The commit checks the real limit. Until then rules may yet be removed. */
		if (filter->listed_work + work > 2 * NPF_KMOD_WORK_MAX)
			return -E2BIG;
		return set_figure(filter, &filter->listed_work, filter->listed_work + work);
	}
	for (u32 i = 0; i < rule->place_count && !err; i++) {
		struct npf_family *family = rule->places[i].family;

		if (!filter->program.keys.keys[i].exact && work > family->heaviest)
			err = set_figure(filter, &family->heaviest, work);
	}
	return err;
}

static int delete_rule(struct npf_kfilter *filter, const u64 *name)
{
	struct npf_rule *rule = npf_names_find(&filter->rules, name);
	int err = rule ? npf_names_remove(&filter->clock, &filter->rules, name) : -ENOENT;

	if (!err && !rule->indexed)
		err = set_figure(filter, &filter->listed_work,
				 filter->listed_work - npf_code_work(rule->code));
	return err ?: npf_program_remove(&filter->clock, rule);
}

static int make_code(struct npf_kfilter *filter, const struct npf_kmod_rule *given,
		     struct npf_code **code)
{
	struct npf_members **sets = npf_alloc(given->sets * sizeof(*sets));
	const u64 *names = (const u64 *)(given + 1);
	struct npf_tree tree = { .insns = (const void *)(names + given->sets),
				 .sets = sets,
				 .count = given->insns,
				 .set_count = given->sets };
	int err = sets ? 0 : -ENOMEM;

	for (u32 i = 0; i < given->sets && !err; i++) {
		sets[i] = npf_names_find(&filter->sets, (u64[]){ names[i], 0 });
		err = sets[i] ? 0 : -ENOENT;
	}
	err = err ?: npf_code_new(&tree, code);
	npf_free(sets);
	return err;
}

/* Names are ranks, so no two rules have one rank, which the program's list relies on. */
static int put_rule(struct npf_kfilter *filter, const struct npf_kmod_step *step)
{
	const struct npf_kmod_rule *given = (const void *)(step + 1);
	struct npf_rule model = { .order = { step->name[0], step->name[1] } }, *rule;
	u64 work;
	int err;

	if (step->size < sizeof(*given) || given->flags & ~RULE_FLAGS || given->reserved ||
	    step->size != sizeof(*given) + given->sets * (u64)sizeof(u64) +
				  given->insns * (u64)sizeof(struct npf_kmod_insn))
		return -EINVAL;
	if (given->insns > INSNS_MAX || given->sets > NPF_KMOD_WORK_MAX)
		return -E2BIG;
	barrier_nospec();
	err = delete_rule(filter, step->name);
	if (err && err != -ENOENT)
		return err;
	err = make_code(filter, given, &model.code);
	if (err)
		return err;
	model.effects = (struct npf_effects){ .flags = given->flags,
					      .cutoff = given->cutoff,
					      .priority = given->priority,
					      .queue = given->queue };
	work = npf_code_work(model.code);
	if (work > NPF_KMOD_WORK_MAX) {
		npf_code_free(model.code);
		return -E2BIG;
	}
	WRITE_ONCE(filter->reach, max(filter->reach, npf_code_reach(model.code)));
	err = npf_program_add(&filter->clock, &filter->program, &model, &rule);
	err = err ?: npf_names_add(&filter->clock, &filter->rules, step->name, rule);
	return err ?: count_work(filter, rule, work);
}

static bool fits(const u32 *key, u32 bits)
{
	for (u32 i = 0; i < NPF_KEY_WORDS; i++) {
		if (key[i] & ~npf_prefix_mask(bits, i))
			return false;
	}
	return true;
}

static bool range_valid(const struct npf_range *range, u32 width)
{
	u32 i = 0;

	while (i + 1 < NPF_KEY_WORDS && range->low[i] == range->high[i])
		i++;
	return range->low[i] <= range->high[i] && fits(range->low, 8 * width) &&
	       fits(range->high, 8 * width);
}

void npf_set_release(void *set)
{
	npf_members_drop(set);
}

static int new_set(struct npf_kfilter *filter, const struct npf_kmod_step *step)
{
	const struct npf_kmod_set *given = (const void *)(step + 1);
	const struct npf_prefix *prefixes = (const void *)(given + 1);
	struct npf_members *set;

	if (step->size < sizeof(*given) || step->name[1] ||
	    step->size != round_up(sizeof(*given) + given->prefixes * (u64)sizeof(*prefixes), 8) ||
	    (given->width != 2 && given->width != 4 && given->width != 6 && given->width != 16))
		return -EINVAL;
	for (u32 i = 0; i < given->prefixes; i++) {
		if (prefixes[i].bits > 8 * given->width ||
		    !fits(prefixes[i].word, prefixes[i].bits))
			return -EINVAL;
	}
	barrier_nospec();
	if (npf_names_find(&filter->sets, step->name))
		return -EEXIST;
	set = npf_members_new(given->width, prefixes, given->prefixes, given->prefixes);
	if (!set || npf_clock_born(&filter->clock, set, npf_set_release))
		return -ENOMEM;
	return npf_names_add(&filter->clock, &filter->sets, step->name, set);
}

static int clear_set(struct npf_kfilter *filter, struct npf_members *set)
{
	struct npf_set_state state;
	int err = npf_state_init(&state, set->width, NULL, 0);

	if (!err)
		return npf_members_replace(&filter->clock, set, &state);
	npf_state_destroy(&state);
	return err;
}

static int change_members(struct npf_kfilter *filter, struct npf_members *set,
			  const struct npf_kmod_step *step)
{
	const struct npf_range *range = (const void *)(step + 1);
	bool add = step->op == NPF_KMOD_SET_ADD;
	int err = step->size % sizeof(*range) ? -EINVAL : 0;

	for (u32 left = step->size / sizeof(*range); left && !err; left--, range++) {
		if (!range_valid(range, set->width))
			return -EINVAL;
		err = (add ? npf_members_add : npf_members_remove)(&filter->clock, set, range);
		if (err < 0)
			return err;
		err = add && !npf_range_is_bounded(set, range) ? -E2BIG : yield_or_die();
	}
	return err ?: npf_set_is_bounded(set) ? 0 : -E2BIG;
}

static int edit_set(struct npf_kfilter *filter, const struct npf_kmod_step *step)
{
	struct npf_members *set = npf_names_find(&filter->sets, step->name);

	if (!set)
		return -ENOENT;
	if (step->op == NPF_KMOD_SET_FORGET)
		return npf_names_remove(&filter->clock, &filter->sets, step->name)
			       ?: npf_clock_died(&filter->clock, set, npf_set_release);
	if (set->ordered)
		return -EINVAL;
	if (step->op == NPF_KMOD_SET_CLEAR)
		return clear_set(filter, set);
	return change_members(filter, set, step);
}

static int apply(struct npf_kfilter *filter, const struct npf_kmod_step *step)
{
	switch (step->op) {
	case NPF_KMOD_RULE_PUT:
		return put_rule(filter, step);
	case NPF_KMOD_RULE_DELETE:
		return step->size ? -EINVAL : delete_rule(filter, step->name);
	case NPF_KMOD_SET_NEW:
		return new_set(filter, step);
	case NPF_KMOD_SET_FORGET:
	case NPF_KMOD_SET_CLEAR:
		return step->size ? -EINVAL : edit_set(filter, step);
	case NPF_KMOD_SET_ADD:
	case NPF_KMOD_SET_REMOVE:
		return edit_set(filter, step);
	default:
		return -EINVAL;
	}
}

int npf_steps_apply(struct npf_kfilter *filter, const void *steps, u32 size)
{
	int err = 0;

	while (size && !err) {
		const struct npf_kmod_step *step = steps;

		if (size < sizeof(*step) || step->size > size - sizeof(*step) || step->size % 8)
			return -EINVAL;
		barrier_nospec();
		err = apply(filter, step) ?: yield_or_die();
		steps += sizeof(*step) + step->size;
		size -= sizeof(*step) + step->size;
	}
	return err;
}
