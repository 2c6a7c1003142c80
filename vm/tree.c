// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "vm/tree.h"

/* What building code needs to know of each slot. Targets are slots plus NPF_FIRST_STEP. */
struct place {
	u32 next[2];
	u32 target; /* where control really goes on entering here, as a step or an end */
	u32 depth;
};

/* Trees this small, which is nearly all, are built without a second allocation. */
#define SMALL_TREE 16

static bool calc_valid(const struct npf_insn *calc)
{
	u32 depth = 0;

	for (const struct npf_insn *term = calc + 1; term <= calc + calc->param[0]; term++) {
		u32 operands = npf_term_operands(term->param[0]);

		if (term->op != NPF_INSN_TERM || !npf_insn_valid(term) || depth < operands)
			return false;
		depth += 1 - operands;
		if (depth > NPF_CALC_DEPTH)
			return false;
	}
	return depth == 1;
}

/* Check the node at slot `i`, which must end by slot `end`. */
static bool node_valid(const struct npf_tree *tree, u32 i, u32 end)
{
	const struct npf_insn *insn = &tree->insns[i];

	if (!npf_insn_valid(insn) || insn->op == NPF_INSN_TERM ||
	    npf_insn_span(insn) - 1 >= end - i)
		return false;
	if (insn->op == NPF_INSN_SET)
		return insn->param[0] < tree->set_count;
	if (insn->op == NPF_INSN_JUMP)
		return insn->param[0] && insn->param[0] < tree->count - i &&
		       insn[insn->param[0]].op != NPF_INSN_TERM;
	return !npf_insn_has_terms(insn) || calc_valid(insn);
}

static void set_exits(struct place *place, const struct npf_insn *insn, u32 no, u32 yes)
{
	place->next[insn->negate] = no;
	place->next[!insn->negate] = yes;
}

/* Check the children of the group at slot `i`, and tell each where its outcomes lead. */
static int route_children(const struct npf_tree *tree, struct place *places, u32 i)
{
	u32 end = i + npf_insn_span(&tree->insns[i]), after;
	bool goes_on = tree->insns[i].op == NPF_INSN_PASS;

	if (places[i].depth >= NPF_TREE_DEPTH)
		return -E2BIG;
	for (u32 child = i + 1; child < end; child = after) {
		u32 next[2] = { places[i].next[0], places[i].next[1] };

		if (!node_valid(tree, child, end))
			return -EINVAL;
		after = child + npf_insn_span(&tree->insns[child]);
		if (after < end)
			next[goes_on] = after + NPF_FIRST_STEP;
		set_exits(&places[child], &tree->insns[child], next[0], next[1]);
		places[child].depth = places[i].depth + 1;
	}
	return 0;
}

/* Returns the number of steps. */
static int route(const struct npf_tree *tree, struct place *places)
{
	int steps = 0, err;

	if (!node_valid(tree, 0, tree->count) || npf_insn_span(tree->insns) != tree->count)
		return -EINVAL;
	places[0].depth = 0;
	set_exits(places, tree->insns, NPF_REJECT, NPF_ACCEPT);
	for (u32 i = 0; i < tree->count; i++) {
		const struct npf_insn *insn = &tree->insns[i];

		if (npf_insn_is_group(insn)) {
			err = route_children(tree, places, i);
			if (err)
				return err;
		} else if (insn->op != NPF_INSN_TERM && insn->op != NPF_INSN_JUMP) {
			places[i].target = NPF_FIRST_STEP + steps++;
		}
	}
	return steps;
}

static u32 resolve(const struct place *places, u32 target)
{
	return target < NPF_FIRST_STEP ? target : places[target - NPF_FIRST_STEP].target;
}

