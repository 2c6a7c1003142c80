/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* A perfect-match rule of the 82599's Flow Director. It is for IPv4 alone. */
#ifndef NPF_STREAM_FDIR_RULE_H
#define NPF_STREAM_FDIR_RULE_H

#include "vm/port.h"

/* What Linux's ixgbe has room for. */
#define NPF_FDIR_RULES 2046

#define NPF_FDIR_DROP (~0u)

enum npf_fdir_word {
	NPF_FDIR_SRC,
	NPF_FDIR_DST,
	NPF_FDIR_PORTS,	   /* the source in the upper half */
	NPF_FDIR_PROTOCOL, /* TCP or UDP. Without it there are no ports either. */
	NPF_FDIR_VLAN,
	NPF_FDIR_FLEX,
	NPF_FDIR_WORDS
};

struct npf_fdir_bits {
	u32 word[NPF_FDIR_WORDS];
};

struct npf_fdir_rule {
	struct npf_fdir_bits value, mask; /* the value is 0 outside the mask */
	u32 action;			  /* a queue, or NPF_FDIR_DROP */
};

NPF_INLINE bool npf_fdir_equal(const struct npf_fdir_bits *a, const struct npf_fdir_bits *b)
{
	return !memcmp(a, b, sizeof(*a));
}

NPF_INLINE u32 npf_fdir_hash(const struct npf_fdir_bits *bits, u64 seed)
{
	for (u32 i = 0; i < NPF_FDIR_WORDS; i++) {
		seed = (seed ^ bits->word[i]) * 0x9e3779b97f4a7c15ull;
		seed ^= seed >> 32;
	}
	return seed;
}

/* The same for the opposite direction. */
NPF_INLINE struct npf_fdir_bits npf_fdir_reverse(struct npf_fdir_bits bits)
{
	u32 src = bits.word[NPF_FDIR_SRC], ports = bits.word[NPF_FDIR_PORTS];

	bits.word[NPF_FDIR_SRC] = bits.word[NPF_FDIR_DST];
	bits.word[NPF_FDIR_DST] = src;
	bits.word[NPF_FDIR_PORTS] = ports << 16 | ports >> 16;
	return bits;
}

#endif
