// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "libnpf/gate/chain.h"

#include "libnpf/gate/sys.h"
#include "libnpf/gate/view.h"

#include <linux/if_link.h>
#include <linux/if_packet.h>
#include <npf/live.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	/* A stage may use any register, and the stack above this. */
	SAVED_CONTEXT = -512,
};

void npf_chain_point(const struct npf_chain *chain, struct npf_ebpf_function *f, u32 slot)
{
	point_at_value(f, R1, chain->control_map, slot * sizeof(struct npf_chain_slot));
}

/* To the slot in R3. */
static void tail_call(const struct npf_chain *chain, struct npf_ebpf_function *f)
{
	alu(f, BPF_MOV, R1, CONTEXT);
	load_map(f, R2, chain->programs);
	call_helper(f, BPF_FUNC_tail_call);
}

static void try_slot(const struct npf_chain *chain, struct npf_ebpf_function *f, u32 slot)
{
	aluk(f, BPF_MOV, R3, slot);
	tail_call(chain, f);
}

/* Only an interface whose sockets do not come first is in the map. */
static void redirect(const struct npf_chain *chain, struct npf_ebpf_function *f)
{
	u32 first = npf_ebpf_labels(f, 1);

	load(f, BPF_W, R0, CONTEXT, offsetof(struct xdp_md, ingress_ifindex));
	store(f, BPF_W, FP, -8, R0);
	load_map(f, R1, chain->first_sockets);
	point_at_stack(f, R2, -8);
	call_helper(f, BPF_FUNC_map_lookup_elem);
	load(f, BPF_W, R2, CONTEXT, offsetof(struct xdp_md, rx_queue_index));
	branchk(f, BPF_JMP | BPF_JEQ, R0, 0, first);
	load(f, BPF_W, R0, R0, 0);
	alu32(f, BPF_ADD, R2, R0);
	npf_ebpf_place(f, first);
	load_map(f, R1, chain->opts->sockets_map);
	aluk(f, BPF_MOV, R3, XDP_PASS);
	call_helper(f, BPF_FUNC_redirect_map);
}

static void deliver(const struct npf_chain *chain, struct npf_ebpf_function *f, u32 length)
{
	if (npf_gate_is_xdp(chain->opts))
		redirect(chain, f);
	else
		alu32k(f, BPF_MOV, R0, length);
	leave(f);
}

static void withhold(const struct npf_chain *chain, struct npf_ebpf_function *f, u32 xdp_action)
{
	aluk(f, BPF_MOV, R0, npf_gate_is_xdp(chain->opts) ? xdp_action : 0);
	leave(f);
}

/* The host would have got a frame that the filters reject, but not one of a stream that they keep.
 */
static void count_and_withhold(const struct npf_chain *chain, struct npf_ebpf_function *f, bool cut)
{
	int counter = cut ? offsetof(struct npf_gate_counts, cut_off)
			  : offsetof(struct npf_gate_counts, filtered);
	u32 done = npf_ebpf_labels(f, 1);

	storek(f, BPF_DW, FP, -8, 0);
	load_map(f, R1, chain->counts);
	point_at_stack(f, R2, -8);
	call_helper(f, BPF_FUNC_map_lookup_elem);
	branchk(f, BPF_JMP | BPF_JEQ, R0, 0, done);
	load(f, BPF_DW, R1, R0, counter);
	aluk(f, BPF_ADD, R1, 1);
	store(f, BPF_DW, R0, counter, R1);
	npf_ebpf_place(f, done);
	withhold(chain, f, cut ? XDP_DROP : XDP_PASS);
}

void npf_chain_keep(const struct npf_chain *chain, struct npf_ebpf_function *f, u32 length)
{
	try_slot(chain, f, NPF_SLOT_KEPT);
	deliver(chain, f, length);
}

void npf_chain_reject(const struct npf_chain *chain, struct npf_ebpf_function *f, u32 next)
{
	if (next != NPF_NO_SLOT) {
		try_slot(chain, f, next);
		npf_chain_keep(chain, f, NPF_WHOLE);
		return;
	}
	try_slot(chain, f, NPF_SLOT_REJECTED);
	count_and_withhold(chain, f, false);
}

static void check_direction(const struct npf_gate_opts *opts, struct npf_ebpf_function *f,
			    u32 left_out)
{
	u32 incoming = npf_ebpf_labels(f, 2), wanted = incoming + 1;

	if (!npf_gate_is_xdp(opts)) {
		load(f, BPF_W, R0, CONTEXT, offsetof(struct __sk_buff, pkt_type));
		branchk(f, BPF_JMP32 | BPF_JNE, R0, PACKET_OUTGOING, incoming);
		load(f, BPF_W, R0, CONTEXT, offsetof(struct __sk_buff, ifindex));
		branchk(f, BPF_JMP32 | BPF_JEQ, R0, NPF_LOOPBACK_IFINDEX, left_out);
		jump(f, opts->flags & NPF_LIVE_NO_OUTGOING ? left_out : wanted);
	}
	npf_ebpf_place(f, incoming);
	if (opts->flags & NPF_LIVE_NO_INCOMING)
		jump(f, left_out);
	npf_ebpf_place(f, wanted);
}

