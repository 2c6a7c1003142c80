// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "vm/scalar.h"

NPF_INLINE bool within(u32 value, struct npf_operand operand)
{
	return value - operand.low <= operand.high - operand.low;
}

/* Operand by operand, and for each the first field before the second. */
static NPF_NOINLINE u32 test_packed(const struct npf_insn *insn, const struct npf_frame *frame)
{
	struct npf_field field = npf_insn_field(insn);
	u32 mask = npf_insn_mask(insn), first, second = 0;
	bool whole, either = insn->sides == NPF_SIDES_EITHER, found = false;

	if (!npf_frame_field(frame, field, &first))
		return NPF_FAULT;
	first &= mask;
	if (insn->sides == NPF_SIDES_ONE) {
		for (u32 i = 0; i < insn->count; i++)
			found |= within(first, npf_insn_operand(insn, i));
		return found;
	}
	field.offset += field.width;
	whole = npf_frame_field(frame, field, &second);
	for (u32 i = 0; i < insn->count; i++) {
		struct npf_operand operand = npf_insn_operand(insn, i);
		bool a = within(first, operand), b = within(second & mask, operand);

		if (unlikely(!whole) && a != either)
			return NPF_FAULT;
		if (either ? a | b : a & b)
			return 1;
	}
	return 0;
}

/* Whether either value matches an operand, with no branch on the values. `width` is a constant. */
NPF_INLINE bool any_operand(const struct npf_insn *insn, u32 width, u32 a, u32 b)
{
	const u32 *words = insn->param + (insn->op != NPF_INSN_EQ);
	bool found = false;

	if (insn->op != NPF_INSN_EQ) {
		a &= insn->param[0];
		b &= insn->param[0];
	}
	if (likely(insn->count == 1 && insn->op != NPF_INSN_RANGE)) {
		u32 value = width == 4 ? *words : *words & 0xffff;

		return (a == value) | (b == value);
	}
	for (u32 i = 0; i < insn->count; i++) {
		struct npf_operand operand = { width == 4 ? words[i]
							  : words[i / 2] >> i % 2 * 16 & 0xffff };

		operand.high = operand.low;
		if (unlikely(insn->op == NPF_INSN_RANGE))
			operand = npf_insn_operand(insn, i);
		found |= within(a, operand);
		found |= within(b, operand);
	}
	return found;
}

/* test_packed() for what nearly every test is: one or either field of a packet that holds both. */
NPF_INLINE u32 test_quickly(const struct npf_insn *insn, const struct npf_frame *frame)
{
	u32 width = npf_insn_width(insn), gap = insn->sides ? width : 0;
	u64 at = insn->offset;
	const u8 *field;

	if (insn->mode != NPF_MODE_DIRECT)
		at = insn->mode == NPF_MODE_LEN ? NPF_NOWHERE
						: npf_frame_locate(frame, npf_insn_field(insn));
	if (unlikely(at + gap + width > frame->caplen || insn->sides == NPF_SIDES_BOTH))
		return test_packed(insn, frame);
	field = frame->data + npf_nospec(at, at + gap + width - 1, frame->caplen);
	if (width == 2)
		return any_operand(insn, 2, npf_load(field, 2), npf_load(field + gap, 2));
	if (width == 4)
		return any_operand(insn, 4, npf_load(field, 4), npf_load(field + gap, 4));
	return any_operand(insn, 1, field[0], field[gap]);
}

static u32 test_words_at(const struct npf_insn *insn, const struct npf_frame *frame, u64 at)
{
	for (size_t i = 0; i < insn->count; i++) {
		u32 wanted, word, mask = npf_insn_word(insn, i, &wanted);

		if (!npf_frame_load(frame, at + 4 * i, 4, &word))
			return NPF_FAULT;
		if ((word & mask) != wanted)
			return 0;
	}
	return 1;
}

static NPF_NOINLINE u32 test_words(const struct npf_insn *insn, const struct npf_frame *frame)
{
	u64 at = npf_frame_locate(frame, npf_insn_field(insn));
	u32 outcome = test_words_at(insn, frame, at);

	if (insn->sides != NPF_SIDES_ONE && outcome == (insn->sides == NPF_SIDES_BOTH))
		return test_words_at(insn, frame, at + 4ull * insn->count);
	return outcome;
}

