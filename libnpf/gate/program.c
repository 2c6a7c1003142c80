// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* A filter's program: it finds the lowest rank in the index, and then among the coded rules. */
#include "libnpf/gate/mirror.h"
#include "libnpf/gate/view.h"

enum {
	LOWEST = INDEXED,
	EPOCH = CONTROL,
	/* Leaving out a rule that drops only passes more. */
	DROPPING_MAX = 128,
};

struct writer {
	struct npf_view view;
	struct npf_mirror *mirror;
	bool sift;
	u32 keep, doubt; /* labels: pass what the filter can read, or the whole packet */
};

/* The rule at hand. */
struct trial {
	const struct npf_code *code;
	const bool *helpful;
	bool drops;
	u32 targets; /* its labels, as in struct npf_step */
};

static void lower_rank_to_r0(struct npf_ebpf_function *f)
{
	load(f, BPF_DW, R1, FP, LOWEST);
	alu(f, BPF_SUB, R0, R1);
	alu(f, BPF_MOV, R2, R0);
	aluk(f, BPF_ARSH, R2, 63);
	alu(f, BPF_AND, R0, R2);
	alu(f, BPF_ADD, R0, R1);
	store(f, BPF_DW, FP, LOWEST, R0);
}

static void search_sides(struct writer *w, u32 number, u32 sides)
{
	const struct npf_shape *shape = &w->mirror->shapes[number];
	const struct npf_store *keys = npf_index_store(w->mirror, shape);
	struct npf_ebpf_function *f = w->view.frame.f;
	u32 found = npf_ebpf_labels(f, 2), done = found + 1;

	storek(f, BPF_W, FP, STORE_WORDS, number);
	for (u32 i = 0; i < shape->count; i++) {
		npf_ebpf_load_part(&w->view.frame, &shape->parts[i],
				   sides >> (shape->count - 1 - i) & 1);
		store(f, BPF_W, FP, STORE_WORDS + 4 * (int)(i + 1), R0);
	}
	for (u32 i = shape->count + 1; i < keys->words; i++)
		storek(f, BPF_W, FP, STORE_WORDS + 4 * (int)i, 0);
	npf_store_look_up(keys, f, w->sift, found);
	jump(f, done);
	npf_ebpf_place(f, found);
	load(f, BPF_DW, R0, R0, 0);
	lower_rank_to_r0(f);
	npf_ebpf_place(f, done);
}

/* A fault is the packet's own unless the snaplen has caused it. */
static void after_fault(struct writer *w)
{
	struct npf_ebpf_function *f = w->view.frame.f;
	u32 done = npf_ebpf_labels(f, 1);

	jump(f, done);
	npf_ebpf_place(f, w->view.frame.fault);
	npf_view_doubt_if_cut(&w->view);
	npf_ebpf_place(f, done);
}

static void search_shape(struct writer *w, u32 number)
{
	const struct npf_shape *shape = &w->mirror->shapes[number];
	struct npf_ebpf_function *f = w->view.frame.f;
	u32 done = npf_ebpf_labels(f, 1);

	npf_chain_point(w->mirror->chain, f, w->mirror->slot);
	load(f, BPF_DW, R0, R1, offsetof(struct npf_chain_slot, shapes));
	aluk(f, BPF_RSH, R0, number);
	aluk(f, BPF_AND, R0, 1);
	branchk(f, BPF_JMP | BPF_JEQ, R0, 0, done);
	w->view.frame.fault = w->view.unsure = w->doubt;
	if (shape->protocol_mask) {
		npf_ebpf_read_field(&w->view.frame, w->mirror->target->program.selector,
				    shape->protocol_mask);
		branchk(f, BPF_JMP32 | BPF_JNE, R0, shape->protocol, done);
	}
	for (u32 sides = 0; sides < 1u << shape->eithers; sides++) {
		w->view.frame.fault = npf_ebpf_labels(f, 1);
		search_sides(w, number, sides);
		after_fault(w);
	}
	npf_ebpf_place(f, done);
}

static void read_key_word(const struct npf_view *view, struct npf_ebpf_spot spot, u32 bytes_left)
{
	npf_ebpf_read(&view->frame, spot, bytes_left < 4 ? 2 : 4, ~0u);
	if (bytes_left < 4)
		alu32k(view->frame.f, BPF_LSH, R0, 16);
}

/* What a set makes of a key that is cut short depends on its members. `copy` may be NULL. */
static void test_set(const struct writer *w, const struct npf_members *set,
		     const struct npf_set_copy *copy, const struct npf_insn *insn, u32 yes)
{
	struct npf_view view = w->view;
	struct npf_ebpf_function *f = view.frame.f;
	struct npf_ebpf_spot spot;

	view.frame.fault = view.unsure;
	spot = npf_ebpf_locate(&view.frame, npf_insn_field(insn));
	for (u32 sides = insn->sides == NPF_SIDES_ONE ? 1 : 2; sides--; spot.offset += set->width) {
		if (!copy) {
			npf_ebpf_read(&view.frame, spot, set->width, ~0u);
			npf_list_test(f, set, yes);
			continue;
		}
		for (u32 at = 0; at < set->width; at += 4) {
			read_key_word(&view, further(spot, at), set->width - at);
			swap_bytes(f, R0, 4);
			store(f, BPF_W, FP, STORE_WORDS + (int)at, R0);
		}
		npf_store_look_up(&copy->store, f, w->sift, yes);
	}
}

