// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* A byte for the link type, one for the engine and the mode, and an expression. */
#include "tests/fuzz/filters.h"
#include "tests/support/expressions.h"

/* libpcap is the judge on the first few. */
#define JUDGED_LINKS 9
static const uint32_t links[] = {
	NPF_LINK_ETHERNET, NPF_LINK_RAW,       NPF_LINK_NULL,	     NPF_LINK_LOOP,
	NPF_LINK_ENC,	   NPF_LINK_LINUX_SLL, NPF_LINK_LINUX_SLL2,  NPF_LINK_IPV4,
	NPF_LINK_IPV6,	   DLT_IEEE802_11,     DLT_IEEE802_11_RADIO, DLT_PFLOG,
	DLT_SUNATM,	   DLT_MTP2,	       DLT_ARCNET,	     DLT_PPP,
};

/* Where docs/language.md says that libpcap differs. */
static bool differs(const char *text)
{
	static const char *const words[] = { "protochain", "geneve", "vxlan", "byte" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (strstr(text, words[i]))
			return true;
	}
	return false;
}

static void expect_libpcap(const char *text, const struct packets *packets, uint64_t kept)
{
	struct oracle oracle = oracle_new_plain(text, packets->linktype);

	if (oracle.validity >= ORACLE_OPTIMISER_REFUSES)
		assert_int_equal(kept, kept_by_classic(&oracle.plain, packets));
	oracle_free(&oracle);
}

static void check(const char *text, struct npf_filter *scalar, uint32_t link, uint32_t engine,
		  uint32_t flags)
{
	const struct packets *packets = packets_for(links[link]);
	const struct bpf_program classic = classic_or_none(scalar, links[link]);
	struct npf_filter *vector = filter_on(engine, links[link], flags);
	const uint64_t kept = kept_by(scalar, packets);

	assert_int_equal(npf_rule_add(vector, text, NULL, NULL, NULL), 0);
	assert_int_equal(kept, kept_by(vector, packets));
	if (classic.bf_len)
		assert_int_equal(kept, kept_by_classic(&classic, packets));
	if (link < JUDGED_LINKS && !flags && !differs(text))
		expect_libpcap(text, packets, kept);
	npf_filter_free(vector);
}

void fuzz_one(struct input input)
{
	const uint32_t link = take(&input, 1) % ARRAY_SIZE(links), mode = take(&input, 1);
	const uint32_t flags = mode & 4 ? NPF_FILTER_DEEP : 0;
	struct npf_filter *scalar = filter_on(0, links[link], flags);
	char *text = strndup((const char *)input.data, input.size);
	struct npf_diag diag = { .size = sizeof(diag) };
	int err = npf_rule_add(scalar, text, NULL, NULL, &diag);

	if (err) {
		expect_refused(err, &diag);
		assert_in_range(diag.offset + diag.length, 0, strlen(text));
		assert_int_equal(npf_rule_list(scalar, NULL, 0), 0);
	} else {
		check(text, scalar, link, 1 + mode % 4, flags);
	}
	npf_filter_free(scalar);
	free(text);
}

static void seed_example(const char *text, size_t size)
{
	seed_after(text, size, 0, 0);
}

void fuzz_seeds(struct rng *rng)
{
	each_example("docs/language.md", seed_example);
	each_example("docs/warnings.md", seed_example);
	for (uint32_t i = 0; i < 128; i++) {
		uint32_t link = i % ARRAY_SIZE(links);
		char *text = random_expression(rng, links[link < JUDGED_LINKS ? link : 0],
					       rng_below(rng, FLAVOUR_LISTS + 1), 4);

		seed_after(text, strlen(text), link, rng_below(rng, 8));
		free(text);
	}
}
