// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "libnpf/kmod/source.h"

#include "libnpf/abi.h"
#include "libnpf/live/device.h"

#include <fcntl.h>
#include <inttypes.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#define CHUNKS_MIN 4
#define CHUNKS_AMPLE 15
/* A chunk of this size holds all of any packet that the kernel has merged in the usual way. */
#define CHUNK_ROOMY (68u << 10)

static int open_device(struct npf_kmod *kmod, const char *interface, struct npf_diag *diag)
{
	kmod->fd = open(NPF_KMOD_DEVICE, O_RDWR | O_CLOEXEC);
	if (kmod->fd >= 0)
		return 0;
	if (errno == ENOENT || errno == ENODEV || errno == ENXIO)
		return npf_fail(diag, -ENOENT, 0,
				"there is no " NPF_KMOD_DEVICE
				": load the kernel module with 'modprobe npf'");
	if (errno == EPERM)
		return npf_fail(diag, -EPERM, 0,
				"%s: capturing with npf.ko needs the capability CAP_NET_RAW, "
				"outside any user namespace",
				interface);
	return npf_live_fail_errno(diag, "cannot open " NPF_KMOD_DEVICE);
}

/* Room for the longest packet, unless the pool would then have few chunks. */
static u32 choose_chunk_size(const struct npf_live_opts *opts)
{
	u32 page = (u32)sysconf(_SC_PAGESIZE), size;

	if (opts->chunk_size)
		return (opts->chunk_size + page - 1) / page * page;
	size = NPF_KMOD_SNAPLEN_MAX;
	while (size > page &&
	       opts->pool_size / (size + page) < (size > CHUNK_ROOMY ? CHUNKS_AMPLE : CHUNKS_MIN))
		size /= 2;
	return size + page;
}

/*
 * Only addresses keep a flow in one queue, but buddies give that up anyway. With more queues than
 * CPUs, some pools would lie idle.
 */
static bool by_cpu(const struct npf_live_opts *opts)
{
	return opts->buddies > 1 && opts->queues <= sysconf(_SC_NPROCESSORS_ONLN);
}

static u32 flags_of(const struct npf_live_opts *opts)
{
	u32 flags = opts->flags;

	return (by_cpu(opts) ? NPF_KMOD_BY_CPU : 0) |
	       (flags & NPF_LIVE_PROMISCUOUS ? NPF_KMOD_PROMISCUOUS : 0) |
	       (flags & NPF_LIVE_NO_INCOMING ? NPF_KMOD_NO_INCOMING : 0) |
	       (flags & NPF_LIVE_NO_OUTGOING ? NPF_KMOD_NO_OUTGOING : 0);
}

static int plan(struct npf_live *live, u32 linktype, struct npf_diag *diag)
{
	const struct npf_live_opts *opts = &live->opts;
	struct npf_kmod *kmod = live->state;
	u32 size = choose_chunk_size(opts), room = size - sizeof(struct npf_kmod_record);
	u64 chunks = opts->pool_size / size;

	if (chunks < CHUNKS_MIN)
		return npf_fail(diag, -EINVAL, 0,
				"a pool of %" PRIu64 " bytes is too small for %u chunks of %u",
				opts->pool_size, CHUNKS_MIN, size);
	if (size < CHUNK_ROOMY && opts->snaplen > room)
		npf_live_warn(live, "with chunks of %u bytes, packets longer than %u are cut", size,
			      room);
	kmod->setup = (struct npf_kmod_setup){
		.version = NPF_KMOD_VERSION,
		.flags = flags_of(opts),
		.linktype = linktype,
		.snaplen = room < NPF_KMOD_SNAPLEN_MAX ? room : NPF_KMOD_SNAPLEN_MAX,
		.queues = opts->queues,
		.chunks = chunks < NPF_KMOD_CHUNKS_MAX ? chunks : NPF_KMOD_CHUNKS_MAX,
		.chunk_size = size,
		.flush_ms = opts->flush_ms < NPF_KMOD_FLUSH_MS_MAX ? opts->flush_ms
								   : NPF_KMOD_FLUSH_MS_MAX,
		.buddies = opts->buddies,
		.threshold = opts->threshold,
		.cut = opts->snaplen,
	};
	if (opts->flags & NPF_LIVE_IMMEDIATE)
		kmod->setup.flush_ms = 0;
	return 0;
}

static size_t size_of_pools(const struct npf_kmod *kmod)
{
	return (size_t)kmod->setup.queues * kmod->setup.chunks * kmod->setup.chunk_size;
}

static int fail_memory(const struct npf_kmod *kmod, struct npf_diag *diag)
{
	return npf_fail(diag, -ENOMEM, 0,
			"npf.ko has no memory for %zu bytes of pools: see its memory_max",
			size_of_pools(kmod));
}

