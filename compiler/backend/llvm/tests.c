// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Each instruction as IR. vm/scalar.c defines what they mean. */
#include "compiler/backend/llvm/ir.h"
#include "compiler/backend/runs.h"

/* Comparing with a list of up to this many words is quicker than probing its table. */
#define SPELLED_WORDS 64
#define PROBE_COST 40

bool npf_ir_spells_out(const struct npf_members *set)
{
	/* Only a list from an expression has an order, and it never changes. */
	return set->ordered && (u64)set->ordered_count * npf_key_words(set->width) <= SPELLED_WORDS;
}

static u32 count_compares(const struct npf_members *set)
{
	struct npf_operand ranges[SPELLED_WORDS];

	if (!npf_ir_spells_out(set))
		return PROBE_COST;
	return set->width <= 4 ? npf_list_runs(set, ranges)
			       : set->ordered_count * npf_key_words(set->width);
}

u32 npf_ir_cost(const struct npf_llvm_plan *plan, const struct npf_tree *tree,
		const struct npf_insn *insn)
{
	u32 sides = insn->sides == NPF_SIDES_ONE ? 1 : 2, width = npf_insn_width(insn);
	u32 compares = insn->count;
	const struct npf_members *set;

	switch (insn->op) {
	case NPF_INSN_EQ:
	case NPF_INSN_MASK:
	case NPF_INSN_RANGE:
		break;
	case NPF_INSN_BYTES:
	case NPF_INSN_MASKED:
		width *= insn->count;
		break;
	case NPF_INSN_SET:
		set = tree->sets[insn->param[0]];
		width = set->width;
		compares = count_compares(set);
		break;
	case NPF_INSN_CALC:
	case NPF_INSN_STORE:
		return npf_ir_terms_cost(plan, insn);
	default:
		return 0;
	}
	if (!npf_ir_knows_mode(insn->mode))
		return 0;
	return 2 + sides * compares +
	       npf_key_words(sides * width) *
		       npf_ir_load_cost(plan, npf_insn_field(insn), sides * width);
}

static struct npf_ir_outcome divide(struct npf_ir *ir, npf_value_t live, npf_value_t yes)
{
	npf_value_t no = npf_ir_without(ir, live, yes);

	return (struct npf_ir_outcome){ no, npf_ir_and(ir, live, yes) };
}

/* With one lane, the vector unit is free to try all the operands at once. */
static npf_value_t compare_at_once(struct npf_ir *ir, npf_value_t field,
				   const struct npf_operand *operands, u32 count)
{
	char lows[SPELLED_WORDS * sizeof("i32 4294967295, ")], spans[sizeof(lows)];
	u32 n = 4;
	npf_value_t all;

	while (n < count)
		n *= 2;
	for (u32 i = 0, a = 0, b = 0; i < n; i++) {
		struct npf_operand operand = operands[i % count];

		a += sprintf(lows + a, "%si32 %u", i ? ", " : "", operand.low);
		b += sprintf(spans + b, "%si32 %u", i ? ", " : "", operand.high - operand.low);
	}
	all = npf_ir_op(ir, "insertelement <1 x i32> poison, i32 $v, i32 0", field);
	all = npf_ir_op(ir, "shufflevector <1 x i32> $v, <1 x i32> poison, <$u x i32> $v", all, n,
			NPF_IR_ZERO);
	all = npf_ir_op(ir, "sub <$u x i32> $v, <$s>", n, all, lows);
	all = npf_ir_op(ir, "icmp ule <$u x i32> $v, <$s>", n, all, spans);
	all = npf_ir_op(ir, "bitcast <$u x i1> $v to i$u", n, all, n);
	return npf_ir_op(ir, "icmp ne i$u $v, 0", n, all);
}

/* The least distance to an operand. A long chain of masks would be much slower to get through. */
static npf_value_t distance(struct npf_ir *ir, npf_value_t field,
			    const struct npf_operand *operands, u32 count)
{
	u32 span = operands->high - operands->low;
	npf_value_t a, b;

	if (count == 1) {
		a = npf_ir_op(ir, "sub $W $v, $c", field, operands->low);
		return span ? npf_ir_op(ir, "call $W @llvm.usub.sat.$X($W $v, $W $c)", a, span) : a;
	}
	a = distance(ir, field, operands, count / 2);
	b = distance(ir, field, operands + count / 2, count - count / 2);
	return npf_ir_op(ir, "call $W @llvm.umin.$X($W $v, $W $v)", a, b);
}

