// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "kmod/memory.h"

#include "kmod/compat.h"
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

static bool charge(size_t size)
{
	unsigned long most = min_t(unsigned long, READ_ONCE(memory_max), LONG_MAX);
	long before = atomic_long_read(&used);

	do {
		if (size > most || before > most - size)
			return false;
	} while (!atomic_long_try_cmpxchg(&used, &before, before + size));
	return true;
}

static void refund(size_t size)
{
	atomic_long_sub(size, &used);
}

static void *alloc_large(size_t size, gfp_t flags)
{
	struct large *large;

	size = struct_size(large, bytes, size);
	if (!charge(size))
		return NULL;
	large = __vmalloc(size, flags);
	if (!large) {
		refund(size);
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
	if (!small || charge(ksize(small)))
		return small;
	kfree(small);
	return NULL;
}

void npf_free(void *memory)
{
	if (is_vmalloc_addr(memory)) {
		struct large *large = memory - offsetof(struct large, bytes);

		refund(large->size);
		vfree(large);
	} else if (memory) {
		refund(ksize(memory));
		kfree(memory);
	}
}

void *npf_area_new(size_t size)
{
	void *area;

	if (!charge(size))
		return NULL;
	area = __vmalloc(size, GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_NOWARN);
	if (!area)
		refund(size);
	return area;
}

void npf_area_free(void *area, size_t size)
{
	if (area)
		refund(size);
	vfree(area);
}

int npf_area_map(void *area, size_t size, struct vm_area_struct *vma)
{
	int err = 0;

	if (vma->vm_end - vma->vm_start != size || !(vma->vm_flags & VM_MAYSHARE))
		return -EINVAL;
	/* Strangers choose what packets hold. */
	if (vma->vm_flags & VM_EXEC)
		return -EACCES;
	vm_flags_clear(vma, VM_MAYEXEC);
	vm_flags_set(vma, VM_DONTEXPAND | VM_DONTDUMP);
	for (size_t at = 0; at < size && !err; at += PAGE_SIZE) {
		err = vm_insert_page(vma, vma->vm_start + at, vmalloc_to_page(area + at));
		cond_resched();
	}
	return err;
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
