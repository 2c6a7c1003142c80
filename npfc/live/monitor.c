// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "npfc/live/monitor.h"

#include "npfc/live/capture.h"
#include "npfc/live/ticker.h"
#include "npfc/message.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

#define SECOND 1000000000LL

static sigset_t pair(int one, int other)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, one);
	sigaddset(&set, other);
	return set;
}

void monitor_block_signals(void)
{
	sigset_t served = pair(SIGHUP, SIGUSR1);

	pthread_sigmask(SIG_BLOCK, &served, NULL);
}

int thread_start(pthread_t *thread, void *(*run)(void *context), void *context)
{
	sigset_t stops = pair(SIGINT, SIGTERM), before;
	int err;

	pthread_sigmask(SIG_BLOCK, &stops, &before);
	err = pthread_create(thread, NULL, run, context);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return err ? fail("cannot start a thread: %s", strerror(err)) : 0;
}

static bool has_terminal(void)
{
	return isatty(STDERR_FILENO) || isatty(STDOUT_FILENO);
}

static void hang_up(struct capture *capture)
{
	/* The signal's first meaning: nobody is left to stop the capture. */
	if (capture->monitor.had_terminal && !has_terminal())
		npf_live_stop(capture->live);
	else
		capture_reload(capture);
}

/* Returns the signal, or 0 or less if there was none. */
static int await(int64_t due_ns, bool timed)
{
	int64_t left = due_ns - clock_ns(CLOCK_MONOTONIC);
	struct timespec patience = { left / SECOND, left % SECOND };
	sigset_t served = pair(SIGHUP, SIGUSR1);

	if (!timed)
		return sigwaitinfo(&served, NULL);
	return left > 0 ? sigtimedwait(&served, NULL, &patience) : 0;
}

static void *serve(void *context)
{
	struct capture *capture = context;
	const struct options *options = capture->options;
	struct snapshot before, now;
	bool failing = false;

	stats_take(capture, &before);
	for (;;) {
		int number = await(before.time_ns + SECOND, options->stats || options->metrics);

		if (capture->monitor.ending)
			return NULL;
		if (number == SIGHUP)
			hang_up(capture);
		stats_take(capture, &now);
		if (number == SIGUSR1)
			stats_print_counts(capture, &now, ", ");
		if (now.time_ns < before.time_ns + SECOND)
			continue;
		if (options->stats)
			stats_print_rates(&before, &now);
		failing = stats_write_metrics(capture, &now, failing);
		before = now;
	}
}

int monitor_start(struct monitor *monitor, struct capture *capture)
{
	monitor->had_terminal = has_terminal();
	return thread_start(&monitor->thread, serve, capture);
}

void monitor_stop(struct monitor *monitor)
{
	monitor->ending = true;
	pthread_kill(monitor->thread, SIGUSR1);
	pthread_join(monitor->thread, NULL);
}
