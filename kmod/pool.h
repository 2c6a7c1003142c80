/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * A session's queues, each with a pool of chunks that userspace maps.
 *
 * A chunk is free, open, ready, captured, and then free again. All that is known of it is kept
 * outside the mapping, which the module only writes. A pool's `lock` guards its free and open
 * chunks and its counts, and is held while a packet is copied. `ready_lock` guards the chunks that
 * wait for its reader, a buddy's among them, and may be taken inside any pool's `lock`.
 */
#ifndef NPF_KMOD_POOL_H
#define NPF_KMOD_POOL_H

#include "kmod/tap.h"

#include <linux/poll.h>

struct npf_pools;

/* Checks the parts of `setup` that concern it. */
int npf_pools_new(const struct npf_kmod_setup *setup, struct npf_pools **pools);
void npf_pools_free(struct npf_pools *pools);

/* Give the chunks their memory, before any packet is stored. One caller at a time. */
int npf_pools_allocate(struct npf_pools *pools);
bool npf_pools_allocated(const struct npf_pools *pools);

/* Store `needed` bytes of a packet or more, or count it as dropped, within the tap's `receive`. */
void npf_pools_store(struct npf_pools *pools, struct npf_tap *tap, const struct npf_packet *packet,
		     u32 needed);

/* No more packets will be stored. Readers get this error after the last chunk. */
void npf_pools_end(struct npf_pools *pools, int status);

/* These check their arguments. */
int npf_pools_capture(struct npf_pools *pools, struct npf_kmod_capture *capture);
int npf_pools_recycle(struct npf_pools *pools, const struct npf_kmod_recycle *recycle);
int npf_pools_count(struct npf_pools *pools, struct npf_kmod_stats *stats);
int npf_pools_map(struct npf_pools *pools, struct vm_area_struct *vma);

/* A new descriptor, which holds a reference to `owner`. */
int npf_pools_watch(struct npf_pools *pools, const struct npf_kmod_watch *watch,
		    struct file *owner);

#endif
