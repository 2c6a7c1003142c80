// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Classic BPF from filters, in libpcap's interpreter and in the kernel. */
#include "compiler/backend/cbpf/cbpf.h"
#include "tests/support/classic.h"
#include "tests/support/expressions.h"

#define PACKETS 200

static struct npf_filter *new_filter(uint32_t linktype)
{
	struct npf_compile_opts opts = { sizeof(opts), linktype, NPF_FILTER_LINKTYPE, "scalar" };
	struct npf_filter *filter;

	assert_int_equal(npf_filter_new(&opts, &filter, NULL), 0);
	return filter;
}

static char *text_of(struct npf_filter *filter, uint32_t linktype, const char *form)
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	assert_int_equal(npf_filter_emit(filter, linktype, form, out, NULL), 0);
	fclose(out);
	return text;
}

static void expect_libpcaps_listing(struct npf_filter *filter, uint32_t linktype,
				    const struct bpf_program *program)
{
	char *text = text_of(filter, linktype, "cbpf"), *rest = text;

	for (uint32_t i = 0; i < program->bf_len; i++)
		assert_string_equal(strsep(&rest, "\n"), bpf_image(&program->bf_insns[i], (int)i));
	assert_string_equal(rest, "");
	free(text);
}

static int note_length(void *context, const struct npf_hit *hit)
{
	uint32_t snaplen = hit->actions->snaplen;

	*(uint32_t *)context = snaplen ? snaplen : NPF_CBPF_WHOLE;
	return 0;
}

/* What the filter's program has to return. */
static uint32_t result_of(struct npf_filter *filter, uint32_t linktype, const struct packet *packet)
{
	struct npf_batch batch = {
		1, linktype, { packet->data }, { packet->caplen }, { packet->len }
	};
	uint32_t length = 0;

	assert_true(npf_dispatch(filter, &batch, note_length, &length) >= 0);
	return length;
}

/* With several rules, a packet that was cut in capture may be rejected. Returns how many stay. */
static uint32_t expect_exact(struct npf_filter *filter, const struct packets *packets,
			     const struct oracle *oracle, const char *what)
{
	struct bpf_program program = classic_of(filter, packets->linktype);
	bool several = npf_rule_list(filter, NULL, 0) > 1;
	uint32_t kept = 0;

	for (uint32_t i = 0; i < 2 * packets->count; i++) {
		struct packet packet = packets->at[i / 2];
		enum verdict verdict;
		uint32_t result;

		packet.len = i % 2 ? packet.caplen : packet.len;
		result = classic_result(&program, &packet);
		verdict = oracle ? oracle_verdict(oracle, &packet) : VERDICT_DISPUTED;
		kept += i % 2 && result;
		if (verdict != VERDICT_DISPUTED && verdict != !!result)
			classic_fail(&program, &packet, what, "libpcap's own program disagrees");
		if (result != result_of(filter, packets->linktype, &packet) &&
		    (result || !several || packet.caplen == packet.len))
			classic_fail(&program, &packet, what, "the filter disagrees");
	}
	expect_kernel_agrees(&program, packets, what);
	expect_libpcaps_listing(filter, packets->linktype, &program);
	pcap_freecode(&program);
	return kept;
}

static uint32_t expect_exact_on_cuts(struct rng *rng, struct npf_filter *filter,
				     const struct packets *packets, const struct oracle *oracle,
				     const char *what)
{
	struct packets cuts = packets_every_cut(&packets->at[rng_below(rng, packets->count / 2)],
						packets->linktype);

	expect_exact(filter, &cuts, oracle, what);
	packets_free(&cuts);
	return expect_exact(filter, packets, oracle, what);
}

static uint32_t link_of_round(uint64_t round)
{
	return round % 2 ? core_links[round / 2 % ARRAY_SIZE(core_links)] : NPF_LINK_ETHERNET;
}

