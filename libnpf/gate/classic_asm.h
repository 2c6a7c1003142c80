/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Writing a socket's classic program around the back end's. */
#ifndef NPF_LIBNPF_GATE_CLASSIC_ASM_H
#define NPF_LIBNPF_GATE_CLASSIC_ASM_H

#include "compiler/backend/cbpf/cbpf.h"
#include "libnpf/gate/chain.h"
#include "libnpf/gate/view.h"

#include <linux/filter.h>
#include <linux/if_ether.h>

/* More than all the instructions around two copies of the back end's. */
#define NPF_CLASSIC_FRAMING 256

struct npf_classic_writer {
	const struct npf_gate_opts *opts;
	const struct npf_tagged_link *link;
	struct sock_filter *insns;
	u32 count;
	u32 spare; /* a scratch word for the length, or BPF_MEMWORDS */
};

static inline struct sock_filter statement(u32 code, u32 k)
{
	return (struct sock_filter)BPF_STMT(code, k);
}

static inline struct sock_filter ancillary(int which)
{
	return statement(BPF_LD | BPF_ABS, SKF_AD_OFF + which);
}

static inline struct sock_filter passing(void)
{
	return statement(BPF_RET, NPF_WHOLE);
}

static inline struct sock_filter insn_of(const struct npf_cbpf *program, u32 i)
{
	const struct npf_bpf_insn *insn = &program->insns[i];

	return (struct sock_filter){ insn->code, insn->jt, insn->jf, insn->k };
}

static inline void put(struct npf_classic_writer *w, struct sock_filter insn)
{
	w->insns[w->count++] = insn;
}

static inline void put_plain(struct npf_classic_writer *w, u32 code, u32 k)
{
	put(w, statement(code, k));
}

/* Skip `yes` instructions if the comparison of A with `k` holds, and else `no`. */
static inline void put_branch(struct npf_classic_writer *w, u32 op, u32 k, u32 yes, u32 no)
{
	put(w, (struct sock_filter)BPF_JUMP(BPF_JMP | op, k, yes, no));
}

static inline void pass_if(struct npf_classic_writer *w, u32 op, u32 k, bool outcome)
{
	put_branch(w, op, k, !outcome, outcome);
	put(w, passing());
}

/* Jump if the comparison has this outcome. Returns what land() takes. */
static inline u32 jump_if(struct npf_classic_writer *w, u32 op, u32 k, bool outcome)
{
	put_branch(w, op, k, !outcome, outcome);
	put(w, passing());
	return w->count - 1;
}

/* Make instruction `from` a jump to the next one that is put. */
static inline void land(struct npf_classic_writer *w, u32 from)
{
	w->insns[from] = statement(BPF_JMP | BPF_JA, w->count - from - 1);
}

/* classic_deep.c. A program that reads a struct npf_headers as if that were the packet. */
int npf_classic_compile_deep(const struct npf_listing *listing, struct npf_cbpf *program,
			     struct npf_diag *diag);
/* Walk the headers, and run that program on them; for `flows` in both directions. */
void npf_classic_put_deep(struct npf_classic_writer *w, const struct npf_cbpf *program, bool flows);

#endif
