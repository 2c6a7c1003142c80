/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Every option of every command, for the parser and the help. */
#ifndef NPFC_OPTION_TABLE_H
#define NPFC_OPTION_TABLE_H

#include "npfc/options.h"

/* Beside the commands of an option: it needs -i. */
#define LIVE_ONLY (1u << 30)

enum kind {
	KIND_FLAG,
	KIND_TALLY, /* a letter that counts its repeats */
	KIND_TEXT,
	KIND_LIST,
	KIND_NUMBER,
};

struct option_spec {
	const char *name;      /* "-r" or "--count" */
	const char *alias;     /* tcpdump's other spelling */
	unsigned int commands; /* enum command_bit, and LIVE_ONLY */
	enum kind kind;
	size_t field;
	const char *value; /* what the help calls it */
	uint64_t min, max;
	const char *help;
};

#define OPTION_SPECS_MAX 128

/* It ends with an entry that has no name. */
extern const struct option_spec option_specs[];

#endif
