// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "npfc/commands.h"
#include "npfc/live/devices.h"
#include "npfc/message.h"
#include "npfc/stream/extract.h"
#include "npfc/stream/run.h"
#include "npfc/util.h"

#include <inttypes.h>

struct count {
	_Alignas(64) uint64_t streams;
	uint64_t bytes;
};

struct job {
	struct count counts[THREADS_MAX];
	const struct options *options;
	struct extraction extraction;
};

static int count_data(void *instance, const struct npf_event *event)
{
	/* A flow's state points into this. The index has a bit for each direction that is counted.
	 */
	static char marks[4];
	long seen = *event->state ? (char *)*event->state - marks : 0;
	struct count *count = instance;

	count->bytes += event->length;
	if (event->length && !(seen >> event->direction & 1)) {
		count->streams++;
		*event->state = &marks[seen | 1 << event->direction];
	}
	return 0;
}

static int start_worker(void *context, uint32_t worker, void **instance)
{
	*instance = (struct count *)context + worker;
	return 0;
}

static int start(void *context, struct npf_tracker *tracker, struct npf_filter *filter)
{
	struct job *job = context;
	struct npf_module counter = {
		.size = sizeof(counter),
		.events = NPF_EVENT_DATA,
		.protocols = NPF_PROTOCOL_TCP,
		.filter = filter,
		.event = count_data,
		.start = start_worker,
		.context = job->counts,
	};

	if (job->options->output && extract_attach(&job->extraction, job->options, tracker, filter))
		return -1;
	return job->options->count && stream_attach(tracker, &counter) < 0 ? -1 : 0;
}

static int finish(void *context, bool whole)
{
	struct job *job = context;
	struct count sum = { 0 };

	folder_close(&job->extraction.folder);
	for (size_t i = 0; i < ARRAY_SIZE(job->counts); i++) {
		sum.streams += job->counts[i].streams;
		sum.bytes += job->counts[i].bytes;
	}
	if (whole && job->options->count)
		printf("%" PRIu64 " streams, %" PRIu64 " bytes\n", sum.streams, sum.bytes);
	return 0;
}

int command_streams(const struct options *options)
{
	static const struct stream_command command = { .start = start, .finish = finish };
	struct job job = { .options = options };

	if (devices_asked(options))
		return devices_list(options);
	if (!options->output && !options->count)
		return fail("give -o DIR to write the streams, or --count to count them");
	if (options->output && is_dash(options->output))
		return fail("-o takes a folder here; streams cannot share standard output");
	return stream_run(options, &command, &job);
}
