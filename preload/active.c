// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The calls that ask about an activated handle, change it, or send through it. */
#include "preload/handle.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define LINKTYPES_MAX 16
#define SEND_TRIES 1000

#define ASK_THE_DEAD_HANDLE(call)                                  \
	int call(pcap_t *pcap)                                     \
	{                                                          \
		struct handle *handle = handle_active(pcap);       \
                                                                   \
		return real()->call(handle ? handle->dead : pcap); \
	}

ASK_THE_DEAD_HANDLE(pcap_datalink)
ASK_THE_DEAD_HANDLE(pcap_datalink_ext)
ASK_THE_DEAD_HANDLE(pcap_snapshot)
ASK_THE_DEAD_HANDLE(pcap_is_swapped)
ASK_THE_DEAD_HANDLE(pcap_major_version)
ASK_THE_DEAD_HANDLE(pcap_minor_version)

static pcap_dumper_t *dumper_or_error(struct handle *handle, pcap_dumper_t *dumper)
{
	if (handle && !dumper)
		handle_fail(handle, "%s", real()->pcap_geterr(handle->dead));
	return dumper;
}

pcap_dumper_t *pcap_dump_open(pcap_t *pcap, const char *name)
{
	struct handle *handle = handle_active(pcap);

	return dumper_or_error(handle, real()->pcap_dump_open(handle ? handle->dead : pcap, name));
}

pcap_dumper_t *pcap_dump_open_append(pcap_t *pcap, const char *name)
{
	struct handle *handle = handle_active(pcap);

	return dumper_or_error(handle,
			       real()->pcap_dump_open_append(handle ? handle->dead : pcap, name));
}

pcap_dumper_t *pcap_dump_fopen(pcap_t *pcap, FILE *fp)
{
	struct handle *handle = handle_active(pcap);

	return dumper_or_error(handle, real()->pcap_dump_fopen(handle ? handle->dead : pcap, fp));
}

/* The most bytes that one packet takes, as for libpcap's ring. */
int pcap_bufsize(pcap_t *pcap)
{
	struct handle *handle = handle_active(pcap);

	return handle ? handle->snaplen : real()->pcap_bufsize(pcap);
}

int pcap_stats(pcap_t *pcap, struct pcap_stat *stats)
{
	struct handle *handle = handle_find(pcap);
	int status;

	if (handle && handle->live) {
		capture_count(handle);
		*stats = handle->counted;
		return 0;
	}
	status = real()->pcap_stats(pcap, stats);
	if (handle && !status) {
		stats->ps_recv += handle->earlier.ps_recv;
		stats->ps_drop += handle->earlier.ps_drop;
		stats->ps_ifdrop += handle->earlier.ps_ifdrop;
	}
	return status;
}

/* Returns their number, or PCAP_ERROR. */
static int list_dlts(struct handle *handle, int dlts[LINKTYPES_MAX])
{
	struct npf_diag diag = { .size = sizeof(diag) };
	uint32_t linktypes[LINKTYPES_MAX];
	int count = npf_live_linktypes(handle->device, linktypes, LINKTYPES_MAX, &diag);

	if (count < 0)
		return handle_fail(handle, "%s", diag.message);
	if (count > LINKTYPES_MAX)
		count = LINKTYPES_MAX;
	for (int i = 0; i < count; i++)
		dlts[i] = dlt_of(linktypes[i]);
	return count;
}

int pcap_list_datalinks(pcap_t *pcap, int **dlts)
{
	struct handle *handle = handle_active(pcap);
	int found[LINKTYPES_MAX], count;

	if (!handle)
		return real()->pcap_list_datalinks(pcap, dlts);
	count = list_dlts(handle, found);
	if (count < 0)
		return count;
	*dlts = malloc(sizeof(found));
	if (!*dlts)
		return handle_fail(handle, "out of memory");
	memcpy(*dlts, found, count * sizeof(*found));
	return count;
}

int pcap_set_datalink(pcap_t *pcap, int dlt)
{
	struct handle *handle = handle_active(pcap);
	int offered[LINKTYPES_MAX], count, before;

	if (!handle)
		return real()->pcap_set_datalink(pcap, dlt);
	before = handle->dlt;
	if (dlt == before)
		return 0;
	if (dlt == DLT_DOCSIS && before == DLT_EN10MB)
		return capture_hand_back(handle, "DOCSIS") ?: real()->pcap_set_datalink(pcap, dlt);
	count = list_dlts(handle, offered);
	if (count < 0)
		return count;
	while (count && offered[count - 1] != dlt)
		count--;
	if (!count)
		return handle_fail(handle, "%s does not offer link type %d", handle->device, dlt);
	handle->dlt = dlt;
	if (!capture_open(handle))
		return 0;
	handle->dlt = before;
	return PCAP_ERROR;
}

int pcap_setdirection(pcap_t *pcap, pcap_direction_t direction)
{
	struct handle *handle = handle_active(pcap);
	pcap_direction_t before;

	if (!handle)
		return real()->pcap_setdirection(pcap, direction);
	if (direction != PCAP_D_IN && direction != PCAP_D_OUT && direction != PCAP_D_INOUT)
		return handle_fail(handle, "%d is no direction", direction);
	before = handle->direction;
	handle->direction = direction;
	if (direction == before || !capture_open(handle))
		return 0;
	handle->direction = before;
	return PCAP_ERROR;
}

int pcap_getnonblock(pcap_t *pcap, char *errbuf)
{
	struct handle *handle = handle_active(pcap);

	return handle ? handle->nonblock : real()->pcap_getnonblock(pcap, errbuf);
}

int pcap_setnonblock(pcap_t *pcap, int nonblock, char *errbuf)
{
	struct handle *handle = handle_find(pcap);
	int status = handle && handle->live ? 0 : real()->pcap_setnonblock(pcap, nonblock, errbuf);

	if (handle && !status)
		handle->nonblock = nonblock;
	return status;
}

/* With no queueing discipline before it, a busy interface refuses the packet. */
static int send_packet(struct handle *handle, const void *data, size_t size)
{
	if (handle->send_fd < 0 || handle->dlt == DLT_LINUX_SLL || handle->dlt == DLT_LINUX_SLL2)
		return handle_fail(handle, "a capture with cooked headers cannot send");
	for (int tries = 1;; tries++) {
		ssize_t sent = send(handle->send_fd, data, size, 0);

		if (sent >= 0)
			return (int)sent;
		if (errno != ENOBUFS || tries == SEND_TRIES)
			return handle_fail(handle, "send: %s", strerror(errno));
		usleep(100);
	}
}

int pcap_inject(pcap_t *pcap, const void *data, size_t size)
{
	struct handle *handle = handle_active(pcap);

	return handle ? send_packet(handle, data, size) : real()->pcap_inject(pcap, data, size);
}

int pcap_sendpacket(pcap_t *pcap, const u_char *data, int size)
{
	struct handle *handle = handle_active(pcap);

	if (!handle)
		return real()->pcap_sendpacket(pcap, data, size);
	if (size <= 0)
		return handle_fail(handle, "a packet cannot have %d bytes", size);
	return send_packet(handle, data, size) < 0 ? PCAP_ERROR : 0;
}
