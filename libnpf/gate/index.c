// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Rules as keys in the kernel's maps. */
#include "libnpf/gate/mirror.h"
#include "libnpf/gate/sys.h"

#define CAPACITY_MIN (1u << 16)
/* Up to so many rules in code, one whose keys tell only protocols joins them. */
#define CODED_FEW 64

/*
 * Of the rules that share a key, those that keep count as the earliest that there has been, and
 * those that drop as the latest. Both err towards passing.
 */
struct entry {
	u64 rank; /* the only member that the program reads */
	u64 ranks[2];
	u32 counts[2];
};

static u32 number_of(const struct npf_mirror *mirror, const struct npf_shape *shape)
{
	return npf_shape_find(mirror->shapes, mirror->shape_count, shape);
}

static bool sees_shape(const struct npf_mirror *mirror, const struct npf_shape *shape)
{
	for (u32 i = 0; i < shape->count; i++) {
		struct npf_field field = shape->parts[i].field, second = field;

		second.offset += shape->parts[i].pick == NPF_PICK_FIRST ? 0 : field.width;
		if (!npf_can_see(npf_sight_of(mirror), field, shape->parts[i].mask) ||
		    !npf_can_see(npf_sight_of(mirror), second, shape->parts[i].mask))
			return false;
	}
	return !shape->protocol_mask ||
	       npf_can_see(npf_sight_of(mirror), mirror->target->program.selector,
			   shape->protocol_mask);
}

/* Whether it has a part as wide as a port, other than the network protocol. */
static bool is_selective(const struct npf_mirror *mirror, const struct npf_shape *shape)
{
	for (u32 i = 0; i < shape->count; i++) {
		if (__builtin_popcount(shape->parts[i].mask) >= 16 &&
		    !npf_field_equal(shape->parts[i].field, mirror->target->program.selector))
			return true;
	}
	return false;
}

/* A key that leaves tests out passes more than its rule, which is worth it only among many. */
bool npf_index_fits(struct npf_mirror *mirror, const struct npf_rule *rule)
{
	u32 shapes = mirror->shape_count;

	npf_keys_find(&mirror->keys, rule->code, mirror->target->program.selector);
	for (u32 i = 0; i < mirror->keys.count; i++) {
		const struct npf_key *key = &mirror->keys.keys[i];

		if (!sees_shape(mirror, &key->shape) ||
		    (!key->exact && (npf_rule_drops(rule) || !rule->indexed)))
			return false;
		if (!key->exact && !is_selective(mirror, &key->shape) &&
		    mirror->coded_count < CODED_FEW)
			return false;
		shapes += number_of(mirror, &key->shape) == mirror->shape_count;
	}
	return mirror->keys.count && shapes <= NPF_MIRROR_SHAPES;
}

int npf_index_make_room(struct npf_mirror *mirror)
{
	u32 capacity = CAPACITY_MIN + 2 * mirror->filter->records.used;
	int err = 0;

	for (u32 i = 0; i < mirror->keys.count && !err; i++) {
		const struct npf_shape *shape = &mirror->keys.keys[i].shape;
		struct npf_store *store = npf_index_store(mirror, shape);
		u32 words = store == mirror->index ? NPF_SHORT_KEY : 1 + NPF_PARTS_MAX;

		if (number_of(mirror, shape) < mirror->shape_count)
			continue;
		mirror->populations[mirror->shape_count] = 0;
		mirror->shapes[mirror->shape_count++] = *shape;
		mirror->too_narrow = true;
		if (!store->words)
			err = npf_store_open(store, 32 * words, sizeof(struct entry), capacity);
	}
	return err;
}

static void count_keys(struct npf_mirror *mirror, u32 number, int change)
{
	u64 *shapes = &mirror->chain->control->slots[mirror->slot].shapes, bit = 1ull << number;

	mirror->populations[number] += change;
	npf_release(shapes, mirror->populations[number] ? *shapes | bit : *shapes & ~bit);
}

static void count_rule(struct entry *entry, u64 rank, int change)
{
	u32 drops = rank & 1;

	if (change > 0 && (!entry->counts[drops] || (rank > entry->ranks[drops]) == drops))
		entry->ranks[drops] = rank;
	entry->counts[drops] += change;
	entry->rank = NPF_NO_RANK;
	for (u32 i = 0; i < 2; i++) {
		if (entry->counts[i] && entry->ranks[i] < entry->rank)
			entry->rank = entry->ranks[i];
	}
}

/* A key stays in the map that has it, or a packet might miss it in both. */
static int change_key(struct npf_mirror *mirror, const struct npf_key *key, u64 rank, int change)
{
	struct npf_store *store = npf_index_store(mirror, &key->shape);
	struct npf_store_key stored = { store->bits, { number_of(mirror, &key->shape) } };
	struct entry entry = { 0 };
	int map;

	if (stored.words[0] == mirror->shape_count)
		return 0;
	memcpy(stored.words + 1, key->words, key->shape.count * sizeof(u32));
	map = npf_store_find(store, &stored, &entry);
	if (change < 0 && !entry.counts[rank & 1])
		return 0;
	if (map < 0 && mirror->flows &&
	    npf_store_is_stale(store, (u64)mirror->most_keys * mirror->filter->records.used))
		return -E2BIG;
	count_rule(&entry, rank, change);
	count_keys(mirror, stored.words[0], change);
	if (map < 0)
		return npf_store_add(store, &stored, &entry);
	if (entry.rank == NPF_NO_RANK)
		return npf_store_remove(store, &stored);
	return npf_sys_update(map, map == store->hash ? (void *)stored.words : &stored, &entry,
			      BPF_ANY);
}

int npf_index_change(struct npf_mirror *mirror, const struct npf_rule *rule, int change)
{
	int err = 0;

	npf_keys_find(&mirror->keys, rule->code, mirror->target->program.selector);
	if (mirror->keys.count > mirror->most_keys)
		mirror->most_keys = mirror->keys.count;
	for (u32 i = 0; i < mirror->keys.count && !err; i++) {
		err = change_key(mirror, &mirror->keys.keys[i], npf_rank_of(rule), change);
		/* The kernel gives a freed entry to the next key, though a packet may be at it. */
		npf_chain_tick(mirror->chain, mirror->slot,
			       mirror->chain->control->slots[mirror->slot].epoch & 1);
	}
	return err;
}
