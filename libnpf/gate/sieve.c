// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "libnpf/gate/sieve.h"

#include "libnpf/gate/sys.h"

#include <sys/mman.h>
#include <unistd.h>

#define MULTIPLIER 0x9e3779b97f4a7c15ull

enum {
	KEYS_PER_CELL = 16,
	/* Before Linux 6.0, a map's value has at most 4 MiB. */
	ORDER_MAX = 18,
	/* The top of a hash picks a cell, and the next two fields a bit of it each. */
	PROBES = 2,
	PROBE_BITS = 6,
};

static size_t table_size(u32 order)
{
	return sizeof(struct npf_sieve_table) + (sizeof(u64) << order);
}

static u32 probe_at(const struct npf_sieve *sieve, u32 probe)
{
	return 64 - sieve->order - PROBE_BITS * (probe + 1);
}

int npf_sieve_open(struct npf_sieve *sieve, u32 capacity)
{
	u32 order = 1;
	int map, err;

	while (order < ORDER_MAX && (u32)KEYS_PER_CELL << order < capacity)
		order++;
	map = npf_sys_map(BPF_MAP_TYPE_ARRAY, "npf_sieve", sizeof(u32), table_size(order), 1,
			  BPF_F_MMAPABLE);
	if (map < 0)
		return map;
	*sieve = (struct npf_sieve){ map, order, .counts = calloc(64, (size_t)1 << order) };
	sieve->table = mmap(NULL, table_size(order), PROT_READ | PROT_WRITE, MAP_SHARED, map, 0);
	if (sieve->table != MAP_FAILED && sieve->counts)
		return 0;
	err = sieve->counts ? -errno : -ENOMEM;
	npf_sieve_close(sieve);
	return err;
}

void npf_sieve_close(struct npf_sieve *sieve)
{
	if (sieve->table != MAP_FAILED)
		munmap(sieve->table, table_size(sieve->order));
	close(sieve->map);
	free(sieve->counts);
}

void npf_sieve_change(const struct npf_sieve *sieve, const u32 *key, u32 words, int change)
{
	u64 hash = 0, index, *cell;

	for (u32 i = 0; i < words; i++)
		hash = (hash + key[i]) * MULTIPLIER;
	index = hash >> (64 - sieve->order);
	cell = &sieve->table->cells[index];
	for (u32 i = 0; i < PROBES; i++) {
		u32 bit = hash >> probe_at(sieve, i) & 63;
		u8 *count = &sieve->counts[64 * index + bit];

		if (*count < UINT8_MAX)
			*count += change;
		npf_release(cell, *count ? *cell | 1ull << bit : *cell & ~(1ull << bit));
	}
}

void npf_sieve_test(const struct npf_sieve *sieve, struct npf_ebpf_function *f, int key, u32 words,
		    u32 absent)
{
	load_wide(f, R1, MULTIPLIER, 0);
	aluk(f, BPF_MOV, R2, 0);
	for (int i = 0; i < (int)words; i++) {
		load(f, BPF_W, R0, FP, key + 4 * i);
		alu(f, BPF_ADD, R2, R0);
		alu(f, BPF_MUL, R2, R1);
	}
	alu(f, BPF_MOV, R0, R2);
	aluk(f, BPF_RSH, R0, 64 - sieve->order);
	aluk(f, BPF_LSH, R0, 3);
	point_at_value(f, R1, sieve->map, offsetof(struct npf_sieve_table, cells));
	alu(f, BPF_ADD, R1, R0);
	load(f, BPF_DW, R1, R1, 0);
	aluk(f, BPF_MOV, R0, 1);
	for (u32 i = 0; i < PROBES; i++) {
		alu(f, BPF_MOV, R4, R2);
		aluk(f, BPF_RSH, R4, probe_at(sieve, i));
		aluk(f, BPF_AND, R4, 63);
		alu(f, BPF_MOV, R3, R1);
		alu(f, BPF_RSH, R3, R4);
		alu(f, BPF_AND, R0, R3);
	}
	branchk(f, BPF_JMP | BPF_JEQ, R0, 0, absent);
}

void npf_sieve_test_flag(const struct npf_sieve *sieve, struct npf_ebpf_function *f, u32 clear)
{
	point_at_value(f, R1, sieve->map, offsetof(struct npf_sieve_table, flag));
	load(f, BPF_DW, R0, R1, 0);
	branchk(f, BPF_JMP | BPF_JEQ, R0, 0, clear);
}
