// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Lists of rules, sets and edits under the jit engine, beside a twin on the scalar engine. */
#include "tests/support/expressions.h"
#include "tests/support/jit.h"

#define ETHERNET NPF_LINK_ETHERNET

struct twins {
	struct npf_filter *of[2]; /* jit, then scalar */
	npf_rule_t last[2];
	uint64_t serial;
};

static struct packets packets;

static struct twins twins_new(uint32_t flags)
{
	struct twins twins = { { filter_on("jit", ETHERNET, flags),
				 filter_on("scalar", ETHERNET, flags) } };

	for (size_t i = 0; i < 2; i++)
		assert_int_equal(npf_set_assign(twins.of[i], "s", NULL, 0, NULL), 0);
	return twins;
}

static void twins_free(struct twins *twins)
{
	npf_filter_free(twins->of[0]);
	npf_filter_free(twins->of[1]);
}

static int add(struct twins *twins, const char *text, uint32_t flags)
{
	struct npf_actions actions = { sizeof(actions), flags, .tag = ++twins->serial };
	struct npf_rule_opts opts = { sizeof(opts), .actions = &actions };
	int err = npf_rule_add(twins->of[0], text, &opts, &twins->last[0], NULL);

	assert_int_equal(npf_rule_add(twins->of[1], text, &opts, &twins->last[1], NULL), err);
	return err;
}

static void add_port(struct twins *twins, uint32_t index)
{
	uint8_t port[2];
	char text[40];

	pool_member(index, 2, port);
	snprintf(text, sizeof(text), "ip and udp dst port %u", port[0] << 8 | port[1]);
	assert_int_equal(add(twins, text, 0), 0);
}

static void change_set(struct twins *twins, uint32_t index, typeof(npf_set_add) *change)
{
	for (uint32_t kind = 0; kind <= NPF_MEMBER_MAC; kind++) {
		struct npf_member member = { kind };

		pool_member(index, (uint32_t[]){ 4, 16, 2, 6 }[kind], member.low);
		memcpy(member.high, member.low, sizeof(member.low));
		for (size_t i = 0; i < 2; i++)
			assert_true(change(twins->of[i], "s", &member) >= 0);
	}
}

static void mix(uint64_t *digest, uint64_t value)
{
	*digest = (*digest ^ value ^ value >> 32) * 0x100000001b3;
}

static int note_hit(void *digest, const struct npf_hit *hit)
{
	mix(digest, hit->actions->tag);
	mix(digest, hit->packets);
	return 0;
}

/* Of all that each way of matching gives, and then of the counters. */
static uint64_t digest_of(struct npf_filter *filter)
{
	uint64_t digest = 1, matches;
	npf_rule_t rules[200];

	for (uint32_t first = 0; first < packets.count; first += NPF_BATCH_MAX) {
		struct npf_batch batch = packets_batch(&packets, first, NPF_BATCH_MAX);

		for (uint32_t i = 0; i < batch.count; i++)
			mix(&digest, npf_match(filter, ETHERNET, batch.data[i], batch.caplen[i],
					       batch.len[i]));
		assert_int_equal(npf_match_batch(filter, &batch, &matches), 0);
		mix(&digest, matches);
		assert_int_equal(npf_match_rules(filter, &batch, 0, note_hit, &digest), 0);
		assert_int_equal(npf_match_rules(filter, &batch, NPF_MATCH_ALL, note_hit, &digest),
				 0);
		assert_int_equal(npf_dispatch(filter, &batch, note_hit, &digest), 0);
	}
	for (int i = npf_rule_list(filter, rules, ARRAY_SIZE(rules)); i--;) {
		struct npf_rule_info info = { .size = sizeof(info) };

		assert_int_equal(npf_rule_get(filter, rules[i], &info, NULL), 0);
		digest += (i + 1) * (info.packets << 32 | info.bytes);
	}
	return digest;
}

static uint64_t expect_same(struct twins *twins)
{
	uint64_t digest = digest_of(twins->of[0]);

	assert_int_equal(digest, digest_of(twins->of[1]));
	return digest;
}

