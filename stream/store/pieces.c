// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "stream/store/pieces.h"

/* How the new copy's start, and then its end, compare with the old one's: earlier, same, later. */
enum {
	EE = 1 << 0,
	ES = 1 << 1,
	EL = 1 << 2,
	SE = 1 << 3,
	SS = 1 << 4,
	SL = 1 << 5,
	LE = 1 << 6,
	LS = 1 << 7,
	LL = 1 << 8,
	EARLIER = EE | ES | EL,
	SAME = SE | SS | SL,
	ALWAYS = EARLIER | SAME | LE | LS | LL,
};

static const struct {
	u16 segments, fragments;
} stacks[NPF_STACKS] = {
	[NPF_STACK_BSD] = { EARLIER, EARLIER },
	[NPF_STACK_FIRST] = { 0, 0 },
	[NPF_STACK_LAST] = { ALWAYS, ALWAYS },
	[NPF_STACK_LINUX] = { EARLIER | SL, EARLIER | SAME },
	[NPF_STACK_OLD_LINUX] = { EARLIER | SS | SL, EARLIER | SAME },
	[NPF_STACK_WINDOWS] = { EARLIER, EL },
	[NPF_STACK_VISTA] = { 0, EL },
	[NPF_STACK_MACOS] = { EARLIER, 0 },
	[NPF_STACK_SOLARIS] = { ES | EL | SS | SL | LL, ES | EL },
	[NPF_STACK_HPUX11] = { ES | EL | SS | SL | LL, 0 },
};

u32 npf_segment_wins(u32 stack)
{
	return stacks[stack].segments;
}

u32 npf_fragment_wins(u32 stack)
{
	return stacks[stack].fragments;
}

static u32 compare(u32 a, u32 b)
{
	return npf_before(a, b) ? 0 : a == b ? 1 : 2;
}

/* Which child leads to `place`, or 2 if the piece has it. */
static u32 way(const struct npf_piece *piece, u32 place)
{
	return npf_before(place, piece->start) ? 0 : npf_before(place, piece->end) ? 2 : 1;
}

/* Returns the new root: the piece that has `place`, or else one next to it. */
static struct npf_piece *splay(struct npf_piece *top, u32 place)
{
	struct npf_piece *sides[2] = { NULL, NULL }, **hooks[2] = { &sides[0], &sides[1] };

	for (u32 to; (to = way(top, place)) < 2 && top->child[to]; top = top->child[to]) {
		struct npf_piece *child = top->child[to];

		if (way(child, place) == to) {
			top->child[to] = child->child[!to];
			child->child[!to] = top;
			top = child;
			if (!top->child[to])
				break;
		}
		*hooks[!to] = top;
		hooks[!to] = &top->child[to];
	}
	for (u32 i = 0; i < 2; i++) {
		*hooks[i] = top->child[i];
		top->child[i] = sides[i];
	}
	return top;
}

struct npf_piece *npf_pieces_find(struct npf_pieces *pieces, u32 place)
{
	struct npf_piece *root;

	if (!pieces->root)
		return NULL;
	root = pieces->root = splay(pieces->root, place);
	if (way(root, place) != 1)
		return root;
	if (root->child[1])
		root->child[1] = splay(root->child[1], place);
	return root->child[1];
}

struct npf_piece *npf_pieces_first(struct npf_pieces *pieces)
{
	return pieces->root = splay(pieces->root, pieces->end - (1u << 31));
}

struct npf_piece *npf_pieces_overlap(struct npf_pieces *pieces, u32 start, u32 end)
{
	struct npf_piece *piece = npf_pieces_find(pieces, start);

	return piece && npf_before(piece->start, end) ? piece : NULL;
}

void npf_pieces_remove(struct npf_pieces *pieces, struct npf_piece *piece,
		       struct npf_budget *budget)
{
	splay(pieces->root, piece->start);
	pieces->root = piece->child[1];
	if (piece->child[0]) {
		pieces->root = splay(piece->child[0], piece->start);
		pieces->root->child[1] = piece->child[1];
	}
	pieces->covered -= piece->end - piece->start;
	pieces->count--;
	npf_budget_give(budget, piece, sizeof(*piece) + piece->size);
}

