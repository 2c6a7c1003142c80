// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* What looks after a port between calls: a thread while the process runs, and a sweep at exit. */
#include "libnpf/abi.h"
#include "libnpf/clock.h"
#include "libnpf/nic/nic.h"
#include "libnpf/thread.h"

#include <unistd.h>

#define TICK_NS (NPF_SECOND / 10)

/* Taken before any port's lock. */
static pthread_mutex_t watched_lock = PTHREAD_MUTEX_INITIALIZER;
static struct npf_nic *watched;
static _Atomic pid_t watcher; /* a child of a fork has a copy of its parent's list */

static void tick(struct npf_nic *nic, u64 now)
{
	if (nic->streams)
		npf_leases_advance(&nic->streams->leases, now);
	if (now - nic->mended >= NPF_SECOND) {
		nic->mended = now;
		npf_port_mend(&nic->port, false);
	}
	npf_nic_complain(nic);
}

void npf_nic_tick(struct npf_nic *nic, u64 now)
{
	pthread_mutex_lock(&nic->lock);
	tick(nic, now);
	pthread_mutex_unlock(&nic->lock);
}

/* A tracker's clock will not do: it stands still while the NIC drops everything. */
static void *run(void *context)
{
	struct npf_nic *nic = context;

	pthread_mutex_lock(&nic->lock);
	while (!nic->port.undone) {
		u64 now = npf_now_ns(CLOCK_MONOTONIC);
		struct timespec next = npf_timespec_of(now + (nic->streams ? TICK_NS : NPF_SECOND));

		tick(nic, now);
		pthread_cond_clockwait(&nic->closed, &nic->lock, CLOCK_MONOTONIC, &next);
	}
	pthread_mutex_unlock(&nic->lock);
	return NULL;
}

static int start_thread(struct npf_nic *nic)
{
	int err;

	if (nic->streams)
		nic->streams->leases.now = npf_now_ns(CLOCK_MONOTONIC);
	err = npf_thread_start(&nic->ticker, run, nic);
	nic->ticking = !err;
	return err;
}

int npf_nic_watch(struct npf_nic *nic, bool ticks, struct npf_diag *diag)
{
	int err = ticks ? start_thread(nic) : 0;

	if (err)
		return npf_fail(diag, err, 0, "cannot start a thread: %s", strerror(-err));
	pthread_mutex_lock(&watched_lock);
	nic->next = watcher == getpid() ? watched : NULL;
	watched = nic;
	watcher = getpid();
	pthread_mutex_unlock(&watched_lock);
	return 0;
}

void npf_nic_unwatch(struct npf_nic *nic)
{
	struct npf_nic **link = &watched;

	pthread_mutex_lock(&watched_lock);
	while (*link && *link != nic)
		link = &(*link)->next;
	if (*link)
		*link = nic->next;
	pthread_mutex_unlock(&watched_lock);
	if (nic->ticking)
		pthread_join(nic->ticker, NULL);
}

/* The thread that exits may hold a lock, if it does so in a callback or a signal's handler. */
__attribute__((destructor)) static void sweep(void)
{
	struct timespec deadline = { time(NULL) + 5 };

	if (!watcher || watcher != getpid())
		return;
	if (pthread_mutex_timedlock(&watched_lock, &deadline))
		return;
	for (struct npf_nic *nic = watched; nic; nic = nic->next) {
		if (pthread_mutex_timedlock(&nic->lock, &deadline))
			continue;
		npf_nic_undo(nic);
		pthread_mutex_unlock(&nic->lock);
	}
	pthread_mutex_unlock(&watched_lock);
}
