/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The files between the workers and the main thread, each a queue of chunks, within one budget. */
#ifndef NPFC_ARCHIVE_LINE_H
#define NPFC_ARCHIVE_LINE_H

#include <npf/npf.h>

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/stat.h>

/* How many files may be begun, from the one that the main thread has on. */
#define LINE_PLACES 256

struct chunk {
	struct chunk *next;
	size_t used, room;
	uint8_t bytes[];
};

/* Of batches that the main thread does not see. */
struct tally {
	uint64_t packets, matches;
};

/* A worker fills in the fields of a stage before it announces that stage. */
struct place {
	struct chunk *first, *last;
	uint32_t chunks;
	bool ended;
	atomic_bool unwanted; /* the main thread has gone on */

	/* With the first chunk, or else the end. */
	bool opened;
	struct stat file;

	/* With the end. */
	struct tally rest;
	bool skipped;
	int result; /* of the reader */
	struct npf_diag diag;
};

struct line {
	pthread_mutex_t lock;
	pthread_cond_t news, room;
	size_t head, next, count; /* files: the main thread's, the first unclaimed, and all */
	size_t held, budget;	  /* bytes */
	struct chunk *spare;
	atomic_bool closed;
	struct place places[LINE_PLACES];
};

/* No worker gets the file `first`. */
void line_init(struct line *line, size_t first, size_t count, size_t budget);
void line_destroy(struct line *line);

/* For workers. */

/* Wait for a file to begin. NULL if there are no more. */
struct place *line_claim(struct line *line, size_t *index);

/* Wait for a chunk of at least this size. NULL if the file is unwanted, or memory has run out. */
struct chunk *line_reserve(struct line *line, struct place *place, size_t size);

/* Hand over a chunk, if it is not NULL, and perhaps announce the end. */
void line_put(struct line *line, struct place *place, struct chunk *chunk, bool end);

/* For the main thread. */

/* Wait until the head has a chunk or has ended. */
struct place *line_await(struct line *line);

/* Give back a chunk, or NULL, and wait for the head's next. NULL at its end. */
struct chunk *line_get(struct line *line, struct chunk *done);

/* Give back a chunk, or NULL, and go on to the next file. */
void line_advance(struct line *line, struct chunk *done);

/* Make every worker give up. */
void line_close(struct line *line);

#endif
