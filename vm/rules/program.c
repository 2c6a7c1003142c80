// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "vm/rules/program.h"

enum {
	/* Up to this many members are quicker to try than to look up. */
	LISTED_MEMBERS = 4,
	FAMILIES_MAX = 256,
};

void npf_rule_free(void *rule)
{
	npf_code_free(((struct npf_rule *)rule)->code);
	npf_free(rule);
}

static const struct npf_table *table_of(const struct npf_family *family)
{
	return family->table.newest ? npf_cell_entries(&family->table, NPF_NEWEST) : NULL;
}

static void free_family(void *pointer)
{
	struct npf_family *family = pointer;

	if (table_of(family))
		npf_directory_free(table_of(family)->directory);
	npf_free(family->table.newest);
	npf_free(family);
}

static int insert_pointer(struct npf_clock *clock, struct npf_cell *cell, u32 index, void *pointer)
{
	void **gap = npf_cell_insert(clock, cell, sizeof(pointer), index);

	if (!gap)
		return -ENOMEM;
	*gap = pointer;
	return 0;
}

static int remove_pointer(struct npf_clock *clock, struct npf_cell *cell, const void *pointer)
{
	const void *const *pointers;
	u32 i = npf_program_read(cell, NPF_NEWEST, &pointers);

	while (i--) {
		if (pointers[i] == pointer)
			return npf_cell_remove(clock, cell, sizeof(pointer), i);
	}
	return 0;
}

