/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Sums by key, in bounded memory, of which the largest are wanted. */
#ifndef NPFC_REPORT_RANKING_H
#define NPFC_REPORT_RANKING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct rank {
	struct rank_key {
		uint8_t address[16];
		uint8_t version, protocol;
		uint16_t port;
	} key;
	uint64_t flows, packets, bytes;
};

/* It starts zeroed. */
struct ranking {
	struct rank *ranks;
	size_t count;
	bool thinned; /* there were too many keys, and the smallest sums were dropped */
};

/* Returns 0 or -ENOMEM. */
int ranking_add(struct ranking *ranking, const struct rank *rank);

/* Leave one entry for each key, the most bytes first. */
void ranking_sort(struct ranking *ranking);

#endif
