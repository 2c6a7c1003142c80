// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Where the header walk starts on each link type. */
#include "vm/link_types.h"
#include "vm/walk_cursor.h"

enum {
	COOKED_NOVELL = 1,
	COOKED_LLC = 4,
	HDLC_ISO = 0xfefe,
	SAP_ISO = 0xfe,
	PRISM_SIZE = 144,
	NFLOG_PAYLOAD = 9,
};

static u32 get_little(const struct walk *w, u32 offset)
{
	return get(w, offset, 1) | get(w, offset + 1, 1) << 8;
}

/* Linux's numbers below the EtherTypes are no lengths: they stand for CAN, netlink and the like. */
static u32 cooked(struct walk *w, u32 offset, u32 size)
{
	u32 type = has(w, offset + 2) ? get(w, offset, 2) : 0;

	w->at += size;
	if (type > TYPE_LENGTH_MAX)
		return type;
	return type == COOKED_LLC ? NEXT_LLC : type == COOKED_NOVELL ? TYPE_IPX : NEXT_NONE;
}

static u32 sll(struct walk *w)
{
	return cooked(w, 14, 16);
}

static u32 sll2(struct walk *w)
{
	return cooked(w, 0, 20);
}

static u32 infiniband(struct walk *w)
{
	return cooked(w, 40, 44);
}

/* An address family in either byte order. Each system has its own number for IPv6. */
static u32 family(struct walk *w, u32 size)
{
	u32 number = has(w, 4) ? get(w, 0, 4) : 0;

	w->at += size;
	if (!(number << 8))
		number >>= 24;
	if (number == 10 || number == 24 || number == 28 || number == 30)
		return TYPE_IP6;
	return number == 2 ? TYPE_IP : NEXT_NONE;
}

static u32 loopback(struct walk *w)
{
	return family(w, 4);
}

static u32 enc(struct walk *w)
{
	return family(w, 12);
}

static u32 hdlc(struct walk *w)
{
	u32 type = has(w, 4) ? get(w, 2, 2) : 0;

	w->at += 4;
	if (type != HDLC_ISO)
		return type > TYPE_LENGTH_MAX ? type : NEXT_NONE;
	w->at++; /* Cisco pads with one byte. */
	return SAP_ISO;
}

/* Either kind of framing, of which Cisco's starts with its unicast or multicast address. */
static u32 serial(struct walk *w)
{
	return has(w, 1) && (get(w, 0, 1) & 0x7f) == 0x0f ? hdlc(w) : NEXT_PPP;
}

static u32 pflog(struct walk *w)
{
	if (!has(w, 1))
		return NEXT_NONE;
	w->at += (get(w, 0, 1) + 3) & ~3u;
	return NEXT_IP;
}

/* Attributes are in the capturing host's byte order, which the first one's small type shows. */
static u32 nflog(struct walk *w)
{
	bool little = has(w, 8) && get(w, 6, 1);

	w->at += 4;
	for (u32 i = 0; i < NPF_WALK_HEADERS && has(w, 4); i++) {
		u32 length = little ? get_little(w, 0) : get(w, 0, 2);

		if ((little ? get_little(w, 2) : get(w, 2, 2)) == NFLOG_PAYLOAD) {
			w->at += 4;
			return NEXT_IP;
		}
		w->at += (length + 3) & ~3u;
	}
	return NEXT_NONE;
}

/* What a radio header or PPI hides must not be mistaken for that header. */
static u32 no_link_header(struct walk *w)
{
	w->headers->link = (struct npf_layer){ 0 };
	return NEXT_NONE;
}

/* The 802.11 header that is `skip` bytes on. With `padded`, a radio has aligned its end. */
static u32 wlan_after(struct walk *w, u32 skip, bool padded)
{
	u32 control, size = 24;

	w->at += skip;
	mark(w, &w->headers->wlan);
	w->headers->link = w->headers->wlan;
	control = has(w, 2) ? get(w, 0, 2) : 0;
	/* Only a data frame that has a body, in the clear. */
	if ((control & 0x4c40) != 0x0800)
		return NEXT_NONE;
	size += (control & 3) == 3 ? 6 : 0;
	size += control & 0x8000 ? (control & 0x80 ? 6 : 2) : 0;
	w->at += padded ? (size + 3) & ~3u : size;
	return NEXT_LLC;
}