static void random_expressions(void **state)
{
	struct rng rng = rng_start();
	uint32_t tried = 0, telling = 0;

	(void)state;
	for (uint64_t round = 0; round < test_rounds(36); round++) {
		struct packets packets = packets_random(&rng, link_of_round(round), PACKETS);

		for (uint32_t i = 0; i < 40; i++, tried++) {
			enum flavour flavour = i % (FLAVOUR_LISTS + 1);
			uint32_t terms = flavour == FLAVOUR_LISTS ? 40 : PICK(&rng, 1, 3, 10);
			char *text = random_expression(&rng, packets.linktype, flavour, terms);
			struct oracle oracle = oracle_new(text, packets.linktype);
			struct npf_filter *filter = new_filter(packets.linktype);
			uint32_t kept = 0;

			if (!npf_rule_add(filter, text, NULL, NULL, NULL))
				kept = expect_exact_on_cuts(&rng, filter, &packets, &oracle, text);
			telling += kept && kept < PACKETS;
			npf_filter_free(filter);
			oracle_free(&oracle);
			free(text);
		}
		packets_free(&packets);
	}
	assert_true(telling > tried / 3);
}

static void add_random_rule(struct rng *rng, struct npf_filter *filter, uint32_t linktype,
			    FILE *log)
{
	char *text = random_expression(rng, linktype, rng_below(rng, FLAVOUR_LISTS + 1), 3);
	struct npf_actions actions = { sizeof(actions), one_in(rng, 3) ? NPF_ACTION_DROP : 0,
				       PICK(rng, 0, 0, 20, 64) };
	struct npf_rule_opts opts = { sizeof(opts), .actions = &actions };

	if (!npf_rule_add(filter, text, &opts, NULL, NULL))
		fprintf(log, "%s => flags %u, snaplen %u\n", text, actions.flags, actions.snaplen);
	free(text);
}

static void a_fault_fails_only_its_own_rule(void **state)
{
	struct rng rng = rng_start();
	uint32_t kept = 0;

	(void)state;
	for (uint64_t round = 0; round < test_rounds(600); round++) {
		struct packets packets = packets_random(&rng, link_of_round(round), PACKETS);
		struct npf_filter *filter = new_filter(packets.linktype);
		char *what;
		size_t size;
		FILE *log = open_memstream(&what, &size);

		for (uint32_t i = rng_below(&rng, 7); i; i--)
			add_random_rule(&rng, filter, packets.linktype, log);
		if (one_in(&rng, 2))
			assert_int_equal(npf_rule_add(filter, "", NULL, NULL, NULL), 0);
		fclose(log);
		kept += expect_exact_on_cuts(&rng, filter, &packets, NULL, what);
		npf_filter_free(filter);
		packets_free(&packets);
		free(what);
	}
	assert_true(kept > test_rounds(600) * PACKETS / 4);
}

/* Each of these means something else to the kernel, or is refused, if written as libpcap does. */
static void where_the_kernel_differs(void **state)
{
	static const char *const texts[] = {
		"1 << link[0] != 0",	  "0xffffffff >> link[1] != 0",
		"link[link[2] - 1] >= 0", "link[link[0] | 0xffe00000] >= 0",
		"ip[link[0] | -2] >= 0",  "link[0xfffff004:4] >= 0",
		"link[0xffe00000] >= 0",  "tcp[link[0] - 40] >= 0",
		"link[link[0:4]] >= 0",	  "link[0] / (link[1] & 1) < 300",
		"geneve and tcp",	  "ip6 protochain 6 or ip protochain 17",
	};
	struct rng rng = rng_start();
	struct packets packets = packets_random(&rng, NPF_LINK_ETHERNET, 1000);

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		struct npf_filter *filter = new_filter(packets.linktype);

		assert_int_equal(npf_rule_add(filter, texts[i], NULL, NULL, NULL), 0);
		expect_exact(filter, &packets, NULL, texts[i]);
		npf_filter_free(filter);
	}
	packets_free(&packets);
}

