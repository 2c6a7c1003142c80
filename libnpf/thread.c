// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "libnpf/thread.h"

#include "libnpf/abi.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

int npf_thread_start(pthread_t *thread, void *(*run)(void *context), void *context)
{
	sigset_t all, before;
	int err;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	err = -pthread_create(thread, NULL, run, context);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return err;
}

int npf_cpus_check(const uint32_t *cpus, uint32_t count, struct npf_diag *diag)
{
	for (uint32_t i = 0; i < count; i++) {
		if (cpus[i] >= CPU_SETSIZE || cpus[i] >= sysconf(_SC_NPROCESSORS_CONF))
			return npf_fail(diag, -EINVAL, 0, "there is no CPU %u", cpus[i]);
	}
	return 0;
}

int npf_thread_pin(pthread_t thread, uint32_t cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	return -pthread_setaffinity_np(thread, sizeof(set), &set);
}
