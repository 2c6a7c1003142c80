// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "stream/fdir/balance.h"

/* Fewer connections than this differ from the mean by chance. */
#define BUSY 64

void npf_balance_init(struct npf_balance *balance, const u32 *table, u32 entries)
{
	u64 queues = 0;

	if (entries > NPF_RSS_ENTRIES)
		return;
	for (u32 i = 0; i < entries; i++) {
		if (table[i] >= NPF_FDIR_QUEUES)
			return;
		balance->table[i] = table[i];
		queues |= 1ull << table[i];
	}
	balance->queues = queues;
	balance->entries = queues & (queues - 1) ? entries : 0;
}

/* The key repeats after 16 bits, so Toeplitz's hash depends only on the sum of the 16-bit words. */
u32 npf_balance_home(const struct npf_balance *balance, const struct npf_fdir_bits *connection)
{
	const u32 *word = connection->word;
	u32 sum = word[NPF_FDIR_SRC] ^ word[NPF_FDIR_DST] ^ word[NPF_FDIR_PORTS], hash = 0;

	npf_for_each_bit(bit, (sum ^ sum >> 16) & 0xffff)
		hash ^= NPF_RSS_PATTERN * 0x0001000100010001ull >> (1 + bit);
	return balance->table[hash % balance->entries];
}

u32 npf_balance_choose(const struct npf_balance *balance, u32 home)
{
	u64 total = 0, count = 0;
	u32 least = home;

	npf_for_each_bit(queue, balance->queues) {
		total += balance->loads[queue];
		count++;
		if (balance->loads[queue] < balance->loads[least])
			least = queue;
	}
	/* Half as much again as the mean. */
	return balance->loads[home] >= BUSY && 2 * count * balance->loads[home] > 3 * total ? least
											    : home;
}
