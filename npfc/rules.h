/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Running the rules of --rules, and counting what each takes. */
#ifndef NPFC_RULES_H
#define NPFC_RULES_H

#include <npf/npf.h>

#include <stdbool.h>

struct rule {
	npf_rule_t handle; /* 0 once a reload has removed it */
	char *name;
	uint32_t snaplen;
	bool drops;
	uint64_t packets, bytes;
};

struct rule_hit {
	uint32_t index; /* in `all` */
	uint64_t packets;
};

struct rules {
	struct npf_filter *filter;
	uint32_t flags; /* NPF_MATCH_ */
	struct rule *all;
	uint32_t count;
	bool cuts;	   /* some rule has a snap length */
	bool drops_unseen; /* the kernel drops for the drop rules, whose counts are then unknown */
	uint32_t *slots;   /* a hash table of handles, which holds index + 1 */
	uint32_t slot_bits;
	_Atomic uint64_t edition; /* raise it once an edit has been committed, to outdate drafts */

	/* Of the current batch. A drop rule hides its packets from the rules after it. */
	struct rule_hit *hits;
	uint32_t hit_count;
	uint64_t kept, dropped;
	uint32_t snaplens[NPF_BATCH_MAX]; /* of the first rule of each kept packet */
};

/* With `every`, a packet goes to all its rules. Call rules_free() whether or not this fails. */
int rules_start(struct rules *rules, struct npf_filter *filter, bool every);

/*
 * Follow an edit of the filter. A rule keeps the place and the counts of its name, and new names
 * come last. After a failure, match nothing until another call succeeds.
 */
int rules_update(struct rules *rules);

/* Forget all but the first `count`. Call rules_update() next. */
void rules_truncate(struct rules *rules, uint32_t count);

/* What the filter says of a batch, before that touches anything that threads share. */
struct rules_draft {
	uint64_t edition;
	bool whole;
	uint32_t count;
	struct {
		npf_rule_t rule;
		uint64_t packets;
	} hits[4 * NPF_BATCH_MAX];
};

/* Only this call may run beside the others, and beside an edit. */
void rules_draft(const struct rules *rules, const struct npf_batch *batch,
		 struct rules_draft *draft);

/* As npf_match_batch(). It runs the filter unless `draft`, which may be NULL, is still good. */
int rules_match(struct rules *rules, const struct npf_batch *batch, const struct rules_draft *draft,
		uint64_t *kept);

/* Take the packets that are not in `seen` out of the hits, and count the others. */
void rules_count(struct rules *rules, const struct npf_batch *batch, uint64_t seen);

void rules_print(const struct rules *rules, FILE *out);

void rules_free(struct rules *rules);

#endif
