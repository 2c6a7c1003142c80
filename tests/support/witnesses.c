// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "tests/support/witnesses.h"

#define SIZE 400
#define LOOPS_MAX 32

/* `size` is 0 unless this is the bits `mask` of the field at `at`. */
struct value {
	uint32_t number, at, size, mask;
};

struct run {
	struct rng *rng; /* NULL to leave the packet alone */
	uint8_t bytes[SIZE];
	struct value a, x, memory[BPF_MEMWORDS];
	uint32_t stored;  /* a bit for each word of memory */
	uint32_t reached; /* the end of a late load */
	bool ended, undefined;
};

static uint32_t read_field(const struct run *run, uint32_t at, uint32_t size)
{
	uint32_t number = 0;

	for (uint32_t i = 0; i < size; i++)
		number = number << 8 | run->bytes[at + i];
	return number;
}

/* Mostly, edit the packet so that the accumulator is `wanted` or one bit from it. */
static void steer(struct run *run, uint32_t wanted)
{
	struct value *a = &run->a;
	uint32_t field;

	if (!run->rng || !a->size || one_in(run->rng, 4))
		return;
	if (one_in(run->rng, 8))
		wanted ^= 1u << rng_below(run->rng, 8 * a->size);
	field = (read_field(run, a->at, a->size) & ~a->mask) | (wanted & a->mask);
	for (uint32_t i = a->size; i--; field >>= 8)
		run->bytes[a->at + i] = field;
	a->number = read_field(run, a->at, a->size) & a->mask;
}

static struct value load_field(struct run *run, uint64_t at, uint32_t size)
{
	if (at + size > SIZE) {
		run->ended = true;
		return (struct value){ 0 };
	}
	if (run->rng && !one_in(run->rng, 3))
		run->reached = at + size;
	return (struct value){ read_field(run, at, size), at, size, UINT32_MAX };
}

static struct value load(struct run *run, const struct bpf_insn *insn)
{
	uint32_t size = 4 >> (BPF_SIZE(insn->code) >> 3);

	switch (BPF_MODE(insn->code)) {
	case BPF_IMM:
		return (struct value){ .number = insn->k };
	case BPF_LEN:
		return (struct value){ .number = SIZE };
	case BPF_MEM:
		run->undefined |= !(run->stored >> insn->k & 1);
		return run->memory[insn->k];
	case BPF_MSH:
		return (struct value){ .number = 4 * (load_field(run, insn->k, 1).number & 15) };
	case BPF_IND:
		return load_field(run, (uint64_t)run->x.number + insn->k, size);
	default:
		return load_field(run, insn->k, size);
	}
}

/* libpcap's interpreter does the arithmetic. */
static void calculate(struct run *run, const struct bpf_insn *insn, uint32_t operand)
{
	struct bpf_insn code[] = { BPF_STMT(BPF_LD | BPF_IMM, 0),
				   BPF_STMT(BPF_LDX | BPF_IMM, operand), *insn,
				   BPF_STMT(BPF_RET | BPF_A, 0) };

	if (BPF_OP(insn->code) == BPF_SUB) /* as in its test for equality */
		steer(run, operand);
	code[0].k = run->a.number;
	run->a.number = bpf_filter(code, run->bytes, SIZE, SIZE);
	if (BPF_OP(insn->code) == BPF_AND)
		run->a.mask &= operand;
	else
		run->a.size = 0;
}

static bool branches(struct run *run, uint32_t op, uint32_t operand)
{
	if (op == BPF_JSET) {
		run->a.mask &= operand;
		steer(run, run->rng && one_in(run->rng, 2) ? operand : 0);
		return run->a.number & operand;
	}
	steer(run, operand);
	if (op == BPF_JEQ)
		return run->a.number == operand;
	return op == BPF_JGT ? run->a.number > operand : run->a.number >= operand;
}

