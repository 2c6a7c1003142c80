// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The header walk in eBPF, for ordinary packets. AT holds the offset of the header at hand. */
#include "vm/walk.h"
#include "libnpf/gate/facts.h"
#include "libnpf/gate/view.h"

#include <linux/if_ether.h>
#include <netinet/in.h>

#define PLACE(member) ((int)offsetof(struct npf_headers, member))

enum {
	TAGS = 2,
};

_Static_assert(PLACE(vlans[TAGS]) == NPF_VIEW_WALKED_SIZE && NPF_VIEW_WALKED_SIZE <= 8 * NPF_BASES,
	       "what the walk finds fits on the stack");

static void fetch(const struct npf_view *view, bool varies, u32 offset, u32 width, u32 mask)
{
	npf_ebpf_read(&view->frame, (struct npf_ebpf_spot){ varies, offset }, width, mask);
}

/* Changes R0. */
static void note(struct npf_ebpf_function *f, int place, u32 width)
{
	swap_bytes(f, R0, width);
	store(f, size_code(width), FP, VIEW_WALKED + place, R0);
}

static void note_found(struct npf_ebpf_function *f, u32 bits)
{
	load(f, BPF_W, R0, FP, VIEW_WALKED + PLACE(found));
	alu32k(f, BPF_OR, R0, htonl(bits));
	store(f, BPF_W, FP, VIEW_WALKED + PLACE(found), R0);
}

static void note_layer(const struct npf_view *view, int place)
{
	struct npf_ebpf_function *f = view->frame.f;

	load(f, BPF_DW, R0, FP, VIEW_LIMIT);
	branch(f, BPF_JMP | BPF_JLT, R0, AT, view->unsure);
	alu(f, BPF_SUB, R0, AT);
	note(f, place + (int)offsetof(struct npf_layer, left), 4);
	alu(f, BPF_MOV, R0, AT);
	note(f, place, 4);
}

static void note_macs(const struct npf_view *view)
{
	for (int i = 0; i < 12; i += 2) {
		fetch(view, false, (i + 6) % 12, 2, ~0u);
		note(view->frame.f, PLACE(macs) + i, 2);
	}
	note_found(view->frame.f, NPF_FOUND_MACS);
}

/*
 * Go to `ip` for IPv4, or the next label for IPv6, with the header's first byte in HELD: it may be
 * a made-up one, which only a constant offset reaches.
 */
static void branch_on_type(const struct npf_view *view, u32 type_at, u32 network, u32 ip)
{
	struct npf_ebpf_function *f = view->frame.f;

	fetch(view, false, network, 1, ~0u);
	alu(f, BPF_MOV, HELD, R0);
	aluk(f, BPF_MOV, AT, network);
	fetch(view, false, type_at, 2, ~0u);
	branchk(f, BPF_JMP32 | BPF_JEQ, R0, ETH_P_IP, ip);
	branchk(f, BPF_JMP32 | BPF_JEQ, R0, ETH_P_IPV6, ip + 1);
}

static void walk_tags(const struct npf_view *view, u32 ip)
{
	struct npf_ebpf_function *f = view->frame.f;
	u32 at = view->link->size;

	branch_on_type(view, view->link->type_at, at, ip);
	for (int tag = 0; tag < TAGS; tag++, at += NPF_TAG_SIZE) {
		u32 tagged = npf_ebpf_labels(f, 1);

		branchk(f, BPF_JMP32 | BPF_JEQ, R0, ETH_P_8021Q, tagged);
		branchk(f, BPF_JMP32 | BPF_JNE, R0, ETH_P_8021AD, view->unsure);
		npf_ebpf_place(f, tagged);
		fetch(view, false, at, 2, 0xfff);
		alu32k(f, BPF_OR, R0, NPF_PRESENT(2));
		note(f, PLACE(vlans) + 2 * tag, 2);
		note_found(f, NPF_FOUND_VLAN);
		branch_on_type(view, at + 2, at + NPF_TAG_SIZE, ip);
	}
}

static void walk_link(const struct npf_view *view, u32 ip)
{
	struct npf_ebpf_function *f = view->frame.f;

	if (view->link) {
		walk_tags(view, ip);
	} else if (view->opts->linktype == NPF_LINK_RAW) {
		fetch(view, false, 0, 1, ~0u);
		alu(f, BPF_MOV, HELD, R0);
		alu32k(f, BPF_RSH, R0, 4);
		branchk(f, BPF_JMP32 | BPF_JEQ, R0, 4, ip);
		branchk(f, BPF_JMP32 | BPF_JEQ, R0, 6, ip + 1);
	}
	jump(f, view->unsure);
}