/* Word `i` of the key at `at`. A MAC address is there whole or not at all, as in libpcap. */
static bool load_key_word(const struct npf_frame *frame, u64 at, u32 width, u32 i, u32 *word)
{
	u32 bytes = width - 4 * i < 4 ? 2 : 4;

	if ((width == 6 && at + width > frame->caplen) ||
	    !npf_frame_load(frame, at + 4ull * i, bytes, word))
		return false;
	*word <<= 32 - 8 * bytes;
	return true;
}

static u32 test_prefix(const struct npf_prefix *prefix, const struct npf_frame *frame, u64 at,
		       u32 width)
{
	for (u32 i = 0, word; i < npf_key_words(width); i++) {
		if (!load_key_word(frame, at, width, i, &word))
			return NPF_FAULT;
		if ((word & npf_prefix_mask(npf_prefix_bits(prefix->bits), i)) != prefix->word[i])
			return 0;
	}
	return 1;
}

/* For a packet cut inside a list's fields, it matters which member comes first. */
static u32 test_in_order(const struct npf_members *set, const struct npf_frame *frame, u64 at,
			 u64 sides)
{
	for (u32 i = 0; i < set->ordered_count; i++) {
		for (u64 side = 0; side < sides; side++) {
			u32 outcome = test_prefix(&set->ordered[i], frame, at + side * set->width,
						  set->width);

			if (outcome)
				return outcome;
		}
	}
	return 0;
}

/* A named set has no order, so it acts as a list that starts with a member that matches. */
static u32 test_any_order(const struct npf_set_state *state, const struct npf_frame *frame, u64 at,
			  u64 sides, u32 width, u64 generation)
{
	struct npf_table_walk walk = { &state->table, generation };
	const struct npf_prefix *prefix;
	u32 worst = 0;

	while ((prefix = npf_table_next(&walk))) {
		u32 outcome = 0;

		for (u64 side = 0; side < sides && !outcome; side++)
			outcome = test_prefix(prefix, frame, at + side * width, width);
		if (outcome == 1)
			return 1;
		worst |= outcome;
	}
	return worst;
}

static NPF_NOINLINE u32 test_set(const struct npf_members *set, const struct npf_insn *insn,
				 const struct npf_frame *frame, u64 generation)
{
	const struct npf_set_state *state = npf_members_at(set, generation);
	u64 at = npf_frame_locate(frame, npf_insn_field(insn));
	u64 sides = insn->sides == NPF_SIDES_ONE ? 1 : 2;
	u32 words = npf_key_words(set->width), key[NPF_KEY_WORDS] = { 0 };

	if (set->ordered && unlikely(at + sides * set->width > frame->caplen))
		return test_in_order(set, frame, at, sides);
	/* Only an IPv6 address can be seen to differ before its end. */
	if (set->width == 16 && unlikely(at + sides * set->width > frame->caplen) &&
	    state->members <= NPF_EXACT_MEMBERS)
		return test_any_order(state, frame, at, sides, set->width, generation);
	/* An empty set loads nothing, like a list with no terms. */
	for (; state->levels && sides; sides--, at += set->width) {
		for (u32 i = 0; i < words; i++) {
			if (!load_key_word(frame, at, set->width, i, &key[i]))
				return NPF_FAULT;
		}
		if (npf_members_cover(state, key, words, generation))
			return 1;
	}
	return 0;
}

/* A parameter is an index for some operations only, and a processor may guess the operation. */
NPF_INLINE u32 base_at(const struct npf_insn *insn, u32 param)
{
	return npf_nospec(insn->param[param], insn->param[param], NPF_BASES);
}

NPF_INLINE const struct npf_members *set_of(const struct npf_tree *tree,
					    const struct npf_insn *insn)
{
	return tree->sets[npf_nospec(insn->param[0], insn->param[0], tree->set_count)];
}

NPF_INLINE struct npf_frame frame_for(const struct npf_insn *insn, const struct npf_frame *frame,
				      const u32 *bases)
{
	if (insn->mode == NPF_MODE_WALK)
		return npf_frame_walked(frame);
	return insn->mode == NPF_MODE_BASE ? npf_frame_from(frame, bases[base_at(insn, NPF_ANCHOR)])
					   : *frame;
}