/* Returns how many instructions to skip. */
static int32_t step(struct run *run, const struct bpf_insn *insn)
{
	uint32_t operand = BPF_SRC(insn->code) == BPF_X ? run->x.number : insn->k;

	switch (BPF_CLASS(insn->code)) {
	case BPF_LD:
		run->a = load(run, insn);
		break;
	case BPF_LDX:
		run->x = load(run, insn);
		break;
	case BPF_ST:
	case BPF_STX:
		run->memory[insn->k] = insn->code == BPF_ST ? run->a : run->x;
		run->stored |= 1u << insn->k;
		break;
	case BPF_ALU:
		calculate(run, insn, operand);
		break;
	case BPF_JMP:
		if (BPF_OP(insn->code) == BPF_JA)
			return (int32_t)insn->k;
		return branches(run, BPF_OP(insn->code), operand) ? insn->jt : insn->jf;
	case BPF_RET:
		run->ended = true;
		break;
	default:
		if (BPF_MISCOP(insn->code) == BPF_TAX)
			run->x = run->a;
		else
			run->a = run->x;
	}
	return 0;
}

/* Returns whether the verdict is defined. */
static bool execute(struct run *run, const struct bpf_insn *insn)
{
	run->stored = 0;
	run->ended = run->undefined = false;
	for (uint32_t loops = 0; !run->ended && !run->undefined; insn++) {
		int32_t skip = step(run, insn);

		run->undefined |= skip < 0 && ++loops == LOOPS_MAX;
		insn += skip;
	}
	return !run->undefined;
}

static bool find(struct rng *rng, const struct bpf_insn *program, struct packet *packet)
{
	struct run run = { .rng = rng };
	uint32_t rarity = PICK(rng, 2, 4, 16);

	/* Mostly zeros and small numbers, which keep the lengths in headers within the packet. */
	for (size_t i = 0; i < SIZE; i++)
		run.bytes[i] = one_in(rng, rarity) ? rng_below(rng, PICK(rng, 8, 48, 256)) : 0;
	execute(&run, program);
	run.rng = NULL;
	if (!execute(&run, program))
		return false;
	packet->len = SIZE;
	packet->caplen = run.reached && one_in(rng, 4) ? run.reached - rng_below(rng, 2) : SIZE;
	/* NOLINTNEXTLINE(clang-analyzer-optin.portability.UnixAPI): an empty block is wanted. */
	packet->data = malloc(packet->caplen);
	assert_non_null(packet->data);
	memcpy(packet->data, run.bytes, packet->caplen);
	return true;
}

struct packets packets_witnessing(struct rng *rng, const char *text, uint32_t linktype,
				  uint32_t count)
{
	struct packets packets = { calloc(count, sizeof(*packets.at)), 0, linktype };
	struct oracle oracle = oracle_new(text, linktype);

	assert_non_null(packets.at);
	for (uint32_t i = 0; i < count && oracle.plain.bf_insns; i++)
		packets.count += find(rng, oracle.plain.bf_insns, &packets.at[packets.count]);
	oracle_free(&oracle);
	return packets;
}

void expect_like_other(const char *text, const struct packets *packets, const char *model,
		       const struct packets *models)
{
	enum verdict *verdicts = calloc(models->count, sizeof(*verdicts));
	struct npf_compile_opts opts = { sizeof(opts), packets->linktype, NPF_FILTER_LINKTYPE };
	struct oracle oracle = oracle_new(model, models->linktype);
	uint32_t counts[VERDICT_DISPUTED + 1] = { 0 };

	assert_non_null(verdicts);
	for (uint32_t i = 0; i < models->count; i++) {
		verdicts[i] = oracle_verdict(&oracle, &models->at[i]);
		counts[verdicts[i]]++;
	}
	assert_true(counts[VERDICT_NO] && counts[VERDICT_YES]);
	for (const char *const *engine = test_engines(); *engine; engine++) {
		struct npf_filter *filter;

		opts.engine = *engine;
		assert_int_equal(npf_compile(text, &opts, &filter, NULL), 0);
		expect_verdicts(filter, packets, verdicts, text);
		npf_filter_free(filter);
	}
	oracle_free(&oracle);
	free(verdicts);
}
