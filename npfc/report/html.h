/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The pieces of a page that runs no script and fetches nothing. */
#ifndef NPFC_REPORT_HTML_H
#define NPFC_REPORT_HTML_H

#include <stdint.h>
#include <stdio.h>

/* All up to the first heading, which is `title`. */
void html_begin(FILE *out, const char *title);
void html_end(FILE *out);

/* Any text, with what is markup, invisible or not UTF-8 escaped. */
void html_text(FILE *out, const char *text);

/* "1,234,567" */
void html_count(FILE *out, uint64_t count);

/* "1.23 MB", for the unit "B". */
void html_amount(FILE *out, double amount, const char *unit);

/* "2.5 min" */
void html_duration(FILE *out, double seconds);

/* In UTC, as strftime(3) does, and with this many digits of the second's fraction. */
void html_time(FILE *out, int64_t time_ns, const char *format, int digits);

/* Cells of a table: a count, an amount of bytes, and a share with its bar. */
void html_count_cell(FILE *out, uint64_t count);
void html_bytes_cell(FILE *out, uint64_t bytes);
void html_share_cell(FILE *out, uint64_t part, uint64_t whole);

#endif
