// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The table and the clock against plain arrays, as the editor and as old readers see them. */
#include "tests/support/test.h"
#include "vm/store/table.h"

#include <unistd.h>

#define KEYS 600
#define LIST_MAX 40
#define VIEWS 6

struct model {
	u32 copies[KEYS];
	u32 list[LIST_MAX], length;
};

struct store {
	struct npf_clock clock;
	struct npf_cell table; /* of one struct npf_table */
	struct npf_cell list;
};

static u32 hash_key(const struct npf_directory *directory, const void *entry)
{
	/* Not the random secret, so that a seed repeats its run. Pairs of keys collide. */
	struct rng rng = { *(const u32 *)entry / 2 };

	(void)directory;
	return rng_next(&rng);
}

static u32 copies_at(const struct npf_table *table, u32 key, u64 generation)
{
	const struct npf_version *bucket = npf_table_find(table, hash_key(NULL, &key), generation);
	u32 copies = 0;

	for (u32 i = 0; bucket && i < bucket->count; i++)
		copies += ((const u32 *)bucket->entries)[i] == key;
	return copies;
}

static void expect_view(const struct store *store, u64 generation, const struct model *model)
{
	const struct npf_table *table = npf_cell_entries(&store->table, generation);
	const struct npf_version *list = npf_cell_read(&store->list, generation);
	u32 count = 0;

	for (u32 key = 0; key < KEYS; key++) {
		assert_int_equal(copies_at(table, key, generation), model->copies[key]);
		count += model->copies[key];
	}
	assert_int_equal(table->count, count);
	assert_int_equal(list ? list->count : 0, model->length);
	if (list)
		assert_memory_equal(list->entries, model->list, model->length * sizeof(u32));
}

static void edit_table(struct rng *rng, struct store *store, struct model *model)
{
	struct npf_version *version =
		npf_cell_edit(&store->clock, &store->table, sizeof(struct npf_table), 0);
	struct npf_table *table = (struct npf_table *)version->entries;
	u32 key = rng_below(rng, KEYS), *copies = &model->copies[key];

	if (one_in(rng, 2)) {
		assert_int_equal(npf_table_add(&store->clock, table, &key), 0);
		++*copies;
	} else {
		assert_int_equal(npf_table_remove(&store->clock, table, &key),
				 *copies ? 0 : -ENOENT);
		*copies -= *copies > 0;
	}
	assert_int_equal(npf_table_copies(table, &key, NPF_NEWEST), *copies);
}

static void edit_list(struct rng *rng, struct store *store, struct model *model)
{
	u32 index = rng_below(rng, model->length + 1), *gap;

	if (index < model->length && (model->length == LIST_MAX || one_in(rng, 2))) {
		assert_int_equal(npf_cell_remove(&store->clock, &store->list, sizeof(u32), index),
				 0);
		for (model->length--; index < model->length; index++)
			model->list[index] = model->list[index + 1];
	} else if (model->length < LIST_MAX) {
		gap = npf_cell_insert(&store->clock, &store->list, sizeof(u32), index);
		for (u32 i = model->length++; i > index; i--)
			model->list[i] = model->list[i - 1];
		*gap = model->list[index] = rng_next(rng);
	}
}

/* One edit, which is committed or aborted. */
static void edit(struct rng *rng, struct store *store, struct model *committed)
{
	struct model draft = *committed;

	for (u32 changes = PICK(rng, 0, 1, 1, 2, 10, 150); changes; changes--)
		(one_in(rng, 4) ? edit_list : edit_table)(rng, store, &draft);
	expect_view(store, NPF_NEWEST, &draft);
	expect_view(store, store->clock.now, committed);
	if (one_in(rng, 3)) {
		npf_clock_abort(&store->clock);
	} else {
		npf_clock_commit(&store->clock);
		*committed = draft;
	}
	expect_view(store, store->clock.now, committed);
}

/* A reader stays through several edits, and keeps seeing each generation as it was. */
static void edit_under_a_reader(struct rng *rng, struct store *store, struct model *model)
{
	struct model views[VIEWS];
	u64 generations[VIEWS];

	npf_read_begin();
	for (u32 i = 0; i < VIEWS; i++) {
		views[i] = *model;
		generations[i] = store->clock.now;
		edit(rng, store, model);
	}
	for (u32 i = 0; i < VIEWS; i++)
		expect_view(store, generations[i], &views[i]);
	npf_read_end();
}

/* Such buckets share one block, so edits must never free or grow them. */
static void fill(struct rng *rng, struct npf_table *table, struct model *model)
{
	u32 keys[KEYS];

	for (u32 i = 0; i < KEYS; i++)
		model->copies[keys[i] = rng_below(rng, KEYS)] = 1;
	assert_int_equal(npf_table_fill(table, keys, KEYS), 0);
}

static void follows_the_model(void **state)
{
	struct rng rng = rng_start();

	(void)state;
	for (u64 round = 0; round < test_rounds(10); round++) {
		struct store store = { 0 };
		struct model model = { 0 };
		struct npf_table *table = npf_cell_insert(NULL, &store.table, sizeof(*table), 0);
		struct npf_directory *directory;

		assert_int_equal(npf_table_init(table, sizeof(u32), hash_key), 0);
		directory = table->directory;
		if (round % 2)
			fill(&rng, table, &model);
		/* Sieves are cleaned only once old versions have gone, so go on until some have. */
		for (u32 i = 0; i < 20 || !store.clock.settled; i++) {
			assert_in_range(i, 0, 20000);
			edit_under_a_reader(&rng, &store, &model);
			usleep(1000);
		}
		assert_true(directory->ready > 2 * NPF_TABLE_FIRST);
		npf_clock_destroy(&store.clock);
		npf_directory_free(directory);
		npf_free(store.table.newest);
		npf_free(store.list.newest);
	}
}

static void count_death(void *deaths)
{
	++*(int *)deaths;
}

/* Empty edits, which give the clock its chances to reclaim. */
static void tick(struct npf_clock *clock, const int *until, int times)
{
	while (times-- && !*until) {
		clock->hurry = true;
		npf_clock_commit(clock);
		usleep(1000);
	}
}

static void destroys_the_loser_once_readers_have_left(void **state)
{
	(void)state;
	for (int commits = 0; commits < 2; commits++) {
		int old = 0, fresh = 0, *current = &old, *loser = commits ? &old : &fresh;
		struct npf_clock clock = { 0 };

		npf_read_begin();
		assert_int_equal(npf_clock_born(&clock, &fresh, count_death), 0);
		assert_int_equal(npf_clock_died(&clock, &old, count_death), 0);
		for (int i = 0; i < 2; i++) {
			assert_int_equal(npf_clock_save(&clock, &current), 0);
			current = &fresh;
		}
		(commits ? npf_clock_commit : npf_clock_abort)(&clock);
		assert_ptr_equal(current, commits ? &fresh : &old);
		tick(&clock, loser, 50);
		assert_int_equal(*loser, 0);
		npf_read_end();

		tick(&clock, loser, 60000);
		assert_int_equal(*loser, 1);
		npf_clock_destroy(&clock);
		assert_int_equal(old + fresh, 1);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(follows_the_model),
		cmocka_unit_test(destroys_the_loser_once_readers_have_left),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
