/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What a filter can do to a packet at worst, known before it is published. */
#ifndef NPF_KMOD_BOUNDS_H
#define NPF_KMOD_BOUNDS_H

#include "vm/rules/program.h"
#include "vm/set_edit.h"

/* The work of one run, in instructions. Steps only lead forward, so each runs once at most. */
u64 npf_code_work(const struct npf_code *code);

/* The work of looking a packet up in all families, as the editor sees them. */
u64 npf_index_work(const struct npf_program *program);

/* Whether a lookup in the set stays as cheap as npf_code_work() takes it to be. */
bool npf_set_is_bounded(const struct npf_members *set);

/* The same for the buckets of a range that has just been added. */
bool npf_range_is_bounded(const struct npf_members *set, const struct npf_range *range);

#endif
