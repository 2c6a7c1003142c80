/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Named sets as plain arrays, and as the prefixes that libpcap can be told of. */
#ifndef TESTS_SUPPORT_MEMBERS_H
#define TESTS_SUPPORT_MEMBERS_H

#include "tests/support/packets.h"

#define PLAIN_SETS 2
#define PLAIN_MEMBERS 120

struct plain_set {
	uint32_t count;
	struct npf_member members[PLAIN_MEMBERS];
};

/* "a" and "b". */
extern const char *const set_names[PLAIN_SETS];
/* In bytes, by enum npf_member_kind. */
extern const uint32_t member_widths[4];

/* A value, a prefix or a range around one of the packets' values, so that they often overlap. */
struct npf_member random_member(struct rng *rng);
struct npf_member member_of(const char *text);

/* The member's place, or the count. */
uint32_t plain_find(const struct plain_set *set, const struct npf_member *member);

struct prefix {
	uint32_t width, bits;
	uint8_t bytes[16];
};

/* Call `fn` for prefixes that together cover the members of this width. */
void plain_prefixes(const struct plain_set *set, uint32_t width,
		    void (*fn)(void *context, const struct prefix *prefix), void *context);

/* npf_set_list() and npf_set_has() find just these members. */
void expect_members(struct npf_filter *filter, const char *name, const struct plain_set *set);

#endif
