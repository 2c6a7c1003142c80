// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Classic BPF as instructions of eight bytes. libpcap's interpreter is the judge. */
#include "tests/fuzz/filters.h"
#include "tests/support/expressions.h"

#define INSNS_MAX 512

static void check(struct npf_filter *scalar, const struct bpf_program *program, size_t count)
{
	const struct packets *packets = packets_for(NPF_LINK_ETHERNET);
	const struct bpf_program again = classic_or_none(scalar, NPF_LINK_ETHERNET);
	struct npf_filter *vector = filter_on(1 + count, NPF_LINK_ETHERNET, 0);
	const void *insns = program->bf_insns + BPF_MEMWORDS;
	uint64_t kept;

	assert_true(bpf_validate(program->bf_insns, program->bf_len));
	kept = kept_by_classic(program, packets);
	assert_int_equal(kept_by(scalar, packets), kept);
	assert_int_equal(npf_rule_add_bpf(vector, insns, count, NULL, NULL, NULL), 0);
	assert_int_equal(kept_by(vector, packets), kept);
	if (again.bf_len)
		assert_int_equal(kept_by_classic(&again, packets), kept);
	npf_filter_free(vector);
}

void fuzz_one(struct input input)
{
	static struct bpf_insn insns[BPF_MEMWORDS + INSNS_MAX];
	const struct input code = take_part(&input, INSNS_MAX * sizeof(*insns));
	struct npf_filter *scalar = filter_on(0, NPF_LINK_ETHERNET, 0);
	struct npf_diag diag = { .size = sizeof(diag) };
	const size_t count = code.size / sizeof(*insns);
	int err;

	/* libpcap leaves the scratch words unset. */
	for (uint32_t i = 0; i < BPF_MEMWORDS; i++)
		insns[i] = (struct bpf_insn)BPF_STMT(BPF_ST, i);
	memcpy(insns + BPF_MEMWORDS, code.data, code.size);
	err = npf_rule_add_bpf(scalar, (void *)(insns + BPF_MEMWORDS), count, NULL, NULL, &diag);
	if (err) {
		expect_refused(err, &diag);
		assert_in_range(diag.offset + diag.length, 0, count);
	} else {
		check(scalar, &(struct bpf_program){ BPF_MEMWORDS + count, insns }, count);
	}
	npf_filter_free(scalar);
}

void fuzz_seeds(struct rng *rng)
{
	for (uint32_t i = 0; i < 64; i++) {
		char *text = random_expression(rng, NPF_LINK_ETHERNET, i % FLAVOUR_LISTS, 2);
		struct oracle oracle = oracle_new_plain(text, NPF_LINK_ETHERNET);

		seed(oracle.plain.bf_insns, oracle.plain.bf_len * sizeof(struct bpf_insn));
		oracle_free(&oracle);
		free(text);
	}
}
