// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Background TCP in small frames. Even with sendmmsg(), sending a frame costs the kernel more
 * than receiving it. So a run of segments is sent as one, and the kernel cuts it up before the
 * wire.
 */
#include "bench/dynamic/dynamic.h"

#include <ifaddrs.h>
#include <linux/ethtool.h>
#include <linux/if_link.h>
#include <linux/if_packet.h>
#include <linux/sockios.h>
#include <linux/virtio_net.h>
#include <net/if.h>
#include <string.h>
#include <sys/ioctl.h>

#define TCP_AT 34
#define CHECKSUM_IN_TCP 16

void noise_open(struct sender *sender)
{
	struct ethtool_value no_tso = { ETHTOOL_STSO, 0 };
	struct ifreq request = { .ifr_name = SEND_ON, .ifr_data = (void *)&no_tso };
	int on = 1;

	sender_open(sender, SEND_ON, 0);
	if (ioctl(sender->fd, SIOCETHTOOL, &request) ||
	    setsockopt(sender->fd, SOL_PACKET, PACKET_VNET_HDR, &on, sizeof(on)))
		err(1, "cannot have the kernel cut segments");
}

void noise_send(const struct sender *sender, const uint8_t *frame, uint32_t size)
{
	struct virtio_net_hdr cut = {
		.flags = VIRTIO_NET_HDR_F_NEEDS_CSUM,
		.gso_type = size > HEADERS + NOISE_SEGMENT ? VIRTIO_NET_HDR_GSO_TCPV4 : 0,
		.hdr_len = size,
		.gso_size = NOISE_SEGMENT,
		.csum_start = TCP_AT,
		.csum_offset = CHECKSUM_IN_TCP,
	};
	struct iovec pieces[] = { { &cut, sizeof(cut) }, { (void *)frame, size } };

	if (sendmsg(sender->fd, &(struct msghdr){ .msg_iov = pieces, .msg_iovlen = 2 }, 0) < 0)
		err(1, "cannot send");
}

uint32_t count_arrivals(void)
{
	struct ifaddrs *list;
	uint32_t count = 0;

	if (getifaddrs(&list))
		err(1, "cannot list the interfaces");
	for (const struct ifaddrs *entry = list; entry; entry = entry->ifa_next) {
		if (entry->ifa_data && !strcmp(entry->ifa_name, CAPTURE_ON))
			count = ((const struct rtnl_link_stats *)entry->ifa_data)->rx_packets;
	}
	freeifaddrs(list);
	return count;
}
