// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "npfc/live/ticker.h"

#include "npfc/live/capture.h"

#define MILLION 1000000LL

int64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000 * MILLION + now.tv_nsec;
}

/*
 * While packets come, time is theirs, so that a backlog is judged as a file would be. A reader that
 * has waited in vain has nothing from before the wait, but for what a chunk may hold back.
 */
bool ticker_step(struct ticker *ticker, const struct input *input, int count)
{
	int64_t now = clock_ns(CLOCK_MONOTONIC_COARSE), asked = ticker->asked_ns;
	int64_t held = (int64_t)input->capture->options->flush_ms * 2 * MILLION;

	ticker->asked_ns = clock_ns(CLOCK_REALTIME_COARSE);
	if (count > 0 && now < ticker->due_ns)
		return false;
	ticker->due_ns = now + TICK_MS * MILLION;
	ticker->time_ns = count > 0 ? input_time(input->reader, (uint32_t)count - 1) : asked - held;
	return ticker->time_ns > 0;
}
