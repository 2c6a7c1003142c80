/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The link types whose headers filters know. */
#ifndef NPF_COMPILER_LINKS_H
#define NPF_COMPILER_LINKS_H

#include "vm/link_types.h"
#include "vm/port.h"

/* How a link header names its payload. */
enum npf_framing {
	FRAMING_NONE,	  /* in no way that filters know */
	FRAMING_ETHERNET, /* an EtherType, or a length and then LLC */
	FRAMING_COOKED,	  /* an EtherType, or a code that announces LLC */
	FRAMING_LLC,	  /* LLC, and SNAP for an EtherType */
	FRAMING_NUMBERED, /* a number, as `numbering` has them */
	FRAMING_ONLY,	  /* not at all: it is always `only` */
	FRAMING_MAGIC,	  /* not at all: libpcap takes the first of `numbering` for any protocol */
};

struct npf_numbering {
	u8 width;
	bool open;	 /* a protocol that is not listed stands for itself */
	bool host_order; /* the numbers are bytes, in a word of the capturing host's */
	u32 mask;
	struct {
		u32 protocol, number;
	} rows[10]; /* ends with protocol 0 */
};

/* What makes the offsets vary from packet to packet. */
enum npf_preamble {
	PREAMBLE_NONE,
	PREAMBLE_PFLOG,
	/* These have an 802.11 header, after a radio header of this kind. */
	PREAMBLE_WLAN,
	PREAMBLE_PPI,
	PREAMBLE_RADIOTAP,
	PREAMBLE_AVS,
	PREAMBLE_PRISM,
};

enum npf_stations {
	STATIONS_NONE,
	STATIONS_MAC,
	STATIONS_WLAN,
	STATIONS_ARCNET,
	STATIONS_MSTP,
};

/* The primitives that a link type takes. */
enum {
	HAS_VLAN = 1 << 0,
	HAS_MPLS = 1 << 1,
	HAS_LLC = 1 << 2,
	HAS_WLAN = 1 << 3,
	HAS_ATM = 1 << 4,
	HAS_MTP2 = 1 << 5,
	HAS_PF = 1 << 6,
};

/* The field that tells whether the capturing host sent a packet. */
struct npf_bound {
	u8 offset, width;
	u16 mask;
	u8 values[2];  /* inbound, outbound */
	bool other[2]; /* it is any value but that */
};

/* Some offsets are negative, where libpcap does not know them but uses them all the same. */
struct npf_link {
	u16 linktype;
	u8 framing;
	u8 has;
	/* Offsets: of what link[] reads, of the protocol field and of the link header's end. */
	int type, payload, header;
	/* From the end of the link header: to the network header, and to that of an OSI protocol.
	 */
	int network, osi;
	const struct npf_numbering *numbering;
	const struct npf_bound *bound;
	u16 only;
	u8 preamble;
	u8 stations, src, dst;
	u8 ifindex;
	u8 mtp2; /* the offset of that header */
};

/* A link type that is not known has a row with nothing in it. */
const struct npf_link *npf_link_find(u32 linktype);

/* The LINKTYPE_ number for one of the DLT_ numbers that old files hold. */
u32 npf_link_canonical(u32 linktype);

#endif
