/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The network interfaces of the caller's namespace. */
#ifndef NPF_LIBNPF_LIVE_DEVICE_H
#define NPF_LIBNPF_LIVE_DEVICE_H

#include "vm/port.h"

#include <npf/live.h>

struct npf_netdev {
	u32 ifindex; /* 0 for "any" */
	u32 flags;   /* IFF_ */
	u32 hatype;  /* ARPHRD_ */
	u32 linktype;
	u64 missed; /* packets for which the hardware had no room */
};

/* Fails with -ENODEV for a name that is neither an interface's nor "any". */
int npf_netdev_find(const char *name, struct npf_netdev *netdev, struct npf_diag *diag);

/* The same, and -ENETDOWN for one that is down. */
int npf_netdev_find_up(const char *name, struct npf_netdev *netdev, struct npf_diag *diag);

/* The same for each of a capture's interfaces. It also settles the one link type of them all. */
int npf_netdevs_find_up(const struct npf_live_opts *opts, struct npf_netdev *netdevs, u32 *linktype,
			struct npf_diag *diag);

/* By index, or -ENODEV. */
int npf_netdev_get(u32 ifindex, struct npf_netdev *netdev);

/* Say that an interface went away (-ENODEV) or else down (-ENETDOWN), and return that. */
int npf_netdev_fail_lost(const char *name, u32 ifindex, struct npf_diag *diag);

static inline bool npf_link_is_cooked(u32 linktype)
{
	return linktype == NPF_LINK_LINUX_SLL || linktype == NPF_LINK_LINUX_SLL2;
}

#endif
