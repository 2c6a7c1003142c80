// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "npfc/textfile.h"

#include "npfc/message.h"
#include "npfc/util.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define END (-1)
#define BROKEN (-2)

enum encoding {
	BYTES,
	UTF16_LE,
	UTF16_BE,
};

struct source {
	FILE *file;
	const char *name;
	enum encoding encoding;
	/* What was read in search of a byte order mark, and was none. */
	unsigned char head[3];
	size_t head_size, head_used;
};

struct text {
	char *bytes;
	size_t size, capacity;
};

static void read_mark(struct source *source)
{
	size_t size = fread(source->head, 1, sizeof(source->head), source->file);

	source->head_size = size;
	if (size == 3 && !memcmp(source->head, "\xef\xbb\xbf", 3)) {
		source->head_used = 3;
	} else if (size >= 2 && !memcmp(source->head, "\xff\xfe", 2)) {
		source->encoding = UTF16_LE;
		source->head_used = 2;
	} else if (size >= 2 && !memcmp(source->head, "\xfe\xff", 2)) {
		source->encoding = UTF16_BE;
		source->head_used = 2;
	}
}

static int next_byte(struct source *source)
{
	int byte;

	if (source->head_used < source->head_size)
		return source->head[source->head_used++];
	byte = getc_unlocked(source->file);
	return byte == EOF ? END : byte;
}

static int next_unit(struct source *source)
{
	int first = next_byte(source), second;

	if (first == END || source->encoding == BYTES)
		return first;
	second = next_byte(source);
	if (second == END)
		return BROKEN;
	return source->encoding == UTF16_LE ? second << 8 | first : first << 8 | second;
}

/* A code point of UTF-16, or else a byte: file names need not be in any encoding. */
static int next_character(struct source *source)
{
	int high = next_unit(source), low;

	if (high < 0xd800 || high > 0xdfff)
		return high;
	low = next_unit(source);
	if (high > 0xdbff || low < 0xdc00 || low > 0xdfff)
		return BROKEN;
	return 0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00);
}

/* Make room for one more character and the final NUL. */
static int reserve(struct text *text)
{
	char *bytes;

	if (text->capacity - text->size > 4)
		return 0;
	text->capacity = text->capacity ? 2 * text->capacity : 4096;
	bytes = realloc(text->bytes, text->capacity);
	if (!bytes) {
		fail_memory();
		return -1;
	}
	text->bytes = bytes;
	return 0;
}

static void put_utf8(struct text *text, uint32_t code)
{
	unsigned int following = 1 + (code >= 0x800) + (code >= 0x10000);

	text->bytes[text->size++] = (char)(0xff80 >> following | code >> 6 * following);
	while (following--)
		text->bytes[text->size++] = (char)(0x80 | (code >> 6 * following & 0x3f));
}

static int convert(struct source *source, struct text *text, size_t limit)
{
	size_t line = 1, dropped = 0;
	int code, previous = 0;

	read_mark(source);
	for (;; previous = code) {
		if (reserve(text))
			return -1;
		code = next_character(source);
		if (code <= 0)
			break;

		if (code == '\n' && previous == '\r') {
			dropped++;
		} else if (code == '\n' || code == '\r') {
			text->bytes[text->size++] = '\n';
			line++;
		} else if (code < 0x80 || source->encoding == BYTES) {
			text->bytes[text->size++] = (char)code;
		} else {
			put_utf8(text, (uint32_t)code);
		}
		if (text->size + dropped > limit)
			return fail("%s: longer than the limit of %zu MiB", source->name,
				    limit >> 20);
	}
	text->bytes[text->size] = '\0';

	if (ferror(source->file))
		return fail_errno(source->name);
	if (code == BROKEN)
		return fail("%s: line %zu: broken UTF-16", source->name, line);
	if (code != END)
		return fail(
			"%s: line %zu: a NUL byte; expected text in UTF-8, or in UTF-16 with a byte order mark",
			source->name, line);
	return 0;
}

char *textfile_read(const char *path, size_t limit)
{
	struct source source = { .name = input_name(path) };
	struct text text = { 0 };
	int err;

	source.file = is_dash(path) ? stdin : fopen(path, "re");
	if (!source.file) {
		fail_errno(path);
		return NULL;
	}
	err = convert(&source, &text, limit);
	if (!is_dash(path))
		fclose(source.file);
	if (err) {
		free(text.bytes);
		return NULL;
	}
	return text.bytes;
}