static struct npf_member random_member(struct rng *rng, uint32_t kind)
{
	uint32_t width = (const uint32_t[]){ 4, 16, 2, 6 }[kind], last = width - 1;
	struct npf_member member = { kind };

	pool_member(pool_index(rng), width, member.low);
	memcpy(member.high, member.low, width);
	if (one_in(rng, 3)) {
		uint32_t from = 1 + rng_below(rng, last);

		memset(member.low + from, 0, width - from);
		memset(member.high + from, 0xff, width - from);
	} else if (one_in(rng, 3)) {
		member.high[last] += rng_below(rng, 256 - member.high[last]);
	}
	return member;
}

static void named_sets(void **state)
{
	static const char *const texts[] = { "host @s",		"not dst net @s", "not port @s",
					     "src port @s",	"ether host @s",  "not ip6 host @s",
					     "not ether src @s" };
	struct rng rng = rng_start();
	struct npf_member members[100];
	uint32_t telling = 0;

	(void)state;
	for (uint64_t round = 0; round < test_rounds(140); round++) {
		struct packets packets = packets_random(&rng, NPF_LINK_ETHERNET, PACKETS);
		struct npf_filter *filter = new_filter(packets.linktype);
		const char *text = texts[round % ARRAY_SIZE(texts)];
		uint32_t count = PICK(&rng, 0, 4, 12, ARRAY_SIZE(members));

		for (uint32_t i = 0; i < count; i++)
			members[i] = random_member(&rng, i % 4);
		assert_int_equal(npf_set_assign(filter, "s", members, count, NULL), 0);
		assert_int_equal(npf_rule_add(filter, text, NULL, NULL, NULL), 0);
		/* What is not committed does not show. */
		npf_filter_begin(filter);
		assert_int_equal(npf_set_assign(filter, "s", members, 0, NULL), 0);
		telling += expect_exact_on_cuts(&rng, filter, &packets, NULL, text) % PACKETS != 0;
		npf_filter_free(filter);
		packets_free(&packets);
	}
	assert_true(telling > test_rounds(140) / 2);
}

static void jumps_beyond_255(void **state)
{
	struct rng rng = rng_start();
	struct packets packets = packets_random(&rng, NPF_LINK_ETHERNET, PACKETS);
	uint32_t long_ones = 0;

	(void)state;
	for (uint64_t round = 0; round < test_rounds(60); round++) {
		char *text = random_expression(&rng, packets.linktype, FLAVOUR_LISTS, 600);
		struct npf_filter *filter = new_filter(packets.linktype);

		if (!npf_rule_add(filter, text, NULL, NULL, NULL)) {
			expect_exact(filter, &packets, NULL, text);
			long_ones += npf_filter_bpf(filter, packets.linktype, NULL, 0, NULL) > 512;
		}
		npf_filter_free(filter);
		free(text);
	}
	assert_true(long_ones >= 5);
	packets_free(&packets);
}

static void too_little_room_stores_nothing(void **state)
{
	struct npf_bpf_insn insns[4] = { 0 };
	struct npf_filter *filter;

	(void)state;
	assert_int_equal(npf_compile("ip", NULL, &filter, NULL), 0);
	assert_int_equal(npf_filter_bpf(filter, NPF_LINK_ETHERNET, insns, 3, NULL), 4);
	assert_int_equal(insns[0].code, 0);
	assert_int_equal(npf_filter_bpf(filter, NPF_LINK_ETHERNET, insns, 4, NULL), 4);
	assert_int_equal(insns[1].k, 0x800);
	npf_filter_free(filter);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_expressions),
		cmocka_unit_test(a_fault_fails_only_its_own_rule),
		cmocka_unit_test(where_the_kernel_differs),
		cmocka_unit_test(named_sets),
		cmocka_unit_test(jumps_beyond_255),
		cmocka_unit_test(too_little_room_stores_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
