/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* SIGINT and SIGTERM, turned into a request to finish between two batches. */
#ifndef NPFC_STOP_H
#define NPFC_STOP_H

#include <signal.h>
#include <stdatomic.h>

extern atomic_int stop_requested;

void stop_catch_signals(void);

/* Name the descriptor on which a read may wait for ever, or -1. A request ends its data. */
void stop_ends_input(int fd);

struct npf_live;

/* Name the capture that a request stops, or NULL. */
void stop_ends_capture(struct npf_live *live);

#endif
