// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "npfc/commands.h"
#include "npfc/create.h"
#include "npfc/expression.h"
#include "npfc/guard.h"
#include "npfc/input.h"
#include "npfc/message.h"
#include "npfc/util.h"

#include <stdlib.h>
#include <unistd.h>

/* What -d, -dd and -ddd stand for. */
static const char *const dump_forms[] = { "cbpf", "cbpf-c", "cbpf-decimal" };

static int compile_for_capture(struct expression *expression, struct input_list *inputs)
{
	struct input input;
	int err;

	if (input_open(&input, inputs, 0))
		return -1;
	err = expression_compile(expression, input.reader);
	input_close(&input);
	return err;
}

static int emit(const struct expression *expression, FILE *out)
{
	struct npf_diag diag = { .size = sizeof(diag) };
	const struct options *options = expression->options;
	const char *form = options->dumps ? dump_forms[options->dumps - 1] : options->emit;
	int ret;

	if (form && (!strcmp(form, "ebpf") || !strcmp(form, "xdp")) && isatty(fileno(out)))
		return fail("an object file is not for a terminal; give -o FILE");
	ret = npf_filter_emit(expression->filter, expression->linktype, form ? form : "npf", out,
			      &diag);
	return ret < 0 ? fail("%s", diag.message) : 0;
}

static int save(const char *path, const char *bytes, size_t size)
{
	int fd = create_file(path, false), err;
	FILE *file;

	if (fd < 0)
		return -1;
	file = fdopen(fd, "w");
	if (!file) {
		close(fd);
		return fail_memory();
	}
	err = fwrite(bytes, 1, size, file) == size ? 0 : fail_errno(path);
	return fclose(file) && !err ? fail_errno(path) : err;
}

/* By way of memory, so that a form that is refused does not cost what the file holds. */
static int emit_to_file(const struct expression *expression, const char *path)
{
	char *bytes = NULL;
	size_t size = 0;
	FILE *memory = open_memstream(&bytes, &size);
	int err;

	if (!memory)
		return fail_memory();
	err = emit(expression, memory);
	if (!err && (fflush(memory) || ferror(memory)))
		err = fail_memory();
	fclose(memory);
	if (!err)
		err = save(path, bytes, size);
	free(bytes);
	return err;
}

static int update(const struct expression *expression, const char *pin)
{
	struct npf_diag diag = { .size = sizeof(diag) };
	struct npf_ebpf *ebpf;
	int err = npf_ebpf_open(expression->filter, expression->linktype, pin, &ebpf, &diag);

	if (!err)
		err = npf_ebpf_update(ebpf, &diag);
	npf_ebpf_free(ebpf);
	return err ? fail("%s: %s", pin, diag.message) : 0;
}

static int compile_and_emit(struct expression *expression, struct input_list *inputs)
{
	const char *path = expression->options->output;
	bool to_file = path && !is_dash(path);
	int err;

	if (input_list_read(inputs, expression->options) || (!to_file && guard_stdout()))
		return -1;
	err = inputs->paths.count ? compile_for_capture(expression, inputs)
				  : expression_compile(expression, NULL);
	if (err)
		return err;
	if (expression->options->update)
		return update(expression, expression->options->update);
	return to_file ? emit_to_file(expression, path) : emit(expression, stdout);
}

int command_compile(const struct options *options)
{
	struct input_list inputs = { 0 };
	struct expression expression;
	int err;

	if (options->inputs.count > 1)
		return fail("-r is given twice");
	if (options->dumps > ARRAY_SIZE(dump_forms))
		return fail("there are -d, -dd and -ddd, and no more");
	if (options->dumps && options->emit)
		return fail("-d and --emit cannot be used together");
	if (options->update && (options->dumps || options->emit || options->output))
		return fail("--update writes nothing, so it takes no -d, --emit or -o");
	err = expression_read(&expression, options);
	if (!err)
		err = compile_and_emit(&expression, &inputs);
	input_list_free(&inputs);
	expression_free(&expression);
	return err;
}
