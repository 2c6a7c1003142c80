// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Whether npf.ko can reassemble for a tracker, and what it is told of that tracker. */
#include "libnpf/abi.h"
#include "libnpf/kmod/relay.h"
#include "libnpf/kmod/source.h"
#include "libnpf/live/live.h"

#include <sys/ioctl.h>
#include <unistd.h>

#define SAME(ours, theirs) _Static_assert((int)(ours) == (int)(theirs), #theirs)

SAME(NPF_KS_IGNORE_VLAN, NPF_TRACKER_IGNORE_VLAN);
SAME(NPF_KS_IGNORE_TUNNEL_ID, NPF_TRACKER_IGNORE_TUNNEL_ID);
SAME(NPF_KS_NO_TUNNELS, NPF_TRACKER_NO_TUNNELS);
SAME(NPF_KS_MODULES_MAX, NPF_MODULES_MAX);
SAME(NPF_KS_MODULES_MAX, NPF_KMOD_FILTERS);

static const char *obstacle(const struct npf_tracker *tracker)
{
	if (tracker->frames | tracker->datagrams | tracker->keepers)
		return "a module takes packets";
	if (tracker->policy_count)
		return "hosts have overlap policies of their own";
	if (tracker->config.offloads)
		return "streams are offloaded to the NIC";
	return tracker->worker_count > NPF_KS_QUEUES_MAX ? "there are too many workers" : NULL;
}

static struct npf_ks_module describe_module(const struct npf_tracker *tracker, u32 index)
{
	const struct npf_subscriber *subscriber = &tracker->subscribers[index];

	return (struct npf_ks_module){
		.flags = (subscriber->module.filter ? NPF_KS_MODULE_FILTER : 0) |
			 (tracker->data >> index & 1 ? NPF_KS_MODULE_DATA : 0) |
			 (tracker->opts.flags & NPF_TRACKER_FIRM_CUTOFF ? NPF_KS_MODULE_FIRM : 0) |
			 (tracker->opens >> index & 1 ? NPF_KS_MODULE_PICKS : 0),
		.protocols = subscriber->module.protocols,
		.parent = subscriber->module.parent,
		.cutoff = subscriber->delivery.cutoff,
	};
}

/* The workers share the capture's buffer. */
static u32 ring_size(const struct npf_live *live, const struct npf_tracker *tracker)
{
	u64 size = live->opts.pool_size / tracker->worker_count;

	size = size < NPF_KS_RING_MIN ? NPF_KS_RING_MIN : size;
	size = size > NPF_KS_RING_MAX ? NPF_KS_RING_MAX : size;
	return size - size % sysconf(_SC_PAGESIZE);
}

static void describe(const struct npf_live *live, const struct npf_tracker *tracker,
		     struct npf_ks_open *open)
{
	u32 flush_ms = live->opts.flags & NPF_LIVE_IMMEDIATE ? 0 : live->opts.flush_ms;

	*open = (struct npf_ks_open){
		.version = NPF_KS_VERSION,
		.queues = tracker->worker_count,
		.ring_size = ring_size(live, tracker),
		.flush_ms = flush_ms < NPF_KS_WAIT_MAX_MS ? flush_ms : NPF_KS_WAIT_MAX_MS,
		.settings.flags = (tracker->opts.flags & (NPF_KS_FAST - 1)) |
				  (tracker->config.fast ? NPF_KS_FAST : 0),
		.settings.policy = tracker->policy,
		.settings.snaplen = live->opts.snaplen < NPF_KMOD_SNAPLEN_MAX
					    ? live->opts.snaplen
					    : NPF_KMOD_SNAPLEN_MAX,
		.settings.memory = tracker->opts.memory,
		.settings.timeout_ns = tracker->config.timeout,
		.settings.established_timeout_ns = tracker->config.established_timeout,
		.priority = tracker->priority,
		.base_threshold = tracker->opts.base_threshold,
		.priorities = tracker->opts.priorities,
		.module_count = tracker->count,
		.overload_cutoff = tracker->opts.overload_cutoff,
	};
	for (u32 i = 0; i < tracker->count; i++)
		open->modules[i] = describe_module(tracker, i);
}

static int decline(const struct npf_live *live, const char *reason)
{
	npf_live_warn(live, "streams are reassembled in userspace, not in npf.ko: %s", reason);
	return 0;
}

static int mirror_filters(struct npf_relay *relay, int session, struct npf_diag *diag)
{
	const struct npf_live *live = relay->live;
	struct npf_mirror_opts opts = {
		session, .linktype = live->queues->reader.section.interfaces->linktype,
		.warn = live->opts.warn, .warn_context = live->opts.warn_context
	};
	int err = 0;

	for (; opts.slot < relay->tracker->count && !err; opts.slot++) {
		struct npf_filter *filter = relay->tracker->subscribers[opts.slot].module.filter;

		if (!filter)
			continue;
		relay->mirrors[opts.slot] = npf_mirror_new(&opts);
		err = relay->mirrors[opts.slot]
			      ? npf_mirror_follow(relay->mirrors[opts.slot], filter, diag)
			      : npf_no_memory(diag);
	}
	return err;
}

int npf_relay_attach(struct npf_live *live, struct npf_tracker *tracker, struct npf_diag *diag)
{
	const struct npf_kmod *kmod = live->state;
	struct npf_ks_open open;
	int fd, err;

	if (obstacle(tracker))
		return decline(live, obstacle(tracker));
	describe(live, tracker, &open);
	fd = ioctl(kmod->fd, NPF_KMOD_STREAMS, &open);
	if (fd < 0)
		return decline(live, errno == ENOMEM ? "the module has too little memory left"
						     : strerror(errno));
	err = npf_relay_open(live, tracker, fd, open.ring_size, diag);
	if (!err)
		err = mirror_filters(live->relay, kmod->fd, diag);
	if (err && live->relay)
		npf_relay_free(live->relay);
	npf_tracker_fail(tracker, err);
	return err;
}
