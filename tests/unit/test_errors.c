// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* What npf_compile() says of a wrong expression, and where. No case may name a host. */
#include "tests/support/test.h"

struct mistake {
	const char *text;
	const char *culprit; /* the last place where this occurs is the place at fault */
	const char *message; /* a part of it */
};

static struct npf_diag refuse(const char *text, uint32_t linktype, int want)
{
	struct npf_compile_opts opts = { sizeof(opts), linktype, NPF_FILTER_LINKTYPE };
	struct npf_diag diag = { .size = sizeof(diag) };
	struct npf_filter *filter;
	int err = npf_compile(text, &opts, &filter, &diag);

	if (err != want)
		fail_msg("'%s' gives %d, not %d: %s", text, err, want, diag.message);
	return diag;
}

static void expect_mistake(struct mistake mistake, uint32_t linktype, int err)
{
	struct npf_diag diag = refuse(mistake.text, linktype, err);
	size_t length = strlen(mistake.culprit), offset = strlen(mistake.text) - length;

	while (offset && strncmp(mistake.text + offset, mistake.culprit, length))
		offset--;
	if (diag.offset != offset || diag.length != length || diag.line != 1 ||
	    diag.column != offset + 1 || !strstr(diag.message, mistake.message))
		fail_msg("'%s' gives line %u, column %u, length %u: %s", mistake.text, diag.line,
			 diag.column, diag.length, diag.message);
}

static void expect_mistakes(const struct mistake *mistakes, size_t count)
{
	for (size_t i = 0; i < count; i++)
		expect_mistake(mistakes[i], NPF_LINK_ETHERNET, -EINVAL);
}

static void suggests_the_nearest_keyword(void **state)
{
	static const struct mistake mistakes[] = {
		{ "tcp prot 80", "prot", "did you mean 'port'" },
		{ "hots 192.0.2.1", "hots", "did you mean 'host'" },
		{ "tcp adn udp", "adn", "did you mean 'and'" },
		{ "ip and tpc", "tpc", "did you mean 'tcp'" },
		{ "udp portrnage 1-2", "portrnage", "did you mean 'portrange'" },
		{ "TCP", "TCP", "did you mean 'tcp'" },
	};

	(void)state;
	expect_mistakes(mistakes, ARRAY_SIZE(mistakes));
	assert_null(strstr(refuse("zzzzzzzz", NPF_LINK_ETHERNET, -EINVAL).message, "did you mean"));
}

static void says_what_the_grammar_expects(void **state)
{
	static const struct mistake mistakes[] = {
		{ "tcp and", "", "ends too soon; expected a test" },
		{ "tcp port", "", "expected an address, number or name" },
		{ "(tcp or udp", "", "')'" },
		{ "ip[0 = 1", "=", "expected ']'" },
		{ "tcp)", ")", "unexpected ')'" },
		{ "tcp udp", "udp", "expected 'and' or 'or'" },
		{ "ip proto tcp", "tcp", "needs a backslash: \\tcp" },
		{ "udp or tcp[13] & 2", "tcp[13] & 2", "needs a comparison" },
		{ "(src 192.0.2.1) or 192.0.2.2", "192.0.2.2", "needs 'host'" },
		{ "tcp and ether", "ether", "is no test" },
		{ "tcp $", "$", "$" },
	};

	(void)state;
	expect_mistakes(mistakes, ARRAY_SIZE(mistakes));
}

static void points_at_a_wrong_value(void **state)
{
	static const struct mistake mistakes[] = {
		{ "port 65536", "65536", "at most 65535" },
		{ "port 80 or 09", "09", "octal" },
		{ "len > 4294967296", "4294967296", "32 bits" },
		{ "vlan 4096", "4096", "at most 4095" },
		{ "net 192.0.2.1/24", "192.0.2.1/24", "outside its mask" },
		{ "net 192.0.2.0/33", "33", "at most 32 bits" },
		{ "net 2001:db8::/129", "129", "at most 128 bits" },
		{ "host 192.0.2.0/24", "192.0.2.0/24", "write 'net 192.0.2.0/24'" },
		{ "host 192.0.2.256", "192.0.2.256", "is not" },
		{ "host 2:0:0:0:0:1", "2:0:0:0:0:1", "'ether host'" },
		{ "tcp port ntp", "ntp", "UDP only" },
		{ "port no-such-service", "no-such-service", "unknown" },
		{ "ip[0:3] = 1", "ip[0:3]", "1, 2 or 4 bytes" },
		{ "len / 0 = 1", "0", "division by zero" },
		{ "1 = len % (0)", "0", "division by zero" },
		{ "len << 32 = 0", "32", "31 bits" },
		{ "len >> 32 = 0", "32", "31 bits" },
	};

	(void)state;
	expect_mistakes(mistakes, ARRAY_SIZE(mistakes));
}

static void explains_a_contradiction(void **state)
{
	static const struct mistake mistakes[] = {
		{ "ip and ip6", "ip6", "'ip' and 'ip6' contradict" },
		{ "tcp and udp", "udp", "no packet can match" },
		{ "ip6 and tcp[13] = 2", "tcp[13] = 2", "IPv4 only" },
	};

	(void)state;
	expect_mistakes(mistakes, ARRAY_SIZE(mistakes));
}

static void names_the_link_type_that_does_not_fit(void **state)
{
	(void)state;
	expect_mistake((struct mistake){ "ip or vlan 1", "vlan 1", "RAW has no VLAN tags" },
		       NPF_LINK_RAW, -EPROTONOSUPPORT);
	expect_mistake((struct mistake){ "ip or broadcast", "broadcast", "NULL has no MAC" },
		       NPF_LINK_NULL, -EPROTONOSUPPORT);
	expect_mistake((struct mistake){ "ip6", "ip6", "link type alone" }, NPF_LINK_IPV4,
		       -EPROTONOSUPPORT);
}

static void zeroed_options_are_for_ethernet(void **state)
{
	struct npf_compile_opts opts = { .size = sizeof(opts) };
	struct npf_filter *filter;

	(void)state;
	assert_int_equal(npf_compile("vlan 1", &opts, &filter, NULL), 0);
	npf_filter_free(filter);
	opts.flags = NPF_FILTER_LINKTYPE;
	assert_int_equal(npf_compile("vlan 1", &opts, &filter, NULL), -EPROTONOSUPPORT);
}

static void counts_lines_and_columns(void **state)
{
	static const char *const texts[] = {
		"tcp or\n\n\tudp prot 53\nor arp",
		"tcp or\r\n\r\n\tudp prot 53\r\nor arp",
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		struct npf_diag diag = refuse(texts[i], NPF_LINK_ETHERNET, -EINVAL);

		assert_int_equal(diag.line, 3);
		assert_int_equal(diag.column, 6);
		assert_int_equal(diag.offset, strstr(texts[i], "prot") - texts[i]);
	}
}

static void needs_no_diagnostic(void **state)
{
	struct npf_filter *filter;

	(void)state;
	assert_int_equal(npf_compile("tcp prot 80", NULL, &filter, NULL), -EINVAL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(suggests_the_nearest_keyword),
		cmocka_unit_test(says_what_the_grammar_expects),
		cmocka_unit_test(points_at_a_wrong_value),
		cmocka_unit_test(explains_a_contradiction),
		cmocka_unit_test(names_the_link_type_that_does_not_fit),
		cmocka_unit_test(zeroed_options_are_for_ethernet),
		cmocka_unit_test(counts_lines_and_columns),
		cmocka_unit_test(needs_no_diagnostic),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
