// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "libnpf/stage/peek.h"

#include "vm/walk_cursor.h"

#include <stddef.h>

#define INLINE_TAGS 2
#define SNAP_SAPS 0xaaaa

void npf_peek_fetch(struct npf_ebpf_function *f, const struct npf_gate_opts *opts, u32 size,
		    u32 fault)
{
	alu(f, BPF_MOV, R1, CONTEXT);
	alu(f, BPF_MOV, R2, AT);
	point_at_stack(f, R3, BYTES);
	aluk(f, BPF_MOV, R4, size);
	call_helper(f, opts->sockets_map < 0 ? BPF_FUNC_skb_load_bytes : BPF_FUNC_xdp_load_bytes);
	branchk(f, BPF_JMP32 | BPF_JNE, R0, 0, fault);
}

void npf_stage_put_hash(struct npf_ebpf_function *f, u8 dst, int words, u32 count, u64 secret,
			u32 bits)
{
	load_wide(f, R1, secret, 0);
	aluk(f, BPF_MOV, dst, 0);
	for (u32 i = 0; i < count; i++) {
		load(f, BPF_DW, R0, FP, words + 8 * (int)i);
		alu(f, BPF_ADD, dst, R0);
		alu(f, BPF_MUL, dst, R1);
		alu(f, BPF_MOV, R0, dst);
		aluk(f, BPF_RSH, R0, 32);
		alu(f, BPF_XOR, dst, R0);
	}
	alu(f, BPF_MUL, dst, R1);
	aluk(f, BPF_RSH, dst, 64 - bits);
}

/* Add the tag in R1 to TAGS. */
static void note_tag(struct npf_ebpf_function *f)
{
	u32 done = npf_ebpf_labels(f, 1);

	aluk(f, BPF_AND, R1, (1 << NPF_PEEK_TAG_BITS) - 1);
	when(f, R1, BPF_JEQ, 0, done);
	load(f, BPF_DW, R0, FP, TAGS);
	aluk(f, BPF_LSH, R0, NPF_PEEK_TAG_BITS);
	alu(f, BPF_OR, R0, R1);
	store(f, BPF_DW, FP, TAGS, R0);
	npf_ebpf_place(f, done);
}

static void read_stripped_tag(struct npf_ebpf_function *f, bool ethernet)
{
	u32 done = npf_ebpf_labels(f, 1);

	when_at(f, BPF_W, CONTEXT, offsetof(struct __sk_buff, vlan_present), BPF_JEQ, 0, done);
	if (ethernet) {
		load(f, BPF_W, R1, CONTEXT, offsetof(struct __sk_buff, vlan_tci));
		note_tag(f);
	} else {
		storek(f, BPF_DW, FP, TAGS, NPF_PEEK_ODD_TAGS);
	}
	npf_ebpf_place(f, done);
}

/* These two leave the EtherType in R0. */
static void read_ethernet(struct npf_ebpf_function *f, const struct npf_gate_opts *opts, u32 alien,
			  u32 opaque)
{
	u32 typed = npf_ebpf_labels(f, 1), done = npf_ebpf_labels(f, 1);

	aluk(f, BPF_MOV, AT, 12);
	for (u32 i = 0;; i++) {
		u32 tagged = npf_ebpf_labels(f, 1);

		npf_peek_fetch(f, opts, 4, alien);
		load_field(f, R0, 0, 2);
		load_field(f, R1, 2, 2);
		if (i == INLINE_TAGS)
			break;
		when(f, R0, BPF_JEQ, TYPE_VLAN, tagged);
		when(f, R0, BPF_JEQ, TYPE_QINQ, tagged);
		when(f, R0, BPF_JNE, TYPE_OLD_QINQ, typed);
		npf_ebpf_place(f, tagged);
		note_tag(f);
		aluk(f, BPF_ADD, AT, 4);
	}
	npf_ebpf_place(f, typed);
	aluk(f, BPF_ADD, AT, 2);
	when(f, R0, BPF_JGT, TYPE_LENGTH_MAX, done);
	when(f, R1, BPF_JEQ, SNAP_SAPS, opaque);
	jump(f, alien);
	npf_ebpf_place(f, done);
}

static void read_cooked(struct npf_ebpf_function *f, u32 opaque)
{
	aluk(f, BPF_MOV, AT, 0);
	load(f, BPF_W, R0, CONTEXT, offsetof(struct __sk_buff, protocol));
	plain(f, BPF_ALU | BPF_END | BPF_TO_BE, R0, 0, 0, 16);
	when(f, R0, BPF_JLE, TYPE_LENGTH_MAX, opaque);
}

