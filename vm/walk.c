// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Header lengths are trusted, as libpcap trusts them, so a bare packet gets libpcap's verdict. */
#include "vm/walk_cursor.h"

enum {
	PROTO_HOP_BY_HOP = 0,
	PROTO_IP = 4,
	PROTO_TCP = 6,
	PROTO_UDP = 17,
	PROTO_IP6 = 41,
	PROTO_ROUTING = 43,
	PROTO_FRAGMENT = 44,
	PROTO_GRE = 47,
	PROTO_AH = 51,
	PROTO_OPTIONS = 60,
	PROTO_SCTP = 132,
};

/* Copy two addresses or ports, of which `first` and the bit above it tell. */
NPF_INLINE void note_ends(struct walk *w, u8 *to, u32 size, u32 src, u32 dst, u32 first)
{
	bool both = has(w, dst + size);

	if (!has(w, src + size))
		return;
	memcpy(to, here(w) + src, size);
	memcpy(to + size, here(w) + (both ? dst : src), size);
	w->found |= both ? 3 * first : first;
}

/* Step over a header of `size` bytes whose last two are an EtherType or a length. */
NPF_INLINE u32 type_after(struct walk *w, u32 size)
{
	u32 type;

	if (!has(w, size))
		return NEXT_NONE;
	type = get(w, size - 2, 2);
	w->at += size;
	return type > TYPE_LENGTH_MAX ? type : NEXT_LLC;
}

NPF_INLINE u32 ethernet(struct walk *w)
{
	mark(w, &w->headers->link);
	w->found &= ~NPF_FOUND_MACS;
	if (has(w, 12)) {
		memcpy(w->headers->macs[0], here(w) + 6, 6);
		memcpy(w->headers->macs[1], here(w), 6);
		w->found |= NPF_FOUND_MACS;
	}
	return type_after(w, 14);
}

static u32 vlan(struct walk *w)
{
	w->found |= NPF_FOUND_VLAN;
	if (has(w, 2) && w->vlans < NPF_WALK_TAGS)
		put(w->headers->vlans[w->vlans++], 2, NPF_PRESENT(2) | (get(w, 0, 2) & 0xfff));
	return type_after(w, 4);
}

NPF_INLINE u32 ip_version(const struct walk *w)
{
	u32 version = has(w, 1) ? get(w, 0, 1) >> 4 : 0;

	return version == 4 ? TYPE_IP : version == 6 ? TYPE_IP6 : NEXT_NONE;
}

static u32 mpls(struct walk *w)
{
	u32 entry;

	w->found |= NPF_FOUND_MPLS;
	if (!has(w, 4))
		return NEXT_NONE;
	entry = get(w, 0, 4);
	w->at += 4;
	if (w->labels < NPF_WALK_TAGS)
		put(w->headers->labels[w->labels++], 4, NPF_PRESENT(4) | entry >> 12);
	if (!(entry & 0x100))
		return TYPE_MPLS;
	/* Nothing names the payload. A pseudowire's control word starts with four zero bits. */
	if (!has(w, 4) || get(w, 0, 1) >> 4)
		return ip_version(w);
	w->at += 4;
	return TYPE_ETHERNET;
}

static u32 ppp(struct walk *w)
{
	u32 protocol, size;

	if (has(w, 2) && get(w, 0, 2) == 0xff03)
		w->at += 2;
	/* A protocol whose first byte is odd has been compressed to that byte. */
	size = has(w, 1) && get(w, 0, 1) & 1 ? 1 : 2;
	protocol = has(w, size) ? get(w, 0, size) : 0;
	w->at += size;
	w->found |= NPF_FOUND_PPP;
	if (protocol == NPF_PPP_IP || protocol == NPF_PPP_IP6)
		return protocol == NPF_PPP_IP ? TYPE_IP : TYPE_IP6;
	if (protocol == 0x281 || protocol == 0x283)
		return TYPE_MPLS;
	if (protocol)
		put(w->headers->type, 2, protocol);
	return NEXT_NONE;
}

static u32 pppoe(struct walk *w)
{
	w->found |= NPF_FOUND_PPPOE;
	if (has(w, 4))
		put(w->headers->pppoe, 4, NPF_PRESENT(4) | get(w, 2, 2));
	w->at += 6;
	return NEXT_PPP;
}

static u32 llc(struct walk *w)
{
	/* SNAP carries an EtherType for the organisations 0, 0xf8 (802.1H) and Apple. */
	u32 organisation = has(w, 8) && get(w, 0, 4) >> 8 == 0xaaaa03 ? get(w, 2, 4) & 0xffffff : 1;
	u32 sap;

	if (has(w, 3) && get(w, 0, 2) != 0xffff) { /* NetWare's raw 802.3 has no LLC header */
		w->found |= NPF_FOUND_LLC;
		w->headers->control = get(w, 2, 1);
	}
	if (!organisation || organisation == 0xf8 || organisation == 0x080007)
		return type_after(w, 8);
	if (!has(w, 1))
		return NEXT_NONE;
	sap = get(w, 0, 1);
	w->at += 3;
	return sap;
}

