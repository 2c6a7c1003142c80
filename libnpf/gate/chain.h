/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * A gate's eBPF programs, which reach each other by tail calls.
 *
 *	entry -> a filter -> the next filter -> ... -> any stage
 *
 * Only the entry is attached. It is small and never changes, so no other program is charged to a
 * socket, and one store swaps a program for all of them. A tail call that fails passes the packet.
 *
 * A filter's program reads its slot's epoch before all else, and passes the packet if that is odd.
 * It reads it again before it rejects one, and passes it if it has changed. So what it found in
 * its maps, one lookup after another, was all from before a narrowing or all from after a widening.
 * A packet may have entered a program just before that was replaced, so the program also passes
 * it if the slot's serial number is past its own.
 */
#ifndef NPF_LIBNPF_GATE_CHAIN_H
#define NPF_LIBNPF_GATE_CHAIN_H

#include "libnpf/gate/stage.h"

enum {
	/* The stage, for each verdict of the filters. */
	NPF_SLOT_REJECTED,
	NPF_SLOT_KEPT,
	NPF_SLOT_FIRST,
	NPF_SLOTS = 128,
	NPF_NO_SLOT = NPF_SLOTS,
	/* The kernel stops a packet's tail calls at 33. */
	NPF_CHAIN_MAX = 28,
	/* The most maps that a program uses for the chain's sake. */
	NPF_CHAIN_MAPS = 5,
};

#define NPF_WHOLE (~0u)

/* Shared with the kernel. */
struct npf_chain_control {
	struct npf_chain_slot {
		u64 shapes; /* a bit for each that has keys in the index */
		u32 epoch;  /* below 2^31 */
		u32 serial; /* of its latest program */
	} slots[NPF_SLOTS];
	u32 head;
};

struct npf_chain {
	const struct npf_gate_opts *opts;
	struct npf_chain_control *control;
	int control_map, programs, counts, entry;
	int first_sockets; /* for XDP, by interface */
	int cpus;
	bool taken[NPF_SLOTS];
	u32 last_taken;
};

/* Close it even if this fails. */
int npf_chain_open(struct npf_chain *chain, const struct npf_gate_opts *opts);
void npf_chain_close(struct npf_chain *chain);

/* Returns the descriptor of the link. */
int npf_chain_link(const struct npf_chain *chain, int ifindex, u32 first_socket, bool *native);

/* Whether this thread may still load programs. */
bool npf_chain_may_load(const struct npf_chain *chain);

/* A slot that passes everything. The caller keeps fewer than NPF_SLOTS, and admits one thread. */
u32 npf_chain_take(struct npf_chain *chain);
void npf_chain_give(struct npf_chain *chain, u32 slot);

/* Start a new epoch, in which the slot's program is bypassed or not. */
void npf_chain_tick(const struct npf_chain *chain, u32 slot, bool bypass);

/* Load a function into a slot, and free it. */
int npf_chain_load(const struct npf_chain *chain, u32 slot, struct npf_ebpf_function *f, char *why,
		   size_t size);
int npf_chain_set_stage(const struct npf_chain *chain, struct npf_stage *stage, char *why,
			size_t size);

void npf_chain_count(const struct npf_chain *chain, struct npf_gate_counts *counts);

/* For a filter's program, with the context in CONTEXT. Point R1 at its struct npf_chain_slot. */
void npf_chain_point(const struct npf_chain *chain, struct npf_ebpf_function *f, u32 slot);
/* End with a packet that is kept, to `length` bytes. */
void npf_chain_keep(const struct npf_chain *chain, struct npf_ebpf_function *f, u32 length);
/* End with one that is left to the program in the slot `next`, if there is one. */
void npf_chain_reject(const struct npf_chain *chain, struct npf_ebpf_function *f, u32 next);

#endif
