/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Text for standard output, formatted in place. */
#ifndef NPFC_LINES_H
#define NPFC_LINES_H

#include "rows/put.h"

/* The longest line, with its newline. */
#define LINE_BYTES_MAX 256

/* Where to format up to NPF_BATCH_MAX lines. */
char *lines_begin(void);

/* Keep what was formatted, up to `end`. */
int lines_commit(const char *end);

int lines_flush(void);

#endif
