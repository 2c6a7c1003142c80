/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Sets of ports, MAC addresses, or IPv4 or IPv6 prefixes.
 *
 * A prefix's level is its number of whole bytes, and those bytes choose its bucket. The set is
 * thus a trie of stride 8 whose nodes are found by hash: a lookup probes each level that is in
 * use, and no probe waits for another. Near the root most nodes exist, so there the sieve also
 * knows the bits that a prefix has beyond its whole bytes.
 *
 * IPv6 has many levels, so a set that starts with many prefixes gets a guide, sized for those: for
 * each hash of a /48, the levels that may have a prefix within it. Its bits are never cleared, so
 * it suits every generation, and a stale bit costs one probe.
 */
#ifndef NPF_VM_SET_H
#define NPF_VM_SET_H

#include "vm/store/table.h"

#define NPF_KEY_WORDS 4
#define NPF_LEVELS (4 * NPF_KEY_WORDS + 1)
/* No prefix this long is near the root. */
#define NPF_NEAR_BITS 40
/* The first level that a guide knows, which is bit 0 of its entries. */
#define NPF_GUIDED 6

/* Keys are big-endian words, aligned to the left: port 80 is 0x00500000. */
struct npf_prefix {
	u32 bits;
	u32 word[NPF_KEY_WORDS];
};

/* Or-ed into `bits` in a set's table, for a prefix that is only part of a member. */
#define NPF_PIECE 0x100u

struct npf_set_state {
	struct npf_table table; /* of struct npf_prefix, cut to the words in use */
	u32 levels;		/* a bit for each level in use */
	u32 members;
	u32 guide_mask; /* 0, or the guide's entries less one */
	u64 lengths;	/* a bit for each length in use near the root */
	u32 population[NPF_LEVELS], near_population[NPF_NEAR_BITS];
	struct npf_table ranges; /* the members that are no prefixes; zeroed until there is one */
};

struct npf_members {
	struct npf_cell state;
	u32 width;   /* bytes in a key: 2, 4, 6 or 16 */
	u32 holders; /* the editor's count */
	const char *name;
	/* A list from an expression keeps its order, which decides for a packet cut inside it. */
	struct npf_prefix *ordered;
	u32 ordered_count;
};

NPF_INLINE u32 npf_prefix_bits(u32 bits)
{
	return bits & ~NPF_PIECE;
}

NPF_INLINE u32 npf_key_words(u32 width)
{
	return (width + 3) / 4;
}

NPF_INLINE const struct npf_set_state *npf_members_at(const struct npf_members *set, u64 generation)
{
	return npf_cell_entries(&set->state, generation);
}

NPF_INLINE u32 npf_prefix_hash(const struct npf_hash_key *secret, const u32 *key, u32 level)
{
	u32 hash = secret->start + level;

	for (u32 i = 0; 4 * i < level; i++)
		NPF_HASH_STEP(hash, key[i] & npf_prefix_mask(8 * level, i), secret);
	return hash;
}

/* The guide's entry for a key's hash at level NPF_GUIDED. */
NPF_INLINE u16 *npf_guide_entry(const struct npf_set_state *state, u32 hash)
{
	return (u16 *)state->table.directory->annex + (hash & state->guide_mask);
}

NPF_INLINE bool npf_level_is_near(u32 level, u32 words)
{
	return level < (words == 1 ? 3 : NPF_NEAR_BITS / 8);
}

/* A bit for each number of bits beyond this level's bytes that the sieve has to be asked about. */
NPF_INLINE u32 npf_level_extras(const struct npf_set_state *state, u32 level, u32 words)
{
	return npf_level_is_near(level, words) ? state->lengths >> 8 * level & 0xff : 1;
}

/* A prefix's detail, from the word that holds its extra bits. A macro, for vectors too. */
#define NPF_PREFIX_DETAIL(word, level, extra) \
	(((word) << (level) % 4 * 8 >> 24 >> (8 - (extra))) + ((1u << (extra)) - 1))

/* Count a prefix of this length into a state, or out of it. */
NPF_INLINE void npf_state_count(struct npf_set_state *state, u32 bits, int change)
{
	u32 level = bits / 8;

	state->population[level] += change;
	state->levels = (state->levels & ~(1u << level)) | (u32) !!state->population[level]
								   << level;
	if (bits >= NPF_NEAR_BITS)
		return;
	state->near_population[bits] += change;
	state->lengths = (state->lengths & ~(1ull << bits)) | (u64) !!state->near_population[bits]
								      << bits;
}

/* Whether a prefix in the bucket covers the key. */
NPF_INLINE bool npf_bucket_covers(const struct npf_version *bucket, const u32 *key, u32 words)
{
	const u32 *entry = (const u32 *)bucket->entries;
	bool covered = false;

	for (u32 n = bucket->count; n; n--, entry += 1 + words) {
		u32 differing = 0;

		if (words == 1)
			differing = (u64)(key[0] ^ entry[1]) >> (32 - npf_prefix_bits(entry[0]));
		for (u32 i = 0; words > 1 && i < words; i++)
			differing |= (key[i] ^ entry[1 + i]) &
				     npf_prefix_mask(npf_prefix_bits(entry[0]), i);
		covered |= !differing;
	}
	return covered;
}

bool npf_members_cover(const struct npf_set_state *state, const u32 *key, u32 words,
		       u64 generation);

/* Tell the guide, if there is one, of a prefix that is being added. */
void npf_state_guide(const struct npf_set_state *state, u32 bits, const u32 *key);

/* A state of the distinct ones of `count` prefixes, which are cut to the words in use. */
int npf_state_init(struct npf_set_state *state, u32 width, const u32 *prefixes, u32 count);
void npf_state_destroy(const struct npf_set_state *state);

/* A set of the distinct prefixes given, with one holder, or NULL. */
struct npf_members *npf_members_new(u32 width, const struct npf_prefix *prefixes, u32 count,
				    bool ordered);

NPF_INLINE struct npf_members *npf_members_hold(struct npf_members *set)
{
	set->holders++;
	return set;
}

void npf_members_drop(struct npf_members *set);

/*
 * Take the largest prefix off the start of the range `low` to `high`, and advance `low` past it.
 * Returns false if that was the last one. Both ends are keys of `width` bytes.
 */
bool npf_prefix_next(u32 *low, const u32 *high, u32 width, struct npf_prefix *prefix);

#endif
