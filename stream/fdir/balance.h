/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* How many connections each of a port's queues has, and where a new one should go. */
#ifndef NPF_STREAM_FDIR_BALANCE_H
#define NPF_STREAM_FDIR_BALANCE_H

#include "stream/fdir/rule.h"

/* Repeated, this makes an RSS key under which both directions hash alike. */
#define NPF_RSS_PATTERN 0x6d5a

#define NPF_FDIR_QUEUES 64
#define NPF_RSS_ENTRIES 512

/* Starts zeroed, and then balances nothing. */
struct npf_balance {
	u32 entries; /* of the indirection table */
	u8 table[NPF_RSS_ENTRIES];
	u64 queues; /* a mask of those that it names */
	u32 loads[NPF_FDIR_QUEUES];
};

void npf_balance_init(struct npf_balance *balance, const u32 *table, u32 entries);

/* The queue that RSS gives a TCP connection. */
u32 npf_balance_home(const struct npf_balance *balance, const struct npf_fdir_bits *connection);

/* The least busy queue if `home` is overloaded, and otherwise `home`. */
u32 npf_balance_choose(const struct npf_balance *balance, u32 home);

#endif
