/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Hash lookups of a column of keys. Part of the engine's template: see engine.h. */
#ifndef NPF_VM_VECTOR_PROBE_H
#define NPF_VM_VECTOR_PROBE_H

#include "vm/vector/columns.h"

/* Past these a table's buckets have left the nearest caches, and then its sieves. */
#define FAR_BUCKETS 1024
#define FAR_SIEVES 16384

struct keys {
	const union column *word[NPF_KEY_WORDS];
	union column spare[NPF_KEY_WORDS];
};

/* Fetch keys of `width` bytes, and advance `field` past them. */
NPF_INLINE u64 fetch_keys(struct scan *scan, struct npf_field *field, u32 width, u64 live,
			  struct keys *keys)
{
	for (size_t i = 0; width; i++) {
		struct view view = { &keys->spare[i], 0 };

		field->width = width < 4 ? 2 : 4;
		if (width < 4)
			live = fetch_alone(scan, *field, 16, live, &keys->spare[i]);
		else
			live = fetch(scan, *field, live, &keys->spare[i], &view);
		keys->word[i] = view.column;
		field->offset += field->width;
		width -= field->width;
	}
	return live;
}

NPF_INLINE void hash_start(union column *hashes, u32 start)
{
	each_vec(i)
		hashes->vec[i] = splat(start);
}

NPF_INLINE void hash_step(union column *hashes, const union column *words, u32 mask,
			  struct npf_hash_key secret)
{
	each_vec(i) {
		vec hash = hashes->vec[i];

		NPF_HASH_STEP(hash, words->vec[i] & mask, &secret);
		hashes->vec[i] = hash;
	}
}

NPF_INLINE void hash_prefixes(union column *hashes, const struct keys *keys, u32 words, u32 level,
			      struct npf_hash_key secret)
{
	hash_start(hashes, secret.start + level);
	for (u32 i = 0; i < words && 4ull * i < level; i++)
		hash_step(hashes, keys->word[i], npf_prefix_mask(8 * level, i), secret);
}

/* The bucket of each lane's hash, and that bucket's sieve. */
struct sieves {
	union column index, low, high;
};

/* A table of the first size has its sieves looked up in registers. */
NPF_INLINE void load_first_sieves(const struct npf_table *table, const union column *hashes,
				  struct sieves *sieves)
{
	u32 low[NPF_TABLE_FIRST], high[NPF_TABLE_FIRST];
	u64 first[NPF_TABLE_FIRST];

	npf_peek_all(first, table->directory->segments[0].sieves);
	for (size_t i = 0; i < NPF_TABLE_FIRST; i++) {
		low[i] = first[i];
		high[i] = first[i] >> 32;
	}
	each_vec(i) {
		sieves->index.vec[i] = hashes->vec[i] & (NPF_TABLE_FIRST - 1);
		sieves->low.vec[i] = look_up_16(low, sieves->index.vec[i]);
		sieves->high.vec[i] = look_up_16(high, sieves->index.vec[i]);
	}
}

NPF_INLINE void load_sieve(struct sieves *sieves, size_t lane, const u64 *place)
{
	u64 sieve = npf_peek(place);

	sieves->low.lane[lane] = sieve;
	sieves->high.lane[lane] = sieve >> 32;
}

/* A load that misses holds up all behind it and a prefetch does not, so more of those overlap. */
static void load_far_sieves(struct npf_table table, u64 live, struct sieves *sieves)
{
	const u64 *places[NPF_LANES];

	npf_for_each_bit(i, live) {
		places[i] = npf_table_sieve(&table, sieves->index.lane[i]);
		__builtin_prefetch(places[i]);
	}
	npf_for_each_bit(i, live)
		load_sieve(sieves, i, places[i]);
}

static void load_sieves(const struct npf_table *shared, const union column *hashes, u64 live,
			struct sieves *sieves)
{
	struct npf_table table = *shared;

	if (table.buckets == NPF_TABLE_FIRST) {
		load_first_sieves(&table, hashes, sieves);
		return;
	}
	each_vec(i) {
		vec index = hashes->vec[i] & table.mask;

		/* Where index - buckets does not wrap, the top bit of the index goes. */
		sieves->index.vec[i] = index & table.mask >> (((index - table.buckets) >> 31) ^ 1);
		sieves->low.vec[i] = sieves->high.vec[i] = splat(0);
	}
	if (table.buckets >= FAR_SIEVES) {
		load_far_sieves(table, live, sieves);
		return;
	}
	npf_for_each_bit(i, live)
		load_sieve(sieves, i, npf_table_sieve(&table, sieves->index.lane[i]));
}

/* Odd in the lanes that pass. */
NPF_INLINE vec sift(const struct sieves *sieves, size_t i, vec mark)
{
	vec low = sieves->low.vec[i], high = sieves->high.vec[i];

	return low >> NPF_SIEVE_BIT(mark, 0) & low >> NPF_SIEVE_BIT(mark, 1) &
	       high >> NPF_SIEVE_BIT(mark, 2) & high >> NPF_SIEVE_BIT(mark, 3);
}

