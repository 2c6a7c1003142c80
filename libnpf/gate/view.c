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

/* A bit for each byte of the link header that a socket filter is not told. */
static u32 untold(const struct npf_tagged_link *link)
{
	u32 told = 3u << link->type_at | (link->direction_at == 1 ? 3 : 1u << link->direction_at);

	if (link->ifindex_at)
		told |= 15u << link->ifindex_at;
	return link->cooked ? ~told & ((1u << link->size) - 1) : 0;
}

/* Where the window starts on the stack, so that the network header is aligned. */
static int window(const struct npf_view *view)
{
	return VIEW_BYTES + view->link->size % 4;
}

/* The verifier wants a load from the stack to be aligned. */
static void read_stack(struct npf_ebpf_function *f, int at, u32 width)
{
	u32 piece = width;

	while (at & (int)(piece - 1))
		piece /= 2;
	load(f, size_code(piece), R0, FP, at);
	swap_bytes(f, R0, piece);
	for (u32 i = piece; i < width; i += piece) {
		load(f, size_code(piece), R1, FP, at + (int)i);
		swap_bytes(f, R1, piece);
		alu32k(f, BPF_LSH, R0, 8 * piece);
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

/* Go to `done` with the field, if it is in the window and aligned. */
static void try_window(const struct npf_view *view, u32 offset, u32 width, u32 done)
{
	struct npf_ebpf_function *f = view->frame.f;
	u32 skew = view->link->size % 4, outside = npf_ebpf_labels(f, 1);

	alu(f, BPF_MOV, R2, AT);
	aluk(f, BPF_ADD, R2, (int)(skew + offset));
	branchk(f, BPF_JMP | BPF_JGT, R2, skew + NPF_VIEW_WINDOW - width, outside);
	if (width > 1)
		branchk(f, BPF_JMP | BPF_JSET, R2, width - 1, outside);
	point_at_stack(f, R1, VIEW_BYTES);
	alu(f, BPF_ADD, R1, R2);
	load(f, size_code(width), R0, R1, 0);
	swap_bytes(f, R0, width);
	jump(f, done);
	npf_ebpf_place(f, outside);
}

static void read_socket(const struct npf_view *view, struct npf_ebpf_spot spot, u32 width)
{
	struct npf_ebpf_function *f = view->frame.f;
	u32 done = npf_ebpf_labels(f, 1);

	if (view->link && spot.offset <= NPF_VIEW_WINDOW - width) {
		if (!spot.varies) {
			read_stack(f, window(view) + (int)spot.offset, width);
			return;
		}
		try_window(view, spot.offset, width, done);
	}
	load(f, BPF_DW, R2, FP, VIEW_SHIFT);
	if (spot.varies)
		alu(f, BPF_ADD, R2, AT);
	plain(f, BPF_LD | BPF_IND | size_code(width), 0, R2, 0, spot.offset);
	npf_ebpf_place(f, done);
}

static void read_delivered(const struct npf_ebpf_frame *frame, struct npf_ebpf_spot spot, u32 width)
{
	const struct npf_view *view = (const void *)frame;
	u32 end = made_up_end(view);

	if (spot.walked) {
		read_walked(view, spot.offset, width);
		return;
	}
	if (spot.offset < end && spot.varies)
		branchk(frame->f, BPF_JMP | BPF_JLT, AT, end - spot.offset, view->unsure);
	else if (spot.offset < end && ((1u << width) - 1) << spot.offset & untold(view->link))
		jump(frame->f, view->unsure);
	if (spot.varies || spot.offset + width > end)
		check_limit(view, spot, width);
	if (npf_gate_is_xdp(view->opts))
		npf_ebpf_read_xdp(frame, spot, width);
	else
		read_socket(view, spot, width);
}

static void read_length(const struct npf_ebpf_frame *frame)
{
	load(frame->f, BPF_DW, R0, FP, VIEW_LENGTH);
}

/* Copy a member of the context, which is in the host's order if `host`, to the window. */
static void make_up(const struct npf_view *view, u32 offset, u32 width, int member, bool host)
{
	struct npf_ebpf_function *f = view->frame.f;

	load(f, BPF_W, R0, CONTEXT, member);
	if (host)
		swap_bytes(f, R0, width);
	store(f, size_code(width), FP, window(view) + (int)offset, R0);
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
	make_up(view, link->direction_at, 1, SKB(pkt_type), true);
	make_up(view, link->type_at, 2, SKB(protocol), false);
	if (link->ifindex_at)
		make_up(view, link->ifindex_at, 4, SKB(ifindex), true);
}

/* Copy the kernel's first HELD bytes to the window, `shift` further on. Leaves that in HELD. */
static void fill_window(const struct npf_view *view, u32 shift)
{
	struct npf_ebpf_function *f = view->frame.f;

	alu(f, BPF_MOV, R1, CONTEXT);
	aluk(f, BPF_MOV, R2, 0);
	point_at_stack(f, R3, window(view) + (int)shift);
	alu(f, BPF_MOV, R4, HELD);
	call_helper(f, BPF_FUNC_skb_load_bytes);
	branchk(f, BPF_JMP32 | BPF_JNE, R0, 0, view->unsure);
	aluk(f, BPF_MOV, HELD, (int)shift);
}

static void put_tag_back(const struct npf_view *view)
{
	const struct npf_tagged_link *link = view->link;
	struct npf_ebpf_function *f = view->frame.f;

	for (int at = 0; !link->cooked && at < link->type_at; at += 2) {
		load(f, BPF_H, R0, FP, window(view) + at + NPF_TAG_SIZE);
		store(f, BPF_H, FP, window(view) + at, R0);
	}
	make_up(view, link->type_at, 2, SKB(vlan_proto), false);
	make_up(view, link->size, 2, SKB(vlan_tci), true);
	if (link->cooked)
		make_up(view, link->size + 2, 2, SKB(protocol), false);
}

/* Leaves in HELD how many bytes the delivered packet has more. */
static void make_window(const struct npf_view *view)
{
	struct npf_ebpf_function *f = view->frame.f;
	u32 measured = npf_ebpf_labels(f, 3), tagged = measured + 1, done = measured + 2;
	u32 missing = view->link->cooked ? view->link->size : 0;

	for (int at = VIEW_BYTES; at < VIEW_SHIFT; at += 8)
		storek(f, BPF_DW, FP, at, 0);
	load(f, BPF_W, HELD, CONTEXT, SKB(len));
	branchk(f, BPF_JMP | BPF_JLT, HELD, made_up_end(view) - missing, view->unsure);
	branchk(f, BPF_JMP | BPF_JLE, HELD, NPF_VIEW_WINDOW - missing, measured);
	aluk(f, BPF_MOV, HELD, (int)(NPF_VIEW_WINDOW - missing));
	npf_ebpf_place(f, measured);
	if (view->link->cooked)
		make_up_cooked(view);
	load(f, BPF_W, R0, CONTEXT, SKB(vlan_present));
	branchk(f, BPF_JMP | BPF_JNE, R0, 0, tagged);
	fill_window(view, missing);
	jump(f, done);
	npf_ebpf_place(f, tagged);
	fill_window(view, missing + NPF_TAG_SIZE);
	put_tag_back(view);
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
		make_window(view);
	else
		aluk(f, BPF_MOV, HELD, 0);
	measure(view);
}
