/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The thread that serves SIGHUP, SIGUSR1, --stats and --metrics, so that no reader stops for them.
 */
#ifndef NPFC_LIVE_MONITOR_H
#define NPFC_LIVE_MONITOR_H

#include <pthread.h>
#include <stdbool.h>

struct capture;

struct monitor {
	pthread_t thread;
	_Atomic bool ending;
	bool had_terminal;
};

/* Before any other thread exists. The signals then wait for the monitor. */
void monitor_block_signals(void);

int monitor_start(struct monitor *monitor, struct capture *capture);
void monitor_stop(struct monitor *monitor);

/* pthread_create(), with a message, for a thread that leaves SIGINT and SIGTERM to the first. */
int thread_start(pthread_t *thread, void *(*run)(void *context), void *context);

#endif
