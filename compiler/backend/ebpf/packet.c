// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Loads from the packet, which is all that differs between the two types of program. */
#include "compiler/backend/ebpf/frame.h"

#include <stddef.h>

/* The verifier lets XDP see no further, and no frame that is in one piece is longer. */
#define XDP_REACH 0xffff

/* These loads would end the whole program past the packet, and take a negative offset as special.
 */
static void read_socket(const struct npf_ebpf_frame *frame, struct npf_ebpf_spot spot, u32 width)
{
	struct npf_ebpf_function *f = frame->f;

	load(f, BPF_W, R1, CONTEXT, offsetof(struct __sk_buff, len));
	if (spot.varies) {
		alu(f, BPF_MOV, R2, AT);
		aluk(f, BPF_ADD, R2, spot.offset + width);
		branch(f, BPF_JMP | BPF_JLT, R1, R2, frame->fault);
		plain(f, BPF_LD | BPF_IND | size_code(width), 0, AT, 0, spot.offset);
	} else {
		branchk(f, BPF_JMP | BPF_JLT, R1, spot.offset + width, frame->fault);
		plain(f, BPF_LD | BPF_ABS | size_code(width), 0, 0, 0, spot.offset);
	}
}

void npf_ebpf_read_xdp(const struct npf_ebpf_frame *frame, struct npf_ebpf_spot spot, u32 width)
{
	struct npf_ebpf_function *f = frame->f;

	if (spot.offset + width > XDP_REACH) {
		jump(f, frame->fault);
		return;
	}
	load(f, BPF_W, R1, CONTEXT, offsetof(struct xdp_md, data));
	load(f, BPF_W, R2, CONTEXT, offsetof(struct xdp_md, data_end));
	if (spot.varies) {
		branchk(f, BPF_JMP | BPF_JGT, AT, XDP_REACH - spot.offset - width, frame->fault);
		alu(f, BPF_ADD, R1, AT);
	}
	aluk(f, BPF_ADD, R1, spot.offset + width);
	branch(f, BPF_JMP | BPF_JGT, R1, R2, frame->fault);
	load(f, size_code(width), R0, R1, -(int)width);
	swap_bytes(f, R0, width);
}

void npf_ebpf_read(const struct npf_ebpf_frame *frame, struct npf_ebpf_spot spot, u32 width,
		   u32 mask)
{
	if (frame->access)
		frame->access->read(frame, spot, width);
	else
		(frame->program->layout.xdp ? npf_ebpf_read_xdp : read_socket)(frame, spot, width);
	if (~mask & npf_ones(width))
		alu32k(frame->f, BPF_AND, R0, mask);
}

struct npf_ebpf_spot npf_ebpf_locate(const struct npf_ebpf_frame *frame, struct npf_field field)
{
	struct npf_ebpf_function *f = frame->f;

	if (field.mode == NPF_MODE_DIRECT || field.mode == NPF_MODE_WALK)
		return (struct npf_ebpf_spot){ false, field.offset, field.mode == NPF_MODE_WALK };
	if (field.mode == NPF_MODE_BASE) {
		load(f, BPF_W, AT, FP, base_slot(field.anchor));
		return (struct npf_ebpf_spot){ true, field.offset };
	}
	npf_ebpf_read(frame, (struct npf_ebpf_spot){ false, field.anchor }, 1, 0x0f);
	aluk(f, BPF_LSH, R0, 2);
	alu(f, BPF_MOV, AT, R0);
	if (field.mode == NPF_MODE_L2) {
		npf_ebpf_read(frame, (struct npf_ebpf_spot){ true, field.anchor + 12 }, 1, 0xf0);
		aluk(f, BPF_RSH, R0, 2);
		alu(f, BPF_ADD, AT, R0);
	}
	return (struct npf_ebpf_spot){ true, field.anchor + field.offset };
}

void npf_ebpf_length(struct npf_ebpf_function *f, bool xdp)
{
	if (xdp) {
		load(f, BPF_W, R0, CONTEXT, offsetof(struct xdp_md, data_end));
		load(f, BPF_W, R1, CONTEXT, offsetof(struct xdp_md, data));
		alu(f, BPF_SUB, R0, R1);
	} else {
		load(f, BPF_W, R0, CONTEXT, offsetof(struct __sk_buff, len));
	}
}

struct npf_ebpf_spot npf_ebpf_read_field(const struct npf_ebpf_frame *frame, struct npf_field field,
					 u32 mask)
{
	struct npf_ebpf_function *f = frame->f;
	struct npf_ebpf_spot spot = { 0 };

	if (field.mode != NPF_MODE_LEN) {
		spot = npf_ebpf_locate(frame, field);
		npf_ebpf_read(frame, spot, field.width, mask);
		return spot;
	}
	if (frame->access)
		frame->access->length(frame);
	else
		npf_ebpf_length(f, frame->program->layout.xdp);
	alu32k(f, BPF_AND, R0, mask);
	return spot;
}

/* Only a store of a whole slot makes the verifier forget what was there. */
void npf_ebpf_clear_key(struct npf_ebpf_function *f, u32 words)
{
	aluk(f, BPF_MOV, R1, 0);
	for (u32 i = 0; i < words; i += 2)
		store(f, BPF_DW, FP, KEY + 4 * i, R1);
}

void npf_ebpf_search(struct npf_ebpf_function *f, u32 function, int best)
{
	alu(f, BPF_MOV, R1, CONTROL);
	point_at_stack(f, R3, KEY);
	load(f, BPF_DW, R4, FP, best);
	call_function(f, function);
	store(f, BPF_DW, FP, best, R0);
}
