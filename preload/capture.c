// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The life of NPF's capture behind a handle. */
#include "preload/handle.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define POOL_MIN (2 << 20)
/* libpcap's timeout is an upper bound, and past this one NPF's own choice is shorter. */
#define FLUSH_MAX_MS 25

_Thread_local atomic_bool in_library;

uint32_t linktype_of(int dlt)
{
	return dlt == DLT_RAW ? NPF_LINK_RAW : (uint32_t)dlt;
}

int dlt_of(uint32_t linktype)
{
	return linktype == NPF_LINK_RAW ? DLT_RAW : (int)linktype;
}

const char *capture_source(void)
{
	const char *source = secure_getenv("NPF_PCAP_SOURCE");

	return source && *source ? source : NULL;
}

/* A source that the user chose may affect the host. The default one is to go unnoticed. */
static void warn(void *context, const char *message)
{
	const struct handle *handle = context;

	if (capture_source())
		fprintf(stderr, "libnpf-pcap: warning: %s\n", message);
	else
		handle_say(handle, "warning: %s", message);
}

static int open_live(struct handle *handle, struct npf_live **live, struct npf_diag *diag)
{
	const char *device = handle->device;
	struct npf_live_opts opts = {
		.size = sizeof(opts),
		.interfaces = &device,
		.interface_count = 1,
		.flags = NPF_LIVE_NONBLOCK | (handle->promiscuous ? NPF_LIVE_PROMISCUOUS : 0) |
			 (handle->immediate ? NPF_LIVE_IMMEDIATE : 0) |
			 (handle->direction == PCAP_D_IN ? NPF_LIVE_NO_OUTGOING : 0) |
			 (handle->direction == PCAP_D_OUT ? NPF_LIVE_NO_INCOMING : 0),
		.source = capture_source(),
		.linktype = linktype_of(handle->dlt),
		.snaplen = handle->snaplen,
		.warn = warn,
		.warn_context = handle,
	};

	if (handle->buffer_size > 0)
		opts.pool_size = handle->buffer_size < POOL_MIN ? POOL_MIN : handle->buffer_size;
	if (handle->timeout > 0 && handle->timeout <= FLUSH_MAX_MS)
		opts.flush_ms = handle->timeout;
	return npf_live_open(&opts, live, diag);
}

static int watch(int poll_fd, int fd)
{
	struct epoll_event event = { .events = EPOLLIN };

	return epoll_ctl(poll_fd, EPOLL_CTL_ADD, fd, &event) ? -errno : 0;
}

/* Once the program has a descriptor's number, that number stays. */
static int renew(int *fd, int fresh)
{
	int err;

	if (fresh < 0)
		return -errno;
	if (*fd < 0) {
		*fd = fresh;
		return 0;
	}
	err = dup3(fresh, *fd, O_CLOEXEC) < 0 ? -errno : 0;
	close(fresh);
	return err;
}

static int open_descriptors(struct handle *handle)
{
	int err = renew(&handle->wake_fd, eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));

	if (!err)
		err = renew(&handle->poll_fd, epoll_create1(EPOLL_CLOEXEC));
	return err ? err : watch(handle->poll_fd, handle->wake_fd);
}

void capture_count(struct handle *handle)
{
	struct npf_live_stats stats = { .size = sizeof(stats) };
	uint64_t dropped = 0;
	int err;

	if (handle->inherited || atomic_exchange(&in_library, true))
		return;
	err = npf_live_get_stats(handle->live, NPF_ALL_QUEUES, &stats);
	in_library = false;
	if (err)
		return;
	for (size_t i = 0; i < sizeof(stats.dropped) / sizeof(*stats.dropped); i++)
		dropped += stats.dropped[i];
	handle->counted = handle->earlier;
	handle->counted.ps_recv += stats.packets - stats.kernel_filtered - stats.filtered;
	handle->counted.ps_drop += dropped;
	handle->counted.ps_ifdrop += stats.interface_dropped;
}

void capture_free_retired(struct handle *handle)
{
	if (!handle->retired)
		return;
	npf_live_close(handle->retired);
	npf_filter_free(handle->retired_filter);
	handle->retired = NULL;
}

