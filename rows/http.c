// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* A row for each HTTP request with its response. */
#include "rows/rows.h"

#include <string.h>

const struct column http_columns[] = {
	{ "time", COLUMN_TIME },
	ENDS_COLUMNS,
	{ "flow", COLUMN_COUNT },
	{ "method", COLUMN_TEXT },
	{ "host", COLUMN_TEXT },
	{ "uri", COLUMN_TEXT },
	{ "status", COLUMN_U16 },
	{ "user_agent", COLUMN_TEXT },
	{ "content_type", COLUMN_TEXT },
	{ "request_bytes", COLUMN_COUNT },
	{ "response_bytes", COLUMN_COUNT },
	{ "request_file", COLUMN_TEXT },
	{ "response_file", COLUMN_TEXT },
	{ "notes", COLUMN_TEXT },
	{ 0 },
};

static void text_cell(struct rows *rows, const struct npf_text *text)
{
	if (text)
		row_text(rows, text->data, text->length);
	else
		row_null(rows);
}

/* Returns whether there are any. */
static bool notes_cell(struct rows *rows, const struct npf_http_message *const messages[2])
{
	/* By the bits of NPF_HTTP_. */
	static const char *const names[] = { "incomplete", "gap",     "malformed", "limit",
					     "bad-coding", "encoded", "unsure" };
	const size_t count = sizeof(names) / sizeof(*names);
	char text[2 * sizeof(names) / sizeof(*names) * sizeof(" response-incomplete")], *at = text;

	for (size_t i = 0; i < 2; i++) {
		for (size_t bit = 0; messages[i] && bit < count; bit++) {
			if (messages[i]->flags >> bit & 1)
				at += sprintf(at, "%s%s-%s", at == text ? "" : " ",
					      i ? "response" : "request", names[bit]);
		}
	}
	text_cell(rows, at == text ? NULL : &(struct npf_text){ text, at - text });
	return at != text;
}

static void name_cell(struct rows *rows, const char *name)
{
	text_cell(rows, *name ? &(struct npf_text){ name, strlen(name) } : NULL);
}

bool http_row(struct rows *rows, const struct npf_stream_info *info,
	      const struct npf_http_event *http, const char *request_file,
	      const char *response_file)
{
	const struct npf_http_message *request = http->request, *response = http->response;
	const struct npf_http_message *messages[] = { request, response };

	row_time(rows, request ? request->time_ns : response ? response->time_ns : 0);
	row_ends(rows, info);
	row_number(rows, info->flow);
	text_cell(rows, request ? &request->method : NULL);
	text_cell(rows, npf_http_value(request, "Host"));
	text_cell(rows, request ? &request->uri : NULL);
	row_number_if(rows, response, response ? response->status : 0);
	text_cell(rows, npf_http_value(request, "User-Agent"));
	text_cell(rows, npf_http_value(response, "Content-Type"));
	for (size_t i = 0; i < 2; i++)
		row_number_if(rows, messages[i], messages[i] ? messages[i]->body_bytes : 0);
	name_cell(rows, request_file);
	name_cell(rows, response_file);
	return notes_cell(rows, messages);
}