/* The lanes that pass with no detail, or with any of a prefix's `extras` at this level. */
static u64 sift_all(const struct sieves *sieves, const union column *hashes,
		    const union column *word, u32 level, u32 extras)
{
	union column passed;

	each_vec(i)
		passed.vec[i] =
			extras & 1 ? sift(sieves, i, NPF_SIEVE_MARK(hashes->vec[i], 0)) : splat(0);
	for (u32 left = extras & ~1u; left; left &= left - 1) {
		u32 extra = __builtin_ctz(left);

		each_vec(i) {
			vec detail = NPF_PREFIX_DETAIL(word->vec[i], level, extra);

			passed.vec[i] |= sift(sieves, i, NPF_SIEVE_MARK(hashes->vec[i], detail));
		}
	}
	return lanes_equal(&passed, 1, 1);
}

/*
 * Buckets to look into. In a large table each is two loads from far away, so they are gathered
 * over all of a batch's probes, and each stage waits for memory once.
 */
struct visits {
	u32 count;
	struct visit {
		const struct npf_cell *cell;
		u32 hash;
		u16 lane, side;
	} at[4 * NPF_LANES];
};

NPF_INLINE void plan_visits(struct visits *visits, const struct npf_table *table,
			    const struct sieves *sieves, const union column *hashes, u64 lanes,
			    u32 side)
{
	struct visit *visit = visits->at + visits->count;

	npf_for_each_bit(i, lanes) {
		*visit = (struct visit){ npf_table_bucket(table, sieves->index.lane[i]),
					 hashes->lane[i], i, side };
		__builtin_prefetch(visit++->cell);
	}
	visits->count = visit - visits->at;
}

NPF_INLINE void prefetch_visits(const struct visits *visits, const struct npf_table *table)
{
	size_t size = sizeof(struct npf_version) + 4ull * table->directory->entry_size;

	for (u32 i = 0; table->buckets >= FAR_BUCKETS && i < visits->count; i++) {
		const char *bucket = (const char *)npf_peek(&visits->at[i].cell->newest);

		for (size_t at = 0; at < size; at += 64)
			__builtin_prefetch(bucket + at);
		__builtin_prefetch(bucket + size - 1);
	}
}

NPF_INLINE u64 confirm_words(const struct visits *visits, const struct keys *keys, u32 words,
			     u64 generation)
{
	u64 found = 0;

	for (const struct visit *visit = visits->at; visit < visits->at + visits->count; visit++) {
		const struct npf_version *bucket = npf_cell_read(visit->cell, generation);
		u32 key[NPF_KEY_WORDS];

		for (u32 n = 0; n < words; n++)
			key[n] = keys[visit->side].word[n]->lane[visit->lane];
		found |= (u64)(bucket && npf_bucket_covers(bucket, key, words)) << visit->lane;
	}
	return found;
}

static u64 confirm(struct visits *visits, const struct npf_table *table, const struct keys *keys,
		   u32 words, u64 generation)
{
	u64 found;

	prefetch_visits(visits, table);
	found = words == 1 ? confirm_words(visits, keys, 1, generation)
			   : confirm_words(visits, keys, words, generation);
	visits->count = 0;
	return found;
}

/* Each lane's entry in the set's guide. */
static void load_guide(const struct npf_set_state *state, const struct keys *keys,
		       union column *guide)
{
	const u16 *entries = npf_guide_entry(state, 0);
	union column index;

	hash_prefixes(&index, keys, NPF_KEY_WORDS, NPF_GUIDED, state->table.directory->key);
	each_vec(i)
		index.vec[i] &= state->guide_mask;
	for (size_t i = 0; i < NPF_LANES; i++)
		guide->lane[i] = npf_peek(&entries[index.lane[i]]);
}

/* Those of `live` that have, on any of the sides, a key that is in the set. */
static u64 probe_set(const struct scan *scan, const struct npf_set_state *state,
		     const struct keys *keys, u32 sides, u32 words, u64 live)
{
	const struct npf_table *table = &state->table;
	struct npf_hash_key secret = table->directory->key;
	struct sieves sieves;
	struct visits visits;
	union column hashes, guide;
	u64 found = 0;

	visits.count = 0;
	for (u32 side = 0; side < sides; side++) {
		const union column *const *key = keys[side].word;

		if (state->guide_mask)
			load_guide(state, &keys[side], &guide);
		npf_for_each_bit(level, state->levels) {
			u32 extras = npf_level_extras(state, level, words);
			u64 asked, passed;

			if (visits.count > NPF_COUNT(visits.at) - NPF_LANES)
				found |= confirm(&visits, table, keys, words, scan->generation);
			asked = live & ~found;
			if (state->guide_mask && level >= NPF_GUIDED)
				asked &= ~lanes_equal(&guide, 1u << (level - NPF_GUIDED), 0);
			if (!asked)
				continue;
			hash_prefixes(&hashes, &keys[side], words, level, secret);
			load_sieves(table, &hashes, asked, &sieves);
			passed = sift_all(&sieves, &hashes, extras > 1 ? key[level / 4] : NULL,
					  level, extras);
			plan_visits(&visits, table, &sieves, &hashes, passed & asked, side);
		}
	}
	return found | confirm(&visits, table, keys, words, scan->generation);
}

#endif
