/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Cutting a filter's rule into pieces: NIC rules, each with a mask of its own, all of whose
 * ordinary frames the rule matches. They are only guesses until they are proved.
 */
#ifndef NPF_STREAM_FDIR_PIECES_H
#define NPF_STREAM_FDIR_PIECES_H

#include "stream/fdir/proof.h"

struct npf_fdir_piece {
	struct npf_fdir_rule rule;
	u32 source; /* the filter's rule */
	u32 target; /* while it is cut: where in the code it has come */
};

struct npf_fdir_pieces {
	struct npf_fdir_piece *all;
	u32 count, room;
};

/* Append a rule's pieces. Returns the enum npf_stay of the rest of it, or -ENOMEM. */
int npf_fdir_cut(struct npf_prover *prover, u32 source, struct npf_fdir_pieces *pieces);

#endif
