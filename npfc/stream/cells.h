/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* A worker's buffer of rows: cells.c writes the cells into it, and table.c sends it out. */
#ifndef NPFC_STREAM_CELLS_H
#define NPFC_STREAM_CELLS_H

#include "rows/rows.h"

#define PREFIX_MAX 32
/* Room for a row, apart from what row_text() adds. */
#define ROW_MAX (COLUMNS_MAX * 128)

/* What stands before a cell: a comma, and in JSON the name. */
struct prefix {
	char text[PREFIX_MAX];
	size_t length;
};

struct rows {
	_Alignas(64) struct table *table;
	const struct prefix *next;
	char *start, *at;
	size_t capacity;
	/* Rows come many to the day, and gmtime_r() is slow. */
	int64_t day;
	char date[sizeof("1970-01-01T")];
	bool json, nano, failed;
};

#endif
