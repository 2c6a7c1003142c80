// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* A list, which is also tried as one member. */
#include "tests/fuzz/filters.h"

#include <arpa/inet.h>

#define MEMBERS_MAX 64

static void expect_same(const struct npf_member *a, const struct npf_member *b)
{
	static const uint32_t widths[] = { 4, 16, 2, 6 };

	assert_int_equal(a->kind, b->kind);
	assert_memory_equal(a->low, b->low, widths[a->kind]);
	assert_memory_equal(a->high, b->high, widths[a->kind]);
	assert_true(memcmp(a->low, a->high, widths[a->kind]) <= 0);
}

static void expect_round_trip(const struct npf_member *member)
{
	char text[NPF_MEMBER_TEXT];
	struct npf_member again;

	assert_int_equal(npf_member_format(member, text), 0);
	if (npf_member_parse(text, &again, NULL))
		fail_msg("'%s' is written, but not read", text);
	expect_same(member, &again);
}

static uint32_t number_at(const uint8_t *bytes)
{
	return take(&(struct input){ bytes, 4 }, 4);
}

/* The set matches an IPv4 address if, and only if, one of its members covers it. */
static void expect_lookup(struct npf_filter *filter, const struct npf_member *members, int count,
			  uint32_t address)
{
	const uint32_t header[5] = { htonl(0x45000014), 0, 0, htonl(address) };
	bool covered = false;

	for (int i = 0; i < count; i++)
		covered |= members[i].kind == NPF_MEMBER_IPV4 &&
			   number_at(members[i].low) <= address &&
			   address <= number_at(members[i].high);
	assert_int_equal(npf_match(filter, NPF_LINK_RAW, header, 20, 20), covered);
}

static void check_members(struct npf_filter *filter)
{
	struct npf_member members[MEMBERS_MAX];
	int count = npf_set_list(filter, "blocked", members, MEMBERS_MAX);

	for (int i = 0; i < count && count <= MEMBERS_MAX; i++) {
		expect_round_trip(&members[i]);
		assert_int_equal(npf_set_has(filter, "blocked", &members[i]), 1);
		for (uint32_t out = 0; out < 2; out++) {
			expect_lookup(filter, members, count, number_at(members[i].low) - out);
			expect_lookup(filter, members, count, number_at(members[i].high) + out);
		}
	}
}

static void try_member(struct input input)
{
	char *text = strndup((const char *)input.data, input.size);
	struct npf_diag diag = { .size = sizeof(diag) };
	struct npf_member member;
	int err = npf_member_parse(text, &member, &diag);

	if (err)
		expect_refused(err, &diag);
	else
		expect_round_trip(&member);
	free(text);
}

void fuzz_one(struct input input)
{
	struct npf_filter *filter = filter_on(0, NPF_LINK_RAW, 0);
	const int before = npf_set_list(filter, "blocked", NULL, 0);
	struct npf_diag diag = { .size = sizeof(diag) };
	int ret = npf_set_load(filter, "blocked", file_with(input), &diag);

	if (ret < 0) {
		expect_refused(ret, &diag);
		assert_int_equal(npf_set_list(filter, "blocked", NULL, 0), before);
	} else {
		assert_int_equal(npf_rule_add(filter, "ip src @blocked", NULL, NULL, NULL), 0);
		check_members(filter);
	}
	npf_filter_free(filter);
	try_member(input);
}

static void seed_example(const char *text, size_t size)
{
	seed(text, size);
}

void fuzz_seeds(struct rng *rng)
{
	(void)rng;
	each_example("docs/rules.md", seed_example);
	seed_saved(
		"A title\nstart,end,note\n192.0.2.1,192.0.2.9,\"two\nlines\"\n10.0.0.0,10.0.0.255\n");
	seed_saved("192.0.2.1\n192.0.2.7\n10.0.0.0/8 ; a\n::1-::9\n80-88\n02:00:5e:00:00:00/24\n");
	seed_saved("name|dst_port\nweb|80\n");
}
