// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The header walk's findings, in their public form. */
#include "libnpf/abi.h"
#include "vm/walk.h"

#include <linux/if_ether.h>
#include <netinet/in.h>
#include <npf/fields.h>

static const u8 *start_of(const u8 *data, const struct npf_layer *layer)
{
	return npf_load(layer->left, 4) ? data + npf_load(layer->offset, 4) : NULL;
}

static void read_network(struct npf_fields *fields, u32 left, u32 found)
{
	const u8 *at = fields->network;

	if (fields->ethertype == ETH_P_IP && left >= 20 && at[0] >> 4 == 4) {
		fields->version = 4;
		fields->src = at + 12;
		fields->dst = at + 16;
		fields->fragment = !!(npf_load(at + 6, 2) & 0x3fff);
	} else if (fields->ethertype == ETH_P_IPV6 && left >= 40 && at[0] >> 4 == 6) {
		fields->version = 6;
		fields->src = at + 8;
		fields->dst = at + 24;
		fields->fragment = !!(found & NPF_FOUND_FRAGMENT);
	} else if (fields->ethertype == ETH_P_ARP && left >= 8 && left >= 16u + 2 * at[4] &&
		   npf_load(at + 2, 2) == ETH_P_IP && at[5] == 4) {
		fields->src = at + 8 + at[4];
		fields->dst = fields->src + 4 + at[4];
	}
}

static void read_transport(struct npf_fields *fields, const u8 *data,
			   const struct npf_headers *headers)
{
	fields->protocol = headers->protocol[1];
	/* The walk trusts a header length that is too small, as libpcap does. */
	if (fields->version == 4 && (fields->network[0] & 15) < 5)
		return;
	fields->transport = start_of(data, &headers->transport);
	if (npf_load(headers->found, 4) & NPF_FOUND_DST_PORT) {
		fields->has_ports = true;
		fields->sport = npf_load(headers->ports[0], 2);
		fields->dport = npf_load(headers->ports[1], 2);
	}
	if (fields->protocol == IPPROTO_TCP && npf_load(headers->transport.left, 4) > 13)
		fields->tcp_flags = data[npf_load(headers->transport.offset, 4) + 13];
}

int npf_packet_fields(const struct npf_packet *packet, uint32_t flags, struct npf_fields *fields)
{
	u32 link = packet->linktype & ~(u32)NPF_LINK_BIG_ENDIAN;
	struct npf_fields ours = { 0 };
	struct npf_headers headers;

	if (flags & ~(u32)NPF_FIELDS_NO_TUNNELS)
		return -EINVAL;
	if (!npf_walk_knows(link))
		return npf_abi_write(fields, &ours, sizeof(ours));
	npf_walk(packet->data, packet->caplen, link | (flags ? NPF_WALK_NO_TUNNELS : 0), &headers);
	ours.vlan = npf_load(headers.vlans[0], 2) & 0xfff;
	if (npf_load(headers.type, 2) != NPF_TYPE_UNKNOWN)
		ours.ethertype = npf_load(headers.type, 2);
	ours.network = start_of(packet->data, &headers.network);
	if (ours.network)
		read_network(&ours, npf_load(headers.network.left, 4), npf_load(headers.found, 4));
	if (ours.version)
		read_transport(&ours, packet->data, &headers);
	return npf_abi_write(fields, &ours, sizeof(ours));
}
