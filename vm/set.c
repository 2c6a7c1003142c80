// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "vm/set.h"

/* A guide costs a probe, so it pays only for several levels, in a table past the first size. */
#define GUIDE_LEVELS 3

static u16 *guide_of(const struct npf_set_state *state, const u32 *key)
{
	return npf_guide_entry(state,
			       npf_prefix_hash(&state->table.directory->key, key, NPF_GUIDED));
}

void npf_state_guide(const struct npf_set_state *state, u32 bits, const u32 *key)
{
	u16 *entry;

	if (!state->guide_mask || bits / 8 < NPF_GUIDED)
		return;
	entry = guide_of(state, key);
	npf_release(entry, *entry | 1u << (bits / 8 - NPF_GUIDED));
}

static int add_guide(struct npf_set_state *state, const u32 *prefixes, u32 count, u32 words)
{
	u32 levels = 0, entries = NPF_TABLE_FIRST;
	u16 *guide;

	for (u32 level = NPF_GUIDED; level < NPF_LEVELS; level++)
		levels += state->levels >> level & 1;
	if (levels < GUIDE_LEVELS || state->table.buckets == NPF_TABLE_FIRST)
		return 0;
	while (entries < state->members)
		entries *= 2;
	guide = npf_alloc_table(entries * sizeof(*guide));
	if (!guide)
		return -ENOMEM;
	state->table.directory->annex = memset(guide, 0, entries * sizeof(*guide));
	state->guide_mask = entries - 1;
	for (; count--; prefixes += 1 + words)
		npf_state_guide(state, prefixes[0], prefixes + 1);
	return 0;
}

bool npf_members_cover(const struct npf_set_state *state, const u32 *key, u32 words, u64 generation)
{
	u32 levels = state->levels;

	if (state->guide_mask)
		levels &= (u32)npf_peek(guide_of(state, key)) << NPF_GUIDED |
			  ((1u << NPF_GUIDED) - 1);
	npf_for_each_bit(level, levels) {
		u32 hash = npf_prefix_hash(&state->table.directory->key, key, level);
		u32 index = npf_table_index(&state->table, hash);
		u64 sieve = npf_peek(npf_table_sieve(&state->table, index));
		const struct npf_version *bucket = NULL;
		bool passed = false;

		npf_for_each_bit(extra, npf_level_extras(state, level, words))
			passed |= !(npf_sieve_bits(hash, extra ? NPF_PREFIX_DETAIL(key[level / 4],
										   level, extra)
							       : 0) &
				    ~sieve);
		if (passed)
			bucket = npf_cell_read(npf_table_bucket(&state->table, index), generation);
		if (bucket && npf_bucket_covers(bucket, key, words))
			return true;
	}
	return false;
}

static u32 hash_entry(const struct npf_directory *directory, const void *entry)
{
	const u32 *words = entry;

	return npf_prefix_hash(&directory->key, words + 1, npf_prefix_bits(words[0]) / 8);
}

static u32 entry_detail(const struct npf_directory *directory, const void *entry)
{
	const u32 *words = entry;
	u32 level = npf_prefix_bits(words[0]) / 8, extra = words[0] % 8;

	if (!extra || !npf_level_is_near(level, directory->entry_size / sizeof(u32) - 1))
		return 0;
	return NPF_PREFIX_DETAIL(words[1 + level / 4], level, extra);
}

int npf_state_init(struct npf_set_state *state, u32 width, const u32 *prefixes, u32 count)
{
	struct npf_table_walk walk = { &state->table, NPF_NEWEST };
	u32 words = npf_key_words(width);
	int err;

	memset(state, 0, sizeof(*state));
	err = npf_table_init(&state->table, sizeof(u32) * (1 + words), hash_entry);
	if (err)
		return err;
	state->table.directory->detail = entry_detail;
	err = npf_table_fill(&state->table, prefixes, count);
	if (err)
		return err;
	state->members = state->table.count;
	if (state->members == count) {
		for (size_t i = 0; i < count; i++)
			npf_state_count(state, prefixes[i * (1 + words)], 1);
	} else {
		for (const u32 *prefix; (prefix = npf_table_next(&walk));)
			npf_state_count(state, prefix[0], 1);
	}
	return add_guide(state, prefixes, count, words);
}

void npf_state_destroy(const struct npf_set_state *state)
{
	npf_directory_free(state->table.directory);
	npf_directory_free(state->ranges.directory);
}

static int fill(struct npf_members *set, const struct npf_prefix *prefixes, u32 count)
{
	size_t words = 1 + npf_key_words(set->width);
	u32 *cut = npf_alloc((count + 1) * words * sizeof(*cut));
	struct npf_set_state *state =
		cut ? npf_cell_insert(NULL, &set->state, sizeof(*state), 0) : NULL;
	int err = -ENOMEM;

	for (u32 i = 0; state && i < count; i++)
		memcpy(cut + i * words, &prefixes[i], words * sizeof(*cut));
	if (state)
		err = npf_state_init(state, set->width, cut, count);
	npf_free(cut);
	return err;
}

struct npf_members *npf_members_new(u32 width, const struct npf_prefix *prefixes, u32 count,
				    bool ordered)
{
	size_t kept = ordered ? count * sizeof(*prefixes) : 0;
	struct npf_members *set = npf_zalloc(sizeof(*set) + kept);

	if (!set)
		return NULL;
	set->width = width;
	set->holders = 1;
	if (kept) {
		set->ordered = memcpy(set + 1, prefixes, kept);
		set->ordered_count = count;
	}
	if (fill(set, prefixes, count)) {
		npf_members_drop(set);
		return NULL;
	}
	return set;
}

void npf_members_drop(struct npf_members *set)
{
	if (!set || --set->holders)
		return;
	if (set->state.newest)
		npf_state_destroy(npf_members_at(set, NPF_NEWEST));
	npf_free(set->state.newest);
	npf_free(set);
}

/* Compare the last key under a prefix of `low` with `high`, as memcmp() does. */
static int compare_last(const u32 *low, u32 bits, const u32 *high, u32 width)
{
	for (u32 i = 0; i < npf_key_words(width); i++) {
		u32 last = (low[i] | ~npf_prefix_mask(bits, i)) & npf_prefix_mask(8 * width, i);

		if (last != high[i])
			return last < high[i] ? -1 : 1;
	}
	return 0;
}

bool npf_prefix_next(u32 *low, const u32 *high, u32 width, struct npf_prefix *prefix)
{
	u32 bits = 8 * width, carry;

	while (bits && !(low[(bits - 1) / 32] << (bits - 1) % 32 >> 31) &&
	       compare_last(low, bits - 1, high, width) <= 0)
		bits--;
	*prefix = (struct npf_prefix){ .bits = bits };
	memcpy(prefix->word, low, sizeof(u32) * npf_key_words(width));
	if (!bits || !compare_last(low, bits, high, width))
		return false;
	carry = 1u << (31 - (bits - 1) % 32);
	for (u32 i = (bits + 31) / 32; i-- && carry; carry = !low[i])
		low[i] += carry;
	return true;
}
