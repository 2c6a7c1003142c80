// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "stream/packet/datagram.h"

#define TYPE_IP 0x0800
#define TYPE_IP6 0x86dd
#define GOLDEN 0x9e3779b97f4a7c15ull
/* Keeps a segment's length far below the window of sequence numbers. */
#define LENGTH_MAX (1u << 25)

void npf_dissector_init(struct npf_dissector *dissector)
{
	for (size_t i = 0; i < NPF_COUNT(dissector->secret); i++)
		dissector->secret[i] = npf_random();
}

NPF_INLINE u64 pair(const u64 *secret, u64 word)
{
	return (secret[0] + (u32)word) * (secret[1] + (word >> 32));
}

u32 npf_shard_of(const struct npf_tuple *tuple, u32 count)
{
	u64 sum = 0;

	for (u32 i = 0; i < 4; i++) {
		sum = (sum + tuple->addresses[i / 2][i % 2]) * GOLDEN;
		sum ^= sum >> 32;
	}
	return (sum * GOLDEN >> 32) * count >> 32;
}

NPF_INLINE u64 word_at(const u8 *at, size_t size)
{
	u64 word = 0;

	memcpy(&word, at, size);
	return word;
}

/*
 * The hash is pair-multiply-shift, which is universal, and a round that breaks up runs of near
 * tuples. It works on values, since a wide load of fields that were just stored would wait for
 * them.
 */
NPF_INLINE u32 hash(const u64 *secret, const u64 *first, const u64 *second, bool ip6, u64 rest,
		    u64 realm)
{
	u64 sum = secret[12] + pair(secret, first[0]) + pair(secret + 2, second[0]) +
		  pair(secret + 4, rest) + pair(secret + 6, realm);

	if (ip6)
		sum += pair(secret + 8, first[1]) + pair(secret + 10, second[1]);
	return (sum ^ sum >> 32) * GOLDEN >> 32;
}

u32 npf_tuple_hash(const struct npf_dissector *dissector, const struct npf_tuple *tuple)
{
	return hash(dissector->secret, tuple->addresses[0], tuple->addresses[1],
		    tuple->version == 6,
		    (u32)tuple->ports[0] << 16 | tuple->ports[1] | (u64)tuple->protocol << 32,
		    tuple->realm);
}

NPF_INLINE void set_tuple(const struct npf_dissector *dissector, struct npf_datagram *d, bool ip6,
			  u32 protocol, u32 ports, u64 realm)
{
	const u8 *ip = d->frame.data + d->network;
	u64 src = ip6 ? word_at(ip + 8, 8) : word_at(ip + 12, 4);
	u64 dst = ip6 ? word_at(ip + 24, 8) : word_at(ip + 16, 4);
	u64 src_low = ip6 ? word_at(ip + 16, 8) : 0, dst_low = ip6 ? word_at(ip + 32, 8) : 0;
	bool side = src != dst ? src > dst : src_low > dst_low;
	u64 swap, high, low;

	if (unlikely(src == dst && src_low == dst_low))
		side = ports >> 16 > (ports & 0xffff);
	/* Either side is as likely, so there must be no branch on it. */
	swap = -(u64)side;
	high = (src ^ dst) & swap;
	low = (src_low ^ dst_low) & swap;
	ports ^= (ports ^ (ports << 16 | ports >> 16)) & swap;
	d->side = side;
	d->tuple.addresses[0][0] = src ^ high;
	d->tuple.addresses[0][1] = src_low ^ low;
	d->tuple.addresses[1][0] = dst ^ high;
	d->tuple.addresses[1][1] = dst_low ^ low;
	d->tuple.ports[0] = ports >> 16;
	d->tuple.ports[1] = ports;
	d->tuple.version = ip6 ? 6 : 4;
	d->tuple.protocol = protocol;
	d->tuple.sender = 0;
	d->tuple.realm = realm;
	d->hash =
		hash(dissector->secret, (u64[]){ src ^ high, src_low ^ low },
		     (u64[]){ dst ^ high, dst_low ^ low }, ip6, ports | (u64)protocol << 32, realm);
}

/* Find the datagram's end, before any padding. Segmentation offload leaves its length 0. */
NPF_INLINE bool measure(struct npf_datagram *d, bool ip6)
{
	const struct npf_captured *frame = &d->frame;
	u32 stated = npf_load(frame->data + d->network + (ip6 ? 4 : 2), 2);
	u32 whole = frame->len > frame->caplen ? frame->len : frame->caplen;

	d->end = likely(stated) ? d->network + stated + (ip6 ? 40 : 0) : whole;
	/* With no next header, IPv6 truly has no payload. */
	if (unlikely(!stated) && ip6 && frame->data[d->network + 6] == 59)
		d->end = d->network + 40;
	d->ip_bytes = d->end - d->network;
	return d->end >= d->transport && d->end <= LENGTH_MAX;
}

NPF_INLINE bool read_transport(struct npf_datagram *d, u32 protocol)
{
	const u8 *header = d->frame.data + d->transport;
	u32 have = npf_captured_from(d, d->transport), length;

	d->tcp_flags = 0;
	d->payload = d->transport;
	if (likely(protocol == NPF_IP_TCP)) {
		/* A snap length of 68 leaves IPv6 just this much: up to the flags. */
		if (unlikely(have < 14))
			return false;
		d->seq = npf_load(header + 4, 4);
		d->ack = npf_load(header + 8, 4);
		d->tcp_flags = header[13];
		d->payload += 4 * (header[12] >> 4);
		return header[12] >> 4 >= 5 && d->payload <= d->end;
	}
	if (protocol != NPF_IP_UDP)
		return true;
	if (have < 8)
		return false;
	d->payload += 8;
	length = npf_load(header + 4, 2);
	if (length >= 8 && length < d->end - d->transport)
		d->end = d->transport + length;
	return true;
}

