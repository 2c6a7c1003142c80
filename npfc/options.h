/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The command line. */
#ifndef NPFC_OPTIONS_H
#define NPFC_OPTIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Which commands take an option. */
enum command_bit {
	FOR_FILTER = 1 << 0,
	FOR_COMPILE = 1 << 1,
	FOR_FLOWS = 1 << 2,
	FOR_STREAMS = 1 << 3,
	FOR_GREP = 1 << 4,
	FOR_HTTP = 1 << 5,
	FOR_DNS = 1 << 6,
	FOR_FDIR = 1 << 7,
	FOR_REPORT = 1 << 8,
	FOR_PACKETS = FOR_FILTER | FOR_COMPILE,
	FOR_REASSEMBLY = FOR_STREAMS | FOR_GREP | FOR_HTTP | FOR_DNS,
	FOR_TRACKING = FOR_FLOWS | FOR_REASSEMBLY,
	FOR_READING = FOR_FILTER | FOR_TRACKING,
	FOR_ALL = FOR_PACKETS | FOR_TRACKING | FOR_FDIR | FOR_REPORT,
};

#define THREADS_MAX 64

struct word_list {
	const char **words;
	size_t count;
};

/* Strings point into argv. An option that was not given is zero. */
struct options {
	struct word_list expression;
	const char *expression_file;
	const char *rules;
	const char *bpf;
	struct word_list sets;
	const char *linktype;
	const char *engine;
	bool deep;
	bool no_tunnels;

	struct word_list inputs;
	const char *input_list;
	const char *since, *until;
	bool no_skip;
	uint64_t threads;
	uint64_t match_limit;

	/* Of a live capture. */
	struct word_list interfaces;
	bool list_interfaces;
	bool list_linktypes;
	bool not_promiscuous;
	bool immediate;
	const char *direction;
	uint64_t buffer_kib;
	const char *user;
	const char *source;
	const char *offload;
	const char *chunk_size;
	uint64_t flush_ms;
	uint64_t queues;
	uint64_t buddies;
	uint64_t threshold;
	const char *cpus;
	const char *forward;
	bool stats;
	const char *metrics;

	/* Of a card's own filters. */
	bool fdir;
	const char *profile;
	bool clear;

	const char *output;
	const char *split;
	const char *emit;
	const char *update;
	uint64_t dumps;
	uint64_t snaplen;
	uint64_t rotate_megabytes;
	uint64_t rotate_seconds;
	uint64_t rotate_files;
	const char *rotate_command;
	bool flush_batches;
	bool flush_lines;
	bool nano;
	bool count;
	bool numbers;
	struct word_list follow;

	/* Of the commands that track flows. What may be 0 is text, for stream/settings.c. */
	const char *memory;
	const char *cutoff;
	const char *idle_timeout;
	const char *established_timeout;
	struct word_list policies;
	bool fast;
	bool ignore_ids;
	const char *format;
	const char *collector;
	const char *patterns;
	bool literal;
	bool ignore_case;

	bool verbose;
	bool help;
	bool version;
	bool ignored;
};

/* `words` ends with NULL. Call options_free() whether or not this fails. */
int options_parse(struct options *options, enum command_bit command, const char *command_name,
		  char **words);

void options_free(struct options *options);

void options_help(enum command_bit command);

#endif
