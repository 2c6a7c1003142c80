/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The figures of a report, gathered from packets and flows in bounded memory. */
#ifndef NPFC_REPORT_SURVEY_H
#define NPFC_REPORT_SURVEY_H

#include "npfc/report/ranking.h"

#include <npf/npf.h>

enum {
	SLOTS = 160,
	SIZE_CLASSES = 9, /* below 100 bytes, below 1,000, and so on */
	CUTOFFS = 8,
};

struct cutoff {
	const char *name; /* as --cutoff takes it */
	uint64_t bytes;
};

extern const struct cutoff cutoffs[CUTOFFS];

/* It starts zeroed. */
struct survey {
	uint64_t packets, bytes; /* on the wire */
	int64_t first_ns, last_ns;
	/* Slot 0 starts at `origin` << `shift` nanoseconds. They widen as the packets spread. */
	int64_t origin;
	unsigned int shift;
	struct {
		uint64_t packets, bytes;
	} slots[SLOTS];

	uint64_t flows, flow_bytes; /* from the IP header on */
	struct {
		uint64_t flows, bytes;
	} sizes[SIZE_CLASSES];
	struct ranking hosts, ports;

	uint64_t streams, stream_bytes; /* of the directions that carried data */
	struct {
		uint64_t saved, whole; /* bytes, and streams */
	} cuts[CUTOFFS];
};

void survey_packet(struct survey *survey, int64_t time_ns, uint32_t length);

/* Takes both directions. Returns 0 or -ENOMEM. */
int survey_flow(struct survey *survey, const struct npf_stream_info both[2]);

/* The number of slots up to the last packet's. */
static inline size_t survey_slots(const struct survey *survey)
{
	return (size_t)((survey->last_ns >> survey->shift) - survey->origin) + 1;
}

void survey_free(struct survey *survey);

#endif