/* Whether the field lies within any of the operands. */
static npf_value_t compare(struct npf_ir *ir, npf_value_t field, const struct npf_operand *operands,
			   u32 count)
{
	npf_value_t found = NPF_IR_ZERO;

	if (ir->lanes == 1 && count > 2)
		return compare_at_once(ir, field, operands, count);
	if (count > 2)
		return npf_ir_op(ir, "icmp eq $W $v, $c", distance(ir, field, operands, count), 0);
	for (u32 i = 0; i < count; i++) {
		npf_value_t past = npf_ir_op(ir, "sub $W $v, $c", field, operands[i].low);

		found = npf_ir_or(ir, found,
				  npf_ir_op(ir, "icmp ule $W $v, $c", past,
					    operands[i].high - operands[i].low));
	}
	return found;
}

static npf_value_t equals(struct npf_ir *ir, npf_value_t word, u32 mask, u32 wanted)
{
	return npf_ir_op(ir, "icmp eq $W $v, $c", npf_ir_op(ir, "and $W $v, $c", word, mask),
			 wanted);
}

static struct npf_ir_outcome test_two_sides(struct npf_ir *ir, const struct npf_insn *insn,
					    const struct npf_operand *operands, npf_value_t live)
{
	npf_value_t whole = live, yes = NPF_IR_ZERO, a, b;
	struct npf_ir_place place = npf_ir_locate(ir, npf_insn_field(insn), &whole);
	u32 width = npf_insn_width(insn);

	if (width < 4) {
		b = npf_ir_load(ir, place, 2 * width, &whole);
		a = npf_ir_op(ir, "lshr $W $v, $c", b, 8 * width);
	} else {
		a = npf_ir_load(ir, place, 4, &whole);
		place.fixed += 4;
		b = npf_ir_load(ir, place, 4, &whole);
	}
	npf_ir_join(ir, "unsure", 0, npf_ir_without(ir, live, whole));
	a = npf_ir_op(ir, "and $W $v, $c", a, npf_insn_mask(insn));
	b = npf_ir_op(ir, "and $W $v, $c", b, npf_insn_mask(insn));
	if (insn->sides == NPF_SIDES_EITHER) {
		yes = compare(ir, a, operands, insn->count);
		return divide(ir, whole, npf_ir_or(ir, yes, compare(ir, b, operands, insn->count)));
	}
	for (u32 i = 0; i < insn->count; i++) {
		npf_value_t first = compare(ir, a, &operands[i], 1);

		yes = npf_ir_or(ir, yes, npf_ir_and(ir, first, compare(ir, b, &operands[i], 1)));
	}
	return divide(ir, whole, yes);
}

static struct npf_ir_outcome test_packed(struct npf_ir *ir, const struct npf_insn *insn,
					 npf_value_t live)
{
	struct npf_operand operands[2 * NPF_PARAMS] = { 0 };
	npf_value_t field;

	for (u32 i = 0; i < insn->count; i++)
		operands[i] = npf_insn_operand(insn, i);
	if (insn->sides != NPF_SIDES_ONE)
		return test_two_sides(ir, insn, operands, live);
	field = npf_ir_field(ir, npf_insn_field(insn), &live);
	field = npf_ir_op(ir, "and $W $v, $c", field, npf_insn_mask(insn));
	return divide(ir, live, compare(ir, field, operands, insn->count));
}

static struct npf_ir_outcome test_words_at(struct npf_ir *ir, const struct npf_insn *insn, u32 skip,
					   npf_value_t live)
{
	struct npf_ir_outcome outcome = { NPF_IR_ZERO, live };
	struct npf_ir_place place;

	if (!insn->count)
		return outcome;
	place = npf_ir_locate(ir, npf_insn_field(insn), &outcome.yes);
	place.fixed += skip;
	for (u32 i = 0; i < insn->count; i++, place.fixed += 4) {
		npf_value_t no = outcome.no, word = npf_ir_load(ir, place, 4, &outcome.yes);
		u32 wanted, mask = npf_insn_word(insn, i, &wanted);

		outcome = divide(ir, outcome.yes, equals(ir, word, mask, wanted));
		outcome.no = npf_ir_or(ir, no, outcome.no);
	}
	return outcome;
}

static struct npf_ir_outcome test_words(struct npf_ir *ir, const struct npf_insn *insn,
					npf_value_t live)
{
	struct npf_ir_outcome first = test_words_at(ir, insn, 0, live), second;
	bool either = insn->sides == NPF_SIDES_EITHER;

	if (insn->sides == NPF_SIDES_ONE)
		return first;
	second = test_words_at(ir, insn, 4 * insn->count, either ? first.no : first.yes);
	if (either)
		second.yes = npf_ir_or(ir, first.yes, second.yes);
	else
		second.no = npf_ir_or(ir, first.no, second.no);
	return second;
}

