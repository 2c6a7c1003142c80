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
