/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The captures to read: their names, and one open capture. */
#ifndef NPFC_INPUT_H
#define NPFC_INPUT_H

#include "npfc/options.h"

#include <npf/npf.h>

struct input_list {
	struct word_list paths;
	size_t room;
	struct npf_reader_opts opts; /* for a regular file */
	struct ahead *ahead;	     /* or NULL */
	size_t skipped;		     /* files, for the time window */
	bool names_skipped;
};

/* Fail unless the options name a file or an interface. */
int input_check(const struct options *options);

/* Gather what -r or -V names, and tell the guard. Call input_list_free() even if this fails. */
int input_list_read(struct input_list *list, const struct options *options);

/* Also tells how many files were skipped, as the last word of a run. */
void input_list_free(struct input_list *list);

struct input {
	const char *name;
	struct input_list *list; /* NULL for a live capture */
	int fd;
	struct npf_reader *reader;
	struct capture *capture; /* NULL for a file */
	struct ahead *ahead;	 /* unless NULL, the file has a place in the workers' line */
	const void *note;	 /* the worker's, on the current batch, or NULL */
	bool skipped;		 /* by the worker */
	bool failed;
};

/* Open the files of a list in their order. */
int input_open(struct input *input, struct input_list *list, size_t index);

/* Report a fault of the reader, unless a request to stop has caused it. Returns -1. */
int input_fail(struct input *input, const struct npf_diag *diag);

bool input_was_skipped(const struct npf_reader *reader);

/* Harmless on one that is closed. */
void input_close(struct input *input);

/* The time of a packet of the current batch, in nanoseconds. */
static inline int64_t input_time(const struct npf_reader *reader, uint32_t index)
{
	struct npf_packet packet = { .size = sizeof(packet) };

	/* If a mapped file has lost the packet, the reader's next call says so. */
	npf_reader_packet(reader, index, &packet);
	return (int64_t)((uint64_t)packet.seconds * 1000000000 + packet.nanoseconds);
}

#endif
