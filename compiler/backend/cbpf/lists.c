// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Tests of fields against operands or a set's members, as rows of alternatives. */
#include "compiler/backend/cbpf/graph.h"

typedef const struct value *value_t;

/* Fields of up to four bytes have operands, and wider ones prefixes. */
struct list {
	struct npf_field field;
	u32 width, mask;
	u32 count;
	const struct npf_operand *operands;
	const struct npf_prefix *prefixes;
	u32 yes;
};

/* An operand, and the bits at its end to mask away so that it is one value. */
struct span {
	struct npf_operand operand;
	u32 rest;
};

static void compare(struct graph *g, u32 op, value_t value, u32 k, u32 yes, u32 no)
{
	npf_cbpf_node(g, op, value, npf_cbpf_constant(g, k), yes, no);
}

static void test_range(struct graph *g, value_t value, u32 mask, struct npf_operand range, u32 yes,
		       u32 no)
{
	value_t masked = npf_cbpf_binary(g, NPF_TERM_AND, value, npf_cbpf_constant(g, mask));
	u32 top = mask & smear(value->max), below = smear(range.high);
	bool one_bit = !(top & (top - 1)), one_value = range.low == range.high;

	if (range.low > top || (!range.low && range.high >= top)) {
		/* The field is loaded all the same, since that may fault. */
		compare(g, BPF_JEQ, value, 0, range.low ? no : yes, range.low ? no : yes);
	} else if (!range.low && masked != value && (top & below) <= range.high) {
		compare(g, BPF_JSET, value, top & ~below, no, yes);
	} else if (one_value && !one_bit) {
		compare(g, BPF_JEQ, masked, range.low, yes, no);
	} else if (range.high >= top) {
		test_range(g, value, mask, (struct npf_operand){ 0, range.low - 1 }, no, yes);
	} else {
		u32 after = npf_cbpf_labels(g, 1);

		if (range.low)
			compare(g, BPF_JGT, masked, range.low - 1, FALL, no ? no : after);
		compare(g, BPF_JGT, masked, range.high, no, yes);
		npf_cbpf_place(g, after);
	}
}

static int by_rest_and_start(const void *a, const void *b)
{
	const struct span *x = a, *y = b;
	u64 first = (u64)x->rest << 32 | x->operand.low;
	u64 second = (u64)y->rest << 32 | y->operand.low;

	return (first > second) - (first < second);
}

/* Returns how many are left. */
static u32 join_neighbours(struct span *spans, u32 count)
{
	u32 last = 0;

	qsort(spans, count, sizeof(*spans), by_rest_and_start);
	for (u32 i = 1; i < count; i++) {
		struct npf_operand *kept = &spans[last].operand;

		if (spans[i].operand.low <= kept->high + 1ull)
			kept->high = larger(kept->high, spans[i].operand.high);
		else
			spans[++last] = spans[i];
	}
	return last + 1;
}

/*
 * A range takes two jumps. Prefixes of one length take one each, after an `and`, and if the longer
 * ones come first then none needs the field loaded again.
 */
static void group_prefixes(struct span *spans, u32 count)
{
	u32 of_size[33] = { 0 };

	for (u32 i = 0; i < count; i++) {
		u32 rest = spans[i].operand.low ^ spans[i].operand.high;

		spans[i].rest = rest == smear(rest) && !(spans[i].operand.low & rest) ? rest : 0;
		of_size[__builtin_popcount(spans[i].rest)]++;
	}
	for (u32 i = 0; i < count; i++) {
		if (of_size[__builtin_popcount(spans[i].rest)] == 1)
			spans[i].rest = 0;
	}
	qsort(spans, count, sizeof(*spans), by_rest_and_start);
}

static void test_operands(struct graph *g, const struct list *list, struct npf_field field,
			  u32 first, u32 count)
{
	struct span *spans = npf_new(&g->unit, count * sizeof(*spans));
	value_t value = npf_cbpf_field(g, field);

	if (!spans)
		return;
	for (u32 i = 0; i < count; i++)
		spans[i].operand = list->operands[first + i];
	count = join_neighbours(spans, count);
	group_prefixes(spans, count);
	for (const struct span *span = spans; span < spans + count; span++) {
		struct npf_operand range = { span->operand.low, span->operand.high & ~span->rest };

		test_range(g, value, list->mask & ~span->rest, range, list->yes, FALL);
	}
}

/* Go on if the bytes at `skip` in a field are as wanted. */
static void require(struct graph *g, struct npf_field field, u32 skip, u32 width, u32 mask,
		    u32 wanted, u32 no)
{
	field.offset += skip;
	field.width = width;
	test_range(g, npf_cbpf_field(g, field), mask, (struct npf_operand){ wanted, wanted }, FALL,
		   no);
}

static void jump(struct graph *g, u32 label)
{
	compare(g, BPF_JEQ, npf_cbpf_constant(g, 0), 0, label, label);
}

static void test_prefix(struct graph *g, const struct list *list, struct npf_field field,
			const struct npf_prefix *prefix)
{
	u32 bits = npf_prefix_bits(prefix->bits), no = npf_cbpf_labels(g, 1);
	const u32 *word = prefix->word;

	if (list->width == 6) { /* the end first, since it is there whole or not at all */
		require(g, field, 2, 4, npf_prefix_mask(larger(bits, 16) - 16, 0),
			word[0] << 16 | word[1] >> 16, no);
		require(g, field, 0, 2, npf_prefix_mask(bits, 0) >> 16, word[0] >> 16, no);
	} else {
		for (u32 i = 0; i < NPF_KEY_WORDS; i++)
			require(g, field, 4 * i, 4, npf_prefix_mask(bits, i), word[i], no);
	}
	jump(g, list->yes);
	npf_cbpf_place(g, no);
}