static void random_lists(void **state)
{
	struct rng rng = rng_start();

	(void)state;
	for (uint64_t round = 0; round < test_rounds(8); round++) {
		struct twins twins = twins_new(round % 2 ? NPF_FILTER_COUNTERS : 0);

		change_set(&twins, round, npf_set_add);
		for (uint32_t i = 0; i < 12; i++) {
			char *text = random_expression(&rng, ETHERNET, FLAVOUR_MIXED, 1);

			add_port(&twins, i);
			if (i % 3 == 0)
				add(&twins, round % 4 == 3 && i == 3 ? "host @s" : text,
				    round % 3 && one_in(&rng, 2) ? NPF_ACTION_DROP : 0);
			free(text);
		}
		expect_same(&twins);
		assert_true(native_of(twins.of[0], ETHERNET)->plan.rule_count > 4);
		twins_free(&twins);
	}
}

static void sets_and_indexed_rules_keep_the_code(void **state)
{
	struct twins twins = twins_new(0);
	const struct npf_native *native;
	uint64_t before;

	(void)state;
	assert_int_equal(add(&twins, "host @s or dst port @s or ether src @s", 0), 0);
	for (uint32_t i = 0; i < 4; i++)
		add_port(&twins, 100 + i);
	before = expect_same(&twins);
	native = native_of(twins.of[0], ETHERNET);
	assert_true(native->whole);
	change_set(&twins, 0, npf_set_add);
	assert_int_not_equal(expect_same(&twins), before);
	change_set(&twins, 0, npf_set_remove);
	assert_int_equal(expect_same(&twins), before);
	for (uint32_t i = 0; i < 8; i++)
		add_port(&twins, i);
	assert_int_not_equal(expect_same(&twins), before);
	assert_ptr_equal(native_of(twins.of[0], ETHERNET), native);
	twins_free(&twins);
}

static void an_edit_of_the_list_shows_at_once(void **state)
{
	struct twins twins = twins_new(0);
	struct npf_filter *filter = twins.of[0];
	uint64_t before;

	(void)state;
	assert_int_equal(add(&twins, "tcp", 0), 0);
	assert_string_equal(npf_filter_engine(filter), "jit");
	before = expect_same(&twins);
	assert_non_null(filter->jit.direct);

	npf_filter_begin(filter);
	assert_int_equal(npf_rule_remove(filter, twins.last[0]), 0);
	assert_int_equal(expect_same(&twins), before);
	assert_int_equal(npf_filter_abort(filter), 0);
	assert_string_equal(npf_filter_engine(filter), "jit");

	for (size_t i = 0; i < 2; i++)
		assert_int_equal(npf_rule_replace(twins.of[i], twins.last[i], "udp", NULL, NULL),
				 0);
	assert_string_not_equal(npf_filter_engine(filter), "jit");
	assert_int_not_equal(expect_same(&twins), before);
	await_native(filter);
	assert_string_equal(npf_filter_engine(filter), "jit");
	expect_same(&twins);
	twins_free(&twins);
}

static void indexed_rules_suspend_direct_code(void **state)
{
	struct twins twins = twins_new(0);
	uint64_t before;

	(void)state;
	assert_int_equal(add(&twins, "len > 100", NPF_ACTION_DROP), 0);
	for (uint32_t i = 0; i < 4; i++)
		add_port(&twins, 4 - i);
	before = expect_same(&twins);
	assert_non_null(twins.of[0]->jit.direct);
	add_port(&twins, 0);
	assert_int_not_equal(expect_same(&twins), before);
	for (size_t i = 0; i < 2; i++)
		assert_int_equal(npf_rule_remove(twins.of[i], twins.last[i]), 0);
	assert_int_equal(expect_same(&twins), before);
	assert_string_equal(npf_filter_engine(twins.of[0]), "jit");
	twins_free(&twins);
}

