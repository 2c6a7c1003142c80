// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* NPF. What is timed goes through its public calls. */
#include "bench/contestants/contestant.h"
#include "libnpf/filter/emit.h"

#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

static uint64_t run(void *filter, const struct job *job)
{
	uint64_t count = 0, matches;

	for (size_t i = 0; i < job->batch_count; i++) {
		int ret = npf_match_batch(filter, &job->batches[i], &matches);

		if (ret < 0)
			errx(1, "npf_match_batch: %s", strerror(-ret));
		count += __builtin_popcountll(matches);
	}
	return count;
}

static bool match(const void *filter, const uint8_t *data, uint32_t caplen, uint32_t len)
{
	return npf_match((struct npf_filter *)filter, NPF_LINK_ETHERNET, data, caplen, len) > 0;
}

static uint64_t run_singly(void *filter, const struct job *job)
{
	return count_matches(match, filter, job);
}

/* NULL if the engine cannot run here. */
static struct npf_filter *compile(const struct job *job, const char *engine)
{
	struct npf_compile_opts opts = {
		.size = sizeof(opts),
		.linktype = NPF_LINK_ETHERNET,
		.engine = engine,
	};
	struct npf_diag diag = { .size = sizeof(diag) };
	struct npf_filter *filter;
	int ret = npf_compile(job->expression, &opts, &filter, &diag);

	if (ret == -ENOTSUP)
		return NULL;
	if (ret < 0)
		errx(1, "npf_compile: %s", diag.message);
	if (strcmp(engine, "vector") && strcmp(engine, npf_filter_engine(filter)))
		errx(1, "filter %d runs on %s, not %s", job->number, npf_filter_engine(filter),
		     engine);
	return filter;
}

bool recompile_npf(const struct job *job, const char *engine)
{
	struct npf_filter *filter = compile(job, engine);
	bool compiled = filter;

	npf_filter_free(filter);
	return compiled;
}

static int count_instructions(const struct npf_listing *listing, FILE *out, struct npf_diag *diag)
{
	int count = 0;

	(void)out;
	(void)diag;
	for (uint32_t i = 0; i < listing->count; i++)
		count += (int)listing->rules[i].rule->code->step_count;
	return count;
}

bool prepare_npf(const struct job *job, const char *variant, struct program *program)
{
	struct npf_filter *filter;
	char engine[20];
	int ret;

	snprintf(engine, sizeof(engine), "%.*s", (int)strcspn(variant, "-"), variant);
	filter = compile(job, engine);
	if (!filter)
		return false;
	ret = npf_write_form(filter, NPF_LINK_ETHERNET, count_instructions, NULL, NULL);
	if (ret < 0)
		errx(1, "cannot count the instructions: %s", strerror(-ret));
	*program = (struct program){ .run = strstr(variant, "-single") ? run_singly : run,
				     .state = filter,
				     .instructions = ret };
	return true;
}