static struct npf_set_copy *copy_for(const struct writer *w, const struct trial *trial,
				     const struct npf_insn *insn)
{
	const struct npf_tree *tree = &trial->code->tree;

	return npf_copies_find(w->mirror, tree->sets[insn->param[0]],
			       trial->helpful[insn - tree->insns] != trial->drops);
}

static bool can_test(const struct writer *w, const struct trial *trial, const struct npf_insn *insn)
{
	return npf_can_decide(npf_sight_of(w->mirror), insn) &&
	       (insn->op != NPF_INSN_SET || copy_for(w, trial, insn) ||
		npf_set_is_code(trial->code->tree.sets[insn->param[0]]));
}

/* What a rule's tree holds that bears on all of its steps. */
struct survey {
	bool guesses; /* a test that cannot be made */
	bool named;   /* a set whose copy may lag */
};

static struct survey survey(const struct writer *w, const struct trial *trial)
{
	const struct npf_tree *tree = &trial->code->tree;
	struct survey found = { 0 };

	for (const struct npf_insn *insn = tree->insns; insn < tree->insns + tree->count; insn++)
		found.named |= insn->op == NPF_INSN_SET && tree->sets[insn->param[0]]->name;
	for (u32 i = 0; i < trial->code->step_count; i++)
		found.guesses |= !can_test(w, trial, trial->code->steps[i].insn);
	return found;
}

static void try_step(struct writer *w, const struct trial *trial, const struct npf_insn *insn,
		     const u32 *next, bool may_guess)
{
	struct npf_ebpf_function *f = w->view.frame.f;
	u32 no = trial->targets + next[0], yes = trial->targets + next[1];

	if (!can_test(w, trial, insn)) {
		bool holds = insn->op == NPF_INSN_STORE ||
			     trial->helpful[insn - trial->code->tree.insns];

		jump(f, !may_guess ? w->view.unsure : holds ? yes : no);
	} else if (insn->op == NPF_INSN_SET) {
		struct npf_set_copy *copy = copy_for(w, trial, insn);

		if (copy)
			copy->used = true;
		test_set(w, trial->code->tree.sets[insn->param[0]], copy, insn, yes);
		jump(f, no);
	} else {
		npf_ebpf_test(&w->view.frame, &trial->code->tree, insn, no, yes);
	}
}

/*
 * A guess, or a lagging set, may lead to a test that the packet would not have met, so its fault
 * proves nothing. Nor may a guess count as a fact that later steps are skipped by.
 */
static void try_steps(struct writer *w, const struct trial *trial)
{
	const struct npf_code *code = trial->code;
	struct npf_ebpf_function *f = w->view.frame.f;
	struct survey found = survey(w, trial);
	struct npf_ebpf_route *routes = found.guesses ? NULL : npf_ebpf_route(code);
	bool may_guess = !trial->drops && !npf_tree_jumps(&code->tree);
	u32 fault = npf_ebpf_labels(f, 1);

	w->view.unsure = trial->targets + (trial->drops ? NPF_REJECT : NPF_ACCEPT);
	w->view.frame.fault = found.guesses || found.named ? w->view.unsure : fault;
	jump(f, trial->targets + code->entry);
	for (u32 i = 0; i < code->step_count && !f->err; i++) {
		if (routes && !routes[i].reached)
			continue;
		npf_ebpf_place(f, trial->targets + NPF_FIRST_STEP + i);
		try_step(w, trial, code->steps[i].insn,
			 routes ? routes[i].next : code->steps[i].next, may_guess);
	}
	npf_ebpf_place(f, fault);
	npf_view_doubt_if_cut(&w->view);
	jump(f, trial->targets + NPF_REJECT);
	free(routes);
}

/* A match goes to `decide`, with its rank in R0. */
static void try_rule(struct writer *w, const struct npf_coded *coded, u32 decide)
{
	struct npf_ebpf_function *f = w->view.frame.f;
	const struct npf_code *code = coded->code;
	struct trial trial = { code, npf_helpful_outcomes(&code->tree), coded->rank & 1,
			       npf_ebpf_labels(f, NPF_FIRST_STEP + code->step_count) };

	if (!trial.helpful) {
		f->err = -ENOMEM;
		return;
	}
	npf_for_each_bit(base, w->mirror->target->program.deep ? 0 : code->bases) {
		aluk(f, BPF_MOV, R0, 0);
		npf_ebpf_store_base(f, base);
	}
	try_steps(w, &trial);
	npf_ebpf_place(f, trial.targets + NPF_ACCEPT);
	load_wide(f, R0, coded->rank, 0);
	jump(f, decide);
	npf_ebpf_place(f, trial.targets + NPF_REJECT);
	free((void *)trial.helpful);
}

