/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* bpf(2), for programs that need no ELF or BTF, and so no libbpf. Failures are negative errnos. */
#ifndef NPF_LIBNPF_GATE_SYS_H
#define NPF_LIBNPF_GATE_SYS_H

#include "compiler/backend/ebpf/asm.h"

/* These three return a descriptor. */
int npf_sys_map(u32 type, const char *name, u32 key_size, u32 value_size, u32 entries, u32 flags);
/* Finishes the function. The verifier's last words go to `why`. */
int npf_sys_load(struct npf_ebpf_function *f, bool xdp, char *why, size_t size);
int npf_sys_link_xdp(int program, int ifindex, u32 flags);

int npf_sys_lookup(int map, const void *key, void *value);
int npf_sys_update(int map, const void *key, const void *value, u64 flags);
int npf_sys_delete(int map, const void *key);

/* How many values a lookup in a per-CPU map gives. */
int npf_sys_cpus(void);

#endif
