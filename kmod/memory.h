/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* All that sessions make the module allocate counts against one limit, npf_alloc() included. */
#ifndef NPF_KMOD_MEMORY_H
#define NPF_KMOD_MEMORY_H

#include <linux/types.h>

/* For memory that comes from elsewhere than npf_alloc(). False if it does not fit. */
bool npf_memory_charge(size_t size);
void npf_memory_refund(size_t size);

void npf_memory_init(void);
/* Warns of any leak. */
void npf_memory_exit(void);

#endif
