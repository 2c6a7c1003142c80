/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * What NPF has changed in a port. A NIC's rules have no owner, so each change is first noted in a
 * mapped file, which outlasts a crash. A lock on that file says that its writer still runs.
 */
#ifndef NPF_LIBNPF_NIC_JOURNAL_H
#define NPF_LIBNPF_NIC_JOURNAL_H

#include "libnpf/nic/ethtool.h"

/* All zeros when there is nothing to undo. */
struct npf_journal {
	u8 has_key;
	u8 key[NPF_RSS_KEY_SIZE];
	u8 ours[NPF_FDIR_RULES];
	struct npf_fdir_rule rules[NPF_FDIR_RULES];
};

/* Open and lock an interface's file in `folder`. Returns its descriptor, or -EBUSY. */
int npf_journal_open(const char *folder, const struct npf_ethtool *ethtool,
		     struct npf_journal **journal, struct npf_diag *diag);
void npf_journal_close(struct npf_journal *journal, int fd);

#endif
