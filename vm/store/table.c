// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "vm/store/table.h"

/* Entries per bucket. At 3 the sieve stops some 99.5% of misses. */
#define LOAD 3
/* How many entries ahead a fill fetches buckets. */
#define FILL_AHEAD 16

/* Huge pages speed up lookups, but clearing one would stall an edit. */
static int add_segment(struct npf_segment *segment, size_t buckets, bool editing)
{
	size_t size = buckets * (sizeof(*segment->buckets) + sizeof(*segment->sieves));
	struct npf_cell *cells = editing ? npf_alloc(size) : npf_alloc_table(size);

	if (!cells)
		return -ENOMEM;
	segment->buckets = cells;
	segment->sieves = (u64 *)(cells + buckets);
	return 0;
}

/* Buckets are cleared one by one as they come into use, so a new segment costs no time. */
static int prepare_bucket(const struct npf_table *table, u32 index, bool editing)
{
	struct npf_directory *directory = table->directory;
	u32 place = index;
	size_t segment = npf_table_locate(table, &place) - directory->segments;

	if (index < directory->ready)
		return 0;
	if (segment == NPF_TABLE_SEGMENTS)
		return -E2BIG;
	if (!place &&
	    add_segment(&directory->segments[segment], index ? index : NPF_TABLE_FIRST, editing))
		return -ENOMEM;
	npf_table_bucket(table, index)->newest = NULL;
	*npf_table_sieve(table, index) = 0;
	directory->ready++;
	return 0;
}

int npf_table_init(struct npf_table *table, u32 entry_size,
		   u32 (*hash)(const struct npf_directory *, const void *))
{
	struct npf_directory *directory = npf_zalloc(sizeof(*directory));
	u64 secret = npf_random(), more = secret * 0x9e3779b97f4a7c15u;

	if (!directory)
		return -ENOMEM;
	directory->key = (struct npf_hash_key){ more >> 32, { secret | 1, secret >> 32 | 1 } };
	directory->entry_size = entry_size;
	directory->hash = hash;
	*table = (struct npf_table){ directory, NPF_TABLE_FIRST, NPF_TABLE_FIRST - 1, 0 };
	for (u32 i = 0; i < NPF_TABLE_FIRST; i++) {
		if (prepare_bucket(table, i, true)) {
			npf_free(directory);
			table->directory = NULL;
			return -ENOMEM;
		}
	}
	return 0;
}

void npf_directory_free(void *directory)
{
	struct npf_table table = { .directory = directory };

	if (!directory)
		return;
	for (u32 i = 0; i < table.directory->ready; i++)
		npf_free(npf_version_block(npf_table_bucket(&table, i)->newest));
	npf_free(table.directory->filled);
	npf_free(table.directory->annex);
	for (u32 i = 0; i < NPF_TABLE_SEGMENTS; i++)
		npf_free(table.directory->segments[i].buckets);
	npf_free(directory);
}

static void *entry_at(const struct npf_table *table, const struct npf_version *bucket, size_t i)
{
	return (char *)bucket->entries + i * table->directory->entry_size;
}

static u32 hash_of(const struct npf_table *table, const void *entry)
{
	return table->directory->hash(table->directory, entry);
}

static u64 bits_of(const struct npf_table *table, const void *entry, u32 hash)
{
	const struct npf_directory *directory = table->directory;

	return npf_sieve_bits(hash, directory->detail ? directory->detail(directory, entry) : 0);
}

static u64 sieve_of(const struct npf_table *table, const struct npf_version *bucket)
{
	u64 sieve = 0;

	for (u32 i = 0; bucket && i < bucket->count; i++) {
		const void *entry = entry_at(table, bucket, i);

		sieve |= bits_of(table, entry, hash_of(table, entry));
	}
	return sieve;
}

/*
 * Bring a sieve up to date after its bucket has changed. Bits of entries that are gone are
 * cleared only when that is cheap: when readers can reach no version but the last two.
 */
static void update_sieve(const struct npf_clock *clock, const struct npf_table *table, u32 index,
			 u64 added)
{
	const struct npf_version *bucket = npf_table_bucket(table, index)->newest;
	u64 *sieve = npf_table_sieve(table, index);

	if (!clock && added)
		*sieve |= added;
	else if (!clock || !bucket->older || bucket->older->born <= clock->settled)
		npf_release(sieve, sieve_of(table, bucket) | sieve_of(table, bucket->older));
	else
		npf_release(sieve, *sieve | added);
}

static int put(struct npf_clock *clock, const struct npf_table *table, const void *entry, u32 hash)
{
	u32 index = npf_table_index(table, hash), size = table->directory->entry_size;
	void *gap = npf_cell_insert(clock, npf_table_bucket(table, index), size, ~0u);

	if (!gap)
		return -ENOMEM;
	memcpy(gap, entry, size);
	update_sieve(clock, table, index, bits_of(table, entry, hash));
	return 0;
}

/* Add a bucket, and move into it the entries that now belong there. */
static int split(struct npf_clock *clock, struct npf_table *table)
{
	u32 size = table->directory->entry_size, fresh = table->buckets, index, kept = 0;
	struct npf_version *bucket;
	struct npf_cell *cell;
	int err = prepare_bucket(table, fresh, clock);

	if (err)
		return err;
	if (table->buckets++ > table->mask)
		table->mask = 2 * table->mask + 1;
	index = fresh & table->mask >> 1;
	cell = npf_table_bucket(table, index);
	if (!cell->newest)
		return 0;
	bucket = npf_cell_edit(clock, cell, size, 0);
	if (!bucket)
		return -ENOMEM;
	for (u32 i = 0; i < bucket->count && !err; i++) {
		const void *entry = entry_at(table, bucket, i);
		u32 hash = hash_of(table, entry);

		if ((hash & table->mask) == fresh)
			err = put(clock, table, entry, hash);
		else
			memmove(entry_at(table, bucket, kept++), entry, size);
	}
	bucket->count = kept;
	update_sieve(clock, table, index, 0);
	return err;
}

