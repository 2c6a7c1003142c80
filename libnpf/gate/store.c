// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "libnpf/gate/store.h"

#include "libnpf/gate/sys.h"

#include <unistd.h>

/* The hash map's buckets take 16 bytes for each, used or not. */
#define CAPACITY_MAX (1u << 24)

int npf_store_open(struct npf_store *store, u32 bits, u32 value_size, u32 capacity)
{
	u32 words = (bits + 31) / 32;
	int hash, trie;

	hash = npf_sys_map(BPF_MAP_TYPE_HASH, "npf_keys", 4 * words, value_size,
			   capacity < CAPACITY_MAX ? capacity : CAPACITY_MAX, BPF_F_NO_PREALLOC);
	if (hash < 0)
		return hash;
	trie = npf_sys_map(BPF_MAP_TYPE_LPM_TRIE, "npf_prefixes", 4 + 4 * words, value_size,
			   INT32_MAX, BPF_F_NO_PREALLOC);
	if (trie < 0) {
		close(hash);
		return trie;
	}
	*store = (struct npf_store){ hash, trie, words, bits };
	return 0;
}

void npf_store_close(struct npf_store *store)
{
	if (!store->words)
		return;
	close(store->hash);
	close(store->trie);
	*store = (struct npf_store){ 0 };
}

int npf_store_find(const struct npf_store *store, const struct npf_store_key *key, void *value)
{
	if (!npf_sys_lookup(store->hash, key->words, value))
		return store->hash;
	return store->spilt && !npf_sys_lookup(store->trie, key, value) ? store->trie : -ENOENT;
}

int npf_store_add(struct npf_store *store, const struct npf_store_key *key, const void *value)
{
	if (key->bits == store->bits) {
		if (!npf_sys_update(store->hash, key->words, value, BPF_ANY))
			return 0;
		store->spilt = true;
	}
	return npf_sys_update(store->trie, key, value, BPF_ANY);
}

static int erase(int map, const void *key)
{
	int err = npf_sys_delete(map, key);

	return err == -ENOENT ? 0 : err;
}

int npf_store_remove(const struct npf_store *store, const struct npf_store_key *key)
{
	bool whole = key->bits == store->bits;
	int err = whole ? erase(store->hash, key->words) : 0;

	return err || (whole && !store->spilt) ? err : erase(store->trie, key);
}

static void ask(struct npf_ebpf_function *f, int map, int key, u32 found)
{
	load_map(f, R1, map);
	point_at_stack(f, R2, key);
	call_helper(f, BPF_FUNC_map_lookup_elem);
	branchk(f, BPF_JMP | BPF_JNE, R0, 0, found);
}

void npf_store_look_up(const struct npf_store *store, struct npf_ebpf_function *f, u32 found)
{
	ask(f, store->hash, STORE_WORDS, found);
	storek(f, BPF_W, FP, TERMS, store->bits);
	ask(f, store->trie, TERMS, found);
}
