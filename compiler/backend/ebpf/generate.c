// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The main function: it asks the index, and then tries the coded rules that come before its answer.
 */
#include "compiler/backend/ebpf/frame.h"
#include "compiler/compiler.h"
#include "compiler/print.h"

/* What is not named here is refused, so a new operation or mode cannot become a wrong program. */
static bool is_known(const struct npf_insn *insn)
{
	switch (insn->op) {
	case NPF_INSN_EQ:
	case NPF_INSN_MASK:
	case NPF_INSN_RANGE:
	case NPF_INSN_BYTES:
	case NPF_INSN_MASKED:
	case NPF_INSN_SET:
		return npf_ebpf_reaches(npf_insn_field(insn));
	case NPF_INSN_CALC:
	case NPF_INSN_STORE:
		for (const struct npf_insn *term = insn + 1; term <= insn + insn->param[0];
		     term++) {
			if (term->param[0] > NPF_TERM_GT || !npf_ebpf_reaches(npf_insn_field(term)))
				return false;
		}
		return true;
	default:
		return false;
	}
}

static bool needs_walk(const struct npf_insn *insn)
{
	for (u32 i = 0; i < npf_insn_span(insn); i++) {
		if (insn[i].mode == NPF_MODE_WALK)
			return true;
	}
	return false;
}

static int check_code(struct npf_ebpf_program *program, const struct npf_code *code)
{
	for (u32 i = 0; i < code->step_count; i++) {
		char text[200] = "";
		FILE *out;

		if (is_known(code->steps[i].insn))
			continue;
		out = fmemopen(text, sizeof(text) - 1, "w");
		if (!out)
			return -ENOMEM;
		npf_insn_print(&code->tree, code->steps[i].insn, out);
		fclose(out);
		return npf_ebpf_refuse(
			program, -ENOTSUP, "eBPF cannot express the test '%s'%s", text,
			needs_walk(code->steps[i].insn) ? ", which needs deep mode's header walk"
							: "");
	}
	return 0;
}

void npf_ebpf_load_part(const struct npf_ebpf_frame *frame, const struct npf_part *part,
			bool second)
{
	struct npf_ebpf_function *f = frame->f;
	struct npf_field field = part->field;
	struct npf_ebpf_spot spot;
	u32 done;

	field.offset += second * field.width;
	spot = npf_ebpf_read_field(frame, field, part->mask);
	if (part->pick != NPF_PICK_LOWER && part->pick != NPF_PICK_HIGHER)
		return;
	done = npf_ebpf_labels(f, 1);
	alu(f, BPF_MOV, HELD, R0);
	npf_ebpf_read(frame, further(spot, field.width), field.width, part->mask);
	branch(f, BPF_JMP | (part->pick == NPF_PICK_LOWER ? BPF_JLT : BPF_JGT), R0, HELD, done);
	alu(f, BPF_MOV, R0, HELD);
	npf_ebpf_place(f, done);
}

/* As look_up() in vm/rules/match.c. */
static void search_shape(struct npf_ebpf_frame *frame, u32 number)
{
	const struct npf_shape *shape = &frame->program->layout.shapes[number];
	struct npf_ebpf_function *f = frame->f;
	u32 done = frame->fault = npf_ebpf_labels(f, 1);

	if (shape->protocol_mask) {
		npf_ebpf_read_field(frame, npf_link_selector(frame->program->listing->linktype),
				    shape->protocol_mask);
		branchk(f, BPF_JMP32 | BPF_JNE, R0, shape->protocol, done);
	}
	for (u32 sides = 0; sides < 1u << shape->eithers; sides++) {
		frame->fault = npf_ebpf_labels(f, 1);
		npf_ebpf_clear_key(f, shape->count);
		for (u32 i = 0; i < shape->count; i++) {
			npf_ebpf_load_part(frame, &shape->parts[i],
					   sides >> (shape->count - 1 - i) & 1);
			store(f, BPF_W, FP, KEY + 4 * i, R0);
		}
		aluk(f, BPF_MOV, R2, number << NPF_EBPF_TAG_SHIFT | NPF_EBPF_SHAPE);
		npf_ebpf_search(f, NPF_EBPF_FIND + shape->count - 1, INDEXED);
		npf_ebpf_place(f, frame->fault);
	}
	npf_ebpf_place(f, done);
}