/* Work out the terms of a CALC or STORE. Returns false on a fault. */
static bool calculate(const struct npf_insn *calc, const struct npf_frame *frame, const u32 *bases,
		      u32 *value)
{
	u32 stack[NPF_CALC_DEPTH + 1] = { 0 }, *top = stack;

	for (const struct npf_insn *term = calc + 1; term <= calc + calc->param[0]; term++) {
		u32 kind = term->param[0];

		if (kind == NPF_TERM_CONST) {
			*++top = term->param[1];
		} else if (kind == NPF_TERM_FIELD && term->mode == NPF_MODE_DIRECT) {
			if (!npf_frame_load(frame, term->offset, npf_insn_width(term), ++top))
				return false;
		} else if (kind == NPF_TERM_BASE) {
			*++top = bases[base_at(term, 1)];
		} else if (kind == NPF_TERM_FIELD) {
			struct npf_frame from = frame_for(term, frame, bases);

			if (!npf_frame_field(&from, npf_insn_field(term), ++top))
				return false;
		} else if (kind == NPF_TERM_INDEX) {
			if (!npf_frame_index(frame, npf_insn_field(term), top))
				return false;
		} else {
			top--;
			if (npf_term_divides(kind) && !top[!term->negate])
				return false;
			*top = npf_term_apply(kind, top[term->negate], top[!term->negate]);
		}
	}
	*value = *top;
	return true;
}

static NPF_NOINLINE u32 test_calc(const struct npf_insn *calc, const struct npf_frame *frame,
				  const u32 *bases)
{
	u32 value;

	if (!calculate(calc, frame, bases, &value))
		return NPF_FAULT;
	return value || calc->op == NPF_INSN_STORE;
}

NPF_INLINE u32 test(const struct npf_tree *tree, const struct npf_insn *insn,
		    const struct npf_frame *frame, u64 generation)
{
	static const u32 unset[NPF_BASES];

	if (likely(insn->op <= NPF_INSN_RANGE))
		return test_quickly(insn, frame);
	if (insn->op == NPF_INSN_SET)
		return test_set(set_of(tree, insn), insn, frame, generation);
	return npf_insn_has_terms(insn) ? test_calc(insn, frame, unset) : test_words(insn, frame);
}

u32 npf_scalar_test(const struct npf_tree *tree, const struct npf_insn *insn,
		    const struct npf_frame *frame, u64 generation)
{
	struct npf_frame walked;

	if (unlikely(insn->mode == NPF_MODE_WALK)) {
		walked = npf_frame_walked(frame);
		frame = &walked;
	}
	return test(tree, insn, frame, generation);
}

static u32 test_based(const struct npf_tree *tree, const struct npf_insn *insn,
		      const struct npf_frame *frame, u32 *bases, u64 generation)
{
	struct npf_frame from = frame_for(insn, frame, bases);

	if (insn->op == NPF_INSN_STORE)
		return calculate(insn, frame, bases, &bases[base_at(insn, 1)]) ? 1 : NPF_FAULT;
	if (insn->op == NPF_INSN_CALC)
		return test_calc(insn, frame, bases);
	return test(tree, insn, &from, generation);
}

/* `bases` is NULL for code that has none, which then pays nothing for them. */
NPF_INLINE bool run_steps(const struct npf_code *code, const struct npf_frame *frame, u32 *bases,
			  u64 generation)
{
	u32 target = code->entry;

	while (target >= NPF_FIRST_STEP) {
		const struct npf_step *step = &code->steps[target - NPF_FIRST_STEP];
		u32 outcome = bases ? test_based(&code->tree, step->insn, frame, bases, generation)
				    : test(&code->tree, step->insn, frame, generation);

		if (unlikely(outcome == NPF_FAULT))
			return false;
		/* A branch, not an index, lets the next test start before this packet's bytes
		 * arrive. */
		target = step->next[0];
		if (outcome) {
			target = step->next[1];
			__asm__ volatile("");
		}
	}
	return target == NPF_ACCEPT;
}

static NPF_NOINLINE bool run_based(const struct npf_code *code, const struct npf_frame *frame,
				   u64 generation)
{
	u32 bases[NPF_BASES] = { 0 };

	return run_steps(code, frame, bases, generation);
}

bool npf_scalar_run(const struct npf_code *code, const struct npf_frame *frame, u64 generation)
{
	if (unlikely(code->bases || frame->headers))
		return run_based(code, frame, generation);
	return run_steps(code, frame, NULL, generation);
}
