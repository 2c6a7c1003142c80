// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "npfc/archive/judge.h"
#include "npfc/commands.h"
#include "npfc/files.h"
#include "npfc/follow.h"
#include "npfc/guard.h"
#include "npfc/job.h"
#include "npfc/lines.h"
#include "npfc/live/devices.h"
#include "npfc/message.h"
#include "npfc/stop.h"
#include "npfc/util.h"

#include <inttypes.h>
#include <unistd.h>

static bool writes_stdout(const struct options *options)
{
	return options->output && is_dash(options->output);
}

static bool writes_files(const struct options *options)
{
	return options->output || options->split;
}

/* The counts per rule get standard output unless something else has asked for it. */
static bool prints_rules(const struct options *options)
{
	return options->rules && !options->count && !options->numbers && !writes_stdout(options);
}

static int check_options(const struct options *options)
{
	if (input_check(options))
		return -1;
	if (options->count + options->numbers + writes_stdout(options) > 1)
		return fail("only one of --count, --numbers and '-w -' can have standard output");
	if (options->split && !options->rules)
		return fail("--split needs --rules, whose names it gives to the files");
	if (options->threads && options->interfaces.count)
		return fail("--threads is for files here; --queues spreads a capture over threads");
	return rotation_check(options);
}

/* What has to wait for the first capture, whose link type and format it takes. */
static int start(struct job *job, const struct npf_reader *reader)
{
	const struct options *options = job->options;

	if (expression_compile(&job->expression, reader))
		return -1;
	if (options->rules && rules_start(&job->rules, job->expression.filter, options->split))
		return -1;
	if (options->verbose)
		note("engine %s", npf_filter_engine(job->expression.filter));

	stop_catch_signals();
	if (!job->capture.live)
		progress_start(job->prints_packets || writes_stdout(options));
	if (capture_as_user(&job->capture))
		return -1;
	if (!writes_files(options))
		return 0;
	/* Dying in `--numbers | head` would leave the capture cut, with nothing said. */
	if (job->prints_packets || options->split)
		signal(SIGPIPE, SIG_IGN);
	if (options->split && split_open(&job->split, options, &job->rules, reader))
		return -1;
	if (!options->output)
		return 0;
	if (output_open(&job->output, options, reader))
		return -1;
	job->output.snaplens = job->rules.cuts ? job->rules.snaplens : NULL;
	if (job->capture.live && output_advance(&job->output, reader, time(NULL)))
		return -1;
	return options->flush_batches ? output_flush(&job->output) : 0;
}

static int start_files(void *context, const struct npf_reader *reader)
{
	struct job *job = context;

	if (start(job, reader))
		return -1;
	judges_allow(job, job->expression.linktype);
	return 0;
}

static int scan_file(void *context, struct input *input)
{
	struct job *job = context;

	job->sampler = sampler_for_file(job->totals.file);
	return job_scan(job, input);
}

static void report(const struct job *job)
{
	const struct totals *totals = &job->totals;

	if (prints_rules(job->options))
		rules_print(&job->rules, stdout);
	else if (job->options->rules && job->options->verbose)
		rules_print(&job->rules, stderr);
	if (job->options->count)
		printf("%" PRIu64 " packet%s\n", totals->matches, plural(totals->matches));
	if (job->options->verbose)
		note("%" PRIu64 " packet%s read, %" PRIu64 " matched", totals->packets,
		     plural(totals->packets), totals->matches);
	if (job->options->follow.count)
		follow_report(job->follower, &job->capture.last.live);
	if (job->hidden) {
		fflush(stdout);
		note("the filter cannot see into tagged or tunnelled packets, such as number %" PRIu64
		     "; --deep does",
		     (uint64_t)job->hidden);
	}
}

static int finish(void *context, int err)
{
	struct job *job = context;

	err |= output_close(&job->output);
	err |= split_close(&job->split);
	err |= lines_flush();
	progress_erase();
	if (!err && job->expression.filter)
		report(job);
	return err;
}

