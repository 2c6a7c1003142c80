// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "npfc/stream/run.h"

#include "npfc/expression.h"
#include "npfc/files.h"
#include "npfc/guard.h"
#include "npfc/live/capture.h"
#include "npfc/live/devices.h"
#include "npfc/live/ticker.h"
#include "npfc/message.h"
#include "npfc/progress.h"
#include "npfc/stop.h"
#include "npfc/stream/settings.h"
#include "npfc/util.h"

#include <inttypes.h>

struct run {
	struct options options;
	const struct stream_command *command;
	void *context;
	struct expression expression;
	struct input_list inputs;
	struct capture capture;
	struct npf_tracker *tracker;
	struct totals totals;
	uint64_t limit; /* of packets */
	bool started;
};

int stream_attach(struct npf_tracker *tracker, const struct npf_module *module)
{
	struct npf_diag diag = { .size = sizeof(diag) };
	int number = npf_tracker_attach(tracker, module, &diag);

	return number < 0 ? fail("%s", diag.message) : number;
}

static int start(void *context, const struct npf_reader *reader)
{
	struct run *run = context;
	bool keeps_all = expression_keeps_all(&run->expression);

	if (expression_compile(&run->expression, reader) || capture_as_user(&run->capture))
		return -1;
	run->started = true;
	if (run->command->start(run->context, run->tracker,
				keeps_all ? NULL : run->expression.filter))
		return -1;
	stop_catch_signals();
	if (!run->capture.live)
		progress_start(run->command->prints);
	return 0;
}

static void draw(struct run *run, const struct npf_reader *reader)
{
	struct npf_tracker_stats stats = { .size = sizeof(stats) };

	npf_tracker_get_stats(run->tracker, NPF_ALL_WORKERS, &stats);
	run->totals.matches = stats.delivered;
	flockfile(stderr);
	progress_draw(&run->totals, reader);
	funlockfile(stderr);
}

static int check_tracker(int err)
{
	if (err && err != STREAM_STOP)
		fail("cannot track the flows: %s", strerror(-err));
	return err ? STREAM_STOP : 0;
}

static bool near_limit(const struct run *run)
{
	return run->limit - run->totals.packets < NPF_BATCH_MAX;
}

/* npf_tracker_read(), for a batch in which -c may end. */
static int read_last(struct run *run, struct npf_reader *reader, struct npf_diag *diag)
{
	uint64_t wanted = run->limit - run->totals.packets;
	int64_t times[NPF_BATCH_MAX];
	const struct npf_batch *whole;
	int count = npf_reader_next(reader, &whole, diag);
	struct npf_batch batch;

	if (count <= 0)
		return count;
	batch = *whole;
	if (batch.count > wanted)
		batch.count = (uint32_t)wanted;
	for (uint32_t i = 0; i < batch.count; i++)
		times[i] = input_time(reader, i);
	return check_tracker(npf_tracker_feed(run->tracker, &batch, times)) ? STREAM_STOP
									    : (int)batch.count;
}

static int step_queue(struct run *run, const struct input *input, struct ticker *ticker, int count)
{
	run->capture.captured = run->totals.packets;
	if (!ticker_step(ticker, input, count))
		return 0;
	/* Until then npf_tracker_read() lets time pass. */
	if (!count && near_limit(run) &&
	    check_tracker(npf_tracker_advance(run->tracker, ticker->time_ns)))
		return -1;
	return run->command->flush ? run->command->flush(run->context) : 0;
}

/* A request to stop ends a file at once, but a queue first delivers what it holds. */
static int scan(void *context, struct input *input)
{
	struct npf_diag diag = { .size = sizeof(diag) };
	struct ticker ticker = { 0 };
	struct run *run = context;
	int count = 0;

	while (run->totals.packets < run->limit && (input->capture || !stop_requested)) {
		count = near_limit(run) ? read_last(run, input->reader, &diag)
					: npf_tracker_read(run->tracker, input->reader, &diag);
		if (count == -EINTR)
			count = 0;
		else if (count <= 0)
			break;
		run->totals.packets += (uint64_t)count;
		if (input->capture && step_queue(run, input, &ticker, count))
			return -1;
		if (progress_due)
			draw(run, input->reader);
	}
	if (count == STREAM_STOP)
		return -1;
	if (count < 0)
		input_fail(input, &diag);
	return 0;
}

