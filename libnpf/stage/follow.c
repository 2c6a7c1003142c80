// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Passes all that a follower may keep. It learns from the packets that the filter keeps, before
 * they leave the kernel, so nothing that comes after one can be too early.
 *
 * What it has learnt is a table of times, by hash, until which something passes. That is never
 * full and needs no lock, and a collision only lets more through.
 */
#include "libnpf/stage/peek.h"

#include "libnpf/gate/sys.h"
#include "vm/walk.h"

#include <netinet/in.h>
#include <npf/follow.h>
#include <unistd.h>

#define TABLE_BITS 18
/* Time counts in units of 2^30 ns. A follower remembers an idle connection for 600 s. */
#define TICK_SHIFT 30
#define TICKS_KEPT 600

enum {
	TABLE = R8,
	NOW = R9,
	/* After the hashed times: until when everything passes. */
	ALL = 4 << TABLE_BITS,
};

struct follow_stage {
	struct npf_stage stage;
	int map;
	u64 secret;
};

static void open_table(struct npf_ebpf_function *f, const struct follow_stage *follow)
{
	call_helper(f, BPF_FUNC_ktime_get_coarse_ns);
	aluk(f, BPF_RSH, R0, TICK_SHIFT);
	alu(f, BPF_MOV, NOW, R0);
	point_at_value(f, TABLE, follow->map, 0);
}

/* Renew the time that R2 points to if the packet is kept, or passes by it. */
static void visit(struct npf_ebpf_function *f)
{
	u32 renew = npf_ebpf_labels(f, 2), done = renew + 1;

	load(f, BPF_W, R1, R2, 0);
	when_at(f, BPF_DW, FP, VERDICT, BPF_JNE, 0, renew);
	branch(f, BPF_JMP | BPF_JLE, R1, NOW, done);
	npf_ebpf_place(f, renew);
	aluk(f, BPF_MOV, R5, 1);
	alu(f, BPF_MOV, R0, NOW);
	aluk(f, BPF_ADD, R0, TICKS_KEPT);
	/* Most packets then leave the cache line shared. */
	branch(f, BPF_JMP | BPF_JEQ, R0, R1, done);
	store(f, BPF_W, R2, 0, R0);
	npf_ebpf_place(f, done);
}

static void visit_hash(struct npf_ebpf_function *f)
{
	aluk(f, BPF_AND, R0, (1 << TABLE_BITS) - 1);
	aluk(f, BPF_LSH, R0, 2);
	alu(f, BPF_MOV, R2, TABLE);
	alu(f, BPF_ADD, R2, R0);
	visit(f);
}

static void when_extension(struct npf_ebpf_function *f, u32 label)
{
	load(f, BPF_DW, R0, FP, PROTOCOL);
	for (u32 protocol = 0; protocol <= UINT8_MAX; protocol++) {
		if (npf_walk_extension(protocol))
			when(f, R0, BPF_JEQ, protocol, label);
	}
}

static void when_tunnel(struct npf_ebpf_function *f, const struct npf_gate_opts *opts, u32 label)
{
	u32 done = npf_ebpf_labels(f, 1);

	when_at(f, BPF_DW, FP, PROTOCOL, BPF_JEQ, IPPROTO_IPIP, label);
	when(f, R0, BPF_JEQ, IPPROTO_IPV6, label);
	when(f, R0, BPF_JEQ, IPPROTO_GRE, label);
	when(f, R0, BPF_JNE, IPPROTO_UDP, done);
	npf_peek_fetch(f, opts, 4, done);
	load_field(f, R0, 2, 2);
	when(f, R0, BPF_JEQ, NPF_PORT_VXLAN, label);
	when(f, R0, BPF_JEQ, NPF_PORT_GENEVE, label);
	npf_ebpf_place(f, done);
}

/*
 * A connection is known by its pair of addresses, which its fragments have too. FTP is known by
 * either host, since an announcement may name a third one. R5 is left 1 if the packet passes.
 */
