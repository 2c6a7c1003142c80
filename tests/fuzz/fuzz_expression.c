// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* A byte for the link type, one for the engine and the mode, and an expression. */
#include "tests/fuzz/filters.h"
#include "tests/support/expressions.h"

/* The first values choose the commonest link types, and the others stand for themselves. */
static uint32_t link_of(uint32_t byte)
{
	static const uint32_t rest[] = { DLT_IEEE802, DLT_ARCNET, DLT_SLIP, DLT_PPP, DLT_FDDI };

	if (byte < ARRAY_SIZE(core_links))
		return core_links[byte];
	return byte < DLT_PPP_SERIAL ? rest[byte % ARRAY_SIZE(rest)] : byte;
}

/* False where docs/language.md says that libpcap differs. */
static bool is_judged(const char *text, uint32_t link)
{
	static const char *const words[] = { "protochain", "geneve", "vxlan", "byte" };
	static const uint32_t links[] = { DLT_IEEE802_11,   DLT_IEEE802_11_RADIO,
					  DLT_PRISM_HEADER, DLT_IEEE802_11_RADIO_AVS,
					  DLT_PPI,	    DLT_PFLOG };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (strstr(text, words[i]))
			return false;
	}
	for (size_t i = 0; i < ARRAY_SIZE(links); i++) {
		if (link == links[i])
			return false;
	}
	return true;
}

static void expect_libpcap_keeps(const char *text, const struct packets *packets, uint64_t kept)
{
	struct oracle oracle = oracle_new_plain(text, packets->linktype);

	if (oracle.validity >= ORACLE_OPTIMISER_REFUSES)
		assert_int_equal(kept, kept_by_classic(&oracle.plain, packets));
	oracle_free(&oracle);
}

static void expect_libpcap_refuses(const char *text, uint32_t link, const struct npf_diag *diag)
{
	struct oracle oracle = oracle_new(text, link);

	if (oracle.validity == ORACLE_ACCEPTS)
		fail_msg("only NPF refuses this on link type %u: %s", link, diag->message);
	oracle_free(&oracle);
}

static void check(const char *text, struct npf_filter *scalar, uint32_t link, uint32_t engine,
		  uint32_t flags)
{
	const struct packets *packets = packets_for(link);
	const struct bpf_program classic = classic_or_none(scalar, link);
	struct npf_filter *vector = filter_on(engine, link, flags);
	const uint64_t kept = kept_by(scalar, packets);

	assert_int_equal(npf_rule_add(vector, text, NULL, NULL, NULL), 0);
	assert_int_equal(kept, kept_by(vector, packets));
	if (classic.bf_len)
		assert_int_equal(kept, kept_by_classic(&classic, packets));
	if (!flags && is_judged(text, link))
		expect_libpcap_keeps(text, packets, kept);
	npf_filter_free(vector);
}

void fuzz_one(struct input input)
{
	const uint32_t link = link_of(take(&input, 1)), mode = take(&input, 1);
	const uint32_t flags = mode & 4 ? NPF_FILTER_DEEP : 0;
	struct npf_filter *scalar = filter_on(0, link, flags);
	char *text = strndup((const char *)input.data, input.size);
	struct npf_diag diag = { .size = sizeof(diag) };
	int err = npf_rule_add(scalar, text, NULL, NULL, &diag);

	if (err) {
		expect_refused(err, &diag);
		assert_in_range(diag.offset + diag.length, 0, strlen(text));
		assert_int_equal(npf_rule_list(scalar, NULL, 0), 0);
		if (err != -E2BIG && !flags && is_judged(text, link))
			expect_libpcap_refuses(text, link, &diag);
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
	static const struct {
		uint8_t link;
		const char *text;
	} particular[] = {
		{ DLT_IEEE802_11, "type mgt subtype beacon or dir tods or wlan ra 0:0:5e:0:53:1" },
		{ DLT_IEEE802_11_RADIO, "radio[2] > 8 and vlan and tcp port 80" },
		{ DLT_PFLOG, "on eth0 and action block or reason short or rnr 1 or rset a" },
		{ DLT_SUNATM, "vpi 0 and vci (5 or 6) or oam or connectmsg or lane and ip" },
		{ DLT_MTP2, "msu and sio 3 or opc > 5 or hdpc (1 or 2)" },
		{ DLT_ARCNET_LINUX, "link src $7e or broadcast" },
	};

	each_example("docs/language.md", seed_example);
	each_example("docs/warnings.md", seed_example);
	for (size_t i = 0; i < ARRAY_SIZE(particular); i++)
		seed_after(particular[i].text, strlen(particular[i].text), particular[i].link, 0);
	for (uint32_t i = 0; i < 128; i++) {
		uint32_t link = i % ARRAY_SIZE(core_links);
		char *text =
			random_expression(rng, link_of(link), rng_below(rng, FLAVOUR_LISTS + 1), 4);

		seed_after(text, strlen(text), link, rng_below(rng, 8));
		free(text);
	}
}
