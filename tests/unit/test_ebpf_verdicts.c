// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* eBPF in the kernel, against the scalar engine and libpcap. */
#include "tests/support/ebpf.h"
#include "tests/support/expressions.h"
#include "tests/support/keyed.h"
#include "tests/support/passes.h"

#include <inttypes.h>

#define PACKETS 120

struct tally {
	uint32_t loaded, both; /* filters; those that met both verdicts */
};

/* Also on every cut of one packet. Takes over the filter. */
static void try_filter(struct rng *rng, struct npf_filter *filter, const struct packets *packets,
		       const struct oracle *oracle, const char *what, struct tally *tally)
{
	struct programs programs = programs_load(filter, packets->linktype, what);
	const struct packet *whole = &packets->at[rng_below(rng, packets->count / 2)];

	expect_all_in_kernel(&programs, packets, oracle, what);
	for (uint32_t size = 0; size < whole->caplen && size < 100; size++)
		expect_in_kernel(&programs, whole->data, size, oracle, what);
	tally->loaded++;
	tally->both += programs.seen[0] && programs.seen[1];
	programs_free(&programs);
}

static void try_text(struct rng *rng, const char *text, const struct packets *packets,
		     struct tally *tally)
{
	struct npf_compile_opts opts = { sizeof(opts), packets->linktype, NPF_FILTER_LINKTYPE };
	struct npf_filter *filter;
	struct oracle oracle;

	if (npf_compile(text, &opts, &filter, NULL))
		return;
	oracle = oracle_new(text, packets->linktype);
	try_filter(rng, filter, packets, &oracle, text, tally);
	oracle_free(&oracle);
}

/* Agreement says little unless the packets tell the filters apart. */
static void expect_coverage(struct tally tally, uint32_t least)
{
	print_message("%u loaded, %u with both verdicts\n", tally.loaded, tally.both);
	assert_true(tally.loaded >= least);
	assert_true(tally.both > tally.loaded / 3);
}

static void search(enum flavour flavour, uint32_t terms, uint32_t expressions)
{
	struct rng rng = rng_start();
	struct tally tally = { 0 };

	need_ebpf();
	for (uint64_t round = 0; round < test_rounds(2 * ARRAY_SIZE(core_links)); round++) {
		uint32_t link = round % 2 ? core_links[round / 2 % ARRAY_SIZE(core_links)]
					  : NPF_LINK_ETHERNET;
		struct packets packets = packets_random(&rng, link, PACKETS);

		for (uint32_t i = 0; i < expressions; i++) {
			char *text = random_expression(&rng, link, flavour, terms);

			try_text(&rng, text, &packets, &tally);
			free(text);
		}
		packets_free(&packets);
	}
	expect_coverage(tally, ARRAY_SIZE(core_links) * expressions);
}

static void combinations(void **state)
{
	(void)state;
	search(FLAVOUR_MIXED, 8, 20);
}

static void arithmetic(void **state)
{
	(void)state;
	search(FLAVOUR_ARITHMETIC, 3, 20);
}

static void lists(void **state)
{
	(void)state;
	search(FLAVOUR_LISTS, 120, 2);
}

/* Where eBPF's own instructions mean something else. */
static void traps(void **state)
{
	static const char *const texts[] = {
		"",
		"not ip[8] / ip[1] = 0",
		"not ip[8] % ip[1] = 300",
		"len << ip[9] + 26 = 0",
		"0xffffffff >> ip[9] + 26 = 0",
		"1 << ip[12:4] = 0",
		"ip[12:4] > ip[16:4]",
		"ip[12:4] * ip[16:4] > 0x80000000",
		"not ip[ip[1] - 14] = 7",
		"not tcp[ip[1] - 1] = 7",
		"not link[0xfffff000 + ip[1]:4] = 7 or arp", /* SKF_AD_OFF */
		"not link[0xfff00000] = 7",		     /* SKF_NET_OFF */
		"arp or not link[65534:2] = 7",
		"ip[1000] = 0 or udp",
		"len - 60 > 20",
	};
	struct rng rng = rng_start();
	struct tally tally = { 0 };
	struct packets packets;

	(void)state;
	need_ebpf();
	packets = packets_random(&rng, NPF_LINK_ETHERNET, 10 * PACKETS);
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		try_text(&rng, texts[i], &packets, &tally);
	packets_free(&packets);
	expect_coverage(tally, ARRAY_SIZE(texts));
}

