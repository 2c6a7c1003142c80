// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "npfc/live/stats.h"

#include "npfc/live/capture.h"
#include "npfc/live/ticker.h"
#include "npfc/message.h"
#include "npfc/util.h"

#include <inttypes.h>
#include <stdarg.h>

void stats_take(struct capture *capture, struct snapshot *snapshot)
{
	*snapshot = (struct snapshot){
		.time_ns = clock_ns(CLOCK_MONOTONIC),
		.live.size = sizeof(snapshot->live),
		.tracker.size = sizeof(snapshot->tracker),
		.captured = capture->captured,
	};
	/* Read first, so that they are never ahead of the library's counts. */
	uint64_t rejected = capture->rejected;

	npf_live_get_stats(capture->live, NPF_ALL_QUEUES, &snapshot->live);
	snapshot->live.filtered += rejected;
	if (capture->tracker)
		npf_tracker_get_stats(capture->tracker, NPF_ALL_WORKERS, &snapshot->tracker);
}

static uint64_t unwanted(const struct npf_live_stats *stats)
{
	return stats->kernel_filtered + stats->filtered + stats->cut_off;
}

static uint64_t dropped(const struct npf_live_stats *stats)
{
	uint64_t sum = 0;

	for (uint32_t place = 0; npf_drop_name(place); place++)
		sum += stats->dropped[place];
	return sum;
}

/* A line is put together first, since other threads write to standard error too. */
struct line {
	char text[1024];
	size_t length;
};

__attribute__((format(printf, 2, 3))) static void add(struct line *line, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(line->text + line->length, sizeof(line->text) - line->length, format, args);
	va_end(args);
	line->length += strlen(line->text + line->length);
}

void stats_print_counts(const struct capture *capture, const struct snapshot *snapshot,
			const char *separator)
{
	const struct npf_live_stats *live = &snapshot->live;
	const struct count {
		uint64_t packets;
		const char *fate;
		bool always;
	} counts[] = {
		{ snapshot->captured, "captured", true },
		{ live->packets > unwanted(live) ? live->packets - unwanted(live) : 0,
		  "received by filter", true },
		{ dropped(live), "dropped by kernel", true },
		{ live->interface_dropped, "dropped by interface" },
		{ live->cut_off, "past their cutoff, left in the kernel" },
		{ live->forwarded, "forwarded", capture->options->forward },
		{ live->unforwarded, "not forwarded" },
	};
	struct line line = { "" };

	for (const struct count *count = counts; count < counts + ARRAY_SIZE(counts); count++) {
		if (count->packets || count->always)
			add(&line, "%s%" PRIu64 " packet%s %s", line.length ? separator : "",
			    count->packets, plural(count->packets), count->fate);
	}
	fprintf(stderr, "%s%s\n", *separator == '\n' ? "" : "npfc: ", line.text);
}

static unsigned int percent(uint64_t part, uint64_t whole)
{
	return whole ? (unsigned int)(100 * part / whole) : 0;
}

void stats_print_rates(const struct snapshot *before, const struct snapshot *now)
{
	double seconds = (double)(now->time_ns - before->time_ns) / 1e9;
	const struct npf_live_stats *live = &now->live;
	struct line line = { "" };

	add(&line, "%.0f packets/s seen, %.0f captured, %.2f Mbit/s",
	    (double)(int64_t)(live->packets - before->live.packets) / seconds,
	    (double)(now->captured - before->captured) / seconds,
	    (double)(live->delivered_bytes - before->live.delivered_bytes) * 8e-6 / seconds);
	add(&line, "; pool %u%%, peak %u%%", percent(live->pool_used, live->pool_size),
	    percent(live->pool_peak, live->pool_size));
	add(&line, "; dropped: %" PRIu64 " by the interface", live->interface_dropped);
	for (uint32_t place = 0; npf_drop_name(place); place++)
		add(&line, ", %" PRIu64 " in the %s", live->dropped[place], npf_drop_name(place));
	for (uint32_t priority = 0; priority <= NPF_PRIORITY_MAX; priority++) {
		if (now->tracker.offered[priority])
			add(&line, ", %" PRIu64 " of priority %" PRIu32,
			    now->tracker.overloaded[priority], priority);
	}
	note("%s", line.text);
}
