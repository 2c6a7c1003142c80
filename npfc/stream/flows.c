// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "npfc/commands.h"
#include "npfc/message.h"
#include "npfc/stream/ipfix.h"
#include "npfc/stream/run.h"
#include "npfc/stream/table.h"
#include "npfc/util.h"

struct job {
	const struct options *options;
	bool exports;
	struct table *table;
	struct ipfix *ipfix;
};

static int print_flow(void *instance, const struct npf_event *event)
{
	flow_row(instance, event);
	return row_end(instance);
}

static int start_worker(void *context, uint32_t worker, void **instance)
{
	*instance = table_rows(context, worker);
	return 0;
}

static int export_flow(void *instance, const struct npf_event *event)
{
	struct npf_stream_info both[2];

	flow_describe(event->stream, both);
	return ipfix_add(instance, both) ? STREAM_STOP : 0;
}

static int start(void *context, struct npf_tracker *tracker, struct npf_filter *filter)
{
	struct npf_module module = { .size = sizeof(module),
				     .events = NPF_EVENT_CLOSE,
				     .filter = filter };
	struct job *job = context;

	if (job->exports) {
		module.context = job->ipfix = ipfix_open(job->options);
		module.event = export_flow;
	} else {
		module.context = job->table =
			table_open(job->options, job->options->output, flow_columns);
		module.event = print_flow;
		module.start = start_worker;
	}
	return !module.context || stream_attach(tracker, &module) < 0 ? -1 : 0;
}

static int finish(void *context, bool whole)
{
	struct job *job = context;

	(void)whole;
	return job->exports ? ipfix_close(job->ipfix) : table_close(job->table);
}

static int flush(void *context)
{
	struct job *job = context;

	return job->exports ? ipfix_flush(job->ipfix) : 0;
}

int command_flows(const struct options *options)
{
	struct stream_command command = {
		.prints = options->output ? is_dash(options->output) : !options->collector,
		.start = start,
		.finish = finish,
		.flush = flush,
	};
	struct job job = {
		.options = options,
		.exports =
			options->format ? !strcmp(options->format, "ipfix") : !!options->collector,
	};

	if (options->collector && options->output)
		return fail("-o and --collector cannot be used together");
	if (options->collector && !job.exports)
		return fail("a collector takes IPFIX, not '%s'", options->format);
	if (!job.exports && table_check(options, true))
		return -1;
	return stream_run(options, &command, &job);
}
