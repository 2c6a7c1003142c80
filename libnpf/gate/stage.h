/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Code that a gate runs on each packet before it asks the filters. */
#ifndef NPF_LIBNPF_GATE_STAGE_H
#define NPF_LIBNPF_GATE_STAGE_H

#include "compiler/backend/ebpf/frame.h"
#include "libnpf/gate/gate.h"

/* The labels that a stage may go to. Falling off its end goes to `next` too. */
struct npf_gate_exits {
	u32 next; /* ask the filters */
	u32 pass;
	u32 cut; /* drop the packet, and count it as cut off */
};

/*
 * `emit` adds to `frame->f`. npf_ebpf_read() gives it the packet as it will be delivered, with its
 * tag and any cooked header, and NPF_MODE_LEN that packet's length. A read that fails goes to
 * `next`: one past the packet or the snaplen, one of a cooked header's address, and one that
 * varies, or is only in part, within the first four bytes after an untagged link header.
 * CONTEXT and the stack below TERMS are the gate's. There are no calls of eBPF functions.
 */
struct npf_gate_stage {
	void (*emit)(void *context, const struct npf_ebpf_frame *frame,
		     const struct npf_gate_exits *exits);
	void *context;
};

/*
 * Load a stage in place of any other, with no gap. `emit` runs before this returns. Fails with
 * -ENOTSUP unless the level is NPF_GATE_EBPF. A gate that is to `follow` passes everything until
 * it has a stage.
 */
int npf_gate_set_stage(struct npf_gate *gate, const struct npf_gate_stage *stage,
		       struct npf_diag *diag);

#endif
