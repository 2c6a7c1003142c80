/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The inside of the main function.
 *
 * The verifier walks every path unless it meets a state that it has seen. So no step leaves it
 * anything to remember: each reads the packet's bounds afresh, and arithmetic does not branch.
 * The work of loading a program then grows with its length, and not with its paths.
 */
#ifndef NPF_COMPILER_BACKEND_EBPF_FRAME_H
#define NPF_COMPILER_BACKEND_EBPF_FRAME_H

#include "compiler/backend/ebpf/ebpf.h"

enum {
	/* Registers that outlast a load from the packet. */
	CONTEXT = R6,
	HELD = R7, /* within a step */
	AT = R8,   /* within a step: the part of an offset that varies */
	CONTROL = R9,

	/* The stack. */
	INDEXED = -8, /* the value of the first rule that the index found */
	FOUND = -16,  /* the lowest value so far, within a step */
	BASES = FOUND - 8 * NPF_BASES,
	KEY = BASES - 8 * ((NPF_PARTS_MAX + 1) / 2),
	TERMS = BASES - 8 * NPF_CALC_DEPTH, /* never in use with KEY */
};

/* Frames are rounded up to 32 bytes, and those of COVER and FIND have that many. */
_Static_assert(-TERMS <= 512 - 2 * 32 && TERMS <= KEY, "eBPF has 512 bytes of stack");

struct npf_ebpf_frame {
	struct npf_ebpf_program *program;
	struct npf_ebpf_function *f;
	u32 fault;			      /* the label that a failed load leads to */
	const struct npf_ebpf_access *access; /* if not NULL, `program` is unused */
};

/* An offset in the packet. */
struct npf_ebpf_spot {
	bool varies; /* add AT */
	u32 offset;
	bool walked; /* it is one in struct npf_headers */
};

/* For a program that has its own view of a packet. Both leave their result in R0. */
struct npf_ebpf_access {
	void (*read)(const struct npf_ebpf_frame *frame, struct npf_ebpf_spot spot, u32 width);
	void (*length)(const struct npf_ebpf_frame *frame);
};

static inline struct npf_ebpf_spot further(struct npf_ebpf_spot spot, u32 bytes)
{
	return (struct npf_ebpf_spot){ spot.varies, spot.offset + bytes, spot.walked };
}

/* The verifier does not follow a value through the upper half of a slot. */
static inline int base_slot(u32 base)
{
	return BASES + 8 * (int)base + 4;
}

/* A step's place in the code. */
struct npf_ebpf_route {
	bool reached;
	u32 next[2]; /* as in struct npf_step */
	struct npf_ebpf_facts {
		u32 count;
		struct {
			const struct npf_insn *insn;
			u32 outcome;
		} at[6];
	} facts;
};

/* routes.c. One for each step, for the caller to free; or NULL. */
struct npf_ebpf_route *npf_ebpf_route(const struct npf_code *code);

/* packet.c. These change R0 to R5, and leave what they load in R0. */
struct npf_ebpf_spot npf_ebpf_locate(const struct npf_ebpf_frame *frame, struct npf_field field);
void npf_ebpf_read(const struct npf_ebpf_frame *frame, struct npf_ebpf_spot spot, u32 width,
		   u32 mask);
/* Also takes NPF_MODE_LEN, for which the result means nothing. */
struct npf_ebpf_spot npf_ebpf_read_field(const struct npf_ebpf_frame *frame, struct npf_field field,
					 u32 mask);
/* The context's own bytes and their number, whatever the frame's access. */
void npf_ebpf_read_xdp(const struct npf_ebpf_frame *frame, struct npf_ebpf_spot spot, u32 width);
void npf_ebpf_length(struct npf_ebpf_function *f, bool xdp);
void npf_ebpf_clear_key(struct npf_ebpf_function *f, u32 words);
/* Call FIND or COVER on KEY and the tag in R2, to lower the value in the slot `best`. */
void npf_ebpf_search(struct npf_ebpf_function *f, u32 function, int best);

/* generate.c. Leaves a part of a key in R0: that of its field, or of the one after. */
void npf_ebpf_load_part(const struct npf_ebpf_frame *frame, const struct npf_part *part,
			bool second);

/* terms.c. Leaves the value of a CALC or STORE in R0. */
void npf_ebpf_calculate(const struct npf_ebpf_frame *frame, const struct npf_insn *calc);
void npf_ebpf_store_base(struct npf_ebpf_function *f, u32 base);

/* steps.c. This may change R1. */
void npf_ebpf_jump_if_within(struct npf_ebpf_function *f, u8 value, struct npf_operand operand,
			     u32 label);
/* Goes on to the label for the test's outcome, or to `fault`. */
void npf_ebpf_test(const struct npf_ebpf_frame *frame, const struct npf_tree *tree,
		   const struct npf_insn *insn, u32 no, u32 yes);

#endif
