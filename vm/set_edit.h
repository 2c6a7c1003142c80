/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Changing a named set. Values are keys of the set's width, as in vm/set.h. */
#ifndef NPF_VM_SET_EDIT_H
#define NPF_VM_SET_EDIT_H

#include "vm/set.h"

/* A member: the keys from `low` to `high`, with unused bits 0. */
struct npf_range {
	u32 low[NPF_KEY_WORDS], high[NPF_KEY_WORDS];
};

/* Whether the range is one prefix, which then goes to `prefix`. */
bool npf_range_is_prefix(const struct npf_range *range, u32 width, struct npf_prefix *prefix);

/* How many prefixes npf_prefix_next() takes off a range that is not one. */
u32 npf_range_pieces(const struct npf_range *range, u32 width);

/* These return 1 if the set has changed, and otherwise 0. After -ENOMEM, abort the edit. */
int npf_members_add(struct npf_clock *clock, struct npf_members *set,
		    const struct npf_range *range);
int npf_members_remove(struct npf_clock *clock, struct npf_members *set,
		       const struct npf_range *range);

bool npf_members_have(const struct npf_set_state *state, u32 width, const struct npf_range *range,
		      u64 generation);

/* Call `visit` for each member until it returns false, and return what it last did. */
bool npf_members_visit(const struct npf_set_state *state, u32 width, u64 generation,
		       bool (*visit)(void *context, const struct npf_range *range), void *context);

/* Add to a state that no reader can reach yet. */
int npf_state_add(struct npf_set_state *state, u32 width, const struct npf_range *range);

/* Replace all that a set holds. It takes over the state's tables, even if this fails. */
int npf_members_replace(struct npf_clock *clock, struct npf_members *set,
			struct npf_set_state *state);

#endif
