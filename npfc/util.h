/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Small things that several files need. */
#ifndef NPFC_UTIL_H
#define NPFC_UTIL_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

#define STDIN_NAME "standard input"
#define STDOUT_NAME "standard output"

/* Whether a file name stands for standard input or output. */
static inline bool is_dash(const char *path)
{
	return !strcmp(path, "-");
}

/* What messages call an input. */
static inline const char *input_name(const char *path)
{
	return is_dash(path) ? STDIN_NAME : path;
}

static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

#endif
