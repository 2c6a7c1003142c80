/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The tables that npfc prints and Python returns. A table here names its columns, and fills a row
 * with a call for each in turn. Each front defines `struct rows` and those calls for itself: npfc
 * makes text, and Python makes Arrow's columns.
 */
#ifndef NPF_ROWS_ROWS_H
#define NPF_ROWS_ROWS_H

#include <npf/npf.h>

#include <stdbool.h>

#define COLUMNS_MAX 32

enum column_type {
	COLUMN_U8,
	COLUMN_U16,
	COLUMN_U32,
	COLUMN_COUNT, /* below 2^63 */
	COLUMN_TIME,
	COLUMN_SECONDS,
	COLUMN_TEXT,
	COLUMN_BYTES,
};

/* A list of them ends with one that has no name. */
struct column {
	const char *name;
	enum column_type type;
};

struct rows;

void row_number(struct rows *rows, uint64_t number);

/* An empty cell, or null. */
void row_null(struct rows *rows);

/* The program's own text: at most 64 bytes, with nothing to escape. */
void row_word(struct rows *rows, const char *word);

/* Any bytes. What a terminal would act on, or is not UTF-8, becomes \xNN. */
void row_text(struct rows *rows, const void *text, size_t length);

void row_address(struct rows *rows, uint8_t version, const uint8_t *address);
void row_time(struct rows *rows, int64_t time_ns);
void row_seconds(struct rows *rows, uint64_t nanoseconds);

static inline void row_number_if(struct rows *rows, bool present, uint64_t number)
{
	if (present)
		row_number(rows, number);
	else
		row_null(rows);
}

/* clang-format off */
#define ENDS_COLUMNS \
	{ "src", COLUMN_TEXT }, { "sport", COLUMN_U16 }, { "dst", COLUMN_TEXT }, { "dport", COLUMN_U16 }
/* clang-format on */

/* Those four cells. */
static inline void row_ends(struct rows *rows, const struct npf_stream_info *info)
{
	row_address(rows, info->version, info->src);
	row_number(rows, info->sport);
	row_address(rows, info->version, info->dst);
	row_number(rows, info->dport);
}

static inline void row_tcp_flags(struct rows *rows, uint8_t flags)
{
	char letters[9], *at = letters;

	for (; flags; flags &= flags - 1)
		*at++ = "FSRPAUEC"[__builtin_ctz(flags)];
	*at = '\0';
	row_word(rows, letters);
}

extern const struct column flow_columns[], http_columns[], dns_columns[];

/* Describe a stream, and then its opposite. */
void flow_describe(struct npf_stream *stream, struct npf_stream_info both[2]);

/* For NPF_EVENT_CLOSE. */
void flow_row(struct rows *rows, const struct npf_event *event);

/*
 * For NPF_HTTP_DONE, with the names of the files that hold the two bodies, which may be empty.
 * Returns whether the row has notes.
 */
bool http_row(struct rows *rows, const struct npf_stream_info *info,
	      const struct npf_http_event *http, const char *request_file,
	      const char *response_file);

/* A message with less than its header has no row. */
bool dns_has_row(const struct npf_event *event);

/* Returns whether the message is malformed. */
bool dns_row(struct rows *rows, const struct npf_event *event);

#endif
