// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* A capture for a tracker: the kernel keeps from it the flows and the data that no module wants. */
#include "libnpf/abi.h"
#include "libnpf/kmod/relay.h"
#include "libnpf/live/live.h"
#include "libnpf/stage/cutoff.h"
#include "libnpf/stream/tracker.h"

/* A worker must be able to tell how often a stream's sequence numbers have wrapped. */
#define CEILING_MAX (1 << 30)

/* The filters of which one keeps each wanted flow. There are none if any flow may be wanted. */
static u32 list_filters(const struct npf_tracker *tracker, struct npf_filter **filters)
{
	u32 count = 0;

	for (u32 i = 0; i < tracker->count; i++) {
		const struct npf_module *module = &tracker->subscribers[i].module;

		/* A child sees only its parent's flows. */
		if (module->parent)
			continue;
		if (!module->filter)
			return 0;
		filters[count++] = module->filter;
	}
	return count;
}

/* How much of a stream can be wanted, whatever the rules and the callbacks say. */
static s64 ceiling_of(const struct npf_tracker *tracker)
{
	u64 most = npf_tracker_ceiling(tracker);

	if (tracker->frames | tracker->datagrams | tracker->keepers)
		return NPF_NO_LIMIT;
	return most <= CEILING_MAX ? (s64)most : NPF_NO_LIMIT;
}

/* The table is the tracker's, which takes the last counts from it after the capture has closed. */
static void offload_cutoffs(struct npf_live *live, struct npf_tracker *tracker)
{
	struct npf_cutoff_opts opts = {
		.ceiling = ceiling_of(tracker),
		.empties = tracker->keepers,
		.no_vlans = tracker->opts.flags & NPF_TRACKER_IGNORE_VLAN,
	};
	struct npf_diag diag = { .size = sizeof(diag) };
	struct npf_cutoff *cutoff;
	int err = npf_cutoff_new(&opts, &cutoff);

	if (err) {
		npf_fail(&diag, err, 0, "%s", strerror(-err));
	} else {
		npf_tracker_offload(tracker, &cutoff->offload);
		live->cutoff = cutoff;
		err = npf_gate_set_stage(live->gate, &cutoff->stage, &diag);
	}
	if (err)
		npf_live_warn(live, "the kernel cannot drop streams past their cutoff: %s",
			      diag.message);
}

static int set_tracker(struct npf_live *live, struct npf_tracker *tracker, struct npf_diag *diag)
{
	struct npf_filter *filters[NPF_MODULES_MAX];
	int err;

	if (live->started || live->tracker)
		return npf_fail(diag, -EBUSY, 0, "a capture takes one tracker, before its start");
	if (tracker->started || tracker->sealed)
		return npf_fail(diag, -EBUSY, 0, "the tracker has had packets, or has a capture");
	if (live->opts.queues > 1 || live->opts.follow)
		return npf_fail(diag, -EINVAL, 0,
				"a capture for a tracker has one queue, and follows nothing");
	err = live->source == &npf_kmod_source ? npf_relay_attach(live, tracker, diag) : 0;
	if (!err && !live->relay)
		err = npf_live_follow(live, filters, list_filters(tracker, filters), true, diag);
	if (err)
		return err;
	/* A NIC learns what to drop from the packets that this would hide. */
	if (live->gate && npf_gate_level(live->gate) == NPF_GATE_EBPF && !tracker->config.offloads)
		offload_cutoffs(live, tracker);
	tracker->sealed = true;
	live->tracker = tracker;
	pthread_mutex_lock(&live->queues->filter_lock);
	live->queues->filter = NULL;
	pthread_mutex_unlock(&live->queues->filter_lock);
	return 0;
}

int npf_live_set_tracker(struct npf_live *live, struct npf_tracker *tracker, struct npf_diag *diag)
{
	int err;

	pthread_mutex_lock(&live->lock);
	err = set_tracker(live, tracker, diag);
	pthread_mutex_unlock(&live->lock);
	return err;
}
