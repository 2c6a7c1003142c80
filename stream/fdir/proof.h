/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Showing that a NIC rule does to each frame what a filter would. */
#ifndef NPF_STREAM_FDIR_PROOF_H
#define NPF_STREAM_FDIR_PROOF_H

#include "stream/fdir/frames.h"
#include "vm/rules/rule.h"

/* Why something stays in software. */
enum npf_stay {
	NPF_STAY_NOT,
	NPF_STAY_NO_ACTION, /* it neither drops nor names a queue */
	NPF_STAY_NOT_IP4,
	NPF_STAY_FIELDS,
	NPF_STAY_NO_QUEUE,
	NPF_STAY_TUNNEL,
	/* These five have a rival: a rule that may keep a frame. */
	NPF_STAY_KEPT,
	NPF_STAY_KEPT_FRAGMENT,
	NPF_STAY_KEPT_TAGGED,
	NPF_STAY_KEPT_SNAP,
	NPF_STAY_KEPT_REPLY,
	NPF_STAY_OTHER_MODULE,
	NPF_STAY_TOO_LARGE,
	NPF_STAY_MASK,
	NPF_STAY_FULL,
};

struct npf_obstacle {
	u32 stay; /* enum npf_stay */
	u32 rival;
};

/* A filter's rules for Ethernet, in order. */
struct npf_fdir_filter {
	const struct npf_rule *const *rules;
	u32 count;
	u64 generation;
	bool deep;
	bool tunnels; /* it, or its tracker, looks into them */
	bool flows;   /* it judges flows, by their first packet in either direction */
};

struct npf_prover {
	const struct npf_fdir_filter *filter;
	u32 *keepers; /* the rules that do not drop */
	u32 keeper_count;
	struct npf_fdir_work work;
};

/* Call npf_prover_free() whether or not this fails. */
int npf_prover_init(struct npf_prover *prover, const struct npf_fdir_filter *filter);
void npf_prover_free(struct npf_prover *prover);

/*
 * NPF_STAY_NOT if the filter drops each frame that the NIC's rule matches, or gives it the same
 * queue. `source` is the rule that is likeliest to, if any.
 */
struct npf_obstacle npf_prove(struct npf_prover *prover, const struct npf_fdir_rule *rule,
			      u32 source);

#endif
