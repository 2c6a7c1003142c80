// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * The filter may warn on its first packet of a link type. So that this comes in its place among the
 * messages, the main thread matches that packet.
 */
#include "npfc/archive/judge.h"

#include <npf/private/hidden.h>

#include <stdlib.h>
#include <string.h>

struct judge {
	struct sieve sieve;
	struct job *job;
	struct npf_filter *filter;
	struct rules rules; /* shares the job's table, and has hits of its own */
	struct sampler sampler;
	bool has_rules;
	bool needs_bytes;
	bool only_counts;
	struct verdict *verdict;
};

/* The slot of `linktypes` that has it, or the empty one that would, or NULL. */
static _Atomic uint32_t *find_linktype(struct job *job, uint32_t linktype, bool *found)
{
	for (size_t i = 0; i < JOB_LINKTYPES_MAX; i++) {
		uint32_t entry = job->linktypes[i];

		*found = entry == linktype + 1;
		if (*found || !entry)
			return &job->linktypes[i];
	}
	return NULL;
}

void judges_allow(struct job *job, uint32_t linktype)
{
	bool found;
	_Atomic uint32_t *slot = find_linktype(job, linktype, &found);

	if (slot && !found)
		*slot = linktype + 1;
}

static void begin_file(struct sieve *sieve, size_t index)
{
	struct judge *judge = (struct judge *)sieve;

	judge->sampler = judge->job->hidden ? SAMPLER_OFF : sampler_for_file(index);
}

/* False leaves the batch to the main thread, which also reports a failure. */
static bool decide(struct judge *judge, const struct npf_batch *batch, struct verdict *verdict)
{
	uint64_t hidden;
	bool allowed;

	find_linktype(judge->job, batch->linktype, &allowed);
	if (!allowed)
		return false;
	if (verdict->sample && (npf_filter_hidden(judge->filter, batch, &hidden) || hidden)) {
		judge->sampler = SAMPLER_OFF;
		return false;
	}
	verdict->sample = false;
	if (!judge->has_rules)
		return npf_match_batch(judge->filter, batch, &verdict->matches) >= 0;
	if (rules_match(&judge->rules, batch, NULL, &verdict->matches) < 0)
		return false;
	verdict->hit_count = judge->rules.hit_count;
	return true;
}

static void sift(struct sieve *sieve, const struct npf_batch *batch, struct sifted *sifted)
{
	struct judge *judge = (struct judge *)sieve;
	struct verdict *verdict = judge->verdict;
	void *end;

	*verdict = (struct verdict){ .sample = sampler_step(&judge->sampler, batch->count) };
	verdict->judged = decide(judge, batch, verdict);
	end = verdict->hits + verdict->hit_count;
	if (verdict->hit_count && judge->rules.cuts)
		end = mempcpy(end, judge->rules.snaplens, sizeof(judge->rules.snaplens));
	sifted->note = verdict;
	sifted->note_size = (size_t)((char *)end - (char *)verdict);
	sifted->needed |=
		!verdict->judged || verdict->hit_count || (verdict->matches && !judge->only_counts);
	sifted->matches = (uint32_t)__builtin_popcountll(verdict->matches);
	if (verdict->judged)
		sifted->packets = judge->needs_bytes ? verdict->matches : 0;
}

void verdict_to_rules(const struct verdict *verdict, struct rules *rules)
{
	rules->kept = verdict->matches;
	rules->hit_count = verdict->hit_count;
	memcpy(rules->hits, verdict->hits, verdict->hit_count * sizeof(*verdict->hits));
	if (verdict->hit_count && rules->cuts)
		memcpy(rules->snaplens, verdict->hits + verdict->hit_count,
		       sizeof(rules->snaplens));
}

static void judge_free(struct sieve *sieve)
{
	struct judge *judge = (struct judge *)sieve;

	free(judge->verdict);
	free(judge);
}

struct sieve *judge_new(void *context)
{
	struct job *job = context;
	const struct options *options = job->options;
	struct judge *judge = malloc(sizeof(*judge));
	struct verdict *verdict =
		malloc(sizeof(*verdict) + job->rules.count * sizeof(*verdict->hits) +
		       sizeof(job->rules.snaplens));

	if (!judge || !verdict) {
		free(judge);
		free(verdict);
		return NULL;
	}
	*judge = (struct judge){
		.sieve = { begin_file, sift, judge_free },
		.job = job,
		.filter = job->expression.filter,
		.rules = job->rules,
		.has_rules = options->rules,
		.needs_bytes = options->output || options->split ||
			       (job->prints_packets && !options->numbers),
		.only_counts = !options->output && !job->prints_packets && !options->match_limit,
		.verdict = verdict,
	};
	judge->rules.hits = verdict->hits;
	return &judge->sieve;
}
