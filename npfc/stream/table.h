/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Rows as CSV or JSON Lines. Each worker fills a `struct rows` of its own, with a call for each
 * column in turn and then row_end(). Times are in UTC, as in RFC 3339. In CSV, what a spreadsheet
 * would take for a formula is escaped too.
 */
#ifndef NPFC_STREAM_TABLE_H
#define NPFC_STREAM_TABLE_H

#include "npfc/options.h"
#include "rows/rows.h"

struct table;

/* Check --format, before anything is read. `has_ipfix` is for the message. */
int table_check(const struct options *options, bool has_ipfix);

/* Open `path`, or standard output for NULL, and write the heading. Returns NULL after a message. */
struct table *table_open(const struct options *options, const char *path,
			 const struct column *columns);

struct rows *table_rows(struct table *table, uint32_t worker);

/* Write what is left, once the workers have stopped, and free the table. It may be NULL. */
int table_close(struct table *table);

/* Returns 0 or STREAM_STOP, so that a callback can return it. */
int row_end(struct rows *rows);

#endif
