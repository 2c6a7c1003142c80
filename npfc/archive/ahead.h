/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Workers that read the next files, while the main thread takes their packets in order. */
#ifndef NPFC_ARCHIVE_AHEAD_H
#define NPFC_ARCHIVE_AHEAD_H

#include "npfc/input.h"
#include "npfc/progress.h"

#include <sys/stat.h>

/* What the main thread needs of a batch. */
struct sifted {
	bool needed;	  /* else it is only counted, with its `matches` */
	uint32_t matches; /* of a batch that is not needed */
	uint64_t packets; /* the mask of those whose bytes it needs */
	const void *note; /* becomes the input's */
	size_t note_size;
};

/* A worker has one of its own, on which it alone calls. */
struct sieve {
	void (*begin_file)(struct sieve *sieve, size_t index);
	/* `needed` comes in set if the batch must go to the main thread in any case. */
	void (*sift)(struct sieve *sieve, const struct npf_batch *batch, struct sifted *sifted);
	void (*free)(struct sieve *sieve);
};

struct ahead_plan {
	struct totals *totals; /* tells the current file, and gets what is only counted */
	uint32_t threads;      /* 0 for one on each core */
	/* May return NULL. Without it all packets are needed, and plain files are left alone. */
	struct sieve *(*make_sieve)(void *context);
	void *context;
};

/*
 * Have workers read the files after the current one, which the caller has open as `input` and reads
 * itself. If they would not help or cannot be had, the files are read in turn.
 */
void ahead_start(struct input_list *list, struct input *input, const struct ahead_plan *plan);

/*
 * Open the next file of the list, from what a worker has read of it, and tell what file it was.
 * False if the caller has to open it itself.
 */
bool ahead_take(struct ahead *ahead, struct input *input, struct stat *file);

/* Be done with a file that was taken, whether or not it was read to its end. */
void ahead_release(struct ahead *ahead);

void ahead_stop(struct ahead *ahead);

#endif
