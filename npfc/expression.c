// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "npfc/expression.h"

#include "npfc/caret.h"
#include "npfc/guard.h"
#include "npfc/message.h"
#include "npfc/number.h"
#include "npfc/textfile.h"
#include "npfc/util.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

static char *join(const struct word_list *list)
{
	size_t size = 1;
	char *text, *end;

	for (size_t i = 0; i < list->count; i++)
		size += strlen(list->words[i]) + 1;
	text = calloc(size, 1);
	if (!text) {
		fail_memory();
		return NULL;
	}
	end = text;
	for (size_t i = 0; i < list->count; i++) {
		if (i)
			*end++ = ' ';
		end = stpcpy(end, list->words[i]);
	}
	return text;
}

static char *read_file(const char *path)
{
	char *text = textfile_read(path, NPF_EXPRESSION_MAX);
	char *end;

	if (!text)
		return NULL;

	/* Spaces in place of comments keep every line and column where the editor shows it. */
	for (char *at = strchr(text, '#'); at; at = strchr(at, '#'))
		memset(at, ' ', strcspn(at, "\n"));

	/* An unfinished expression is best shown on its last line, not on an empty one below. */
	end = text + strlen(text);
	while (end > text && isspace((unsigned char)end[-1]))
		*--end = '\0';
	if (!*text)
		warning("%s holds no expression, so every packet matches", input_name(path));
	return text;
}

int expression_read(struct expression *expression, const struct options *options)
{
	const char *file = options->expression_file;
	const char *giver = file	     ? "-F gives the expression"
			    : options->rules ? "--rules gives the filter"
			    : options->bpf   ? "--bpf gives the filter"
					     : NULL;

	*expression = (struct expression){ .options = options, .linktype = NPF_LINK_ETHERNET };
	if (options->linktype && parse_linktype(options->linktype, &expression->linktype))
		return -1;
	if (file && options->rules)
		return fail("-F and --rules cannot be used together");
	if (options->bpf && (file || options->rules))
		return fail("%s and --bpf cannot be used together", file ? "-F" : "--rules");
	/* An empty word is what a script passes when it has no expression. */
	for (size_t i = 0; giver && i < options->expression.count; i++) {
		if (*options->expression.words[i])
			return fail("%s, so '%s' cannot be part of it", giver,
				    options->expression.words[i]);
	}
	if (sources_find(&expression->sources, options))
		return -1;
	if (options->rules || options->bpf)
		return 0;
	if (file && guard_input(file))
		return -1;
	expression->text = file ? read_file(file) : join(&options->expression);
	return expression->text ? 0 : -1;
}

static void warn(void *context, const char *message)
{
	const struct sources *sources = context;

	if (!sources->current)
		warning("%s", message);
	else if (!sources->repeating)
		warning("%s: %s", sources->current, message);
}

/* With `keep`, another link type can be tried if this one fails. */
static int compile_for(struct expression *expression, uint32_t linktype, bool keep,
		       struct npf_diag *diag)
{
	struct npf_compile_opts opts = {
		.size = sizeof(opts),
		.linktype = linktype,
		.flags = NPF_FILTER_LINKTYPE | (expression->options->deep ? NPF_FILTER_DEEP : 0) |
			 (expression->options->no_tunnels ? NPF_FILTER_NO_TUNNELS : 0),
		.engine = expression->options->engine,
		.warn = warn,
		.warn_context = &expression->sources,
	};
	struct npf_filter *filter;
	int err = npf_filter_new(&opts, &filter, diag);

	expression->linktype = linktype;
	if (err)
		return err;
	err = sources_load(&expression->sources, filter, keep, diag);
	if (!err && expression->text)
		err = npf_rule_add(filter, expression->text, NULL, NULL, diag);
	if (err)
		npf_filter_free(filter);
	else
		expression->filter = filter;
	return err;
}

/* Only a failure that is not about the link type replaces what `diag` says of the first. */
static int compile_for_others(struct expression *expression, const struct npf_reader *reader,
			      struct npf_diag *diag)
{
	/* A capture may declare thousands of interfaces, of a few types. */
	bool tried[UINT16_MAX + 1] = { false };
	int linktype;

