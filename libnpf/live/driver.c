// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "libnpf/live/driver.h"

#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

struct npf_driver_facts npf_driver_ask(const char *name)
{
	struct ethtool_channels channels = { .cmd = ETHTOOL_GCHANNELS };
	struct ethtool_value flags = { .cmd = ETHTOOL_GFLAGS };
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct npf_driver_facts nic = { 0 };
	struct ifreq request = { 0 };

	if (fd < 0)
		return nic;
	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", name);
	if (!ioctl(fd, SIOCGIFMTU, &request))
		nic.mtu = request.ifr_mtu;
	request.ifr_data = (char *)&channels;
	if (!ioctl(fd, SIOCETHTOOL, &request)) {
		nic.rx_channels = channels.rx_count + channels.combined_count;
		nic.tx_channels = channels.tx_count + channels.combined_count;
	}
	request.ifr_data = (char *)&flags;
	if (!ioctl(fd, SIOCETHTOOL, &request))
		nic.strips_tags = flags.data & ETH_FLAG_RXVLAN;
	close(fd);
	return nic;
}
