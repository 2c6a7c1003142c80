// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "npfc/rotation.h"

#include "npfc/lines.h"
#include "npfc/message.h"
#include "npfc/util.h"

#include <inttypes.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

struct name {
	uint64_t uses;
	char path[];
};

int rotation_check(const struct options *options)
{
	bool rotates = options->rotate_megabytes || options->rotate_seconds;

	if (options->rotate_files && !rotates)
		return fail("-W needs -C or -G");
	if (options->rotate_command && !rotates)
		return fail("-z needs -C or -G");
	if (rotates && (!options->output || is_dash(options->output)))
		return fail("-C and -G need -w with the name of a file");
	return 0;
}

bool rotation_full(const struct rotation *rotation, uint64_t size)
{
	uint64_t megabytes = rotation->options->rotate_megabytes;

	return megabytes && size > megabytes * 1000000;
}

bool rotation_expired(const struct rotation *rotation, int64_t seconds)
{
	uint64_t period = rotation->options->rotate_seconds;

	if (!period)
		return false;
	/* When time goes backwards the file stays open: the one for that time may be closed. */
	return !rotation->periods || (seconds > rotation->start &&
				      (uint64_t)seconds - (uint64_t)rotation->start >= period);
}

/* The number of files that -C goes round, or 0. */
static uint64_t ring_size(const struct rotation *rotation)
{
	return rotation->options->rotate_megabytes ? rotation->options->rotate_files : 0;
}

bool rotation_start_period(struct rotation *rotation, int64_t seconds)
{
	uint64_t limit = ring_size(rotation) ? 0 : rotation->options->rotate_files;

	if (limit && rotation->periods == limit)
		return false;
	/* On an interface the periods follow each other, even if one is noticed late. */
	if (rotation->periods++ && rotation->options->interfaces.count)
		seconds -= (seconds - rotation->start) % (int64_t)rotation->options->rotate_seconds;
	rotation->start = seconds;
	rotation->files = 0;
	return true;
}

/* Returns the length, or 0 if there is no such name. */
static size_t expand(char *path, const char *pattern, time_t seconds)
{
	struct tm local;

	if (!localtime_r(&seconds, &local))
		return 0;
/* Unlike printf(), strftime() is safe with any format. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
	return strftime(path, PATH_MAX, pattern, &local);
#pragma GCC diagnostic pop
}

static int by_path(const void *left, const void *right)
{
	return strcmp(((const struct name *)left)->path, ((const struct name *)right)->path);
}

/*
 * A recorder cannot be run again, so it must outlast a name that comes twice, as one does when
 * summer time ends. The disk is not asked, since -z may have moved the earlier file.
 */
static int count_repeats(struct rotation *rotation)
{
	size_t size = strlen(rotation->path) + 1;
	struct name *name = calloc(1, sizeof(*name) + size), **found;

	if (!name)
		return fail_memory();
	memcpy(name->path, rotation->path, size);
	found = tsearch(name, &rotation->names, by_path);
	if (!found || *found != name)
		free(name);
	if (!found)
		return fail_memory();
	rotation->repeat = (*found)->uses++;
	if (rotation->repeat && !rotation->has_warned) {
		rotation->has_warned = true;
		warning("-G gives the name %s again; such names get .1, .2 and so on added",
			rotation->path);
	}
	return 0;
}

int rotation_next_name(struct rotation *rotation)
{
	const char *pattern = rotation->options->output;
	uint64_t ring = ring_size(rotation), index = rotation->files++;
	char suffix[2 * sizeof("18446744073709551615")] = "";
	size_t length;

	if (rotation->options->rotate_seconds) {
		length = expand(rotation->path, pattern, rotation->start);
		if (!length)
			return fail("%s: gives no file name for the packet time %" PRId64, pattern,
				    rotation->start);
		if (!index && rotation->options->interfaces.count && count_repeats(rotation))
			return -1;
	} else {
		length = (size_t)snprintf(rotation->path, PATH_MAX, "%s", pattern);
	}

	if (ring > 1)
		put_padded(suffix, index % ring, decimal_digits(ring - 1));
	else if (!ring && index)
		put_decimal(suffix, index);
	if (rotation->repeat)
		put_decimal(stpcpy(strchr(suffix, '\0'), "."), rotation->repeat);
	if (length + strlen(suffix) >= PATH_MAX)
		return fail("the name given to -w is too long");
	memcpy(rotation->path + length, suffix, strlen(suffix) + 1);
	return 0;
}

bool rotation_wrapped(const struct rotation *rotation)
{
	return ring_size(rotation) && rotation->files > ring_size(rotation);
}

void rotation_free(struct rotation *rotation)
{
	tdestroy(rotation->names, free);
	rotation->names = NULL;
}
