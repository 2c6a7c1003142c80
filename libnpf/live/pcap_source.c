// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The libpcap source. It feeds the first queue, and the library does all the filtering. */
#include "libnpf/abi.h"
#include "libnpf/live/device.h"
#include "libnpf/live/libpcap.h"
#include "libnpf/live/pool.h"

#include <errno.h>
#include <limits.h>
#include <net/if.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define TICK_MS 10
/* How long the end waits for packets that libpcap has counted, but may have skipped. */
#define LINGER_TICKS 25
#define TURN 64
/* How often in a row libpcap may have nothing, though its descriptor is readable. */
#define EMPTY_READS 4096

struct device {
	pcap_t *pcap;
	int fd;
	u32 ifindex, tick_ns;
	const struct pcap_pkthdr *header; /* of a packet for which the pool had no room */
	const u8 *data;
	u32 read, owed; /* they wrap, as libpcap's counts do */
	u32 last_drops;
	bool failed;
};

struct pcap_source {
	struct device devices[NPF_INTERFACES_MAX];
	u32 count, turn;
	u64 dropped;
	int timer;
	u64 lingered;
	bool ending;
	atomic_bool ended; /* with `err` and `fault`, for all the queues */
	int err;
	struct npf_diag fault;
};

static int let_through(pcap_t *pcap, u32 bytes)
{
	struct bpf_insn insn = BPF_STMT(BPF_RET | BPF_K, bytes);
	struct bpf_program program = { 1, &insn };

	return npf_libpcap.pcap_setfilter(pcap, &program);
}

static int choose_linktype(pcap_t *pcap, const char *name, u32 linktype, struct npf_diag *diag)
{
	int *dlts, count = npf_libpcap.pcap_list_datalinks(pcap, &dlts), dlt = -1;

	if (count < 0)
		return npf_libpcap_fail(pcap, name, -EIO, diag);
	for (int i = 0; i < count; i++)
		if (npf_libpcap_linktype(dlts[i]) == linktype)
			dlt = dlts[i];
	npf_libpcap.pcap_free_datalinks(dlts);
	if (dlt < 0)
		return npf_fail(diag, -EINVAL, 0, "%s does not offer link type %u", name, linktype);
	return npf_libpcap.pcap_set_datalink(pcap, dlt) ? npf_libpcap_fail(pcap, name, -EIO, diag)
							: 0;
}

/* libpcap's buffers have half of the pool's memory. */
static u64 buffer_size(const struct npf_live_opts *opts)
{
	return MIN(opts->pool_size / 2 / opts->interface_count, (u64)INT_MAX);
}

static int activate(const struct npf_live_opts *opts, pcap_t *pcap, const char *name,
		    struct npf_diag *diag)
{
	u32 left_out = opts->flags & (NPF_LIVE_NO_INCOMING | NPF_LIVE_NO_OUTGOING);
	char error[PCAP_ERRBUF_SIZE];
	int err;

	/* The filter must see whole packets. The reader cuts them afterwards. */
	npf_libpcap.pcap_set_snaplen(pcap, NPF_LIVE_SNAPLEN);
	npf_libpcap.pcap_set_promisc(pcap, opts->flags & NPF_LIVE_PROMISCUOUS);
	npf_libpcap.pcap_set_immediate_mode(pcap, opts->flags & NPF_LIVE_IMMEDIATE);
	npf_libpcap.pcap_set_timeout(pcap, (int)MIN(opts->flush_ms, (u32)TICK_MS));
	npf_libpcap.pcap_set_buffer_size(pcap, (int)buffer_size(opts));
	npf_libpcap.pcap_set_tstamp_precision(pcap, PCAP_TSTAMP_PRECISION_NANO);
	err = npf_libpcap_activate(pcap, name, diag);
	if (!err && opts->linktype)
		err = choose_linktype(pcap, name, opts->linktype, diag);
	if (err)
		return err;
	if (left_out && npf_libpcap.pcap_setdirection(
				pcap, left_out == NPF_LIVE_NO_INCOMING ? PCAP_D_OUT : PCAP_D_IN))
		return npf_libpcap_fail(pcap, name, -ENOTSUP, diag);
	if (let_through(pcap, 0))
		return npf_libpcap_fail(pcap, name, -EIO, diag);
	if (npf_libpcap.pcap_setnonblock(pcap, 1, error))
		return npf_fail(diag, -EIO, 0, "%s: %s", name, error);
	return 0;
}

static int tick_every(struct pcap_source *source, long nanoseconds)
{
	struct itimerspec period = { { 0, nanoseconds }, { 0, nanoseconds } };

	return timerfd_settime(source->timer, 0, &period, NULL);
}