/* Test the first field, or the second, against the members from `first` to before `end`. */
static void test_side(struct graph *g, const struct list *list, u32 side, u32 first, u32 end)
{
	struct npf_field field = list->field;

	field.offset += side * list->width;
	if (list->operands && first < end)
		test_operands(g, list, field, first, end - first);
	for (u32 i = first; !list->operands && i < end && !g->unit.err; i++)
		test_prefix(g, list, field, &list->prefixes[i]);
}

/* As the members in turn would, each on the first field and then on the second. */
static void test_in_order(struct graph *g, const struct list *list, u32 sides)
{
	if (sides == NPF_SIDES_ONE) {
		test_side(g, list, 0, 0, list->count);
	} else if (list->width < 16) {
		/* Once both fields have been loaded nothing can fault, so the order is free. */
		test_side(g, list, 0, 0, 1);
		test_side(g, list, 1, 0, list->count);
		test_side(g, list, 0, 1, list->count);
	} else {
		for (u32 i = 0; i < 2 * list->count; i++)
			test_side(g, list, i % 2, i / 2, i / 2 + 1);
	}
}

void npf_cbpf_packed(struct graph *g, const struct npf_insn *insn, u32 yes)
{
	struct npf_operand operands[2 * NPF_PARAMS] = { 0 };
	struct list list = { .field = npf_insn_field(insn),
			     .width = npf_insn_width(insn),
			     .mask = npf_insn_mask(insn),
			     .count = insn->count,
			     .operands = operands,
			     .yes = yes };

	for (u32 i = 0; i < list.count; i++)
		operands[i] = npf_insn_operand(insn, i);
	if (!list.count) {
		compare(g, BPF_JEQ, npf_cbpf_field(g, list.field), 0, FALL, FALL);
	} else if (insn->sides != NPF_SIDES_BOTH) {
		test_in_order(g, &list, insn->sides);
	} else {
		for (u32 i = 0; i < list.count; i++) {
			u32 no = npf_cbpf_labels(g, 1);

			test_range(g, npf_cbpf_field(g, list.field), list.mask, operands[i], FALL,
				   no);
			test_side(g, &list, 1, i, i + 1);
			npf_cbpf_place(g, no);
		}
	}
}

void npf_cbpf_words(struct graph *g, const struct npf_insn *insn, u32 yes)
{
	u32 ways = insn->sides == NPF_SIDES_EITHER ? 2 : 1;
	u32 words = insn->count << (insn->sides == NPF_SIDES_BOTH);

	for (u32 way = 0; way < ways; way++) {
		u32 no = npf_cbpf_labels(g, 1);

		for (u32 i = 0; i < words; i++) {
			u32 wanted, mask = npf_insn_word(insn, i % insn->count, &wanted);

			require(g, npf_insn_field(insn), 4 * (way * words + i), 4, mask, wanted,
				no);
		}
		jump(g, yes);
		npf_cbpf_place(g, no);
	}
}

static int by_key(const void *a, const void *b)
{
	const struct npf_prefix *x = a, *y = b;

	for (u32 i = 0; i < NPF_KEY_WORDS; i++) {
		if (x->word[i] != y->word[i])
			return x->word[i] < y->word[i] ? -1 : 1;
	}
	return (int)x->bits - (int)y->bits;
}

/* Sorted, since the table's order differs from run to run. */
static struct npf_array members_of(struct graph *g, const struct npf_members *set)
{
	struct npf_table_walk walk = { &npf_members_at(set, g->generation)->table, g->generation };
	struct npf_array members = { 0 };
	const void *entry;

	while (members.count <= NPF_BPF_MAX && (entry = npf_table_next(&walk))) {
		struct npf_prefix *prefix = npf_array_add(&g->unit, &members, sizeof(*prefix), 1);

		if (!prefix)
			break;
		memcpy(prefix, entry, sizeof(u32) * (1 + npf_key_words(set->width)));
	}
	if (members.count)
		qsort(members.items, members.count, sizeof(struct npf_prefix), by_key);
	return members;
}

static struct npf_operand *operands_of(struct graph *g, const struct list *list)
{
	struct npf_operand *operands = npf_new(&g->unit, list->count * sizeof(*operands));
	u32 shift = 32 - 8 * list->width;

	for (u32 i = 0; operands && i < list->count; i++) {
		const struct npf_prefix *prefix = &list->prefixes[i];
		u32 rest = ~npf_prefix_mask(npf_prefix_bits(prefix->bits), 0);

		operands[i].low = prefix->word[0] >> shift;
		operands[i].high = (prefix->word[0] | rest) >> shift;
	}
	return operands;
}

void npf_cbpf_set(struct graph *g, const struct npf_insn *insn, const struct npf_members *set,
		  u32 yes)
{
	struct npf_array members = set->ordered
					   ? (struct npf_array){ set->ordered, set->ordered_count }
					   : members_of(g, set);
	struct list list = { .field = npf_insn_field(insn),
			     .width = set->width,
			     .mask = ~0u,
			     .count = members.count,
			     .prefixes = members.items,
			     .yes = yes };

	if (list.count > NPF_BPF_MAX)
		npf_cbpf_refuse(
			g, -E2BIG,
			"the set has more members than the 65535 instructions of a program");
	if (!list.count || g->unit.err)
		return;
	if (list.width <= 4) {
		list.field.width = list.width;
		list.operands = operands_of(g, &list);
	}
	if (set->ordered) {
		test_in_order(g, &list, insn->sides);
		return;
	}
	for (u32 side = 0; side <= (insn->sides != NPF_SIDES_ONE); side++)
		test_side(g, &list, side, 0, list.count);
}