static void write_entry(const struct npf_chain *chain, struct npf_ebpf_function *f)
{
	u32 left_out = npf_ebpf_labels(f, 3), unfiltered = left_out + 1, later = left_out + 2;

	alu(f, BPF_MOV, CONTEXT, R1);
	check_direction(chain->opts, f, left_out);
	point_at_value(f, R1, chain->control_map, offsetof(struct npf_chain_control, head));
	load(f, BPF_W, R3, R1, 0);
	branchk(f, BPF_JMP | BPF_JEQ, R3, NPF_NO_SLOT, unfiltered);
	/* The kernel makes a direct jump of a call to a constant slot, and most gates use just one.
	 */
	branchk(f, BPF_JMP | BPF_JNE, R3, NPF_SLOT_FIRST, later);
	try_slot(chain, f, NPF_SLOT_FIRST);
	npf_chain_keep(chain, f, NPF_WHOLE);
	npf_ebpf_place(f, later);
	tail_call(chain, f);
	npf_chain_keep(chain, f, NPF_WHOLE);
	npf_ebpf_place(f, unfiltered);
	npf_chain_keep(chain, f, chain->opts->snaplen ? chain->opts->snaplen : NPF_WHOLE);
	npf_ebpf_place(f, left_out);
	withhold(chain, f, XDP_PASS);
}

static int make_maps(struct npf_chain *chain)
{
	void *control;

	chain->control_map = npf_sys_map(BPF_MAP_TYPE_ARRAY, "npf_control", sizeof(u32),
					 sizeof(*chain->control), 1, BPF_F_MMAPABLE);
	if (chain->control_map < 0)
		return chain->control_map;
	control = mmap(NULL, sizeof(*chain->control), PROT_READ | PROT_WRITE, MAP_SHARED,
		       chain->control_map, 0);
	if (control == MAP_FAILED)
		return -errno;
	chain->control = control;
	chain->control->head = NPF_NO_SLOT;
	chain->programs = npf_sys_map(BPF_MAP_TYPE_PROG_ARRAY, "npf_programs", sizeof(u32),
				      sizeof(u32), NPF_SLOTS, 0);
	if (chain->programs < 0)
		return chain->programs;
	chain->counts = npf_sys_map(BPF_MAP_TYPE_PERCPU_ARRAY, "npf_counts", sizeof(u32),
				    sizeof(struct npf_gate_counts), 1, 0);
	if (chain->counts < 0 || !npf_gate_is_xdp(chain->opts))
		return chain->counts < 0 ? chain->counts : 0;
	chain->first_sockets = npf_sys_map(BPF_MAP_TYPE_HASH, "npf_interfaces", sizeof(u32),
					   sizeof(u32), NPF_INTERFACES_MAX, 0);
	return chain->first_sockets < 0 ? chain->first_sockets : 0;
}

/* To subtract pointers takes CAP_PERFMON, which the verifier asks of larger programs too. */
static int probe(const struct npf_gate_opts *opts)
{
	struct npf_ebpf_function f = { 0 };
	char why[1];
	int fd;

	alu(&f, BPF_MOV, R0, FP);
	alu(&f, BPF_SUB, R0, FP);
	leave(&f);
	fd = npf_sys_load(&f, npf_gate_is_xdp(opts), why, sizeof(why));
	npf_ebpf_function_free(&f);
	if (fd >= 0)
		close(fd);
	return fd == -EACCES ? -EPERM : fd < 0 ? fd : 0;
}

bool npf_chain_may_load(const struct npf_chain *chain)
{
	return probe(chain->opts) != -EPERM;
}

int npf_chain_open(struct npf_chain *chain, const struct npf_gate_opts *opts)
{
	struct npf_ebpf_function f = { 0 };
	char why[1];
	int err;

	*chain = (struct npf_chain){ opts, NULL, -1, -1, -1, -1, -1, npf_sys_cpus() };
	err = chain->cpus < 0 ? chain->cpus : probe(opts);
	if (!err)
		err = make_maps(chain);
	if (err)
		return err;
	write_entry(chain, &f);
	chain->entry = npf_sys_load(&f, npf_gate_is_xdp(opts), why, sizeof(why));
	npf_ebpf_function_free(&f);
	return chain->entry < 0 ? chain->entry : 0;
}

void npf_chain_close(struct npf_chain *chain)
{
	const int fds[] = { chain->entry, chain->first_sockets, chain->counts, chain->programs,
			    chain->control_map };

	if (chain->control)
		munmap(chain->control, sizeof(*chain->control));
	for (size_t i = 0; i < NPF_COUNT(fds); i++) {
		if (fds[i] >= 0)
			close(fds[i]);
	}
}

