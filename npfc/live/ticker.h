/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The clock of a live capture's queue. */
#ifndef NPFC_LIVE_TICKER_H
#define NPFC_LIVE_TICKER_H

#include "npfc/input.h"

#include <time.h>

/* How often a reader gets to flush and to let time pass, with or without packets. */
#define TICK_MS 200

/* It starts zeroed. */
struct ticker {
	int64_t due_ns;
	int64_t asked_ns; /* when the reader was last asked for packets, by the wall clock */
	int64_t time_ns;  /* the queue has delivered its packets up to about this time */
};

/* Call it with each result of the queue's reader. Returns whether a tick is due. */
bool ticker_step(struct ticker *ticker, const struct input *input, int count);

int64_t clock_ns(clockid_t clock);

#endif
