// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * The functions by which a program reads an image. They are global ones, so the verifier checks
 * each once however often it is called. Both kinds are
 *
 *	u64 f(u64 control_word, u64 tag, u32 (*key)[words], u64 best)
 *
 * and return the lowest of `best` and the values that they find. FIND looks up one key. COVER
 * takes the tag of a table's empty prefix, and looks up each of the table's levels.
 *
 * Every address that they load from is computed from the control word, which orders those loads
 * after that of the word on any processor.
 */
#include "compiler/backend/ebpf/ebpf.h"

#include <stddef.h>

#define ENTRY(member) offsetof(struct npf_ebpf_entry, member)

enum {
	/* Registers. */
	IMAGE = R6, /* the map, or NULL for the built-in image */
	KEY = R7,
	OFFSET = R8,
	TURNS = R9,
	/* The stack. */
	WORD = -8,
	TAG = -16,
	BEST = -24,
	INDEX = -32, /* into a map */
	PREFIX = -32,
};

/* Look up the index in R1 in the map in R2. */
static void look_up(struct npf_ebpf_function *f)
{
	store(f, BPF_W, FP, INDEX, R1);
	alu(f, BPF_MOV, R1, R2);
	point_at_stack(f, R2, INDEX);
	call_helper(f, BPF_FUNC_map_lookup_elem);
}

/* Save the arguments and find the image. */
static void enter(struct npf_ebpf_function *f, u32 none)
{
	store(f, BPF_DW, FP, WORD, R1);
	store(f, BPF_DW, FP, TAG, R2);
	store(f, BPF_DW, FP, BEST, R4);
	branchk(f, BPF_JMP | BPF_JEQ, R3, 0, none);
	alu(f, BPF_MOV, KEY, R3);
	aluk(f, BPF_AND, R1, NPF_EBPF_SLOT_MASK);
	load_wide(f, R2, 0, NPF_EBPF_IMAGES);
	look_up(f);
	alu(f, BPF_MOV, IMAGE, R0);
}

/* Point R0 at `size` bytes at OFFSET in the image. */
static void fetch(struct npf_ebpf_function *f, u32 builtin_size, u32 size, u32 none)
{
	u32 builtin = npf_ebpf_labels(f, 2), done = builtin + 1;

	branchk(f, BPF_JMP | BPF_JEQ, IMAGE, 0, builtin);
	alu(f, BPF_MOV, R1, OFFSET);
	aluk(f, BPF_RSH, R1, NPF_EBPF_PAGE_BITS);
	alu(f, BPF_MOV, R2, IMAGE);
	look_up(f);
	branchk(f, BPF_JMP | BPF_JEQ, R0, 0, none);
	aluk(f, BPF_AND, OFFSET, NPF_EBPF_PAGE - 1);
	branchk(f, BPF_JMP | BPF_JGT, OFFSET, NPF_EBPF_PAGE - size, none);
	alu(f, BPF_ADD, R0, OFFSET);
	jump(f, done);
	npf_ebpf_place(f, builtin);
	branchk(f, BPF_JMP | BPF_JGT, OFFSET, builtin_size - size, none);
	load_wide(f, R0, 0, NPF_EBPF_BUILTIN);
	alu(f, BPF_ADD, R0, OFFSET);
	npf_ebpf_place(f, done);
}

/* Set OFFSET to that of the key's head, as head_of() in image.c does. */
static void hash(struct npf_ebpf_function *f, u32 words, u32 tables)
{
	load(f, BPF_DW, R4, FP, WORD);
	load(f, BPF_DW, OFFSET, FP, TAG);
	aluk(f, BPF_LSH, OFFSET, 32);
	alu(f, BPF_MOV, R1, R4);
	aluk(f, BPF_RSH, R1, 32);
	alu(f, BPF_OR, OFFSET, R1);
	load_wide(f, R3, NPF_EBPF_MULTIPLIER, 0);
	for (u32 i = 0; i < words; i++) {
		load(f, BPF_W, R1, KEY, 4 * i);
		alu(f, BPF_XOR, OFFSET, R1);
		alu(f, BPF_MUL, OFFSET, R3);
		alu(f, BPF_MOV, R1, OFFSET);
		aluk(f, BPF_RSH, R1, 32);
		alu(f, BPF_XOR, OFFSET, R1);
	}
	alu(f, BPF_MUL, OFFSET, R3);
	aluk(f, BPF_RSH, R4, NPF_EBPF_SHIFT_AT);
	aluk(f, BPF_AND, R4, 63);
	alu(f, BPF_RSH, OFFSET, R4);
	aluk(f, BPF_LSH, OFFSET, 2);
	aluk(f, BPF_ADD, OFFSET, tables * NPF_EBPF_TABLE_SIZE);
}

/* Go on if the entry at R0 has the key, and is alive. */
static void compare(struct npf_ebpf_function *f, u32 words, u32 other)
{
	load(f, BPF_W, R1, R0, ENTRY(tag));
	load(f, BPF_DW, R2, FP, TAG);
	alu32(f, BPF_XOR, R1, R2);
	for (u32 i = 0; i < words; i++) {
		load(f, BPF_W, R2, R0, ENTRY(key) + 4 * i);
		load(f, BPF_W, R3, KEY, 4 * i);
		alu32(f, BPF_XOR, R2, R3);
		alu32(f, BPF_OR, R1, R2);
	}
	branchk(f, BPF_JMP32 | BPF_JNE, R1, 0, other);
	load(f, BPF_DW, R1, FP, WORD);
	alu32k(f, BPF_RSH, R1, NPF_EBPF_GENERATION_AT);
	load(f, BPF_W, R2, R0, ENTRY(born));
	branch(f, BPF_JMP32 | BPF_JGT, R2, R1, other);
	load(f, BPF_W, R2, R0, ENTRY(died));
	branch(f, BPF_JMP32 | BPF_JLE, R2, R1, other);
}

