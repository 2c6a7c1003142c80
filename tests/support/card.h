/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The model of an 82599 in the place of a NIC, for libnpf/nic. Failures of its own abort. */
#ifndef TESTS_SUPPORT_CARD_H
#define TESTS_SUPPORT_CARD_H

#include "libnpf/nic/nic.h"
#include "tests/support/i82599.h"

struct card {
	struct i82599 chip;
	struct npf_nic *nic;
	bool down; /* the link */
	/* Unless NULL, it sees each change of a rule first. A result other than 0 refuses that. */
	int (*changing)(const struct ethtool_rxnfc *request);
	char warnings[4096]; /* the first few, a line each */
	struct npf_diag diag;
	char folder[256];
};

extern struct card card;

/* Close any npf_nic, and start with an empty table. */
void card_reset(u32 flex_offset, u32 queues);

/* As npf_nic_offload(), in the profile that suits the chip. */
int card_offload(struct npf_filter *filter, struct npf_tracker *tracker);
void card_close(void);

struct npf_nic_stats card_stats(void);

#endif