static int open_device(struct npf_live *live, const char *name, struct npf_diag *diag)
{
	struct pcap_source *source = live->state;
	struct device *device = &source->devices[source->count];
	int err = npf_libpcap_create(name, &device->pcap, diag);

	if (err)
		return err;
	source->count++;
	err = activate(&live->opts, device->pcap, name, diag);
	if (err)
		return err;
	device->ifindex = if_nametoindex(name);
	device->tick_ns =
		npf_libpcap.pcap_get_tstamp_precision(device->pcap) == PCAP_TSTAMP_PRECISION_NANO
			? 1
			: 1000;
	device->fd = npf_libpcap.pcap_get_selectable_fd(device->pcap);
	if (device->fd < 0 || npf_libpcap.pcap_get_required_select_timeout(device->pcap))
		tick_every(source, 1000000);
	err = device->fd < 0 ? 0 : npf_rxq_watch(&live->queues[0], device->fd, diag);
	if (err)
		return err;
	return npf_live_declare(live, name, device->ifindex,
				npf_libpcap_linktype(npf_libpcap.pcap_datalink(device->pcap)),
				diag);
}

static int open_pools(struct npf_live *live, struct npf_diag *diag)
{
	const struct npf_live_opts *opts = &live->opts;
	u32 least = NPF_LIVE_SNAPLEN + sizeof(struct npf_rxentry) + sizeof(u64);
	u32 chunk_size = MAX(opts->chunk_size, least);
	int err = 0;

	for (u32 i = 0; !err && i < opts->queues; i++)
		err = npf_rxpool_open(&live->queues[i],
				      i ? 2 : MAX(opts->pool_size / 2 / chunk_size, (u64)2),
				      chunk_size, diag);
	return err;
}

static int open_source(struct npf_live *live, struct npf_diag *diag)
{
	struct pcap_source *source = calloc(1, sizeof(*source));
	int err;

	if (!source)
		return npf_no_memory(diag);
	live->state = source;
	source->fault.size = sizeof(source->fault);
	source->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	if (source->timer < 0)
		return npf_fail(diag, -errno, 0, "cannot make a timer: %m");
	if (live->opts.offload && strcmp(live->opts.offload, "none") != 0)
		return npf_fail(diag, -EINVAL, 0, "the source \"pcap\" has no offload");
	err = open_pools(live, diag);
	if (!err)
		err = npf_rxq_watch(&live->queues[0], source->timer, diag);
	for (u32 i = 0; !err && i < live->opts.interface_count; i++)
		err = open_device(live, live->opts.interfaces[i], diag);
	if (!err && live->opts.queues > 1)
		npf_live_warn(live, "libpcap feeds only the first queue, and its buddies");
	return err;
}

static int start(struct npf_live *live, struct npf_diag *diag)
{
	struct pcap_source *source = live->state;

	for (u32 i = 0; i < source->count; i++)
		if (let_through(source->devices[i].pcap, NPF_LIVE_SNAPLEN))
			return npf_libpcap_fail(source->devices[i].pcap, live->opts.interfaces[i],
						-EIO, diag);
	return 0;
}

static void close_source(struct npf_live *live)
{
	struct pcap_source *source = live->state;

	if (!source)
		return;
	for (u32 i = 0; i < source->count; i++)
		npf_libpcap.pcap_close(source->devices[i].pcap);
	if (source->timer >= 0)
		close(source->timer);
	free(source);
}

static void update_counts(struct pcap_source *source)
{
	for (u32 i = 0; i < source->count && !source->ending; i++) {
		struct device *device = &source->devices[i];
		struct pcap_stat stats;

		device->owed = device->read;
		if (npf_libpcap.pcap_stats(device->pcap, &stats))
			continue;
		source->dropped += stats.ps_drop - device->last_drops;
		device->last_drops = stats.ps_drop;
		device->owed = stats.ps_recv - stats.ps_drop;
	}
}

/* libpcap cannot be told to accept no more, so the end is where its counts now stand. */
static void begin_ending(struct pcap_source *source)
{
	if (source->ending)
		return;
	update_counts(source);
	source->ending = true;
	tick_every(source, TICK_MS * 1000000L);
}

static bool is_done(const struct pcap_source *source, const struct device *device)
{
	return !device->header &&
	       (device->failed || (source->ending && (int32_t)(device->owed - device->read) <= 0));
}

static void note_failure(struct npf_live *live, u32 index)
{
	struct pcap_source *source = live->state;
	struct device *device = &source->devices[index];
	const char *name = live->opts.interfaces[index];

	device->failed = true;
	if (!source->err)
		source->err = npf_libpcap_fail(device->pcap, name, -EIO, &source->fault);
	begin_ending(source);
}