static void find(struct npf_ebpf_function *f, u32 words, u32 tables, u32 builtin_size)
{
	u32 none = npf_ebpf_labels(f, 2), next = none + 1;

	enter(f, none);
	hash(f, words, tables);
	fetch(f, builtin_size, sizeof(u32), none);
	aluk(f, BPF_MOV, TURNS, 0);
	npf_ebpf_place(f, next);
	_Static_assert(!ENTRY(next), "a head is read like an entry");
	load(f, BPF_W, OFFSET, R0, 0);
	branchk(f, BPF_JMP | BPF_JEQ, OFFSET, 0, none);
	branchk(f, BPF_JMP | BPF_JEQ, TURNS, NPF_EBPF_CHAIN, none);
	aluk(f, BPF_ADD, TURNS, 1);
	fetch(f, builtin_size, ENTRY(key) + 4 * words, none);
	compare(f, words, next);
	load(f, BPF_W, R1, R0, ENTRY(high));
	load(f, BPF_W, R0, R0, ENTRY(low));
	aluk(f, BPF_LSH, R1, 32);
	alu(f, BPF_OR, R0, R1);
	load(f, BPF_DW, R1, FP, BEST);
	branch(f, BPF_JMP | BPF_JGT, R0, R1, none);
	leave(f);
	npf_ebpf_place(f, none);
	load(f, BPF_DW, R0, FP, BEST);
	leave(f);
}

/* Cut the key to the level in R5, and add the level's length to R2. */
static void cut_key(struct npf_ebpf_function *f, u32 words)
{
	for (u32 i = 0; i < words; i++) {
		alu(f, BPF_MOV, R1, R5);
		aluk(f, BPF_RSH, R1, 8 * i);
		aluk(f, BPF_AND, R1, 63);
		alu(f, BPF_ADD, R2, R1);
		alu32k(f, BPF_MOV, R3, ~0u);
		alu(f, BPF_RSH, R3, R1);
		alu32k(f, BPF_XOR, R3, ~0u);
		load(f, BPF_W, R4, KEY, 4 * i);
		alu32(f, BPF_AND, R3, R4);
		store(f, BPF_W, FP, PREFIX + 4 * i, R3);
	}
}

/* Once it has the levels, it keeps them where the image was, and the best value in OFFSET. */
static void cover(struct npf_ebpf_function *f, u32 words, u32 builtin_size)
{
	u32 none = npf_ebpf_labels(f, 3), next = none + 1, done = none + 2;

	enter(f, none);
	_Static_assert(NPF_EBPF_TABLE_SIZE == 1 << NPF_EBPF_TAG_SHIFT, "the tag is the offset");
	load(f, BPF_DW, OFFSET, FP, TAG);
	fetch(f, builtin_size, NPF_EBPF_TABLE_SIZE, none);
	alu(f, BPF_MOV, IMAGE, R0);
	load(f, BPF_DW, OFFSET, FP, BEST);
	aluk(f, BPF_MOV, TURNS, 0);
	npf_ebpf_place(f, next);
	load(f, BPF_W, R5, IMAGE, 0);
	branchk(f, BPF_JMP | BPF_JEQ, R5, 0, done);
	load(f, BPF_DW, R2, FP, TAG);
	cut_key(f, words);
	load(f, BPF_DW, R1, FP, WORD);
	point_at_stack(f, R3, PREFIX);
	alu(f, BPF_MOV, R4, OFFSET);
	call_function(f, NPF_EBPF_FIND + words - 1);
	alu(f, BPF_MOV, OFFSET, R0);
	aluk(f, BPF_ADD, IMAGE, sizeof(u32));
	aluk(f, BPF_ADD, TURNS, 1);
	branchk(f, BPF_JMP | BPF_JLE, TURNS, 32 * words / NPF_EBPF_STRIDE, next);
	npf_ebpf_place(f, done);
	alu(f, BPF_MOV, R0, OFFSET);
	leave(f);
	npf_ebpf_place(f, none);
	load(f, BPF_DW, R0, FP, BEST);
	leave(f);
}

int npf_ebpf_link(struct npf_ebpf_program *program, u32 builtin_size)
{
	struct npf_ebpf_function *functions = program->functions;
	u64 called = 0;
	int err = 0;

	for (u32 i = 0; i < functions[NPF_EBPF_MAIN].count; i++)
		called |= 1ull << functions[NPF_EBPF_MAIN].slots[i].symbol;
	for (u32 symbol = NPF_EBPF_FUNCTIONS - 1; symbol >= NPF_EBPF_FIND && !err; symbol--) {
		u32 words = npf_ebpf_key_words(symbol);

		if (!(called >> symbol & 1))
			continue;
		if (symbol >= NPF_EBPF_COVER)
			cover(&functions[symbol], words, builtin_size);
		else
			find(&functions[symbol], words, program->layout.tables, builtin_size);
		called |= 1ull << (NPF_EBPF_FIND + words - 1);
		err = npf_ebpf_finish(&functions[symbol]);
	}
	return err;
}
