// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* A port as a tracker's offload. */
#include "libnpf/abi.h"
#include "libnpf/nic/nic.h"
#include "libnpf/stream/tracker.h"

#include <signal.h>
#include <time.h>

#define SECOND 1000000000
#define TICK_NS (SECOND / 10)

static struct npf_nic *enter(struct npf_offload *offload)
{
	struct npf_nic *nic = NPF_OWNER(offload, struct npf_nic, offload);

	pthread_mutex_lock(&nic->lock);
	return nic;
}

static bool leave(struct npf_nic *nic, bool result)
{
	npf_nic_complain(nic);
	pthread_mutex_unlock(&nic->lock);
	return result;
}

static bool on_open(struct npf_offload *offload, const struct npf_flow *flow)
{
	struct npf_nic *nic = enter(offload);

	return leave(nic, npf_fdir_streams_open(nic->streams, flow));
}

static bool on_spare(struct npf_offload *offload, const struct npf_flow *flow, u32 direction,
		     const struct npf_datagram *d)
{
	struct npf_nic *nic = enter(offload);

	return leave(nic, npf_fdir_streams_spare(nic->streams, flow, direction, d));
}

static void on_collect(struct npf_offload *offload, const struct npf_flow *flow,
		       enum npf_occasion occasion, const struct npf_datagram *d,
		       struct npf_unseen unseen[2])
{
	struct npf_nic *nic = enter(offload);

	npf_fdir_streams_collect(nic->streams, flow, occasion, d, unseen);
	leave(nic, true);
}

static void on_release(struct npf_offload *offload)
{
	npf_nic_free(NPF_OWNER(offload, struct npf_nic, offload));
}

void npf_nic_tick(struct npf_nic *nic, u64 now)
{
	pthread_mutex_lock(&nic->lock);
	if (nic->streams)
		npf_leases_advance(&nic->streams->leases, now);
	leave(nic, true);
}

static u64 monotonic_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (u64)now.tv_sec * SECOND + now.tv_nsec;
}

/* The tracker's clock will not do: it stands still while the NIC drops everything. */
static void *tick(void *context)
{
	struct npf_nic *nic = context;

	pthread_mutex_lock(&nic->lock);
	while (!nic->closing) {
		u64 now = monotonic_ns(), next = now + TICK_NS;

		npf_leases_advance(&nic->streams->leases, now);
		npf_nic_complain(nic);
		pthread_cond_clockwait(
			&nic->closed, &nic->lock, CLOCK_MONOTONIC,
			&(struct timespec){ (time_t)(next / SECOND), (long)(next % SECOND) });
	}
	pthread_mutex_unlock(&nic->lock);
	return NULL;
}

static int start_ticking(struct npf_nic *nic)
{
	sigset_t all, before;
	int err;

	nic->streams->leases.now = monotonic_ns();
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	err = -pthread_create(&nic->ticker, NULL, tick, nic);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	nic->ticking = !err;
	return err;
}

int npf_nic_track(struct npf_nic *nic, const struct npf_rss *rss, bool ticks, struct npf_diag *diag)
{
	struct npf_fdir_bits mask = npf_fdir_streams_mask(nic->flex);
	struct npf_tracker *tracker = nic->tracker;
	struct npf_fdir_streams *streams;
	int err;

	if (nic->port.foreign_count && !npf_fdir_equal(&mask, &nic->port.foreign_mask))
		return npf_nic_other_mask(nic, diag);
	nic->streams = streams = calloc(1, sizeof(*streams));
	if (!streams)
		return npf_no_memory(diag);
	streams->config = &tracker->config;
	streams->flex = nic->flex;
	streams->tunnels = !(tracker->opts.flags & NPF_TRACKER_NO_TUNNELS);
	streams->firm = tracker->opts.flags & NPF_TRACKER_FIRM_CUTOFF;
	npf_leases_init(&streams->leases, &nic->port.table);
	if (rss)
		npf_balance_init(&streams->balance, rss->table, rss->entries);
	err = ticks ? start_ticking(nic) : 0;
	if (err)
		return npf_fail(diag, err, 0, "cannot start a thread: %s", strerror(-err));
	nic->offload = (struct npf_offload){
		.open = on_open, .spare = on_spare, .collect = on_collect, .release = on_release
	};
	return npf_tracker_offload(tracker, &nic->offload);
}

void npf_nic_untrack(struct npf_nic *nic)
{
	pthread_mutex_lock(&nic->lock);
	npf_fdir_streams_stop(nic->streams);
	nic->closing = true;
	pthread_cond_signal(&nic->closed);
	pthread_mutex_unlock(&nic->lock);
	if (nic->ticking)
		pthread_join(nic->ticker, NULL);
}