static void summarise(const struct npf_tracker_stats *stats)
{
	uint64_t skipped = stats->packets - stats->delivered;

	note("%" PRIu64 " packet%s, %" PRIu64 " flow%s, %" PRIu64 " packet%s skipped",
	     stats->packets, plural(stats->packets), stats->flows, plural(stats->flows), skipped,
	     plural(skipped));
	for (uint32_t reason = 0; npf_skip_name(reason); reason++) {
		if (stats->skipped[reason])
			note("  %" PRIu64 " %s", stats->skipped[reason], npf_skip_name(reason));
	}
	if (stats->gaps)
		note("%" PRIu64 " byte%s missing, in %" PRIu64 " gap%s", stats->gap_bytes,
		     plural(stats->gap_bytes), stats->gaps, plural(stats->gaps));
	if (stats->conflicts)
		warning("%" PRIu64 " overlap%s with different data; --policy chooses the copy",
			stats->conflicts, plural(stats->conflicts));
	if (stats->evicted_flows)
		warning("%" PRIu64 " flow%s ended early for want of memory; --memory gives more",
			stats->evicted_flows, plural(stats->evicted_flows));
}

static int finish(void *context, int err)
{
	struct npf_tracker_stats stats = { .size = sizeof(stats) };
	struct run *run = context;
	int close_err;

	if (!err)
		err = check_tracker(npf_tracker_finish(run->tracker)) ? -1 : 0;
	close_err = capture_close(&run->capture);
	if (!run->started)
		return -1;
	npf_tracker_get_stats(run->tracker, NPF_ALL_WORKERS, &stats);
	npf_tracker_free(run->tracker);
	run->tracker = NULL;
	progress_erase();
	err |= run->command->finish(run->context, !err);
	if (!err)
		summarise(&stats);
	return close_err ? -1 : err;
}

static bool done(const void *context)
{
	const struct run *run = context;

	return run->totals.packets >= run->limit;
}

static int read_files(struct run *run)
{
	struct files_plan plan = {
		.ahead = { .totals = &run->totals, .context = run },
		.writes_files = run->options.output,
		.start = start,
		.scan = scan,
		.done = done,
		.finish = finish,
	};

	return files_read(&run->inputs, &plan);
}

static int reload(void *expression)
{
	return expression_settle(expression, expression_reload(expression));
}

static int read_live(struct run *run)
{
	struct capture_needs needs = { .snaplen = (uint32_t)run->options.snaplen };
	struct capture *capture = &run->capture;
	int err = capture_open(capture, &run->options, &needs);

	capture->reload = reload;
	capture->context = &run->expression;
	capture->tracker = run->tracker;
	if (err || start(run, npf_live_reader(capture->live, 0)) || capture_start(capture, NULL))
		err = -1;
	else
		err = capture_scan(capture, scan, run);
	err = finish(run, err);
	fflush(stdout);
	if (capture->started)
		stats_print_counts(capture, &capture->last, "\n");
	return capture->failed ? -1 : err;
}

int stream_run(const struct options *options, const struct stream_command *command, void *context)
{
	struct run run = { .options = *options, .command = command, .context = context };
	int err;

	if (devices_asked(options))
		return devices_list(options);
	if (input_check(options))
		return -1;
	if (options->match_limit && options->source && !strcmp(options->source, "kmod"))
		return fail(
			"-c does not go with --source kmod here: the packets stay in the kernel");
	run.limit = options->match_limit ? options->match_limit : UINT64_MAX;
	run.options.deep = true;
	err = settings_make_tracker(options, &run.tracker);
	if (!err)
		err = expression_read(&run.expression, &run.options);
	if (!err)
		err = input_list_read(&run.inputs, options);
	if (!err && (command->prints || options->count))
		err = guard_stdout();
	if (!err)
		err = options->interfaces.count ? read_live(&run) : read_files(&run);
	capture_free(&run.capture);
	if (run.tracker)
		npf_tracker_free(run.tracker);
	input_list_free(&run.inputs);
	expression_free(&run.expression);
	return err;
}
