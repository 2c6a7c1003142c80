// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * The folder itself remembers which names are taken, so that memory does not grow with the
 * capture. Streams of one name have the same addresses, and so the same worker.
 */
#include "npfc/stream/folder.h"

#include "npfc/create.h"
#include "npfc/lines.h"
#include "npfc/message.h"
#include "npfc/stream/sink.h"
#include "rows/address.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define PORT "[0-9][0-9][0-9][0-9][0-9]"
#define ANY_STREAM "[0-9a-f:]*." PORT "-[0-9a-f:]*." PORT "*"
#define OPEN_FLAGS (O_WRONLY | O_APPEND | O_NOFOLLOW | O_CLOEXEC)
#define DESCRIPTORS_MAX 8192
/* For the next capture, and for what the C library opens. */
#define DESCRIPTORS_SPARE 8

static int check_unused(const char *path)
{
	DIR *list = opendir(path);
	const struct dirent *entry;
	int err = 0;

	if (!list)
		return fail_errno(path);
	while (!err && (entry = readdir(list))) {
		if (!fnmatch(ANY_STREAM, entry->d_name, 0))
			err = fail(
				"%s: holds streams already, such as %s; remove them, or give another folder",
				path, entry->d_name);
	}
	closedir(list);
	return err;
}

static int descriptor_limit(void)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	return limit.rlim_cur < DESCRIPTORS_MAX ? (int)limit.rlim_cur : DESCRIPTORS_MAX;
}

int folder_open(struct folder *folder, const char *path, uint32_t workers)
{
	int fd = create_folder(path);

	if (fd < 0)
		return -1;
	*folder =
		(struct folder){ path, fd, descriptor_limit() - DESCRIPTORS_SPARE - (int)workers };
	return check_unused(path);
}

void folder_close(struct folder *folder)
{
	if (folder->path)
		close(folder->fd);
}

static char *put_end(char *at, uint8_t version, const uint8_t *address, uint16_t port)
{
	if (version == 6)
		at = put_text(put_ipv6(at, address), ".");
	for (int i = 0; version != 6 && i < 4; i++)
		at = put_text(put_padded(at, address[i], 3), ".");
	return put_padded(at, port, 5);
}

void file_name(const struct file *file, const struct npf_stream *stream, char name[STREAM_NAME_MAX])
{
	struct npf_stream_info info = { .size = sizeof(info) };
	char *at;

	npf_stream_get(stream, &info);
	at = put_text(put_end(name, info.version, info.src, info.sport), "-");
	at = put_end(at, info.version, info.dst, info.dport);
	if (info.vlans[0])
		at = put_decimal(put_text(at, "--"), info.vlans[0]);
	if (file->copy)
		at = put_decimal(put_text(at, "c"), file->copy);
	*at = '\0';
}

static int fail_file(const struct folder *folder, const struct file *file,
		     const struct npf_stream *stream)
{
	char name[STREAM_NAME_MAX];
	int cause = errno;

	file_name(file, stream, name);
	return fail("%s/%s: %s", folder->path, name, strerror(cause));
}

static bool is_taken(const struct folder *folder, uint64_t copy, const struct npf_stream *stream)
{
	char name[STREAM_NAME_MAX];
	struct stat status;

	file_name(&(struct file){ .copy = copy }, stream, name);
	return !fstatat(folder->fd, name, &status, AT_SYMLINK_NOFOLLOW);
}

/* Trying each in turn would take quadratic time where one pair of ports is used over and over. */
static uint64_t next_free(const struct folder *folder, uint64_t taken,
			  const struct npf_stream *stream)
{
	uint64_t step = 1;

	for (; is_taken(folder, taken + step, stream); step *= 2)
		taken += step;
	while (step /= 2) {
		if (is_taken(folder, taken + step, stream))
			taken += step;
	}
	return taken + 1;
}

static int open_file(const struct folder *folder, struct file *file,
		     const struct npf_stream *stream, int flags)
{
	char name[STREAM_NAME_MAX];
	int fd;

	file_name(file, stream, name);
	fd = openat(folder->fd, name, OPEN_FLAGS | flags, 0666);
	if (fd < 0)
		return -1;
	file->fd = fd;
	return 0;
}

static int rest(const struct folder *folder, struct file *file, const struct npf_stream *stream,
		bool last)
{
	int fd = file->fd;

	if (!fd || (!last && fd < folder->keep_below))
		return 0;
	file->fd = 0;
	return close(fd) ? fail_file(folder, file, stream) : 0;
}

int file_create(const struct folder *folder, struct file *file, const struct npf_stream *stream)
{
	while (open_file(folder, file, stream, O_CREAT | O_EXCL)) {
		if (errno != EEXIST)
			return fail_file(folder, file, stream);
		file->copy = next_free(folder, file->copy, stream);
	}
	file->exists = true;
	return rest(folder, file, stream, false);
}

int file_append(const struct folder *folder, struct file *file, const struct npf_stream *stream,
		const void *data, size_t size, bool last)
{
	if (size &&
	    ((!file->fd && open_file(folder, file, stream, 0)) || write_all(file->fd, data, size)))
		return fail_file(folder, file, stream);
	return rest(folder, file, stream, last);
}
