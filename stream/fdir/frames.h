/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Running a rule on all the frames that a NIC rule matches, at once. Some bits of those frames are
 * known, so a test has a set of outcomes. The set may be too large, and is never too small.
 */
#ifndef NPF_STREAM_FDIR_FRAMES_H
#define NPF_STREAM_FDIR_FRAMES_H

#include "stream/fdir/rule.h"
#include "vm/tree.h"

enum {
	NPF_MAY_FAIL = 1 << 0,
	NPF_MAY_HOLD = 1 << 1,
	NPF_MAY_FAULT = 1 << 2,
};

/* What the NIC steps over on its way to the IP header. */
enum {
	NPF_FRAMING_TAG = 1 << 0,
	NPF_FRAMING_SNAP = 1 << 1,
	NPF_FRAMINGS = 1 << 2,
};

/* Ethernet frames with IPv4, which may have options, and may end right after what is matched. */
struct npf_frames {
	const struct npf_fdir_rule *rule;
	u32 framing;
	bool ported; /* they have ports; or else they may be later fragments, or too short */
	bool deep;   /* the header walk runs, and enters no tunnel */
	/* They stand for their flows' first packets, which may have come in any other wrapping. */
	bool flows;
	u64 generation;
};

/* Memory for the runs, and a bound on their work. */
struct npf_fdir_work {
	u8 *reached; /* zeros, one for each target of the longest code */
	s64 left;    /* steps */
};

/* Which byte of a NIC rule's addresses and ports lies `at` bytes into a test's field, or -1. */
int npf_frames_place(const struct npf_frames *frames, const struct npf_insn *insn, u32 at);

/* NPF_MAY_, for one test. */
u32 npf_frames_test(const struct npf_frames *frames, const struct npf_tree *tree,
		    const struct npf_insn *insn, struct npf_fdir_work *work);

/* NPF_MAY_FAIL and NPF_MAY_HOLD, for a whole rule. */
u32 npf_frames_run(const struct npf_frames *frames, const struct npf_code *code,
		   struct npf_fdir_work *work);

#endif
