/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* A port's table of rules, which other programs may be using too. One thread at a time calls. */
#ifndef NPF_LIBNPF_NIC_PORT_H
#define NPF_LIBNPF_NIC_PORT_H

#include "libnpf/nic/journal.h"
#include "stream/fdir/leases.h"

struct npf_port {
	struct npf_fdir_port table;
	struct npf_ethtool ethtool;
	struct npf_journal *journal;
	int journal_fd;
	u32 queues;
	u32 count;   /* of our rules */
	u32 cleared; /* rules that a crash had left */
	u64 installed, refused;
	int error;		    /* of the last change that failed */
	bool undone;		    /* it takes no more rules */
	bool stuck[NPF_FDIR_RULES]; /* ours, which the driver has failed to remove */

	/* Other programs' rules, as last seen. */
	u32 foreign_count;
	struct npf_fdir_bits foreign_mask;
	bool foreign[NPF_FDIR_RULES];
	struct npf_fdir_bits values[NPF_FDIR_RULES];
};

/*
 * Take charge of the port that `port->ethtool` leads to, and undo what its journal in `folder`
 * holds. The rest of `port` is zeros. Call npf_port_close() whether or not this fails.
 */
int npf_port_open(struct npf_port *port, const char *folder, struct npf_diag *diag);

/* Get ready for rules. */
int npf_port_survey(struct npf_port *port, struct npf_diag *diag);

/*
 * Catch up with what others have done to the table. Put back the rules that have gone, as all do
 * with the link, and try again to remove those that are stuck. If `thorough`, read our own
 * rules back even if none has gone, which takes a call for each.
 */
void npf_port_mend(struct npf_port *port, bool thorough);

/* Make RSS symmetric, and give its table. */
int npf_port_set_key(struct npf_port *port, struct npf_rss *rss);

/* Remove our rules, and put back the key. */
int npf_port_undo(struct npf_port *port);

void npf_port_close(struct npf_port *port);

#endif
