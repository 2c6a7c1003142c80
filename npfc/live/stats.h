/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* A capture's counts: as tcpdump prints them, as rates, and for Prometheus. */
#ifndef NPFC_LIVE_STATS_H
#define NPFC_LIVE_STATS_H

#include <npf/npf.h>

#include <stdbool.h>

struct capture;

struct snapshot {
	int64_t time_ns;
	struct npf_live_stats live;	  /* `filtered` includes what the command has rejected */
	struct npf_tracker_stats tracker; /* zero without one */
	uint64_t captured;
};

void stats_take(struct capture *capture, struct snapshot *snapshot);

/* tcpdump's counts, with `separator` between them. */
void stats_print_counts(const struct capture *capture, const struct snapshot *snapshot,
			const char *separator);

void stats_print_rates(const struct snapshot *before, const struct snapshot *now);

/* Replace the file of --metrics, if there is one. With `quiet`, a failure gets no message. */
int stats_write_metrics(const struct capture *capture, const struct snapshot *snapshot, bool quiet);

#endif
