// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The calls that make, set up and close a handle. */
#include "preload/handle.h"

#include <errno.h>
#include <netpacket/packet.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define SNAPLEN_MAX 262144

pcap_t *pcap_create(const char *device, char *errbuf)
{
	pcap_t *pcap = real()->pcap_create(device, errbuf);
	const char *name = device ? device : "any";
	struct handle *handle;

	if (!pcap || strlen(name) >= IF_NAMESIZE)
		return pcap;
	handle = handle_new(pcap);
	if (handle)
		snprintf(handle->device, sizeof(handle->device), "%s", name);
	return pcap;
}

/* libpcap checks and keeps each option too, in case the capture is left to it. */
#define OPTION(call, member, meaning)                      \
	int call(pcap_t *pcap, int value)                  \
	{                                                  \
		struct handle *handle = handle_find(pcap); \
		int status;                                \
                                                           \
		if (handle && handle->live)                \
			return already_active(handle);     \
		status = real()->call(pcap, value);        \
		if (handle && !status)                     \
			handle->member = (meaning);        \
		return status;                             \
	}

static int already_active(struct handle *handle)
{
	handle_fail(handle, "the capture is already activated");
	return PCAP_ERROR_ACTIVATED;
}

OPTION(pcap_set_snaplen, snaplen, value)
OPTION(pcap_set_promisc, promiscuous, value)
OPTION(pcap_set_timeout, timeout, value)
OPTION(pcap_set_immediate_mode, immediate, value)
OPTION(pcap_set_buffer_size, buffer_size, value > 0 ? value : handle->buffer_size)
OPTION(pcap_set_tstamp_precision, nano, value == PCAP_TSTAMP_PRECISION_NANO)
OPTION(pcap_set_tstamp_type, adapter_time, value > PCAP_TSTAMP_HOST)
OPTION(pcap_set_rfmon, rfmon, value)
OPTION(pcap_set_protocol_linux, protocol, value)

/*
 * Opened now, since the program may drop its privileges. libpcap does not capture what the handle
 * itself sends, and a socket that bypasses the queueing discipline is not captured either.
 */
static int open_sender(struct handle *handle, int ifindex)
{
	struct sockaddr_ll address = { .sll_family = AF_PACKET, .sll_ifindex = ifindex };
	int fd = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0), on = 1, err;

	if (fd >= 0 && !setsockopt(fd, SOL_PACKET, PACKET_QDISC_BYPASS, &on, sizeof(on)) &&
	    !bind(fd, (struct sockaddr *)&address, sizeof(address))) {
		handle->send_fd = fd;
		return 0;
	}
	err = errno;
	if (fd >= 0)
		close(fd);
	handle_fail(handle, "%s%s", strerror(err), err == EPERM ? ": needs CAP_NET_RAW" : "");
	return -err;
}

static const char *reason_to_decline(const struct handle *handle, bool is_interface)
{
	if (!is_interface)
		return "it is no network interface";
	if (handle->rfmon)
		return "monitor mode";
	if (handle->protocol)
		return "a capture of one protocol";
	return handle->adapter_time ? "the time stamp type" : NULL;
}

static int status_of(int err)
{
	switch (err) {
	case -EPERM:
		return PCAP_ERROR_PERM_DENIED;
	case -ENODEV:
		return PCAP_ERROR_NO_SUCH_DEVICE;
	case -ENETDOWN:
		return PCAP_ERROR_IFACE_NOT_UP;
	default:
		return PCAP_ERROR;
	}
}

static int take_over(struct handle *handle, int ifindex)
{
	const char *source = capture_source();
	int err = ifindex && handle->send_fd < 0 ? open_sender(handle, ifindex) : 0;

	if (handle->snaplen <= 0 || handle->snaplen > SNAPLEN_MAX)
		handle->snaplen = SNAPLEN_MAX;
	handle->dlt = ifindex ? 0 : DLT_LINUX_SLL;
	handle->direction = source && !strcmp(source, "xdp") ? PCAP_D_IN : PCAP_D_INOUT;
	handle->promiscuous = handle->promiscuous && ifindex;
	if (!err)
		err = capture_open(handle);
	if (!err)
		handle_say(handle, "NPF %s captures, from the source \"%s\"", npf_version(),
			   source ? source : "packet");
	return err;
}

int pcap_activate(pcap_t *pcap)
{
	struct handle *handle = handle_find(pcap);
	const char *reason;
	bool any, wanted_promiscuous;
	int ifindex, err;

	if (!handle || (handle->dead && !handle->live))
		return real()->pcap_activate(pcap);
	if (handle->live)
		return already_active(handle);
	any = !strcmp(handle->device, "any");
	ifindex = any ? 0 : (int)if_nametoindex(handle->device);
	wanted_promiscuous = handle->promiscuous;
	reason = reason_to_decline(handle, any || ifindex);
	if (!reason) {
		err = take_over(handle, ifindex);
		if (!err && any && wanted_promiscuous) {
			handle_fail(handle, "\"any\" has no promiscuous mode");
			return PCAP_WARNING_PROMISC_NOTSUP;
		}
		if (!err || capture_source())
			return err ? status_of(err) : 0;
		reason = real()->pcap_geterr(pcap);
	}
	handle_say(handle, "left to libpcap: %s", reason);
	*real()->pcap_geterr(pcap) = '\0';
	handle_free(handle);
	return real()->pcap_activate(pcap);
}

/* A libpcap that binds its own calls within itself would not come through the ones above. */
pcap_t *pcap_open_live(const char *device, int snaplen, int promisc, int timeout, char *errbuf)
{
	const char *name = device ? device : "any";
	pcap_t *pcap;
	int status;

	if (strcmp(name, "any") != 0 && !if_nametoindex(name))
		return real()->pcap_open_live(device, snaplen, promisc, timeout, errbuf);
	pcap = pcap_create(name, errbuf);
	if (!pcap)
		return NULL;
	pcap_set_snaplen(pcap, snaplen);
	pcap_set_promisc(pcap, promisc);
	pcap_set_timeout(pcap, timeout);
	status = pcap_activate(pcap);
	if (status >= 0)
		return pcap;
	snprintf(errbuf, PCAP_ERRBUF_SIZE, "%s: %s", name,
		 *real()->pcap_geterr(pcap) ? real()->pcap_geterr(pcap)
					    : real()->pcap_statustostr(status));
	pcap_close(pcap);
	return NULL;
}

void pcap_close(pcap_t *pcap)
{
	struct handle *handle = handle_find(pcap);

	if (handle && handle->live) {
		capture_count(handle);
		handle_say(handle, "closed, with %u packets received and %u dropped",
			   handle->counted.ps_recv, handle->counted.ps_drop);
	}
	if (handle)
		handle_free(handle);
	real()->pcap_close(pcap);
}
