/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * A stage has the last word on a packet, after the gate's filter. It is one eBPF function, which
 * takes the context in R1, and in R2 the filter's verdict: 0 if it rejects the packet. It calls
 * only helpers, and its maps are already in its instructions.
 */
#ifndef NPF_LIBNPF_GATE_STAGE_H
#define NPF_LIBNPF_GATE_STAGE_H

#include "compiler/backend/ebpf/asm.h"
#include "libnpf/gate/gate.h"

/* What the function returns. */
enum {
	NPF_STAGE_FILTERED,
	NPF_STAGE_PASS,
	NPF_STAGE_CUT_OFF,
};

struct npf_stage {
	/* Write the function into `f`, which is zeroed, and finish it. */
	int (*emit)(struct npf_stage *stage, const struct npf_gate_opts *opts,
		    struct npf_ebpf_function *f);
	void (*free)(struct npf_stage *stage);
};

/* The stage that also passes what `opts->follow` may keep. */
int npf_follow_stage_new(const struct npf_gate_opts *opts, struct npf_stage **stage);

/* Load a stage in place of any other, with no gap. Fails with -ENOTSUP without eBPF. */
int npf_gate_set_stage(struct npf_gate *gate, struct npf_stage *stage, struct npf_diag *diag);

#endif
