// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "kmod/memory.h"

#include "vm/port.h"

#include <linux/moduleparam.h>
#include <linux/sched.h>
#include <linux/sysfs.h>
#include <linux/vmalloc.h>

/* Unlike kmalloc(), vmalloc() does not tell a module how large a block is. */
struct large {
	size_t size;
	u8 bytes[] ____cacheline_aligned;
};

static atomic_long_t used;

static unsigned long memory_max;
module_param(memory_max, ulong, 0644);
MODULE_PARM_DESC(memory_max, "bytes that all sessions together may use (a quarter of RAM)");

static int show_used(char *buffer, const struct kernel_param *param)
{
	return sysfs_emit(buffer, "%ld\n", atomic_long_read(&used));
}

static int refuse(const char *value, const struct kernel_param *param)
{
	return -EPERM;
}

static const struct kernel_param_ops used_ops = { .get = show_used, .set = refuse };
module_param_cb(memory_used, &used_ops, NULL, 0444);
MODULE_PARM_DESC(memory_used, "bytes in use (read only)");

bool npf_memory_charge(size_t size)
{
	unsigned long most = min_t(unsigned long, READ_ONCE(memory_max), LONG_MAX);
	long before = atomic_long_read(&used);

	do {
		if (size > most || before > most - size)
			return false;
	} while (!atomic_long_try_cmpxchg(&used, &before, before + size));
	return true;
}

void npf_memory_refund(size_t size)
{
	atomic_long_sub(size, &used);
}

static void *alloc_large(size_t size, gfp_t flags)
{
	struct large *large;

	size = struct_size(large, bytes, size);
	if (!npf_memory_charge(size))
		return NULL;
	large = __vmalloc(size, flags);
	if (!large) {
		npf_memory_refund(size);
		return NULL;
	}
	large->size = size;
	return large->bytes;
}

void *npf_kernel_alloc(size_t size, gfp_t flags)
{
	void *small;

	flags |= __GFP_NOWARN;
	if (gfpflags_allow_blocking(flags)) {
		/* vm/ has no other point at which a long edit could yield. */
		cond_resched();
		if (size > PAGE_SIZE << PAGE_ALLOC_COSTLY_ORDER)
			return alloc_large(size, flags);
	}
	small = kmalloc(size, flags);
	if (!small || npf_memory_charge(ksize(small)))
		return small;
	kfree(small);
	return NULL;
}

void npf_free(void *memory)
{
	if (is_vmalloc_addr(memory)) {
		struct large *large = memory - offsetof(struct large, bytes);

		npf_memory_refund(large->size);
		vfree(large);
	} else if (memory) {
		npf_memory_refund(ksize(memory));
		kfree(memory);
	}
}

void npf_memory_init(void)
{
	if (!memory_max)
		memory_max = min_t(u64, (u64)totalram_pages() / 4 * PAGE_SIZE, LONG_MAX);
}

void npf_memory_exit(void)
{
	WARN(atomic_long_read(&used), "npf: %ld bytes were never freed\n", atomic_long_read(&used));
}
