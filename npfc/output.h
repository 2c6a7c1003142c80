/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The capture that -w writes, in one file or several. */
#ifndef NPFC_OUTPUT_H
#define NPFC_OUTPUT_H

#include "npfc/hook.h"
#include "npfc/input.h"
#include "npfc/rotation.h"

#include <npf/npf.h>

struct output {
	const struct options *options;
	struct npf_writer_opts opts;
	struct rotation rotation;
	struct hooks hooks;
	struct npf_writer *writer; /* NULL while no file is open */
	const uint32_t *snaplens;  /* for each packet of the batch, or NULL */
	const char *name;
	int fd;
	bool failed;   /* a fault of this file has been reported */
	bool finished; /* -W allows no more files */
};

/* Under -G the first file has to wait for a packet, or for output_advance(). */
int output_open(struct output *output, const struct options *options,
		const struct npf_reader *reader);

/*
 * Write the selected packets of the current batch. If -W's limit is reached or the input turns out
 * to have failed, those not written leave `*mask`.
 */
int output_write(struct output *output, struct input *input, const struct npf_batch *batch,
		 uint64_t *mask);

/* Let -G go by this time, though no packet has it. It may set `finished`. */
int output_advance(struct output *output, const struct npf_reader *reader, int64_t seconds);

int output_flush(struct output *output);

/* It waits for the commands of -z. Harmless on an output that is zeroed or failed to open. */
int output_close(struct output *output);

#endif
