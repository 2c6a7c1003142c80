/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The workers' part of `npfc filter`: they run the filter, and pass on what the outputs need. */
#ifndef NPFC_ARCHIVE_JUDGE_H
#define NPFC_ARCHIVE_JUDGE_H

#include "npfc/archive/ahead.h"
#include "npfc/job.h"

/* The note on a batch. With rules that cut, the snap lengths follow the hits. */
struct verdict {
	bool judged; /* else the batch is whole, for the main thread to match */
	bool sample; /* it is whole, and may hold a hidden packet */
	uint32_t hit_count;
	uint64_t matches;
	struct rule_hit hits[];
};

/* For struct ahead_plan. `context` is a struct job that has started. */
struct sieve *judge_new(void *context);

/* Leave in `rules` what rules_match() would have. */
void verdict_to_rules(const struct verdict *verdict, struct rules *rules);

/* Let the workers match on this link type, of which the filter has said all that it has to. */
void judges_allow(struct job *job, uint32_t linktype);

#endif
