/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The commands that make rows of a protocol module's events. */
#ifndef NPFC_STREAM_PARSED_H
#define NPFC_STREAM_PARSED_H

#include "npfc/stream/bodies.h"
#include "npfc/stream/table.h"

/* The instance that `event` gets. */
struct parsed_worker {
	struct rows *rows;
	struct bodies bodies; /* with no path unless -o was given */
	uint64_t damaged;
};

struct parsed_command {
	const struct column *columns;
	const char *damaged; /* what the summary calls those */
	int (*attach)(struct npf_tracker *tracker, const struct npf_parser_opts *opts,
		      struct npf_diag *diag);
	int (*event)(void *instance, const struct npf_event *event);
};

int parsed_run(const struct options *options, const struct parsed_command *command);

#endif
