// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The kernel's side of the table of connections. */
#include "libnpf/clock.h"
#include "libnpf/stage/cutoff.h"
#include "libnpf/stage/peek.h"
#include "stream/flow/reassembly.h"

#include <stddef.h>

/* One packet passes this often, so that the flow's timers run and it is not the first evicted. */
#define PULSE_NS NPF_SECOND
/* How long a silent connection keeps its slot from others: at first, and once it is dropping. */
#define TENURE_NS NPF_SECOND
#define LONG_TENURE_NS (600 * NPF_SECOND)

#define OF_SLOT(member) ((int)offsetof(struct npf_slot, member))
#define OF_SIDE(member) ((int)offsetof(struct npf_slot_side, member))

enum {
	/* Once the packet has been read. */
	NOW = R6,
	SLOT = R7,
	OWN = R8,
	PEER = R9,

	KEY = PEEK_END - (int)sizeof(union npf_slot_key),
	SIDE = KEY - 8, /* the sender's */
	FLAGS = SIDE - 8,
	SEQ = FLAGS - 8,
	ACK = SEQ - 8,
	SIZE = ACK - 8, /* of the payload */
	INDEX = SIZE - 8,
};

struct emitter {
	struct npf_ebpf_function *f;
	const struct npf_cutoff *cutoff;
	u32 pass;     /* without the lock */
	u32 leave_be; /* with the lock on a slot that is not to change */
	u32 keep;     /* with the lock on the packet's slot */
};

static void read_tcp(const struct emitter *e, const struct npf_gate_opts *opts)
{
	struct npf_ebpf_function *f = e->f;

	when_at(f, BPF_DW, FP, PROTOCOL, BPF_JNE, NPF_IP_TCP, e->pass);
	when_at(f, BPF_DW, FP, FRAGMENT, BPF_JNE, 0, e->pass);
	if (e->cutoff->opts.no_vlans)
		storek(f, BPF_DW, FP, TAGS, 0);
	when_at(f, BPF_DW, FP, TAGS, BPF_JGE, NPF_PEEK_ODD_TAGS, e->pass);
	npf_peek_fetch(f, opts, 14, e->pass);
	load(f, BPF_B, R1, FP, BYTES + 12);
	aluk(f, BPF_RSH, R1, 4);
	when(f, R1, BPF_JLT, 5, e->pass);
	aluk(f, BPF_LSH, R1, 2);
	load(f, BPF_DW, R0, FP, IP_HEADER);
	alu(f, BPF_ADD, R1, R0);
	/* This also passes the length 0 of segmentation offload. */
	load(f, BPF_DW, R0, FP, IP_BYTES);
	branch(f, BPF_JMP | BPF_JLT, R0, R1, e->pass);
	alu(f, BPF_SUB, R0, R1);
	store(f, BPF_DW, FP, SIZE, R0);
	load(f, BPF_B, R0, FP, BYTES + 13);
	store(f, BPF_DW, FP, FLAGS, R0);
	load_field(f, R0, 4, 4);
	store(f, BPF_DW, FP, SEQ, R0);
	load_field(f, R0, 8, 4);
	store(f, BPF_DW, FP, ACK, R0);
}

/* R2 and R3 hold the source and destination ports. */
static void put_ends(struct npf_ebpf_function *f, int side)
{
	int ports = KEY + (int)offsetof(union npf_slot_key, ports);

	for (int i = 0; i < 4; i++) {
		load(f, BPF_DW, R0, FP, ADDRESSES + 8 * i);
		store(f, BPF_DW, FP, KEY + 8 * (i ^ 2 * side), R0);
	}
	store(f, BPF_H, FP, ports + 2 * side, R2);
	store(f, BPF_H, FP, ports + 2 * !side, R3);
	storek(f, BPF_DW, FP, SIDE, side);
}

