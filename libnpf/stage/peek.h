/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* How the gate's stages read a packet in the kernel: VLAN tags, and one IP header. */
#ifndef NPF_LIBNPF_STAGE_PEEK_H
#define NPF_LIBNPF_STAGE_PEEK_H

#include "libnpf/gate/stage.h"

#define NPF_PEEK_TAG_BITS 12
/* In TAGS, a value from here on means more tags than two, or one that userspace may not see. */
#define NPF_PEEK_ODD_TAGS (1 << 2 * NPF_PEEK_TAG_BITS)

enum {
	/* Registers, until the stage has read all that it needs. */
	CONTEXT = R6,
	AT = R7,

	/* The stack, in slots of 8 bytes. */
	VERDICT = -8,
	VERSION = -16,
	PROTOCOL = -24,
	FRAGMENT = -32,	 /* not 0 for a fragment of IPv4 */
	TAGS = -40,	 /* the VLAN ids other than 0, the innermost lowest */
	IP_BYTES = -48,	 /* as the header states */
	IP_HEADER = -56, /* its length */
	ADDRESSES = -88, /* the source and the destination, each filled up to 16 bytes with zeros */
	BYTES = -128,	 /* what was last fetched */
	PEEK_END = BYTES,
};

/*
 * Start a stage. It goes on with all the slots above filled in, and AT past the IP header; or to
 * `alien` for what holds no IP; or to `opaque` for what may, where only the header walk finds it.
 */
void npf_peek_ip(struct npf_ebpf_function *f, const struct npf_gate_opts *opts, u32 alien,
		 u32 opaque);

/* Copy `size` bytes from AT to BYTES. This changes R0 to R5. */
void npf_peek_fetch(struct npf_ebpf_function *f, const struct npf_gate_opts *opts, u32 size,
		    u32 fault);

/* A big-endian field of 2 or 4 bytes, at this offset in BYTES. */
static inline void load_field(struct npf_ebpf_function *f, u8 dst, int offset, u32 width)
{
	load(f, width == 4 ? BPF_W : BPF_H, dst, FP, BYTES + offset);
	plain(f, BPF_ALU | BPF_END | BPF_TO_BE, dst, 0, 0, 8 * width);
}

/* Compare all 64 bits with a constant. */
static inline void when(struct npf_ebpf_function *f, u8 reg, u8 op, u32 k, u32 label)
{
	branchk(f, BPF_JMP | op, reg, k, label);
}

/* The same for a value in memory, which is left in R0. */
static inline void when_at(struct npf_ebpf_function *f, u8 size, u8 base, int off, u8 op, u32 k,
			   u32 label)
{
	load(f, size, R0, base, off);
	when(f, R0, op, k, label);
}

static inline void conclude(struct npf_ebpf_function *f, u32 label, u32 result)
{
	npf_ebpf_place(f, label);
	aluk(f, BPF_MOV, R0, result);
	leave(f);
}

/* The top `bits` of a keyed hash of `count` words. `secret` is odd. */
static inline u32 npf_stage_hash(const u64 *words, u32 count, u64 secret, u32 bits)
{
	u64 sum = 0;

	for (u32 i = 0; i < count; i++) {
		sum = (sum + words[i]) * secret;
		sum ^= sum >> 32;
	}
	return sum * secret >> (64 - bits);
}

/* The same, of words on the stack, into `dst`. This changes R0 and R1. */
void npf_stage_put_hash(struct npf_ebpf_function *f, u8 dst, int words, u32 count, u64 secret,
			u32 bits);

#endif
