/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * A packet as a capture file would hold it: a prefix that the module makes up, which is a cooked
 * header or the addresses and the VLAN tag that the kernel took out, and then bytes of the skb.
 * The skb is shared with the stack, and is only read.
 */
#ifndef NPF_KMOD_PACKET_H
#define NPF_KMOD_PACKET_H

#include <linux/skbuff.h>

struct npf_packet {
	const struct sk_buff *skb;
	int offset; /* from skb->data to the byte after the prefix; may be negative */
	u32 caplen, len;
	u32 prefix_size;
	u8 prefix[24];
};

void npf_packet_init(struct npf_packet *packet, const struct sk_buff *skb, u32 linktype,
		     u32 snaplen);

/* Make the packet outlast its tap's `receive`, until it is released. False for want of memory. */
bool npf_packet_keep(struct npf_packet *packet);
void npf_packet_release(const struct npf_packet *packet);

/* Copy the first `size` bytes, at most `caplen`. */
void npf_packet_copy(const struct npf_packet *packet, u8 *to, u32 size);

/* The first `size` bytes, at most `caplen`, if they lie in one piece; or else NULL. */
static inline const u8 *npf_packet_direct(const struct npf_packet *packet, u32 size)
{
	if (packet->prefix_size || packet->offset + (int)size > (int)skb_headlen(packet->skb))
		return NULL;
	return packet->skb->data + packet->offset;
}

#endif
