/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The kernel's side of vm/port/user.h, which describes these names. */
#ifndef NPF_VM_PORT_KERNEL_H
#define NPF_VM_PORT_KERNEL_H

#include <linux/errno.h>
#include <linux/mm.h>
#include <linux/nospec.h>
#include <linux/random.h>
#include <linux/rcupdate.h>
#include <linux/slab.h>
#include <linux/string.h>
#include <linux/types.h>

/* In kmod/memory.c, which counts what is in use. */
void *npf_kernel_alloc(size_t size, gfp_t flags);
void npf_free(void *memory);

#define npf_alloc(size) npf_kernel_alloc(size, GFP_KERNEL_ACCOUNT)
#define npf_zalloc(size) npf_kernel_alloc(size, GFP_KERNEL_ACCOUNT | __GFP_ZERO)
#define npf_alloc_atomic(size) npf_kernel_alloc(size, GFP_ATOMIC | __GFP_NOMEMALLOC)
#define npf_alloc_table npf_alloc
#define npf_alloc_slab npf_alloc_atomic
#define NPF_SLAB_MAX (32 << 10)
#define npf_alloc_cost kmalloc_size_roundup

#define npf_nospec(value, index, size) ((value)&array_index_mask_nospec(index, size))

#define npf_acquire(at) smp_load_acquire(at)
#define npf_release(at, value) smp_store_release(at, value)
#define npf_peek(at) READ_ONCE(*(at))

#define npf_random() get_random_u64()
#define npf_read_begin() rcu_read_lock()
#define npf_read_end() rcu_read_unlock()

struct npf_grace {
	unsigned long cookie;
};

static inline struct npf_grace *npf_grace_start(void)
{
	struct npf_grace *grace = npf_alloc(sizeof(*grace));

	if (grace)
		grace->cookie = start_poll_synchronize_rcu();
	return grace;
}

#define npf_grace_over(grace) poll_state_synchronize_rcu((grace)->cookie)
#define npf_grace_drop(grace) npf_free(grace)

#endif
