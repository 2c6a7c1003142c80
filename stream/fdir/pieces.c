// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* A search along the paths of a rule's code, which narrows a piece at each test that it passes. */
#include "stream/fdir/pieces.h"

#include "stream/packet/datagram.h"

enum {
	/* Many times what a port holds, since most masks lose. */
	PIECES_MAX = 1 << 17,
	MEMBERS_MAX = 2 * NPF_FDIR_RULES,
	PATHS_MAX = 1 << 18,
};

struct search {
	struct npf_prover *prover;
	const struct npf_code *code;
	struct npf_fdir_pieces open, *done;
	struct npf_fdir_piece piece; /* the one at hand */
	struct npf_frames frames;    /* its ordinary ones */
	const struct npf_step *step;
	u32 stay;
	int err;
};

static void append(struct search *s, struct npf_fdir_pieces *list,
		   const struct npf_fdir_piece *piece)
{
	if (list->count == PIECES_MAX) {
		s->stay = NPF_STAY_FULL;
		return;
	}
	if (list->count == list->room) {
		u32 room = list->room ? 2 * list->room : 16;
		struct npf_fdir_piece *all = npf_alloc(room * sizeof(*all));

		if (!all) {
			s->err = -ENOMEM;
			return;
		}
		if (list->count)
			memcpy(all, list->all, list->count * sizeof(*all));
		npf_free(list->all);
		*list = (struct npf_fdir_pieces){ all, list->count, room };
	}
	list->all[list->count++] = *piece;
}

static void go_on(struct search *s, struct npf_fdir_piece *piece, bool outcome)
{
	piece->target = s->step->next[outcome];
	if (piece->target != NPF_REJECT)
		append(s, &s->open, piece);
}

/* Ask for `value` under `mask`, both aligned to the left. False if the piece has other bits. */
static bool narrow(const struct search *s, struct npf_fdir_rule *rule, u32 at, u32 value, u32 mask)
{
	for (; mask; at++, mask <<= 8, value <<= 8) {
		int place = npf_frames_place(&s->frames, s->step->insn, at);
		u32 bits, wanted;

		if (place < 0)
			continue;
		bits = (mask & 0xff000000) >> place % 4 * 8;
		wanted = value >> place % 4 * 8 & bits;
		if ((rule->value.word[place / 4] ^ wanted) & rule->mask.word[place / 4] & bits)
			return false;
		rule->value.word[place / 4] |= wanted;
		rule->mask.word[place / 4] |= bits;
	}
	return true;
}

static void pass_with(struct search *s, u32 width, u32 value, u32 mask, u32 sides)
{
	for (u32 side = 0; side <= (sides == NPF_SIDES_EITHER); side++) {
		struct npf_fdir_piece piece = s->piece;

		if (narrow(s, &piece.rule, side * width, value, mask) &&
		    (sides != NPF_SIDES_BOTH || narrow(s, &piece.rule, width, value, mask)))
			go_on(s, &piece, true);
	}
}

static void pass_packed(struct search *s, const struct npf_insn *insn)
{
	u32 width = npf_insn_width(insn), shift = 32 - 8 * width;

	for (u32 i = 0; i < insn->count; i++) {
		struct npf_operand operand = npf_insn_operand(insn, i);

		for (u64 low = operand.low, size; low <= operand.high; low += size) {
			size = low ? low & -low : 1ull << 32;
			while (low + size - 1 > operand.high)
				size /= 2;
			pass_with(s, width, low << shift, (npf_insn_mask(insn) & -size) << shift,
				  insn->sides);
		}
	}
}

static bool narrow_words(const struct search *s, struct npf_fdir_rule *rule, u32 side)
{
	const struct npf_insn *insn = s->step->insn;

	for (u32 i = 0; i < insn->count; i++) {
		u32 value, mask = npf_insn_word(insn, i, &value);

		if (!narrow(s, rule, 4 * (side * insn->count + i), value, mask))
			return false;
	}
	return true;
}

static void pass_words(struct search *s, const struct npf_insn *insn)
{
	for (u32 side = 0; side <= (insn->sides == NPF_SIDES_EITHER); side++) {
		struct npf_fdir_piece piece = s->piece;

		if (narrow_words(s, &piece.rule, side) &&
		    (insn->sides != NPF_SIDES_BOTH || narrow_words(s, &piece.rule, 1)))
			go_on(s, &piece, true);
	}
}