	tried[(uint16_t)expression->linktype] = true;
	for (uint32_t i = 1; (linktype = npf_reader_linktype(reader, i)) >= 0; i++) {
		struct npf_diag other = { .size = sizeof(other) };
		int err;

		if (tried[(uint16_t)linktype])
			continue;
		tried[(uint16_t)linktype] = true;
		err = compile_for(expression, (uint32_t)linktype, true, &other);
		if (err != -EPROTONOSUPPORT) {
			*diag = other;
			return err;
		}
	}
	return -EPROTONOSUPPORT;
}

/* Of `-r *.pcap`, the shell makes one input and an expression of the other names. */
static void hint_at_quotes(const struct options *options)
{
	const struct word_list *words = &options->expression;
	struct stat file;

	if (options->inputs.count && words->count && !stat(words->words[0], &file) &&
	    S_ISREG(file.st_mode))
		note("%s is a file; to read several, give -r a folder, or a pattern in quotes",
		     words->words[0]);
}

int expression_compile(struct expression *expression, const struct npf_reader *reader)
{
	const struct options *options = expression->options;
	const char *file = options->expression_file;
	struct npf_diag diag = { .size = sizeof(diag) };
	int first = reader ? npf_reader_linktype(reader, 0) : -ENOENT;
	int err;

	if (first >= 0 && options->linktype &&
	    (uint32_t)(first & ~NPF_LINK_BIG_ENDIAN) != expression->linktype) {
		const char *name = npf_link_name((uint32_t)first);

		warning("-y %s is ignored: the capture's link type is %s", options->linktype,
			name ? name : "another");
	}

	err = compile_for(expression, first >= 0 ? (uint32_t)first : expression->linktype,
			  reader && npf_reader_linktype(reader, 1) >= 0, &diag);
	if (err == -EPROTONOSUPPORT && reader)
		err = compile_for_others(expression, reader, &diag);
	if (err && expression->sources.current)
		return caret_fail(expression->sources.current, NULL, &diag);
	if (!err)
		return 0;
	caret_fail(file ? input_name(file) : NULL, expression->text, &diag);
	hint_at_quotes(options);
	return -1;
}

bool expression_keeps_all(const struct expression *expression)
{
	const struct options *options = expression->options;
	const char *text = expression->text;

	/* A reload may give an empty file an expression. */
	if (options->expression_file && options->interfaces.count)
		return false;
	return text && !text[strspn(text, " \t\n")];
}

static int remove_rules(struct npf_filter *filter)
{
	int count = npf_rule_list(filter, NULL, 0), err = 0;
	npf_rule_t *handles = count < 0 ? NULL : calloc((size_t)count + 1, sizeof(*handles));

	if (!handles || npf_rule_list(filter, handles, (size_t)count) != count)
		err = -ENOMEM;
	for (int i = 0; i < count && !err; i++)
		err = npf_rule_remove(filter, handles[i]);
	free(handles);
	return err ? fail("cannot remove the old rules: %s", strerror(-err)) : 0;
}

static int reload_text(struct npf_filter *filter, const char *path)
{
	struct npf_diag diag = { .size = sizeof(diag) };
	char *text = read_file(path);
	int err = text ? 0 : -1;

	if (text && npf_rule_add(filter, text, NULL, NULL, &diag))
		err = caret_fail(path, text, &diag);
	free(text);
	return err;
}

int expression_reload(struct expression *expression)
{
	const struct options *options = expression->options;
	const char *file = options->expression_file;
	const char *giver = file ? file : options->rules ? options->rules : options->bpf;
	struct npf_diag diag = { .size = sizeof(diag) };
	bool anew = giver && sources_can_reread(giver);
	int count;

	npf_filter_begin(expression->filter);
	if (anew && remove_rules(expression->filter))
		return -1;
	count = sources_reload(&expression->sources, expression->filter, anew, &diag);
	if (count < 0) {
		caret_fail(expression->sources.current, NULL, &diag);
		expression->sources.current = NULL;
		return -1;
	}
	if (anew && file)
		return reload_text(expression->filter, file) ? -1 : 1;
	return count > 0;
}

int expression_settle(struct expression *expression, int outcome)
{
	int err = outcome < 0 ? npf_filter_abort(expression->filter)
			      : npf_filter_commit(expression->filter);

	return err && outcome >= 0 ? fail("cannot change the filter: %s", strerror(-err)) : outcome;
}

void expression_free(struct expression *expression)
{
	if (expression->filter)
		npf_filter_free(expression->filter);
	sources_free(&expression->sources);
	free(expression->text);
}
