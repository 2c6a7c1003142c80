// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* A live capture from its opening to its close, whatever its source. */
#include "libnpf/abi.h"
#include "libnpf/gate/gate.h"
#include "libnpf/kmod/relay.h"
#include "libnpf/live/device.h"
#include "libnpf/live/forward.h"
#include "libnpf/live/pool.h"
#include "libnpf/stage/cutoff.h"

#include <stdarg.h>

#define NAME_MAX_STORED 256

static const char *const levels[] = {
	[NPF_GATE_EBPF] = "ebpf",
	[NPF_GATE_CBPF] = "cbpf",
	[NPF_GATE_NONE] = "none",
};

void npf_live_warn(const struct npf_live *live, const char *format, ...)
{
	char message[512];
	va_list args;

	if (!live->opts.warn)
		return;
	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	live->opts.warn(live->opts.warn_context, message);
}

int npf_live_fail_errno(struct npf_diag *diag, const char *what)
{
	int err = errno;

	return npf_fail(diag, -err, 0, "%s: %s", what, strerror(err));
}

int npf_live_declare(struct npf_live *live, const char *name, u32 ifindex, u32 linktype,
		     struct npf_diag *diag)
{
	u8 option[PCAPNG_OPTION_HEADER + NAME_MAX_STORED];
	u8 *end = npf_options_put(option, PCAPNG_IF_NAME, name, strnlen(name, NAME_MAX_STORED));

	for (u32 i = 0; i < live->opts.queues; i++) {
		struct npf_reader *reader = &live->queues[i].reader;
		struct npf_interface *interface =
			npf_section_add(&reader->section, (u16)linktype, live->opts.snaplen, option,
					(u32)(end - option));

		if (!interface)
			return npf_no_memory(diag);
		interface->ticks_per_second = NPF_NANO;
		reader->batch.linktype = reader->section.interfaces->linktype;
	}
	live->interfaces[live->interface_count++].ifindex = ifindex;
	return 0;
}

int npf_live_open_gate(struct npf_live *live, u32 linktype, int sockets_map, struct npf_diag *diag)
{
	const struct npf_live_opts *opts = &live->opts;
	struct npf_gate_opts gate = {
		.linktype = linktype,
		.snaplen = opts->snaplen,
		.follow = opts->follow,
		.flags = opts->flags,
		.level = opts->offload ? NPF_GATE_EBPF : NPF_GATE_BEST,
		.sockets_map = sockets_map,
		.warn = opts->warn,
		.warn_context = opts->warn_context,
	};

	while (opts->offload && strcmp(opts->offload, levels[gate.level])) {
		if (++gate.level == NPF_COUNT(levels))
			return npf_fail(diag, -EINVAL, 0,
					"the offload is ebpf, cbpf or none, not '%s'",
					opts->offload);
	}
	return npf_gate_new(&gate, &live->gate, diag);
}

static int set_up(struct npf_live *live, const struct npf_live_opts *opts, struct npf_diag *diag)
{
	int err = npf_live_configure(live, opts, diag);

	if (err)
		return err;
	live->queues = calloc(live->opts.queues, sizeof(*live->queues));
	if (!live->queues)
		return npf_no_memory(diag);
	for (u32 i = 0; i < live->opts.queues && !err; i++)
		err = npf_rxq_open(live, i, diag);
	if (err)
		return err;
	live->source_opened = true;
	err = live->source->open(live, diag);
	return err || !live->opts.forward ? err : npf_forwarder_open(live, diag);
}

int npf_live_open(const struct npf_live_opts *opts, struct npf_live **live, struct npf_diag *diag)
{
	struct npf_live *fresh = calloc(1, sizeof(*fresh));
	int err;

	*live = NULL;
	if (!fresh)
		return npf_no_memory(diag);
	pthread_mutex_init(&fresh->lock, NULL);
	err = set_up(fresh, opts, diag);
	if (err)
		npf_live_close(fresh);
	else
		*live = fresh;
	return err;
}

