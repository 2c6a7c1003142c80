// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * A member that is no prefix is on record in the table of ranges, and the prefixes that cover it
 * are in the main table as pieces. Ranges may overlap, so a piece may be there several times.
 */
#include "vm/set_edit.h"

bool npf_range_is_prefix(const struct npf_range *range, u32 width, struct npf_prefix *prefix)
{
	u32 words = npf_key_words(width), i = 0, differing;

	while (i + 1 < words && range->low[i] == range->high[i])
		i++;
	differing = range->low[i] ^ range->high[i];
	*prefix = (struct npf_prefix){ differing ? 32 * i + __builtin_clz(differing) : 8 * width };
	for (i = 0; i < words; i++) {
		u32 rest = ~npf_prefix_mask(prefix->bits, i) & npf_prefix_mask(8 * width, i);

		if (range->low[i] & rest || (range->low[i] | rest) != range->high[i])
			return false;
		prefix->word[i] = range->low[i];
	}
	return true;
}

/*
 * Past the bit where the ends part, the high one takes a prefix for each 1 before its last 0, and
 * one more. The low one does the same with its bits inverted.
 */
static u32 end_pieces(const u32 *end, u32 invert, u32 parting, u32 width)
{
	u32 pieces = 1, ones = 0;

	for (u32 bit = parting + 1; bit < 8 * width; bit++) {
		u32 one = (end[bit / 32] ^ invert) >> (31 - bit % 32) & 1;

		pieces += one ? 0 : ones;
		ones = one ? ones + 1 : 0;
	}
	return pieces;
}

u32 npf_range_pieces(const struct npf_range *range, u32 width)
{
	struct npf_prefix shared;

	npf_range_is_prefix(range, width, &shared);
	return end_pieces(range->low, ~0u, shared.bits, width) +
	       end_pieces(range->high, 0, shared.bits, width);
}

static u32 hash_range(const struct npf_directory *directory, const void *entry)
{
	const struct npf_range *range = entry;
	u32 hash = directory->key.start;

	for (u32 i = 0; i < NPF_KEY_WORDS; i++) {
		NPF_HASH_STEP(hash, range->low[i], &directory->key);
		NPF_HASH_STEP(hash, range->high[i], &directory->key);
	}
	return hash;
}

bool npf_members_have(const struct npf_set_state *state, u32 width, const struct npf_range *range,
		      u64 generation)
{
	struct npf_prefix prefix;

	if (npf_range_is_prefix(range, width, &prefix))
		return npf_table_copies(&state->table, &prefix, generation);
	return state->ranges.directory && npf_table_copies(&state->ranges, range, generation);
}

static int change_prefix(struct npf_clock *clock, struct npf_set_state *state,
			 const struct npf_prefix *prefix, bool add)
{
	npf_state_count(state, npf_prefix_bits(prefix->bits), add ? 1 : -1);
	if (add)
		npf_state_guide(state, npf_prefix_bits(prefix->bits), prefix->word);
	return (add ? npf_table_add : npf_table_remove)(clock, &state->table, prefix);
}

static int change(struct npf_clock *clock, struct npf_set_state *state, u32 width,
		  const struct npf_range *range, bool add)
{
	struct npf_range rest = *range;
	struct npf_prefix prefix;
	int err;

	state->members += add ? 1 : -1;
	if (npf_range_is_prefix(range, width, &prefix))
		return change_prefix(clock, state, &prefix, add);
	if (!state->ranges.directory &&
	    (npf_table_init(&state->ranges, sizeof(*range), hash_range) ||
	     npf_clock_born(clock, state->ranges.directory, npf_directory_free)))
		return -ENOMEM;
	err = (add ? npf_table_add : npf_table_remove)(clock, &state->ranges, range);
	for (bool more = true; more && !err;) {
		more = npf_prefix_next(rest.low, rest.high, width, &prefix);
		prefix.bits |= NPF_PIECE;
		err = change_prefix(clock, state, &prefix, add);
	}
	return err;
}

int npf_state_add(struct npf_set_state *state, u32 width, const struct npf_range *range)
{
	if (npf_members_have(state, width, range, NPF_NEWEST))
		return 0;
	return change(NULL, state, width, range, true);
}

static int edit(struct npf_clock *clock, struct npf_members *set, const struct npf_range *range,
		bool add)
{
	struct npf_set_state *state;
	int err;

	if (npf_members_have(npf_members_at(set, NPF_NEWEST), set->width, range, NPF_NEWEST) == add)
		return 0;
	state = npf_cell_edit_one(clock, &set->state, sizeof(*state));
	err = state ? change(clock, state, set->width, range, add) : -ENOMEM;
	return err ? err : 1;
}

int npf_members_add(struct npf_clock *clock, struct npf_members *set, const struct npf_range *range)
{
	return edit(clock, set, range, true);
}

int npf_members_remove(struct npf_clock *clock, struct npf_members *set,
		       const struct npf_range *range)
{
	return edit(clock, set, range, false);
}

int npf_members_replace(struct npf_clock *clock, struct npf_members *set,
			struct npf_set_state *state)
{
	int err = npf_clock_born(clock, state->table.directory, npf_directory_free);
	struct npf_set_state *old;

	if (npf_clock_born(clock, state->ranges.directory, npf_directory_free) || err)
		return -ENOMEM;
	old = npf_cell_edit_one(clock, &set->state, sizeof(*old));
	if (!old || npf_clock_died(clock, old->table.directory, npf_directory_free) ||
	    npf_clock_died(clock, old->ranges.directory, npf_directory_free))
		return -ENOMEM;
	clock->hurry |= old->table.buckets > NPF_TABLE_FIRST;
	*old = *state;
	return 0;
}

bool npf_members_visit(const struct npf_set_state *state, u32 width, u64 generation,
		       bool (*visit)(void *context, const struct npf_range *range), void *context)
{
	struct npf_table_walk walk = { &state->table, generation };
	const struct npf_prefix *prefix;
	const struct npf_range *range;

	while ((prefix = npf_table_next(&walk))) {
		struct npf_range whole = { 0 };

		if (prefix->bits & NPF_PIECE)
			continue;
		for (u32 i = 0; i < npf_key_words(width); i++) {
			whole.low[i] = prefix->word[i];
			whole.high[i] = (prefix->word[i] | ~npf_prefix_mask(prefix->bits, i)) &
					npf_prefix_mask(8 * width, i);
		}
		if (!visit(context, &whole))
			return false;
	}
	walk = (struct npf_table_walk){ &state->ranges, generation };
	while ((range = npf_table_next(&walk))) {
		if (!visit(context, range))
			return false;
	}
	return true;
}
