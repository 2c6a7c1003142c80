// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Packets gather in memory, and a file is open only while it takes its share. So two descriptors
 * serve any number of rules, and an open(2) serves many packets.
 */
#include "npfc/split.h"

#include "npfc/create.h"
#include "npfc/guard.h"
#include "npfc/message.h"

#include <npf/private/hold.h>

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PART_HELD_MAX (256u << 10)
#define ALL_HELD_MAX (32u << 20)
#define FAILURES_MAX 10

/* O_NONBLOCK keeps a FIFO that has taken a file's place from stopping the run. */
#define OPEN_FLAGS (O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC | O_NOCTTY)

struct part {
	struct npf_writer *writer; /* NULL for a drop rule, and after a failure */
	char *path;
	const char *name; /* its end */
	uint64_t written;
	ino_t inode;
};

static uint64_t held(const struct part *part)
{
	return part->writer ? npf_writer_size(part->writer) - part->written : 0;
}

static int check_kind(const struct part *part, const struct stat *file)
{
	if (S_ISLNK(file->st_mode) || (S_ISREG(file->st_mode) && file->st_nlink > 1))
		return fail(
			"%s: not written, because it is a link, which may lead out of the folder",
			part->path);
	if (!S_ISREG(file->st_mode))
		return fail("%s: not written, because it is not a regular file", part->path);
	return 0;
}

static int name_part(const struct split *split, struct part *part, const struct rule *rule)
{
	const char *folder = split->options->split;
	const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
	struct stat file;

	if (asprintf(&part->path, "%s%s%s.pcap", folder, slash, rule->name) < 0) {
		part->path = NULL;
		return fail_memory();
	}
	part->name = part->path + strlen(folder) + strlen(slash);
	if (!fstatat(split->folder, part->name, &file, AT_SYMLINK_NOFOLLOW))
		return guard_check_output(part->path, &file, false) ? -1 : check_kind(part, &file);
	return errno == ENOENT ? 0 : fail_errno(part->path);
}

/* Empty a file that is opened for the first time. Later, see that it is still the same. */
static int claim(struct part *part, int fd)
{
	struct stat file;

	if (fstat(fd, &file))
		return fail_errno(part->path);
	if (part->written) {
		if (file.st_ino == part->inode && (uint64_t)file.st_size == part->written)
			return 0;
		return fail("%s: another program has changed it", part->path);
	}
	/* An empty file has nothing to lose, and a new one may have a deleted file's inode. */
	if ((file.st_size && guard_check_output(part->path, &file, false)) ||
	    check_kind(part, &file))
		return -1;
	if (file.st_size && ftruncate(fd, 0))
		return fail_errno(part->path);
	part->inode = file.st_ino;
	return guard_output(&file);
}

static int drain(struct split *split, struct part *part)
{
	struct npf_diag diag = { .size = sizeof(diag) };
	uint64_t size = held(part);
	int fd, err;

	if (!size)
		return 0;
	fd = openat(split->folder, part->name, OPEN_FLAGS | (part->written ? 0 : O_CREAT), 0666);
	err = fd < 0 ? fail_errno(part->path) : claim(part, fd);
	if (!err && npf_writer_drain(part->writer, fd, &diag))
		err = fail("%s: %s", part->path, diag.message);
	if (fd >= 0 && close(fd) && !err)
		err = fail_errno(part->path);

	split->held -= size;
	part->written += size;
	if (err) {
		npf_writer_close(part->writer, NULL);
		part->writer = NULL;
		split->failures++;
	}
	return err;
}

/* One bad file must not cost the others their packets, nor a full disk give endless messages. */
int split_flush(struct split *split)
{
	for (uint32_t i = 0; i < split->count && split->failures < FAILURES_MAX; i++)
		drain(split, &split->parts[i]);
	return split->failures ? -1 : 0;
}