/* How many of the listed rules come before this one. */
static u32 position(const struct npf_program *program, const struct npf_rule *rule)
{
	const void *const *rules;
	u32 low = 0, high = npf_program_read(&program->list, NPF_NEWEST, &rules);

	while (low < high) {
		u32 middle = low + (high - low) / 2;

		if (npf_order_before(((const struct npf_rule *)rules[middle])->order, rule->order))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static struct npf_family *family_for(struct npf_clock *clock, struct npf_program *program,
				     const struct npf_shape *shape)
{
	const void *const *known;
	u32 count = npf_program_read(&program->known, NPF_NEWEST, &known);
	struct npf_family *family;

	for (u32 i = 0; i < count; i++) {
		family = (struct npf_family *)known[i];
		if (npf_shape_equal(&family->shape, shape))
			return family;
	}
	family = npf_zalloc(sizeof(*family));
	if (!family)
		return NULL;
	family->shape = *shape;
	if (insert_pointer(clock, &program->known, count, family)) {
		npf_free(family);
		return NULL;
	}
	return npf_clock_born(clock, family, free_family) ? NULL : family;
}

/* A rule counts once in a family, however many keys it has there. */
static bool first_in_family(const struct npf_rule *rule, u32 place)
{
	for (u32 i = 0; i < place; i++) {
		if (rule->places[i].family == rule->places[place].family)
			return false;
	}
	return true;
}

static u32 namesakes(const struct npf_family *family, const struct npf_key *key)
{
	const struct npf_table *table = table_of(family);
	const struct npf_version *bucket;
	u32 hash, count = 0;

	if (!table)
		return 0;
	hash = npf_key_hash(&table->directory->key, key->words, key->shape.count);
	bucket = npf_table_find(table, hash, NPF_NEWEST);
	for (u32 i = 0; bucket && i < bucket->count; i++)
		count += npf_keyed_at(&family->shape, bucket, i)->hash == hash;
	return count;
}

/* Count the rule into its families, and settle whether it is indexed. */
static int join_families(struct npf_clock *clock, struct npf_rule *rule)
{
	rule->indexed = rule->place_count;
	for (u32 i = 0; i < rule->place_count; i++) {
		const struct npf_key *key = &rule->program->keys.keys[i];
		struct npf_family *family = family_for(clock, rule->program, &key->shape);

		if (!family)
			return -ENOMEM;
		rule->places[i].family = family;
		if (first_in_family(rule, i)) {
			if (npf_clock_save(clock, &family->members))
				return -ENOMEM;
			family->members++;
		}
		if (family->members <= LISTED_MEMBERS ||
		    namesakes(family, key) >= NPF_NAMESAKES_MAX)
			rule->indexed = false;
	}
	return 0;
}

static u32 stored_hash(const struct npf_directory *directory, const void *entry)
{
	(void)directory;
	return ((const struct npf_keyed *)entry)->hash;
}

static struct npf_table *edit_table(struct npf_clock *clock, struct npf_program *program,
				    struct npf_family *family)
{
	struct npf_table *table;

	if (family->table.newest)
		return npf_cell_edit_one(clock, &family->table, sizeof(*table));
	table = npf_cell_insert(clock, &family->table, sizeof(*table), 0);
	if (!table)
		return NULL;
	table->directory = NULL;
	if (npf_table_init(table, npf_keyed_size(&family->shape), stored_hash) ||
	    npf_clock_born(clock, table->directory, npf_directory_free) ||
	    insert_pointer(clock, &program->families, ~0u, family))
		return NULL;
	return table;
}

static int index_rule(struct npf_clock *clock, struct npf_rule *rule)
{
	u64 room[sizeof(struct npf_keyed) / sizeof(u64) + (NPF_PARTS_MAX + 1) / 2];
	struct npf_keyed *entry = (void *)room;
	int err = 0;

	for (u32 i = 0; i < rule->place_count && !err; i++) {
		const struct npf_key *key = &rule->program->keys.keys[i];
		struct npf_table *table = edit_table(clock, rule->program, rule->places[i].family);

		if (!table)
			return -ENOMEM;
		rule->places[i].hash =
			npf_key_hash(&table->directory->key, key->words, key->shape.count);
		*entry = (struct npf_keyed){ rule, rule->places[i].hash, key->exact };
		memcpy(entry->words, key->words, sizeof(key->words));
		err = npf_table_add(clock, table, entry);
	}
	return err;
}

/* Past the limit a rule stays listed, unless its families exist. */
static bool families_fit(const struct npf_program *program)
{
	const void *const *known;
	u32 count = npf_program_read(&program->known, NPF_NEWEST, &known), found = 0;

	if (count < FAMILIES_MAX)
		return true;
	for (u32 i = 0; i < count; i++) {
		for (u32 n = 0; n < program->keys.count; n++)
			found += npf_shape_equal(&((const struct npf_family *)known[i])->shape,
						 &program->keys.keys[n].shape);
	}
	return found == program->keys.count;
}

int npf_program_add(struct npf_clock *clock, struct npf_program *program,
		    const struct npf_rule *model, struct npf_rule **added)
{
	struct npf_rule *rule;
	u32 places;
	int err;

	npf_keys_find(&program->keys, model->code, program->selector);
	places = families_fit(program) ? program->keys.count : 0;
	rule = npf_alloc(sizeof(*rule) + places * sizeof(*rule->places));
	if (!rule) {
		npf_code_free(model->code);
		return -ENOMEM;
	}
	*rule = *model;
	rule->program = program;
	rule->place_count = places;
	if (npf_clock_born(clock, rule, npf_rule_free))
		return -ENOMEM;
	if (npf_rule_drops(rule) && !program->drops)
		npf_release(&program->drops, 1);
	err = join_families(clock, rule);
	if (!err && rule->indexed)
		err = index_rule(clock, rule);
	else if (!err)
		err = insert_pointer(clock, &program->list, position(program, rule), rule);
	if (!err)
		*added = rule;
	else if (!clock)
		npf_rule_free(rule);
	return err;
}

static int leave_family(struct npf_clock *clock, struct npf_program *program,
			struct npf_family *family)
{
	if (npf_clock_save(clock, &family->members))
		return -ENOMEM;
	if (--family->members)
		return 0;
	if (remove_pointer(clock, &program->known, family) ||
	    remove_pointer(clock, &program->families, family))
		return -ENOMEM;
	return npf_clock_died(clock, family, free_family);
}

int npf_program_remove(struct npf_clock *clock, struct npf_rule *rule)
{
	struct npf_program *program = rule->program;
	int err = 0;

	if (!rule->indexed)
		err = npf_cell_remove(clock, &program->list, sizeof(void *),
				      position(program, rule));
	for (u32 i = 0; rule->indexed && i < rule->place_count && !err; i++) {
		struct npf_table *table = edit_table(clock, program, rule->places[i].family);
		struct npf_keyed entry = { rule, rule->places[i].hash };

		err = table ? npf_table_take(clock, table, &entry, sizeof(void *) + sizeof(u32))
			    : -ENOMEM;
	}
	for (u32 i = 0; i < rule->place_count && !err; i++) {
		if (first_in_family(rule, i))
			err = leave_family(clock, program, rule->places[i].family);
	}
	return err ? err : npf_clock_died(clock, rule, npf_rule_free);
}

void npf_program_destroy(struct npf_program *program)
{
	const void *const *known;

	for (u32 i = npf_program_read(&program->known, NPF_NEWEST, &known); i--;)
		free_family((void *)known[i]);
	npf_free(program->known.newest);
	npf_free(program->families.newest);
	npf_free(program->list.newest);
}