static npf_value_t in_list(struct npf_ir *ir, const struct npf_members *set, const npf_value_t *key)
{
	struct npf_operand ranges[SPELLED_WORDS];
	npf_value_t found = NPF_IR_ZERO;

	if (set->width <= 4)
		return compare(ir, npf_ir_op(ir, "lshr $W $v, $c", *key, 32 - 8 * set->width),
			       ranges, npf_list_runs(set, ranges));
	for (u32 n = 0; n < set->ordered_count; n++) {
		const struct npf_prefix *prefix = &set->ordered[n];
		npf_value_t same = NPF_IR_TRUE;

		for (u32 i = 0; i < npf_key_words(set->width); i++) {
			u32 mask = npf_prefix_mask(npf_prefix_bits(prefix->bits), i);

			same = npf_ir_and(ir, equals(ir, key[i], mask, prefix->word[i] & mask),
					  same);
		}
		found = npf_ir_or(ir, found, same);
	}
	return found;
}

static npf_value_t in_table(struct npf_ir *ir, const struct npf_members *set,
			    const npf_value_t *keys, u32 sides, npf_value_t live)
{
	u32 number = 0;
	size_t offset = ir->lanes == 1 ? offsetof(struct npf_llvm_hooks, probe_one)
				       : offsetof(struct npf_llvm_hooks, probe_batch);
	npf_value_t hook = npf_ir_op(ir, "getelementptr i8, ptr %hooks, i32 $u", (u32)offset);
	npf_value_t bits = npf_ir_bits(ir, live);

	while (ir->plan->sets[number] != set)
		number++;
	for (u32 i = 0; i < sides * NPF_KEY_WORDS; i++) {
		if (keys[i] != NPF_IR_ZERO)
			npf_ir_text(ir, "  store $W $v, ptr $v, align 4\n", keys[i],
				    npf_ir_op(ir, "getelementptr i32, ptr %keys, i32 $u",
					      i * ir->lanes));
	}
	hook = npf_ir_op(ir, "load ptr, ptr $v", hook);
	bits = npf_ir_op(
		ir, "call i64 $v(ptr %hooks, i64 %generation, i32 $u, ptr %keys, i32 $u, i64 $v)",
		hook, number, sides, bits);
	return npf_ir_mask(ir, bits);
}

static struct npf_ir_outcome test_set(struct npf_ir *ir, const struct npf_members *set,
				      const struct npf_insn *insn, npf_value_t live)
{
	npf_value_t whole = live, yes = NPF_IR_ZERO, keys[2 * NPF_KEY_WORDS] = { 0 };
	struct npf_ir_place place = npf_ir_locate(ir, npf_insn_field(insn), &whole);
	u32 sides = insn->sides == NPF_SIDES_ONE ? 1 : 2;

	for (u32 side = 0; side < sides; side++) {
		for (u32 i = 0; i < npf_key_words(set->width); i++) {
			u32 bytes = set->width - 4 * i < 4 ? 2 : 4;

			keys[side * NPF_KEY_WORDS + i] =
				npf_ir_op(ir, "shl $W $v, $c",
					  npf_ir_load(ir, place, bytes, &whole), 32 - 8 * bytes);
			place.fixed += bytes;
		}
	}
	npf_ir_join(ir, "unsure", 0, npf_ir_without(ir, live, whole));
	if (!npf_ir_spells_out(set))
		return divide(ir, whole, in_table(ir, set, keys, sides, whole));
	for (size_t side = 0; side < sides; side++)
		yes = npf_ir_or(ir, yes, in_list(ir, set, &keys[side * NPF_KEY_WORDS]));
	return divide(ir, whole, yes);
}

static struct npf_ir_outcome test_terms(struct npf_ir *ir, const struct npf_insn *insn,
					npf_value_t live)
{
	struct npf_ir_number result = npf_ir_calculate(ir, insn, &live);
	u32 base = insn->param[1];
	npf_value_t value;

	if (insn->op == NPF_INSN_CALC)
		return divide(ir, live, npf_ir_op(ir, "icmp ne $W $v, $c", result.value, 0));
	value = npf_ir_op(ir, "load $W, ptr %base$u", base);
	value = npf_ir_op(ir, "select $M $v, $W $v, $W $v", live, result.value, value);
	npf_ir_text(ir, "  store $W $v, ptr %base$u\n", value, base);
	ir->guesses[base] = result.guess;
	return (struct npf_ir_outcome){ NPF_IR_ZERO, live };
}

struct npf_ir_outcome npf_ir_test(struct npf_ir *ir, const struct npf_tree *tree,
				  const struct npf_insn *insn, npf_value_t live)
{
	if (insn->op == NPF_INSN_SET)
		return test_set(ir, tree->sets[insn->param[0]], insn, live);
	if (npf_insn_has_terms(insn))
		return test_terms(ir, insn, live);
	if (insn->op == NPF_INSN_BYTES || insn->op == NPF_INSN_MASKED)
		return test_words(ir, insn, live);
	return test_packed(ir, insn, live);
}
