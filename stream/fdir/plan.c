// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "stream/fdir/plan.h"

#include "stream/fdir/pieces.h"

enum {
	MASKS_MAX = 256,
	SPREAD_MAX = 10, /* a piece becomes at most 1,024 rules */
	/* A piece for any protocol does the work of one for TCP, one for UDP, and more. */
	ANY_PROTOCOL_WORTH = 3,
};

struct planner {
	const struct npf_fdir_limits *limits;
	struct npf_fdir_plan *plan;
	struct npf_prover prover;
	struct npf_fdir_pieces pieces;
	struct npf_fdir_bits mask;
	u32 kind_count;
	struct kind {
		struct npf_fdir_bits mask;
		u32 pieces;
	} kinds[MASKS_MAX];
};

static void note(struct planner *p, u32 source, struct npf_obstacle obstacle)
{
	if (!p->plan->outcomes[source].obstacle.stay)
		p->plan->outcomes[source].obstacle = obstacle;
}

static int cut_rules(struct planner *p)
{
	for (u32 i = 0; i < p->prover.filter->count; i++) {
		const struct npf_rule *rule = p->prover.filter->rules[i];
		bool drops = npf_rule_drops(rule);
		int stay;

		if (!drops && !(rule->effects.flags & NPF_EFFECT_QUEUE))
			stay = NPF_STAY_NO_ACTION;
		else if (!drops && rule->effects.queue >= p->limits->queues)
			stay = NPF_STAY_NO_QUEUE;
		else
			stay = npf_fdir_cut(&p->prover, i, &p->pieces);
		if (stay < 0)
			return stay;
		note(p, i, (struct npf_obstacle){ stay });
	}
	return 0;
}

static void count_kind(struct planner *p, const struct npf_fdir_bits *mask)
{
	u32 i = 0;

	while (i < p->kind_count && !npf_fdir_equal(&p->kinds[i].mask, mask))
		i++;
	if (i == MASKS_MAX)
		return;
	p->kind_count += i == p->kind_count;
	p->kinds[i].mask = *mask;
	p->kinds[i].pieces++;
}

static void keep_proved(struct planner *p)
{
	const struct npf_fdir_limits *limits = p->limits;
	u32 kept = 0;

	for (u32 i = 0; i < p->pieces.count; i++) {
		const struct npf_fdir_piece *piece = &p->pieces.all[i];
		struct npf_obstacle obstacle = npf_prove(&p->prover, &piece->rule, piece->source);

		if (!obstacle.stay && limits->allows &&
		    !limits->allows(limits->context, &piece->rule))
			obstacle.stay = NPF_STAY_OTHER_MODULE;
		note(p, piece->source, obstacle);
		if (obstacle.stay)
			continue;
		count_kind(p, &piece->rule.mask);
		p->pieces.all[kept++] = *piece;
	}
	p->pieces.count = kept;
}

/*
 * How many bits of the port's mask a piece leaves open. It takes a rule for each of their values.
 * More than SPREAD_MAX if it needs a bit that the port ignores.
 */
static u32 spread_of(const struct npf_fdir_bits *piece, const struct npf_fdir_bits *port)
{
	u32 spread = 0;

	if (piece->word[NPF_FDIR_PROTOCOL] != port->word[NPF_FDIR_PROTOCOL])
		return ~0u;
	for (u32 i = 0; i < NPF_FDIR_WORDS; i++) {
		if (piece->word[i] & ~port->word[i])
			return ~0u;
		for (u32 open = port->word[i] & ~piece->word[i]; open; open &= open - 1)
			spread++;
	}
	return spread;
}

/* The pieces that fit under a mask, and among equals the room that is left. */
static u64 score(const struct planner *p, const struct npf_fdir_bits *mask)
{
	u32 by_spread[SPREAD_MAX + 1] = { 0 }, room = p->limits->room;
	u64 worth = 0;

	for (u32 i = 0; i < p->kind_count; i++) {
		u32 spread = spread_of(&p->kinds[i].mask, mask);

		if (spread <= SPREAD_MAX)
			by_spread[spread] += p->kinds[i].pieces;
	}
	for (u32 spread = 0; spread <= SPREAD_MAX; spread++) {
		u32 taken = by_spread[spread] < room >> spread ? by_spread[spread] : room >> spread;

		worth += taken;
		room -= taken << spread;
	}
	return worth * (mask->word[NPF_FDIR_PROTOCOL] ? 1 : ANY_PROTOCOL_WORTH) << 32 | room;
}

/* The best union of a piece's mask with `base`, if that beats `best`. Returns its score. */
static u64 widen(struct planner *p, const struct npf_fdir_bits *base, u64 best)
{
	for (u32 i = 0; i < p->kind_count; i++) {
		struct npf_fdir_bits mask = p->kinds[i].mask;
		u64 here;

		for (u32 word = 0; word < NPF_FDIR_WORDS; word++)
			mask.word[word] |= base->word[word];
		here = spread_of(base, &mask) > SPREAD_MAX ? 0 : score(p, &mask);
		if (here > best) {
			best = here;
			p->mask = mask;
		}
	}
	return best;
}

