// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "libnpf/gate/store.h"

#include "libnpf/gate/sys.h"

#include <unistd.h>

/* The hash map's buckets take 16 bytes for each, used or not. */
#define CAPACITY_MAX (1u << 24)

int npf_store_open(struct npf_store *store, u32 bits, u32 value_size, u32 capacity)
{
	u32 words = (bits + 31) / 32;
	struct npf_sieve sieve;
	int hash, trie, err;

	hash = npf_sys_map(BPF_MAP_TYPE_HASH, "npf_keys", 4 * words, value_size,
			   capacity < CAPACITY_MAX ? capacity : CAPACITY_MAX, BPF_F_NO_PREALLOC);
	if (hash < 0)
		return hash;
	trie = npf_sys_map(BPF_MAP_TYPE_LPM_TRIE, "npf_prefixes", 4 + 4 * words, value_size,
			   INT32_MAX, BPF_F_NO_PREALLOC);
	err = trie < 0 ? trie : npf_sieve_open(&sieve, capacity);
	if (err) {
		close(hash);
		if (trie >= 0)
			close(trie);
		return err;
	}
	*store = (struct npf_store){ hash, trie, words, bits, .sieve = sieve };
	return 0;
}

void npf_store_close(struct npf_store *store)
{
	if (!store->words)
		return;
	close(store->hash);
	close(store->trie);
	npf_sieve_close(&store->sieve);
	*store = (struct npf_store){ 0 };
}

int npf_store_find(const struct npf_store *store, const struct npf_store_key *key, void *value)
{
	if (!npf_sys_lookup(store->hash, key->words, value))
		return store->hash;
	return store->spilt && !npf_sys_lookup(store->trie, key, value) ? store->trie : -ENOENT;
}

bool npf_store_covers(const struct npf_store *store, const struct npf_store_key *key, void *value)
{
	return (key->bits == store->bits && !npf_sys_lookup(store->hash, key->words, value)) ||
	       (store->sieve.table->flag && !npf_sys_lookup(store->trie, key, value));
}

int npf_store_add(struct npf_store *store, const struct npf_store_key *key, const void *value)
{
	store->added++;
	if (key->bits == store->bits) {
		int err = npf_sys_update(store->hash, key->words, value, BPF_NOEXIST);

		if (!err)
			npf_sieve_change(&store->sieve, key->words, store->words, 1);
		if (!err || err == -EEXIST)
			return 0;
		store->spilt = true;
	}
	npf_release(&store->sieve.table->flag, 1);
	return npf_sys_update(store->trie, key, value, BPF_ANY);
}

int npf_store_remove(const struct npf_store *store, const struct npf_store_key *key)
{
	bool whole = key->bits == store->bits;
	int err = whole ? npf_sys_delete(store->hash, key->words) : -ENOENT;

	if (!err)
		npf_sieve_change(&store->sieve, key->words, store->words, -1);
	if ((!err || err == -ENOENT) && (!whole || store->spilt))
		err = npf_sys_delete(store->trie, key);
	return err == -ENOENT ? 0 : err;
}

static void ask(struct npf_ebpf_function *f, int map, int key, u32 found)
{
	load_map(f, R1, map);
	point_at_stack(f, R2, key);
	call_helper(f, BPF_FUNC_map_lookup_elem);
	branchk(f, BPF_JMP | BPF_JNE, R0, 0, found);
}

void npf_store_look_up(const struct npf_store *store, struct npf_ebpf_function *f, bool sift,
		       u32 found)
{
	u32 trie = npf_ebpf_labels(f, 2), done = trie + 1;

	if (sift)
		npf_sieve_test(&store->sieve, f, STORE_WORDS, store->words, trie);
	ask(f, store->hash, STORE_WORDS, found);
	npf_ebpf_place(f, trie);
	if (sift)
		npf_sieve_test_flag(&store->sieve, f, done);
	storek(f, BPF_W, FP, TERMS, store->bits);
	ask(f, store->trie, TERMS, found);
	npf_ebpf_place(f, done);
}
