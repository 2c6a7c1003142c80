// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* One test as code. Each loads in the order that vm/scalar.c does, and so faults where it does. */
#include "compiler/backend/ebpf/frame.h"

void npf_ebpf_jump_if_within(struct npf_ebpf_function *f, u8 value, struct npf_operand operand,
			     u32 label)
{
	if (operand.low == operand.high) {
		branchk(f, BPF_JMP32 | BPF_JEQ, value, operand.low, label);
		return;
	}
	alu32(f, BPF_MOV, R1, value);
	alu32k(f, BPF_SUB, R1, operand.low);
	branchk(f, BPF_JMP32 | BPF_JLE, R1, operand.high - operand.low, label);
}

static void test_packed(const struct npf_ebpf_frame *frame, const struct npf_insn *insn, u32 yes)
{
	u32 mask = npf_insn_mask(insn), width = npf_insn_width(insn);
	struct npf_ebpf_spot second =
		further(npf_ebpf_read_field(frame, npf_insn_field(insn), mask), width);
	struct npf_ebpf_function *f = frame->f;

	if (insn->sides != NPF_SIDES_ONE)
		alu(f, BPF_MOV, HELD, R0);
	for (u32 i = 0; i < insn->count; i++) {
		struct npf_operand operand = npf_insn_operand(insn, i);
		u32 half = npf_ebpf_labels(f, 2), next = half + 1;

		if (insn->sides == NPF_SIDES_EITHER) {
			npf_ebpf_jump_if_within(f, HELD, operand, yes);
		} else if (insn->sides == NPF_SIDES_BOTH) {
			npf_ebpf_jump_if_within(f, HELD, operand, half);
			jump(f, next);
			npf_ebpf_place(f, half);
		}
		if (insn->sides == NPF_SIDES_BOTH || (insn->sides == NPF_SIDES_EITHER && !i))
			npf_ebpf_read(frame, second, width, mask);
		npf_ebpf_jump_if_within(f, R0, operand, yes);
		if (insn->sides == NPF_SIDES_BOTH)
			npf_ebpf_place(f, next);
	}
}

static void test_words_at(const struct npf_ebpf_frame *frame, const struct npf_insn *insn,
			  struct npf_ebpf_spot spot, u32 no)
{
	for (u32 i = 0; i < insn->count; i++) {
		u32 wanted, mask = npf_insn_word(insn, i, &wanted);

		npf_ebpf_read(frame, further(spot, 4 * i), 4, mask);
		branchk(frame->f, BPF_JMP32 | BPF_JNE, R0, wanted, no);
	}
}

static void test_words(const struct npf_ebpf_frame *frame, const struct npf_insn *insn, u32 no,
		       u32 yes)
{
	struct npf_ebpf_spot spot = { 0 };

	if (insn->count)
		spot = npf_ebpf_locate(frame, npf_insn_field(insn));
	if (insn->sides == NPF_SIDES_EITHER) {
		u32 second = npf_ebpf_labels(frame->f, 1);

		test_words_at(frame, insn, spot, second);
		jump(frame->f, yes);
		npf_ebpf_place(frame->f, second);
	} else {
		test_words_at(frame, insn, spot, no);
	}
	if (insn->sides != NPF_SIDES_ONE)
		test_words_at(frame, insn, further(spot, 4 * insn->count), no);
}

/* Look up as much of a key as the packet holds, in the table for that much. */
static void search_set(struct npf_ebpf_frame frame, const struct npf_ebpf_set *set,
		       struct npf_field field)
{
	u32 width = set->members->width, words = npf_key_words(width), table = set->first_table;
	struct npf_ebpf_function *f = frame.f;
	struct npf_ebpf_spot spot;

	frame.fault = npf_ebpf_labels(f, 1);
	npf_ebpf_clear_key(f, words);
	aluk(f, BPF_MOV, HELD, table << NPF_EBPF_TAG_SHIFT);
	spot = npf_ebpf_locate(&frame, field);
	for (u32 i = 0; i < words; i++) {
		u32 bytes = width - 4 * i < 4 ? 2 : 4;

		npf_ebpf_read(&frame, further(spot, 4 * i), bytes, ~0u);
		if (bytes == 2)
			alu32k(f, BPF_LSH, R0, 16);
		store(f, BPF_W, FP, KEY + 4 * i, R0);
		if (npf_ebpf_cuts(set->members) > 1 || i + 1 == words)
			aluk(f, BPF_MOV, HELD, ++table << NPF_EBPF_TAG_SHIFT);
	}
	npf_ebpf_place(f, frame.fault);
	alu(f, BPF_MOV, R2, HELD);
	npf_ebpf_search(f, NPF_EBPF_COVER + words - 1, FOUND);
}

static void test_set(const struct npf_ebpf_frame *frame, const struct npf_members *members,
		     const struct npf_insn *insn, u32 no, u32 yes)
{
	const struct npf_ebpf_set *set = npf_ebpf_set_of(frame->program, members);
	struct npf_field field = npf_insn_field(insn);
	struct npf_ebpf_function *f = frame->f;

	aluk(f, BPF_MOV, R0, (int)NPF_EBPF_NONE);
	store(f, BPF_DW, FP, FOUND, R0);
	search_set(*frame, set, field);
	if (insn->sides != NPF_SIDES_ONE) {
		branchk(f, BPF_JMP | BPF_JEQ, R0, 0, yes);
		field.offset += members->width;
		search_set(*frame, set, field);
	}
	branchk(f, BPF_JMP | BPF_JEQ, R0, (u32)NPF_EBPF_NONE, no);
	aluk(f, BPF_AND, R0, 1);
	branchk(f, BPF_JMP | BPF_JNE, R0, 0, frame->fault);
}

void npf_ebpf_test(const struct npf_ebpf_frame *frame, const struct npf_tree *tree,
		   const struct npf_insn *insn, u32 no, u32 yes)
{
	if (insn->op <= NPF_INSN_RANGE) {
		test_packed(frame, insn, yes);
		jump(frame->f, no);
		return;
	}
	if (insn->op == NPF_INSN_SET)
		test_set(frame, tree->sets[insn->param[0]], insn, no, yes);
	else if (npf_insn_has_terms(insn))
		npf_ebpf_calculate(frame, insn);
	else
		test_words(frame, insn, no, yes);
	if (insn->op == NPF_INSN_STORE)
		npf_ebpf_store_base(frame->f, insn->param[1]);
	else if (insn->op == NPF_INSN_CALC)
		branchk(frame->f, BPF_JMP | BPF_JEQ, R0, 0, no);
	jump(frame->f, yes);
}
