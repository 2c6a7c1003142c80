// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "bench/streams/tracker.h"

#include "libnpf/clock.h"

#include <err.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const struct {
	const char *name, *usage;
	int least, most;
	void (*run)(char **args);
} commands[] = {
	{ "touch", "TRACE [EXPRESSION]", 1, 2, run_touch },
	{ "crowd", "FLOWS IP_VERSION", 2, 2, run_crowd },
	{ "read", "TRACE", 1, 1, run_read },
	{ "files", "FOLDER COUNT BYTES_EACH", 3, 3, run_files },
	{ "overload", "TRACE NS_PER_PACKET NS_PER_BYTE CUTOFF OVERLOAD_CUTOFF [URGENT]", 5, 6,
	  run_overload },
	{ "queue", "PACKETS LOW_PERCENT MEDIUM_PERCENT HIGH_PERCENT", 4, 4, run_queue },
};

int must(int result)
{
	if (result < 0)
		errx(1, "%s", strerror(-result));
	return result;
}

void print(const char *name, uint64_t value)
{
	printf("%s %" PRIu64 "\n", name, value);
}

uint64_t number(const char *text)
{
	char *end;
	uint64_t value = strtoull(text, &end, 10);

	if (end == text || *end)
		errx(2, "'%s' is no number", text);
	return value;
}

struct npf_tracker *tracker_make(struct npf_tracker_opts opts, struct npf_module module)
{
	struct npf_tracker *tracker;

	opts.size = sizeof(opts);
	module.size = sizeof(module);
	must(npf_tracker_new(&opts, &tracker, NULL));
	must(npf_tracker_attach(tracker, &module, NULL));
	return tracker;
}

struct npf_tracker_stats tracker_stats(struct npf_tracker *tracker)
{
	struct npf_tracker_stats stats = { .size = sizeof(stats) };

	must(npf_tracker_get_stats(tracker, NPF_ALL_WORKERS, &stats));
	return stats;
}

struct npf_tracker_stats tracker_end(struct npf_tracker *tracker)
{
	struct npf_tracker_stats stats;
	uint64_t counted;

	must(npf_tracker_finish(tracker));
	stats = tracker_stats(tracker);
	npf_tracker_free(tracker);
	counted = stats.delivered;
	for (uint32_t reason = 0; npf_skip_name(reason); reason++)
		counted += stats.skipped[reason];
	if (counted != stats.packets)
		errx(1, "%" PRIu64 " packets are delivered or skipped, of %" PRIu64, counted,
		     stats.packets);
	return stats;
}

struct npf_filter *filter_make(void)
{
	const struct npf_compile_opts opts = { sizeof(opts), NPF_LINK_ETHERNET, NPF_FILTER_DEEP };
	struct npf_filter *filter;

	must(npf_filter_new(&opts, &filter, NULL));
	return filter;
}

void filter_add(struct npf_filter *filter, const char *text, uint32_t priority)
{
	const struct npf_actions actions = { .size = sizeof(actions), .priority = priority };
	const struct npf_rule_opts opts = { .size = sizeof(opts), .actions = &actions };

	must(npf_rule_add(filter, text, &opts, NULL, NULL));
}

void pace_spend(struct pace *pace, double ns)
{
	/* Oversleeping is made up for, but time with nothing to do is not saved up. */
	const int64_t slack_ns = 1000000, shortest_sleep_ns = 50000;
	int64_t now = (int64_t)npf_now_ns(CLOCK_MONOTONIC);

	if (pace->due_ns < now - slack_ns)
		pace->due_ns = now - slack_ns;
	pace->due_ns += (int64_t)ns;
	if (pace->due_ns > now + shortest_sleep_ns) {
		struct timespec due = npf_timespec_of(pace->due_ns);

		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
	}
}

int main(int argc, char **argv)
{
	const size_t count = sizeof(commands) / sizeof(commands[0]);

	for (size_t i = 0; i < count; i++) {
		if (argc - 2 >= commands[i].least && argc - 2 <= commands[i].most &&
		    !strcmp(argv[1], commands[i].name)) {
			commands[i].run(argv + 2);
			return 0;
		}
	}
	for (size_t i = 0; i < count; i++)
		warnx("usage: tracker %s %s", commands[i].name, commands[i].usage);
	return 2;
}
