/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The library's own threads, and the CPUs that they run on. */
#ifndef NPF_LIBNPF_THREAD_H
#define NPF_LIBNPF_THREAD_H

#include <npf/base.h>
#include <pthread.h>

/* It takes no signal, since those are for the caller's threads. Returns 0 or a negative errno. */
int npf_thread_start(pthread_t *thread, void *(*run)(void *context), void *context);

/* Fails with -EINVAL at the first CPU that the machine does not have. */
int npf_cpus_check(const uint32_t *cpus, uint32_t count, struct npf_diag *diag);

/* Keep a thread on a CPU that has passed that check. Returns 0 or a negative errno. */
int npf_thread_pin(pthread_t thread, uint32_t cpu);

#endif
