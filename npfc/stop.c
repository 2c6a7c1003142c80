// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "npfc/stop.h"

#include <npf/npf.h>

#include <errno.h>
#include <fcntl.h>
#include <time.h>
#include <unistd.h>

atomic_int stop_requested;
static volatile sig_atomic_t input_fd = -1;
static struct npf_live *_Atomic capture;

/* Unlike EINTR, this also ends a read that starts just after the signal. */
static void end_input(void)
{
	int null = input_fd < 0 ? -1 : open("/dev/null", O_RDONLY | O_CLOEXEC);
	struct npf_live *live = capture;

	if (live)
		npf_live_stop(live);
	if (null >= 0) {
		dup2(null, input_fd);
		close(null);
	}
}

static void on_signal(int number)
{
	static time_t first;
	int saved = errno;

	if (!stop_requested) {
		stop_requested = 1;
		first = time(NULL);
		end_input();
	} else if (time(NULL) - first > 1) {
		/* The output is stuck. A quick repeat is no sign of that: timeout(1) sends two. */
		signal(number, SIG_DFL);
		raise(number);
	}
	errno = saved;
}

void stop_catch_signals(void)
{
	/* No SA_RESTART, so that opening a FIFO is interrupted. */
	struct sigaction action = { .sa_handler = on_signal };

	sigfillset(&action.sa_mask);
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
}

void stop_ends_input(int fd)
{
	input_fd = fd;
	if (stop_requested)
		end_input();
}

void stop_ends_capture(struct npf_live *live)
{
	capture = live;
	if (stop_requested)
		end_input();
}
