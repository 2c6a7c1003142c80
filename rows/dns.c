// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* A row for each DNS query and each response. */
#include "rows/rows.h"

#include <arpa/nameser.h>
#include <string.h>

/* Compression lets a small message stand for megabytes of names. */
#define DATA_MAX 4096

const struct column dns_columns[] = {
	{ "time", COLUMN_TIME },
	ENDS_COLUMNS,
	{ "proto", COLUMN_U8 },
	{ "id", COLUMN_U16 },
	{ "qname", COLUMN_TEXT },
	{ "qtype", COLUMN_U16 },
	{ "rcode", COLUMN_U8 },
	{ "answers", COLUMN_U16 },
	{ "data", COLUMN_TEXT },
	{ "notes", COLUMN_TEXT },
	{ 0 },
};

struct answers {
	char text[DATA_MAX];
	size_t length;
	bool cut;
};

static void add_answer(struct answers *answers, const char *text)
{
	size_t length = strlen(text);

	answers->cut |= answers->length + 1 + length > DATA_MAX;
	if (!length || answers->cut)
		return;
	if (answers->length)
		answers->text[answers->length++] = ';';
	memcpy(answers->text + answers->length, text, length);
	answers->length += length;
}

/* The question's two cells, and the answers. Returns as the last npf_dns_next() does. */
static int read_records(struct rows *rows, const struct npf_dns_message *message,
			struct answers *answers)
{
	struct npf_dns_record record = { .size = sizeof(record) };
	int ret = npf_dns_next(message, &record);

	if (ret > 0 && record.section == NPF_DNS_QUESTION) {
		row_text(rows, record.name, strlen(record.name));
		row_number(rows, record.type);
	} else {
		row_null(rows);
		row_null(rows);
	}
	answers->length = 0;
	answers->cut = false;
	for (; ret > 0; ret = npf_dns_next(message, &record)) {
		if (record.section == NPF_DNS_ANSWER)
			add_answer(answers, record.text);
	}
	return ret;
}

bool dns_has_row(const struct npf_event *event)
{
	return ((const struct npf_dns_message *)event->detail)->length >= NS_HFIXEDSZ;
}

bool dns_row(struct rows *rows, const struct npf_event *event)
{
	struct npf_stream_info info = { .size = sizeof(info) };
	const struct npf_dns_message *message = event->detail;
	struct answers answers;
	int err;

	npf_stream_get(event->stream, &info);
	row_time(rows, event->time_ns);
	row_ends(rows, &info);
	row_number(rows, info.protocol);
	row_number(rows, message->id);
	err = read_records(rows, message, &answers);
	row_number_if(rows, message->response, message->rcode);
	row_number(rows, message->counts[NPF_DNS_ANSWER]);
	if (answers.length)
		row_text(rows, answers.text, answers.length);
	else
		row_null(rows);
	if (err || answers.cut)
		row_word(rows, err ? "malformed" : "limit");
	else
		row_null(rows);
	return err < 0;
}
