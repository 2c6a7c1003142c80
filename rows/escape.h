/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Text from outside, made safe for a terminal. */
#ifndef NPF_ROWS_ESCAPE_H
#define NPF_ROWS_ESCAPE_H

#include <stddef.h>

/* The most that one character becomes: four bytes, each as \xNN. */
#define ESCAPED_MAX 16

struct escaped {
	char text[ESCAPED_MAX + 1];
	size_t consumed; /* bytes of the input */
	size_t columns;
};

/* The first character of `text`, which ends with NUL and is not empty. */
struct escaped escape_character(const char *text);

/* The same for a text of `length` bytes, at least one, with no NUL after them. */
struct escaped escape_within(const char *text, size_t length);

#endif
