// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* A port as a tracker's offload. */
#include "libnpf/abi.h"
#include "libnpf/nic/nic.h"
#include "libnpf/stream/tracker.h"

/* The part of the tracker's budget that goes to remembering which flows have had rules. */
#define BUDGET_SHARE 16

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

int npf_nic_track(struct npf_nic *nic, const struct npf_rss *rss, struct npf_diag *diag)
{
	struct npf_fdir_bits mask = npf_fdir_streams_mask(nic->flex);
	struct npf_tracker *tracker = nic->tracker;
	struct npf_fdir_streams *streams;
	u64 memory = tracker->opts.memory / BUDGET_SHARE;

	if (nic->port.foreign_count && !npf_fdir_equal(&mask, &nic->port.foreign_mask))
		return npf_nic_other_mask(nic, diag);
	nic->streams = streams = npf_fdir_streams_new(&memory);
	if (!streams)
		return npf_no_memory(diag);
	streams->config = &tracker->config;
	streams->flex = nic->flex;
	streams->tunnels = !(tracker->opts.flags & NPF_TRACKER_NO_TUNNELS);
	streams->ceiling = npf_tracker_ceiling(tracker);
	npf_leases_init(&streams->leases, &nic->port.table);
	if (rss)
		npf_balance_init(&streams->balance, rss->table, rss->entries);
	nic->offload = (struct npf_offload){
		.open = on_open,
		.spare = on_spare,
		.collect = on_collect,
		.release = on_release,
		.memory = memory,
		.early = true,
	};
	return npf_tracker_offload(tracker, &nic->offload);
}