static int set_up(struct npf_kmod *kmod, struct npf_diag *diag)
{
	if (!ioctl(kmod->fd, NPF_KMOD_SETUP, &kmod->setup))
		return 0;
	if (errno == EPROTO || errno == ENOTTY)
		return npf_fail(diag, -EPROTO, 0,
				"the loaded npf.ko does not go with this library: rebuild it");
	return errno == ENOMEM ? fail_memory(kmod, diag)
			       : npf_live_fail_errno(diag, "npf.ko refuses the settings");
}

/* Not before the start, since a capture that the module reassembles for never needs them. */
static int map_pools(struct npf_kmod *kmod, struct npf_diag *diag)
{
	void *map;

	if (ioctl(kmod->fd, NPF_KMOD_ALLOCATE, 0))
		return errno == ENOMEM ? fail_memory(kmod, diag)
				       : npf_live_fail_errno(diag, "cannot make the pools");
	map = mmap(NULL, size_of_pools(kmod), PROT_READ | PROT_WRITE, MAP_SHARED, kmod->fd, 0);
	if (map == MAP_FAILED)
		return npf_live_fail_errno(diag, "cannot map the pools");
	kmod->map = map;
	return 0;
}

static int attach(struct npf_live *live, u32 index, u32 ifindex, struct npf_diag *diag)
{
	const struct npf_kmod *kmod = live->state;
	const char *name = live->opts.interfaces[index];
	int err =
		ioctl(kmod->fd, NPF_KMOD_ATTACH, &(struct npf_kmod_attach){ ifindex }) ? -errno : 0;

	if (err)
		return npf_fail(diag, err, 0, "%s: cannot attach to it: %s", name, strerror(-err));
	return npf_live_declare(live, name, ifindex, kmod->setup.linktype, diag);
}

static int open_queue(struct npf_live *live, u32 index, struct npf_diag *diag)
{
	struct npf_kmod *kmod = live->state;
	struct npf_kmod_queue *queue = &kmod->queues[index];

	live->queues[index].state = queue;
	queue->watch = ioctl(kmod->fd, NPF_KMOD_WATCH, &(struct npf_kmod_watch){ index });
	if (queue->watch < 0)
		return npf_live_fail_errno(diag, "cannot make a queue");
	return npf_rxq_watch(&live->queues[index], queue->watch, diag);
}

static int open_source(struct npf_live *live, struct npf_diag *diag)
{
	const struct npf_live_opts *opts = &live->opts;
	struct npf_kmod *kmod = calloc(1, sizeof(*kmod) + opts->queues * sizeof(*kmod->queues));
	struct npf_netdev netdevs[NPF_INTERFACES_MAX];
	u32 linktype = 0;
	int err;

	if (!kmod)
		return npf_no_memory(diag);
	live->state = kmod;
	err = open_device(kmod, opts->interfaces[0], diag);
	if (!err)
		err = npf_netdevs_find_up(opts, netdevs, &linktype, diag);
	if (!err)
		err = plan(live, linktype, diag);
	if (!err)
		err = set_up(kmod, diag);
	for (u32 i = 0; i < opts->interface_count && !err; i++)
		err = attach(live, i, netdevs[i].ifindex, diag);
	for (u32 i = 0; i < opts->queues && !err; i++)
		err = open_queue(live, i, diag);
	if (err)
		return err;
	kmod->mirror =
		npf_mirror_new(&(struct npf_mirror_opts){ .fd = kmod->fd,
							  .linktype = linktype,
							  .warn = opts->warn,
							  .warn_context = opts->warn_context });
	return kmod->mirror ? 0 : npf_no_memory(diag);
}

/* The module says that an interface was lost, but not which. */
static int fail_lost(const struct npf_live *live, struct npf_diag *diag)
{
	u32 i = live->interface_count - 1;
	struct npf_netdev netdev;

	while (i && !npf_netdev_get(live->interfaces[i].ifindex, &netdev) && netdev.flags & IFF_UP)
		i--;
	return npf_netdev_fail_lost(live->opts.interfaces[i], live->interfaces[i].ifindex, diag);
}

static int start(struct npf_live *live, struct npf_diag *diag)
{
	struct npf_kmod *kmod = live->state;
	int err = map_pools(kmod, diag);

	if (err)
		return err;
	if (!ioctl(kmod->fd, NPF_KMOD_START, 0) || errno == ESHUTDOWN)
		return 0;
	if (errno == ENOMEM)
		return fail_memory(kmod, diag);
	if (errno == ENETDOWN || errno == ENODEV)
		return fail_lost(live, diag);
	return npf_live_fail_errno(diag, "cannot start the capture");
}

static void stop(struct npf_live *live)
{
	ioctl(((const struct npf_kmod *)live->state)->fd, NPF_KMOD_STOP, 0);
}

static void close_source(struct npf_live *live)
{
	struct npf_kmod *kmod = live->state;

	if (!kmod)
		return;
	npf_mirror_free(kmod->mirror);
	for (u32 i = 0; i < live->opts.queues; i++) {
		if (live->queues[i].state && kmod->queues[i].watch >= 0)
			close(kmod->queues[i].watch);
	}
	if (kmod->map)
		munmap(kmod->map, size_of_pools(kmod));
	if (kmod->fd >= 0)
		close(kmod->fd);
	free(kmod);
}

