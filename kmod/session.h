/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * One open of the device.
 *
 * `lock` admits one call at a time that sets up, attaches, starts, stops or edits, and comes before
 * the RTNL. What SETUP makes never changes once `ready` is set, so packets, mmap(), poll() and the
 * calls on chunks do without it.
 */
#ifndef NPF_KMOD_SESSION_H
#define NPF_KMOD_SESSION_H

#include "kmod/filter.h"

struct npf_pools;

struct npf_session {
	struct npf_tap tap;
	struct npf_pools *pools; /* NULL if it has no queues */
	u64 __percpu *filtered;
	struct npf_filter_slot filters[NPF_KMOD_FILTERS];
	struct net *net; /* of the process that opened it */
	struct mutex lock;
	bool ready;
};

#endif
