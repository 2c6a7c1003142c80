// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * A worker prints nothing and changes nothing. A file that it cannot open, or that is no regular
 * one, is left to the main thread, and damage is passed on in its place among the packets.
 */
#include "npfc/archive/ahead.h"

#include "npfc/archive/line.h"
#include "npfc/stop.h"
#include "npfc/util.h"

#include <npf/private/parcel.h>

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

/* docs/archives.md states it. */
#define BUDGET_PER_WORKER (32u << 20)
/* After this many batches the main thread hears of a file, to show progress or to stop. */
#define SILENCE_MAX 16384
/* For the standard streams, the outputs, and a file that the main thread reads. */
#define DESCRIPTORS_KEPT 12
#define PREFETCH_SIZE 4096
#define CACHE_LINE 64

/* In a chunk. The note follows, and then the parcel. */
struct entry {
	uint32_t size, note_size;
	struct tally before;
};

struct worker {
	struct ahead *ahead;
	pthread_t thread;
	struct sieve *sieve; /* or NULL */
};

struct ahead {
	const struct input_list *list;
	struct ahead_plan plan;
	struct worker workers[THREADS_MAX];
	uint32_t worker_count;

	/* The main thread's. */
	bool short_handed; /* it is filtering the first file, in place of a worker */
	struct input *input;
	struct place *place;
	struct chunk *chunk;
	size_t offset;

	struct line line;
};

/* A worker's file. */
struct task {
	struct line *line;
	struct place *place;
	struct npf_reader *reader;
	struct chunk *chunk;
	struct tally tally;
};

static void hand_over(struct task *task)
{
	if (task->chunk)
		line_put(task->line, task->place, task->chunk, false);
	task->chunk = NULL;
}

static int reserve(struct task *task, size_t size)
{
	struct place *place = task->place;

	hand_over(task);
	task->chunk = line_reserve(task->line, place, size);
	if (!task->chunk) {
		snprintf(place->diag.message, sizeof(place->diag.message), "out of memory");
		return -ENOMEM;
	}
	if (!place->opened)
		place->opened = true;
	return 0;
}

static int add_entry(struct task *task, const struct sifted *sifted)
{
	size_t note_size = (sifted->note_size + 7) & ~(size_t)7;
	size_t head = sizeof(struct entry) + note_size;

	for (;;) {
		struct chunk *chunk = task->chunk;
		size_t room = chunk && chunk->room - chunk->used > head
				      ? chunk->room - chunk->used - head
				      : 0;
		uint8_t *at = room ? chunk->bytes + chunk->used : NULL;
		int size = npf_reader_pack(task->reader, sifted->packets, room ? at + head : NULL,
					   room, &task->place->diag);

		if (size < 0)
			return size;
		if (room && (size_t)size <= room) {
			*(struct entry *)at = (struct entry){ (uint32_t)(head + (size_t)size),
							      (uint32_t)note_size, task->tally };
			if (note_size)
				memcpy(at + sizeof(struct entry), sifted->note, sifted->note_size);
			chunk->used += head + (size_t)size;
			task->tally = (struct tally){ 0 };
			return 0;
		}
		if (reserve(task, head + (size_t)size))
			return -ENOMEM;
	}
}

static bool is_wanted(const struct task *task)
{
	return !task->line->closed && !task->place->unwanted && !stop_requested;
}

/* Returns as the reader does at its end. */
static int read_through(struct task *task, struct sieve *sieve)
{
	for (uint32_t batches = 1; is_wanted(task); batches++) {
		bool due = batches % SILENCE_MAX == 0;
		struct sifted sifted = { .needed = due || !sieve, .packets = UINT64_MAX };
		const struct npf_batch *batch;
		int ret = npf_reader_next(task->reader, &batch, &task->place->diag);

		if (ret == -EINTR) {
			hand_over(task);
			continue;
		}
		if (ret <= 0)
			return ret;
		if (sieve)
			sieve->sift(sieve, batch, &sifted);
		if (!sifted.needed) {
			task->tally.packets += batch->count;
			task->tally.matches += sifted.matches;
			continue;
		}
		ret = add_entry(task, &sifted);
		if (ret)
			return ret;
		if (due)
			hand_over(task);
	}
	return 0;
}

/* By name first, because opening a FIFO is felt by its writer. */
static int open_regular(const char *path, struct stat *file)
{
	int fd = is_dash(path) || stat(path, file) || !S_ISREG(file->st_mode)
			 ? -1
			 : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);

	if (fd >= 0 && (fstat(fd, file) || !S_ISREG(file->st_mode))) {
		close(fd);
		return -1;
	}
	return fd;
}

/* With nothing to sift out, the copy of a plain file would cost what its reading does. */
static bool is_worth_reading(const struct worker *worker, const struct npf_reader *reader)
{
	struct npf_reader_info info = { .size = sizeof(info) };

	return worker->sieve || (!npf_reader_get(reader, &info) && info.compressed);
}

static void read_file(const struct worker *worker, struct place *place, size_t index)
{
	const struct input_list *list = worker->ahead->list;
	struct task task = { &worker->ahead->line, place };
	int fd = open_regular(list->paths.words[index], &place->file);

	if (fd >= 0 && !npf_reader_open(fd, &list->opts, &task.reader, NULL) &&
	    is_worth_reading(worker, task.reader)) {
		if (worker->sieve)
			worker->sieve->begin_file(worker->sieve, index);
		place->diag.size = sizeof(place->diag);
		place->result = read_through(&task, worker->sieve);
		place->rest = task.tally;
		place->skipped = input_was_skipped(task.reader);
		if (!place->opened)
			place->opened = true;
	}
	line_put(task.line, place, task.chunk, true);
	npf_reader_close(task.reader);
	if (fd >= 0)
		close(fd);
}

