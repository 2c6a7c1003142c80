/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The kernel's side of vm/port/user.h, which describes these names. */
#ifndef NPF_VM_PORT_KERNEL_H
#define NPF_VM_PORT_KERNEL_H

#include <linux/errno.h>
#include <linux/mm.h>
#include <linux/random.h>
#include <linux/rcupdate.h>
#include <linux/slab.h>
#include <linux/string.h>
#include <linux/types.h>

#define npf_alloc(size) kvmalloc(size, GFP_KERNEL_ACCOUNT)
#define npf_zalloc(size) kvzalloc(size, GFP_KERNEL_ACCOUNT)
#define npf_alloc_table npf_alloc

static inline void npf_free(void *memory)
{
	kvfree(memory);
}

#define npf_alloc_atomic(size) kmalloc(size, GFP_ATOMIC | __GFP_NOWARN | __GFP_NOMEMALLOC)
#define npf_alloc_slab npf_alloc_atomic
#define NPF_SLAB_MAX (32 << 10)
#define npf_alloc_cost kmalloc_size_roundup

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
	struct npf_grace *grace = kmalloc(sizeof(*grace), GFP_KERNEL_ACCOUNT);

	if (grace)
		grace->cookie = start_poll_synchronize_rcu();
	return grace;
}

#define npf_grace_over(grace) poll_state_synchronize_rcu((grace)->cookie)
#define npf_grace_drop(grace) kfree(grace)

#endif
