/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* A short list as ranges, for code that compares with them and probes no table. */
#ifndef NPF_COMPILER_BACKEND_RUNS_H
#define NPF_COMPILER_BACKEND_RUNS_H

#include "vm/insn.h"
#include "vm/set.h"

/*
 * Sort the members of an ordered set with keys of one word, and join those that touch. `runs` needs
 * room for every member. Returns how many runs they make.
 */
u32 npf_list_runs(const struct npf_members *set, struct npf_operand *runs);

#endif
