/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * A Bloom filter that a program tests with no call, and with one load from a small table. It
 * spares most packets the lookup in a hash map, which waits for memory several times.
 */
#ifndef NPF_LIBNPF_GATE_SIEVE_H
#define NPF_LIBNPF_GATE_SIEVE_H

#include "compiler/backend/ebpf/asm.h"

struct npf_sieve {
	int map;
	u32 order; /* it has 2^order cells */
	struct npf_sieve_table {
		u64 flag; /* for its owner to set */
		u64 cells[];
	} * table;  /* shared with the kernel */
	u8 *counts; /* of the keys that have set each bit; one that reaches its most stays there */
};

int npf_sieve_open(struct npf_sieve *sieve, u32 capacity);
void npf_sieve_close(struct npf_sieve *sieve);

/* Count a key in, or with a `change` of -1 out. */
void npf_sieve_change(const struct npf_sieve *sieve, const u32 *key, u32 words, int change);

/* Add code that goes to `absent` for most keys that are not there. The key is on the stack. */
void npf_sieve_test(const struct npf_sieve *sieve, struct npf_ebpf_function *f, int key, u32 words,
		    u32 absent);
void npf_sieve_test_flag(const struct npf_sieve *sieve, struct npf_ebpf_function *f, u32 clear);

#endif
