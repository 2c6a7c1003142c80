/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The header walk's place in a packet. Only its own two files include this. */
#ifndef NPF_VM_WALK_CURSOR_H
#define NPF_VM_WALK_CURSOR_H

#include "vm/walk.h"

/* What comes next: an EtherType, or one of these. */
enum {
	NEXT_NONE = 1 << 16,
	NEXT_IP, /* of either version */
	NEXT_PPP,
	NEXT_LLC,
	TYPE_LENGTH_MAX = 1500,
	TYPE_IP = 0x0800,
	TYPE_ARP = 0x0806,
	TYPE_ERSPAN3 = 0x22eb,
	TYPE_ETHERNET = 0x6558,
	TYPE_RARP = 0x8035,
	TYPE_VLAN = 0x8100,
	TYPE_IPX = 0x8137,
	TYPE_IP6 = 0x86dd,
	TYPE_MPLS = 0x8847,
	TYPE_MPLS_MULTICAST = 0x8848,
	TYPE_PPPOE = 0x8864,
	TYPE_QINQ = 0x88a8,
	TYPE_ERSPAN = 0x88be,
	TYPE_OLD_QINQ = 0x9100,
};

struct walk {
	const u8 *data;
	u64 at; /* may lie past `caplen` */
	u32 caplen;
	u32 found;
	u32 steps, vlans, labels;
	u32 tunnel; /* the id of the last tunnel seen that has one */
	bool tunnels, fragments;
	struct npf_headers *headers;
};

NPF_INLINE bool has(const struct walk *w, u32 bytes)
{
	return likely(w->at + bytes <= w->caplen);
}

/* For a header that has() has found. */
NPF_INLINE const u8 *here(const struct walk *w)
{
	return w->data + npf_nospec(w->at, w->at, w->caplen);
}

NPF_INLINE u32 get(const struct walk *w, u32 offset, u32 width)
{
	return npf_load(here(w) + offset, width);
}

NPF_INLINE void put(u8 *to, u32 width, u32 value)
{
	const u8 bytes[] = { value >> 24, value >> 16, value >> 8, value };

	memcpy(to, bytes + sizeof(bytes) - width, width);
}

NPF_INLINE void mark(const struct walk *w, struct npf_layer *layer)
{
	put(layer->offset, 4, w->at);
	put(layer->left, 4, has(w, 0) ? w->caplen - w->at : 0);
}

/* Step over the header that a link type puts first, and say what comes next. */
u32 npf_walk_link(struct walk *w, u32 linktype);

#endif
