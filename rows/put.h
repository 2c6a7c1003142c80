/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Text formatted in place, since stdio costs more than the filter. */
#ifndef NPF_ROWS_PUT_H
#define NPF_ROWS_PUT_H

#include <stdint.h>
#include <string.h>

/* Each put_ function returns the end of what it wrote, which has no NUL. */
static inline char *put_text(char *at, const char *text)
{
	return mempcpy(at, text, strlen(text));
}

/* Exactly `digits` digits. */
static inline char *put_padded(char *at, uint64_t number, unsigned int digits)
{
	for (unsigned int i = digits; i--; number /= 10)
		at[i] = (char)('0' + number % 10);
	return at + digits;
}

static inline unsigned int decimal_digits(uint64_t number)
{
	unsigned int digits = 1;

	for (; number >= 10; number /= 10)
		digits++;
	return digits;
}

static inline char *put_decimal(char *at, uint64_t number)
{
	return put_padded(at, number, decimal_digits(number));
}

#endif
