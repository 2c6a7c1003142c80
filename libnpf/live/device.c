// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "libnpf/live/device.h"

#include "libnpf/abi.h"
#include "libnpf/live/libpcap.h"
#include "libnpf/live/live.h"
#include "vm/link_types.h"

#include <ifaddrs.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <sys/param.h>
#include <unistd.h>

/* What is wanted of a link comes well before this; the rest may be cut. */
#define REPLY_ROOM 4096

static const struct npf_netdev any = {
	.flags = IFF_UP | IFF_RUNNING,
	.hatype = ARPHRD_VOID,
	.linktype = NPF_LINK_LINUX_SLL2,
};

static u32 linktype_of(u32 hatype)
{
	switch (hatype) {
	case ARPHRD_ETHER:
	case ARPHRD_LOOPBACK:
		return NPF_LINK_ETHERNET;
	case ARPHRD_NONE:
	case ARPHRD_RAWIP:
		return NPF_LINK_RAW;
	case ARPHRD_IEEE80211:
		return LINK_IEEE802_11;
	case ARPHRD_IEEE80211_PRISM:
		return LINK_PRISM_HEADER;
	case ARPHRD_IEEE80211_RADIOTAP:
		return LINK_IEEE802_11_RADIO;
	default:
		return NPF_LINK_LINUX_SLL2;
	}
}

static int describe(const struct nlmsghdr *reply, size_t size, struct npf_netdev *netdev)
{
	const struct ifinfomsg *link = NLMSG_DATA(reply);
	struct rtnl_link_stats64 stats = { 0 };
	int left = (int)size - (int)NLMSG_SPACE(sizeof(*link));

	if (left < 0)
		return -EPROTO;
	if (reply->nlmsg_type == NLMSG_ERROR)
		return ((const struct nlmsgerr *)NLMSG_DATA(reply))->error;
	for (const struct rtattr *at = IFLA_RTA(link); RTA_OK(at, left); at = RTA_NEXT(at, left)) {
		if (at->rta_type == IFLA_STATS64)
			memcpy(&stats, RTA_DATA(at), MIN(RTA_PAYLOAD(at), sizeof(stats)));
	}
	*netdev = (struct npf_netdev){
		.ifindex = (u32)link->ifi_index,
		.flags = link->ifi_flags,
		.hatype = link->ifi_type,
		.linktype = linktype_of(link->ifi_type),
		.missed = stats.rx_missed_errors + stats.rx_fifo_errors,
	};
	return 0;
}

/* getifaddrs() would list every link and address of the host, and has counts of 32 bits. */
int npf_netdev_get(u32 ifindex, struct npf_netdev *netdev)
{
	struct {
		struct nlmsghdr header;
		struct ifinfomsg link;
	} request = { { sizeof(request), RTM_GETLINK, NLM_F_REQUEST },
		      { .ifi_index = (int)ifindex } };
	struct nlmsghdr reply[REPLY_ROOM / sizeof(struct nlmsghdr)];
	int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE), err;
	ssize_t size;

	if (fd < 0)
		return -errno;
	/* The kernel answers during the call. */
	size = send(fd, &request, sizeof(request), 0);
	if (size >= 0)
		size = recv(fd, reply, sizeof(reply), MSG_DONTWAIT);
	err = size < 0 ? -errno : describe(reply, (size_t)size, netdev);
	close(fd);
	return err;
}

int npf_netdev_find(const char *name, struct npf_netdev *netdev, struct npf_diag *diag)
{
	u32 ifindex;
	int err;

	if (!strcmp(name, "any")) {
		*netdev = any;
		return 0;
	}
	/* The kernel would take "eth0:1", an address's label, for eth0. */
	errno = ENODEV;
	ifindex = strchr(name, ':') ? 0 : if_nametoindex(name);
	err = ifindex ? npf_netdev_get(ifindex, netdev) : -errno;
	if (err == -ENODEV)
		return npf_fail(diag, err, 0, "%s: there is no such interface", name);
	return err ? npf_fail(diag, err, 0, "%s: cannot look it up: %s", name, strerror(-err)) : 0;
}

