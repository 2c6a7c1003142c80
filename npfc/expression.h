/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* From the words, the -F file or the rule file, and any lists, to a filter. */
#ifndef NPFC_EXPRESSION_H
#define NPFC_EXPRESSION_H

#include "npfc/sources.h"

#include <npf/npf.h>

struct expression {
	const struct options *options;
	char *text; /* NULL with --rules */
	struct sources sources;
	uint32_t linktype; /* from -y, and after compiling the one that fitted */
	struct npf_filter *filter;
};

/* Call expression_free() whether or not this fails. */
int expression_read(struct expression *expression, const struct options *options);

/* Compile for the first of a capture's link types that fits. `reader` may be NULL. */
int expression_compile(struct expression *expression, const struct npf_reader *reader);

/* Whether there is no filter to speak of, now or after a reload. */
bool expression_keeps_all(const struct expression *expression);

/*
 * Open an edit of the filter, and read its files again. Returns 1, 0 if there are none, or -1. Give
 * that, or -1 for a later failure, to expression_settle(), which ends the edit and returns the
 * same.
 */
int expression_reload(struct expression *expression);
int expression_settle(struct expression *expression, int outcome);

void expression_free(struct expression *expression);

#endif