/* libpcap itself waits for an interface that is down to come back. */
static void check_interfaces(struct npf_live *live)
{
	struct pcap_source *source = live->state;

	for (u32 i = 0; i < source->count && !source->ending; i++) {
		u32 ifindex = source->devices[i].ifindex;
		struct npf_netdev netdev;
		int err = ifindex ? npf_netdev_get(ifindex, &netdev) : -ENOENT;

		if (err == -ENODEV || (!err && !(netdev.flags & IFF_UP))) {
			source->err = npf_netdev_fail_lost(live->opts.interfaces[i], ifindex,
							   &source->fault);
			begin_ending(source);
		}
	}
}

/* A read also finds nothing in a block whose packets libpcap all skips, and more may follow. */
static bool fetch(struct npf_live *live, u32 index)
{
	struct pcap_source *source = live->state;
	struct device *device = &source->devices[index];
	struct pollfd readable = { device->fd, POLLIN };
	struct pcap_pkthdr *header;
	int status, tries = 0;

	do
		status = npf_libpcap.pcap_next_ex(device->pcap, &header, &device->data);
	while (!status && ++tries < EMPTY_READS && poll(&readable, 1, 0) > 0 &&
	       readable.revents & POLLIN);
	if (status > 0) {
		device->header = header;
		device->read++;
	} else if (status < 0) {
		check_interfaces(live);
		note_failure(live, index);
	}
	return status > 0;
}

/* Returns how many packets it has moved, or -ENOSPC if the pool is full. */
static int take_turn(struct npf_rxq *queue, u32 index)
{
	struct pcap_source *source = queue->live->state;
	struct device *device = &source->devices[index];
	int moved;

	for (moved = 0; moved < TURN && !is_done(source, device); moved++) {
		struct npf_rxentry entry = { .interface = index };
		u8 *place;

		if (!device->header && !fetch(queue->live, index))
			break;
		entry.time_ns = device->header->ts.tv_sec * 1000000000ull +
				(u64)device->header->ts.tv_usec * device->tick_ns;
		entry.len = device->header->len;
		entry.caplen = MIN(device->header->caplen, NPF_LIVE_SNAPLEN);
		place = npf_rxpool_put(queue->pool, entry);
		if (!place)
			return -ENOSPC;
		memcpy(place, device->data, entry.caplen);
		device->header = NULL;
	}
	return moved;
}

static int drain(struct npf_rxq *queue)
{
	struct pcap_source *source = queue->live->state;

	for (u32 idle = 0; idle < source->count;) {
		int moved = take_turn(queue, source->turn);

		source->turn = (source->turn + 1) % source->count;
		if (moved < 0)
			return NPF_CAPTURE_FULL;
		idle = moved == TURN ? 0 : idle + 1;
	}
	return NPF_CAPTURE_IDLE;
}

static bool has_ended(struct pcap_source *source)
{
	u64 ticks;
	bool done = source->ending;

	if (read(source->timer, &ticks, sizeof(ticks)) > 0 && source->ending)
		source->lingered++;
	for (u32 i = 0; i < source->count; i++)
		done = done && is_done(source, &source->devices[i]);
	return done || source->lingered > LINGER_TICKS;
}

static int capture(struct npf_rxq *queue, bool check, struct npf_diag *diag)
{
	struct npf_live *live = queue->live;
	struct pcap_source *source = live->state;

	if (!queue->index && !source->ended) {
		if (check) {
			/* Often enough that no count goes round unseen. */
			update_counts(source);
			check_interfaces(live);
		}
		if (live->stopped)
			begin_ending(source);
		if (drain(queue) == NPF_CAPTURE_FULL)
			return NPF_CAPTURE_FULL;
		source->ended = has_ended(source);
		for (u32 i = 1; source->ended && i < live->opts.queues; i++)
			npf_rxpool_alert(live->queues[i].pool);
	}
	if (!source->ended)
		return NPF_CAPTURE_IDLE;
	return source->err ? npf_fail(diag, source->err, 0, "%s", source->fault.message)
			   : NPF_CAPTURE_ENDED;
}

static void count(struct npf_rxq *queue, struct npf_live_stats *stats)
{
	struct pcap_source *source = queue->live->state;

	if (queue->index)
		return;
	update_counts(source);
	stats->dropped[NPF_DROP_RING] += source->dropped;
	stats->pool_size += buffer_size(&queue->live->opts) * source->count;
}

const struct npf_source npf_pcap_source = {
	.name = "pcap",
	.open = open_source,
	.start = start,
	.close = close_source,
	.capture = capture,
	.count = count,
};
