// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * getopt_long() is not used because it takes `-len < 5` for options, lets the last of two -w win,
 * and accepts abbreviations that a later option would break.
 */
#include "npfc/options.h"

#include "npfc/message.h"
#include "npfc/option_table.h"
#include "npfc/util.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static char help_buffer[16 << 10];

struct parser {
	struct options *options;
	enum command_bit command;
	const char *command_name;
	char **next;
	const char *needs_interface; /* such an option, if one was given */
	bool seen[OPTION_SPECS_MAX];
};

static bool spelled(const char *name, const char *text, size_t length)
{
	return name && strlen(name) == length && !memcmp(name, text, length);
}

/* Whether a word is arithmetic, such as `-1`, `-len < 5` or `-wlan[0] = 1`, and not an option. */
static bool is_negation(const char *word)
{
	const char *operand = word + strspn(word, "-");
	size_t length = strspn(operand, "abcdefghijklmnopqrstuvwxyz0123456789");
	const char *after = operand + length + strspn(operand + length, " \t");
	bool compares = strpbrk(operand, "<=>");

	if (!*operand || *operand == '(' || isdigit((unsigned char)*operand) ||
	    isspace((unsigned char)*operand))
		return true;
	if (spelled("len", operand, length) || spelled("length", operand, length))
		return true;
	if (*after == '[')
		return compares || word[strlen(word) - 1] == ']';
	/* The language's named constants: tcp-syn, icmptype and so on. */
	return compares && (!strncmp(operand, "tcp", 3) || !strncmp(operand, "icmp", 4));
}

static const struct option_spec *find(const struct parser *parser, const char *name, size_t length)
{
	unsigned int others = 0;

	for (const struct option_spec *spec = option_specs; spec->name; spec++) {
		if (!spelled(spec->name, name, length) && !spelled(spec->alias, name, length))
			continue;
		if (spec->commands & parser->command)
			return spec;
		others |= spec->commands;
	}
	/* Above all for `npfc -d`, which tcpdump's users type. */
	if (others == FOR_COMPILE)
		fail("%.*s is an option of 'npfc compile'", (int)length, name);
	else
		fail("unknown option %.*s; see 'npfc %s --help'", (int)length, name,
		     parser->command_name);
	return NULL;
}

static int parse_number(const struct option_spec *spec, const char *text, uint64_t *number)
{
	char *end;

	errno = 0;
	*number = strtoull(text, &end, 10);
	if (!isdigit((unsigned char)*text) || *end || errno || *number < spec->min ||
	    *number > spec->max)
		return fail("%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'",
			    spec->name, spec->min, spec->max, text);
	return 0;
}

static void append(struct word_list *list, const char *word)
{
	list->words[list->count++] = word;
}

/* `value` is what the option's own word holds, or NULL. */
static int apply(struct parser *parser, const struct option_spec *spec, const char *value)
{
	void *field = (char *)parser->options + spec->field;

	if (spec->commands & LIVE_ONLY)
		parser->needs_interface = spec->name;
	if (spec->kind == KIND_FLAG) {
		*(bool *)field = true;
		return value ? fail("%s takes no value", spec->name) : 0;
	}
	if (spec->kind == KIND_TALLY) {
		++*(uint64_t *)field;
		return 0;
	}

	if (!value && *parser->next)
		value = *parser->next++;
	if (!value || !*value)
		return fail("%s needs a value: %s %s", spec->name, spec->name, spec->value);
	if (spec->kind == KIND_LIST) {
		append(field, value);
		return 0;
	}

	if (parser->seen[spec - option_specs])
		return fail("%s is given twice", spec->name);
	parser->seen[spec - option_specs] = true;
	if (spec->kind == KIND_NUMBER)
		return parse_number(spec, value, field);
	*(const char **)field = value;
	return 0;
}

static int parse_long(struct parser *parser, const char *word)
{
	size_t length = strcspn(word, "=");
	const struct option_spec *spec = find(parser, word, length);

	return spec ? apply(parser, spec, word[length] ? word + length + 1 : NULL) : -1;
}

static int parse_letters(struct parser *parser, const char *word)
{
	for (const char *letter = word + 1; *letter; letter++) {
		const char name[] = { '-', *letter };
		const struct option_spec *spec = find(parser, name, sizeof(name));

		if (!spec)
			return -1;
		if (spec->value)
			return apply(parser, spec, letter[1] ? letter + 1 : NULL);
		apply(parser, spec, NULL);
	}
	return 0;
}

int options_parse(struct options *options, enum command_bit command, const char *command_name,
		  char **words)
{
	struct parser parser = { options, command, command_name, words, NULL, { false } };
	bool options_ended = false;
	size_t count = 0;
	int err = 0;

	while (words[count])
		count++;
	*options = (struct options){
		.expression.words = calloc(count + 1, sizeof(char *)),
		.inputs.words = calloc(count + 1, sizeof(char *)),
		.interfaces.words = calloc(count + 1, sizeof(char *)),
		.follow.words = calloc(count + 1, sizeof(char *)),
		.sets.words = calloc(count + 1, sizeof(char *)),
		.policies.words = calloc(count + 1, sizeof(char *)),
	};
	if (!options->expression.words || !options->inputs.words || !options->sets.words ||
	    !options->policies.words || !options->follow.words || !options->interfaces.words)
		return fail_memory();

	while (!err && *parser.next) {
		const char *word = *parser.next++;

		if (!options_ended && !strcmp(word, "--"))
			options_ended = true;
		else if (options_ended || word[0] != '-' || is_negation(word))
			append(&options->expression, word);
		else if (word[1] == '-')
			err = parse_long(&parser, word);
		else
			err = parse_letters(&parser, word);
	}
	/* Only a write that fails when the stream is closed can tell its cause. */
	if (options->help)
		setvbuf(stdout, help_buffer, _IOFBF, sizeof(help_buffer));
	if (!err && parser.needs_interface && !options->interfaces.count && !options->help &&
	    !options->list_interfaces)
		return fail("%s is for a live capture; give -i IFACE", parser.needs_interface);
	return err;
}

void options_free(struct options *options)
{
	free(options->expression.words);
	free(options->inputs.words);
	free(options->interfaces.words);
	free(options->follow.words);
	free(options->sets.words);
	free(options->policies.words);
}

void options_help(enum command_bit command)
{
	int width = command & FOR_TRACKING ? 21 : 19;

	for (const struct option_spec *spec = option_specs; spec->name; spec++) {
		if (spec->commands & command)
			printf("  %s %-*s %s\n", spec->name, width - (int)strlen(spec->name),
			       spec->value ? spec->value : "", spec->help);
	}
}