/* Leaves the protocol in R0. */
static void walk_ip(const struct npf_view *view, bool ip6)
{
	struct npf_ebpf_function *f = view->frame.f;

	if (!ip6) {
		fetch(view, true, 6, 2, 0x3fff);
		branchk(f, BPF_JMP32 | BPF_JNE, R0, 0, view->unsure);
	}
	storek(f, BPF_H, FP, VIEW_WALKED + PLACE(type), htons(ip6 ? ETH_P_IPV6 : ETH_P_IP));
	note_layer(view, PLACE(network));
	for (int i = 0; i < (ip6 ? 32 : 8); i += 4) {
		fetch(view, true, (ip6 ? 8 : 12) + i, 4, ~0u);
		note(f, PLACE(ip6) + i, 4);
	}
	note_found(f, ip6 ? NPF_FOUND_SRC6 | NPF_FOUND_DST6 : NPF_FOUND_SRC4 | NPF_FOUND_DST4);
	fetch(view, true, ip6 ? 6 : 9, 1, ~0u);
	if (ip6) {
		aluk(f, BPF_ADD, AT, 40);
		return;
	}
	aluk(f, BPF_AND, HELD, 15);
	aluk(f, BPF_LSH, HELD, 2);
	alu(f, BPF_ADD, AT, HELD);
}

/* A flow's first packet is also judged with its ends swapped, when it may look like a tunnel. */
static void doubt_tunnel_ports(const struct npf_view *view, bool flows)
{
	struct npf_ebpf_function *f = view->frame.f;

	for (int end = !flows; end < 2; end++) {
		load(f, BPF_H, R0, FP, VIEW_WALKED + PLACE(ports) + 2 * end);
		branchk(f, BPF_JMP32 | BPF_JEQ, R0, htons(NPF_PORT_VXLAN), view->unsure);
		branchk(f, BPF_JMP32 | BPF_JEQ, R0, htons(NPF_PORT_GENEVE), view->unsure);
	}
}

static void walk_transport(const struct npf_view *view, bool flows)
{
	struct npf_ebpf_function *f = view->frame.f;
	u32 ports = npf_ebpf_labels(f, 2), done = ports + 1;

	alu(f, BPF_MOV, HELD, R0);
	alu32k(f, BPF_OR, R0, NPF_PRESENT(2));
	note(f, PLACE(protocol), 2);
	note_layer(view, PLACE(transport));
	branchk(f, BPF_JMP32 | BPF_JEQ, HELD, IPPROTO_TCP, ports);
	branchk(f, BPF_JMP32 | BPF_JEQ, HELD, IPPROTO_UDP, ports);
	branchk(f, BPF_JMP32 | BPF_JEQ, HELD, IPPROTO_SCTP, ports);
	for (u32 n = 0; n <= UINT8_MAX; n++) {
		if (npf_walk_goes_on(n))
			branchk(f, BPF_JMP32 | BPF_JEQ, HELD, n, view->unsure);
	}
	jump(f, done);
	npf_ebpf_place(f, ports);
	fetch(view, true, 0, 4, ~0u);
	note(f, PLACE(ports), 4);
	note_found(f, NPF_FOUND_SRC_PORT | NPF_FOUND_DST_PORT);
	branchk(f, BPF_JMP32 | BPF_JNE, HELD, IPPROTO_UDP, done);
	doubt_tunnel_ports(view, flows);
	npf_ebpf_place(f, done);
}

void npf_view_walk(struct npf_view *view, bool flows)
{
	struct npf_ebpf_function *f = view->frame.f;
	u32 ip = npf_ebpf_labels(f, 3), transport = ip + 2;

	view->frame.fault = view->unsure;
	for (int at = 0; at < NPF_VIEW_WALKED_SIZE; at += 8)
		storek(f, BPF_DW, FP, VIEW_WALKED + at, 0);
	aluk(f, BPF_MOV, AT, 0);
	note_layer(view, PLACE(packet));
	note_layer(view, PLACE(link));
	if (view->opts->linktype == NPF_LINK_ETHERNET && !flows)
		note_macs(view);
	walk_link(view, ip);
	npf_ebpf_place(f, ip);
	walk_ip(view, false);
	jump(f, transport);
	npf_ebpf_place(f, ip + 1);
	walk_ip(view, true);
	npf_ebpf_place(f, transport);
	walk_transport(view, flows);
}

static void exchange(struct npf_ebpf_function *f, int place, int size)
{
	int width = size < 4 ? size : 4;

	for (int at = VIEW_WALKED + place; at < VIEW_WALKED + place + size; at += width) {
		load(f, size_code(width), R0, FP, at);
		load(f, size_code(width), R1, FP, at + size);
		store(f, size_code(width), FP, at, R1);
		store(f, size_code(width), FP, at + size, R0);
	}
}

void npf_view_turn(const struct npf_view *view)
{
	struct npf_ebpf_function *f = view->frame.f;
	u32 ip6 = npf_ebpf_labels(f, 2), done = ip6 + 1;

	exchange(f, PLACE(ports), 2);
	load(f, BPF_H, R0, FP, VIEW_WALKED + PLACE(type));
	branchk(f, BPF_JMP32 | BPF_JEQ, R0, htons(ETH_P_IPV6), ip6);
	exchange(f, PLACE(ip4), 4);
	jump(f, done);
	npf_ebpf_place(f, ip6);
	exchange(f, PLACE(ip6), 16);
	npf_ebpf_place(f, done);
}