static bool is_carried(u32 type)
{
	return type == TYPE_ETHERNET || type == TYPE_IP || type == TYPE_IP6 || type == TYPE_MPLS ||
	       type == TYPE_MPLS_MULTICAST;
}

/* If the walk can go into a tunnel whose header has `size` bytes, note it, and go in if wanted. */
static u32 enter(struct walk *w, u32 kind, u32 size, u32 type)
{
	if (!has(w, size) || !is_carried(type))
		return NEXT_NONE;
	w->found |= kind;
	if (!w->tunnels)
		return NEXT_NONE;
	w->at += size;
	w->found &= ~NPF_FOUND_INNERMOST;
	put(w->headers->tunnel, 4, w->tunnel);
	put(w->headers->type, 2, NPF_TYPE_UNKNOWN);
	put(w->headers->protocol, 2, 0);
	w->headers->network = w->headers->transport = (struct npf_layer){ 0 };
	return type;
}

static u32 udp_tunnel(struct walk *w)
{
	u32 port = has(w, 16) ? get(w, 2, 2) : 0;

	if (unlikely(port == NPF_PORT_VXLAN) && get(w, 8, 1) & 0x08) {
		w->tunnel = get(w, 12, 4) >> 8;
		put(w->headers->vxlan, 4, NPF_PRESENT(4) | w->tunnel);
		return enter(w, NPF_FOUND_VXLAN, 16, TYPE_ETHERNET);
	}
	if (unlikely(port == NPF_PORT_GENEVE) && !(get(w, 8, 1) >> 6)) {
		w->tunnel = get(w, 12, 4) >> 8;
		put(w->headers->geneve, 4, NPF_PRESENT(4) | w->tunnel);
		w->found |= NPF_FOUND_GENEVE; /* whatever it carries, as for libpcap */
		return enter(w, NPF_FOUND_GENEVE, 16 + 4 * get(w, 8, 1), get(w, 10, 2));
	}
	return NEXT_NONE;
}

static u32 gre(struct walk *w)
{
	u32 flags, type, size;

	/* Only version 0, without the source route that RFC 2784 withdrew. */
	if (!has(w, 4) || get(w, 0, 2) & 0x4007)
		return NEXT_NONE;
	flags = get(w, 0, 1);
	type = get(w, 2, 2);
	size = 4 + (flags >> 5 & 4) + (flags >> 3 & 4) + (flags >> 2 & 4);
	if (flags & 0x20 && has(w, size))
		w->tunnel = get(w, 4 + (flags >> 5 & 4), 4);
	if ((type == TYPE_ERSPAN3 || (type == TYPE_ERSPAN && flags & 0x10)) && has(w, size + 4))
		w->tunnel = get(w, size + 2, 2) & 0x3ff;
	if (type == TYPE_ERSPAN) /* Type II has a sequence number and a header, type I neither. */
		return enter(w, NPF_FOUND_GRE, size + (flags & 0x10 ? 8 : 0), TYPE_ETHERNET);
	if (type != TYPE_ERSPAN3 || !has(w, size + 12))
		return enter(w, NPF_FOUND_GRE, size, type);
	/* Type III's last 16 bits give the frame's type, and announce a further header. */
	flags = get(w, size + 10, 2);
	size += flags & 1 ? 20 : 12;
	if ((flags >> 10 & 31) != 2)
		return enter(w, NPF_FOUND_GRE, size, flags >> 10 & 31 ? NEXT_NONE : TYPE_ETHERNET);
	return enter(w, NPF_FOUND_GRE, size, TYPE_IP) == NEXT_NONE ? NEXT_NONE : NEXT_IP;
}

u32 npf_walk_extension(u32 protocol)
{
	static const u16 bits[] = {
		[PROTO_HOP_BY_HOP] = NPF_FOUND_HOP_BY_HOP, [PROTO_ROUTING] = NPF_FOUND_ROUTING,
		[PROTO_FRAGMENT] = NPF_FOUND_FRAGMENT,	   [PROTO_AH] = NPF_FOUND_AH,
		[PROTO_OPTIONS] = NPF_FOUND_OPTIONS,
	};

	return protocol < NPF_COUNT(bits) ? bits[protocol] : 0;
}

static u32 stop_at_piece(struct walk *w)
{
	w->found |= NPF_FOUND_PIECE;
	mark(w, &w->headers->transport);
	return NEXT_NONE;
}

