// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "tests/fuzz/filters.h"

#include "tests/support/engines.h"

const struct packets *packets_for(uint32_t linktype)
{
	static struct packets made[256];
	struct packets *packets = made;
	struct rng rng = { linktype };

	while (packets->count && packets->linktype != linktype)
		assert_true(++packets < made + ARRAY_SIZE(made));
	if (!packets->count)
		*packets = packets_random(&rng, linktype, NPF_BATCH_MAX);
	return packets;
}

static void on_warning(void *context, const char *message)
{
	(void)context;
	assert_true(strlen(message));
}

struct npf_filter *filter_on(uint32_t engine, uint32_t linktype, uint32_t flags)
{
	struct npf_compile_opts opts = { sizeof(opts), linktype, NPF_FILTER_LINKTYPE | flags,
					 "scalar", on_warning };
	const char *const *vectors = test_engines() + 1;
	struct npf_member members[] = { { NPF_MEMBER_IPV4 }, { NPF_MEMBER_PORT } };
	struct npf_filter *filter;
	uint32_t count = 1;

	while (vectors[count])
		count++;
	if (engine)
		opts.engine = vectors[engine % count];
	assert_int_equal(npf_filter_new(&opts, &filter, NULL), 0);
	for (size_t i = 0; i < ARRAY_SIZE(members); i++) {
		pool_member(0, i ? 2 : 4, members[i].low);
		pool_member(0, i ? 2 : 4, members[i].high);
	}
	assert_int_equal(npf_set_assign(filter, "blocked", members, ARRAY_SIZE(members), NULL), 0);
	return filter;
}

uint64_t kept_by(struct npf_filter *filter, const struct packets *packets)
{
	const struct npf_batch batch = packets_batch(packets, 0, NPF_BATCH_MAX);
	uint64_t kept;

	assert_int_equal(npf_match_batch(filter, &batch, &kept), 0);
	return kept;
}

uint64_t kept_by_classic(const struct bpf_program *program, const struct packets *packets)
{
	uint64_t kept = 0;

	for (uint32_t i = 0; i < packets->count; i++)
		kept |= (uint64_t)bpf_accepts(program, &packets->at[i]) << i;
	return kept;
}

struct bpf_program classic_or_none(struct npf_filter *filter, uint32_t linktype)
{
	static struct npf_bpf_insn insns[NPF_BPF_MAX];
	struct npf_diag diag = { .size = sizeof(diag) };
	int count = npf_filter_bpf(filter, linktype, insns, NPF_BPF_MAX, &diag);

	if (count == -ENOTSUP || count == -E2BIG) {
		expect_refused(count, &diag);
		return (struct bpf_program){ 0 };
	}
	assert_in_range(count, 1, NPF_BPF_MAX);
	assert_true(bpf_validate((struct bpf_insn *)insns, count));
	return (struct bpf_program){ count, (struct bpf_insn *)insns };
}