/* Backwards, so that every target has been resolved before it is needed. */
static void make_steps(struct npf_code *code, struct place *places)
{
	code->bases = 0;
	for (u32 i = code->tree.count; i--;) {
		const struct npf_insn *insn = &code->tree.insns[i];
		struct place *place = &places[i];

		if (npf_insn_base(insn) >= 0)
			code->bases |= 1u << npf_insn_base(insn);
		if (insn->op == NPF_INSN_TERM)
			continue;
		if (insn->op == NPF_INSN_JUMP)
			place->target = places[i + insn->param[0]].target;
		else if (!npf_insn_is_group(insn))
			code->steps[place->target - NPF_FIRST_STEP] = (struct npf_step){
				.insn = insn,
				.next = { resolve(places, place->next[0]),
					  resolve(places, place->next[1]) },
			};
		else if (insn->param[0])
			place->target = places[i + 1].target;
		else /* An empty Pass holds, and an empty choice does not. */
			place->target = resolve(places, place->next[insn->op == NPF_INSN_PASS]);
	}
	code->entry = places[0].target;
}

struct mask_pool {
	struct place *places; /* done with, so their `target` serves as the list of free masks */
	u32 free;
};

static u16 mask_for(struct npf_code *code, struct mask_pool *pool, u32 target)
{
	struct npf_step *step;

	if (target < NPF_FIRST_STEP)
		return target;
	step = &code->steps[target - NPF_FIRST_STEP];
	if (!step->mask)
		step->mask = pool->free ? pool->places[--pool->free].target : code->mask_count++;
	return step->mask;
}

static void assign_masks(struct npf_code *code, struct place *places)
{
	struct mask_pool pool = { places, 0 };

	code->mask_count = NPF_FIRST_STEP;
	mask_for(code, &pool, code->entry);
	for (u32 i = 0; i < code->step_count && code->mask_count <= NPF_MASKS; i++) {
		struct npf_step *step = &code->steps[i];

		/* A step that nothing leads to gets a mask too, which stays empty. */
		mask_for(code, &pool, i + NPF_FIRST_STEP);
		places[pool.free++].target = step->mask;
		step->masks[1] = mask_for(code, &pool, step->next[1]);
		step->masks[0] = mask_for(code, &pool, step->next[0]);
	}
}

static struct npf_code *copy_tree(const struct npf_tree *tree, u32 steps)
{
	size_t insns = tree->count * sizeof(*tree->insns);
	/* Where npf_nospec() sends a stray index, there must be no word of an instruction. */
	u32 places = tree->set_count ? tree->set_count : 1;
	struct npf_members **sets;
	struct npf_code *code;

	code = npf_alloc(sizeof(*code) + steps * sizeof(*code->steps) + places * sizeof(void *) +
			 insns);
	if (!code)
		return NULL;
	sets = (void *)(code->steps + steps);
	sets[0] = NULL;
	for (u32 i = 0; i < tree->set_count; i++)
		sets[i] = npf_members_hold(tree->sets[i]);
	code->tree = *tree;
	code->tree.sets = sets;
	code->tree.insns = memcpy(sets + places, tree->insns, insns);
	code->step_count = steps;
	return code;
}

int npf_code_new(const struct npf_tree *tree, struct npf_code **code)
{
	struct place small[SMALL_TREE], *places = small;
	int steps;

	if (!tree->count)
		return -EINVAL;
	if (tree->count > SMALL_TREE)
		places = npf_alloc(tree->count * sizeof(*places));
	if (!places)
		return -ENOMEM;
	steps = route(tree, places);
	*code = steps < 0 ? NULL : copy_tree(tree, steps);
	if (*code) {
		make_steps(*code, places);
		assign_masks(*code, places);
		if ((*code)->mask_count > NPF_MASKS) {
			npf_code_free(*code);
			*code = NULL;
			steps = -E2BIG;
		}
	}
	if (places != small)
		npf_free(places);
	if (steps < 0)
		return steps;
	return *code ? 0 : -ENOMEM;
}

void npf_code_free(struct npf_code *code)
{
	for (u32 i = 0; code && i < code->tree.set_count; i++)
		npf_members_drop(code->tree.sets[i]);
	npf_free(code);
}
