// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Rotated files sort by name only until the ring wraps, or the number gains a digit. */
#include "libnpf/abi.h"
#include "libnpf/archive/find.h"
#include "libnpf/capture/reader.h"
#include "libnpf/thread.h"

#include <npf/archive.h>

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define HELPERS_MAX 7
#define FILES_PER_HELPER 16

/* Each thread takes the next file that none has taken, and writes only to that one's entry. */
struct dating {
	struct npf_finds *finds;
	atomic_size_t next;
};

static int64_t start_of(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	int64_t times[NPF_BATCH_MAX] = { INT64_MAX };
	const struct npf_batch *batch;
	struct npf_reader *reader;

	if (fd < 0)
		return INT64_MAX;
	if (!npf_reader_open(fd, NULL, &reader, NULL) && npf_reader_next(reader, &batch, NULL) > 0)
		npf_reader_times(reader, times);
	npf_reader_close(reader);
	close(fd);
	return times[0];
}

static void *date_some(void *context)
{
	struct dating *dating = context;

	for (size_t i; (i = dating->next++) < dating->finds->count;)
		dating->finds->all[i].start_ns = start_of(dating->finds->all[i].path);
	return NULL;
}

static void date_all(struct npf_finds *finds)
{
	struct dating dating = { finds, 0 };
	pthread_t helpers[HELPERS_MAX];
	size_t count = 0, spare;
	cpu_set_t cpus;

	spare = sched_getaffinity(0, sizeof(cpus), &cpus) ? 0 : (size_t)CPU_COUNT(&cpus) - 1;
	while (count < HELPERS_MAX && count < spare && count < finds->count / FILES_PER_HELPER &&
	       !npf_thread_start(&helpers[count], date_some, &dating))
		count++;
	date_some(&dating);
	for (size_t i = 0; i < count; i++)
		pthread_join(helpers[i], NULL);
	/* Together they may have run out of descriptors, which would put a good file last. */
	for (size_t i = 0; count && i < finds->count; i++) {
		if (finds->all[i].start_ns == INT64_MAX)
			finds->all[i].start_ns = start_of(finds->all[i].path);
	}
}

static int by_start(const void *left, const void *right)
{
	const struct npf_found *a = left, *b = right;

	if (a->start_ns != b->start_ns)
		return a->start_ns < b->start_ns ? -1 : 1;
	return strcmp(a->path, b->path);
}

static int report(struct npf_finds *finds, npf_path_fn *fn, void *context)
{
	int ret = 0;

	if (finds->count > 1) {
		date_all(finds);
		qsort(finds->all, finds->count, sizeof(*finds->all), by_start);
	}
	for (size_t i = 0; i < finds->count && !ret; i++)
		ret = fn(context, finds->all[i].path);
	return ret;
}

static const char *identity(const struct npf_found *found)
{
	return found->real ? found->real : found->path;
}

static bool is_alias(const struct npf_found *found)
{
	return strcmp(basename(found->path), basename(identity(found)));
}

/* A file's own name comes first, since a recorder may turn a link such as `latest` elsewhere. */
static int by_identity(const void *left, const void *right)
{
	const struct npf_found *a = left, *b = right;
	int order = strcmp(identity(a), identity(b));

	order = order ? order : is_alias(a) - is_alias(b);
	return order ? order : strcmp(a->path, b->path);
}

/*
 * A pattern may match both a file and its folder, and a link may lead to either. Inode numbers
 * would not do: some network and FUSE file systems repeat them.
 */
static void drop_repeats(struct npf_finds *finds)
{
	size_t kept = 1;

	for (size_t i = 0; i < finds->count; i++)
		finds->all[i].real = realpath(finds->all[i].path, NULL);
	qsort(finds->all, finds->count, sizeof(*finds->all), by_identity);
	for (size_t i = 1; i < finds->count; i++) {
		if (strcmp(identity(&finds->all[kept - 1]), identity(&finds->all[i]))) {
			finds->all[kept++] = finds->all[i];
		} else {
			free(finds->all[i].path);
			free(finds->all[i].real);
		}
	}
	finds->count = kept;
}

int npf_archive_list(const char *name, npf_path_fn *fn, void *context, struct npf_diag *diag)
{
	struct npf_finds finds = { 0 };
	struct stat file;
	int err = stat(name, &file) ? errno : 0, ret;

	if (!err && !S_ISDIR(file.st_mode))
		return fn(context, name);
	if (err && !strpbrk(name, "*?["))
		return npf_fail(diag, -err, 0, "%s", strerror(err));
	ret = npf_find(&finds, name, diag);
	if (!ret && finds.count) {
		drop_repeats(&finds);
		ret = report(&finds, fn, context);
	} else if (!ret) {
		ret = npf_fail(diag, -ENOENT, 0, err ? "no file matches" : "no file is there");
	}
	npf_finds_free(&finds);
	return ret;
}
