// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "vm/tree.h"

/* Of IPv4, and of TCP. */
#define HEADER_MAX 60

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
	u32 end = field.offset + (bytes_tested(tree, insn) << (insn->sides != NPF_SIDES_ONE));

	if (insn->op == NPF_INSN_TERM && insn->param[0] == NPF_TERM_INDEX)
		return ~0u;
	switch (field.mode) {
	case NPF_MODE_DIRECT:
		return end;
	case NPF_MODE_L1:
		return field.anchor + HEADER_MAX + end;
	case NPF_MODE_L2:
		return field.anchor + 2 * HEADER_MAX + end;
	case NPF_MODE_LEN:
		return 0;
	default:
		return ~0u;
	}
}

u32 npf_code_reach(const struct npf_code *code)
{
	u32 reach = 0;

	for (u32 i = 0; i < code->tree.count; i++) {
		u32 end = insn_reach(&code->tree, &code->tree.insns[i]);

		reach = end > reach ? end : reach;
	}
	return reach;
}
