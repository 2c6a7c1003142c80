/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* An assembler for one eBPF function. It starts zeroed, and keeps its first error for the end. */
#ifndef NPF_COMPILER_BACKEND_EBPF_ASM_H
#define NPF_COMPILER_BACKEND_EBPF_ASM_H

#include "vm/rules/keys.h"

#include <linux/bpf.h>

/* On one path, where the verifier can set aside 8,192. */
#define NPF_EBPF_BRANCHES 8000
/* It visits a million instructions at most, and each of ours a few times. */
#define NPF_EBPF_INSNS 100000

/* What an instruction can refer to. */
enum npf_ebpf_symbol {
	NPF_EBPF_MAIN, /* nothing refers to it, so in a slot this means none */
	/* These two start a run of functions, one for each number of words in a key. */
	NPF_EBPF_FIND,
	NPF_EBPF_COVER = NPF_EBPF_FIND + NPF_PARTS_MAX,
	NPF_EBPF_FUNCTIONS = NPF_EBPF_COVER + NPF_KEY_WORDS,
	/* The maps, which image.h describes. */
	NPF_EBPF_CONTROL = NPF_EBPF_FUNCTIONS,
	NPF_EBPF_BUILTIN,
	NPF_EBPF_IMAGES,
	NPF_EBPF_SYMBOLS,
};

enum {
	R0,
	R1,
	R2,
	R3,
	R4,
	R5,
	R6,
	R7,
	R8,
	R9,
	FP
};

struct npf_ebpf_slot {
	struct bpf_insn insn;
	u32 label; /* of a jump, until the function is finished */
	u32 symbol;
};

struct npf_ebpf_function {
	struct npf_ebpf_slot *slots;
	u32 count, capacity;
	u32 *labels; /* the slot of each */
	u32 label_count, label_capacity;
	u32 fence; /* the last slot that has a label */
	int err;
};

void npf_ebpf_put(struct npf_ebpf_function *f, struct npf_ebpf_slot slot);

/* The first of `count` new labels. */
u32 npf_ebpf_labels(struct npf_ebpf_function *f, u32 count);
void npf_ebpf_place(struct npf_ebpf_function *f, u32 label);

/*
 * Drop the code that nothing reaches, which the verifier refuses, and resolve the jumps. Fails with
 * -E2BIG past either limit, and -ERANGE for a jump that does not fit 16 bits.
 */
int npf_ebpf_finish(struct npf_ebpf_function *f);
void npf_ebpf_function_free(struct npf_ebpf_function *f);

static inline void plain(struct npf_ebpf_function *f, u8 code, u8 dst, u8 src, int off, u32 imm)
{
	npf_ebpf_put(f, (struct npf_ebpf_slot){ { code, dst, src, off, imm } });
}

/* A name that ends in 32 works on the lower halves, and one that ends in k takes a constant. */
static inline void alu(struct npf_ebpf_function *f, u8 op, u8 dst, u8 src)
{
	plain(f, BPF_ALU64 | op | BPF_X, dst, src, 0, 0);
}

static inline void aluk(struct npf_ebpf_function *f, u8 op, u8 dst, int k)
{
	if (k || op != BPF_ADD)
		plain(f, BPF_ALU64 | op, dst, 0, 0, k);
}

static inline void alu32(struct npf_ebpf_function *f, u8 op, u8 dst, u8 src)
{
	plain(f, BPF_ALU | op | BPF_X, dst, src, 0, 0);
}

static inline void alu32k(struct npf_ebpf_function *f, u8 op, u8 dst, u32 k)
{
	plain(f, BPF_ALU | op, dst, 0, 0, k);
}

static inline u8 size_code(u32 width)
{
	if (width == 4)
		return BPF_W;
	return width == 2 ? BPF_H : BPF_B;
}

static inline void load(struct npf_ebpf_function *f, u8 size, u8 dst, u8 base, int off)
{
	plain(f, BPF_LDX | BPF_MEM | size, dst, base, off, 0);
}

static inline void store(struct npf_ebpf_function *f, u8 size, u8 base, int off, u8 src)
{
	plain(f, BPF_STX | BPF_MEM | size, base, src, off, 0);
}

static inline void storek(struct npf_ebpf_function *f, u8 size, u8 base, int off, u32 k)
{
	plain(f, BPF_ST | BPF_MEM | size, base, 0, off, k);
}

/* Turn a value of `width` bytes from network order to the host's, or back. */
static inline void swap_bytes(struct npf_ebpf_function *f, u8 dst, u32 width)
{
	if (width > 1)
		plain(f, BPF_ALU | BPF_END | BPF_TO_BE, dst, 0, 0, 8 * width);
}

static inline void point_at_stack(struct npf_ebpf_function *f, u8 dst, int off)
{
	alu(f, BPF_MOV, dst, FP);
	aluk(f, BPF_ADD, dst, off);
}

/* Load a 64-bit constant, or else a map. */
static inline void load_wide(struct npf_ebpf_function *f, u8 dst, u64 k, u32 symbol)
{
	npf_ebpf_put(f, (struct npf_ebpf_slot){ { BPF_LD | BPF_DW, dst, .imm = (u32)k },
						.symbol = symbol });
	plain(f, 0, 0, 0, 0, k >> 32);
}

/* Load a map by its descriptor, in a program that goes to the kernel with no object file. */
static inline void load_map(struct npf_ebpf_function *f, u8 dst, int fd)
{
	plain(f, BPF_LD | BPF_DW, dst, BPF_PSEUDO_MAP_FD, 0, fd);
	plain(f, 0, 0, 0, 0, 0);
}

/* The same for a place in the one value of an array. */
static inline void point_at_value(struct npf_ebpf_function *f, u8 dst, int fd, u32 offset)
{
	plain(f, BPF_LD | BPF_DW, dst, BPF_PSEUDO_MAP_VALUE, 0, fd);
	plain(f, 0, 0, 0, 0, offset);
}

static inline void call_helper(struct npf_ebpf_function *f, u32 helper)
{
	plain(f, BPF_JMP | BPF_CALL, 0, 0, 0, helper);
}

/* `code` is a class and a comparison. */
static inline void branch(struct npf_ebpf_function *f, u8 code, u8 dst, u8 src, u32 label)
{
	npf_ebpf_put(f, (struct npf_ebpf_slot){ { code | BPF_X, dst, src }, label });
}

static inline void branchk(struct npf_ebpf_function *f, u8 code, u8 dst, u32 k, u32 label)
{
	npf_ebpf_put(f, (struct npf_ebpf_slot){ { code, dst, .imm = k }, label });
}

static inline void jump(struct npf_ebpf_function *f, u32 label)
{
	branchk(f, BPF_JMP | BPF_JA, 0, 0, label);
}

static inline void call_function(struct npf_ebpf_function *f, u32 symbol)
{
	npf_ebpf_put(f, (struct npf_ebpf_slot){ { BPF_JMP | BPF_CALL, 0, BPF_PSEUDO_CALL, 0, -1 },
						.symbol = symbol });
}

static inline void leave(struct npf_ebpf_function *f)
{
	plain(f, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

#endif
