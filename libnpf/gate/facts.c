// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "libnpf/gate/facts.h"

#include "vm/walk.h"

#include <netinet/in.h>

#define PLACE(member) ((int)offsetof(struct npf_headers, member))

enum {
	ENDS = NPF_FOUND_SRC4 | NPF_FOUND_DST4 | NPF_FOUND_SRC6 | NPF_FOUND_DST6 |
	       NPF_FOUND_SRC_PORT | NPF_FOUND_DST_PORT,
};

static bool is_steady(u32 offset, u32 width, u32 mask)
{
	_Static_assert(ENDS <= UINT8_MAX && PLACE(type) == 4, "these end the word `found`");

	for (int at = (int)(offset + width) - 1; at >= (int)offset; at--, mask >>= 8) {
		u32 steady = at >= PLACE(type) && at < PLACE(link) ? UINT8_MAX : 0;

		if (mask & UINT8_MAX & ~(at == PLACE(type) - 1 ? ENDS : steady))
			return false;
	}
	return true;
}

bool npf_can_see(struct npf_sight sight, struct npf_field field, u32 mask)
{
	if (field.mode == NPF_MODE_WALK)
		return sight.deep && (!sight.flows || is_steady(field.offset, field.width, mask));
	return !sight.flows && !(sight.deep && field.mode == NPF_MODE_BASE);
}

static bool sees_terms(struct npf_sight sight, const struct npf_insn *calc)
{
	for (const struct npf_insn *slot = calc; slot <= calc + calc->param[0]; slot++) {
		bool loads = slot > calc &&
			     (slot->param[0] == NPF_TERM_FIELD || slot->param[0] == NPF_TERM_INDEX);

		if (npf_insn_base(slot) >= 0 && (sight.flows || sight.deep))
			return false;
		if (loads && !npf_can_see(sight, npf_insn_field(slot), ~0u))
			return false;
	}
	return true;
}

bool npf_can_decide(struct npf_sight sight, const struct npf_insn *insn)
{
	struct npf_field field = npf_insn_field(insn);
	u32 sides = insn->sides == NPF_SIDES_ONE ? 1 : 2, value;
	bool words = insn->op == NPF_INSN_BYTES || insn->op == NPF_INSN_MASKED;

	if (npf_insn_has_terms(insn))
		return sees_terms(sight, insn);
	/* Its keys are addresses or ports, which are steady if their first byte is. */
	if (insn->op == NPF_INSN_SET)
		return npf_can_see(sight, field, ~0u);
	for (u32 i = 0; i < sides * (words ? insn->count : 1); i++, field.offset += field.width) {
		u32 mask =
			words ? npf_insn_word(insn, i % insn->count, &value) : npf_insn_mask(insn);

		if (!npf_can_see(sight, field, mask))
			return false;
	}
	return true;
}

/* First mark where each negation starts and ends. */
bool *npf_helpful_outcomes(const struct npf_tree *tree)
{
	bool *outcomes = calloc(tree->count + 1, sizeof(*outcomes)), outcome = true;

	for (u32 i = 0; outcomes && i < tree->count; i++) {
		const struct npf_insn *insn = &tree->insns[i];
		bool negated = insn->negate && insn->op != NPF_INSN_TERM;

		outcomes[i + npf_insn_span(insn)] ^= negated;
		outcome ^= outcomes[i] ^ negated;
		outcomes[i] = outcome;
	}
	return outcomes;
}

bool npf_tree_jumps(const struct npf_tree *tree)
{
	for (u32 i = 0; i < tree->count; i++) {
		if (tree->insns[i].op == NPF_INSN_JUMP)
			return true;
	}
	return false;
}

bool npf_walk_goes_on(u32 protocol)
{
	return npf_walk_extension(protocol) || protocol == IPPROTO_IPIP ||
	       protocol == IPPROTO_IPV6 || protocol == IPPROTO_GRE;
}
