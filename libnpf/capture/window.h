/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The span of time whose packets a reader delivers. */
#ifndef NPF_CAPTURE_WINDOW_H
#define NPF_CAPTURE_WINDOW_H

#include <npf/capture.h>

#include <stdbool.h>

/* Nanoseconds, with both ends included. */
struct npf_span {
	int64_t first, last;
};

#define NPF_SPAN_EMPTY ((struct npf_span){ INT64_MAX, INT64_MIN })

struct npf_window {
	bool set;
	bool may_skip; /* that is yet to be decided */
	bool skipped;
	struct npf_span wanted;
	struct npf_span head; /* of the packets so far */
	uint32_t head_count;
};

void npf_window_start(struct npf_window *window, const struct npf_reader_opts *opts);

/*
 * Cut a batch that was just walked to its first run of wanted packets, and give back those after
 * it. It may be left empty, and the rest of the capture `skipped`.
 */
void npf_window_trim(struct npf_reader *reader);

/* Widen a span to the packets of the reader's batch. */
void npf_span_add(struct npf_span *span, const struct npf_reader *reader);

/*
 * The times of the packets near one place in what is left of a plain, regular file: `part` of
 * `parts` on, or at its end. False if they cannot be told.
 */
bool npf_probe(const struct npf_reader *reader, uint32_t part, uint32_t parts,
	       struct npf_span *span);

#endif
