/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* --since and --until. */
#ifndef NPFC_ARCHIVE_WINDOW_H
#define NPFC_ARCHIVE_WINDOW_H

#include "npfc/options.h"

#include <npf/npf.h>

/* Add them to a reader's options. Returns 0, or -1 after a message. */
int window_read(const struct options *options, struct npf_reader_opts *opts);

#endif
