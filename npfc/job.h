/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* A run of `npfc filter`. filter.c sets it up and ends it, and scan.c moves its packets. */
#ifndef NPFC_JOB_H
#define NPFC_JOB_H

#include "npfc/expression.h"
#include "npfc/live/capture.h"
#include "npfc/output.h"
#include "npfc/progress.h"
#include "npfc/sampler.h"
#include "npfc/split.h"

#define JOB_LINKTYPES_MAX 32

struct job {
	const struct options *options;
	struct expression expression;
	struct input_list inputs;
	struct capture capture;
	/* In a capture, the queues and a reload take turns with all that follows. */
	pthread_mutex_t lock;
	struct output output;
	struct rules rules;
	struct split split;
	struct npf_follower *follower; /* or NULL */
	struct totals totals;
	uint64_t match_limit;
	struct sampler sampler;
	bool prints_packets;
	bool flushes_lines;
	bool broken; /* another queue has failed to write */

	/* Workers read these, so they keep away from what changes with each batch. */
	_Alignas(64) _Atomic uint64_t hidden; /* the number of the first that was found, or 0 */
	_Atomic uint32_t linktypes[JOB_LINKTYPES_MAX]; /* on which they may match, each plus 1 */
};

/* Whether the job, which is the `context` here and below, wants no more packets. */
bool job_done(const void *context);

/* Take the packets of a file or of a queue. */
int job_scan(void *context, struct input *input);

#endif
