// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "npfc/commands.h"
#include "npfc/examples.h"
#include "npfc/guard.h"
#include "npfc/message.h"
#include "npfc/util.h"

#include <npf/npf.h>

#include <ctype.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

/* The first is the default. */
static const struct command {
	const char *name;
	enum command_bit bit;
	int (*run)(const struct options *options);
	const char *purpose;
} commands[] = {
	{ "filter", FOR_FILTER, command_filter,
	  "select packets from captures or interfaces (the default)" },
	{ "compile", FOR_COMPILE, command_compile, "show a filter as Passes, or write it as BPF" },
	{ "flows", FOR_FLOWS, command_flows, "list the flows, as CSV, JSON Lines or IPFIX" },
	{ "streams", FOR_STREAMS, command_streams, "write each TCP stream to a file" },
	{ "grep", FOR_GREP, command_grep, "search the streams for patterns" },
	{ "http", FOR_HTTP, command_http, "list HTTP requests, and save their bodies" },
	{ "dns", FOR_DNS, command_dns, "list DNS queries and responses" },
	{ "report", FOR_REPORT, command_report, "describe the traffic in an HTML page" },
	{ "fdir", FOR_FDIR, command_fdir, "put drop and queue rules into an Intel 82599" },
};

static void help(const struct command *command)
{
	if (command == commands) {
		puts("Usage: npfc [COMMAND] [OPTION]... [EXPRESSION]\n\nCommands:");
		for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
			printf("  %-9s %s\n", commands[i].name, commands[i].purpose);
		puts("\n'npfc COMMAND --help' has the options and examples of each.");
	} else {
		printf("Usage: npfc %s [OPTION]... [EXPRESSION]\n\n%c%s.\n", command->name,
		       toupper(*command->purpose), command->purpose + 1);
	}
	puts("EXPRESSION is in the language of pcap-filter(7). Without one, all packets match.");
	printf("\nOptions of %s:\n", command->name);
	options_help(command->bit);
	puts("\nExamples:");
	examples_print(command->bit);
}

static const struct command *find_command(const char *word)
{
	for (size_t i = 0; word && i < ARRAY_SIZE(commands); i++) {
		if (!strcmp(word, commands[i].name))
			return &commands[i];
	}
	return NULL;
}

static int run(char **words)
{
	const struct command *command = find_command(*words);
	struct options options;
	int err;

	if (command)
		words++;
	else
		command = &commands[0];

	err = options_parse(&options, command->bit, command->name, words);
	if (!err && options.help)
		help(command);
	else if (!err && options.version)
		printf("npfc %s\n", npf_version());
	else if (!err)
		err = command->run(&options);
	options_free(&options);
	guard_free();
	return err;
}

/*
 * A file opened in the place of a closed standard stream would receive that stream's text. The
 * stand-in is opened the wrong way round, so that using it still fails.
 */
static int fill_closed_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		int mode = fd == STDIN_FILENO ? O_WRONLY : O_RDONLY;

		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", mode) < 0)
			return fail_errno("/dev/null");
	}
	return 0;
}

static int close_stdout(void)
{
	bool failed_before = ferror(stdout);

	if (fclose(stdout))
		return fail_errno(STDOUT_NAME);
	return failed_before ? fail("%s: a write failed", STDOUT_NAME) : 0;
}

int main(int argc, char **argv)
{
	/* Past a file size limit, a write should fail with a message like any other. */
	signal(SIGXFSZ, SIG_IGN);

	if (argc < 1 || fill_closed_streams() || run(argv + 1) || close_stdout())
		return 1;
	return 0;
}
