/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* All that sessions make the module allocate counts against one limit, npf_alloc() included. */
#ifndef NPF_KMOD_MEMORY_H
#define NPF_KMOD_MEMORY_H

#include <linux/types.h>

struct vm_area_struct;

/* Whole pages of zeros for userspace to map, or NULL. */
void *npf_area_new(size_t size);
void npf_area_free(void *area, size_t size);
/* The mapping must be shared, and of the area's size. */
int npf_area_map(void *area, size_t size, struct vm_area_struct *vma);

void npf_memory_init(void);
/* Warns of any leak. */
void npf_memory_exit(void);

#endif