static void make_key(const struct emitter *e)
{
	struct npf_ebpf_function *f = e->f;
	u32 higher = npf_ebpf_labels(f, 2), done = higher + 1;

	load_field(f, R2, 0, 2);
	load_field(f, R3, 2, 2);
	branch(f, BPF_JMP | BPF_JEQ, R2, R3, e->pass);
	branch(f, BPF_JMP | BPF_JGT, R2, R3, higher);
	put_ends(f, 0);
	jump(f, done);
	npf_ebpf_place(f, higher);
	put_ends(f, 1);
	npf_ebpf_place(f, done);
	load(f, BPF_DW, R0, FP, VERSION);
	aluk(f, BPF_LSH, R0, NPF_SLOT_VERSION_AT);
	load(f, BPF_DW, R1, FP, TAGS);
	alu(f, BPF_OR, R0, R1);
	store(f, BPF_W, FP, KEY + (int)offsetof(union npf_slot_key, realm), R0);
}

/* Leaves what the lock was in R1. */
static void exchange_lock(struct npf_ebpf_function *f, int value)
{
	aluk(f, BPF_MOV, R1, value);
	plain(f, BPF_STX | BPF_ATOMIC | BPF_W, SLOT, R1, OF_SLOT(lock), BPF_XCHG);
}

static void point_at_sides(struct npf_ebpf_function *f)
{
	u32 done = npf_ebpf_labels(f, 1);

	alu(f, BPF_MOV, OWN, SLOT);
	aluk(f, BPF_ADD, OWN, OF_SLOT(sides[0]));
	alu(f, BPF_MOV, PEER, SLOT);
	aluk(f, BPF_ADD, PEER, OF_SLOT(sides[1]));
	when_at(f, BPF_DW, FP, SIDE, BPF_JEQ, 0, done);
	alu(f, BPF_MOV, R0, OWN);
	alu(f, BPF_MOV, OWN, PEER);
	alu(f, BPF_MOV, PEER, R0);
	npf_ebpf_place(f, done);
}

/* By its index in R2. */
static void find_slot(const struct emitter *e)
{
	struct npf_ebpf_function *f = e->f;

	store(f, BPF_W, FP, INDEX, R2);
	load_map(f, R1, e->cutoff->map);
	point_at_stack(f, R2, INDEX);
	call_helper(f, BPF_FUNC_map_lookup_elem);
	when(f, R0, BPF_JEQ, 0, e->pass);
	alu(f, BPF_MOV, SLOT, R0);
}

static void lock_slot(const struct emitter *e)
{
	struct npf_ebpf_function *f = e->f;
	u32 missed = npf_ebpf_labels(f, 2), locked = missed + 1;

	aluk(f, BPF_MOV, R2, NPF_SLOT_HALT);
	find_slot(e);
	when_at(f, BPF_B, SLOT, OF_SLOT(retired), BPF_JNE, 0, e->pass);
	call_helper(f, BPF_FUNC_ktime_get_ns);
	alu(f, BPF_MOV, NOW, R0);
	npf_stage_put_hash(f, R2, KEY, sizeof(union npf_slot_key) / 8, e->cutoff->secret,
			   NPF_SLOT_BITS);
	find_slot(e);
	exchange_lock(f, 1);
	when(f, R1, BPF_JEQ, 0, locked);
	when_at(f, BPF_DW, FP, FLAGS, BPF_JSET, NPF_TCP_CONTROL, missed);
	jump(f, e->pass);
	npf_ebpf_place(f, missed);
	storek(f, BPF_B, SLOT, OF_SLOT(retired), 1);
	jump(f, e->pass);
	npf_ebpf_place(f, locked);
	point_at_sides(f);
}

static void start_slot(struct npf_ebpf_function *f)
{
	for (int at = 0; at < (int)sizeof(union npf_slot_key); at += 8) {
		load(f, BPF_DW, R0, FP, KEY + at);
		store(f, BPF_DW, SLOT, OF_SLOT(key) + at, R0);
	}
	storek(f, BPF_B, SLOT, OF_SLOT(retired), 0);
	storek(f, BPF_B, SLOT, OF_SLOT(dropping), 0);
	storek(f, BPF_DW, SLOT, OF_SLOT(owner), 0);
	store(f, BPF_DW, SLOT, OF_SLOT(born_ns), NOW);
	for (int at = 0; at < 2 * (int)sizeof(struct npf_slot_side); at += 8)
		storek(f, BPF_DW, SLOT, OF_SLOT(sides) + at, 0);
	load_wide(f, R0, NPF_NO_LIMIT, 0);
	store(f, BPF_DW, OWN, OF_SIDE(limit), R0);
	store(f, BPF_DW, PEER, OF_SIDE(limit), R0);
}

