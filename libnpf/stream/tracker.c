// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* A tracker's life, and its modules. */
#include "libnpf/stream/tracker.h"

#include "libnpf/abi.h"
#include "libnpf/clock.h"
#include "libnpf/kmod/relay.h"
#include "libnpf/stream/sink.h"
#include "libnpf/thread.h"

#include <unistd.h>

#define MIB (1ull << 20)

void npf_tracker_fail(struct npf_tracker *tracker, int result)
{
	int none = 0;

	__atomic_compare_exchange_n(&tracker->failure, &none, result, false, __ATOMIC_RELAXED,
				    __ATOMIC_RELAXED);
}

static u64 least(u64 a, u64 b)
{
	return a < b ? a : b;
}

u64 npf_fragment_budget(const struct npf_tracker *tracker)
{
	u64 memory = tracker->opts.memory;

	/* A small budget gives more of itself, so that the largest datagram fits if it can. */
	return least(memory / 16 > MIB / 4 ? memory / 16 : least(memory / 4, MIB / 4), 64 * MIB);
}

/* A queue that only evens out the work is best small, and so in the cache. */
size_t npf_queue_budget(const struct npf_tracker *tracker)
{
	u64 share = tracker->opts.memory / tracker->worker_count;

	if (!tracker->opts.workers || tracker->relay)
		return 0;
	return tracker->opts.flags & NPF_TRACKER_LOSSY ? least(share / 4, 1024 * MIB)
						       : least(share / 8, 4 * MIB);
}

static int check_opts(struct npf_tracker_opts *opts, struct npf_diag *diag)
{
	u64 floor = (u64)NPF_MEMORY_MIN * (opts->workers ? opts->workers : 1);

	opts->memory = opts->memory ? least(opts->memory, MIB << 30) : 1024 * MIB;
	opts->base_threshold = opts->base_threshold ? opts->base_threshold : 50;
	if (opts->flags & ~NPF_KNOWN_TRACKER_FLAGS)
		return npf_fail(diag, -EINVAL, 0, "unknown tracker flags");
	if (opts->reserved)
		return npf_fail(diag, -EINVAL, 0, "an option is newer than this libnpf");
	if (opts->workers > NPF_WORKERS_MAX)
		return npf_fail(diag, -EINVAL, 0, "there can be %d workers at most",
				NPF_WORKERS_MAX);
	if (opts->memory < floor)
		return npf_fail(diag, -EINVAL, 0, "the memory budget must be at least %llu KiB",
				(unsigned long long)floor >> 10);
	if (opts->base_threshold > 100)
		return npf_fail(diag, -EINVAL, 0, "the base threshold is a percentage");
	if (opts->priorities > NPF_PRIORITIES)
		return npf_fail(diag, -EINVAL, 0, "there are %d priorities", NPF_PRIORITIES);
	if (opts->cpus && !opts->cpu_count)
		return npf_fail(diag, -EINVAL, 0, "the list of CPUs is empty");
	return opts->cpus ? npf_cpus_check(opts->cpus, opts->cpu_count, diag) : 0;
}

static void *take_lines(size_t size)
{
	void *block = aligned_alloc(64, size);

	return block ? memset(block, 0, size) : NULL;
}

int npf_tracker_new(const struct npf_tracker_opts *opts, struct npf_tracker **tracker,
		    struct npf_diag *diag)
{
	struct npf_tracker_opts ours = { 0 };
	struct npf_tracker *fresh;
	int err = npf_abi_read(&ours, sizeof(ours), opts, diag);

	*tracker = NULL;
	if (!err)
		err = check_opts(&ours, diag);
	if (err)
		return err;
	fresh = take_lines(sizeof(*fresh));
	if (!fresh)
		return npf_no_memory(diag);
	fresh->opts = ours;
	fresh->opts.cpus = NULL;
	fresh->worker_count = ours.workers ? ours.workers : 1;
	fresh->workers = take_lines(fresh->worker_count * sizeof(*fresh->workers));
	if (!fresh->workers) {
		free(fresh);
		return npf_no_memory(diag);
	}
	for (u32 i = 0; i < fresh->worker_count; i++) {
		fresh->workers[i].tracker = fresh;
		fresh->workers[i].cpu = ours.cpus ? (int)ours.cpus[i % ours.cpu_count] : -1;
		pthread_mutex_init(&fresh->workers[i].stats_lock, NULL);
	}
	fresh->delivery.cutoff = fresh->delivery.flush_timeout = NPF_UNLIMITED;
	fresh->config.timeout = 60 * NPF_SECOND;
	fresh->config.established_timeout = 600 * NPF_SECOND;
	*tracker = fresh;
	return 0;
}

static void stop_module(struct npf_tracker *tracker, const struct npf_module *module, u32 index,
			u32 workers)
{
	for (u32 i = 0; i < workers && module->stop; i++)
		module->stop(module->context, tracker->workers[i].instances[index]);
	if (module->release)
		module->release(module->context);
}

void npf_tracker_free(struct npf_tracker *tracker)
{
	if (!tracker)
		return;
	npf_tracker_fail(tracker, -ECANCELED);
	if (tracker->relay)
		npf_relay_free(tracker->relay);
	for (u32 i = 0; i < tracker->worker_count; i++)
		npf_worker_stop(&tracker->workers[i]);
	for (struct npf_offload *at = tracker->config.offloads, *next; at; at = next) {
		next = at->next;
		if (at->release)
			at->release(at);
	}
	for (u32 i = tracker->count; i--;)
		stop_module(tracker, &tracker->subscribers[i].module, i, tracker->worker_count);
	for (u32 i = 0; i < tracker->worker_count; i++)
		pthread_mutex_destroy(&tracker->workers[i].stats_lock);
	if (tracker->defrag.pool.budget)
		npf_defrag_free(&tracker->defrag);
	free(tracker->hints.table);
	free(tracker->reply.data);
	free(tracker->policies);
	free(tracker->workers);
	free(tracker);
}

