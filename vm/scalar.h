/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The scalar engine: one packet, in source order. It is the reference for the others. */
#ifndef NPF_VM_SCALAR_H
#define NPF_VM_SCALAR_H

#include "vm/tree.h"
#include "vm/walk.h"

/* The outcome of a test that loads past the captured bytes or divides by zero. */
#define NPF_FAULT 2

/* A larger named set may reject a packet that is cut inside its fields. */
#define NPF_EXACT_MEMBERS 256

struct npf_frame {
	const u8 *data;
	u32 caplen, len;
	const struct npf_headers *headers; /* in a deep program */
};

/* An offset that no packet reaches. */
#define NPF_NOWHERE (1ull << 40)

/* The bytes from `base` on, which is the frame in which a field of NPF_MODE_BASE is located. */
NPF_INLINE struct npf_frame npf_frame_from(const struct npf_frame *frame, u32 base)
{
	u32 skip = base < frame->caplen ? base : frame->caplen;

	skip = npf_nospec(skip, skip, frame->caplen + 1ul);
	return (struct npf_frame){ frame->data + skip, frame->caplen - skip, frame->len };
}

/* Likewise for NPF_MODE_WALK. */
NPF_INLINE struct npf_frame npf_frame_walked(const struct npf_frame *frame)
{
	return (struct npf_frame){ (const u8 *)frame->headers,
				   frame->headers ? sizeof(*frame->headers) : 0, frame->len };
}

/* A byte that is known to have been captured. */
NPF_INLINE u32 npf_frame_byte(const struct npf_frame *frame, u32 at)
{
	return frame->data[npf_nospec(at, at, frame->caplen)];
}

/* Where a field starts. Header lengths are trusted, as libpcap trusts them. */
NPF_INLINE u64 npf_frame_locate(const struct npf_frame *frame, struct npf_field field)
{
	u32 base = field.anchor;

	if (field.mode != NPF_MODE_L1 && field.mode != NPF_MODE_L2)
		return field.offset;
	if (unlikely(base >= frame->caplen))
		return NPF_NOWHERE;
	base += 4 * (npf_frame_byte(frame, base) & 15);
	if (field.mode == NPF_MODE_L2) {
		if (unlikely(base + 12 >= frame->caplen))
			return NPF_NOWHERE;
		base += 4 * (npf_frame_byte(frame, base + 12) >> 4);
	}
	return (u64)base + field.offset;
}

NPF_INLINE bool npf_frame_load(const struct npf_frame *frame, u64 at, u32 width, u32 *value)
{
	if (unlikely(at + width > frame->caplen))
		return false;
	*value = npf_load(frame->data + npf_nospec(at, at + width - 1, frame->caplen), width);
	return true;
}

NPF_INLINE bool npf_frame_field(const struct npf_frame *frame, struct npf_field field, u32 *value)
{
	if (likely(field.mode == NPF_MODE_DIRECT))
		return npf_frame_load(frame, field.offset, field.width, value);
	if (field.mode != NPF_MODE_LEN)
		return npf_frame_load(frame, npf_frame_locate(frame, field), field.width, value);
	*value = frame->len;
	return true;
}

/* NPF_TERM_INDEX. As in libpcap, adding the IP header's length wraps and adding an offset not. */
NPF_INLINE bool npf_frame_index(const struct npf_frame *frame, struct npf_field field, u32 *value)
{
	u32 index = *value;

	if (field.mode == NPF_MODE_L1) {
		if (unlikely(field.anchor >= frame->caplen))
			return false;
		index += 4 * (npf_frame_byte(frame, field.anchor) & 15);
	}
	return npf_frame_load(frame, (u64)index + field.anchor + field.offset, field.width, value);
}

/* The outcome of one test with all bases 0, before any negation: 0, 1 or NPF_FAULT. */
u32 npf_scalar_test(const struct npf_tree *tree, const struct npf_insn *insn,
		    const struct npf_frame *frame, u64 generation);

bool npf_scalar_run(const struct npf_code *code, const struct npf_frame *frame, u64 generation);

#endif