/* A mask that no piece has may fit two kinds, such as a host to a net and a net to a host. */
static void choose_mask(struct planner *p)
{
	u64 best = 0, before;

	for (u32 i = 0; i < p->kind_count; i++)
		best = widen(p, &p->kinds[i].mask, best);
	do {
		struct npf_fdir_bits base = p->mask;

		before = best;
		best = widen(p, &base, best);
	} while (best > before);
}

/* The slot that holds this value, or the empty one that would. */
static u32 slot_of(const struct npf_fdir_plan *plan, const struct npf_fdir_bits *value)
{
	u32 slot = npf_fdir_hash(value, 0) % NPF_COUNT(plan->slots);

	while (plan->slots[slot] &&
	       !npf_fdir_equal(&plan->rules[plan->slots[slot] - 1].value, value))
		slot = (slot + 1) % NPF_COUNT(plan->slots);
	return slot;
}

int npf_fdir_plan_find(const struct npf_fdir_plan *plan, const struct npf_fdir_rule *rule)
{
	int index = plan->slots[slot_of(plan, &rule->value)] - 1;

	return index >= 0 && !memcmp(&plan->rules[index], rule, sizeof(*rule)) ? index : -1;
}

/* Count up in the bits that `piece` leaves open. False after the last value. */
static bool next_value(struct npf_fdir_rule *rule, const struct npf_fdir_bits *piece)
{
	for (u32 i = 0; i < NPF_FDIR_WORDS; i++) {
		u32 open = rule->mask.word[i] & ~piece->word[i], *value = &rule->value.word[i];

		*value = (*value & ~open) | (((*value | ~open) + 1) & open);
		if (*value & open)
			return true;
	}
	return false;
}

static void place(struct planner *p, const struct npf_fdir_piece *piece, u32 spread)
{
	struct npf_fdir_rule rule = { piece->rule.value, p->mask, piece->rule.action };
	struct npf_fdir_plan *plan = p->plan;

	if (plan->count + (1u << spread) > p->limits->room)
		return;
	do {
		u32 slot = slot_of(plan, &rule.value);

		if (!plan->slots[slot]) {
			plan->rules[plan->count++] = rule;
			plan->slots[slot] = plan->count;
		}
	} while (next_value(&rule, &piece->rule.mask));
}

/* Whether the plan matches all of a piece, through its own rules or those of wider pieces. */
static bool is_placed(const struct planner *p, const struct npf_fdir_piece *piece)
{
	struct npf_fdir_rule rule = { piece->rule.value, p->mask };

	for (u32 i = 0; i < NPF_FDIR_WORDS; i++)
		rule.value.word[i] &= p->mask.word[i];
	do {
		if (!p->plan->slots[slot_of(p->plan, &rule.value)])
			return false;
	} while (next_value(&rule, &piece->rule.mask));
	return true;
}

static void fill(struct planner *p)
{
	for (u32 spread = 0; spread <= SPREAD_MAX; spread++) {
		for (u32 i = 0; i < p->pieces.count; i++) {
			if (spread_of(&p->pieces.all[i].rule.mask, &p->mask) == spread)
				place(p, &p->pieces.all[i], spread);
		}
	}
	for (u32 i = 0; i < p->pieces.count; i++) {
		const struct npf_fdir_piece *piece = &p->pieces.all[i];
		bool fits = spread_of(&piece->rule.mask, &p->mask) <= SPREAD_MAX;

		if (is_placed(p, piece))
			p->plan->outcomes[piece->source].offloaded = true;
		else
			note(p, piece->source,
			     (struct npf_obstacle){ fits ? NPF_STAY_FULL : NPF_STAY_MASK });
	}
}

struct npf_fdir_plan *npf_fdir_plan(const struct npf_fdir_filter *filter,
				    const struct npf_fdir_limits *limits)
{
	struct planner *p = npf_zalloc(sizeof(*p));
	struct npf_fdir_plan *plan;

	if (!p)
		return NULL;
	p->limits = limits;
	p->plan = plan = npf_zalloc(sizeof(*plan) + filter->count * sizeof(*plan->outcomes));
	if (plan && !npf_prover_init(&p->prover, filter) && !cut_rules(p)) {
		keep_proved(p);
		if (limits->mask)
			p->mask = *limits->mask;
		else
			choose_mask(p);
		fill(p);
	} else {
		npf_free(plan);
		plan = NULL;
	}
	npf_prover_free(&p->prover);
	npf_free(p->pieces.all);
	npf_free(p);
	return plan;
}
