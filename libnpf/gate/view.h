/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * A packet as it will be delivered, for a program that sees it as the kernel holds it.
 *
 * The kernel has taken the outer VLAN tag out, and a cooked header does not exist yet. And a socket
 * filter makes a call for each load. So the start of the packet is put together on the stack, with
 * one call, and later bytes are read at a shifted offset.
 */
#ifndef NPF_LIBNPF_GATE_VIEW_H
#define NPF_LIBNPF_GATE_VIEW_H

#include "compiler/backend/ebpf/frame.h"
#include "libnpf/gate/gate.h"

enum {
	NPF_TAG_SIZE = 4,
	NPF_LOOPBACK_IFINDEX = 1, /* in every namespace */
	/* The bytes that are on the stack: a cache line, which holds the ports of tagged IPv6. */
	NPF_VIEW_WINDOW = 64,
	/* The stack, below that of frame.h. */
	VIEW_LENGTH = TERMS - 8,
	VIEW_LIMIT = TERMS - 16,		       /* the length, but at most the snaplen */
	VIEW_SHIFT = TERMS - 24,		       /* takes an offset to the kernel's */
	VIEW_BYTES = VIEW_SHIFT - NPF_VIEW_WINDOW - 8, /* with room for alignment and a tag */
	/* The start of a struct npf_headers takes the place of the bases. The rest is 0. */
	VIEW_WALKED = BASES,
	NPF_VIEW_WALKED_SIZE = 104,
};

/* A link header that a tag follows, once that has been put back. */
struct npf_tagged_link {
	u32 linktype;
	u8 size, type_at;
	bool cooked;
	u8 direction_at; /* the lowest byte of a cooked header's packet type */
	u8 ifindex_at;	 /* or 0 */
};

/* NULL for a link type that is delivered as the kernel holds it. */
const struct npf_tagged_link *npf_tagged_link(u32 linktype);

struct npf_view {
	struct npf_ebpf_frame frame;
	const struct npf_gate_opts *opts;
	const struct npf_tagged_link *link;
	u32 unsure; /* the label for a read whose value the program cannot know */
};

static inline bool npf_gate_is_xdp(const struct npf_gate_opts *opts)
{
	return opts->sockets_map >= 0;
}

/* view.c. Fill in `view`, and add the code that reads depend on. It may go to `unsure`. */
void npf_view_open(struct npf_view *view, const struct npf_gate_opts *opts,
		   struct npf_ebpf_function *f, u32 unsure);

/* Go to `unsure` if the snaplen cuts the packet. */
void npf_view_doubt_if_cut(const struct npf_view *view);

/*
 * walk.c. Do as npf_walk() does for an IP packet behind at most two tags. Go to `unsure` for any
 * other, and for what may be a fragment or tunnel, or has an extension header.
 */
void npf_view_walk(struct npf_view *view, bool flows);

/* Exchange the addresses and the ports that were found. */
void npf_view_turn(const struct npf_view *view);

#endif
