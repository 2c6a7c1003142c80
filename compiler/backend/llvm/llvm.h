/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The LLVM back end: a list of rules in, the text of an IR module out. It needs no LLVM.
 *
 * The module has two functions, made by one generator for one lane and for many. Each runs the
 * rules on every lane under a mask, with branches only around costly parts. A packet that is very
 * short, or cut between the fields of one test, is left to the caller as "unsure".
 */
#ifndef NPF_COMPILER_BACKEND_LLVM_LLVM_H
#define NPF_COMPILER_BACKEND_LLVM_LLVM_H

#include "vm/engine.h"

#include <stdio.h>

#define NPF_LLVM_RULES 64
#define NPF_LLVM_SETS 64

struct npf_llvm_hooks;

/*
 * The function "one" gives the number of the first rule that matches, from 1, or 0. With the
 * generation NPF_NEWEST, which suits only a plan with no sets, it gives 1 if the packet is kept.
 */
typedef int npf_llvm_one_fn(const struct npf_llvm_hooks *hooks, u64 generation, const u8 *data,
			    u32 caplen, u32 len);

/*
 * The function "batch" stores a mask for each rule, and returns the unsure packets, whose bits in
 * those masks mean nothing. Unless `each` is 1, a packet matches only its first rule.
 */
typedef u64 npf_llvm_batch_fn(const struct npf_llvm_hooks *hooks, u64 generation,
			      const u8 *const *data, const u32 *caplen, const u32 *len, u64 live,
			      u64 *hits, u32 each);

/*
 * Those of `live` whose key, on any side, is in the plan's set of this number. Each side has
 * NPF_KEY_WORDS columns of keys, as high as the function has lanes.
 */
typedef u64 npf_llvm_probe_fn(const struct npf_llvm_hooks *hooks, u64 generation, u32 set,
			      const u32 *keys, u32 sides, u64 live);

/* What native code calls. */
struct npf_llvm_hooks {
	npf_llvm_one_fn *unsure; /* gives the result of "one" */
	npf_llvm_probe_fn *probe_one, *probe_batch;
};

/* What goes into a module. Start with the first two members set, and the rest 0. */
struct npf_llvm_plan {
	u32 network; /* as in struct npf_program */
	u32 lanes;   /* words in one of the processor's vectors: 8 or 16 */
	u32 cost, step_count, rule_count, set_count;
	const struct npf_rule *rules[NPF_LLVM_RULES];
	const struct npf_members *sets[NPF_LLVM_SETS]; /* those that stay data */
};

/*
 * Append a rule, or else change nothing: -E2BIG if the module would take too long to compile, and
 * -ENOTSUP for a test that has no translation, whose step goes to `step`.
 */
int npf_llvm_add(struct npf_llvm_plan *plan, const struct npf_rule *rule, u32 *step);

/*
 * Tables are probed for a whole batch at once, so that their cache misses overlap. Without mask
 * registers LLVM's code for so many lanes is slower than the vector engine, so "batch" is then
 * unsure of every packet.
 */
static inline bool npf_llvm_takes_batches(const struct npf_llvm_plan *plan)
{
	return !plan->set_count || plan->lanes == 16;
}

void npf_llvm_write(const struct npf_llvm_plan *plan, FILE *out);

#endif
