// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The calls that read packets, and wait for them. */
#include "preload/handle.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>

/* What pcap_dispatch() takes for one bufferful, so that it returns under a steady load. */
#define DISPATCH_MAX 4096

/* A program that polls must also learn of packets that the capture has already handed over. */
static void show_unread(struct handle *handle)
{
	bool wanted = handle->watched && handle->unread;
	eventfd_t count;

	if (wanted && !handle->woken)
		eventfd_write(handle->wake_fd, 1);
	else if (!wanted && handle->woken)
		eventfd_read(handle->wake_fd, &count);
	handle->woken = wanted;
}

/* Returns 1 if there are unread packets, 0 if there are none yet, or PCAP_ERROR. */
static int fetch(struct handle *handle)
{
	struct npf_diag diag;
	int count;

	if (handle->unread)
		return 1;
	if (capture_own(handle))
		return PCAP_ERROR;
	capture_free_retired(handle);
	diag.size = sizeof(diag);
	in_library = true;
	count = npf_reader_next(npf_live_reader(handle->live, 0), &handle->batch, &diag);
	in_library = false;
	if (count == -EAGAIN || count == -EINTR)
		return 0;
	if (count <= 0)
		return handle_fail(handle, "%s", count ? diag.message : "the capture has ended");
	handle->unread = UINT64_MAX >> (NPF_BATCH_MAX - count);
	return 1;
}

static void clear_wake(struct handle *handle)
{
	eventfd_t count;

	eventfd_read(handle->wake_fd, &count);
	handle->woken = false;
}

/*
 * The same, or PCAP_ERROR_BREAK, but it waits if the handle does. As with libpcap on Linux, the
 * timeout ends the wait only in immediate mode, and a signal never does.
 */
static int await(struct handle *handle)
{
	int timeout = handle->immediate && handle->timeout > 0 ? handle->timeout : -1;

	for (;;) {
		struct pollfd fds[] = { { handle->wake_fd, POLLIN }, { handle->poll_fd, POLLIN } };
		int status;

		if (handle->broken) {
			clear_wake(handle);
			handle->broken = false;
			return PCAP_ERROR_BREAK;
		}
		status = fetch(handle);
		if (status || handle->nonblock)
			return status;
		status = poll(fds, 2, timeout);
		if (!status)
			return 0;
		if (status < 0 && errno != EINTR)
			return handle_fail(handle, "poll: %s", strerror(errno));
		if (fds[0].revents)
			clear_wake(handle);
	}
}

static const u_char *take(struct handle *handle)
{
	struct npf_packet packet = { .size = sizeof(packet) };
	struct pcap_pkthdr *header = &handle->header;

	npf_reader_packet(npf_live_reader(handle->live, 0), __builtin_ctzll(handle->unread),
			  &packet);
	handle->unread &= handle->unread - 1;
	header->ts.tv_sec = packet.seconds;
	header->ts.tv_usec = handle->nano ? packet.nanoseconds : packet.nanoseconds / 1000;
	header->caplen = packet.caplen;
	header->len = packet.len;
	if (handle->cuts) {
		u_int kept = real()->bpf_filter(handle->installed.code.bf_insns, packet.data,
						packet.len, packet.caplen);

		if (kept && kept < packet.caplen)
			header->caplen = kept;
	}
	return packet.data;
}

int pcap_dispatch(pcap_t *pcap, int limit, pcap_handler callback, u_char *user)
{
	struct handle *handle = handle_active(pcap);
	int count = 0, status;

	if (!handle)
		return real()->pcap_dispatch(pcap, limit, callback, user);
	if (limit <= 0 || limit > DISPATCH_MAX)
		limit = DISPATCH_MAX;
	for (status = await(handle); status > 0; status = fetch(handle)) {
		const u_char *data = take(handle);

		callback(user, &handle->header, data);
		if (++count == limit || handle->broken || !handle->live)
			break;
	}
	show_unread(handle);
	/* The next call meets the failure, or the flag, again. */
	return count ? count : status;
}

int pcap_loop(pcap_t *pcap, int limit, pcap_handler callback, u_char *user)
{
	while (handle_active(pcap)) {
		int count = pcap_dispatch(pcap, limit, callback, user);

		if (count < 0)
			return count;
		if (limit > 0 && count == limit)
			return 0;
		if (limit > 0)
			limit -= count;
	}
	return real()->pcap_loop(pcap, limit, callback, user);
}

int pcap_next_ex(pcap_t *pcap, struct pcap_pkthdr **header, const u_char **data)
{
	struct handle *handle = handle_active(pcap);
	int status;

	if (!handle)
		return real()->pcap_next_ex(pcap, header, data);
	*header = &handle->header;
	status = await(handle);
	if (status > 0)
		*data = take(handle);
	show_unread(handle);
	return status;
}

const u_char *pcap_next(pcap_t *pcap, struct pcap_pkthdr *header)
{
	struct pcap_pkthdr *ours;
	const u_char *data = NULL;

	if (!handle_active(pcap))
		return real()->pcap_next(pcap, header);
	if (pcap_next_ex(pcap, &ours, &data) <= 0)
		return NULL;
	*header = *ours;
	return data;
}

void pcap_breakloop(pcap_t *pcap)
{
	struct handle *handle = handle_find(pcap);
	int saved = errno;

	if (handle)
		handle->broken = true;
	if (handle && handle->live)
		eventfd_write(handle->wake_fd, 1);
	else
		real()->pcap_breakloop(pcap);
	errno = saved;
}

static int watched_fd(struct handle *handle)
{
	handle->watched = true;
	if (!handle->inherited)
		show_unread(handle);
	return handle->poll_fd;
}

int pcap_get_selectable_fd(pcap_t *pcap)
{
	struct handle *handle = handle_active(pcap);

	return handle ? watched_fd(handle) : real()->pcap_get_selectable_fd(pcap);
}

int pcap_fileno(pcap_t *pcap)
{
	struct handle *handle = handle_active(pcap);

	return handle ? watched_fd(handle) : real()->pcap_fileno(pcap);
}