static int filter_files(struct job *job)
{
	struct files_plan plan = {
		.ahead = {
			.totals = &job->totals,
			.threads = (uint32_t)job->options->threads,
			/* A follower has to see every packet. */
			.make_sieve = job->follower ? NULL : judge_new,
			.context = job,
		},
		.writes_files = writes_files(job->options),
		.start = start_files,
		.scan = scan_file,
		.done = job_done,
		.finish = finish,
	};

	return files_read(&job->inputs, &plan);
}

/* The table of rules and the filter change between the same two batches. */
static int reload_rules(struct job *job, int outcome)
{
	uint32_t count = job->rules.count;

	if (rules_update(&job->rules) || (job->options->split && split_update(&job->split)))
		outcome = -1;
	outcome = expression_settle(&job->expression, outcome);
	if (outcome < 0) {
		rules_truncate(&job->rules,
			       job->options->split ? split_undo(&job->split, count) : count);
		job->broken |= rules_update(&job->rules);
	}
	job->output.snaplens = job->rules.cuts ? job->rules.snaplens : NULL;
	job->rules.edition++;
	return outcome;
}

static int reload(void *context)
{
	struct job *job = context;
	int outcome = expression_reload(&job->expression);

	if (outcome <= 0 || !job->options->rules)
		return expression_settle(&job->expression, outcome);
	pthread_mutex_lock(&job->lock);
	/* split_undo() must not hide a failed write. */
	outcome =
		job->broken ? expression_settle(&job->expression, -1) : reload_rules(job, outcome);
	pthread_mutex_unlock(&job->lock);
	return outcome;
}

static int start_capture(struct job *job, uint32_t follow)
{
	const struct options *options = job->options;
	struct capture *capture = &job->capture;
	/* Rules run here, to tell which one matched. They and --forward need whole packets. */
	struct capture_needs needs = {
		.flags = options->rules ? NPF_LIVE_CANDIDATES : 0,
		.follow = follow,
		.snaplen = options->rules || options->forward ? 0 : (uint32_t)options->snaplen,
	};

	if (capture_open(capture, options, &needs))
		return -1;
	capture->reload = reload;
	capture->context = job;
	job->sampler = SAMPLER_OFF;
	if (start(job, npf_live_reader(capture->live, 0)))
		return -1;
	job->rules.drops_unseen = !options->offload || strcmp(options->offload, "none");
	return capture_start(
		capture, expression_keeps_all(&job->expression) ? NULL : job->expression.filter);
}

static int filter_live(struct job *job, uint32_t follow)
{
	struct capture *capture = &job->capture;
	int err = start_capture(job, follow);

	if (!err)
		err = capture_scan(capture, job_scan, job);
	err |= capture_close(capture);
	err = finish(job, err);
	fflush(stdout);
	if (capture->started)
		stats_print_counts(capture, &capture->last, "\n");
	return capture->failed ? -1 : err;
}

int command_filter(const struct options *options)
{
	struct job job = {
		.options = options,
		.match_limit = options->match_limit ? options->match_limit : UINT64_MAX,
		.prints_packets = options->numbers || (!options->count && !options->output &&
						       !options->rules && !options->forward),
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	bool live = options->interfaces.count;
	uint32_t follow;
	int err;

	if (devices_asked(options))
		return devices_list(options);
	job.flushes_lines = job.prints_packets && (options->flush_batches || options->flush_lines ||
						   isatty(STDOUT_FILENO));
	if (check_options(options) || follow_flags(options, &follow))
		return -1;
	err = live ? 0 : follow_start(follow, &job.follower);
	if (!err)
		err = expression_read(&job.expression, options);
	if (!err)
		err = input_list_read(&job.inputs, options);
	if (!err &&
	    (job.prints_packets || options->count || options->rules || writes_stdout(options)))
		err = guard_stdout();
	if (!err)
		err = live ? filter_live(&job, follow) : filter_files(&job);
	capture_free(&job.capture);
	input_list_free(&job.inputs);
	npf_follower_free(job.follower);
	rules_free(&job.rules);
	expression_free(&job.expression);
	return err;
}
