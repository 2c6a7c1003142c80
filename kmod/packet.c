// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "kmod/packet.h"

#include "kmod/compat.h"
#include "kmod/uapi.h"

#include <linux/if_arp.h>
#include <linux/if_vlan.h>
#include <net/dst.h>

struct sll {
	__be16 type, hardware, address_size;
	u8 address[8];
	__be16 protocol;
};

struct sll2 {
	__be16 protocol, reserved;
	__be32 ifindex;
	__be16 hardware;
	u8 type, address_size;
	u8 address[8];
};

static void append(struct npf_packet *packet, const void *bytes, u32 size)
{
	memcpy(packet->prefix + packet->prefix_size, bytes, size);
	packet->prefix_size += size;
}

static void append_words(struct npf_packet *packet, __be16 first, __be16 second)
{
	append(packet, (__be16[]){ first, second }, 2 * sizeof(__be16));
}

/* Of a packet on its way out, whose network header may be said to start behind its tags. */
static int header_size(const struct sk_buff *skb)
{
	if (skb->dev->type == ARPHRD_ETHER && eth_type_vlan(skb->protocol))
		return ETH_HLEN;
	return skb_network_offset(skb);
}

static void cook(struct npf_packet *packet, u32 linktype)
{
	const struct sk_buff *skb = packet->skb;
	__be16 protocol = skb_vlan_tag_present(skb) ? skb->vlan_proto : skb->protocol;
	u8 address[MAX_ADDR_LEN] = { 0 };
	u8 size = dev_parse_header(skb, address);

	if (dev_has_header(skb->dev) && skb->pkt_type == PACKET_OUTGOING)
		packet->offset = clamp_t(int, header_size(skb), 0, skb->len);
	if (linktype == NPF_KMOD_LINK_SLL) {
		struct sll header = { .type = htons(skb->pkt_type),
				      .hardware = htons(skb->dev->type),
				      .address_size = htons(size),
				      .protocol = protocol };

		memcpy(header.address, address, sizeof(header.address));
		append(packet, &header, sizeof(header));
	} else {
		struct sll2 header = { .protocol = protocol,
				       .ifindex = htonl(skb->dev->ifindex),
				       .hardware = htons(skb->dev->type),
				       .type = skb->pkt_type,
				       .address_size = size };

		memcpy(header.address, address, sizeof(header.address));
		append(packet, &header, sizeof(header));
	}
	if (skb_vlan_tag_present(skb))
		append_words(packet, htons(skb_vlan_tag_get(skb)), skb->protocol);
}

/* A received skb starts past its link header, which is still there. */
static void uncover(struct npf_packet *packet)
{
	const struct sk_buff *skb = packet->skb;
	u8 addresses[2 * ETH_ALEN];

	if (dev_has_header(skb->dev) && skb_mac_header_was_set(skb))
		packet->offset = min_t(int, skb_mac_header(skb) - skb->data, 0);
	if (likely(!skb_vlan_tag_present(skb)) ||
	    (skb->dev->type != ARPHRD_ETHER && skb->dev->type != ARPHRD_LOOPBACK) ||
	    skb_copy_bits(skb, packet->offset, addresses, sizeof(addresses)))
		return;
	packet->offset += sizeof(addresses);
	append(packet, addresses, sizeof(addresses));
	append_words(packet, skb->vlan_proto, htons(skb_vlan_tag_get(skb)));
}

void npf_packet_init(struct npf_packet *packet, const struct sk_buff *skb, u32 linktype,
		     u32 snaplen)
{
	int readable = skb_frags_readable(skb) ? skb->len : skb_headlen(skb);

	BUILD_BUG_ON(sizeof(struct sll2) + VLAN_HLEN > sizeof(packet->prefix));
	packet->skb = skb;
	packet->offset = 0;
	packet->prefix_size = 0;
	if (linktype == NPF_KMOD_LINK_SLL || linktype == NPF_KMOD_LINK_SLL2)
		cook(packet, linktype);
	else
		uncover(packet);
	packet->len = packet->prefix_size + skb->len - packet->offset;
	packet->caplen = min(snaplen, packet->prefix_size + max(readable - packet->offset, 0));
}

/* The clone holds the bytes, and nothing that would keep an interface or a connection alive. */
bool npf_packet_keep(struct npf_packet *packet)
{
	struct sk_buff *clone = skb_clone((struct sk_buff *)packet->skb, GFP_ATOMIC | __GFP_NOWARN);

	if (!clone)
		return false;
	clone->dev = NULL;
	skb_dst_drop(clone);
	nf_reset_ct(clone);
	skb_ext_reset(clone);
	packet->skb = clone;
	return true;
}

void npf_packet_release(const struct npf_packet *packet)
{
	consume_skb((struct sk_buff *)packet->skb);
}

void npf_packet_copy(const struct npf_packet *packet, u8 *to, u32 size)
{
	u32 made = min(size, packet->prefix_size);

	if (made)
		memcpy(to, packet->prefix, made);
	if (size > made && skb_copy_bits(packet->skb, packet->offset, to + made, size - made))
		memset(to + made, 0, size - made);
}
