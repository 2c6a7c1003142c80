// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Choosing what goes into a module, and the functions and control flow around the tests. */
#include "compiler/backend/llvm/ir.h"

/* LLVM's time grows faster than the code, so this bounds it. No step costs less than 3. */
#define COST_MAX 2400
#define STEPS_MAX (COST_MAX / 3)

/* Steps that cost less than this are quicker to run under an empty mask than to branch around. */
#define BRANCH_WORTH_ONE 40
#define BRANCH_WORTH_MANY 14

static int add_set(struct npf_llvm_plan *plan, const struct npf_members *set)
{
	if (npf_ir_spells_out(set))
		return 0;
	for (u32 i = 0; i < plan->set_count; i++) {
		if (plan->sets[i] == set)
			return 0;
	}
	if (plan->set_count == NPF_LLVM_SETS)
		return -E2BIG;
	plan->sets[plan->set_count++] = set;
	return 0;
}

int npf_llvm_add(struct npf_llvm_plan *plan, const struct npf_rule *rule, u32 *step)
{
	const struct npf_code *code = rule->code;
	struct npf_llvm_plan more = *plan;

	if (more.rule_count == NPF_LLVM_RULES)
		return -E2BIG;
	more.rules[more.rule_count++] = rule;
	more.step_count += code->step_count;
	for (*step = 0; *step < code->step_count; ++*step) {
		const struct npf_insn *insn = code->steps[*step].insn;
		u32 cost;

		if (npf_insn_span(insn) > COST_MAX)
			return -E2BIG;
		cost = npf_ir_cost(plan, &code->tree, insn);
		if (!cost)
			return -ENOTSUP;
		more.cost += cost < 3 ? 3 : cost;
		if (insn->op == NPF_INSN_SET && add_set(&more, code->tree.sets[insn->param[0]]))
			return -E2BIG;
		if (more.cost > (more.set_count ? COST_MAX / 2 : COST_MAX))
			return -E2BIG;
	}
	*plan = more;
	return 0;
}

struct flow {
	const struct npf_code *code;
	u16 sources[STEPS_MAX];	  /* the first step that leads to each, or itself */
	u16 costs[STEPS_MAX + 1]; /* of all the steps before each */
};

static void trace_flow(const struct npf_llvm_plan *plan, struct flow *flow)
{
	const struct npf_code *code = flow->code;

	for (u32 i = code->step_count; i--;) {
		flow->sources[i] = i;
		for (u32 outcome = 0; outcome < 2; outcome++) {
			if (code->steps[i].next[outcome] >= NPF_FIRST_STEP)
				flow->sources[code->steps[i].next[outcome] - NPF_FIRST_STEP] = i;
		}
	}
	for (u32 i = 0; i < code->step_count; i++)
		flow->costs[i + 1] =
			flow->costs[i] + npf_ir_cost(plan, &code->tree, code->steps[i].insn);
}

/* The end of the run of steps that no lane reaches but through `first`. */
static u32 end_of_reach(const struct flow *flow, u32 first, u32 end)
{
	u32 i = first + 1;

	while (i < end && flow->sources[i] >= first)
		i++;
	return i;
}

static void write_step(struct npf_ir *ir, const struct npf_code *code, const struct npf_step *step)
{
	npf_value_t live = npf_ir_op(ir, "load $M, ptr %mask$u", step->mask);
	struct npf_ir_outcome outcome;

	npf_ir_text(ir, "  store $M zeroinitializer, ptr %mask$u\n", step->mask);
	outcome = npf_ir_test(ir, &code->tree, step->insn, live);
	if (step->masks[0] != NPF_REJECT)
		npf_ir_join(ir, "mask", step->masks[0], outcome.no);
	if (step->masks[1] != NPF_REJECT)
		npf_ir_join(ir, "mask", step->masks[1], outcome.yes);
}

/* The first step gets a branch around it only if `may_skip`. */
static void write_steps(struct npf_ir *ir, const struct flow *flow, u32 first, u32 end,
			bool may_skip)
{
	int worth = ir->lanes == 1 ? BRANCH_WORTH_ONE : BRANCH_WORTH_MANY;

	for (u32 i = first, after; i < end; i = after, may_skip = true) {
		const struct npf_step *step = &flow->code->steps[i];
		struct npf_ir_tiles outside = ir->tiles;
		u32 label;

		after = end_of_reach(flow, i, end);
		if (!may_skip || flow->costs[after] - flow->costs[i] < worth) {
			write_step(ir, flow->code, step);
			after = i + 1;
			continue;
		}
		label = npf_ir_if(ir, npf_ir_op(ir, "load $M, ptr %mask$u", step->mask), false);
		write_steps(ir, flow, i, after, false);
		npf_ir_end_if(ir, label);
		ir->tiles = outside;
	}
}

