// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "npfc/caret.h"

#include "npfc/message.h"
#include "rows/escape.h"

#include <inttypes.h>
#include <string.h>

/* The bytes shown of a long line, and how many of them come before the fault. */
#define WINDOW 72
#define LEAD 40

#define ELLIPSIS "..."
/* A character may start at the window's last byte, and every byte may take four columns. */
#define ROW_MAX (4 * WINDOW + ESCAPED_MAX + 2 * sizeof(ELLIPSIS))

static void show_line(const char *text, const char *fault, size_t length)
{
	const char *newline = memrchr(text, '\n', (size_t)(fault - text));
	const char *start = newline ? newline + 1 : text;
	const char *end = strchrnul(fault, '\n');
	const char *at = start;
	char row[ROW_MAX] = "", marks[ROW_MAX] = "";
	char *row_end = row, *mark = marks, *caret = NULL;

	while (end > fault && (end[-1] == ' ' || end[-1] == '\r'))
		end--;
	if (end - start > WINDOW && fault - start > LEAD) {
		at = fault - LEAD;
		while (at < fault && (*at & 0xc0) == 0x80)
			at++;
		row_end = stpcpy(row, ELLIPSIS);
		mark = stpcpy(marks, "   ");
	}

	for (start = at; at < end && at - start < WINDOW;) {
		struct escaped shown = escape_character(at);

		/* A tab in both rows keeps them aligned wherever the tab stops are. */
		if (*at == '\t')
			shown = (struct escaped){ "\t", 1, 1 };
		row_end = stpcpy(row_end, shown.text);
		if (at + shown.consumed <= fault) {
			memset(mark, *at == '\t' ? '\t' : ' ', shown.columns);
			mark += shown.columns;
		} else if (!caret || (size_t)(at - fault) < length) {
			caret = caret ? caret : mark;
			memset(mark, *at == '\t' ? '\t' : '~', shown.columns);
			mark += shown.columns;
		}
		at += shown.consumed;
	}
	*(caret ? caret : mark) = '^';
	fprintf(stderr, "  %s%s\n  %s\n", row, at < end ? ELLIPSIS : "", marks);
}

int caret_fail(const char *file, const char *text, const struct npf_diag *diag)
{
	const char *prefix = file ? file : "", *colon = file ? ": " : "";

	if (!diag->line)
		return text ? fail("%s", diag->message)
			    : fail("%s%s%s", prefix, colon, diag->message);

	fail("%s%sline %" PRIu32 ", column %" PRIu32 ": %s", prefix, colon, diag->line,
	     diag->column, diag->message);
	if (text)
		show_line(text, text + strnlen(text, diag->offset), diag->length);
	return -1;
}
