// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The hot loop of `npfc filter`. */
#include "npfc/archive/judge.h"
#include "npfc/follow.h"
#include "npfc/job.h"
#include "npfc/lines.h"
#include "npfc/live/ticker.h"
#include "npfc/message.h"
#include "npfc/stop.h"
#include "npfc/summary.h"

#include <npf/private/hidden.h>

#include <errno.h>

static int print_packets(const struct job *job, const struct npf_reader *reader,
			 const struct npf_batch *batch, uint64_t mask)
{
	struct npf_packet packet = { .size = sizeof(packet) };
	uint64_t match = job->totals.matches;
	char *at = lines_begin();

	for (; mask; mask &= mask - 1) {
		uint32_t index = (uint32_t)__builtin_ctzll(mask);

		if (job->options->numbers) {
			/* The kernel keeps other packets from a capture, so only matches count. */
			uint64_t number = job->capture.live ? match++ : job->totals.packets + index;

			at = put_text(put_decimal(at, number + 1), "\n");
		} else {
			npf_reader_packet(reader, index, &packet);
			at = put_summary(at, batch->linktype, &packet, job->options->nano);
		}
	}
	if (lines_commit(at))
		return -1;
	return job->flushes_lines ? lines_flush() : 0;
}

static uint64_t lowest_bits(uint64_t mask, uint64_t count)
{
	uint64_t rest = mask;

	while (rest && count--)
		rest &= rest - 1;
	return mask & ~rest;
}

/* Packets that a limit holds back leave `*mask`. */
static int deliver(struct job *job, struct input *input, const struct npf_batch *batch,
		   uint64_t *mask)
{
	uint64_t wanted = job->match_limit - job->totals.matches;
	int err;

	if (wanted < NPF_BATCH_MAX)
		*mask = lowest_bits(*mask, wanted);
	if (job->options->output) {
		if (output_write(&job->output, input, batch, mask) ||
		    (job->options->flush_batches && output_flush(&job->output)))
			return -1;
	}
	err = job->prints_packets ? print_packets(job, input->reader, batch, *mask) : 0;
	job->totals.matches += (uint64_t)__builtin_popcountll(*mask);
	return err;
}

static int deliver_to_rules(struct job *job, struct input *input, const struct npf_batch *batch,
			    uint64_t delivered)
{
	uint64_t seen = UINT64_MAX;

	/* A run that ends in this batch does so at the last packet that it delivered. */
	if (delivered != job->rules.kept || job->totals.matches == job->match_limit)
		seen = delivered ? UINT64_MAX >> __builtin_clzll(delivered) : 0;
	rules_count(&job->rules, batch, seen);
	return job->options->split ? split_write(&job->split, input) : 0;
}

bool job_done(const void *context)
{
	const struct job *job = context;

	return job->totals.matches == job->match_limit || job->output.finished;
}

static void sample(struct job *job, const struct npf_batch *batch)
{
	uint64_t hidden;

	if (!job->hidden && !npf_filter_hidden(job->expression.filter, batch, &hidden) && hidden)
		job->hidden = job->totals.packets + (uint64_t)__builtin_ctzll(hidden) + 1;
}

static int match(struct job *job, const struct input *input, const struct npf_batch *batch,
		 const struct rules_draft *draft, uint64_t *mask)
{
	const struct verdict *verdict = input->note;
	int err;

	if (verdict && verdict->judged) {
		*mask = verdict->matches;
		if (job->options->rules)
			verdict_to_rules(verdict, &job->rules);
		return 0;
	}
	if (job->options->rules)
		return rules_match(&job->rules, batch, draft, mask);
	/* The library has run the filter, and has followed. */
	if (input->capture) {
		*mask = UINT64_MAX >> (NPF_BATCH_MAX - batch->count);
		return 0;
	}
	err = npf_match_batch(job->expression.filter, batch, mask);
	return job->follower && err >= 0 ? follow_batch(job->follower, input->reader, batch, mask)
					 : err;
}

