/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The ethtool requests that a port needs. Each returns 0 or more, or a negative errno. */
#ifndef NPF_LIBNPF_NIC_ETHTOOL_H
#define NPF_LIBNPF_NIC_ETHTOOL_H

#include "stream/fdir/balance.h"

#include <net/if.h>
#include <npf/base.h>
#include <stdio.h>

#define NPF_RSS_KEY_SIZE 40

struct npf_ethtool {
	/* The ioctl, or a model's stand-in. A request starts with its command. */
	int (*call)(struct npf_ethtool *ethtool, void *request);
	int socket; /* or -1 */
	u32 index;
	char name[IF_NAMESIZE];
};

struct npf_rss {
	u8 key[NPF_RSS_KEY_SIZE];
	u32 entries;
	u32 table[NPF_RSS_ENTRIES];
};

int npf_ethtool_open(struct npf_ethtool *ethtool, const char *name, struct npf_diag *diag);
void npf_ethtool_close(struct npf_ethtool *ethtool);

/* Whether this process may change the port, and its driver is the one that the planner knows. */
int npf_ethtool_check(struct npf_ethtool *ethtool, struct npf_diag *diag);

/* 1 if it is on. */
int npf_ethtool_ntuple(struct npf_ethtool *ethtool);
int npf_ethtool_link(struct npf_ethtool *ethtool);
int npf_ethtool_queues(struct npf_ethtool *ethtool);

/* Mark the locations that hold a rule. Returns how many do. */
int npf_ethtool_list(struct npf_ethtool *ethtool, bool taken[NPF_FDIR_RULES]);

/* -ENOENT for an empty location. A rule that the planner could not have made gets an odd mask. */
int npf_ethtool_get(struct npf_ethtool *ethtool, u32 location, struct npf_fdir_rule *rule);
int npf_ethtool_insert(struct npf_ethtool *ethtool, u32 location, const struct npf_fdir_rule *rule);
int npf_ethtool_delete(struct npf_ethtool *ethtool, u32 location);

int npf_ethtool_get_rss(struct npf_ethtool *ethtool, struct npf_rss *rss);
int npf_ethtool_set_key(struct npf_ethtool *ethtool, const u8 key[NPF_RSS_KEY_SIZE]);

/* The command line that would insert a filter's rule. */
void npf_ethtool_print(const struct npf_fdir_rule *rule, FILE *out);

#endif