static void check_version(struct npf_ebpf_function *f, u32 version, u32 opaque)
{
	load(f, BPF_B, R0, FP, BYTES);
	aluk(f, BPF_RSH, R0, 4);
	when(f, R0, BPF_JNE, version, opaque);
	storek(f, BPF_DW, FP, VERSION, version);
}

static void copy_field(struct npf_ebpf_function *f, u8 size, int to, int offset)
{
	load(f, size, R0, FP, BYTES + offset);
	store(f, size, FP, to, R0);
}

static void read_ip4(struct npf_ebpf_function *f, const struct npf_gate_opts *opts, u32 opaque)
{
	npf_peek_fetch(f, opts, 20, opaque);
	check_version(f, 4, opaque);
	for (int i = 0; i < 4; i++)
		storek(f, BPF_DW, FP, ADDRESSES + 8 * i, 0);
	copy_field(f, BPF_W, ADDRESSES, 12);
	copy_field(f, BPF_W, ADDRESSES + 16, 16);
	load_field(f, R0, 6, 2);
	aluk(f, BPF_AND, R0, 0x3fff);
	store(f, BPF_DW, FP, FRAGMENT, R0);
	load_field(f, R0, 2, 2);
	load(f, BPF_B, R1, FP, BYTES);
	aluk(f, BPF_AND, R1, 15);
	aluk(f, BPF_LSH, R1, 2);
	when(f, R1, BPF_JLT, 20, opaque);
	load(f, BPF_B, R2, FP, BYTES + 9);
}

static void read_ip6(struct npf_ebpf_function *f, const struct npf_gate_opts *opts, u32 opaque)
{
	npf_peek_fetch(f, opts, 40, opaque);
	check_version(f, 6, opaque);
	for (int i = 0; i < 4; i++)
		copy_field(f, BPF_DW, ADDRESSES + 8 * i, 8 + 8 * i);
	storek(f, BPF_DW, FP, FRAGMENT, 0);
	load_field(f, R0, 4, 2);
	aluk(f, BPF_ADD, R0, 40);
	aluk(f, BPF_MOV, R1, 40);
	load(f, BPF_B, R2, FP, BYTES + 6);
}

static bool starts_at_network(u32 linktype)
{
	return linktype == NPF_LINK_LINUX_SLL || linktype == NPF_LINK_LINUX_SLL2 ||
	       linktype == NPF_LINK_RAW || linktype == NPF_LINK_IPV4 || linktype == NPF_LINK_IPV6;
}

void npf_peek_ip(struct npf_ebpf_function *f, const struct npf_gate_opts *opts, u32 alien,
		 u32 opaque)
{
	static const u16 wrappers[] = { TYPE_ETHERNET, TYPE_VLAN, TYPE_QINQ,
					TYPE_OLD_QINQ, TYPE_MPLS, TYPE_MPLS_MULTICAST,
					TYPE_PPPOE };
	bool ethernet = opts->linktype == NPF_LINK_ETHERNET, socket = opts->sockets_map < 0;
	u32 ip4 = npf_ebpf_labels(f, 3), ip6 = ip4 + 1, done = ip4 + 2;

	alu(f, BPF_MOV, CONTEXT, R1);
	alu32(f, BPF_MOV, R2, R2);
	store(f, BPF_DW, FP, VERDICT, R2);
	storek(f, BPF_DW, FP, TAGS, 0);
	if (socket)
		read_stripped_tag(f, ethernet);
	if (ethernet)
		read_ethernet(f, opts, alien, opaque);
	else if (socket && starts_at_network(opts->linktype))
		read_cooked(f, opaque);
	else
		jump(f, opaque);
	when(f, R0, BPF_JEQ, TYPE_IP, ip4);
	when(f, R0, BPF_JEQ, TYPE_IP6, ip6);
	for (size_t i = 0; i < NPF_COUNT(wrappers); i++)
		when(f, R0, BPF_JEQ, wrappers[i], opaque);
	jump(f, alien);

	/* Each leaves the datagram's length in R0, the header's in R1, and the protocol in R2. */
	npf_ebpf_place(f, ip6);
	read_ip6(f, opts, opaque);
	jump(f, done);
	npf_ebpf_place(f, ip4);
	read_ip4(f, opts, opaque);
	npf_ebpf_place(f, done);
	store(f, BPF_DW, FP, IP_BYTES, R0);
	store(f, BPF_DW, FP, IP_HEADER, R1);
	store(f, BPF_DW, FP, PROTOCOL, R2);
	alu(f, BPF_ADD, AT, R1);
}