/* Returns those of `live` that match. Every mask is empty before and after. */
static npf_value_t write_rule(struct npf_ir *ir, u32 number, npf_value_t live)
{
	const struct npf_code *code = ir->plan->rules[number]->code;
	struct flow flow = { code };
	npf_value_t matched;

	npf_ir_text(ir, "  ; rule $u\n", number + 1);
	if (code->entry < NPF_FIRST_STEP)
		return code->entry == NPF_ACCEPT ? live : NPF_IR_ZERO;
	npf_for_each_bit(base, code->bases) {
		npf_ir_text(ir, "  store $W zeroinitializer, ptr %base$u\n", (u32)base);
		ir->guesses[base] = 0;
	}
	trace_flow(ir->plan, &flow);
	npf_ir_join(ir, "mask", code->steps[code->entry - NPF_FIRST_STEP].mask, live);
	write_steps(ir, &flow, code->entry - NPF_FIRST_STEP, code->step_count, number);
	matched = npf_ir_op(ir, "load $M, ptr %mask$u", NPF_ACCEPT);
	npf_ir_text(ir, "  store $M zeroinitializer, ptr %mask$u\n", NPF_ACCEPT);
	return matched;
}

static u32 count_masks(const struct npf_llvm_plan *plan)
{
	u32 masks = 0;

	for (u32 i = 0; i < plan->rule_count; i++) {
		if (masks < plan->rules[i]->code->mask_count)
			masks = plan->rules[i]->code->mask_count;
	}
	return masks;
}

/* LLVM turns all of these but %keys into registers. */
static void declare_variables(struct npf_ir *ir)
{
	u32 bases = 0;

	for (u32 i = 0; i < ir->plan->rule_count; i++)
		bases |= ir->plan->rules[i]->code->bases;
	npf_for_each_bit(base, bases)
		npf_ir_text(ir, "  %base$u = alloca $W\n", (u32)base);
	for (u32 i = NPF_ACCEPT; i < count_masks(ir->plan); i++)
		npf_ir_text(ir, "  %mask$u = alloca $M\n", i);
	npf_ir_text(ir, "  %unsure0 = alloca $M\n");
	if (ir->plan->set_count)
		npf_ir_text(ir, "  %keys = alloca [$u x i32], align $u\n",
			    2 * NPF_KEY_WORDS * ir->lanes, ir->lanes == 1 ? 4 : 64);
}

static void clear_masks(struct npf_ir *ir)
{
	for (u32 i = NPF_ACCEPT; i < count_masks(ir->plan); i++)
		npf_ir_text(ir, "  store $M zeroinitializer, ptr %mask$u\n", i);
	npf_ir_text(ir, "  store $M zeroinitializer, ptr %unsure0\n");
}

static void write_one(struct npf_ir *ir)
{
	static const char parameters[] =
		"ptr %hooks, i64 %generation, ptr %data, i32 %caplen, i32 %len";
	npf_value_t live = NPF_IR_TRUE, result = NPF_IR_ZERO, kept = NPF_IR_ZERO;

	npf_ir_text(ir, "\ndefine i32 @one($s) nounwind align 64 {\n", parameters);
	declare_variables(ir);
	clear_masks(ir);
	npf_ir_text(ir,
		    "  %short = icmp ult i32 %caplen, $u\n"
		    "  br i1 %short, label %give_up, label %rules, !prof !1\n"
		    "rules:\n",
		    ir->least);
	for (u32 i = 0; i < ir->plan->rule_count; i++) {
		npf_value_t matched = write_rule(ir, i, live);

		result = npf_ir_op(ir, "select i1 $v, i32 $u, i32 $v, !unpredictable !0", matched,
				   i + 1, result);
		if (!npf_rule_drops(ir->plan->rules[i]))
			kept = npf_ir_or(ir, kept, matched);
		live = npf_ir_without(ir, live, matched);
	}
	kept = npf_ir_op(ir, "zext i1 $v to i32", kept);
	result = npf_ir_op(ir, "select i1 $v, i32 $v, i32 $v",
			   npf_ir_op(ir, "icmp eq i64 %generation, -1"), kept, result);
	npf_ir_text(ir,
		    "  %cut = load i1, ptr %unsure0\n"
		    "  br i1 %cut, label %give_up, label %done, !prof !1\n"
		    "done:\n"
		    "  ret i32 $v\n"
		    "give_up:\n"
		    "  %hook = load ptr, ptr %hooks\n"
		    "  %exact = musttail call i32 %hook($s)\n"
		    "  ret i32 %exact\n}\n",
		    result, parameters);
}