/* Goes on if the filter rejects the packet. */
static void judge(struct writer *w)
{
	const struct npf_mirror *mirror = w->mirror;
	struct npf_ebpf_function *f = w->view.frame.f;
	u32 decide = npf_ebpf_labels(f, 1), counts[2] = { 0 };

	/* With a zero that the verifier cannot know, so that it need not remember the rank. */
	load_wide(f, R0, NPF_NO_RANK, 0);
	alu32(f, BPF_MOV, R1, EPOCH);
	alu32k(f, BPF_RSH, R1, NPF_EBPF_ZERO_AT);
	alu(f, BPF_SUB, R0, R1);
	store(f, BPF_DW, FP, LOWEST, R0);
	for (u32 i = 0; i < mirror->shape_count; i++)
		search_shape(w, i);
	for (u32 i = 0; i < mirror->coded_count && !f->err; i++) {
		bool drops = mirror->coded[i].rank & 1;

		if (++counts[drops] > NPF_MIRROR_CODED && !drops)
			f->err = -E2BIG;
		else if (!drops || counts[drops] <= DROPPING_MAX)
			try_rule(w, &mirror->coded[i], decide);
	}
	load_wide(f, R0, NPF_NO_RANK, 0);
	npf_ebpf_place(f, decide);
	lower_rank_to_r0(f);
	aluk(f, BPF_AND, R0, 1);
	branchk(f, BPF_JMP | BPF_JEQ, R0, 0, w->keep);
}

/* The filter runs again on what is passed, so that must hold all that it may read. */
static u32 length_kept(const struct npf_mirror *mirror)
{
	u32 length = mirror->chain->opts->snaplen;

	if (!length || !mirror->alone || mirror->flows || mirror->shape_count)
		return NPF_WHOLE;
	for (u32 i = 0; i < mirror->coded_count; i++) {
		u32 reach = npf_code_reach(mirror->coded[i].code);

		if (reach > length)
			length = reach;
	}
	return length;
}

static void load_epoch(const struct npf_mirror *mirror, struct npf_ebpf_function *f, u8 dst)
{
	npf_chain_point(mirror->chain, f, mirror->slot);
	load(f, BPF_W, dst, R1, offsetof(struct npf_chain_slot, epoch));
}

static void write_program(struct npf_mirror *mirror, struct npf_ebpf_function *f, u32 serial)
{
	bool sift = 3 * (mirror->set_count + NPF_COUNT(mirror->index)) <= NPF_MIRROR_MAPS;
	struct writer w = { .mirror = mirror, sift, npf_ebpf_labels(f, 1), npf_ebpf_labels(f, 1) };
	bool deep = mirror->target->program.deep;

	alu(f, BPF_MOV, CONTEXT, R1);
	load_epoch(mirror, f, EPOCH);
	branchk(f, BPF_JMP | BPF_JSET, EPOCH, 1, w.doubt);
	load(f, BPF_W, R0, R1, offsetof(struct npf_chain_slot, serial));
	branchk(f, BPF_JMP32 | BPF_JGT, R0, serial, w.doubt);
	npf_view_open(&w.view, mirror->chain->opts, f, w.doubt);
	if (deep)
		npf_view_walk(&w.view, mirror->flows);
	judge(&w);
	if (deep && mirror->flows) {
		npf_view_turn(&w.view);
		judge(&w);
	}
	load_epoch(mirror, f, R0);
	branch(f, BPF_JMP | BPF_JNE, R0, EPOCH, w.doubt);
	npf_chain_reject(mirror->chain, f, mirror->next);
	npf_ebpf_place(f, w.keep);
	npf_chain_keep(mirror->chain, f, length_kept(mirror));
	npf_ebpf_place(f, w.doubt);
	npf_chain_keep(mirror->chain, f, NPF_WHOLE);
}

static int by_rank(const void *a, const void *b)
{
	u64 x = ((const struct npf_coded *)a)->rank, y = ((const struct npf_coded *)b)->rank;

	return (x > y) - (x < y);
}

int npf_mirror_load(struct npf_mirror *mirror, char *why, size_t size)
{
	u32 *serial = &mirror->chain->control->slots[mirror->slot].serial;
	struct npf_ebpf_function f = { 0 };
	int err;

	if (mirror->coded_count)
		qsort(mirror->coded, mirror->coded_count, sizeof(*mirror->coded), by_rank);
	for (u32 i = 0; i < mirror->set_count; i++)
		mirror->sets[i].used = false;
	write_program(mirror, &f, *serial + 1);
	err = npf_chain_load(mirror->chain, mirror->slot, &f, why, size);
	if (err)
		return err;
	npf_release(serial, *serial + 1);
	npf_copies_sweep(mirror, false);
	mirror->too_narrow = mirror->too_wide = false;
	return 0;
}