static void each_link_type_gets_code_at_its_first_packet(void **state)
{
	struct npf_compile_opts opts = { sizeof(opts), ETHERNET, .engine = "jit" };
	static const uint8_t ip[40] = { 0x45, [9] = 17 };
	struct npf_filter *filter;

	(void)state;
	assert_int_equal(npf_compile("udp", &opts, &filter, NULL), 0);
	assert_non_null(native_of(filter, ETHERNET));
	assert_int_equal(npf_match(filter, NPF_LINK_RAW, ip, sizeof(ip), sizeof(ip)), 1);
	assert_non_null(native_of(filter, NPF_LINK_RAW));
	assert_int_equal(npf_match(filter, ETHERNET, ip, sizeof(ip), sizeof(ip)), 0);
	npf_filter_free(filter);
}

static void what_does_not_fit_is_interpreted(void **state)
{
	struct twins huge = twins_new(0), many = twins_new(0), deep = twins_new(NPF_FILTER_DEEP);
	char text[40000] = "len = 0";

	(void)state;
	for (size_t i = 0, used = strlen(text); i < 1000; i++)
		used += sprintf(text + used, " or link[%zu] + len = %zu", i % 40, i);
	assert_int_equal(add(&huge, "arp", 0) | add(&huge, text, 0) | add(&huge, "udp", 0), 0);
	expect_same(&huge);
	assert_int_equal(native_of(huge.of[0], ETHERNET)->plan.rule_count, 1);

	for (uint32_t i = 0; i < 100; i++) {
		sprintf(text, "len > %u", 140 - i);
		assert_int_equal(add(&many, text, i % 2 ? NPF_ACTION_DROP : 0), 0);
	}
	expect_same(&many);
	assert_int_equal(native_of(many.of[0], ETHERNET)->plan.rule_count, NPF_LLVM_RULES);

	assert_int_equal(add(&deep, "tcp port 80", 0), 0);
	assert_string_not_equal(npf_filter_engine(deep.of[0]), "jit");
	expect_same(&deep);
	assert_null(native_of(deep.of[0], ETHERNET));
	twins_free(&huge);
	twins_free(&many);
	twins_free(&deep);
}

/* With no load from the packet, nothing breaks up the logic behind the masks. */
static void llvm_finishes_a_long_list_for_avx2(void **state)
{
	static const char command[] =
		"ulimit -t 60; ir=$(opt-19 -S -mtriple=x86_64 "
		"-passes='mem2reg,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,adce') && "
		"printf %s \"$ir\" | llc-19 -mcpu=haswell -o /dev/null";
	struct npf_filter *filter = filter_on("portable", ETHERNET, 0);
	FILE *out = popen(command, "w"); /* NOLINT(cert-env33-c): the command is fixed */
	struct npf_native *native;
	char text[40];

	(void)state;
	for (uint32_t i = 0; i < NPF_LLVM_RULES; i++) {
		sprintf(text, "len > %u", 140 - i);
		assert_int_equal(npf_rule_add(filter, text, NULL, NULL, NULL), 0);
	}
	native = npf_native_new(&npf_target_for(filter, ETHERNET)->program, filter->engine);
	assert_true(out && native->whole && native->plan.lanes == 8);
	npf_llvm_write(&native->plan, out);
	assert_int_equal(pclose(out), 0);
	npf_native_free(native);
	npf_filter_free(filter);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_lists),
		cmocka_unit_test(sets_and_indexed_rules_keep_the_code),
		cmocka_unit_test(an_edit_of_the_list_shows_at_once),
		cmocka_unit_test(indexed_rules_suspend_direct_code),
		cmocka_unit_test(each_link_type_gets_code_at_its_first_packet),
		cmocka_unit_test(what_does_not_fit_is_interpreted),
		cmocka_unit_test(llvm_finishes_a_long_list_for_avx2),
	};
	struct rng rng = rng_start();
	struct packets plain = packets_random(&rng, ETHERNET, 1000);
	int failures;

	packets = packets_guarded(&plain);
	failures = cmocka_run_group_tests(tests, NULL, NULL);
	packets_unguard(&packets);
	packets_free(&plain);
	return failures;
}