int npf_chain_link(const struct npf_chain *chain, int ifindex, u32 first_socket, bool *native)
{
	int link = first_socket
			   ? npf_sys_update(chain->first_sockets, &ifindex, &first_socket, BPF_ANY)
			   : 0;

	if (link)
		return link;
	link = npf_sys_link_xdp(chain->entry, ifindex, XDP_FLAGS_DRV_MODE);
	*native = link >= 0;
	if (*native || link == -EBUSY || link == -EEXIST)
		return link;
	return npf_sys_link_xdp(chain->entry, ifindex, XDP_FLAGS_SKB_MODE);
}

/* In turn, so that a packet on its way to a slot that was given back finds it empty. */
u32 npf_chain_take(struct npf_chain *chain)
{
	u32 slot = chain->last_taken;

	do
		slot = (slot + 1) % NPF_SLOTS;
	while (slot < NPF_SLOT_FIRST || chain->taken[slot]);
	chain->taken[slot] = true;
	return chain->last_taken = slot;
}

void npf_chain_give(struct npf_chain *chain, u32 slot)
{
	npf_chain_tick(chain, slot, true);
	npf_sys_delete(chain->programs, &slot);
	chain->taken[slot] = false;
}

void npf_chain_tick(const struct npf_chain *chain, u32 slot, bool bypass)
{
	u32 *epoch = &chain->control->slots[slot].epoch;

	__atomic_store_n(epoch, ((*epoch | 1) + 1 + bypass) & INT32_MAX, __ATOMIC_SEQ_CST);
}

int npf_chain_load(const struct npf_chain *chain, u32 slot, struct npf_ebpf_function *f, char *why,
		   size_t size)
{
	int fd = npf_sys_load(f, npf_gate_is_xdp(chain->opts), why, size), err;

	npf_ebpf_function_free(f);
	if (fd < 0)
		return fd;
	err = npf_sys_update(chain->programs, &slot, &fd, BPF_ANY);
	close(fd);
	return err;
}

/* A call would need BTF, for the stage to load from the packet. */
static void splice_in(struct npf_ebpf_function *f, const struct npf_ebpf_function *stage)
{
	u32 places = npf_ebpf_labels(f, stage->count + 1);

	for (u32 i = 0; i < stage->count; i++) {
		struct npf_ebpf_slot slot = { stage->slots[i].insn };
		u32 class = BPF_CLASS(slot.insn.code);

		npf_ebpf_place(f, places + i);
		if (slot.insn.code == (BPF_JMP | BPF_EXIT))
			slot = (struct npf_ebpf_slot){ { BPF_JMP | BPF_JA },
						       places + stage->count };
		else if ((class == BPF_JMP || class == BPF_JMP32) &&
			 BPF_OP(slot.insn.code) != BPF_CALL)
			slot.label = places + i + 1 + slot.insn.off;
		npf_ebpf_put(f, slot);
	}
	npf_ebpf_place(f, places + stage->count);
}

static void write_stage(const struct npf_chain *chain, struct npf_ebpf_function *f,
			const struct npf_ebpf_function *stage, bool kept)
{
	u32 filtered = npf_ebpf_labels(f, 2), cut = filtered + 1;

	store(f, BPF_DW, FP, SAVED_CONTEXT, R1);
	aluk(f, BPF_MOV, R2, kept);
	splice_in(f, stage);
	load(f, BPF_DW, CONTEXT, FP, SAVED_CONTEXT);
	branchk(f, BPF_JMP32 | BPF_JEQ, R0, NPF_STAGE_FILTERED, filtered);
	branchk(f, BPF_JMP32 | BPF_JEQ, R0, NPF_STAGE_CUT_OFF, cut);
	deliver(chain, f, NPF_WHOLE);
	npf_ebpf_place(f, filtered);
	count_and_withhold(chain, f, false);
	npf_ebpf_place(f, cut);
	count_and_withhold(chain, f, true);
}

int npf_chain_set_stage(const struct npf_chain *chain, struct npf_stage *stage, char *why,
			size_t size)
{
	struct npf_ebpf_function body = { 0 };
	int err = stage->emit(stage, chain->opts, &body);

	*why = 0;
	for (u32 slot = NPF_SLOT_REJECTED; slot <= NPF_SLOT_KEPT && !err; slot++) {
		struct npf_ebpf_function f = { 0 };

		write_stage(chain, &f, &body, slot == NPF_SLOT_KEPT);
		err = npf_chain_load(chain, slot, &f, why, size);
	}
	npf_ebpf_function_free(&body);
	return err;
}

void npf_chain_count(const struct npf_chain *chain, struct npf_gate_counts *counts)
{
	struct npf_gate_counts *each = calloc(chain->cpus, sizeof(*each));

	if (each && !npf_sys_lookup(chain->counts, &(u32){ 0 }, each)) {
		for (int i = 0; i < chain->cpus; i++) {
			counts->filtered += each[i].filtered;
			counts->cut_off += each[i].cut_off;
		}
	}
	free(each);
}