static u64 realm_of(const struct npf_dissector *dissector, const struct npf_headers *headers)
{
	struct npf_tuple tuple = { 0 };
	u32 count = 0;

	/* A tag with the id 0 carries only a priority. */
	for (u32 i = 0; i < NPF_WALK_TAGS && count < 2 && !dissector->no_vlans; i++) {
		tuple.vlans[count] = npf_load(headers->vlans[i], 2) & 0xfff;
		count += !!tuple.vlans[count];
	}
	tuple.tunnel = dissector->no_tunnel_ids ? 0 : npf_load(headers->tunnel, 4);
	return tuple.realm;
}

/* The id takes the place of the ports. IPv6 leaves the protocol out of a fragment's identity. */
static u32 read_fragment(const struct npf_dissector *dissector, struct npf_datagram *d, bool ip6,
			 const struct npf_headers *headers, struct npf_fragment *fragment)
{
	const u8 *ip = d->frame.data + d->network, *payload = d->frame.data + d->transport;
	u32 field = npf_load(ip6 ? payload - 6 : ip + 6, 2);

	fragment->offset = ip6 ? field & 0xfff8 : (field & 0x1fff) * 8;
	fragment->more = field & (ip6 ? 1 : 0x2000);
	fragment->naming = npf_load(headers->naming, 4);
	set_tuple(dissector, d, ip6, ip6 ? 0 : ip[9],
		  ip6 ? npf_load(payload - 4, 4) : npf_load(ip + 4, 2),
		  realm_of(dissector, headers));
	d->tuple.sender = d->side;
	return NPF_FATE_FRAGMENT;
}

static u32 walk_all(const struct npf_dissector *dissector, struct npf_datagram *d,
		    struct npf_fragment *fragment)
{
	u32 linktype = d->frame.linktype & 0xffff, found, type, protocol;
	struct npf_headers headers;
	const u8 *ip;
	bool ip6;

	if (!npf_walk_knows(linktype))
		return NPF_FATE_NOT_IP;
	npf_walk(d->frame.data, d->frame.caplen,
		 linktype | NPF_WALK_NO_FRAGMENTS |
			 (dissector->no_tunnels ? NPF_WALK_NO_TUNNELS : 0),
		 &headers);
	found = npf_load(headers.found, 4);
	type = npf_load(headers.type, 2);
	ip6 = type == TYPE_IP6;
	if (type == NPF_TYPE_UNKNOWN && npf_load(headers.link.left, 4) < 14)
		return NPF_FATE_MALFORMED;
	if (type != TYPE_IP && !ip6)
		return NPF_FATE_NOT_IP;

	d->macs = found & NPF_FOUND_MACS ? npf_load(headers.link.offset, 4) + 1 : 0;
	d->network = npf_load(headers.network.offset, 4);
	d->transport = npf_load(headers.transport.offset, 4);
	if (d->transport < d->network + (ip6 ? 40 : 20) || d->transport > d->frame.caplen)
		return NPF_FATE_MALFORMED;
	ip = d->frame.data + d->network;
	if (ip[0] >> 4 != (ip6 ? 6 : 4) || (!ip6 && (ip[0] & 15) < 5) || !measure(d, ip6))
		return NPF_FATE_MALFORMED;
	if (found & NPF_FOUND_PIECE)
		return read_fragment(dissector, d, ip6, &headers, fragment);
	protocol = headers.protocol[1];
	if (!read_transport(d, protocol))
		return NPF_FATE_MALFORMED;
	set_tuple(dissector, d, ip6, protocol,
		  found & NPF_FOUND_DST_PORT ? npf_load((const u8 *)headers.ports, 4) : 0,
		  realm_of(dissector, &headers));
	return NPF_FATE_DELIVERED;
}

NPF_INLINE u32 read_plain(const struct npf_dissector *dissector, struct npf_datagram *d, bool ip6,
			  u32 protocol)
{
	d->macs = 1;
	d->network = 14;
	d->transport = 14 + (ip6 ? 40 : 20);
	if (unlikely(!measure(d, ip6) || !read_transport(d, protocol)))
		return NPF_FATE_MALFORMED;
	set_tuple(dissector, d, ip6, protocol, npf_load(d->frame.data + d->transport, 4), 0);
	return NPF_FATE_DELIVERED;
}

void npf_dissect(const struct npf_dissector *dissector, struct npf_datagram *d,
		 struct npf_fragment *fragment)
{
	u32 protocol = 0, transport = 0;

	if (likely(d->frame.linktype == 1))
		transport = npf_walk_plain(d->frame.data, d->frame.caplen, &protocol);
	if (likely(transport == 14 + 20))
		d->fate = read_plain(dissector, d, false, protocol);
	else if (transport)
		d->fate = read_plain(dissector, d, true, protocol);
	else
		d->fate = walk_all(dissector, d, fragment);
}

static void swap_halves(u8 *at, u32 half)
{
	u8 first[16];

	memcpy(first, at, half);
	memcpy(at, at + half, half);
	memcpy(at + half, first, half);
}

void npf_swap_ends(const struct npf_datagram *d, u8 *copy)
{
	if (d->macs)
		swap_halves(copy + d->macs - 1, 6);
	if (d->tuple.version == 6)
		swap_halves(copy + d->network + 8, 16);
	else
		swap_halves(copy + d->network + 12, 4);
	if (d->tuple.ports[0] != d->tuple.ports[1])
		swap_halves(copy + d->transport, 2);
}
