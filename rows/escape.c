// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "rows/escape.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

/* Controls, and characters that cannot be seen or that reorder their neighbours. */
static const struct {
	uint32_t first, last;
} hidden[] = {
	{ 0x00, 0x1f },	    { 0x7f, 0xa0 },	  { 0xad, 0xad },	{ 0x61c, 0x61c },
	{ 0x115f, 0x1160 }, { 0x180e, 0x180e },	  { 0x200b, 0x200f },	{ 0x2028, 0x202f },
	{ 0x2060, 0x206f }, { 0x3164, 0x3164 },	  { 0xfeff, 0xfeff },	{ 0xffa0, 0xffa0 },
	{ 0xfff9, 0xfffb }, { 0x1bca0, 0x1bca3 }, { 0x1d173, 0x1d17a }, { 0xe0000, 0xe0fff },
};

/* The length of the UTF-8 sequence at `text`, or 0 if it is not valid. */
static size_t decode(const unsigned char *text, uint32_t *code)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	size_t length = 2 + (text[0] >= 0xe0) + (text[0] >= 0xf0);

	*code = text[0];
	if (*code < 0x80)
		return 1;
	if (*code < 0xc0 || *code >= 0xf8)
		return 0;

	*code &= 0x7fu >> length;
	for (size_t i = 1; i < length; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (text[i] & 0x3f);
	}
	if (*code < least[length] || *code > 0x10ffff || (*code >= 0xd800 && *code <= 0xdfff))
		return 0;
	return length;
}

static bool is_hidden(uint32_t code)
{
	for (size_t i = 0; i < sizeof(hidden) / sizeof(*hidden); i++) {
		if (code >= hidden[i].first && code <= hidden[i].last)
			return true;
	}
	return false;
}

struct escaped escape_character(const char *text)
{
	uint32_t code;
	size_t length = decode((const unsigned char *)text, &code);
	struct escaped out = { .consumed = length ? length : 1 };

	if (length && !is_hidden(code)) {
		memcpy(out.text, text, length);
		out.columns = 1;
		return out;
	}
	for (size_t i = 0; i < out.consumed; i++) {
		snprintf(out.text + out.columns, sizeof(out.text) - out.columns, "\\x%02x",
			 (unsigned char)text[i]);
		out.columns += 4;
	}
	return out;
}

struct escaped escape_within(const char *text, size_t length)
{
	char character[5] = "";

	memcpy(character, text, length < 4 ? length : 4);
	return escape_character(character);
}
