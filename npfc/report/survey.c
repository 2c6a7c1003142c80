// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "npfc/report/survey.h"

#include <stdlib.h>
#include <string.h>

/* About a millisecond. */
#define FIRST_SHIFT 20

const struct cutoff cutoffs[CUTOFFS] = {
	{ "1k", 1 << 10 },     { "4k", 4 << 10 }, { "10k", 10 << 10 }, { "32k", 32 << 10 },
	{ "100k", 100 << 10 }, { "1m", 1 << 20 }, { "10m", 10 << 20 }, { "100m", 100 << 20 },
};

/* Make the slots cover `first_ns` to `last_ns`. */
static void spread(struct survey *survey)
{
	unsigned int shift = survey->shift;
	typeof(survey->slots) old;
	int64_t origin;

	while ((survey->last_ns >> shift) - (survey->first_ns >> shift) >= SLOTS)
		shift++;
	origin = survey->first_ns >> shift;
	if (shift == survey->shift && origin == survey->origin)
		return;
	memcpy(old, survey->slots, sizeof(old));
	memset(survey->slots, 0, sizeof(old));
	for (int i = 0; i < SLOTS; i++) {
		int64_t slot = ((survey->origin + i) >> (shift - survey->shift)) - origin;

		if (!old[i].packets)
			continue;
		survey->slots[slot].packets += old[i].packets;
		survey->slots[slot].bytes += old[i].bytes;
	}
	survey->shift = shift;
	survey->origin = origin;
}

void survey_packet(struct survey *survey, int64_t time_ns, uint32_t length)
{
	int64_t slot;

	if (!survey->packets++) {
		survey->first_ns = survey->last_ns = time_ns;
		survey->shift = FIRST_SHIFT;
		survey->origin = time_ns >> FIRST_SHIFT;
	}
	survey->bytes += length;
	survey->first_ns = time_ns < survey->first_ns ? time_ns : survey->first_ns;
	survey->last_ns = time_ns > survey->last_ns ? time_ns : survey->last_ns;
	spread(survey);
	slot = (time_ns >> survey->shift) - survey->origin;
	survey->slots[slot].packets++;
	survey->slots[slot].bytes += length;
}

static void survey_stream(struct survey *survey, uint64_t size)
{
	survey->streams++;
	survey->stream_bytes += size;
	for (size_t i = 0; i < CUTOFFS; i++) {
		if (size > cutoffs[i].bytes)
			survey->cuts[i].saved += size - cutoffs[i].bytes;
		else
			survey->cuts[i].whole++;
	}
}

int survey_flow(struct survey *survey, const struct npf_stream_info both[2])
{
	const struct rank sums = { .flows = 1,
				   .packets = both[0].packets + both[1].packets,
				   .bytes = both[0].bytes + both[1].bytes };
	size_t class = 0, address_size = both->version == 6 ? 16 : 4;
	int ends = memcmp(both->src, both->dst, address_size) ? 2 : 1, err = 0;
	struct rank rank = sums;

	for (uint64_t left = sums.bytes; left >= 100 && class < SIZE_CLASSES - 1; left /= 10)
		class ++;
	survey->flows++;
	survey->flow_bytes += sums.bytes;
	survey->sizes[class].flows++;
	survey->sizes[class].bytes += sums.bytes;
	for (int i = 0; i < 2; i++) {
		if (both[i].offset)
			survey_stream(survey, both[i].offset);
	}
	for (int i = 0; i < ends && !err; i++) {
		rank.key.version = both->version;
		memcpy(rank.key.address, both[i].src, address_size);
		err = ranking_add(&survey->hosts, &rank);
	}
	rank.key = (struct rank_key){ .protocol = both->protocol, .port = both->dport };
	return err ? err : ranking_add(&survey->ports, &rank);
}

void survey_free(struct survey *survey)
{
	free(survey->hosts.ranks);
	free(survey->ports.ranks);
}