/* A SYN belongs to the slot's connection if it is a repetition, or the first answer. */
static void check_syn(struct npf_ebpf_function *f, u32 same, u32 other)
{
	u32 seen = npf_ebpf_labels(f, 1);

	when_at(f, BPF_B, OWN, OF_SIDE(seen), BPF_JNE, 0, seen);
	when_at(f, BPF_DW, FP, FLAGS, BPF_JSET, NPF_TCP_ACK, same);
	jump(f, other);
	npf_ebpf_place(f, seen);
	when_at(f, BPF_B, OWN, OF_SIDE(done), BPF_JNE, 0, other);
	when_at(f, BPF_B, OWN, OF_SIDE(syn), BPF_JEQ, 0, other);
	load(f, BPF_DW, R0, FP, SEQ);
	aluk(f, BPF_ADD, R0, 1);
	load(f, BPF_W, R1, OWN, OF_SIDE(origin));
	branch(f, BPF_JMP32 | BPF_JEQ, R0, R1, same);
	jump(f, other);
}

/* Go on if the slot is the packet's connection's, or can be made so. */
static void enter_slot(const struct emitter *e)
{
	struct npf_ebpf_function *f = e->f;
	u32 syn = npf_ebpf_labels(f, 6), lost = syn + 1, foreign = syn + 2, vacant = syn + 3;
	u32 start = syn + 4, done = syn + 5, loose = npf_ebpf_labels(f, 1);

	for (int at = 0; at < (int)sizeof(union npf_slot_key); at += 8) {
		load(f, BPF_DW, R0, FP, KEY + at);
		load(f, BPF_DW, R1, SLOT, OF_SLOT(key) + at);
		branch(f, BPF_JMP | BPF_JNE, R0, R1, foreign);
	}
	when_at(f, BPF_B, SLOT, OF_SLOT(retired), BPF_JNE, 0, lost);
	when_at(f, BPF_DW, FP, FLAGS, BPF_JSET, NPF_TCP_SYN, syn);
	jump(f, done);
	npf_ebpf_place(f, syn);
	check_syn(f, done, lost);

	npf_ebpf_place(f, lost);
	storek(f, BPF_B, SLOT, OF_SLOT(retired), 1);
	when_at(f, BPF_B, SLOT, OF_SLOT(dropping), BPF_JEQ, 0, vacant);

	npf_ebpf_place(f, foreign);
	when_at(f, BPF_B, SLOT, OF_SLOT(dropping), BPF_JEQ, 0, loose);
	when_at(f, BPF_DW, SLOT, OF_SLOT(owner), BPF_JNE, 0, e->leave_be);
	npf_ebpf_place(f, loose);
	load(f, BPF_DW, R0, SLOT, OF_SLOT(until_ns));
	branch(f, BPF_JMP | BPF_JGT, R0, NOW, e->leave_be);

	npf_ebpf_place(f, vacant);
	when_at(f, BPF_DW, FP, FLAGS, BPF_JSET, NPF_TCP_FIN | NPF_TCP_RST, e->leave_be);
	when(f, R0, BPF_JSET, NPF_TCP_SYN, start);
	when_at(f, BPF_DW, FP, SIZE, BPF_JEQ, 0, e->leave_be);
	npf_ebpf_place(f, start);
	start_slot(f);
	npf_ebpf_place(f, done);
}

/* A side's first packet gives its origin. */
static void start_side(const struct emitter *e)
{
	struct npf_ebpf_function *f = e->f;
	u32 syn = npf_ebpf_labels(f, 2), done = syn + 1;

	when_at(f, BPF_B, OWN, OF_SIDE(seen), BPF_JNE, 0, done);
	storek(f, BPF_B, OWN, OF_SIDE(seen), 1);
	load(f, BPF_DW, R1, FP, SEQ);
	store(f, BPF_W, OWN, OF_SIDE(origin), R1);
	when_at(f, BPF_DW, FP, FLAGS, BPF_JSET, NPF_TCP_SYN, syn);
	jump(f, done);
	npf_ebpf_place(f, syn);
	aluk(f, BPF_ADD, R1, 1);
	store(f, BPF_W, OWN, OF_SIDE(origin), R1);
	storek(f, BPF_B, OWN, OF_SIDE(syn), 1);
	load_wide(f, R0, e->cutoff->opts.ceiling, 0);
	store(f, BPF_DW, OWN, OF_SIDE(limit), R0);
	npf_ebpf_place(f, done);
}

