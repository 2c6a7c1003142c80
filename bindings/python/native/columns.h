/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Rows gathered into the buffers of Arrow's columns. Only taking them needs the GIL. */
#ifndef NPF_PYTHON_COLUMNS_H
#define NPF_PYTHON_COLUMNS_H

#include "bindings/python/native/native.h"
#include "rows/rows.h"

struct buffer {
	char *bytes;
	size_t used, room;
};

struct vector {
	enum column_type type;
	size_t width;
	uint8_t *nulls; /* a bit for each row */
	bool has_nulls;
	char *cells;	    /* values; for text and bytes, where each starts and the last ends */
	struct buffer text; /* or bytes */
};

/* After a failure cells are ignored, and row_end() returns -ENOMEM. */
struct rows {
	struct vector vectors[COLUMNS_MAX], *next;
	size_t columns;
	size_t count, room;
	size_t text_bytes;
	bool failed;
};

/* These return 0 or -ENOMEM. Call rows_free() either way. */
int rows_init(struct rows *rows, const struct column *columns);
int row_end(struct rows *rows);

void rows_free(struct rows *rows);

void row_bytes(struct rows *rows, const void *bytes, size_t length);

/* Empty the rows into (count, for each column its list of buffers). NULL with an exception set. */
PyObject *rows_take(struct rows *rows);

#endif
