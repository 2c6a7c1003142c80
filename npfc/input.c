// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "npfc/input.h"

#include "npfc/archive/ahead.h"
#include "npfc/archive/window.h"
#include "npfc/guard.h"
#include "npfc/live/capture.h"
#include "npfc/message.h"
#include "npfc/stop.h"
#include "npfc/textfile.h"
#include "npfc/util.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define LIST_MAX (64u << 20)

/* Returns 1 if there is no memory. */
static int add_path(void *context, const char *path)
{
	struct input_list *list = context;
	struct word_list *paths = &list->paths;

	if (paths->count == list->room) {
		const char **words = reallocarray(paths->words, 2 * list->room + 1, sizeof(char *));

		if (!words)
			return 1;
		paths->words = words;
		list->room = 2 * list->room + 1;
	}
	paths->words[paths->count] = strdup(path);
	return !paths->words[paths->count++];
}

/* The whole list is read at once, so that no output can overwrite a later entry. */
static int read_list_file(struct input_list *list, const char *path)
{
	char *text = guard_input(path) ? NULL : textfile_read(path, LIST_MAX), *rest;
	int err = 0;

	if (!text)
		return -1;
	for (char *line = strtok_r(text, "\n", &rest); line && !err;
	     line = strtok_r(NULL, "\n", &rest)) {
		if (line[strspn(line, " \t")])
			err = add_path(list, line);
	}
	free(text);
	if (err)
		return fail_memory();
	return list->paths.count ? 0 : fail("%s names no capture", input_name(path));
}

/* Such as the file of `npfc -r . > log`, which the shell has just made. */
static bool is_new_stream(const char *path)
{
	struct stat file, stream;

	for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
		if (!fstat(fd, &stream) && S_ISREG(stream.st_mode) &&
		    (!stream.st_size || fd == STDERR_FILENO) && !stat(path, &file) &&
		    file.st_dev == stream.st_dev && file.st_ino == stream.st_ino)
			return true;
	}
	return false;
}

static int add_found(void *list, const char *path)
{
	/* A file of this name is not standard input. */
	return is_new_stream(path) ? 0 : add_path(list, is_dash(path) ? "./-" : path);
}

/* A plain name is added as it is, and any fault of its file shows when its turn comes. */
static int add_name(struct input_list *list, const char *name)
{
	struct npf_diag diag = { .size = sizeof(diag) };
	size_t before = list->paths.count;
	struct stat file;
	int ret;

	if (is_dash(name) || (stat(name, &file) ? !strpbrk(name, "*?[") : !S_ISDIR(file.st_mode)))
		return add_path(list, name) ? fail_memory() : 0;
	ret = npf_archive_list(name, add_found, list, &diag);
	if (ret)
		return ret > 0 ? fail_memory() : fail("%s: %s", name, diag.message);
	return list->paths.count > before ? 0 : fail("%s: no file is there but an output", name);
}

int input_check(const struct options *options)
{
	if (options->inputs.count || options->input_list || options->interfaces.count)
		return 0;
	return fail("nothing to read; give -r FILE or -i IFACE, or see 'npfc --help'");
}

int input_list_read(struct input_list *list, const struct options *options)
{
	*list = (struct input_list){ .opts = { .size = sizeof(list->opts),
					       .flags = NPF_READ_MAP } };
	if (window_read(options, &list->opts))
		return -1;
	if (options->input_list && options->inputs.count)
		return fail("-r and -V cannot be used together");
	if (options->input_list && read_list_file(list, options->input_list))
		return -1;
	for (size_t i = 0; i < options->inputs.count; i++) {
		if (add_name(list, options->inputs.words[i]))
			return -1;
	}
	/* A regular file never waits. This only lets a signal end a long search for the window. */
	list->opts.wait_ms = 1;
	if (list->paths.count > 1 && !options->no_skip)
		list->opts.flags |= NPF_READ_SKIP;
	list->names_skipped = options->verbose;

	for (size_t i = 0; i < list->paths.count; i++) {
		if (guard_input(list->paths.words[i]))
			return -1;
	}
	return 0;
}

void input_list_free(struct input_list *list)
{
	ahead_stop(list->ahead);
	if (list->skipped) {
		fflush(stdout);
		note("skipped %zu of %zu files that seem to be outside the time window; --no-skip searches all",
		     list->skipped, list->paths.count);
	}
	while (list->paths.count)
		free((char *)list->paths.words[--list->paths.count]);
	free(list->paths.words);
}

static int open_reader(struct input *input, struct npf_reader_opts opts)
{
	struct npf_diag diag = { .size = sizeof(diag) };
	struct stat file;

	if (fstat(input->fd, &file))
		return fail_errno(input->name);
	if (guard_check_input(input->name, &file))
		return -1;
	if (S_ISDIR(file.st_mode))
		return fail("%s: is a folder, not a capture", input->name);
	if (S_ISCHR(file.st_mode) && isatty(input->fd))
		return fail("%s: is a terminal, not a capture", input->name);

	if (!S_ISREG(file.st_mode)) {
		stop_ends_input(input->fd);
		opts.wait_ms = 0;
		/* Its writer would get SIGPIPE. */
		opts.flags &= ~(uint64_t)NPF_READ_SKIP;
	}
	if (npf_reader_open(input->fd, &opts, &input->reader, &diag)) {
		input->reader = NULL;
		return input_fail(input, &diag);
	}
	return 0;
}

int input_open(struct input *input, struct input_list *list, size_t index)
{
	const char *path = list->paths.words[index];
	struct stat file;
	int err;

	*input = (struct input){ .name = input_name(path), .list = list, .fd = -1 };
	if (list->ahead && ahead_take(list->ahead, input, &file)) {
		err = guard_check_input(input->name, &file);
	} else {
		input->fd =
			is_dash(path) ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
		if (input->fd < 0)
			return stop_requested ? -1 : fail_errno(path);
		err = open_reader(input, list->opts);
	}
	if (err)
		input_close(input);
	return err;
}

int input_fail(struct input *input, const struct npf_diag *diag)
{
	input->failed = true;
	if (input->capture)
		return capture_fail(input->capture, diag);
	return stop_requested ? -1 : fail("%s: %s", input->name, diag->message);
}

bool input_was_skipped(const struct npf_reader *reader)
{
	struct npf_reader_info info = { .size = sizeof(info) };

	return reader && !npf_reader_get(reader, &info) && info.skipped;
}

void input_close(struct input *input)
{
	stop_ends_input(-1);
	if (input->list && (input->skipped || input_was_skipped(input->reader))) {
		input->list->skipped++;
		if (input->list->names_skipped)
			note("%s: skipped", input->name);
	}
	if (input->reader)
		npf_reader_close(input->reader);
	if (input->ahead)
		ahead_release(input->ahead);
	if (input->fd > STDIN_FILENO)
		close(input->fd);
	*input = (struct input){ .fd = -1 };
}
