/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What a gate needs to know about a rule's tests. */
#ifndef NPF_LIBNPF_GATE_FACTS_H
#define NPF_LIBNPF_GATE_FACTS_H

#include "vm/tree.h"

/* What a program is written for. */
struct npf_sight {
	bool deep;
	bool flows; /* it may use only what is the same for each packet of a stream */
};

/* Whether it can tell these bits of a field, and the outcome of this test. */
bool npf_can_see(struct npf_sight sight, struct npf_field field, u32 mask);
bool npf_can_decide(struct npf_sight sight, const struct npf_insn *insn);

/* For each slot of a tree, the outcome that helps it match. The caller frees it. */
bool *npf_helpful_outcomes(const struct npf_tree *tree);

/* If so, no outcome is known to help. */
bool npf_tree_jumps(const struct npf_tree *tree);

/* Whether the header walk goes on past an IP header that names this protocol, ports aside. */
bool npf_walk_goes_on(u32 protocol);

#endif