static int check_module(const struct npf_tracker *tracker, const struct npf_module *module,
			struct npf_diag *diag)
{
	if (npf_tracker_is_fixed(tracker))
		return npf_fail(
			diag, -EBUSY, 0,
			"modules are fixed once packets have come, or a capture or NIC has the tracker");
	if (tracker->count == NPF_MODULES_MAX)
		return npf_fail(diag, -E2BIG, 0, "there can be %d modules at most",
				NPF_MODULES_MAX);
	if (module->events >= 2 * NPF_EVENT_MODULE || module->protocols >= 2 * NPF_PROTOCOL_OTHER ||
	    module->flags >= 2 * NPF_MODULE_TIMED)
		return npf_fail(diag, -EINVAL, 0, "unknown events, protocols or flags of a module");
	if (module->events && !module->event)
		return npf_fail(diag, -EINVAL, 0, "the module has no callback for its events");
	if (module->parent > tracker->count)
		return npf_fail(diag, -EINVAL, 0, "there is no module %u", module->parent);
	if (module->events & NPF_EVENT_MODULE && !module->parent)
		return npf_fail(diag, -EINVAL, 0, "only a module with a parent gets its events");
	return 0;
}

static void enrol(struct npf_tracker *tracker, const struct npf_module *module)
{
	u32 bit = 1 << tracker->count, events = module->events;

	tracker->subscribers[tracker->count++] =
		(struct npf_subscriber){ *module, tracker->delivery };
	tracker->data |= events & (NPF_EVENT_DATA | NPF_EVENT_GAP) ? bit : 0;
	tracker->opens |= events & NPF_EVENT_OPEN ? bit : 0;
	tracker->ends |= events & NPF_EVENT_END ? bit : 0;
	tracker->closes |= events & NPF_EVENT_CLOSE ? bit : 0;
	tracker->frames |= events & NPF_EVENT_PACKET ? bit : 0;
	tracker->datagrams |= events & NPF_EVENT_IP ? bit : 0;
	tracker->keepers |= module->flags & NPF_MODULE_PACKETS ? bit : 0;
	tracker->filters |= !!module->filter;
	tracker->protocols |= module->protocols ? module->protocols : ~0u;
	if (events & NPF_EVENT_MODULE)
		tracker->subscribers[module->parent - 1].children |= bit;
}

int npf_tracker_attach(struct npf_tracker *tracker, const struct npf_module *module,
		       struct npf_diag *diag)
{
	struct npf_module ours = { 0 };
	int err = npf_abi_read(&ours, sizeof(ours), module, diag);
	u32 started = 0;

	/* One that is refused for its newer fields is still released. */
	if (err && module->size > sizeof(ours))
		ours = *module;
	if (!err)
		err = module ? check_module(tracker, &ours, diag)
			     : npf_fail(diag, -EINVAL, 0, "there is no module to attach");
	while (!err && started < tracker->worker_count) {
		void **instance = &tracker->workers[started].instances[tracker->count];

		*instance = ours.start ? NULL : ours.context;
		err = ours.start ? ours.start(ours.context, started, instance) : 0;
		if (err)
			err = npf_fail(diag, err < 0 ? err : -ECANCELED, 0,
				       "a module failed to start");
		else
			started++;
	}
	if (err) {
		stop_module(tracker, &ours, tracker->count, started);
		return err;
	}
	enrol(tracker, &ours);
	return (int)tracker->count;
}

int npf_tracker_offload(struct npf_tracker *tracker, struct npf_offload *offload)
{
	if (tracker->started)
		return -EBUSY;
	offload->next = tracker->config.offloads;
	tracker->config.offloads = offload;
	return 0;
}

int npf_tracker_start(struct npf_tracker *tracker)
{
	const struct npf_tracker_opts *opts = &tracker->opts;
	struct npf_shard_config *config = &tracker->config;
	u64 memory = opts->memory - npf_fragment_budget(tracker) - npf_hints_budget(tracker);
	int err = npf_hints_init(tracker);

	for (const struct npf_offload *at = config->offloads; at; at = at->next)
		memory -= at->memory;
	for (u32 i = 0; i < tracker->count; i++) {
		struct npf_subscriber *subscriber = &tracker->subscribers[i];

		subscriber->plain = !subscriber->delivery.chunk_size &&
				    !subscriber->delivery.overlap && !subscriber->module.flags &&
				    subscriber->module.events & NPF_EVENT_DATA;
	}
	config->sink = npf_sink_for(tracker);
	config->sink_bytes = sizeof(struct npf_taps) + tracker->count * sizeof(void *) +
			     (tracker->relay ? sizeof(struct npf_replayed) : 0);
	config->memory = memory / tracker->worker_count - npf_queue_budget(tracker);
	config->base_threshold = opts->base_threshold;
	config->priorities = opts->priorities;
	config->overload_cutoff = opts->overload_cutoff;
	for (u32 i = 0; i < tracker->worker_count && !err; i++)
		err = npf_worker_start(&tracker->workers[i]);
	return err;
}