static void conclude(const struct npf_ebpf_frame *frame, u32 verdict)
{
	if (frame->program->layout.xdp)
		verdict = verdict ? XDP_PASS : XDP_DROP;
	alu32k(frame->f, BPF_MOV, R0, verdict);
	leave(frame->f);
}

/* With nothing found, the inverted value is 0, which drops. */
static void conclude_indexed(const struct npf_ebpf_frame *frame)
{
	struct npf_ebpf_function *f = frame->f;

	load(f, BPF_DW, R0, FP, INDEXED);
	alu32k(f, BPF_XOR, R0, ~0u);
	if (frame->program->layout.xdp) {
		_Static_assert(XDP_PASS == XDP_DROP + 1, "a verdict other than 0 adds one");
		aluk(f, BPF_NEG, R0, 0);
		aluk(f, BPF_RSH, R0, 63);
		aluk(f, BPF_ADD, R0, XDP_DROP);
	}
	leave(f);
}

static void try_steps(const struct npf_ebpf_frame *frame, const struct npf_code *code, u32 targets)
{
	struct npf_ebpf_route *routes = npf_ebpf_route(code);
	struct npf_ebpf_function *f = frame->f;

	if (!routes) {
		f->err = -ENOMEM;
		return;
	}
	jump(f, targets + code->entry);
	for (u32 i = 0; i < code->step_count && !f->err; i++) {
		if (!routes[i].reached)
			continue;
		npf_ebpf_place(f, targets + NPF_FIRST_STEP + i);
		npf_ebpf_test(frame, &code->tree, code->steps[i].insn, targets + routes[i].next[0],
			      targets + routes[i].next[1]);
	}
	free(routes);
}

/* Each rule has exits of its own, so that no jump is longer than a rule. */
static void try_rule(struct npf_ebpf_frame *frame, u32 number)
{
	const struct npf_rule *rule = frame->program->coded[number];
	const struct npf_code *code = rule->code;
	struct npf_ebpf_function *f = frame->f;
	u32 targets = npf_ebpf_labels(f, NPF_FIRST_STEP + code->step_count);

	if (frame->program->layout.shape_count) {
		u32 later = npf_ebpf_labels(f, 1);

		load(f, BPF_DW, R0, FP, INDEXED);
		aluk(f, BPF_RSH, R0, NPF_EBPF_CODED_AT);
		branchk(f, BPF_JMP | BPF_JGT, R0, number, later);
		conclude_indexed(frame);
		npf_ebpf_place(f, later);
	}
	if (code->bases)
		aluk(f, BPF_MOV, R0, 0);
	npf_for_each_bit(base, code->bases)
		npf_ebpf_store_base(f, base);
	frame->fault = targets + NPF_REJECT;
	try_steps(frame, code, targets);
	npf_ebpf_place(f, targets + NPF_ACCEPT);
	conclude(frame, npf_ebpf_verdict(rule));
	npf_ebpf_place(f, targets + NPF_REJECT);
}

int npf_ebpf_generate(struct npf_ebpf_program *program)
{
	struct npf_ebpf_function *f = &program->functions[NPF_EBPF_MAIN];
	struct npf_ebpf_frame frame = { program, f };
	int err = 0;

	for (u32 i = 0; i < program->coded_count && !err; i++)
		err = check_code(program, program->coded[i]->code);
	if (err)
		return err;
	alu(f, BPF_MOV, CONTEXT, R1);
	load_wide(f, CONTROL, 0, NPF_EBPF_CONTROL);
	load(f, BPF_DW, CONTROL, CONTROL, 0);
	aluk(f, BPF_MOV, R0, (int)NPF_EBPF_NONE);
	store(f, BPF_DW, FP, INDEXED, R0);
	for (u32 i = 0; i < program->layout.shape_count; i++)
		search_shape(&frame, i);
	for (u32 i = 0; i < program->coded_count && !f->err; i++)
		try_rule(&frame, i);
	conclude_indexed(&frame);
	err = npf_ebpf_finish(f);
	if (err == -E2BIG)
		return npf_ebpf_refuse(
			program, err,
			"the filter is too large for eBPF's verifier, with over %d branches on a path or %d instructions; put values in sets",
			NPF_EBPF_BRANCHES, NPF_EBPF_INSNS);
	if (err == -ERANGE)
		return npf_ebpf_refuse(
			program, -E2BIG,
			"a rule is too long for eBPF's 16-bit jumps; split it, or put values in sets");
	return err;
}
