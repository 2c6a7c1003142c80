// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "libnpf/live/libpcap.h"

#include "libnpf/abi.h"

#include <dlfcn.h>
#include <errno.h>
#include <net/if.h>
#include <pthread.h>

/* From the library's own handle, so never the calls of libnpf-pcap.so. */
#define BIND(name)                                                 \
	npf_libpcap.name = library ? dlsym(library, #name) : NULL; \
	missing = missing || !npf_libpcap.name;

struct npf_libpcap npf_libpcap;
static bool missing;

static void bind_all(void)
{
	void *library = dlopen("libpcap.so.0.8", RTLD_LAZY); /* Debian's name for it */

	if (!library)
		library = dlopen("libpcap.so.1", RTLD_LAZY);
	NPF_LIBPCAP_CALLS(BIND)
}

static bool load(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, bind_all);
	return !missing;
}

static bool is_interface(const char *device)
{
	return !strcmp(device, "any") || if_nametoindex(device);
}

int npf_libpcap_create(const char *device, pcap_t **pcap, struct npf_diag *diag)
{
	char error[PCAP_ERRBUF_SIZE];

	if (!load() && is_interface(device))
		return npf_fail(diag, -ELIBACC, 0,
				"the source \"pcap\" needs libpcap 1.9 or later");
	if (!load())
		return npf_fail(diag, -ENODEV, 0,
				"%s: there is no such interface, and other devices need libpcap",
				device);
	*pcap = npf_libpcap.pcap_create(device, error);
	return *pcap ? 0 : npf_fail(diag, -ENODEV, 0, "%s: %s", device, error);
}

int npf_libpcap_fail(pcap_t *pcap, const char *device, int err, struct npf_diag *diag)
{
	return npf_fail(diag, err, 0, "%s: %s", device, npf_libpcap.pcap_geterr(pcap));
}

int npf_libpcap_activate(pcap_t *pcap, const char *device, struct npf_diag *diag)
{
	int status = npf_libpcap.pcap_activate(pcap);

	switch (status) {
	case PCAP_ERROR_NO_SUCH_DEVICE:
		return npf_fail(diag, -ENODEV, 0, "%s: there is no such interface", device);
	case PCAP_ERROR_IFACE_NOT_UP:
		return npf_fail(diag, -ENETDOWN, 0, "%s: the interface is down", device);
	case PCAP_ERROR_PERM_DENIED:
	case PCAP_ERROR_PROMISC_PERM_DENIED:
		return npf_fail(diag, -EPERM, 0, "%s: capturing needs CAP_NET_RAW (%s)", device,
				npf_libpcap.pcap_geterr(pcap));
	case PCAP_ERROR:
		return npf_libpcap_fail(pcap, device, -EIO, diag);
	default:
		if (status >= 0)
			return 0;
		return npf_fail(diag, -EIO, 0, "%s: %s", device,
				npf_libpcap.pcap_statustostr(status));
	}
}

/* A few DLT_ numbers are not those that files store, but the names agree. */
u32 npf_libpcap_linktype(int dlt)
{
	const char *name = npf_libpcap.pcap_datalink_val_to_name(dlt);
	int linktype = name ? npf_link_by_name(name) : -ENOENT;

	return linktype < 0 ? dlt : linktype;
}

int npf_libpcap_devices(int (*fn)(void *context, const struct npf_device *device), void *context)
{
	char error[PCAP_ERRBUF_SIZE];
	pcap_if_t *all;
	int result = 0;

	if (!load() || npf_libpcap.pcap_findalldevs(&all, error))
		return 0;
	for (const pcap_if_t *at = all; at && !result; at = at->next) {
		struct npf_device device = {
			.name = at->name,
			.description = at->description,
			.flags = (at->flags & PCAP_IF_UP ? NPF_DEVICE_UP : 0) |
				 (at->flags & PCAP_IF_RUNNING ? NPF_DEVICE_RUNNING : 0),
		};

		if (!is_interface(at->name))
			result = fn(context, &device);
	}
	npf_libpcap.pcap_freealldevs(all);
	return result;
}

static int list_linktypes(pcap_t *pcap, u32 *linktypes, size_t room)
{
	int own = npf_libpcap.pcap_datalink(pcap), *dlts;
	int count = npf_libpcap.pcap_list_datalinks(pcap, &dlts);
	size_t found = 1;

	if (room)
		linktypes[0] = npf_libpcap_linktype(own);
	for (int i = 0; i < count; i++)
		if (dlts[i] != own && found++ < room)
			linktypes[found - 1] = npf_libpcap_linktype(dlts[i]);
	if (count >= 0)
		npf_libpcap.pcap_free_datalinks(dlts);
	return (int)found;
}

int npf_libpcap_linktypes(const char *device, u32 *linktypes, size_t room, struct npf_diag *diag)
{
	pcap_t *pcap = NULL;
	int result = npf_libpcap_create(device, &pcap, diag);

	if (result)
		return result;
	result = npf_libpcap_activate(pcap, device, diag);
	if (!result)
		result = list_linktypes(pcap, linktypes, room);
	npf_libpcap.pcap_close(pcap);
	return result;
}
