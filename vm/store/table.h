/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The hash table under sets and the rule index.
 *
 * Each bucket is a cell, so an edit copies a few entries. The table grows by linear hashing, one
 * bucket at a time, into segments that never move, so growth stalls nobody. Beside each bucket
 * stands a sieve: a 64-bit Bloom filter of what any reader may still find there. Most lookups
 * miss, and end at the sieve.
 */
#ifndef NPF_VM_STORE_TABLE_H
#define NPF_VM_STORE_TABLE_H

#include "vm/store/clock.h"

/* Segment 0 has this many buckets, and each further one doubles the total. */
#define NPF_TABLE_FIRST 16
#define NPF_TABLE_SEGMENTS 24

struct npf_hash_key {
	u32 start, odd[2];
};

struct npf_directory {
	struct npf_hash_key key;
	u32 entry_size;
	u32 (*hash)(const struct npf_directory *directory, const void *entry);
	/* NULL, or more about an entry than its hash tells, for the sieve to tell apart. */
	u32 (*detail)(const struct npf_directory *directory, const void *entry);
	u32 ready;    /* buckets that have been initialised */
	void *filled; /* the buckets as npf_table_fill() left them, side by side */
	void *annex;  /* NULL, or a block of the owner's that is freed with the directory */
	struct npf_segment {
		u64 *sieves;
		struct npf_cell *buckets;
	} segments[NPF_TABLE_SEGMENTS];
};

/* Its owner keeps this in a cell, so that readers see the size that goes with their buckets. */
struct npf_table {
	struct npf_directory *directory;
	u32 buckets;
	u32 mask; /* the power of two at or above `buckets`, less one */
	u32 count;
};

/* Macros, because the vector engine applies them to whole vectors. */
#define NPF_HASH_STEP(hash, word, key)   \
	do {                             \
		(hash) ^= (word);        \
		(hash) *= (key)->odd[0]; \
		(hash) ^= (hash) >> 15;  \
		(hash) *= (key)->odd[1]; \
		(hash) ^= (hash) >> 16;  \
	} while (0)
/* An entry sets two bits in each half of a sieve. Its mark holds their four numbers. */
#define NPF_SIEVE_MARK(hash, detail) (((hash) ^ (detail)) * 0x9e3779b1u)
#define NPF_SIEVE_BIT(mark, n) ((mark) >> (27 - 5 * (n)) & 31)

NPF_INLINE u64 npf_sieve_bits(u32 hash, u32 detail)
{
	u32 mark = NPF_SIEVE_MARK(hash, detail);

	return 1ull << NPF_SIEVE_BIT(mark, 0) | 1ull << NPF_SIEVE_BIT(mark, 1) |
	       1ull << 32 << NPF_SIEVE_BIT(mark, 2) | 1ull << 32 << NPF_SIEVE_BIT(mark, 3);
}

NPF_INLINE u32 npf_table_index(const struct npf_table *table, u32 hash)
{
	u32 index = hash & table->mask;

	return index < table->buckets ? index : index & table->mask >> 1;
}

/* Turn a bucket's index into its place in the segment that is returned. */
NPF_INLINE const struct npf_segment *npf_table_locate(const struct npf_table *table, u32 *index)
{
	size_t top = 31 ^ __builtin_clz(*index | (NPF_TABLE_FIRST - 1));

	*index ^= 1u << top & -NPF_TABLE_FIRST;
	return &table->directory->segments[top - 3];
}

NPF_INLINE u64 *npf_table_sieve(const struct npf_table *table, u32 index)
{
	const struct npf_segment *segment = npf_table_locate(table, &index);

	return &segment->sieves[index];
}

NPF_INLINE struct npf_cell *npf_table_bucket(const struct npf_table *table, u32 index)
{
	const struct npf_segment *segment = npf_table_locate(table, &index);

	return &segment->buckets[index];
}

/* The entries among which any with this hash, and no detail, are, or NULL. */
NPF_INLINE const struct npf_version *npf_table_find(const struct npf_table *table, u32 hash,
						    u64 generation)
{
	u32 index = npf_table_index(table, hash);

	if (npf_sieve_bits(hash, 0) & ~npf_peek(npf_table_sieve(table, index)))
		return NULL;
	return npf_cell_read(npf_table_bucket(table, index), generation);
}

int npf_table_init(struct npf_table *table, u32 entry_size,
		   u32 (*hash)(const struct npf_directory *, const void *));

/* Takes a struct npf_directory. */
void npf_directory_free(void *directory);

/* Equal entries may be added more than once. */
int npf_table_add(struct npf_clock *clock, struct npf_table *table, const void *entry);

/* Remove one entry with these bytes, or give -ENOENT. */
int npf_table_remove(struct npf_clock *clock, struct npf_table *table, const void *entry);

/* The same for an entry that is known by its first `size` bytes, on which its hash depends. */
int npf_table_take(struct npf_clock *clock, struct npf_table *table, const void *entry, u32 size);

/* How many entries have these bytes. */
u32 npf_table_copies(const struct npf_table *table, const void *entry, u64 generation);

/* Fill an empty table that no reader can reach yet with the distinct ones of these entries. */
int npf_table_fill(struct npf_table *table, const void *entries, u32 count);

/* A visit to each entry. Start with the last two members at 0. */
struct npf_table_walk {
	const struct npf_table *table;
	u64 generation;
	u32 bucket, place;
};

/* The next entry, or NULL. */
const void *npf_table_next(struct npf_table_walk *walk);

#endif