int npf_netdev_find_up(const char *name, struct npf_netdev *netdev, struct npf_diag *diag)
{
	int err = npf_netdev_find(name, netdev, diag);

	if (!err && !(netdev->flags & IFF_UP))
		return npf_fail(diag, -ENETDOWN, 0, "%s: the interface is down", name);
	return err;
}

int npf_netdevs_find_up(const struct npf_live_opts *opts, struct npf_netdev *netdevs, u32 *linktype,
			struct npf_diag *diag)
{
	for (u32 i = 0; i < opts->interface_count; i++) {
		struct npf_netdev *netdev = &netdevs[i];
		int err = npf_netdev_find_up(opts->interfaces[i], netdev, diag);
		const char *name = npf_link_name(opts->linktype);

		if (err)
			return err;
		if (opts->linktype && opts->linktype != netdev->linktype &&
		    !npf_link_is_cooked(opts->linktype))
			return npf_fail(diag, -EINVAL, 0, "%s does not offer link type %u (%s)",
					opts->interfaces[i], opts->linktype,
					name ? name : "unknown");
		*linktype = !i || *linktype == netdev->linktype ? netdev->linktype
								: NPF_LINK_LINUX_SLL2;
	}
	if (opts->linktype)
		*linktype = opts->linktype;
	return 0;
}

/* Removal starts by taking it down, under a lock for which asking for a link waits. */
int npf_netdev_fail_lost(const char *name, u32 ifindex, struct npf_diag *diag)
{
	struct npf_netdev netdev;

	if (npf_netdev_get(ifindex, &netdev) == -ENODEV)
		return npf_fail(diag, -ENODEV, 0, "%s: the interface has gone away", name);
	return npf_fail(diag, -ENETDOWN, 0, "%s: the interface went down", name);
}

enum {
	RUNNING,
	ANY,
	LOOPBACK,
	UP,
	DOWN,
	RANKS
};

static u32 rank_of(u32 flags)
{
	if (!(flags & IFF_UP))
		return DOWN;
	if (flags & IFF_LOOPBACK)
		return LOOPBACK;
	return flags & IFF_RUNNING ? RUNNING : UP;
}

static struct npf_device device_of(const char *name, const char *description, u32 flags)
{
	return (struct npf_device){
		.name = name,
		.description = description,
		.flags = (flags & IFF_UP ? NPF_DEVICE_UP : 0) |
			 (flags & IFF_RUNNING ? NPF_DEVICE_RUNNING : 0) |
			 (flags & IFF_LOOPBACK ? NPF_DEVICE_LOOPBACK : 0),
	};
}

int npf_live_devices(int (*fn)(void *context, const struct npf_device *device), void *context,
		     struct npf_diag *diag)
{
	struct npf_device device;
	struct ifaddrs *list;
	int ret = 0;

	if (getifaddrs(&list))
		return npf_live_fail_errno(diag, "cannot list the interfaces");
	for (u32 rank = 0; rank < RANKS && !ret; rank++) {
		if (rank == ANY) {
			device = device_of("any", "all interfaces", any.flags);
			ret = fn(context, &device);
		}
		for (const struct ifaddrs *entry = list; entry && !ret; entry = entry->ifa_next) {
			if (!entry->ifa_data || rank_of(entry->ifa_flags) != rank)
				continue;
			device = device_of(entry->ifa_name, NULL, entry->ifa_flags);
			ret = fn(context, &device);
		}
	}
	freeifaddrs(list);
	return ret ? ret : npf_libpcap_devices(fn, context);
}

int npf_live_linktypes(const char *device, uint32_t *linktypes, size_t room, struct npf_diag *diag)
{
	u32 offered[] = { 0, NPF_LINK_LINUX_SLL2, NPF_LINK_LINUX_SLL }, first;
	struct npf_netdev netdev = { 0 };
	int err = npf_netdev_find(device, &netdev, diag);

	if (err == -ENODEV)
		return npf_libpcap_linktypes(device, linktypes, room, diag);
	if (err)
		return err;
	offered[0] = netdev.linktype;
	first = npf_link_is_cooked(netdev.linktype);
	for (size_t i = 0; i < room && first + i < NPF_COUNT(offered); i++)
		linktypes[i] = offered[first + i];
	return (int)(NPF_COUNT(offered) - first);
}
