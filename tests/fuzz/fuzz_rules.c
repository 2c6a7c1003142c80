// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* A rule file. */
#include "tests/fuzz/filters.h"

#define SHOWN_MAX 16

static void expect_alike(struct npf_filter *scalar, struct npf_filter *vector, int count)
{
	const struct packets *packets = packets_for(NPF_LINK_ETHERNET);
	const struct bpf_program classic = classic_or_none(scalar, NPF_LINK_ETHERNET);
	const uint64_t kept = kept_by(scalar, packets);
	npf_rule_t rules[SHOWN_MAX];

	assert_int_equal(kept, kept_by(vector, packets));
	/* It may reject a packet that was cut, but never keeps more. */
	if (classic.bf_len)
		assert_int_equal(kept_by_classic(&classic, packets) & ~kept, 0);
	assert_int_equal(npf_rule_list(scalar, rules, SHOWN_MAX), count);
	for (int i = 0; i < count && i < SHOWN_MAX; i++) {
		struct npf_rule_info info = { .size = sizeof(info) };

		assert_int_equal(npf_rule_get(scalar, rules[i], &info, NULL), 0);
		assert_in_range(strlen(info.name), 1, NPF_NAME_MAX);
		assert_null(strpbrk(info.name, " \t\r\n/\"\\\033"));
	}
}

void fuzz_one(struct input input)
{
	struct npf_filter *scalar = filter_on(0, NPF_LINK_ETHERNET, 0);
	struct npf_diag diag = { .size = sizeof(diag) };
	int count = npf_rule_load(scalar, file_with(input), &diag);

	if (count < 0) {
		expect_refused(count, &diag);
		assert_int_equal(npf_rule_list(scalar, NULL, 0), 0);
	} else {
		struct npf_filter *vector = filter_on(1 + input.size, NPF_LINK_ETHERNET, 0);

		assert_int_equal(npf_rule_load(vector, file_with(input), NULL), count);
		expect_alike(scalar, vector, count);
		npf_filter_free(vector);
	}
	npf_filter_free(scalar);
}

static void seed_example(const char *text, size_t size)
{
	seed(text, size);
}

void fuzz_seeds(struct rng *rng)
{
	(void)rng;
	each_example("docs/rules.md", seed_example);
	seed_saved("\"a-1: host @blocked => queue 1, tag 7\",,\n"
		   "b.2: ip src 192.0.2.1 and tcp dst port 80 => cutoff 1KiB, drop # web\n"
		   "c_3:\xc2\xa0ip6 or len > 99 => snaplen 2m\n");
}