static void look_up(struct npf_ebpf_function *f, const struct follow_stage *follow, u32 flags)
{
	u32 tcp = npf_ebpf_labels(f, 2), done = tcp + 1;

	aluk(f, BPF_MOV, R5, 0);
	npf_stage_put_hash(f, R3, ADDRESSES, 2, follow->secret, TABLE_BITS);
	npf_stage_put_hash(f, R4, ADDRESSES + 16, 2, follow->secret, TABLE_BITS);
	if (flags & NPF_FOLLOW_CONNECTION) {
		alu(f, BPF_MOV, R0, R3);
		alu(f, BPF_ADD, R0, R4);
		visit_hash(f);
	}
	if (!(flags & NPF_FOLLOW_FTP))
		return;
	when_extension(f, tcp);
	when(f, R0, BPF_JNE, IPPROTO_TCP, done);
	npf_ebpf_place(f, tcp);
	for (int hash = R3; hash <= R4; hash++) {
		alu(f, BPF_MOV, R0, hash);
		visit_hash(f);
	}
	npf_ebpf_place(f, done);
}

static int emit(struct npf_stage *stage, const struct npf_gate_opts *opts,
		struct npf_ebpf_function *f)
{
	const struct follow_stage *follow = (struct follow_stage *)stage;
	bool learns = opts->follow & (NPF_FOLLOW_FTP | NPF_FOLLOW_CONNECTION);
	u32 pass = npf_ebpf_labels(f, 4), drop = pass + 1, judge = pass + 2, opaque = pass + 3;

	npf_peek_ip(f, opts, judge, opaque);
	if (opts->follow & NPF_FOLLOW_DEEP)
		when_tunnel(f, opts, opaque);
	if (learns) {
		open_table(f, follow);
		look_up(f, follow, opts->follow);
		when(f, R5, BPF_JNE, 0, pass);
		aluk(f, BPF_ADD, TABLE, ALL);
		load(f, BPF_W, R0, TABLE, 0);
		branch(f, BPF_JMP | BPF_JGT, R0, NOW, pass);
	}
	/* A fragment that comes before its first is counted by the follower, so all must pass. */
	when_at(f, BPF_DW, FP, FRAGMENT, BPF_JNE, 0, pass);
	when_extension(f, pass);
	npf_ebpf_place(f, judge);
	when_at(f, BPF_DW, FP, VERDICT, BPF_JNE, 0, pass);
	conclude(f, drop, NPF_STAGE_FILTERED);

	/* The addresses are unknown, and the other direction may come with no label or tunnel. */
	npf_ebpf_place(f, opaque);
	if (learns) {
		when_at(f, BPF_DW, FP, VERDICT, BPF_JEQ, 0, pass);
		open_table(f, follow);
		alu(f, BPF_MOV, R2, TABLE);
		aluk(f, BPF_ADD, R2, ALL);
		visit(f);
	}
	conclude(f, pass, NPF_STAGE_PASS);
	return npf_ebpf_finish(f);
}

static void release(struct npf_stage *stage)
{
	close(((struct follow_stage *)stage)->map);
	free(stage);
}

int npf_follow_stage_new(const struct npf_gate_opts *opts, struct npf_stage **stage)
{
	bool learns = opts->follow & (NPF_FOLLOW_FTP | NPF_FOLLOW_CONNECTION);
	int map = npf_sys_map(BPF_MAP_TYPE_ARRAY, "npf_follow", sizeof(u32),
			      learns * ALL + sizeof(u32), 1, 0);
	struct follow_stage *made = map < 0 ? NULL : malloc(sizeof(*made));

	if (!made) {
		if (map >= 0)
			close(map);
		return map < 0 ? map : -ENOMEM;
	}
	*made = (struct follow_stage){ { emit, release }, map, npf_random() | 1 };
	*stage = &made->stage;
	return 0;
}