/* Returns 1 for a new chunk, or else as a source's next(). */
static int swap_chunk(struct npf_rxq *rxq, struct npf_diag *diag)
{
	const struct npf_kmod *kmod = rxq->live->state;
	struct npf_kmod_queue *queue = rxq->state;
	struct npf_kmod_capture capture = { .queue = rxq->index, .count = 1 };

	if (queue->holding && ioctl(kmod->fd, NPF_KMOD_RECYCLE,
				    &(struct npf_kmod_recycle){ 1, .ids = { queue->id } }))
		return npf_live_fail_errno(diag, "cannot recycle a chunk");
	queue->holding = !ioctl(kmod->fd, NPF_KMOD_CAPTURE, &capture);
	if (queue->holding) {
		queue->id = capture.chunks[0].id;
		queue->left = capture.chunks[0].records;
		queue->next = kmod->map + (size_t)queue->id * kmod->setup.chunk_size;
		return 1;
	}
	if (errno == EAGAIN || errno == ESHUTDOWN)
		return errno == EAGAIN ? -EAGAIN : 0;
	if (errno == ENETDOWN || errno == ENODEV)
		return fail_lost(rxq->live, diag);
	return npf_live_fail_errno(diag, "cannot capture a chunk");
}

static u32 interface_of(const struct npf_live *live, u32 ifindex)
{
	u32 i = live->interface_count - 1;

	while (i && live->interfaces[i].ifindex != ifindex)
		i--;
	return i;
}

static int next(struct npf_rxq *rxq, struct npf_diag *diag)
{
	struct npf_kmod_queue *queue = rxq->state;
	struct npf_batch *batch = &rxq->reader.batch;
	int result = queue->left ? 1 : swap_chunk(rxq, diag);

	if (result <= 0)
		return result;
	batch->count = queue->left < NPF_BATCH_MAX ? queue->left : NPF_BATCH_MAX;
	for (u32 i = 0; i < batch->count; i++) {
		const struct npf_kmod_record *record = (const void *)queue->next;

		batch->data[i] = (const u8 *)(record + 1);
		batch->caplen[i] = record->caplen;
		batch->len[i] = record->len;
		rxq->reader.interface[i] = interface_of(rxq->live, record->ifindex);
		rxq->times_ns[i] = record->time_ns;
		queue->next += NPF_KMOD_RECORD_SIZE(record->caplen);
	}
	queue->left -= batch->count;
	queue->read += batch->count;
	return (int)batch->count;
}

static int follow(struct npf_live *live, struct npf_filter *const *filters, u32 count, bool flows,
		  struct npf_diag *diag)
{
	struct npf_kmod *kmod = live->state;
	bool unfiltered = count && (count > 1 || flows || live->opts.follow);

	if (!atomic_exchange(&kmod->unfiltered, unfiltered) && unfiltered)
		npf_live_warn(live, "npf.ko keeps every packet, and the filter runs in userspace: "
				    "whole flows are wanted");
	return npf_mirror_follow(kmod->mirror, count && !unfiltered ? filters[0] : NULL, diag);
}

static const char *offload(const struct npf_live *live)
{
	const struct npf_kmod *kmod = live->state;

	return kmod->unfiltered || npf_mirror_refused(kmod->mirror) ? "none" : "kmod";
}

/* Buddies read each other's packets, so only a whole group knows how many are yet to be read. */
static u64 count_unread(const struct npf_kmod *kmod, u32 first)
{
	u32 end = first + kmod->setup.buddies;
	u64 unread = 0;

	end = end < kmod->setup.queues ? end : kmod->setup.queues;
	for (u32 i = first; i < end; i++)
		unread -= kmod->queues[i].read;
	for (u32 i = first; i < end; i++) {
		struct npf_kmod_stats counts = { .queue = i };

		ioctl(kmod->fd, NPF_KMOD_STATS, &counts);
		unread += counts.stored;
	}
	return unread;
}

static void count(struct npf_rxq *rxq, struct npf_live_stats *stats)
{
	const struct npf_kmod *kmod = rxq->live->state;
	struct npf_kmod_stats counts = { .queue = rxq->index };
	u64 size = kmod->setup.chunk_size;

	ioctl(kmod->fd, NPF_KMOD_STATS, &counts);
	if (rxq->index % kmod->setup.buddies == 0)
		stats->packets += count_unread(kmod, rxq->index);
	stats->kernel_filtered += counts.filtered;
	stats->dropped[NPF_DROP_POOL] += counts.dropped;
	stats->chunks += counts.chunks;
	stats->offloaded_chunks += counts.offloaded;
	stats->pool_size += rxq->live->relay ? 0 : kmod->setup.chunks * size;
	stats->pool_used += counts.used * size;
	stats->pool_peak += counts.peak * size;
}

const struct npf_source npf_kmod_source = {
	.name = "kmod",
	.open = open_source,
	.start = start,
	.stop = stop,
	.close = close_source,
	.next = next,
	.follow = follow,
	.offload = offload,
	.count = count,
};
