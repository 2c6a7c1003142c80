/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The keys by which the index finds a rule.
 *
 * A key says that some fields have some values. Every packet that matches a rule has one of the
 * rule's keys, so a packet that has none need not be tried against it.
 */
#ifndef NPF_VM_RULES_KEYS_H
#define NPF_VM_RULES_KEYS_H

#include "vm/tree.h"

enum {
	NPF_KEYS_MAX = 16,
	NPF_PARTS_MAX = 13,  /* an IPv6 session's fields, and two to spare */
	NPF_EITHERS_MAX = 2, /* each doubles the lookups per packet */
	NPF_KEYED_STEPS = 64,
};

/* Which of a field, and the one of the same size that follows it, gives a part its value. */
enum npf_pick {
	NPF_PICK_FIRST,
	NPF_PICK_LOWER, /* with HIGHER, finds a pair of ends in either direction by one lookup */
	NPF_PICK_HIGHER,
	NPF_PICK_EITHER,
};

struct npf_part {
	struct npf_field field;
	u32 mask;
	u32 pick;
};

/* The fields of a key. */
struct npf_shape {
	/* Unless the mask is 0, only packets of one network protocol are looked up. */
	u32 protocol_mask, protocol;
	u32 count;
	u32 eithers; /* these parts come last */
	struct npf_part parts[NPF_PARTS_MAX];
};

struct npf_key {
	struct npf_shape shape;
	u32 words[NPF_PARTS_MAX];
	bool exact; /* a packet that has the key matches, with no further test */
};

/* The result of npf_keys_find(), and its working memory. */
struct npf_keys {
	u32 count;
	struct npf_key keys[NPF_KEYS_MAX];
	struct npf_key path;
	struct npf_turn {
		u32 target;
		u16 choice, parts;
	} turns[NPF_KEYED_STEPS + 1];
};

/* Find the keys of some code, or none if the index cannot hold it. `selector` names protocols. */
void npf_keys_find(struct npf_keys *keys, const struct npf_code *code, struct npf_field selector);

NPF_INLINE bool npf_shape_equal(const struct npf_shape *a, const struct npf_shape *b)
{
	return a->count == b->count && a->protocol == b->protocol &&
	       a->protocol_mask == b->protocol_mask &&
	       !memcmp(a->parts, b->parts, a->count * sizeof(*a->parts));
}

/* Gives `count` for a shape that is not among them. */
NPF_INLINE u32 npf_shape_find(const struct npf_shape *shapes, u32 count,
			      const struct npf_shape *shape)
{
	u32 i = 0;

	while (i < count && !npf_shape_equal(&shapes[i], shape))
		i++;
	return i;
}

#endif
