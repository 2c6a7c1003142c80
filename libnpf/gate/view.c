// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "libnpf/gate/view.h"

#include "vm/walk.h"

#include <linux/if_ether.h>

#define SKB(member) offsetof(struct __sk_buff, member)
#define LEFT(layer) (offsetof(struct npf_headers, layer) + offsetof(struct npf_layer, left))

const struct npf_tagged_link *npf_tagged_link(u32 linktype)
{
	static const struct npf_tagged_link links[] = {
		{ NPF_LINK_ETHERNET, 14, 12 },
		{ NPF_LINK_LINUX_SLL, 16, 14, true, 1 },
		{ NPF_LINK_LINUX_SLL2, 20, 0, true, 10, 4 },
	};

	for (size_t i = 0; i < NPF_COUNT(links); i++) {
		if (links[i].linktype == linktype)
			return &links[i];
	}
	return NULL;
}

/* From here on, the kernel holds each byte of a tagged packet. */
static u32 made_up_end(const struct npf_view *view)
{
	if (!view->link || npf_gate_is_xdp(view->opts))
		return 0;
	return view->link->size + (view->link->cooked ? NPF_TAG_SIZE : 2);
}

/* A bit for each byte that is made up. A socket filter is not told a cooked header's address. */
static u32 made_up(const struct npf_tagged_link *link)
{
	u32 bytes = 3u << link->type_at | (link->cooked ? 15u : 3u) << link->size;

	if (link->cooked)
		bytes |= link->direction_at == 1 ? 3 : 1u << link->direction_at;
	return bytes | (link->ifindex_at ? 15u << link->ifindex_at : 0);
}

/* The verifier wants a load from the stack to be aligned. */
static void read_stack(struct npf_ebpf_function *f, int at, u32 width)
{
	if (!(at & (int)(width - 1))) {
		load(f, size_code(width), R0, FP, at);
		swap_bytes(f, R0, width);
		return;
	}
	load(f, BPF_B, R0, FP, at);
	for (int i = 1; i < (int)width; i++) {
		load(f, BPF_B, R1, FP, at + i);
		alu32k(f, BPF_LSH, R0, 8);
		alu32(f, BPF_OR, R0, R1);
	}
}

void npf_view_doubt_if_cut(const struct npf_view *view)
{
	if (!view->opts->snaplen)
		return;
	load(view->frame.f, BPF_DW, R1, FP, VIEW_LENGTH);
	branchk(view->frame.f, BPF_JMP32 | BPF_JGT, R1, view->opts->snaplen, view->unsure);
}

static void read_walked(const struct npf_view *view, u32 offset, u32 width)
{
	static const u32 lefts[] = { LEFT(link), LEFT(network), LEFT(transport), LEFT(packet) };

	for (size_t i = 0; i < NPF_COUNT(lefts); i++) {
		if (offset < lefts[i] + 4 && offset + width > lefts[i])
			npf_view_doubt_if_cut(view);
	}
	if (offset + width <= NPF_VIEW_WALKED_SIZE)
		read_stack(view->frame.f, VIEW_WALKED + (int)offset, width);
	else if (offset >= NPF_VIEW_WALKED_SIZE)
		alu32k(view->frame.f, BPF_MOV, R0, 0);
	else
		jump(view->frame.f, view->unsure);
}

static void read_early(const struct npf_view *view, u32 offset, u32 width)
{
	struct npf_ebpf_function *f = view->frame.f;

	if (!(((1u << width) - 1) << offset & ~made_up(view->link)))
		read_stack(f, VIEW_BYTES + (int)offset, width);
	else if (!view->link->cooked && offset + width <= view->link->type_at)
		plain(f, BPF_LD | BPF_ABS | size_code(width), 0, 0, 0, offset);
	else
		jump(f, view->unsure);
}

static void check_limit(const struct npf_view *view, struct npf_ebpf_spot spot, u32 width)
{
	struct npf_ebpf_function *f = view->frame.f;

	load(f, BPF_DW, R1, FP, VIEW_LIMIT);
	if (!spot.varies) {
		branchk(f, BPF_JMP | BPF_JLT, R1, spot.offset + width, view->frame.fault);
		return;
	}
	alu(f, BPF_MOV, R2, AT);
	aluk(f, BPF_ADD, R2, spot.offset + width);
	branch(f, BPF_JMP | BPF_JLT, R1, R2, view->frame.fault);
}

static void read_delivered(const struct npf_ebpf_frame *frame, struct npf_ebpf_spot spot, u32 width)
{
	const struct npf_view *view = (const void *)frame;
	struct npf_ebpf_function *f = frame->f;
	u32 end = made_up_end(view);

	if (spot.walked) {
		read_walked(view, spot.offset, width);
		return;
	}
	if (!spot.varies && spot.offset < end) {
		read_early(view, spot.offset, width);
		return;
	}
	if (spot.offset < end)
		branchk(f, BPF_JMP | BPF_JLT, AT, end - spot.offset, view->unsure);
	check_limit(view, spot, width);
	if (npf_gate_is_xdp(view->opts)) {
		npf_ebpf_read_xdp(frame, spot, width);
		return;
	}
	load(f, BPF_DW, R2, FP, VIEW_SHIFT);
	if (spot.varies)
		alu(f, BPF_ADD, R2, AT);
	plain(f, BPF_LD | BPF_IND | size_code(width), 0, R2, 0, spot.offset);
}