/* `*mask` gets the packets that were delivered. */
static int take(struct job *job, struct input *input, const struct npf_batch *batch,
		const struct rules_draft *draft, uint64_t *mask)
{
	const struct verdict *verdict = input->note;
	int err = match(job, input, batch, draft, mask);

	if (err < 0)
		return fail("%s: cannot run the filter: %s", input->name, strerror(-err));
	if (*mask && deliver(job, input, batch, mask))
		return -1;
	if (job->options->rules && deliver_to_rules(job, input, batch, *mask))
		return -1;
	if (verdict ? verdict->sample : sampler_step(&job->sampler, batch->count))
		sample(job, batch);
	if (verdict && !verdict->judged)
		judges_allow(job, batch->linktype);
	job->totals.packets += batch->count;
	return 0;
}

/* These two return 0 to go on, 1 if the job is done, or -1. */
static int step_file(struct job *job, struct input *input, const struct npf_batch *batch)
{
	uint64_t mask;

	if (batch && take(job, input, batch, NULL, &mask))
		return -1;
	if (progress_due)
		progress_draw(&job->totals, input->reader);
	return job_done(job) || stop_requested || input->failed;
}

static int tick(struct job *job, const struct input *input, int64_t time_ns)
{
	if (job->options->output &&
	    (output_advance(&job->output, input->reader, time_ns / 1000000000) ||
	     output_flush(&job->output)))
		return -1;
	return job->options->split && split_flush(&job->split) ? -1 : lines_flush();
}

/* A request to stop does not end this: the queue first delivers what it holds. */
static int step_queue(struct job *job, struct input *input, const struct npf_batch *batch,
		      struct ticker *ticker)
{
	bool due = ticker_step(ticker, input, batch ? (int)batch->count : 0);
	bool drafted = batch && job->options->rules && job->capture.queues > 1;
	struct rules_draft draft;
	struct npf_diag diag;
	uint64_t mask = 0;
	int ret = 0;

	if (drafted)
		rules_draft(&job->rules, batch, &draft);
	pthread_mutex_lock(&job->lock);
	if (batch && !job->broken && !job_done(job)) {
		ret = take(job, input, batch, drafted ? &draft : NULL, &mask);
		job->capture.captured = job->totals.matches;
		if (job->options->rules)
			job->capture.rejected +=
				batch->count - (uint32_t)__builtin_popcountll(job->rules.kept);
	}
	if (due && !ret && !job->broken && !job_done(job))
		ret = tick(job, input, ticker->time_ns);
	job->broken |= ret;
	ret = job->broken ? -1 : job_done(job);
	pthread_mutex_unlock(&job->lock);

	diag.size = sizeof(diag);
	if (mask && ret >= 0 && job->options->forward &&
	    npf_live_forward(input->reader, mask, &diag) < 0) {
		/* The other outputs still get what has been captured. */
		capture_fail(input->capture, &diag);
		npf_live_stop(input->capture->live);
	}
	return ret;
}

int job_scan(void *context, struct input *input)
{
	struct npf_diag diag = { .size = sizeof(diag) };
	struct ticker ticker = { 0 };
	struct job *job = context;
	int count, ret;

	for (;;) {
		const struct npf_batch *batch;

		count = npf_reader_next(input->reader, &batch, &diag);
		if (count <= 0 && count != -EINTR)
			break;
		if (input->capture)
			ret = step_queue(job, input, count > 0 ? batch : NULL, &ticker);
		else
			ret = step_file(job, input, count > 0 ? batch : NULL);
		if (ret)
			return ret < 0 ? -1 : 0;
	}
	if (!count)
		return 0;

	/* Where both streams go to one place, the message should follow the packets. */
	pthread_mutex_lock(&job->lock);
	ret = lines_flush();
	pthread_mutex_unlock(&job->lock);
	input_fail(input, &diag);
	return ret;
}
