/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The capture of -i. A command opens it, makes its files between capture_as_user() and
 * capture_start(), reads its queues, and closes it.
 */
#ifndef NPFC_LIVE_CAPTURE_H
#define NPFC_LIVE_CAPTURE_H

#include "npfc/input.h"
#include "npfc/live/monitor.h"
#include "npfc/live/stats.h"
#include "npfc/live/user.h"
#include "npfc/number.h"

struct capture {
	const struct options *options;
	struct npf_live *live; /* NULL unless it is open */
	char *names[NPF_INTERFACES_MAX];
	char *name; /* all of them, for messages */
	uint32_t queues;
	uint32_t cpus[CPUS_MAX], cpu_count;
	struct npf_filter *filter; /* or NULL */
	struct npf_nic *nic;	   /* with --fdir */
	struct user user;
	struct monitor monitor;

	/* The command sets these before the start. `reload` runs in the monitor's thread. */
	int (*reload)(void *context); /* as expression_reload() */
	void *context;
	struct npf_tracker *tracker; /* or NULL */

	/* The command counts the packets that it keeps, and those that its own filter does not. */
	_Atomic uint64_t captured, rejected;
	struct snapshot last; /* after the close */
	bool started;
	_Atomic bool failed; /* an interface has, and the user has been told */
};

/* What a command asks of the library, besides what the options say. */
struct capture_needs {
	uint32_t flags;	 /* NPF_LIVE_ */
	uint32_t follow; /* NPF_FOLLOW_ */
	uint32_t snaplen;
};

/* Call capture_close() and capture_free() whether or not this fails. */
int capture_open(struct capture *capture, const struct options *options,
		 const struct capture_needs *needs);

/* Make files as the user of -Z from now on. */
int capture_as_user(struct capture *capture);

/* Capture for the tracker, or else what `filter` keeps. Then give up privileges, and say so. */
int capture_start(struct capture *capture, struct npf_filter *filter);

/* Call `reload`, and say how that went. */
void capture_reload(struct capture *capture);

/* Run `scan` on each queue, in a thread for each. When one returns, the capture stops. */
int capture_scan(struct capture *capture, int (*scan)(void *context, struct input *input),
		 void *context);

/* Report the fault of a reader, unless another queue has. Returns -1. */
int capture_fail(struct capture *capture, const struct npf_diag *diag);

/* Harmless on one that is zeroed. The filter and the tracker must still be there. */
int capture_close(struct capture *capture);

void capture_free(struct capture *capture);

#endif