static int start_part(struct split *split, struct part *part)
{
	struct npf_diag diag = { .size = sizeof(diag) };
	struct npf_writer_opts opts = {
		.size = sizeof(opts),
		.flags = NPF_WRITE_HOLD | (split->options->nano ? NPF_WRITE_NANO : 0),
		.snaplen = (uint32_t)split->options->snaplen,
	};

	if (npf_writer_open(-1, split->like, &opts, &part->writer, &diag))
		return fail("%s: %s", part->path, diag.message);
	split->held += held(part);
	return drain(split, part);
}

static bool lacks_file(const struct split *split, uint32_t index)
{
	const struct rule *rule = &split->rules->all[index];

	return rule->handle && !rule->drops && !split->parts[index].written;
}

static void free_part(struct split *split, struct part *part)
{
	split->held -= held(part);
	npf_writer_close(part->writer, NULL);
	free(part->path);
	*part = (struct part){ 0 };
}

int split_update(struct split *split)
{
	const struct rules *rules = split->rules;
	struct part *parts = reallocarray(split->parts, rules->count + 1, sizeof(*parts));
	int err = 0;

	if (!parts)
		return fail_memory();
	split->parts = parts;
	while (split->count < rules->count)
		parts[split->count++] = (struct part){ 0 };

	/* All names are checked before any file is emptied. */
	for (uint32_t i = 0; i < rules->count && !err; i++)
		err = lacks_file(split, i) ? name_part(split, &parts[i], &rules->all[i]) : 0;
	for (uint32_t i = 0; i < rules->count && !err; i++)
		err = lacks_file(split, i) ? start_part(split, &parts[i]) : 0;
	return err;
}

uint32_t split_undo(struct split *split, uint32_t count)
{
	for (uint32_t i = 0; i < split->count; i++) {
		if (!split->parts[i].writer)
			free_part(split, &split->parts[i]);
	}
	while (split->count > count && !split->parts[split->count - 1].writer)
		split->count--;
	split->failures = 0;
	return split->count > count ? split->count : count;
}

int split_open(struct split *split, const struct options *options, const struct rules *rules,
	       const struct npf_reader *reader)
{
	*split = (struct split){ .options = options, .rules = rules, .like = reader };
	split->folder = create_folder(options->split);
	return split->folder < 0 ? -1 : split_update(split);
}

static int copy(struct split *split, const struct rule_hit *hit, struct input *input)
{
	struct part *part = &split->parts[hit->index];
	uint64_t before = held(part);
	struct npf_diag diag;
	int err;

	diag.size = sizeof(diag);
	err = npf_writer_copy(part->writer, input->reader, hit->packets,
			      split->rules->all[hit->index].snaplen, &diag);
	split->held += held(part) - before;
	/* Nothing is written here, so this is an input that has shrunk under its mapping. */
	if (err == -EIO) {
		input_fail(input, &diag);
		return 0;
	}
	if (err)
		return fail("cannot copy %s to %s: %s (%s)", input->name, part->path, diag.message,
			    "--split writes the format of the first input, and --nano nanoseconds");
	if (split->held > ALL_HELD_MAX)
		return split_flush(split);
	return split->options->flush_batches || held(part) > PART_HELD_MAX ? drain(split, part) : 0;
}

int split_write(struct split *split, struct input *input)
{
	const struct rules *rules = split->rules;

	for (uint32_t i = 0; i < rules->hit_count && !input->failed; i++) {
		const struct rule_hit *hit = &rules->hits[i];

		if (!rules->all[hit->index].drops && copy(split, hit, input))
			return -1;
	}
	return 0;
}

int split_close(struct split *split)
{
	int err;

	if (!split->options || split->folder < 0)
		return 0;
	err = split_flush(split);
	for (uint32_t i = 0; i < split->count; i++)
		free_part(split, &split->parts[i]);
	free(split->parts);
	close(split->folder);
	*split = (struct split){ 0 };
	return err;
}