/* Go on with a packet that has an acknowledgement, and no SYN, FIN or RST. */
static void take_control(const struct emitter *e)
{
	struct npf_ebpf_function *f = e->f;
	u32 reset = npf_ebpf_labels(f, 3), fin = reset + 1, done = reset + 2;

	load(f, BPF_DW, R0, FP, FLAGS);
	when(f, R0, BPF_JSET, NPF_TCP_RST, reset);
	when(f, R0, BPF_JSET, NPF_TCP_FIN, fin);
	aluk(f, BPF_AND, R0, NPF_TCP_SYN | NPF_TCP_ACK);
	when(f, R0, BPF_JEQ, NPF_TCP_ACK, done);
	jump(f, e->keep);
	npf_ebpf_place(f, reset);
	storek(f, BPF_B, PEER, OF_SIDE(done), 1);
	npf_ebpf_place(f, fin);
	storek(f, BPF_B, OWN, OF_SIDE(done), 1);
	jump(f, e->keep);
	npf_ebpf_place(f, done);
	when_at(f, BPF_B, OWN, OF_SIDE(done), BPF_JNE, 0, e->keep);
}

/* Put in `dst` the place of a number on the stack, in a side's stream. This changes R0 and R1. */
static void locate(struct npf_ebpf_function *f, u8 dst, int number, u8 side, u32 far)
{
	load(f, BPF_DW, R1, side, OF_SIDE(reach));
	load(f, BPF_W, R0, side, OF_SIDE(origin));
	load(f, BPF_DW, dst, FP, number);
	alu32(f, BPF_SUB, dst, R0);
	alu32(f, BPF_SUB, dst, R1);
	alu32k(f, BPF_ADD, dst, NPF_TCP_REACH);
	when(f, dst, BPF_JGT, 2 * NPF_TCP_REACH, far);
	aluk(f, BPF_SUB, dst, NPF_TCP_REACH);
	alu(f, BPF_ADD, dst, R1);
}

/* Leaves R4 0 if the acknowledgement tells nothing that is needed, and R5 `spent` as it was. */
static void take_ack(struct npf_ebpf_function *f)
{
	u32 done = npf_ebpf_labels(f, 1);

	load(f, BPF_B, R5, OWN, OF_SIDE(spent));
	load(f, BPF_DW, R1, FP, ACK);
	load(f, BPF_W, R4, OWN, OF_SIDE(ack));
	store(f, BPF_W, OWN, OF_SIDE(ack), R1);
	alu(f, BPF_XOR, R4, R1);
	load(f, BPF_B, R0, OWN, OF_SIDE(acks));
	storek(f, BPF_B, OWN, OF_SIDE(acks), 1);
	aluk(f, BPF_XOR, R0, 1);
	alu(f, BPF_OR, R4, R0);
	when(f, R5, BPF_JNE, 0, done);
	locate(f, R2, ACK, PEER, done);
	load(f, BPF_DW, R0, PEER, OF_SIDE(limit));
	branch(f, BPF_JMP | BPF_JSLT, R2, R0, done);
	storek(f, BPF_B, OWN, OF_SIDE(spent), 1);
	npf_ebpf_place(f, done);
}

/* A packet goes if its data is not wanted, and its acknowledgement is not needed. */
static void judge(const struct emitter *e)
{
	struct npf_ebpf_function *f = e->f;
	u32 placed = npf_ebpf_labels(f, 3), past = placed + 1, idle = placed + 2;

	take_ack(f);
	locate(f, R2, SEQ, OWN, e->keep);
	load(f, BPF_DW, R3, FP, SIZE);
	when(f, R3, BPF_JEQ, 0, placed);
	alu(f, BPF_MOV, R0, R2);
	alu(f, BPF_ADD, R0, R3);
	branch(f, BPF_JMP | BPF_JSLE, R0, R1, placed);
	store(f, BPF_DW, OWN, OF_SIDE(reach), R0);
	npf_ebpf_place(f, placed);
	load(f, BPF_DW, R0, OWN, OF_SIDE(limit));
	branch(f, BPF_JMP | BPF_JSGE, R2, R0, past);
	if (!e->cutoff->opts.empties) {
		when(f, R3, BPF_JNE, 0, e->keep);
		when(f, R5, BPF_JNE, 0, idle);
	}
	jump(f, e->keep);
	npf_ebpf_place(f, past);
	when(f, R5, BPF_JNE, 0, idle);
	when(f, R4, BPF_JNE, 0, e->keep);
	npf_ebpf_place(f, idle);
	load(f, BPF_DW, R0, SLOT, OF_SLOT(passed_ns));
	aluk(f, BPF_ADD, R0, PULSE_NS);
	branch(f, BPF_JMP | BPF_JLT, R0, NOW, e->keep);
}

