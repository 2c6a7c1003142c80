/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* -D and -L, and the names of interfaces and link types. */
#ifndef NPFC_LIVE_DEVICES_H
#define NPFC_LIVE_DEVICES_H

#include "npfc/options.h"

static inline bool devices_asked(const struct options *options)
{
	return options->list_interfaces || options->list_linktypes;
}

/* Answer -D or -L. */
int devices_list(const struct options *options);

/* The name that a word of -i stands for, to be freed, or NULL after a message. */
char *device_name(const char *word);

#define LINK_TEXT 16

/* The name of a link type, or else its number in `text`. */
const char *link_text(uint32_t linktype, char text[LINK_TEXT]);

#endif
