// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Each limit on an expression: at it the filter works, and past it the refusal names it. */
#include "tests/support/engines.h"

#define TERMS_MAX 250000
#define NESTING_MAX 1000
#define VLANS_MAX 1000
#define VALUE_MAX 255

/* `middle`, between `count` copies each of `before` and `after`. */
static char *wrap(const char *before, const char *middle, const char *after, size_t count)
{
	char *text = malloc(count * (strlen(before) + strlen(after)) + strlen(middle) + 1);
	char *end = text;

	assert_non_null(text);
	for (size_t i = 0; i < count; i++)
		end = stpcpy(end, before);
	end = stpcpy(end, middle);
	for (size_t i = 0; i < count; i++)
		end = stpcpy(end, after);
	return text;
}

/* These two free their text. */
static void expect_refusal(char *text, int err, const char *message)
{
	struct npf_diag diag = { .size = sizeof(diag) };
	struct npf_filter *filter;

	assert_int_equal(npf_compile(text, NULL, &filter, &diag), err);
	if (!strstr(diag.message, message))
		fail_msg("'%s' does not say '%s'", diag.message, message);
	free(text);
}

static void expect_on_engines(char *text, const struct packets *packets,
			      const enum verdict *verdicts)
{
	for (const char *const *engine = test_engines(); *engine; engine++) {
		struct npf_compile_opts opts = { .size = sizeof(opts),
						 .linktype = packets->linktype,
						 .flags = NPF_FILTER_LINKTYPE,
						 .engine = *engine };
		struct npf_diag diag = { .size = sizeof(diag) };
		struct npf_filter *filter;

		if (npf_compile(text, &opts, &filter, &diag))
			fail_msg("%s", diag.message);
		expect_verdicts(filter, packets, verdicts, "an expression at a limit");
		npf_filter_free(filter);
	}
	free(text);
}

/* libpcap is too slow for such texts, or refuses them, so it gets a short equivalent. */
static void expect_same(char *text, const char *equivalent)
{
	struct oracle oracle = oracle_new(equivalent, NPF_LINK_ETHERNET);
	struct rng rng = { 1 };
	enum verdict verdicts[200];
	struct packets packets = packets_random(&rng, NPF_LINK_ETHERNET, ARRAY_SIZE(verdicts));
	uint32_t seen = 0;

	for (uint32_t i = 0; i < packets.count; i++) {
		verdicts[i] = oracle_verdict(&oracle, &packets.at[i]);
		seen |= 1u << verdicts[i];
	}
	assert_true(seen & 1u << VERDICT_NO && seen & 1u << VERDICT_YES);
	expect_on_engines(text, &packets, verdicts);
	packets_free(&packets);
	oracle_free(&oracle);
}

static void text_length(void **state)
{
	(void)state;
	expect_same(wrap(" ", "tcp", "", NPF_EXPRESSION_MAX - 3), "tcp");
	expect_refusal(wrap(" ", "tcp", "", NPF_EXPRESSION_MAX - 2), -E2BIG, "8 MiB");
}

/* Consecutive addresses, from 10.0.0.0 on. */
static char *hosts(uint32_t count)
{
	char *text = malloc(count * sizeof("or src host 10.255.255.255 ")), *end = text;

	assert_non_null(text);
	for (uint32_t i = 0; i < count; i++)
		end += sprintf(end, "%ssrc host 10.%u.%u.%u ", i ? "or " : "", i >> 16,
			       i >> 8 & 0xff, i & 0xff);
	return text;
}

static void terms(void **state)
{
	/* The run of `or` counts as one. */
	char *text = hosts(TERMS_MAX - 1);
	struct npf_filter *filter;

	(void)state;
	assert_int_equal(npf_compile(text, NULL, &filter, NULL), 0);
	for (uint32_t i = 0; i < 2 * TERMS_MAX; i++) {
		uint8_t ip[20] = { 0x45, [12] = 10, i >> 16, i >> 8, i };

		assert_int_equal(npf_match(filter, NPF_LINK_RAW, ip, sizeof(ip), sizeof(ip)),
				 i < TERMS_MAX - 1);
	}
	npf_filter_free(filter);
	free(text);
	expect_same(hosts(1 << 16), "src net 10.0.0.0/16");
	expect_refusal(hosts(TERMS_MAX), -E2BIG, "more than 250000 terms");
}

static void nesting(void **state)
{
	static const struct {
		const char *before, *middle, *after, *equivalent;
		size_t levels; /* that each copy adds */
	} shapes[] = {
		{ "(", "tcp", ")", "tcp", 1 },
		{ "not not ", "tcp", "", "tcp", 2 },
		{ "ip and (tcp or (", "udp", "))", "ip and (tcp or udp)", 4 },
		{ "", "udp", " or tcp and ip", "udp or tcp and ip", 2 },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
		const char *before = shapes[i].before, *after = shapes[i].after;
		size_t most = NESTING_MAX / shapes[i].levels;

		expect_same(wrap(before, shapes[i].middle, after, most), shapes[i].equivalent);
		expect_refusal(wrap(before, shapes[i].middle, after, most + 1), -E2BIG,
			       "1000 deep");
		expect_refusal(wrap(before, shapes[i].middle, after, 100000), -E2BIG, "1000 deep");
	}
}

static void nested_arithmetic(void **state)
{
	(void)state;
	/* The comparison is a level too. */
	expect_same(wrap("", "1100 < len", " + 1", NESTING_MAX - 1), "len > 101");
	expect_refusal(wrap("", "1100 < len", " + 1", NESTING_MAX), -E2BIG, "1000 deep");
	expect_refusal(wrap("- ", "len > 1", "", 100000), -E2BIG, "1000 deep");
	expect_refusal(wrap("ip[", "0", "]", 100000), -E2BIG, "1000 deep");
}

static void vlans(void **state)
{
	static const enum verdict verdicts[] = { VERDICT_YES, VERDICT_NO, VERDICT_NO };
	static uint8_t frame[12 + 4 * VLANS_MAX + 2];
	struct packet at[] = {
		{ frame, sizeof(frame), sizeof(frame) },
		{ frame, sizeof(frame) - 1, sizeof(frame) },
		{ frame + 4, sizeof(frame) - 4, sizeof(frame) },
	};

	(void)state;
	for (size_t i = 0; i < VLANS_MAX; i++)
		frame[12 + 4 * i] = 0x81;
	frame[sizeof(frame) - 2] = 0x08;
	expect_on_engines(wrap("vlan and ", "ip", "", VLANS_MAX),
			  &(struct packets){ at, ARRAY_SIZE(at), NPF_LINK_ETHERNET }, verdicts);
	expect_refusal(wrap("vlan and ", "ip", "", VLANS_MAX + 1), -E2BIG, "limit is 1000");
}

static char *padded_range(int length)
{
	char *text;

	assert_true(asprintf(&text, "portrange 50-%0*d", length - 3, 80) > 0);
	return text;
}

static void value_length(void **state)
{
	(void)state;
	expect_same(padded_range(VALUE_MAX), "portrange 50-80");
	expect_refusal(padded_range(VALUE_MAX + 1), -EINVAL, "at most 255 bytes");
	expect_refusal(padded_range(1 << 20), -EINVAL, "at most 255 bytes");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(text_length), cmocka_unit_test(terms),
		cmocka_unit_test(nesting),     cmocka_unit_test(nested_arithmetic),
		cmocka_unit_test(vlans),       cmocka_unit_test(value_length),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