static u32 wlan(struct walk *w)
{
	return wlan_after(w, 0, false);
}

/* Radiotap's flags follow the words of presence bits, and an aligned time. */
static bool is_padded(const struct walk *w)
{
	u32 flags = 8;

	if (!has(w, flags) || !(get(w, 4, 1) & 2))
		return false;
	while (flags < 4 * NPF_WALK_HEADERS && has(w, flags + 4) && get(w, flags - 1, 1) & 0x80)
		flags += 4;
	if (get(w, 4, 1) & 1)
		flags = ((flags + 7) & ~7u) + 8;
	return has(w, flags + 1) && get(w, flags, 1) & 0x20;
}

static u32 radiotap(struct walk *w)
{
	return has(w, 4) ? wlan_after(w, get_little(w, 2), is_padded(w)) : no_link_header(w);
}

static u32 avs(struct walk *w)
{
	return has(w, 8) ? wlan_after(w, get(w, 4, 4), false) : no_link_header(w);
}

/* Some drivers give AVS headers under Prism's link type. */
static u32 prism(struct walk *w)
{
	return has(w, 4) && get(w, 0, 4) >> 12 == 0x80211 ? avs(w)
							  : wlan_after(w, PRISM_SIZE, false);
}

static u32 ppi(struct walk *w)
{
	u32 linktype = has(w, 8) && !get(w, 6, 2) ? get_little(w, 4) : 0;

	if (linktype == LINK_IEEE802_11)
		return wlan_after(w, get_little(w, 2), false);
	if (linktype != NPF_WALK_ETHERNET)
		return no_link_header(w);
	w->at += get_little(w, 2);
	return TYPE_ETHERNET;
}

/* A header that `read` steps over, or else one of `size` bytes that `next` always follows. */
static const struct start {
	u16 linktype, size;
	u32 next;
	u32 (*read)(struct walk *w);
} starts[] = {
	{ 113 /* LINUX_SLL */, .read = sll },
	{ 276 /* LINUX_SLL2 */, .read = sll2 },
	{ 101 /* RAW */, 0, NEXT_IP },
	{ 0 /* NULL */, .read = loopback },
	{ LINK_IEEE802_11_RADIO, .read = radiotap },
	{ NPF_WALK_ETHERNET, 0, TYPE_ETHERNET },
	{ LINK_PPP, .read = serial },
	{ 10 /* FDDI */, 13, NEXT_LLC },
	{ 12 /* RAW, in old files */, 0, NEXT_IP },
	{ 50 /* PPP_SERIAL */, .read = serial },
	{ LINK_PPP_ETHER, 0, TYPE_PPPOE },
	{ LINK_C_HDLC, .read = hdlc },
	{ LINK_IEEE802_11, .read = wlan },
	{ 108 /* LOOP */, .read = loopback },
	{ 109 /* ENC */, .read = enc },
	{ 117 /* PFLOG */, .read = pflog },
	{ LINK_PRISM_HEADER, .read = prism },
	{ 163 /* IEEE802_11_RADIO_AVS */, .read = avs },
	{ 192 /* PPI */, .read = ppi },
	{ 226 /* IPNET */, 24, NEXT_IP },
	{ 228 /* IPV4 */, 0, TYPE_IP },
	{ 229 /* IPV6 */, 0, TYPE_IP6 },
	{ 239 /* NFLOG */, .read = nflog },
	{ 242 /* IPOIB */, .read = infiniband },
};

static const struct start *start_of(u32 linktype)
{
	for (size_t i = 0; i < NPF_COUNT(starts); i++) {
		if (starts[i].linktype == linktype)
			return &starts[i];
	}
	return NULL;
}

bool npf_walk_knows(u32 linktype)
{
	return start_of(linktype);
}

u32 npf_walk_link(struct walk *w, u32 linktype)
{
	const struct start *start = start_of(linktype);

	if (!start)
		return NEXT_NONE;
	w->at = start->size;
	return start->read ? start->read(w) : start->next;
}
