// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* npfc report: one page about the flows that the filter keeps. */
#include "npfc/commands.h"
#include "npfc/message.h"
#include "npfc/report/page.h"
#include "npfc/stream/run.h"
#include "npfc/stream/sink.h"
#include "npfc/util.h"
#include "rows/rows.h"

#include <stdlib.h>

struct job {
	const struct options *options;
	struct sink sink;
	struct survey survey;
	struct rules rules;
	uint64_t seen; /* packets that have met the rules */
};

static int on_kept(void *survey, const struct npf_event *event)
{
	struct npf_stream_info both[2];

	if (event->kind == NPF_EVENT_PACKET) {
		survey_packet(survey, event->time_ns, event->wire_length);
		return 0;
	}
	flow_describe(event->stream, both);
	return survey_flow(survey, both);
}

static int on_any(void *context, const struct npf_event *event)
{
	struct job *job = context;
	struct npf_batch batch;
	uint64_t kept;
	int err;

	batch.count = 1;
	batch.linktype = event->linktype;
	batch.data[0] = event->data;
	batch.caplen[0] = (uint32_t)event->length;
	batch.len[0] = event->wire_length;
	err = rules_match(&job->rules, &batch, NULL, &kept);
	rules_count(&job->rules, &batch, UINT64_MAX);
	job->seen++;
	return err;
}

static int start(void *context, struct npf_tracker *tracker, struct npf_filter *filter)
{
	struct job *job = context;
	struct npf_module kept = { .size = sizeof(kept),
				   .events = NPF_EVENT_PACKET | NPF_EVENT_CLOSE,
				   .filter = filter,
				   .event = on_kept,
				   .context = &job->survey };
	struct npf_module any = {
		.size = sizeof(any), .events = NPF_EVENT_PACKET, .event = on_any, .context = job
	};

	if (stream_attach(tracker, &kept) < 0)
		return -1;
	if (job->options->rules &&
	    (rules_start(&job->rules, filter, false) || stream_attach(tracker, &any) < 0))
		return -1;
	return sink_open(&job->sink, job->options->output);
}

static int write_page(struct job *job)
{
	char *page = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&page, &size);
	int err;

	if (!out)
		return fail_memory();
	ranking_sort(&job->survey.hosts);
	ranking_sort(&job->survey.ports);
	page_write(out, job->options, &job->survey, job->options->rules ? &job->rules : NULL,
		   job->seen);
	err = ferror(out);
	err = fclose(out) || err ? fail_memory() : sink_write(&job->sink, page, size);
	free(page);
	return err;
}

static int finish(void *context, bool whole)
{
	struct job *job = context;
	int err = whole ? write_page(job) : 0;

	return sink_close(&job->sink) | err;
}

int command_report(const struct options *options)
{
	struct stream_command command = { .prints = !options->output || is_dash(options->output),
					  .start = start,
					  .finish = finish };
	struct job job = { .options = options };
	int err = stream_run(options, &command, &job);

	survey_free(&job.survey);
	rules_free(&job.rules);
	return err;
}
