// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "npfc/message.h"

#include "npfc/progress.h"
#include "rows/escape.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Room for two file names and the words between them. */
#define MESSAGE_MAX (2 * PATH_MAX + 512)
#define TAIL_BYTES 128

/* A message that is too long loses its middle if it can, because the cause stands at the end. */
__attribute__((format(printf, 2, 0))) static void compose(char *raw, const char *format,
							  va_list args)
{
	char *whole;
	va_list again;
	int length;

	va_copy(again, args);
	length = vsnprintf(raw, MESSAGE_MAX, format, args);
	if (length >= MESSAGE_MAX && vasprintf(&whole, format, again) == length) {
		snprintf(raw + MESSAGE_MAX - TAIL_BYTES - sizeof("..."), TAIL_BYTES + sizeof("..."),
			 "...%s", whole + length - TAIL_BYTES);
		free(whole);
	}
	va_end(again);
}

/* Needs no memory, so that it can report a lack of it. */
__attribute__((format(printf, 2, 0))) static void say(const char *kind, const char *format,
						      va_list args)
{
	static char raw[MESSAGE_MAX], safe[4 * MESSAGE_MAX];
	char *end = safe;

	/* Workers speak too. This guards the buffers, and the progress line. */
	flockfile(stderr);
	compose(raw, format, args);
	*end = '\0';
	for (const char *at = raw; *at;) {
		struct escaped character = escape_character(at);

		end = stpcpy(end, character.text);
		at += character.consumed;
	}
	progress_erase();
	fprintf(stderr, "npfc: %s%s\n", kind, safe);
	funlockfile(stderr);
}

#define SAY(kind, format)                \
	do {                             \
		va_list args;            \
		va_start(args, format);  \
		say(kind, format, args); \
		va_end(args);            \
	} while (0)

int fail(const char *format, ...)
{
	SAY("", format);
	return -1;
}

int fail_errno(const char *name)
{
	return fail("%s: %s", name, strerror(errno));
}

int fail_memory(void)
{
	return fail("out of memory");
}

void warning(const char *format, ...)
{
	SAY("warning: ", format);
}

void note(const char *format, ...)
{
	SAY("", format);
}

void pass_on_warning(void *context, const char *message)
{
	(void)context;
	warning("%s", message);
}
