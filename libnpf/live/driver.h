/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What a driver says of its interface. */
#ifndef NPF_LIBNPF_LIVE_DRIVER_H
#define NPF_LIBNPF_LIVE_DRIVER_H

#include "vm/port.h"

/* Beyond the MTU: an Ethernet header and two VLAN tags. */
#define NPF_FRAME_HEADERS 22

/* What the driver does not tell is 0. */
struct npf_driver_facts {
	u32 mtu;
	u32 rx_channels, tx_channels;
	bool strips_tags;
};

struct npf_driver_facts npf_driver_ask(const char *name);

#endif
