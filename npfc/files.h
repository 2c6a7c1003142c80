/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* A command's way through its capture files. */
#ifndef NPFC_FILES_H
#define NPFC_FILES_H

#include "npfc/archive/ahead.h"

/* Each call gets the context of `ahead`. A result other than 0 ends the run. */
struct files_plan {
	struct ahead_plan ahead;
	bool writes_files;
	/* Once, with the first capture that opens. */
	int (*start)(void *context, const struct npf_reader *reader);
	int (*scan)(void *context, struct input *input);
	/* Whether the command wants no more packets. */
	bool (*done)(const void *context);
	/* Last, with or without a start. It is given the result so far, and returns the run's. */
	int (*finish)(void *context, int err);
};

/* A capture that is damaged or does not open makes the result -1, but the others are read. */
int files_read(struct input_list *list, const struct files_plan *plan);

#endif