static void *work(void *context)
{
	struct worker *worker = context;
	struct place *place;
	size_t index;

	while ((place = line_claim(&worker->ahead->line, &index)))
		read_file(worker, place, index);
	return NULL;
}

static size_t least(size_t a, size_t b)
{
	return a < b ? a : b;
}

static size_t count_workers(const struct ahead_plan *plan, size_t files)
{
	size_t count = plan->threads;
	struct rlimit limit;
	cpu_set_t cpus;

	if (!count)
		count = sched_getaffinity(0, sizeof(cpus), &cpus) ? 1 : (size_t)CPU_COUNT(&cpus);
	if (!getrlimit(RLIMIT_NOFILE, &limit))
		count = least(count, limit.rlim_cur - least(limit.rlim_cur, DESCRIPTORS_KEPT));
	return least(count, least(files, THREADS_MAX));
}

static bool start_thread(struct worker *worker)
{
	sigset_t blocked, before;
	int err;

	/* Signals must interrupt the main thread. SIGBUS tells of a mapped file that shrank. */
	sigfillset(&blocked);
	sigdelset(&blocked, SIGBUS);
	pthread_sigmask(SIG_SETMASK, &blocked, &before);
	err = pthread_create(&worker->thread, NULL, work, worker);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return !err;
}

static bool add_worker(struct ahead *ahead)
{
	struct worker *worker = &ahead->workers[ahead->worker_count];
	const struct ahead_plan *plan = &ahead->plan;

	worker->ahead = ahead;
	worker->sieve = plan->make_sieve ? plan->make_sieve(plan->context) : NULL;
	if (plan->make_sieve && !worker->sieve)
		return false;
	if (start_thread(worker)) {
		ahead->worker_count++;
		return true;
	}
	if (worker->sieve)
		worker->sieve->free(worker->sieve);
	return false;
}

void ahead_start(struct input_list *list, struct input *input, const struct ahead_plan *plan)
{
	size_t first = plan->totals->file, files = list->paths.count - first;
	size_t count = files > 1 ? count_workers(plan, files) : 0;
	struct ahead *ahead = count > 1 ? calloc(1, sizeof(*ahead)) : NULL;

	if (!ahead)
		return;
	ahead->list = list;
	ahead->plan = *plan;
	ahead->short_handed = true;
	line_init(&ahead->line, first, list->paths.count, count * BUDGET_PER_WORKER);
	while (ahead->worker_count < count - 1 && add_worker(ahead))
		;
	if (ahead->worker_count)
		list->ahead = input->ahead = ahead;
	else
		ahead_stop(ahead);
}

static void count(struct ahead *ahead, struct tally *tally)
{
	ahead->plan.totals->packets += tally->packets;
	ahead->plan.totals->matches += tally->matches;
}

/* Another core has written the chunk, perhaps long ago. */
static void prefetch(const struct chunk *chunk, size_t offset)
{
	size_t end = least(chunk->used, offset + PREFETCH_SIZE);

	for (; offset < end; offset += CACHE_LINE)
		__builtin_prefetch(chunk->bytes + offset);
}

static int next_parcel(void *context, const void **parcel, struct npf_diag *diag)
{
	struct ahead *ahead = context;
	struct entry *entry;

	while (!ahead->chunk || ahead->offset == ahead->chunk->used) {
		ahead->chunk = line_get(&ahead->line, ahead->chunk);
		ahead->offset = 0;
		if (ahead->chunk)
			continue;
		count(ahead, &ahead->place->rest);
		ahead->place->rest = (struct tally){ 0 };
		ahead->input->skipped = ahead->place->skipped;
		*diag = ahead->place->diag;
		return ahead->place->result;
	}
	entry = (struct entry *)(ahead->chunk->bytes + ahead->offset);
	ahead->offset += entry->size;
	prefetch(ahead->chunk, ahead->offset);
	count(ahead, &entry->before);
	ahead->input->note = entry->note_size ? entry + 1 : NULL;
	*parcel = (uint8_t *)(entry + 1) + entry->note_size;
	return 1;
}

bool ahead_take(struct ahead *ahead, struct input *input, struct stat *file)
{
	ahead->place = line_await(&ahead->line);
	if (!ahead->place->opened || npf_reader_unpack(next_parcel, ahead, &input->reader)) {
		ahead_release(ahead);
		return false;
	}
	ahead->input = input;
	input->ahead = ahead;
	*file = ahead->place->file;
	return true;
}

void ahead_release(struct ahead *ahead)
{
	line_advance(&ahead->line, ahead->chunk);
	ahead->chunk = NULL;
	if (ahead->short_handed)
		add_worker(ahead);
	ahead->short_handed = false;
}

void ahead_stop(struct ahead *ahead)
{
	if (!ahead)
		return;
	line_close(&ahead->line);
	for (uint32_t i = 0; i < ahead->worker_count; i++) {
		struct worker *worker = &ahead->workers[i];

		pthread_join(worker->thread, NULL);
		if (worker->sieve)
			worker->sieve->free(worker->sieve);
	}
	line_destroy(&ahead->line);
	free(ahead);
}
