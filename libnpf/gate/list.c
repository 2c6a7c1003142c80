// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* A short list as comparisons. They come in a row, since a binary search would be mispredicted. */
#include "compiler/backend/runs.h"
#include "libnpf/gate/mirror.h"

/* With more runs than this, a first test is of the span of them all. */
#define RUNS_FEW 4

void npf_list_test(struct npf_ebpf_function *f, const struct npf_members *set, u32 yes)
{
	struct npf_operand runs[NPF_CODED_MEMBERS];
	u32 count = npf_list_runs(set, runs), near = npf_ebpf_labels(f, 2), no = near + 1;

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
