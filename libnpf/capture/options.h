/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The option lists of pcapng blocks. */
#ifndef NPF_CAPTURE_OPTIONS_H
#define NPF_CAPTURE_OPTIONS_H

#include "libnpf/capture/format.h"

#define PCAPNG_OPTION_HEADER 4u

enum {
	PCAPNG_OPT_END = 0,
	PCAPNG_IF_NAME = 2,
	PCAPNG_IF_TSRESOL = 9,
	PCAPNG_IF_FCSLEN = 13,
	PCAPNG_IF_TSOFFSET = 14,
	PCAPNG_EPB_DROPCOUNT = 4,
};

/* A list as a file holds it. Its size is a multiple of 4. */
struct npf_options {
	const uint8_t *bytes;
	uint32_t size;
	bool swap;
};

struct npf_option {
	uint16_t code, size;
	const uint8_t *value;
};

/* Take the first option off a list: 1, or 0 at its end, or -1 if the option overruns the list. */
int npf_options_next(struct npf_options *list, struct npf_option *option);

/* These write in host order, and return the end of what they wrote. */
uint8_t *npf_options_put(uint8_t *out, uint16_t code, const void *value, uint16_t size);

/* Copy the options of a block of this type, up to any damage and without the end marker. */
uint8_t *npf_options_copy(uint8_t *out, struct npf_options list, uint32_t block_type);

#endif
