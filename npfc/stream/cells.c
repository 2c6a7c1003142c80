// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "npfc/stream/cells.h"

#include "npfc/message.h"
#include "rows/address.h"
#include "rows/escape.h"
#include "rows/put.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* A byte of text becomes at most \\xNN. */
#define GROWTH_MAX 5
#define BILLION 1000000000

static char *begin_cell(struct rows *rows)
{
	const struct prefix *prefix = rows->next++;

	/* A fixed size needs no call. */
	memcpy(rows->at, prefix->text, PREFIX_MAX);
	return rows->at + prefix->length;
}

static char *put_quote(char *at, bool quoted)
{
	*at = '"';
	return at + quoted;
}

/*
 * The eight digits of a number below 10^8, one a byte, with the first lowest. Each step splits all
 * of its lanes at once: by 10,000, by 100 and by 10.
 */
static uint64_t eight_digits(uint32_t number)
{
	uint64_t fours = number / 10000 | (uint64_t)(number % 10000) << 32;
	uint64_t hundreds = fours * 10486 >> 20 & 0x0000007f0000007f;
	uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
	uint64_t tens = twos * 103 >> 10 & 0x000f000f000f000f;

	return tens | (twos - 10 * tens) << 8;
}

/* The last `count` of them. It writes eight bytes. */
static char *put_digits(char *at, uint64_t digits, unsigned int count)
{
	uint64_t text = htole64((digits | 0x3030303030303030) >> (64 - 8 * count));

	memcpy(at, &text, sizeof(text));
	return at + count;
}

/* put_decimal() would mispredict the length of most cells. */
static char *put_number(char *at, uint64_t number)
{
	uint64_t digits;

	if (number >= 100000000)
		return put_decimal(at, number);
	digits = eight_digits((uint32_t)number);
	return put_digits(at, digits, 8 - (unsigned int)__builtin_ctzll(digits | 1ULL << 56) / 8);
}

void row_number(struct rows *rows, uint64_t number)
{
	rows->at = put_number(begin_cell(rows), number);
}

void row_null(struct rows *rows)
{
	char *at = begin_cell(rows);

	rows->at = rows->json ? put_text(at, "null") : at;
}

void row_word(struct rows *rows, const char *word)
{
	char *at = put_quote(begin_cell(rows), rows->json);

	while (*word)
		*at++ = *word++;
	rows->at = put_quote(at, rows->json);
}

static char *put_fraction(char *at, uint32_t nanoseconds, bool nano)
{
	*at++ = '.';
	return nano ? put_padded(at, nanoseconds, 9)
		    : put_digits(at, eight_digits(nanoseconds / 1000), 6);
}

void row_time(struct rows *rows, int64_t time_ns)
{
	const int64_t day_ns = 86400LL * BILLION;
	int64_t day = time_ns / day_ns, rest = time_ns % day_ns;
	char *at = put_quote(begin_cell(rows), rows->json);
	uint32_t second;

	if (rest < 0) {
		day--;
		rest += day_ns;
	}
	if (day != rows->day) {
		time_t midnight = day * 86400;
		struct tm date;

		rows->day = day;
		strftime(rows->date, sizeof(rows->date), "%FT", gmtime_r(&midnight, &date));
	}
	second = (uint32_t)(rest / BILLION);
	at = mempcpy(at, rows->date, sizeof(rows->date) - 1);
	at = put_text(put_padded(at, second / 3600, 2), ":");
	at = put_text(put_padded(at, second / 60 % 60, 2), ":");
	at = put_fraction(put_padded(at, second % 60, 2), (uint32_t)(rest % BILLION), rows->nano);
	rows->at = put_quote(put_text(at, "Z"), rows->json);
}

void row_seconds(struct rows *rows, uint64_t nanoseconds)
{
	char *at = put_number(begin_cell(rows), nanoseconds / BILLION);

	rows->at = put_fraction(at, nanoseconds % BILLION, rows->nano);
}

void row_address(struct rows *rows, uint8_t version, const uint8_t *address)
{
	char *at = put_quote(begin_cell(rows), rows->json);

	rows->at = put_quote(put_address(at, version, address), rows->json);
}

static bool reserve(struct rows *rows, size_t size)
{
	size_t used = (size_t)(rows->at - rows->start), capacity = used + size + ROW_MAX;
	char *buffer;

	if (capacity <= rows->capacity)
		return true;
	buffer = realloc(rows->start, capacity);
	if (!buffer) {
		rows->failed = fail_memory();
		return false;
	}
	rows->start = buffer;
	rows->at = buffer + used;
	rows->capacity = capacity;
	return true;
}

/* Where the comma is the decimal mark, a spreadsheet starts a cell after a semicolon. */
static bool starts_formula(const char *text, size_t index)
{
	if (text[index] != '=' && text[index] != '+' && text[index] != '-' && text[index] != '@')
		return false;
	while (index && text[index - 1] == '"')
		index--;
	if (index && text[index - 1] == ';')
		return true;
	while (index && text[index - 1] == ' ')
		index--;
	return !index;
}

static char *put_plain(char *at, char byte, bool json)
{
	if (byte == '"' || (json && byte == '\\'))
		*at++ = json ? '\\' : '"';
	*at++ = byte;
	return at;
}

static char *put_escaped(char *at, const char *text, size_t length, bool json)
{
	for (size_t i = 0; i < length;) {
		uint8_t byte = (uint8_t)text[i];

		if (byte >= 0x80) {
			struct escaped escaped = escape_within(text + i, length - i);

			for (const char *from = escaped.text; *from; from++)
				at = put_plain(at, *from, json);
			i += escaped.consumed;
			continue;
		}
		if (byte < ' ' || byte == 0x7f || (!json && starts_formula(text, i)))
			at = put_hex(put_text(put_plain(at, '\\', json), "x"), byte, 2);
		else
			at = put_plain(at, (char)byte, json);
		i++;
	}
	return at;
}

void row_text(struct rows *rows, const void *text, size_t length)
{
	bool quoted;
	char *at;

	if (!reserve(rows, GROWTH_MAX * length))
		length = 0;
	quoted = rows->json || (length && (memchr(text, ',', length) || memchr(text, '"', length)));
	at = put_quote(begin_cell(rows), quoted);
	rows->at = put_quote(put_escaped(at, text, length, rows->json), quoted);
}