/* Grow to the size that suits `count` entries. */
static int reserve(struct npf_clock *clock, struct npf_table *table, u32 count)
{
	int err = 0;

	while (!err && table->buckets * LOAD < count)
		err = split(clock, table);
	return err;
}

int npf_table_add(struct npf_clock *clock, struct npf_table *table, const void *entry)
{
	int err = reserve(clock, table, ++table->count);

	return err ? err : put(clock, table, entry, hash_of(table, entry));
}

/* The place of the first entry in the bucket from `i` on that starts with these bytes, or -1. */
static int search(const struct npf_table *table, const struct npf_version *bucket,
		  const void *entry, u32 size, u32 i)
{
	for (; bucket && i < bucket->count; i++) {
		if (!memcmp(entry_at(table, bucket, i), entry, size))
			return (int)i;
	}
	return -1;
}

int npf_table_take(struct npf_clock *clock, struct npf_table *table, const void *entry, u32 size)
{
	u32 index = npf_table_index(table, hash_of(table, entry));
	struct npf_cell *cell = npf_table_bucket(table, index);
	int place = search(table, cell->newest, entry, size, 0);

	if (place < 0)
		return -ENOENT;
	if (npf_cell_remove(clock, cell, table->directory->entry_size, place))
		return -ENOMEM;
	table->count--;
	update_sieve(clock, table, index, 0);
	return 0;
}

int npf_table_remove(struct npf_clock *clock, struct npf_table *table, const void *entry)
{
	return npf_table_take(clock, table, entry, table->directory->entry_size);
}

u32 npf_table_copies(const struct npf_table *table, const void *entry, u64 generation)
{
	u32 index = npf_table_index(table, hash_of(table, entry));
	const struct npf_version *bucket =
		npf_cell_read(npf_table_bucket(table, index), generation);
	u32 copies = 0, size = table->directory->entry_size;

	for (int i = -1; (i = search(table, bucket, entry, size, i + 1)) >= 0;)
		copies++;
	return copies;
}

static size_t bucket_size(const struct npf_table *table, u64 entries)
{
	size_t size = sizeof(struct npf_version) + entries * table->directory->entry_size;

	return entries ? (size + sizeof(u64) - 1) & -sizeof(u64) : 0;
}

/* Give each bucket just the room that it will need. The sieves hold the counts meanwhile. */
static int size_buckets(const struct npf_table *table, const u32 *hashes, u32 count)
{
	size_t total = 0;
	char *next;

	for (u32 i = 0; i < count; i++)
		++*npf_table_sieve(table, npf_table_index(table, hashes[i]));
	for (u32 i = 0; i < table->buckets; i++)
		total += bucket_size(table, *npf_table_sieve(table, i));
	if (!total)
		return 0;
	next = table->directory->filled = npf_alloc_table(total);
	if (!next)
		return -ENOMEM;
	for (u32 i = 0; i < table->buckets; i++) {
		u64 *sieve = npf_table_sieve(table, i);

		if (!*sieve)
			continue;
		npf_table_bucket(table, i)->newest = memset(next, 0, sizeof(struct npf_version));
		next += bucket_size(table, *sieve);
		*sieve = 0;
	}
	return 0;
}

static struct npf_cell *cell_for(const struct npf_table *table, u32 hash)
{
	return npf_table_bucket(table, npf_table_index(table, hash));
}

static void fill_buckets(struct npf_table *table, const char *entry, const u32 *hashes, u32 count)
{
	u32 size = table->directory->entry_size;

	for (u32 i = 0; i < count; i++, entry += size) {
		u32 index = npf_table_index(table, hashes[i]);
		u64 bits = bits_of(table, entry, hashes[i]);
		struct npf_version *bucket = npf_table_bucket(table, index)->newest;
		u64 *sieve = npf_table_sieve(table, index);

		if (i + 2 * FILL_AHEAD < count) {
			__builtin_prefetch(cell_for(table, hashes[i + 2 * FILL_AHEAD]));
			__builtin_prefetch(npf_table_sieve(
				table, npf_table_index(table, hashes[i + FILL_AHEAD])));
			__builtin_prefetch(&cell_for(table, hashes[i + FILL_AHEAD])->newest->count);
		}
		if ((*sieve & bits) == bits && search(table, bucket, entry, size, 0) >= 0)
			continue;
		*sieve |= bits;
		memcpy(entry_at(table, bucket, bucket->count++), entry, size);
		table->count++;
	}
}

int npf_table_fill(struct npf_table *table, const void *entries, u32 count)
{
	u32 *hashes = npf_alloc((count + 1ull) * sizeof(*hashes));
	int err = hashes ? reserve(NULL, table, count) : -ENOMEM;

	for (size_t i = 0; i < count && !err; i++)
		hashes[i] =
			hash_of(table, (const char *)entries + i * table->directory->entry_size);
	if (!err)
		err = size_buckets(table, hashes, count);
	if (!err)
		fill_buckets(table, entries, hashes, count);
	npf_free(hashes);
	return err;
}

const void *npf_table_next(struct npf_table_walk *walk)
{
	for (; walk->bucket < walk->table->buckets; walk->bucket++, walk->place = 0) {
		const struct npf_version *bucket = npf_cell_read(
			npf_table_bucket(walk->table, walk->bucket), walk->generation);

		if (bucket && walk->place < bucket->count)
			return entry_at(walk->table, bucket, walk->place++);
	}
	return NULL;
}
