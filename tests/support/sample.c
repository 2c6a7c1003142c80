// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "tests/support/sample.h"

#include <arpa/inet.h>
#include <stdio.h>

static uint8_t frames[NPF_BATCH_MAX][SAMPLE_LENGTH];

static __attribute__((constructor)) void make_frames(void)
{
	static const uint8_t model[SAMPLE_LENGTH] = {
		[12] = 8, [14] = 0x45, [23] = 6,  [26] = 10,   [30] = 192,
		[32] = 2, [33] = 1,    [35] = 80, [46] = 0x50,
	};

	for (uint32_t lane = 0; lane < NPF_BATCH_MAX; lane++) {
		memcpy(frames[lane], model, sizeof(model));
		frames[lane][29] = lane;
		frames[lane][36] = SAMPLE_PORT(lane) >> 8;
		frames[lane][37] = SAMPLE_PORT(lane);
	}
}

struct npf_batch sample_batch(uint32_t linktype)
{
	struct npf_batch batch = { NPF_BATCH_MAX, linktype };
	uint32_t skip = linktype == NPF_LINK_ETHERNET ? 0 : 14;

	for (uint32_t lane = 0; lane < NPF_BATCH_MAX; lane++) {
		batch.data[lane] = frames[lane] + skip;
		batch.caplen[lane] = batch.len[lane] = SAMPLE_LENGTH - skip;
	}
	return batch;
}

struct npf_filter *sample_filter(const char *engine)
{
	struct npf_compile_opts opts = { sizeof(opts), NPF_LINK_ETHERNET, NPF_FILTER_COUNTERS,
					 engine };
	struct npf_filter *filter;

	assert_ok(npf_filter_new(&opts, &filter, NULL));
	return filter;
}

npf_rule_t add_rule(struct npf_filter *filter, const char *format, ...)
{
	struct npf_diag diag = { sizeof(diag) };
	npf_rule_t rule = 0;
	char text[200];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	if (npf_rule_add(filter, text, NULL, &rule, &diag))
		fail_msg("%s: %s", text, diag.message);
	return rule;
}

int host_pass(struct npf_filter *filter, uint32_t host, npf_rule_t *pass)
{
	const struct npf_test *tests[] = {
		TEST_OF((.op = NPF_OP_ETHER_TYPE), 0x0800),
		TEST_OF((.op = NPF_OP_IP_PROTO), 6),
		TEST_OF((.op = NPF_OP_IP_HOST, .flags = NPF_TEST_SRC), host),
	};
	int err = npf_pass_new(filter, NPF_LINK_ETHERNET, NULL, pass, NULL);

	for (uint32_t i = 0; i < ARRAY_SIZE(tests) && !err; i++)
		err = npf_pass_select(filter, *pass, i, tests[i], NULL);
	return err;
}

int host_duplicate(struct npf_filter *filter, npf_rule_t original, uint32_t host, npf_rule_t *pass)
{
	int err = npf_pass_duplicate(filter, original, NULL, pass, NULL);

	return err ? err : npf_pass_poke(filter, *pass, HOST_TEST, 0, host, NULL);
}

struct npf_member host_member(uint32_t low, uint32_t high)
{
	struct npf_member member = { NPF_MEMBER_IPV4 };

	memcpy(member.low, &(uint32_t){ htonl(low) }, 4);
	memcpy(member.high, &(uint32_t){ htonl(high) }, 4);
	return member;
}

uint64_t kept_lanes(struct npf_filter *filter)
{
	struct npf_batch batch = sample_batch(NPF_LINK_ETHERNET);
	uint64_t kept;

	assert_ok(npf_match_batch(filter, &batch, &kept));
	return kept;
}

const char *emitted(struct npf_filter *filter, const char *form)
{
	static char text[1 << 20];
	FILE *out = fmemopen(text, sizeof(text), "w");

	assert_ok(npf_filter_emit(filter, NPF_LINK_ETHERNET, form, out, NULL));
	assert_ok(fclose(out));
	return text;
}

uint32_t occurrences(const char *text, const char *part)
{
	const char *end = text + strlen(text);
	uint32_t count = 0;

	for (; text < end; text++)
		count += *text == *part && !strncmp(text, part, strlen(part));
	return count;
}