static void read_length(const struct npf_ebpf_frame *frame)
{
	load(frame->f, BPF_DW, R0, FP, VIEW_LENGTH);
}

/* Copy a member of the context, which is in the host's order if `host`, to the made-up bytes. */
static void make_up(struct npf_ebpf_function *f, u32 offset, u32 width, int member, bool host)
{
	load(f, BPF_W, R0, CONTEXT, member);
	if (host)
		swap_bytes(f, R0, width);
	store(f, size_code(width), FP, VIEW_BYTES + (int)offset, R0);
}

/* Kernels differ in the protocol that they report for a packet whose tag is still inside it. */
static void make_up_cooked(const struct npf_view *view)
{
	const struct npf_tagged_link *link = view->link;
	struct npf_ebpf_function *f = view->frame.f;

	load(f, BPF_W, R0, CONTEXT, SKB(protocol));
	swap_bytes(f, R0, 2);
	branchk(f, BPF_JMP32 | BPF_JEQ, R0, ETH_P_8021Q, view->unsure);
	branchk(f, BPF_JMP32 | BPF_JEQ, R0, ETH_P_8021AD, view->unsure);
	storek(f, BPF_B, FP, VIEW_BYTES, 0);
	make_up(f, link->direction_at, 1, SKB(pkt_type), true);
	make_up(f, link->type_at, 2, SKB(protocol), false);
	if (link->ifindex_at)
		make_up(f, link->ifindex_at, 4, SKB(ifindex), true);
}

/* Leaves in HELD how many bytes the delivered packet has more. */
static void make_up_link(const struct npf_view *view)
{
	const struct npf_tagged_link *link = view->link;
	struct npf_ebpf_function *f = view->frame.f;
	u32 tagged = npf_ebpf_labels(f, 2), done = tagged + 1, word = made_up_end(view) - 4;
	u32 missing = link->cooked ? link->size : 0;

	load(f, BPF_W, R0, CONTEXT, SKB(len));
	branchk(f, BPF_JMP | BPF_JLT, R0, made_up_end(view) - missing, view->unsure);
	if (link->cooked)
		make_up_cooked(view);
	load(f, BPF_W, R0, CONTEXT, SKB(vlan_present));
	branchk(f, BPF_JMP | BPF_JNE, R0, 0, tagged);
	plain(f, BPF_LD | BPF_ABS | size_code(4), 0, 0, 0, word - missing);
	swap_bytes(f, R0, 4);
	store(f, BPF_W, FP, VIEW_BYTES + (int)word, R0);
	aluk(f, BPF_MOV, HELD, missing);
	jump(f, done);
	npf_ebpf_place(f, tagged);
	make_up(f, link->type_at, 2, SKB(vlan_proto), false);
	make_up(f, link->size, 2, SKB(vlan_tci), true);
	if (link->cooked)
		make_up(f, link->size + 2, 2, SKB(protocol), false);
	aluk(f, BPF_MOV, HELD, missing + NPF_TAG_SIZE);
	npf_ebpf_place(f, done);
}

static void measure(const struct npf_view *view)
{
	struct npf_ebpf_function *f = view->frame.f;

	npf_ebpf_length(f, npf_gate_is_xdp(view->opts));
	alu32(f, BPF_ADD, R0, HELD);
	store(f, BPF_DW, FP, VIEW_LENGTH, R0);
	if (view->opts->snaplen) {
		/* The lesser of the two, with no branch for the verifier to follow. */
		alu32k(f, BPF_MOV, R1, view->opts->snaplen);
		alu(f, BPF_SUB, R0, R1);
		alu(f, BPF_MOV, R2, R0);
		aluk(f, BPF_ARSH, R2, 63);
		alu(f, BPF_AND, R0, R2);
		alu32(f, BPF_ADD, R0, R1);
	}
	store(f, BPF_DW, FP, VIEW_LIMIT, R0);
	aluk(f, BPF_NEG, HELD, 0);
	store(f, BPF_DW, FP, VIEW_SHIFT, HELD);
}

void npf_view_open(struct npf_view *view, const struct npf_gate_opts *opts,
		   struct npf_ebpf_function *f, u32 unsure)
{
	static const struct npf_ebpf_access access = { read_delivered, read_length };

	*view = (struct npf_view){
		{ NULL, f, unsure, &access }, opts, npf_tagged_link(opts->linktype), unsure
	};
	if (opts->snaplen && opts->snaplen < made_up_end(view))
		jump(f, unsure);
	if (made_up_end(view))
		make_up_link(view);
	else
		aluk(f, BPF_MOV, HELD, 0);
	measure(view);
}
