/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* A survey as an HTML page. */
#ifndef NPFC_REPORT_PAGE_H
#define NPFC_REPORT_PAGE_H

#include "npfc/options.h"
#include "npfc/report/survey.h"
#include "npfc/rules.h"

/* The rankings are sorted. `rules` is NULL without --rules, and has met `seen` packets. */
void page_write(FILE *out, const struct options *options, const struct survey *survey,
		const struct rules *rules, uint64_t seen);

/* The bit rate over time, as SVG. There is at least one packet. */
void chart_write(FILE *out, const struct survey *survey);

#endif