static void assign_random_sets(struct rng *rng, struct npf_filter *filter)
{
	struct npf_member members[PLAIN_MEMBERS];

	for (uint32_t set = 0; set < PLAIN_SETS; set++) {
		uint32_t count = PICK(rng, 0, 1, 6, 30, PLAIN_MEMBERS);

		for (uint32_t i = 0; i < count; i++)
			members[i] = random_member(rng);
		assert_int_equal(npf_set_assign(filter, set_names[set], members, count, NULL), 0);
	}
}

static void add_random_pass(struct rng *rng, struct npf_filter *filter,
			    const struct npf_rule_opts *opts, const struct packets *packets)
{
	const struct packet *sample = &packets->at[rng_below(rng, packets->count / 2)];
	npf_rule_t pass;

	assert_int_equal(npf_pass_new(filter, packets->linktype, opts, &pass, NULL), 0);
	for (uint32_t i = 0, count = 1 + rng_below(rng, 2); i < count; i++) {
		struct pass_test test = random_test(rng, packets->linktype, sample);

		assert_int_equal(select_test(filter, pass, i, &test), 0);
	}
}

/* Passes reach the sides and address modes that no expression does. */
static void add_random_rule(struct rng *rng, struct npf_filter *filter, uint32_t shape,
			    const struct packets *packets)
{
	struct npf_actions actions = { .size = sizeof(actions),
				       .flags = one_in(rng, 3) ? NPF_ACTION_DROP : 0,
				       .snaplen = rng_below(rng, 40) };
	struct npf_rule_opts opts = { .size = sizeof(opts), .actions = &actions };
	struct npf_diag diag = { .size = sizeof(diag) };
	char *text;

	if (shape >= keyed_shapes + 1) {
		add_random_pass(rng, filter, &opts, packets);
		return;
	}
	text = shape < keyed_shapes ? keyed_expression(rng, shape, packets)
				    : set_expression(rng, packets);
	if (npf_rule_add(filter, text, &opts, NULL, &diag) && !strstr(diag.message, "contradict"))
		fail_msg("%s: %s", text, diag.message);
	free(text);
}

/* The snaplens tell which rule has decided. */
static void try_rules(uint32_t rounds, uint32_t keyed, uint32_t others)
{
	struct rng rng = rng_start();
	struct tally tally = { 0 };

	need_ebpf();
	for (uint64_t round = 0; round < test_rounds(rounds); round++) {
		struct packets packets = packets_random(&rng, NPF_LINK_ETHERNET, 3 * PACKETS);
		uint32_t shapes[] = { round % keyed_shapes, rng_below(&rng, keyed_shapes) };
		struct npf_filter *filter;
		char what[40];

		assert_int_equal(npf_filter_new(NULL, &filter, NULL), 0);
		assign_random_sets(&rng, filter);
		for (uint32_t i = 0; i < keyed + others; i++)
			add_random_rule(&rng, filter,
					rng_below(&rng, keyed + others) < keyed
						? PICK_FROM(&rng, shapes)
						: keyed_shapes + rng_below(&rng, 3),
					&packets);
		snprintf(what, sizeof(what), "round %" PRIu64, round);
		try_filter(&rng, filter, &packets, NULL, what, &tally);
		packets_free(&packets);
	}
	expect_coverage(tally, rounds);
}

static void passes_and_sets(void **state)
{
	(void)state;
	try_rules(60, 0, 3);
}

static void indexed_among_coded_rules(void **state)
{
	(void)state;
	try_rules(30, 40, 3);
}

