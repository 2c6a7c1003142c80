/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The captures that --split writes, one for each rule that keeps packets. */
#ifndef NPFC_SPLIT_H
#define NPFC_SPLIT_H

#include "npfc/input.h"
#include "npfc/rules.h"

struct split {
	const struct options *options;
	const struct rules *rules;
	const struct npf_reader *like; /* for split_update() */
	struct part *parts;	       /* by rule */
	uint32_t count;
	int folder;
	uint64_t held; /* bytes of all parts that are not written yet */
	uint32_t failures;
};

/* Create every file. Call split_close() whether or not this fails. */
int split_open(struct split *split, const struct options *options, const struct rules *rules,
	       const struct npf_reader *reader);

/* Create the files of the rules that a reload has brought. */
int split_update(struct split *split);

/*
 * Recover from a failure of that, which found `count` rules known. Returns how many must stay
 * known, because their files have been made.
 */
uint32_t split_undo(struct split *split, uint32_t count);

int split_flush(struct split *split);

/* Write the hits of the current batch. */
int split_write(struct split *split, struct input *input);

/* Harmless on one that is zeroed. */
int split_close(struct split *split);

#endif
