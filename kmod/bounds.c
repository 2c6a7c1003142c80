// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "kmod/bounds.h"

#include "vm/scalar.h"

enum {
	/* A test of a set probes its table once for each byte of a key, on each side. */
	PROBE_WORK = 2,
	/* A packet that is cut inside an IPv6 address is compared with each member of a small set.
	 */
	WALKED_MAX = 4096,
	/* Ranges that overlap may share a piece, and each copy lengthens its bucket. */
	COPIES_MAX = 8,
	IP_HEADER_MAX = 60,
	TCP_HEADER_MAX = 60,
};

static u32 sides_of(const struct npf_insn *insn)
{
	return insn->sides == NPF_SIDES_ONE ? 1 : 2;
}

/* A packet that is cut inside a narrower key ends the test at a list's first member. */
static u64 set_work(const struct npf_members *set)
{
	return PROBE_WORK * (set->width + 1) + (set->width == 16 ? set->ordered_count / 4 : 0);
}

u64 npf_code_work(const struct npf_code *code)
{
	u64 work = 1;

	for (u32 i = 0; i < code->step_count; i++) {
		const struct npf_insn *insn = code->steps[i].insn;

		work += npf_insn_span(insn);
		if (insn->op == NPF_INSN_SET)
			work += sides_of(insn) * set_work(code->tree.sets[insn->param[0]]);
	}
	return work;
}

static u32 bytes_tested(const struct npf_tree *tree, const struct npf_insn *insn)
{
	if (insn->op == NPF_INSN_SET)
		return tree->sets[insn->param[0]]->width;
	if (insn->op == NPF_INSN_BYTES || insn->op == NPF_INSN_MASKED)
		return 4 * insn->count;
	return npf_insn_width(insn);
}

static u32 insn_reach(const struct npf_tree *tree, const struct npf_insn *insn)
{
	struct npf_field field = npf_insn_field(insn);
	u32 end = field.offset + sides_of(insn) * bytes_tested(tree, insn);

	if (insn->op == NPF_INSN_TERM && insn->param[0] == NPF_TERM_INDEX)
		return U32_MAX;
	switch (field.mode) {
	case NPF_MODE_DIRECT:
		return end;
	case NPF_MODE_L1:
		return field.anchor + IP_HEADER_MAX + end;
	case NPF_MODE_L2:
		return field.anchor + IP_HEADER_MAX + TCP_HEADER_MAX + end;
	case NPF_MODE_LEN:
		return 0;
	default:
		return U32_MAX;
	}
}

u32 npf_code_reach(const struct npf_code *code)
{
	u32 reach = 0;

	for (u32 i = 0; i < code->tree.count; i++)
		reach = max(reach, insn_reach(&code->tree, &code->tree.insns[i]));
	return reach;
}

u64 npf_index_work(const struct npf_program *program)
{
	const void *const *families;
	u64 work = 0;

	for (u32 i = npf_program_read(&program->families, NPF_NEWEST, &families); i--;) {
		const struct npf_family *family = families[i];

		work += (family->shape.count + NPF_NAMESAKES_MAX * (1 + (u64)family->heaviest))
			<< family->shape.eithers;
	}
	return work;
}

bool npf_set_is_bounded(const struct npf_members *set)
{
	const struct npf_set_state *state = npf_members_at(set, NPF_NEWEST);

	return set->width != 16 || set->ordered || state->members > NPF_EXACT_MEMBERS ||
	       max(state->table.buckets, state->table.count) <= WALKED_MAX;
}

bool npf_range_is_bounded(const struct npf_members *set, const struct npf_range *range)
{
	const struct npf_set_state *state = npf_members_at(set, NPF_NEWEST);
	struct npf_range rest = *range;
	struct npf_prefix piece;

	for (bool more = !npf_range_is_prefix(range, set->width, &piece); more;) {
		more = npf_prefix_next(rest.low, rest.high, set->width, &piece);
		piece.bits |= NPF_PIECE;
		if (npf_table_copies(&state->table, &piece, NPF_NEWEST) > COPIES_MAX)
			return false;
	}
	return true;
}