/* Whether a cut address faults shows in `not`, and depends on the members that begin like it. */
static void cut_ipv6_addresses(void **state)
{
	static const char *const texts[] = { "not host @a", "not dst host @a", "host @a" };
	static const uint32_t sizes[] = { 0, 1, 256, 257 };
	uint8_t frame[54] = { [12] = 0x86, 0xdd, 0x60 };
	struct npf_member members[257];

	(void)state;
	need_ebpf();
	for (uint32_t i = 0; i < ARRAY_SIZE(members); i++) {
		members[i] = (struct npf_member){ NPF_MEMBER_IPV6, { [14] = i >> 8, i } };
		memcpy(members[i].high, members[i].low, sizeof(members[i].low));
	}
	for (size_t text = 0; text < ARRAY_SIZE(texts); text++) {
		struct programs programs;
		struct npf_filter *filter;

		assert_int_equal(npf_filter_new(NULL, &filter, NULL), 0);
		assert_int_equal(npf_set_assign(filter, "a", NULL, 0, NULL), 0);
		assert_int_equal(npf_rule_add(filter, texts[text], NULL, NULL, NULL), 0);
		programs = programs_load(filter, NPF_LINK_ETHERNET, texts[text]);
		for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
			assert_int_equal(npf_set_assign(filter, "a", members, sizes[i], NULL), 0);
			programs_update(&programs);
			/* In each address one word differs from every member's, or none does. */
			for (uint32_t n = 0; n < 25 * (sizeof(frame) + 1); n++) {
				for (uint32_t word = 0; word < 4; word++) {
					frame[22 + 4 * word] = n % 5 == word;
					frame[38 + 4 * word] = n / 5 % 5 == word;
				}
				expect_in_kernel(&programs, frame, n / 25, NULL, texts[text]);
			}
		}
		assert_true(programs.seen[0] && programs.seen[1]);
		programs_free(&programs);
	}
}

/* Their steps are any forward graph, and keep their values in bases. */
static void imported_programs(void **state)
{
	struct rng rng = rng_start();
	struct tally tally = { 0 };
	struct packets packets;

	(void)state;
	need_ebpf();
	packets = packets_random(&rng, NPF_LINK_ETHERNET, PACKETS);
	for (uint64_t round = 0; round < test_rounds(100); round++) {
		char *text = random_expression(&rng, NPF_LINK_ETHERNET,
					       PICK(&rng, FLAVOUR_MIXED, FLAVOUR_ARITHMETIC), 6);
		struct oracle oracle = oracle_new(text, NPF_LINK_ETHERNET);
		const struct bpf_program *program = round % 2 ? &oracle.plain : &oracle.optimised;
		struct npf_filter *filter;

		assert_int_equal(npf_filter_new(NULL, &filter, NULL), 0);
		if (oracle.validity == ORACLE_ACCEPTS &&
		    !npf_rule_add_bpf(filter, (const void *)program->bf_insns, program->bf_len,
				      NULL, NULL, NULL))
			try_filter(&rng, filter, &packets, &oracle, text, &tally);
		else
			npf_filter_free(filter);
		oracle_free(&oracle);
		free(text);
	}
	packets_free(&packets);
	expect_coverage(tally, 50);
}

/* Each line has a link type, a validity, a tier and an expression, between tabs. */
static void corpus(void **state)
{
	struct packets packets = { 0 };
	struct rng rng = rng_start();
	struct tally tally = { 0 };
	char *line = NULL;
	size_t size = 0;
	FILE *file;

	(void)state;
	need_ebpf();
	assert_true(asprintf(&line, "%s/corpus/filters/expressions.tsv", getenv("NPF_SHARED")) > 0);
	file = fopen(line, "r");
	free(line);
	line = NULL;
	assert_non_null(file);
	while (getline(&line, &size, file) > 0) {
		char *rest = line;
		int link = npf_link_by_name(strsep(&rest, "\t"));

		if (link < 0 || strcmp(strsep(&rest, "\t"), "valid"))
			continue;
		if (!packets.count || packets.linktype != (uint32_t)link) {
			packets_free(&packets);
			packets = packets_random(&rng, link, PACKETS);
		}
		strsep(&rest, "\t");
		try_text(&rng, strsep(&rest, "\n"), &packets, &tally);
	}
	packets_free(&packets);
	free(line);
	fclose(file);
	expect_coverage(tally, 2000);
}

int main(void)
{
	const char *shared = getenv("NPF_SHARED");
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(traps),
		cmocka_unit_test(combinations),
		cmocka_unit_test(arithmetic),
		cmocka_unit_test(lists),
		cmocka_unit_test(passes_and_sets),
		cmocka_unit_test(indexed_among_coded_rules),
		cmocka_unit_test(cut_ipv6_addresses),
		cmocka_unit_test(imported_programs),
		cmocka_unit_test(corpus),
	};

	if (!shared || !*shared) {
		print_message("corpus: not run, since NPF_SHARED is not set\n");
		cmocka_set_skip_filter("corpus");
	}
	return cmocka_run_group_tests(tests, NULL, NULL);
}
