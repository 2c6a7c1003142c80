/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Keys and prefixes in the kernel. Whole keys go into a hash map, whose size is fixed. Prefixes,
 * and keys that the hash map has no room for, go into a trie, which is slower but never full.
 * A sieve stands before the hash map, and its flag says whether the trie has ever had an entry.
 */
#ifndef NPF_LIBNPF_GATE_STORE_H
#define NPF_LIBNPF_GATE_STORE_H

#include "compiler/backend/ebpf/frame.h"
#include "libnpf/gate/sieve.h"

/* As the trie takes it. A prefix's words are big-endian. */
struct npf_store_key {
	u32 bits;
	u32 words[1 + NPF_PARTS_MAX];
};

/* Where a program builds the words of a key, on its stack. */
enum {
	STORE_WORDS = TERMS + (int)offsetof(struct npf_store_key, words),
};

/* Zeroed until it is opened. */
struct npf_store {
	int hash, trie;
	u32 words, bits; /* of a whole key */
	u64 added;	 /* calls of npf_store_add() */
	bool spilt;
	struct npf_sieve sieve;
};

int npf_store_open(struct npf_store *store, u32 bits, u32 value_size, u32 capacity);
void npf_store_close(struct npf_store *store);

/* The map that has this whole key, or -ENOENT. Only for a store that holds no prefixes. */
int npf_store_find(const struct npf_store *store, const struct npf_store_key *key, void *value);
/* Whether a lookup finds every key that this one stands for. */
bool npf_store_covers(const struct npf_store *store, const struct npf_store_key *key, void *value);
/* A key that is there already may keep its value. */
int npf_store_add(struct npf_store *store, const struct npf_store_key *key, const void *value);
int npf_store_remove(const struct npf_store *store, const struct npf_store_key *key);

/*
 * Add code that goes to `found`, with R0 at the value, if the store covers the key. It uses two
 * maps, or with `sift` three.
 */
void npf_store_look_up(const struct npf_store *store, struct npf_ebpf_function *f, bool sift,
		       u32 found);

#endif
