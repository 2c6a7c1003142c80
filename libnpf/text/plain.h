/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The fast path of lists: lines with an IP address or prefix, and at most plain words after it. */
#ifndef NPF_TEXT_PLAIN_H
#define NPF_TEXT_PLAIN_H

#include "libnpf/filter/bulk.h"
#include "libnpf/text/lines.h"

/* Add such lines for as long as they come and are at hand. What fails is left to the slow path. */
void npf_plain_read(struct npf_lines *lines, struct npf_bulk *bulk);

#endif
