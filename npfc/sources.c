// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "npfc/sources.h"

#include "npfc/guard.h"
#include "npfc/message.h"
#include "npfc/util.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* The most of a pipe that is kept for a second reading. */
#define KEPT_MAX (256 << 20)

struct source {
	char *set; /* NULL for the rule file or BPF program */
	bool bpf;
	const char *path;
	int fd; /* -1 unless it is kept */
	off_t origin;
};

static int add(struct sources *sources, char *set, const char *path)
{
	struct source *source = &sources->all[sources->count++];

	*source = (struct source){ .set = set, .path = path, .fd = -1 };
	for (const struct source *other = sources->all; set && other < source; other++) {
		if (!strcmp(other->set, set))
			return fail("--set %s is given twice; a set takes one list", set);
	}
	return guard_input(path);
}

int sources_find(struct sources *sources, const struct options *options)
{
	*sources = (struct sources){ calloc(options->sets.count + 1, sizeof(struct source)), 0,
				     NULL, false };
	if (!sources->all)
		return fail_memory();
	for (size_t i = 0; i < options->sets.count; i++) {
		const char *word = options->sets.words[i], *equals = strchr(word, '=');
		char *set;

		if (!equals || equals == word || !equals[1])
			return fail("--set takes NAME=FILE, not '%s'", word);
		set = strndup(word, (size_t)(equals - word));
		if (!set)
			return fail_memory();
		if (add(sources, set, equals + 1))
			return -1;
	}
	if (options->bpf) {
		int err = add(sources, NULL, options->bpf);

		sources->all[sources->count - 1].bpf = true;
		return err;
	}
	return options->rules ? add(sources, NULL, options->rules) : 0;
}

static int copy_all(int from, int to)
{
	char block[1 << 16];

	for (size_t total = 0; total <= KEPT_MAX;) {
		ssize_t size = read(from, block, sizeof(block));

		if (size <= 0)
			return size ? -errno : 0;
		if (write(to, block, (size_t)size) != size)
			return -ENOMEM;
		total += (size_t)size;
	}
	return -EFBIG;
}

/* A pipe can be read only once, so it is moved to memory. */
static int make_seekable(struct source *source)
{
	int pipe = source->fd, err;

	source->origin = lseek(pipe, 0, SEEK_CUR);
	if (source->origin >= 0)
		return 0;
	source->origin = 0;
	source->fd = memfd_create("npfc", MFD_CLOEXEC);
	err = source->fd < 0 ? -errno : copy_all(pipe, source->fd);
	close(pipe);
	return err;
}

static int open_source(struct source *source, bool keep)
{
	if (source->fd < 0) {
		int err;

		source->fd = is_dash(source->path)
				     ? dup(STDIN_FILENO)
				     : open(source->path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
		if (source->fd < 0)
			return -errno;
		err = keep ? make_seekable(source) : 0;
		if (err || !keep)
			return err;
	}
	return lseek(source->fd, source->origin, SEEK_SET) < 0 ? -errno : 0;
}

static int load(struct source *source, struct npf_filter *filter, bool keep, struct npf_diag *diag)
{
	int ret = open_source(source, keep);

	if (ret == -EFBIG)
		snprintf(
			diag->message, sizeof(diag->message),
			"longer than the limit of %d MiB for a pipe, when the capture has several interfaces; use a file",
			KEPT_MAX >> 20);
	else if (ret)
		snprintf(diag->message, sizeof(diag->message), "%s", strerror(-ret));
	else if (source->set)
		ret = npf_set_load(filter, source->set, source->fd, diag);
	else if (source->bpf)
		ret = npf_rule_load_bpf(filter, source->fd, NULL, NULL, diag);
	else
		ret = npf_rule_load(filter, source->fd, diag);
	if (!keep && source->fd >= 0) {
		close(source->fd);
		source->fd = -1;
	}
	return ret < 0 ? ret : 0;
}

int sources_load(struct sources *sources, struct npf_filter *filter, bool keep,
		 struct npf_diag *diag)
{
	for (struct source *source = sources->all; source < sources->all + sources->count;
	     source++) {
		int err;

		sources->current = input_name(source->path);
		sources->repeating = source->set && source->fd >= 0;
		err = load(source, filter, keep, diag);
		sources->repeating = false;
		if (err)
			return err;
	}
	sources->current = NULL;
	return 0;
}

bool sources_can_reread(const char *path)
{
	struct stat file;

	/* For one that has gone, opening it will say so. */
	return !is_dash(path) && (stat(path, &file) || S_ISREG(file.st_mode));
}

int sources_reload(struct sources *sources, struct npf_filter *filter, bool rules,
		   struct npf_diag *diag)
{
	int count = 0;

	for (size_t i = 0; i < sources->count; i++) {
		/* By name, since an editor may have replaced the file. */
		struct source source = sources->all[i];
		int err;

		if (source.set ? !sources_can_reread(source.path) : !rules)
			continue;
		source.fd = -1;
		sources->current = source.path;
		err = load(&source, filter, false, diag);
		if (err)
			return err;
		count++;
	}
	sources->current = NULL;
	return count;
}

void sources_free(struct sources *sources)
{
	for (size_t i = 0; i < sources->count; i++) {
		if (sources->all[i].fd >= 0)
			close(sources->all[i].fd);
		free(sources->all[i].set);
	}
	free(sources->all);
}
