/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What every command that tracks flows does: from its options, through the captures, to a summary.
 */
#ifndef NPFC_STREAM_RUN_H
#define NPFC_STREAM_RUN_H

#include "npfc/options.h"
#include "npfc/util.h"

#include <npf/npf.h>

#include <errno.h>

/* What a module's callback returns to end the run, once it has told the user why. */
#define STREAM_STOP (-ECANCELED)

/* The callbacks return 0, or -1 after a message. */
struct stream_command {
	bool prints; /* on standard output, while packets are read */
	/*
	 * Open the outputs and attach the modules. It is called once the first capture is open.
	 * `filter` is NULL if the user gave none.
	 */
	int (*start)(void *context, struct npf_tracker *tracker, struct npf_filter *filter);
	/*
	 * Flush and close. It follows every start, also a failed one, when the tracker has been
	 * freed. `whole` tells that every flow was closed, though a capture may have been damaged.
	 */
	int (*finish)(void *context, bool whole);
	/* Send what waits in a buffer. A live capture calls it often. It may be NULL. */
	int (*flush)(void *context);
};

int stream_run(const struct options *options, const struct stream_command *command, void *context);

/* npf_tracker_attach(), with a message. Returns the module's number, or -1. */
int stream_attach(struct npf_tracker *tracker, const struct npf_module *module);

/* How many instances each module has. */
static inline uint32_t stream_workers(const struct options *options)
{
	return options->threads ? (uint32_t)options->threads : 1;
}

#endif
