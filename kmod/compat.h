/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What differs between Linux 6.1 and 6.12. The module is written for the newer one. */
#ifndef NPF_KMOD_COMPAT_H
#define NPF_KMOD_COMPAT_H

#include <linux/mm.h>
#include <linux/skbuff.h>
#include <linux/timer.h>
#include <linux/version.h>

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 1, 0)
#error "npf.ko needs Linux 6.1 or later"
#endif

/* Macros, since a distribution may have brought any of these back as a function. */
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 2, 0)
#define timer_delete_sync del_timer_sync
#endif

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 3, 0)
#define vm_flags_set(vma, flags) ((vma)->vm_flags |= (flags))
#define vm_flags_clear(vma, flags) ((vma)->vm_flags &= ~(flags))
#endif

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 12, 0)
#define skb_frags_readable(skb) true
#endif

#endif
