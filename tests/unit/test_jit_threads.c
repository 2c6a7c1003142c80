// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Native code comes and goes while readers run. */
#include "tests/support/jit.h"

#define ETHERNET NPF_LINK_ETHERNET
#define READERS 2

static const uint8_t tcp[60] = { [12] = 8, [14] = 0x45, [23] = 6 };
static const uint8_t udp[60] = { [12] = 8, [14] = 0x45, [23] = 17 };

struct race {
	struct npf_filter *filter;
	bool stop;
	uint32_t edits; /* odd during one; the rule is "udp" after every other */
	uint64_t wrong, checked;
};

static void *read_on(void *context)
{
	struct npf_batch batch = { NPF_BATCH_MAX, ETHERNET };
	const uint64_t even = 0x5555555555555555;
	struct race *race = context;

	for (size_t i = 0; i < NPF_BATCH_MAX; i++) {
		batch.data[i] = i % 2 ? udp : tcp;
		batch.caplen[i] = batch.len[i] = sizeof(tcp);
	}
	while (!npf_acquire(&race->stop)) {
		uint32_t edits = npf_acquire(&race->edits);
		int single = npf_match(race->filter, ETHERNET, udp, sizeof(udp), sizeof(udp));
		uint64_t matches = 0;
		bool wrong = npf_match_batch(race->filter, &batch, &matches) ||
			     (matches != even && matches != ~even);

		if (edits % 2 == 0 && edits == npf_acquire(&race->edits)) {
			wrong |= single != !!(edits & 2) || matches != (edits & 2 ? ~even : even);
			__atomic_fetch_add(&race->checked, 1, __ATOMIC_RELAXED);
		}
		__atomic_fetch_add(&race->wrong, wrong, __ATOMIC_RELAXED);
	}
	return NULL;
}

/* As if nearly all of the work that auto waits for had been done. */
static void hasten(struct npf_filter *filter)
{
	npf_release(&npf_target_for(filter, ETHERNET)->jit.work, NPF_JIT_AUTO_QUANTA - 1);
}

static void switch_under_readers(uint32_t flags, uint32_t rounds)
{
	struct race race = { filter_on("auto", ETHERNET, flags) };
	pthread_t readers[READERS];
	npf_rule_t rule;

	assert_int_equal(npf_rule_add(race.filter, "tcp", NULL, &rule, NULL), 0);
	for (size_t i = 0; i < READERS; i++)
		assert_int_equal(pthread_create(&readers[i], NULL, read_on, &race), 0);
	for (uint32_t round = 0; round < rounds; round++) {
		hasten(race.filter);
		/* Every third edit meets the compiler at work on the rule that it replaces. */
		if (round % 3 == 2) {
			await_compiling(race.filter);
		} else {
			await_native(race.filter);
			assert_string_equal(npf_filter_engine(race.filter), "jit");
			for (uint64_t goal = npf_peek(&race.checked) + 100;
			     npf_peek(&race.checked) < goal;)
				sched_yield();
		}
		__atomic_fetch_add(&race.edits, 1, __ATOMIC_SEQ_CST);
		assert_int_equal(
			npf_rule_replace(race.filter, rule, round % 2 ? "tcp" : "udp", NULL, NULL),
			0);
		__atomic_fetch_add(&race.edits, 1, __ATOMIC_SEQ_CST);
	}
	npf_release(&race.stop, true);
	for (size_t i = 0; i < READERS; i++)
		pthread_join(readers[i], NULL);
	assert_int_equal(race.wrong, 0);
	npf_filter_free(race.filter);
}

static void direct_code(void **state)
{
	(void)state;
	switch_under_readers(0, 9);
}

/* With counters, the clock frees the code. */
static void protected_code(void **state)
{
	(void)state;
	switch_under_readers(NPF_FILTER_COUNTERS, 18);
}

static void a_filter_is_freed_while_it_compiles(void **state)
{
	(void)state;
	for (uint32_t round = 0; round < 4; round++) {
		struct npf_filter *filter = filter_on("auto", ETHERNET, 0);

		assert_int_equal(npf_set_assign(filter, "s", NULL, 0, NULL), 0);
		assert_int_equal(npf_rule_add(filter, "tcp dst port @s", NULL, NULL, NULL), 0);
		hasten(filter);
		if (round < 3)
			await_compiling(filter);
		else
			await_native(filter);
		npf_filter_free(filter);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(direct_code),
		cmocka_unit_test(protected_code),
		cmocka_unit_test(a_filter_is_freed_while_it_compiles),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
