/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The Pass tree, which defines a rule's verdict, and the code that engines derive from it.
 *
 * A tree is a flat array in source order: a group is followed by the slots that it owns. Tests
 * run in that order, each group stops at the test that decides it, and a test that faults (a load
 * past the captured bytes, a zero divisor) rejects the packet whatever surrounds it.
 * A STORE is the only test with an effect: it sets a base, for the tests that run after it.
 * A rule made from classic BPF also has JUMPs, so what runs a rule follows its steps.
 */
#ifndef NPF_VM_TREE_H
#define NPF_VM_TREE_H

#include "vm/insn.h"
#include "vm/set.h"

/* Groups within groups. */
#define NPF_TREE_DEPTH 1200

/* Masks in use at once. Only JUMPs need more than a tree is deep, and 4,096 of BPF's need fewer. */
#define NPF_MASKS 2048

struct npf_tree {
	const struct npf_insn *insns; /* the first is the root */
	struct npf_members *const *sets;
	u32 count, set_count;
};

/* Targets that end a rule. They are also the numbers of their masks. */
enum {
	NPF_REJECT,
	NPF_ACCEPT,
	NPF_FIRST_STEP,
};

/*
 * One test, with the tree's groups and negations resolved into where each outcome leads: always
 * forward, so no engine needs a stack. The vector engine keeps the packets that are on their way
 * to a step in a numbered mask; numbers are reused, so there are no more than NPF_MASKS.
 */
struct npf_step {
	const struct npf_insn *insn;
	u32 next[2];  /* by outcome: a step's index plus NPF_FIRST_STEP, or an end */
	u16 mask;     /* holds the packets that reach this step */
	u16 masks[2]; /* receive them, by outcome */
};

/* Never changes once built. */
struct npf_code {
	struct npf_tree tree;
	u32 entry; /* a target, as in `next` */
	u32 step_count;
	u32 mask_count;
	u32 bases; /* a bit for each base that the tree reads or sets */
	struct npf_step steps[];
};

/* Check a tree and copy it into code, which becomes a holder of its sets. */
int npf_code_new(const struct npf_tree *tree, struct npf_code **code);
void npf_code_free(struct npf_code *code);

/* The code loads no byte at this offset or past it. ~0 if only a packet can tell. */
u32 npf_code_reach(const struct npf_code *code);

#endif
