/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* A live capture through npf.ko. The module has the pools and the buddies, and readers no threads.
 */
#ifndef NPF_LIBNPF_KMOD_SOURCE_H
#define NPF_LIBNPF_KMOD_SOURCE_H

#include "kmod/uapi.h"
#include "libnpf/kmod/mirror.h"
#include "libnpf/live/live.h"

struct npf_kmod_queue {
	int watch;
	/* The captured chunk: its id, its next record and how many are left. */
	bool holding;
	u32 id, left;
	const u8 *next;
	_Atomic u64 read;
};

/* The capture's `state`. */
struct npf_kmod {
	int fd;
	struct npf_kmod_setup setup;
	u8 *map; /* from the start, unless the module reassembles */
	struct npf_mirror *mirror;
	atomic_bool unfiltered; /* what the caller wants is more than a filter keeps */
	struct npf_kmod_queue queues[];
};

#endif
