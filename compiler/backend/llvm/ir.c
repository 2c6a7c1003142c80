// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Writing IR as text. */
#include "compiler/backend/llvm/ir.h"

#include <stdarg.h>

/* The longest list whose masks cast_mask() leaves in LLVM's sight. */
#define VISIBLE_STEPS 12

static void put_type(const struct npf_ir *ir, const char *element)
{
	if (ir->lanes == 1)
		fputs(element, ir->out);
	else
		fprintf(ir->out, "<%u x %s>", ir->lanes, element);
}

static void put_value(const struct npf_ir *ir, npf_value_t value)
{
	if (value == NPF_IR_ZERO)
		fputs("zeroinitializer", ir->out);
	else if (value == NPF_IR_TRUE)
		fputs(ir->lanes == 1 ? "true" : "splat (i1 true)", ir->out);
	else
		fprintf(ir->out, "%%v%u", value);
}

static void put(const struct npf_ir *ir, const char *format, va_list args)
{
	for (; *format; format++) {
		if (*format != '$') {
			putc(*format, ir->out);
			continue;
		}
		switch (*++format) {
		case 'v':
			put_value(ir, va_arg(args, u32));
			break;
		case 'u':
			fprintf(ir->out, "%u", va_arg(args, u32));
			break;
		case 'c':
			fprintf(ir->out, ir->lanes == 1 ? "%u" : "splat (i32 %u)",
				va_arg(args, u32));
			break;
		case 's':
			fputs(va_arg(args, const char *), ir->out);
			break;
		case 'N':
			fprintf(ir->out, "%u", ir->lanes);
			break;
		case 'X':
			if (ir->lanes > 1)
				fprintf(ir->out, "v%u", ir->lanes);
			fputs("i32", ir->out);
			break;
		default:
			put_type(ir, *format == 'W' ? "i32" : "i1");
		}
	}
}

void npf_ir_text(struct npf_ir *ir, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	if (ir->out)
		put(ir, format, args);
	va_end(args);
}

static u32 new_name(struct npf_ir *ir)
{
	return NPF_IR_TRUE + ++ir->names;
}

npf_value_t npf_ir_op(struct npf_ir *ir, const char *format, ...)
{
	npf_value_t result = new_name(ir);
	va_list args;

	npf_ir_text(ir, "  $v = ", result);
	va_start(args, format);
	if (ir->out)
		put(ir, format, args);
	va_end(args);
	npf_ir_text(ir, "\n");
	return result;
}

npf_value_t npf_ir_and(struct npf_ir *ir, npf_value_t a, npf_value_t b)
{
	return b == NPF_IR_TRUE ? a : npf_ir_op(ir, "and $M $v, $v", a, b);
}

npf_value_t npf_ir_or(struct npf_ir *ir, npf_value_t a, npf_value_t b)
{
	return a == NPF_IR_ZERO ? b : npf_ir_op(ir, "or $M $v, $v", a, b);
}

npf_value_t npf_ir_without(struct npf_ir *ir, npf_value_t a, npf_value_t b)
{
	if (a == b)
		return NPF_IR_ZERO;
	return npf_ir_and(ir, a, npf_ir_op(ir, "xor $M $v, $v", b, NPF_IR_TRUE));
}

/*
 * To cast 8 lanes with AVX, LLVM 19 follows every path through the logic behind the mask, which
 * can take twice as long for each step. A volatile word hides that logic from it, at a cost of up
 * to a fifth on the shortest filters.
 */
static npf_value_t cast_mask(struct npf_ir *ir, npf_value_t mask)
{
	if (ir->lanes == 8 && ir->plan->step_count > VISIBLE_STEPS) {
		npf_ir_text(ir, "  store volatile $W $v, ptr %opaque\n",
			    npf_ir_op(ir, "sext $M $v to $W", mask));
		mask = npf_ir_op(ir, "icmp slt $W $v, zeroinitializer",
				 npf_ir_op(ir, "load volatile $W, ptr %opaque"));
	}
	return npf_ir_op(ir, "bitcast $M $v to i$N", mask);
}

npf_value_t npf_ir_bits(struct npf_ir *ir, npf_value_t mask)
{
	npf_value_t bits = cast_mask(ir, mask);

	return ir->lanes < NPF_LANES ? npf_ir_op(ir, "zext i$N $v to i64", bits) : bits;
}

npf_value_t npf_ir_mask(struct npf_ir *ir, npf_value_t bits)
{
	static const char places[] =
		"<i32 1, i32 2, i32 4, i32 8, i32 16, i32 32, i32 64, i32 128>";

	/* Only with mask registers does LLVM make a good job of a cast. */
	if (ir->lanes != 8) {
		if (ir->lanes < NPF_LANES)
			bits = npf_ir_op(ir, "trunc i64 $v to i$N", bits);
		return npf_ir_op(ir, "bitcast i$N $v to $M", bits);
	}
	bits = npf_ir_op(ir, "bitcast i64 $v to <2 x i32>", bits);
	bits = npf_ir_op(ir, "shufflevector <2 x i32> $v, <2 x i32> poison, $W zeroinitializer",
			 bits);
	bits = npf_ir_op(ir, "and $W $v, $s", bits, places);
	return npf_ir_op(ir, "icmp eq $W $v, $s", bits, places);
}

void npf_ir_join(struct npf_ir *ir, const char *name, u32 number, npf_value_t mask)
{
	if (mask == NPF_IR_ZERO)
		return;
	mask = npf_ir_or(ir, npf_ir_op(ir, "load $M, ptr %$s$u", name, number), mask);
	npf_ir_text(ir, "  store $M $v, ptr %$s$u\n", mask, name, number);
}

u32 npf_ir_if(struct npf_ir *ir, npf_value_t mask, bool rare)
{
	npf_value_t bits = cast_mask(ir, mask);
	npf_value_t any = npf_ir_op(ir, "icmp ne i$N $v, 0", bits);
	u32 label = new_name(ir);

	npf_ir_text(ir, "  br i1 $v, label %if$u, label %end$u$s\nif$u:\n", any, label, label,
		    rare ? ", !prof !1" : "", label);
	return label;
}

void npf_ir_end_if(struct npf_ir *ir, u32 label)
{
	npf_ir_text(ir, "  br label %end$u\nend$u:\n", label, label);
}
