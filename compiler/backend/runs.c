// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "compiler/backend/runs.h"

static int by_low(const void *a, const void *b)
{
	u32 x = ((const struct npf_operand *)a)->low, y = ((const struct npf_operand *)b)->low;

	return (x > y) - (x < y);
}

u32 npf_list_runs(const struct npf_members *set, struct npf_operand *runs)
{
	u32 unused = 32 - 8 * set->width, count = 0;

	for (u32 i = 0; i < set->ordered_count; i++) {
		const struct npf_prefix *prefix = &set->ordered[i];
		u32 mask = npf_prefix_mask(npf_prefix_bits(prefix->bits), 0);

		runs[i].low = (prefix->word[0] & mask) >> unused;
		runs[i].high = (prefix->word[0] | ~mask) >> unused;
	}
	qsort(runs, set->ordered_count, sizeof(*runs), by_low);
	for (u32 i = 0; i < set->ordered_count; i++) {
		if (!count || runs[i].low > runs[count - 1].high + 1ull)
			runs[count++] = runs[i];
		else if (runs[i].high > runs[count - 1].high)
			runs[count - 1].high = runs[i].high;
	}
	return count;
}
