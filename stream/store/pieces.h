/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Data that waits for what comes before it: TCP segments, or IP fragments. Places are 32 bits and
 * wrap, and all that is held must lie within 2^31. Pieces never overlap: a policy decides which
 * copy of a byte stays. A splay tree keeps any order of arrival to logarithmic time a piece.
 */
#ifndef NPF_STREAM_STORE_PIECES_H
#define NPF_STREAM_STORE_PIECES_H

#include "stream/store/budget.h"

struct npf_piece {
	struct npf_piece *child[2];
	u32 start, end;
	u32 from, to; /* the bounds with which it came, which the policies compare */
	u32 base;     /* the place of bytes[0] */
	u32 size;     /* 0 for a stretch that was seen, but whose bytes were not */
	u8 bytes[];
};

struct npf_pieces {
	struct npf_piece *root;
	u32 covered; /* bytes in all pieces */
	u32 end;     /* the highest that was added since there was none */
	u32 count;
};

/* What to add. It came as [from, to), and of that [start, end) is offered. */
struct npf_stretch {
	const u8 *data; /* at `start`; NULL if the bytes are unknown */
	u32 start, end, from, to;
};

/* In the order of the public enum npf_policy. */
enum npf_stack {
	NPF_STACK_BSD,
	NPF_STACK_FIRST,
	NPF_STACK_LAST,
	NPF_STACK_LINUX,
	NPF_STACK_OLD_LINUX,
	NPF_STACK_WINDOWS,
	NPF_STACK_VISTA,
	NPF_STACK_MACOS,
	NPF_STACK_SOLARIS,
	NPF_STACK_HPUX11,
	NPF_STACKS
};

/* The cases in which a new copy wins, for npf_pieces_add(). */
u32 npf_segment_wins(u32 stack);
u32 npf_fragment_wins(u32 stack);

enum {
	NPF_PIECE_KEPT = 1 << 0,     /* it had bytes that no piece had, or that replaced others */
	NPF_PIECE_CONFLICT = 1 << 1, /* it differed from a piece */
	NPF_PIECE_FAILED = 1 << 2,   /* there was no memory for some of it */
};

NPF_INLINE bool npf_before(u32 a, u32 b)
{
	return (a - b) >> 31;
}

/* The first piece that ends after `place`, or NULL. */
struct npf_piece *npf_pieces_find(struct npf_pieces *pieces, u32 place);

/* The first of all, which there must be. */
struct npf_piece *npf_pieces_first(struct npf_pieces *pieces);

/* The first piece that has any of [start, end), or NULL. */
struct npf_piece *npf_pieces_overlap(struct npf_pieces *pieces, u32 start, u32 end);

/* Returns NPF_PIECE_ flags. A span with no bytes only fills the room up to the next piece. */
u32 npf_pieces_add(struct npf_pieces *pieces, struct npf_stretch span, u32 wins,
		   struct npf_budget *budget);

/* Fill `to`, which is empty. What there is no memory for is a hole in it. */
void npf_pieces_copy(struct npf_pieces *to, struct npf_pieces *from, struct npf_budget *budget);

void npf_pieces_remove(struct npf_pieces *pieces, struct npf_piece *piece,
		       struct npf_budget *budget);
void npf_pieces_clear(struct npf_pieces *pieces, struct npf_budget *budget);

NPF_INLINE u8 *npf_piece_at(struct npf_piece *piece, u32 place)
{
	return piece->size ? piece->bytes + (place - piece->base) : NULL;
}

#endif