void npf_pieces_clear(struct npf_pieces *pieces, struct npf_budget *budget)
{
	while (pieces->root)
		npf_pieces_remove(pieces, npf_pieces_first(pieces), budget);
}

/* Store [start, end) of a span, where there is no piece. */
static u32 insert(struct npf_pieces *pieces, const struct npf_stretch *span, u32 start, u32 end,
		  struct npf_budget *budget)
{
	u32 size = span->data ? end - start : 0;
	struct npf_piece *piece = npf_budget_take(budget, sizeof(*piece) + size);

	if (!piece)
		return NPF_PIECE_FAILED;
	*piece = (struct npf_piece){ { NULL }, start, end, span->from, span->to, start, size };
	if (size)
		memcpy(piece->bytes, span->data + (start - span->start), size);
	if (!pieces->root || npf_before(pieces->end, end))
		pieces->end = end;
	if (pieces->root) {
		struct npf_piece *near = splay(pieces->root, start);
		u32 to = !npf_before(start, near->start);

		piece->child[to] = near->child[to];
		piece->child[!to] = near;
		near->child[to] = NULL;
	}
	pieces->root = piece;
	pieces->covered += end - start;
	pieces->count++;
	return NPF_PIECE_KEPT;
}

void npf_pieces_copy(struct npf_pieces *to, struct npf_pieces *from, struct npf_budget *budget)
{
	for (struct npf_piece *piece = from->root ? npf_pieces_first(from) : NULL; piece;
	     piece = npf_pieces_find(from, piece->end)) {
		struct npf_stretch span = { npf_piece_at(piece, piece->start), piece->start,
					    piece->end, piece->from, piece->to };

		insert(to, &span, span.start, span.end, budget);
	}
}

/* Take [start, end) out of a piece. False if the span's bytes were written over it instead. */
static bool cede(struct npf_pieces *pieces, struct npf_piece *old, const u8 *data, u32 start,
		 u32 end, struct npf_budget *budget)
{
	struct npf_stretch rest = { NULL, end, old->end, old->from, old->to };

	if (start == old->start && end == old->end) {
		npf_pieces_remove(pieces, old, budget);
	} else if (start == old->start) {
		pieces->covered -= end - start;
		old->start = end;
	} else if (end == old->end || !old->size) {
		pieces->covered -= old->end - start;
		old->end = start;
		/* Without memory for it, that rest is a hole again. */
		if (rest.start != rest.end)
			insert(pieces, &rest, rest.start, rest.end, budget);
	} else {
		/* Only the policy in which the new copy always wins gets here. */
		memcpy(npf_piece_at(old, start), data, end - start);
		return false;
	}
	return true;
}

u32 npf_pieces_add(struct npf_pieces *pieces, struct npf_stretch span, u32 wins,
		   struct npf_budget *budget)
{
	u32 result = 0, open = span.start; /* from here up to `at` the span has won */

	for (u32 at = span.start, end; at != span.end; at = end) {
		struct npf_piece *old = npf_pieces_overlap(pieces, at, span.end);
		const u8 *data;
		bool won;

		if (!old)
			break;
		if (npf_before(at, old->start))
			at = old->start;
		end = npf_before(old->end, span.end) ? old->end : span.end;
		if (!span.data) {
			span.end = at;
			break;
		}
		data = span.data + (at - span.start);
		won = wins >> (3 * compare(span.from, old->from) + compare(span.to, old->to)) & 1;
		if (!old->size)
			result |= NPF_PIECE_KEPT;
		else if (memcmp(npf_piece_at(old, at), data, end - at))
			result |= NPF_PIECE_CONFLICT | (won ? NPF_PIECE_KEPT : 0);
		if (open != at)
			result |= insert(pieces, &span, open, at, budget);
		if ((won || !old->size) && cede(pieces, old, data, at, end, budget))
			result |= insert(pieces, &span, at, end, budget) & NPF_PIECE_FAILED;
		open = end;
	}
	return open == span.end ? result : result | insert(pieces, &span, open, span.end, budget);
}