void npf_live_close(struct npf_live *live)
{
	u32 queues = live && live->queues ? live->opts.queues : 0;

	if (!live)
		return;
	if (live->relay)
		npf_relay_detach(live->relay);
	for (u32 i = 0; i < queues; i++)
		npf_rxpool_join(live->queues[i].pool);
	if (live->gate)
		npf_gate_free(live->gate);
	live->gate = NULL;
	npf_forwarder_close(live);
	if (live->source_opened)
		live->source->close(live);
	for (u32 i = 0; i < queues; i++)
		npf_rxq_close(&live->queues[i]);
	pthread_mutex_destroy(&live->lock);
	free(live->queues);
	free(live->opts_memory);
	free(live);
}

int npf_live_follow(struct npf_live *live, struct npf_filter *const *filters, u32 count, bool flows,
		    struct npf_diag *diag)
{
	if (live->source->follow)
		return live->source->follow(live, filters, count, flows, diag);
	return live->gate ? npf_gate_follow(live->gate, filters, count, flows, diag) : 0;
}

int npf_live_set_filter(struct npf_live *live, struct npf_filter *filter, struct npf_diag *diag)
{
	int err;

	pthread_mutex_lock(&live->lock);
	if (live->tracker)
		err = npf_fail(diag, -EINVAL, 0, "the capture has a tracker in place of a filter");
	else
		err = npf_live_follow(live, &filter, !!filter, false, diag);
	for (u32 i = 0; i < live->opts.queues && !err; i++) {
		struct npf_rxq *queue = &live->queues[i];

		pthread_mutex_lock(&queue->filter_lock);
		queue->filter = live->opts.flags & NPF_LIVE_CANDIDATES ? NULL : filter;
		pthread_mutex_unlock(&queue->filter_lock);
	}
	pthread_mutex_unlock(&live->lock);
	return err;
}

static int start(struct npf_live *live, struct npf_diag *diag)
{
	int err;

	if (live->started)
		return npf_fail(diag, -EINVAL, 0, "the capture has started already");
	if (live->stopped)
		return 0;
	for (u32 i = 0; i < live->interface_count; i++) {
		struct npf_live_interface *interface = &live->interfaces[i];
		struct npf_netdev netdev;

		if (interface->ifindex && !npf_netdev_get(interface->ifindex, &netdev))
			interface->missed_at_start = netdev.missed;
	}
	err = live->relay ? npf_relay_start(live->relay, diag) : live->source->start(live, diag);
	live->started = !err;
	for (u32 i = 0; i < live->opts.queues && !err; i++) {
		if (live->queues[i].pool)
			err = npf_rxpool_start(live->queues[i].pool, diag);
		npf_rxq_ring(&live->queues[i]);
	}
	/* A stop that came meanwhile may have been undone by the source's start. */
	if (err || live->stopped)
		npf_live_stop(live);
	return err;
}

int npf_live_start(struct npf_live *live, struct npf_diag *diag)
{
	int err;

	pthread_mutex_lock(&live->lock);
	err = start(live, diag);
	pthread_mutex_unlock(&live->lock);
	return err;
}

void npf_live_stop(struct npf_live *live)
{
	int saved = errno;

	live->stopped = true;
	if (live->relay)
		npf_relay_stop(live->relay);
	if (live->cutoff)
		npf_cutoff_halt(live->cutoff);
	if (live->source->stop)
		live->source->stop(live);
	for (u32 i = 0; i < live->opts.queues; i++) {
		if (live->queues[i].pool)
			npf_rxpool_alert(live->queues[i].pool);
		npf_rxq_ring(&live->queues[i]);
	}
	errno = saved;
}

struct npf_reader *npf_live_reader(struct npf_live *live, uint32_t queue)
{
	return queue < live->opts.queues ? &live->queues[queue].reader : NULL;
}

int npf_live_fd(const struct npf_live *live, uint32_t queue)
{
	if (queue >= live->opts.queues)
		return -ENOENT;
	/* Until now the reader has not spent a system call on keeping it readable. */
	if (!atomic_exchange(&live->queues[queue].polled, true))
		npf_rxq_ring(&live->queues[queue]);
	return live->queues[queue].epoll;
}

const char *npf_live_offload(const struct npf_live *live)
{
	if (live->source->offload)
		return live->source->offload(live);
	return levels[live->gate ? npf_gate_level(live->gate) : NPF_GATE_NONE];
}
