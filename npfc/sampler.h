/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Which batches are searched for hidden packets. That costs more than filtering, so only the start
 * of a run is searched in full. It goes by the place in a file, which a worker knows too.
 */
#ifndef NPFC_SAMPLER_H
#define NPFC_SAMPLER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	SAMPLED_FILES = 8,
	SAMPLED_IN_FULL = 4096,
	SAMPLE_GAP = 32768,
};

struct sampler {
	uint64_t next, packets, in_full;
};

#define SAMPLER_OFF ((struct sampler){ .next = UINT64_MAX })

static inline struct sampler sampler_for_file(size_t index)
{
	return (struct sampler){ .in_full = index < SAMPLED_FILES ? SAMPLED_IN_FULL : 0 };
}

/* Pass a batch, and tell whether it is a sample. */
static inline bool sampler_step(struct sampler *sampler, uint32_t count)
{
	uint64_t before = sampler->packets;

	sampler->packets += count;
	if (before < sampler->next)
		return false;
	sampler->next = before + (before < sampler->in_full ? 0 : SAMPLE_GAP);
	return true;
}

#endif
