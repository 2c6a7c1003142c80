/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The names of -w, -C, -G and -W, and when one file gives way to the next. */
#ifndef NPFC_ROTATION_H
#define NPFC_ROTATION_H

#include "npfc/options.h"

#include <limits.h>

struct rotation {
	const struct options *options;
	uint64_t periods; /* of -G, begun so far */
	int64_t start;	  /* of the current period */
	uint64_t files;	  /* named so far in it */
	void *names;	  /* on an interface, a tree of those that -G has given */
	uint64_t repeat;  /* how many earlier periods had this one's name */
	bool has_warned;
	char path[PATH_MAX];
};

/* Fail if the options do not fit together. */
int rotation_check(const struct options *options);

/* Whether a file of this size takes no more packets. */
bool rotation_full(const struct rotation *rotation, uint64_t size);

/* Whether a packet of this time starts a period. */
bool rotation_expired(const struct rotation *rotation, int64_t seconds);

/* Start a period, unless -W allows no more. */
bool rotation_start_period(struct rotation *rotation, int64_t seconds);

/* Set `path` to the next name. */
int rotation_next_name(struct rotation *rotation);

/* Whether the ring has come round, so that `path` is meant to replace an earlier file. */
bool rotation_wrapped(const struct rotation *rotation);

void rotation_free(struct rotation *rotation);

#endif