/* Step over extensions, of which IPv4 has only AH. False if the header after them is not here. */
static bool extensions(struct walk *w, u32 *protocol, bool ip6)
{
	for (u64 naming = w->at - 40 + 6;
	     npf_walk_extension(*protocol) && (ip6 || *protocol == PROTO_AH);) {
		u32 kind = *protocol;

		w->found |= npf_walk_extension(kind);
		if (!has(w, 1) || ++w->steps >= NPF_WALK_HEADERS)
			return false;
		*protocol = get(w, 0, 1);
		if (kind == PROTO_FRAGMENT && !w->fragments && has(w, 4) && get(w, 2, 2) & 0xfff9) {
			put(w->headers->naming, 4, naming);
			w->at += 8;
			stop_at_piece(w);
			return false;
		}
		naming = w->at;
		if (!has(w, 4) || (kind == PROTO_FRAGMENT && get(w, 2, 2) >> 3))
			return false;
		if (kind == PROTO_FRAGMENT)
			w->at += 8;
		else
			w->at += kind == PROTO_AH ? 4 * (get(w, 1, 1) + 2) : 8 * (get(w, 1, 1) + 1);
	}
	return true;
}

NPF_INLINE u32 transport(struct walk *w, u32 protocol, bool here, bool ip6)
{
	if (unlikely(npf_walk_extension(protocol)) && here) {
		u32 next = protocol;

		here = extensions(w, &next, ip6);
		protocol = next;
	}
	put(w->headers->protocol, 2, NPF_PRESENT(2) | protocol);
	if (!here)
		return NEXT_NONE;
	mark(w, &w->headers->transport);
	if (likely((protocol == PROTO_TCP) | (protocol == PROTO_UDP) | (protocol == PROTO_SCTP))) {
		note_ends(w, (u8 *)w->headers->ports, 2, 0, 2, NPF_FOUND_SRC_PORT);
		return protocol == PROTO_UDP ? udp_tunnel(w) : NEXT_NONE;
	}
	if (protocol == PROTO_IP || protocol == PROTO_IP6)
		return enter(w, NPF_FOUND_IP_IN_IP, 0, protocol == PROTO_IP ? TYPE_IP : TYPE_IP6);
	return protocol == PROTO_GRE ? gre(w) : NEXT_NONE;
}

NPF_INLINE u32 network(struct walk *w, u32 type)
{
	u32 protocol, fragment;

	put(w->headers->type, 2, type);
	mark(w, &w->headers->network);
	if (type == TYPE_IP && has(w, 10)) {
		note_ends(w, (u8 *)w->headers->ip4, 4, 12, 16, NPF_FOUND_SRC4);
		protocol = get(w, 9, 1);
		fragment = get(w, 6, 2) & 0x3fff;
		w->at += 4ull * (get(w, 0, 1) & 15);
		if (unlikely(fragment) && !w->fragments)
			return stop_at_piece(w);
		return transport(w, protocol, !(fragment & 0x1fff), false);
	}
	if (type == TYPE_IP6 && has(w, 7)) {
		note_ends(w, (u8 *)w->headers->ip6, 16, 8, 24, NPF_FOUND_SRC6);
		protocol = get(w, 6, 1);
		w->at += 40;
		return transport(w, protocol, true, true);
	}
	if (type == TYPE_ARP || type == TYPE_RARP)
		note_ends(w, (u8 *)w->headers->ip4, 4, 14, 24, NPF_FOUND_SRC4);
	return NEXT_NONE;
}

NPF_INLINE u32 step(struct walk *w, u32 next)
{
	if (likely(next == TYPE_IP || next == TYPE_IP6))
		return network(w, next);
	switch (next) {
	case TYPE_ETHERNET:
		return ethernet(w);
	case TYPE_VLAN:
	case TYPE_QINQ:
	case TYPE_OLD_QINQ:
		return vlan(w);
	case TYPE_MPLS:
	case TYPE_MPLS_MULTICAST:
		return mpls(w);
	case TYPE_PPPOE:
		return pppoe(w);
	case NEXT_IP:
		return ip_version(w);
	case NEXT_PPP:
		return ppp(w);
	case NEXT_LLC:
		return llc(w);
	default:
		return network(w, next);
	}
}

/* GCC would clear it all with `rep stos`, which takes longer than the walk. */
NPF_INLINE void clear(struct npf_headers *headers)
{
	enum {
		PIECE = 32
	};

#pragma GCC unroll 8
	for (size_t at = 0; at < sizeof(*headers); at += PIECE)
		memset((u8 *)headers + at, 0,
		       sizeof(*headers) - at < PIECE ? sizeof(*headers) - at : PIECE);
}

void npf_walk(const u8 *data, u32 caplen, u32 link, struct npf_headers *headers)
{
	struct walk w = { data,
			  0,
			  caplen,
			  .tunnels = !(link & NPF_WALK_NO_TUNNELS),
			  .fragments = !(link & NPF_WALK_NO_FRAGMENTS),
			  .headers = headers };
	u32 linktype = link & ~(NPF_WALK_NO_TUNNELS | NPF_WALK_NO_FRAGMENTS), next = TYPE_ETHERNET;

	clear(headers);
	put(headers->type, 2, NPF_TYPE_UNKNOWN);
	mark(&w, &headers->packet);
	if (linktype != NPF_WALK_ETHERNET) {
		mark(&w, &headers->link);
		next = npf_walk_link(&w, linktype);
	}
	for (; next != NEXT_NONE && w.steps < NPF_WALK_HEADERS; w.steps++)
		next = step(&w, next);
	put(headers->found, 4, w.found);
}
