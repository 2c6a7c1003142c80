// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* A short list as comparisons. They come in a row, since a binary search would be mispredicted. */
#include "libnpf/gate/mirror.h"

/* With more runs than this, a first test is of the span of them all. */
#define RUNS_FEW 4

static int by_low(const void *a, const void *b)
{
	u32 x = ((const struct npf_operand *)a)->low, y = ((const struct npf_operand *)b)->low;

	return (x > y) - (x < y);
}

/* Join the members that touch. Returns how many runs they make. */
static u32 find_runs(const struct npf_members *set, struct npf_operand *runs)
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

void npf_list_test(struct npf_ebpf_function *f, const struct npf_members *set, u32 yes)
{
	struct npf_operand runs[NPF_CODED_MEMBERS];
	u32 count = find_runs(set, runs), near = npf_ebpf_labels(f, 2), no = near + 1;

	if (count > RUNS_FEW) {
		npf_ebpf_jump_if_within(
			f, R0, (struct npf_operand){ runs->low, runs[count - 1].high }, near);
		jump(f, no);
		npf_ebpf_place(f, near);
	}
	for (u32 i = 0; i < count; i++)
		npf_ebpf_jump_if_within(f, R0, runs[i], yes);
	npf_ebpf_place(f, no);
}