static void pass_set(struct search *s, const struct npf_insn *insn, const struct npf_members *set)
{
	u64 generation = s->frames.generation;
	struct npf_table_walk walk = { &npf_members_at(set, generation)->table, generation };
	const u32 *entry;

	for (u32 count = 0; (entry = npf_table_next(&walk)); count++) {
		if (count == MEMBERS_MAX) {
			s->stay = NPF_STAY_FULL;
			return;
		}
		pass_with(s, set->width, entry[1], npf_prefix_mask(npf_prefix_bits(entry[0]), 0),
			  insn->sides ? NPF_SIDES_EITHER : NPF_SIDES_ONE);
	}
}

/* Whether the NIC can match either field of this width. */
static bool is_visible(const struct search *s, const struct npf_insn *insn, u32 width)
{
	return width <= 4 && (npf_frames_place(&s->frames, insn, 0) >= 0 ||
			      (insn->sides && npf_frames_place(&s->frames, insn, width) >= 0));
}

/* The ways in which a test that may fail can be made to hold. */
static void pass(struct search *s, const struct npf_insn *insn)
{
	const struct npf_members *set =
		insn->op == NPF_INSN_SET ? s->code->tree.sets[insn->param[0]] : NULL;

	if (insn->op <= NPF_INSN_RANGE && is_visible(s, insn, npf_insn_width(insn)))
		pass_packed(s, insn);
	else if (insn->op == NPF_INSN_BYTES || insn->op == NPF_INSN_MASKED)
		pass_words(s, insn);
	else if (set && is_visible(s, insn, set->width))
		pass_set(s, insn, set);
	else
		go_on(s, &s->piece, true);
}

static void advance(struct search *s)
{
	struct npf_fdir_work *work = &s->prover->work;
	u32 outcomes;

	if (s->piece.target == NPF_ACCEPT) {
		if (npf_frames_run(&s->frames, s->code, work) == NPF_MAY_HOLD)
			append(s, s->done, &s->piece);
		else if (!s->stay)
			s->stay = NPF_STAY_FIELDS;
		return;
	}
	s->step = &s->code->steps[s->piece.target - NPF_FIRST_STEP];
	outcomes = npf_frames_test(&s->frames, &s->code->tree, s->step->insn, work);
	if (outcomes & NPF_MAY_FAIL)
		go_on(s, &s->piece, false);
	if (outcomes & NPF_MAY_FAIL && outcomes & NPF_MAY_HOLD)
		pass(s, s->step->insn);
	else if (outcomes & NPF_MAY_HOLD)
		go_on(s, &s->piece, true);
}

static void reverse(struct npf_fdir_pieces *list, u32 from)
{
	for (u32 to = list->count; from + 1 < to; from++, to--) {
		struct npf_fdir_piece piece = list->all[from];

		list->all[from] = list->all[to - 1];
		list->all[to - 1] = piece;
	}
}

static u32 search(struct search *s, u32 source, u32 protocol)
{
	const struct npf_rule *rule = s->prover->filter->rules[source];
	u32 first = s->done->count;

	s->piece = (struct npf_fdir_piece){
		.rule = { .value.word[NPF_FDIR_PROTOCOL] = protocol,
			  .mask.word[NPF_FDIR_PROTOCOL] = protocol ? 0xff : 0,
			  .action = npf_rule_drops(rule) ? NPF_FDIR_DROP : rule->effects.queue },
		.source = source,
		.target = s->code->entry,
	};
	s->frames.ported = protocol;
	s->stay = NPF_STAY_NOT;
	s->open.count = 0;
	if (s->piece.target != NPF_REJECT)
		append(s, &s->open, &s->piece);
	for (u32 paths = 0; s->open.count && !s->err; paths++) {
		if (paths == PATHS_MAX || s->prover->work.left < 0)
			return NPF_STAY_TOO_LARGE;
		s->piece = s->open.all[--s->open.count];
		advance(s);
	}
	/* The stack has turned the order of the text round. */
	reverse(s->done, first);
	return s->stay;
}

int npf_fdir_cut(struct npf_prover *prover, u32 source, struct npf_fdir_pieces *pieces)
{
	const struct npf_fdir_filter *filter = prover->filter;
	struct search s = { prover, filter->rules[source]->code, .done = pieces };
	u32 before = pieces->count, any, tcp, udp;

	if (before == PIECES_MAX)
		return NPF_STAY_FULL;
	s.frames = (struct npf_frames){ &s.piece.rule, .deep = filter->deep,
					.generation = filter->generation };
	any = search(&s, source, 0);
	tcp = search(&s, source, NPF_IP_TCP);
	udp = search(&s, source, NPF_IP_UDP);
	npf_free(s.open.all);
	if (s.err)
		return s.err;
	/* That a rule for TCP has no piece for all protocols is not worth a word. */
	if (tcp || udp || pieces->count > before)
		return (int)(tcp ? tcp : udp);
	return any ? (int)any : NPF_STAY_NOT_IP4;
}
