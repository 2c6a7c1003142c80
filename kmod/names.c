// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "kmod/names.h"

#include <linux/sched.h>

struct entry {
	u64 name[2];
	void *object;
};

static u32 hash_name(const struct npf_directory *directory, const void *entry)
{
	const u64 *name = entry;
	u32 hash = directory->key.start;

	for (u32 i = 0; i < 4; i++)
		NPF_HASH_STEP(hash, (u32)(name[i / 2] >> i % 2 * 32), &directory->key);
	return hash;
}

int npf_names_init(struct npf_cell *names)
{
	struct npf_table *table = npf_cell_insert(NULL, names, sizeof(*table), 0);

	if (!table)
		return -ENOMEM;
	*table = (struct npf_table){ 0 };
	return npf_table_init(table, sizeof(struct entry), hash_name);
}

void npf_names_destroy(struct npf_cell *names, void (*destroy)(void *object))
{
	struct npf_table_walk walk = { .generation = NPF_NEWEST };
	const struct entry *entry;

	if (!names->newest)
		return;
	walk.table = npf_cell_entries(names, NPF_NEWEST);
	while (walk.table->directory && (entry = npf_table_next(&walk))) {
		destroy(entry->object);
		cond_resched();
	}
	npf_directory_free(walk.table->directory);
	npf_free(names->newest);
}

void *npf_names_find(const struct npf_cell *names, const u64 *name)
{
	const struct npf_table *table = npf_cell_entries(names, NPF_NEWEST);
	const struct npf_version *bucket =
		npf_table_find(table, hash_name(table->directory, name), NPF_NEWEST);

	for (u32 i = 0; bucket && i < bucket->count; i++) {
		const struct entry *entry = (const struct entry *)bucket->entries + i;

		if (!memcmp(entry->name, name, sizeof(entry->name)))
			return entry->object;
	}
	return NULL;
}

int npf_names_add(struct npf_clock *clock, struct npf_cell *names, const u64 *name, void *object)
{
	struct npf_table *table = npf_cell_edit_one(clock, names, sizeof(*table));
	struct entry entry = { { name[0], name[1] }, object };

	return table ? npf_table_add(clock, table, &entry) : -ENOMEM;
}

int npf_names_remove(struct npf_clock *clock, struct npf_cell *names, const u64 *name)
{
	struct npf_table *table = npf_cell_edit_one(clock, names, sizeof(*table));

	return table ? npf_table_take(clock, table, name, sizeof_field(struct entry, name))
		     : -ENOMEM;
}
