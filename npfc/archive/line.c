// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * One lock covers the line and its queues, and is taken once for a chunk. Files are claimed in
 * order, so the head always has a worker or is the next to get one. That worker waits only for the
 * main thread, never for the budget, so later files cannot starve it.
 */
#include "npfc/archive/line.h"

#include <stdlib.h>

/* Small enough to be still in a cache when the main thread keeps up. */
#define CHUNK_SIZE (256u << 10)
/* For a file's first, since many files need no more. */
#define SMALL_CHUNK_SIZE (8u << 10)
/* The head's worker goes on while it has fewer, and is woken when half are left. */
#define HEAD_CHUNKS 8

void line_init(struct line *line, size_t first, size_t count, size_t budget)
{
	pthread_mutex_init(&line->lock, NULL);
	pthread_cond_init(&line->news, NULL);
	pthread_cond_init(&line->room, NULL);
	line->head = first;
	line->next = first + 1;
	line->places[first % LINE_PLACES].ended = true;
	line->count = count;
	line->budget = budget;
}

static void free_chunks(struct chunk *chunk)
{
	for (struct chunk *next; chunk; chunk = next) {
		next = chunk->next;
		free(chunk);
	}
}

void line_destroy(struct line *line)
{
	for (size_t i = 0; i < LINE_PLACES; i++)
		free_chunks(line->places[i].first);
	free_chunks(line->spare);
	pthread_cond_destroy(&line->room);
	pthread_cond_destroy(&line->news);
	pthread_mutex_destroy(&line->lock);
}

static struct place *head_of(struct line *line)
{
	return &line->places[line->head % LINE_PLACES];
}

struct place *line_claim(struct line *line, size_t *index)
{
	struct place *place = NULL;

	pthread_mutex_lock(&line->lock);
	while (!line->closed && line->next < line->count && line->next - line->head == LINE_PLACES)
		pthread_cond_wait(&line->room, &line->lock);
	if (!line->closed && line->next < line->count) {
		*index = line->next++;
		place = &line->places[*index % LINE_PLACES];
	}
	pthread_mutex_unlock(&line->lock);
	return place;
}

static bool has_room(struct line *line, const struct place *place, size_t size)
{
	if (place != head_of(line))
		return line->held + size <= line->budget;
	return size > CHUNK_SIZE ? !place->chunks : place->chunks < HEAD_CHUNKS;
}

struct chunk *line_reserve(struct line *line, struct place *place, size_t size)
{
	size_t usual = place->opened ? CHUNK_SIZE : SMALL_CHUNK_SIZE;
	struct chunk *chunk = NULL;

	size = size <= usual ? usual : size <= CHUNK_SIZE ? CHUNK_SIZE : size;
	pthread_mutex_lock(&line->lock);
	while (!line->closed && !place->unwanted && !has_room(line, place, size))
		pthread_cond_wait(&line->room, &line->lock);
	if (!line->closed && !place->unwanted) {
		chunk = size == CHUNK_SIZE ? line->spare : NULL;
		if (chunk)
			line->spare = chunk->next;
		else
			chunk = malloc(sizeof(*chunk) + size);
	}
	if (chunk) {
		*chunk = (struct chunk){ .room = size };
		line->held += size;
	}
	pthread_mutex_unlock(&line->lock);
	return chunk;
}

void line_put(struct line *line, struct place *place, struct chunk *chunk, bool end)
{
	bool awaited;

	pthread_mutex_lock(&line->lock);
	if (chunk) {
		*(place->first ? &place->last->next : &place->first) = chunk;
		place->last = chunk;
		place->chunks++;
	}
	place->ended = end;
	awaited = place == head_of(line);
	pthread_mutex_unlock(&line->lock);
	if (awaited)
		pthread_cond_signal(&line->news);
}

static struct place *await(struct line *line)
{
	struct place *place = head_of(line);

	while (!place->first && !place->ended)
		pthread_cond_wait(&line->news, &line->lock);
	return place;
}

struct place *line_await(struct line *line)
{
	struct place *place;

	pthread_mutex_lock(&line->lock);
	place = await(line);
	pthread_mutex_unlock(&line->lock);
	return place;
}

static void recycle(struct line *line, struct chunk *chunk)
{
	if (!chunk)
		return;
	line->held -= chunk->room;
	if (chunk->room != CHUNK_SIZE) {
		free(chunk);
		return;
	}
	chunk->next = line->spare;
	line->spare = chunk;
}

static struct chunk *get(struct line *line, struct chunk *done)
{
	struct place *place;
	struct chunk *chunk;

	recycle(line, done);
	place = await(line);
	chunk = place->first;
	if (chunk) {
		place->first = chunk->next;
		if (--place->chunks % (HEAD_CHUNKS / 2) == 0)
			pthread_cond_broadcast(&line->room);
	}
	return chunk;
}

struct chunk *line_get(struct line *line, struct chunk *done)
{
	pthread_mutex_lock(&line->lock);
	done = get(line, done);
	pthread_mutex_unlock(&line->lock);
	return done;
}

void line_advance(struct line *line, struct chunk *done)
{
	struct place *place;

	pthread_mutex_lock(&line->lock);
	place = head_of(line);
	place->unwanted = true;
	if (!place->ended)
		pthread_cond_broadcast(&line->room);
	do
		done = get(line, done);
	while (done);
	*place = (struct place){ 0 };
	line->head++;
	pthread_mutex_unlock(&line->lock);
	pthread_cond_broadcast(&line->room);
}

void line_close(struct line *line)
{
	pthread_mutex_lock(&line->lock);
	line->closed = true;
	pthread_mutex_unlock(&line->lock);
	pthread_cond_broadcast(&line->room);
}