/* The caller replaces `live` and `filter`. */
static void retire(struct handle *handle)
{
	handle->unread = 0;
	if (handle->live && !handle->inherited) {
		capture_count(handle);
		epoll_ctl(handle->poll_fd, EPOLL_CTL_DEL, npf_live_fd(handle->live, 0), NULL);
		npf_live_stop(handle->live);
		capture_free_retired(handle);
		handle->retired = handle->live;
		handle->retired_filter = handle->filter;
	}
	handle->earlier = handle->counted;
	handle->inherited = false;
}

static int open_dead(struct handle *handle, struct npf_live *live)
{
	int dlt = dlt_of(npf_reader_linktype(npf_live_reader(live, 0), 0));
	pcap_t *dead = real()->pcap_open_dead_with_tstamp_precision(
		dlt, handle->snaplen,
		handle->nano ? PCAP_TSTAMP_PRECISION_NANO : PCAP_TSTAMP_PRECISION_MICRO);

	if (!dead)
		return -ENOMEM;
	if (handle->dead)
		real()->pcap_close(handle->dead);
	handle->dead = dead;
	handle->dlt = dlt;
	return 0;
}

int capture_open(struct handle *handle)
{
	struct npf_diag diag = { .size = sizeof(diag) };
	struct npf_filter *filter = NULL;
	struct npf_live *live = NULL;
	int err = handle->poll_fd < 0 ? open_descriptors(handle) : 0;

	if (!err && handle->installed.code.bf_len)
		err = program_filter(&handle->installed, handle->dlt, &filter);
	if (!err)
		err = open_live(handle, &live, &diag);
	if (!err && filter)
		err = npf_live_set_filter(live, filter, &diag);
	if (!err)
		err = npf_live_start(live, &diag);
	if (!err)
		err = watch(handle->poll_fd, npf_live_fd(live, 0));
	if (!err)
		err = open_dead(handle, live);
	if (err) {
		if (live)
			npf_live_close(live);
		npf_filter_free(filter);
		handle_fail(handle, "%s", *diag.message ? diag.message : strerror(-err));
		return err;
	}
	retire(handle);
	handle->live = live;
	handle->filter = filter;
	return 0;
}

/* This runs in fork(). A child that only polls is woken, so that its read opens a capture. */
void capture_forked(struct handle *handle)
{
	handle->retired = NULL;
	if (!handle->live)
		return;
	handle->inherited = true;
	handle->unread = 0;
	handle->woken = !open_descriptors(handle) && !eventfd_write(handle->wake_fd, 1);
}

int capture_own(struct handle *handle)
{
	char cause[PCAP_ERRBUF_SIZE];

	if (!handle->inherited || !capture_open(handle))
		return 0;
	snprintf(cause, sizeof(cause), "%s", real()->pcap_geterr(handle->pcap));
	return handle_fail(handle, "cannot capture anew after fork(): %s", cause);
}

static int restore_settings(struct handle *handle)
{
	char unused[PCAP_ERRBUF_SIZE];
	pcap_t *pcap = handle->pcap;

	if (real()->pcap_datalink(pcap) != handle->dlt &&
	    real()->pcap_set_datalink(pcap, handle->dlt))
		return PCAP_ERROR;
	if (real()->pcap_setdirection(pcap, handle->direction) ||
	    real()->pcap_setnonblock(pcap, handle->nonblock, unused))
		return PCAP_ERROR;
	if (handle->broken)
		real()->pcap_breakloop(pcap);
	return program_hand_back(handle);
}

int capture_hand_back(struct handle *handle, const char *reason)
{
	int status = real()->pcap_activate(handle->pcap);
	eventfd_t count;

	if (status < 0)
		return handle_fail(handle, "%s needs libpcap's own capture: %s", reason,
				   real()->pcap_statustostr(status));
	handle_say(handle, "left to libpcap: %s", reason);
	retire(handle);
	handle->live = NULL;
	handle->filter = NULL;
	eventfd_read(handle->wake_fd, &count);
	if (watch(handle->poll_fd, real()->pcap_get_selectable_fd(handle->pcap)))
		return handle_fail(handle, "epoll_ctl: %s", strerror(errno));
	return restore_settings(handle);
}

void capture_close(struct handle *handle)
{
	const int fds[] = { handle->poll_fd, handle->wake_fd, handle->send_fd };

	retire(handle);
	handle->live = NULL;
	capture_free_retired(handle);
	if (handle->dead)
		real()->pcap_close(handle->dead);
	for (size_t i = 0; i < sizeof(fds) / sizeof(*fds); i++)
		if (fds[i] >= 0)
			close(fds[i]);
}
