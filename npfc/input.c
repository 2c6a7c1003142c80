// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "npfc/input.h"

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

static size_t count_lines(const char *text)
{
	size_t lines = 1;

	for (; *text; text++)
		lines += *text == '\n';
	return lines;
}

/* The whole list is read at once, so that no output can overwrite a later entry. */
static int read_list_file(struct input_list *list, const char *path)
{
	char *rest;

	list->text = guard_input(path) ? NULL : textfile_read(path, LIST_MAX);
	if (!list->text)
		return -1;
	list->paths.words = calloc(count_lines(list->text), sizeof(char *));
	if (!list->paths.words)
		return fail_memory();

	for (char *line = strtok_r(list->text, "\n", &rest); line;
	     line = strtok_r(NULL, "\n", &rest)) {
		if (line[strspn(line, " \t")])
			list->paths.words[list->paths.count++] = line;
	}
	return list->paths.count ? 0 : fail("%s names no capture", input_name(path));
}

int input_check(const struct options *options)
{
	if (options->inputs.count || options->input_list || options->interfaces.count)
		return 0;
	return fail("nothing to read; give -r FILE or -i IFACE, or see 'npfc --help'");
}

int input_list_read(struct input_list *list, const struct options *options)
{
	*list = (struct input_list){ 0 };
	if (!options->input_list)
		list->paths = options->inputs;
	else if (options->inputs.count)
		return fail("-r and -V cannot be used together");
	else if (read_list_file(list, options->input_list))
		return -1;

	for (size_t i = 0; i < list->paths.count; i++) {
		if (guard_input(list->paths.words[i]))
			return -1;
	}
	return 0;
}

void input_list_free(struct input_list *list)
{
	if (list->text)
		free(list->paths.words);
	free(list->text);
}

static int open_reader(struct input *input)
{
	struct npf_reader_opts opts = { .size = sizeof(opts), .flags = NPF_READ_MAP };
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

	if (!S_ISREG(file.st_mode))
		stop_ends_input(input->fd);
	if (npf_reader_open(input->fd, &opts, &input->reader, &diag)) {
		input->reader = NULL;
		return input_fail(input, &diag);
	}
	return 0;
}

int input_open(struct input *input, const char *path)
{
	*input = (struct input){ .name = input_name(path) };
	input->fd = is_dash(path) ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (input->fd < 0)
		return stop_requested ? -1 : fail_errno(path);
	if (open_reader(input)) {
		input_close(input);
		return -1;
	}
	return 0;
}

int input_fail(struct input *input, const struct npf_diag *diag)
{
	input->failed = true;
	if (input->capture)
		return capture_fail(input->capture, diag);
	return stop_requested ? -1 : fail("%s: %s", input->name, diag->message);
}

void input_close(struct input *input)
{
	stop_ends_input(-1);
	if (input->reader)
		npf_reader_close(input->reader);
	if (input->fd != STDIN_FILENO)
		close(input->fd);
}