static void add_to(struct npf_ebpf_function *f, int counter, u8 src)
{
	load(f, BPF_DW, R0, OWN, counter);
	alu(f, BPF_ADD, R0, src);
	store(f, BPF_DW, OWN, counter, R0);
}

static void set_tenure(struct npf_ebpf_function *f, u64 ns)
{
	load_wide(f, R0, ns, 0);
	alu(f, BPF_ADD, R0, NOW);
	store(f, BPF_DW, SLOT, OF_SLOT(until_ns), R0);
}

static void count_drop(struct npf_ebpf_function *f)
{
	u32 done = npf_ebpf_labels(f, 1);

	aluk(f, BPF_MOV, R2, 1);
	add_to(f, OF_SIDE(packets), R2);
	load(f, BPF_DW, R1, FP, IP_BYTES);
	add_to(f, OF_SIDE(bytes), R1);
	load(f, BPF_B, R0, OWN, OF_SIDE(tcp_flags));
	load(f, BPF_DW, R1, FP, FLAGS);
	alu(f, BPF_OR, R0, R1);
	store(f, BPF_B, OWN, OF_SIDE(tcp_flags), R0);
	store(f, BPF_DW, OWN, OF_SIDE(last_ns), NOW);
	storek(f, BPF_B, SLOT, OF_SLOT(dropping), 1);
	set_tenure(f, LONG_TENURE_NS);
	when_at(f, BPF_DW, FP, SIZE, BPF_JEQ, 0, done);
	add_to(f, OF_SIDE(data_packets), R2);
	storek(f, BPF_B, OWN, OF_SIDE(cut), 1);
	npf_ebpf_place(f, done);
}

/* A connection that has ended with nothing dropped gives up its slot at once. */
static void note_pass(const struct emitter *e)
{
	struct npf_ebpf_function *f = e->f;

	store(f, BPF_DW, SLOT, OF_SLOT(passed_ns), NOW);
	when_at(f, BPF_B, SLOT, OF_SLOT(dropping), BPF_JNE, 0, e->leave_be);
	set_tenure(f, TENURE_NS);
	when_at(f, BPF_B, OWN, OF_SIDE(done), BPF_JEQ, 0, e->leave_be);
	when_at(f, BPF_B, PEER, OF_SIDE(done), BPF_JEQ, 0, e->leave_be);
	storek(f, BPF_DW, SLOT, OF_SLOT(until_ns), 0);
}

int npf_cutoff_emit(struct npf_stage *stage, const struct npf_gate_opts *opts,
		    struct npf_ebpf_function *f)
{
	u32 first = npf_ebpf_labels(f, 5), discard = first + 3, reject = first + 4;
	struct emitter e = { f, (struct npf_cutoff *)stage, first, first + 1, first + 2 };

	branchk(f, BPF_JMP32 | BPF_JEQ, R2, 0, reject);
	npf_peek_ip(f, opts, e.pass, e.pass);
	read_tcp(&e, opts);
	make_key(&e);
	lock_slot(&e);
	enter_slot(&e);
	start_side(&e);
	take_control(&e);
	judge(&e);
	count_drop(f);
	exchange_lock(f, 0);
	conclude(f, discard, NPF_STAGE_CUT_OFF);

	npf_ebpf_place(f, e.keep);
	note_pass(&e);
	npf_ebpf_place(f, e.leave_be);
	exchange_lock(f, 0);
	conclude(f, e.pass, NPF_STAGE_PASS);
	conclude(f, reject, NPF_STAGE_FILTERED);
	return npf_ebpf_finish(f);
}