/* Shift the lanes into a u64, which is stored whole so that the caller's load need not stall. */
static void store_bits(struct npf_ir *ir, npf_value_t mask, const char *array, u32 index)
{
	npf_value_t at = npf_ir_op(ir, "getelementptr i64, ptr %$s, i64 $u", array, index);
	npf_value_t bits = npf_ir_bits(ir, mask), before;

	if (ir->lanes < NPF_LANES) {
		before = npf_ir_op(ir, "freeze i64 $v", npf_ir_op(ir, "load i64, ptr $v", at));
		bits = npf_ir_op(ir, "call i64 @llvm.fshr.i64(i64 $v, i64 $v, i64 $N)", bits,
				 before);
	}
	npf_ir_text(ir, "  store i64 $v, ptr $v\n", bits, at);
}

static void write_batch(struct npf_ir *ir)
{
	npf_value_t live, decides;

	npf_ir_text(ir,
		    "\ndefine i64 @batch(ptr %hooks, i64 %generation, ptr %datas, ptr %caplens, "
		    "ptr %lens, i64 %all, ptr noalias %hits, i32 %each) nounwind {\n"
		    "entry:\n");
	if (!npf_llvm_takes_batches(ir->plan)) {
		npf_ir_text(ir,
			    "  store [$u x i64] zeroinitializer, ptr %hits\n  ret i64 %all\n}\n",
			    ir->plan->rule_count);
		return;
	}
	npf_ir_text(ir, "  %rows = alloca <$N x ptr>, align 64\n"
			"  %spare = alloca $W\n"
			"  %opaque = alloca $W\n"
			"  %source = alloca ptr\n"
			"  %left = alloca i64\n");
	declare_variables(ir);
	decides = npf_ir_op(ir, "sext i1 $v to i64", npf_ir_op(ir, "icmp eq i32 %each, 0"));
	decides = npf_ir_mask(ir, decides);
	npf_ir_text(ir,
		    "  br label %loop\n"
		    "loop:\n"
		    "  %first = phi i64 [0, %entry], [%next, %again]\n"
		    "  %data = getelementptr ptr, ptr %datas, i64 %first\n"
		    "  %caplen.at = getelementptr i32, ptr %caplens, i64 %first\n"
		    "  %caplen = load $W, ptr %caplen.at, align 4\n"
		    "  %len.at = getelementptr i32, ptr %lens, i64 %first\n"
		    "  %len = load $W, ptr %len.at, align 4\n"
		    "  %long = icmp uge $W %caplen, $c\n",
		    ir->least);
	live = npf_ir_mask(ir, npf_ir_op(ir, "lshr i64 %all, %first"));
	npf_ir_text(ir, "  %usable = and $M $v, %long\n", live);
	clear_masks(ir);
	npf_ir_join(ir, "unsure", 0, npf_ir_op(ir, "xor $M $v, %usable", live));
	npf_ir_load_common_tiles(ir);
	live = npf_ir_op(ir, "bitcast $M %usable to $M");
	for (u32 i = 0; i < ir->plan->rule_count; i++) {
		npf_value_t matched = write_rule(ir, i, live);

		store_bits(ir, matched, "hits", i);
		live = npf_ir_without(ir, live, npf_ir_and(ir, matched, decides));
	}
	store_bits(ir, npf_ir_op(ir, "load $M, ptr %unsure0"), "left", 0);
	npf_ir_text(ir,
		    "  br label %again\n"
		    "again:\n"
		    "  %next = add i64 %first, $N\n"
		    "  %more = icmp ult i64 %next, $u\n"
		    "  br i1 %more, label %loop, label %done\n"
		    "done:\n"
		    "  %result = load i64, ptr %left\n"
		    "  ret i64 %result\n}\n",
		    NPF_LANES);
	npf_ir_define_gather(ir);
}

static void write_function(const struct npf_llvm_plan *plan, u32 lanes,
			   void (*write)(struct npf_ir *), FILE *out)
{
	struct npf_ir trial = { plan, NULL, lanes }, ir = { plan, out, lanes };

	write(&trial);
	ir.least = trial.least;
	memcpy(ir.loads, trial.loads, sizeof(ir.loads));
	write(&ir);
}

/* Intrinsics need no declaration. */
void npf_llvm_write(const struct npf_llvm_plan *plan, FILE *out)
{
	fprintf(out, "@blank = internal constant [%u x i8] zeroinitializer, align 64\n",
		plan->network + 64);
	write_function(plan, 1, write_one, out);
	write_function(plan, plan->set_count ? NPF_LANES : plan->lanes, write_batch, out);
	fputs("\n!0 = !{}\n!1 = !{!\"branch_weights\", i32 1, i32 1000}\n", out);
}
