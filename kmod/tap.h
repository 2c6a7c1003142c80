/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * A tap hooks into some interfaces of one network namespace, beside any packet sockets.
 *
 * The RTNL guards its hooks and its state, and these calls take it. Once a tap has ended, by
 * npf_tap_stop() or because an interface has gone down or away, it holds no interface and
 * `receive` is not running.
 */
#ifndef NPF_KMOD_TAP_H
#define NPF_KMOD_TAP_H

#include "kmod/packet.h"
#include "kmod/uapi.h"

#include <linux/netdevice.h>

struct npf_tap {
	/* Its owner sets these, and zeroes the rest, before npf_tap_init(). */
	struct net *net;
	u32 flags; /* of struct npf_kmod_setup */
	u32 linktype, snaplen;
	/* On any CPU, under RCU and with bottom halves off. */
	void (*receive)(struct npf_tap *tap, const struct npf_packet *packet);
	/* Unless NULL, told of each change of `status`, under the RTNL. */
	void (*ended)(struct npf_tap *tap);

	int status; /* 0, and once it has ended -ESHUTDOWN, -ENETDOWN or -ENODEV */
	bool started;
	u32 count;
	u32 ifindexes[NPF_KMOD_INTERFACES_MAX]; /* as attached; they stay after the end */
	struct list_head hooks, link;
	u8 *__percpu *scratch; /* from the start */
};

/* Takes a reference to `net`. */
void npf_tap_init(struct npf_tap *tap);
void npf_tap_destroy(struct npf_tap *tap);

/* Before the start. An index of 0 stands for all interfaces. The caller has checked the right. */
int npf_tap_attach(struct npf_tap *tap, u32 ifindex);
/* One caller at a time. */
int npf_tap_start(struct npf_tap *tap);
void npf_tap_stop(struct npf_tap *tap);

/*
 * With bottom halves off: the first `size` bytes of the packet, at most `caplen`, in one piece.
 * They are copied only if need be, to a buffer that lasts until the next call on this CPU.
 */
static inline const u8 *npf_tap_bytes(struct npf_tap *tap, const struct npf_packet *packet,
				      u32 size)
{
	const u8 *direct = npf_packet_direct(packet, size);
	u8 *scratch;

	if (likely(direct))
		return direct;
	scratch = *this_cpu_ptr(tap->scratch);
	npf_packet_copy(packet, scratch, size);
	return scratch;
}

int npf_taps_init(void);
void npf_taps_exit(void);

#endif
