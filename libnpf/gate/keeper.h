/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * A keeper makes the kernel follow one filter's commits.
 *
 * A change that needs a new program first lets everything pass. The program follows at once, unless
 * the last one was loaded just now: then a thread loads it a little later, for all edits meanwhile.
 */
#ifndef NPF_LIBNPF_GATE_KEEPER_H
#define NPF_LIBNPF_GATE_KEEPER_H

#include "libnpf/gate/chain.h"
#include "libnpf/gate/classic.h"

struct npf_keeper;

/* What a gate shares with its keepers. */
struct npf_gate_base {
	struct npf_gate_opts opts;
	enum npf_gate_level level; /* says which of the next two is in use */
	struct npf_chain chain;
	struct npf_classic classic;
	u32 failing; /* keepers that pass everything for want of a program */
	bool warned;
};

struct npf_keeper_opts {
	struct npf_filter *filter;
	u32 slot, next; /* in the chain */
	bool flows, alone;
};

/* Say why everything passes, unless that has been said before. */
void npf_gate_give_up(struct npf_gate_base *base, const char *why);

/* Fails only with -ENOMEM. */
int npf_keeper_new(struct npf_gate_base *base, const struct npf_keeper_opts *opts,
		   struct npf_keeper **made);

/* Load a program that is due, now. */
void npf_keeper_settle(struct npf_keeper *keeper);

/* The slot stays as it is, and classic BPF too unless `widen`. */
void npf_keeper_free(struct npf_keeper *keeper, bool widen);

#endif
