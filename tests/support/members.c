// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "tests/support/members.h"

typedef unsigned __int128 wide;

const char *const set_names[PLAIN_SETS] = { "a", "b" };
const uint32_t member_widths[4] = { 4, 16, 2, 6 };

static wide number_of(const uint8_t *bytes, uint32_t width)
{
	wide number = 0;

	while (width--)
		number = number << 8 | *bytes++;
	return number;
}

static void put_number(uint8_t *bytes, uint32_t width, wide number)
{
	for (; width--; number >>= 8)
		bytes[width] = number;
}

static wide low_bits(uint32_t count)
{
	return count < 128 ? ((wide)1 << count) - 1 : ~(wide)0;
}

struct npf_member random_member(struct rng *rng)
{
	struct npf_member member = { .kind = rng_below(rng, ARRAY_SIZE(member_widths)) };
	uint32_t width = member_widths[member.kind], reach = PICK(rng, 2, 4, 4, 300);
	wide low, high, top = low_bits(8 * width);

	pool_member(one_in(rng, 2) ? pool_index(rng) : rng_below(rng, 64), width, member.low);
	low = high = number_of(member.low, width);
	if (one_in(rng, 3)) {
		wide rest = low_bits(rng_below(rng, one_in(rng, 4) ? 8 * width + 1 : 10));

		low &= ~rest;
		high |= rest;
	} else if (one_in(rng, 2)) {
		wide below = rng_below(rng, reach), above = rng_below(rng, reach);

		low -= below < low ? below : low;
		high += above < top - high ? above : top - high;
	}
	put_number(member.low, width, low);
	put_number(member.high, width, high);
	return member;
}

struct npf_member member_of(const char *text)
{
	struct npf_member member;

	assert_int_equal(npf_member_parse(text, &member, NULL), 0);
	return member;
}

static bool same_member(const struct npf_member *a, const struct npf_member *b)
{
	return a->kind == b->kind && !memcmp(a->low, b->low, member_widths[a->kind]) &&
	       !memcmp(a->high, b->high, member_widths[a->kind]);
}

uint32_t plain_find(const struct plain_set *set, const struct npf_member *member)
{
	uint32_t i = 0;

	while (i < set->count && !same_member(&set->members[i], member))
		i++;
	return i;
}

void plain_prefixes(const struct plain_set *set, uint32_t width,
		    void (*fn)(void *context, const struct prefix *prefix), void *context)
{
	for (const struct npf_member *m = set->members; m < set->members + set->count; m++) {
		wide low = number_of(m->low, width), high = number_of(m->high, width);

		for (bool more = member_widths[m->kind] == width; more; low++) {
			struct prefix prefix = { width };

			while (low & low_bits(8 * width - prefix.bits) ||
			       (low | low_bits(8 * width - prefix.bits)) > high)
				prefix.bits++;
			put_number(prefix.bytes, width, low);
			fn(context, &prefix);
			low |= low_bits(8 * width - prefix.bits);
			more = low < high;
		}
	}
}

void expect_members(struct npf_filter *filter, const char *name, const struct plain_set *set)
{
	struct plain_set listed = { set->count };

	assert_int_equal(npf_set_list(filter, name, listed.members, PLAIN_MEMBERS), set->count);
	for (uint32_t i = 0; i < set->count; i++) {
		assert_true(plain_find(&listed, &set->members[i]) < listed.count);
		assert_int_equal(npf_set_has(filter, name, &set->members[i]), 1);
	}
}
