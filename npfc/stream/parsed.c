// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "npfc/stream/parsed.h"

#include "npfc/create.h"
#include "npfc/message.h"
#include "npfc/stream/run.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

struct job {
	const struct options *options;
	const struct parsed_command *command;
	struct table *table;
	struct parsed_worker *workers;
	int folder;
};

static int start_worker(void *context, uint32_t number, void **instance)
{
	struct job *job = context;

	*instance = &job->workers[number];
	return 0;
}

static int start(void *context, struct npf_tracker *tracker, struct npf_filter *filter)
{
	struct job *job = context;
	const struct options *options = job->options;
	struct npf_diag diag = { .size = sizeof(diag) };
	struct npf_parser_opts opts = { sizeof(opts), options->output ? NPF_PARSE_BODIES : 0,
					filter };
	struct npf_module module = { .size = sizeof(module),
				     .events = NPF_EVENT_MODULE,
				     .event = job->command->event,
				     .start = start_worker,
				     .context = job };
	int parent = job->command->attach(tracker, &opts, &diag);

	if (parent < 0)
		return fail("%s", diag.message);
	if (options->output && (job->folder = create_folder(options->output)) < 0)
		return -1;
	job->table = table_open(options, NULL, job->command->columns);
	if (!job->table)
		return -1;
	for (uint32_t i = 0; i < stream_workers(options); i++)
		job->workers[i] = (struct parsed_worker){ table_rows(job->table, i),
							  { options->output, job->folder } };
	module.parent = parent;
	return stream_attach(tracker, &module) < 0 ? -1 : 0;
}

static int finish(void *context, bool whole)
{
	struct job *job = context;
	int err = table_close(job->table);
	uint64_t damaged = 0;

	for (uint32_t i = 0; i < stream_workers(job->options); i++) {
		err |= bodies_close(&job->workers[i].bodies);
		damaged += job->workers[i].damaged;
	}
	if (job->folder >= 0)
		close(job->folder);
	if (whole && !err && damaged)
		note("%s: %" PRIu64, job->command->damaged, damaged);
	return err;
}

int parsed_run(const struct options *options, const struct parsed_command *command)
{
	static const struct stream_command steps = { .prints = true,
						     .start = start,
						     .finish = finish };
	struct job job = { .options = options, .command = command, .folder = -1 };
	int err;

	if (table_check(options, false))
		return -1;
	job.workers = calloc(stream_workers(options), sizeof(*job.workers));
	if (!job.workers)
		return fail_memory();
	err = stream_run(options, &steps, &job);
	free(job.workers);
	return err;
}
