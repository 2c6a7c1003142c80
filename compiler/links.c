// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "compiler/links.h"

#include "compiler/compiler.h"
#include "compiler/protocols.h"

/* clang-format off */
static const struct npf_numbering plain = { 2, .open = true, .mask = 0xffff };
static const struct npf_numbering hdlc = { 2, .open = true, .mask = 0xffff,
	.rows = { { SAP_ISO, 0xfefe } } };

#define PPP_ROWS { ETHER_IP, 0x21 }, { ETHER_IP6, 0x57 }, { ETHER_DECNET, 0x27 }, \
	{ ETHER_ATALK, 0x29 }, { ETHER_XNS, 0x25 }, { SAP_ISO, 0x23 }, { SAP_STP, 0x31 }, \
	{ SAP_IPX, 0x2b }
static const struct npf_numbering ppp = { 2, .open = true, .mask = 0xffff, .rows = { PPP_ROWS } };
/* BSD/OS logs packets with Van Jacobson's compression after it has undone that. */
static const struct npf_numbering bsdos_ppp = { 2, .open = true, .mask = 0xffff,
	.rows = { PPP_ROWS, { ETHER_IP, 0x2d }, { ETHER_IP, 0x2f } } };

/* Darwin, the other BSDs and FreeBSD each have their own AF_INET6. */
#define FAMILY_ROWS { ETHER_IP, 2 }, { ETHER_IP6, 30 }, { ETHER_IP6, 24 }, { ETHER_IP6, 28 }
static const struct npf_numbering family = { 4, .mask = ~0u, .rows = { FAMILY_ROWS } };
static const struct npf_numbering host_family = { 4, .host_order = true, .mask = ~0u,
	.rows = { FAMILY_ROWS } };
/* libpcap takes a PF log's address family for that of the host that reads it. */
static const struct npf_numbering linux_family = { 1, .mask = 0xff,
	.rows = { { ETHER_IP, 2 }, { ETHER_IP6, 10 } } };
static const struct npf_numbering solaris_family = { 1, .mask = 0xff,
	.rows = { { ETHER_IP, 2 }, { ETHER_IP6, 26 } } };

static const struct npf_numbering version = { 1, .mask = 0xf0,
	.rows = { { ETHER_IP, 0x40 }, { ETHER_IP6, 0x60 } } };
static const struct npf_numbering arcnet = { 1, .mask = 0xff,
	.rows = { { ETHER_IP, 0xd4 }, { ETHER_IP, 0xf0 }, { ETHER_IP6, 0xc4 }, { ETHER_ARP, 0xd5 },
		  { ETHER_ARP, 0xf1 }, { ETHER_RARP, 0xd6 }, { ETHER_ATALK, 0xdd } } };
static const struct npf_numbering nlpid = { 2, .mask = 0xffff,
	.rows = { { ETHER_IP, 0x3cc }, { ETHER_IP6, 0x38e }, { SAP_ISO, 0x381 }, { SAP_ISO, 0x382 },
		  { SAP_ISO, 0x383 } } };
static const struct npf_numbering juniper_magic = { 4, .mask = 0xffffff00,
	.rows = { { 0, 0x4d474300 } } };
static const struct npf_numbering mstp_magic = { 4, .mask = 0xffff0000,
	.rows = { { 0, 0x55ff0000 } } };

static const struct npf_bound
	sll_bound =	{ 0,  2, 0xffff, { 4, 4 },	 { true, false } },
	sll2_bound =	{ 10, 1, 0xff,	 { 4, 4 },	 { true, false } },
	slip_bound =	{ 0,  1, 0xff,	 { 0, 0 },	 { false, true } },
	pppd_bound =	{ 0,  1, 0xff,	 { 0, 1 },	 { false, false } },
	pflog_bound =	{ 60, 1, 0xff,	 { 1, 2 },	 { false, false } },
	ipnet_bound =	{ 2,  2, 0xffff, { 2, 1 },	 { false, false } },
	juniper_bound =	{ 3,  1, 0x01,	 { 1, 0 },	 { false, false } },
	brcm_bound =	{ 12, 1, 0xe0,	 { 0, 0x20 },	 { false, false } },
	dsa_bound =	{ 12, 1, 0xc0,	 { 0x40, 0x40 }, { true, false } };

#define MACS(source, destination) .stations = STATIONS_MAC, .src = (source), .dst = (destination)
#define ETHERNET(start, tag) FRAMING_ETHERNET, .header = (start), .type = (start) + (tag) + 12, \
	.payload = (start) + (tag) + 14, .osi = 3, MACS(6, 0)
#define LLC(end) FRAMING_LLC, .type = (end) + 6, .payload = (end), .network = 8, .osi = 3
#define WLAN(radio) LLC(0), .preamble = (radio), .stations = STATIONS_WLAN
#define NUMBERED(numbers, at, end) \
	FRAMING_NUMBERED, .numbering = &(numbers), .type = (at), .payload = (end)
#define ARCNET(at, end) NUMBERED(arcnet, at, end), .stations = STATIONS_ARCNET, .src = 0, .dst = 1
#define JUNIPER(end) FRAMING_MAGIC, .numbering = &juniper_magic, .bound = &juniper_bound, \
	.payload = (end)
#define UNKNOWN_PAYLOAD JUNIPER(-1), .network = -1, .osi = -1

/* The commonest first. link_names.c names them. */
static const struct npf_link links[] = {
	{ NPF_LINK_ETHERNET, ETHERNET(0, 0), .has = HAS_VLAN | HAS_MPLS | HAS_LLC },
	{ NPF_LINK_LINUX_SLL, FRAMING_COOKED, .type = 14, .payload = 16, .bound = &sll_bound },
	{ NPF_LINK_LINUX_SLL2, NUMBERED(plain, 0, 20), .bound = &sll2_bound, .ifindex = 4 },
	{ NPF_LINK_NULL, NUMBERED(host_family, 0, 4) },
	{ NPF_LINK_LOOP, NUMBERED(family, 0, 4) },
	{ NPF_LINK_RAW, NUMBERED(version, 0, 0) },
	{ NPF_LINK_IPV4, FRAMING_ONLY, .only = ETHER_IP },
	{ NPF_LINK_IPV6, FRAMING_ONLY, .only = ETHER_IP6 },

	{ LINK_IEEE802_11, WLAN(PREAMBLE_WLAN), .has = HAS_VLAN | HAS_LLC | HAS_WLAN },
	{ LINK_PRISM_HEADER, WLAN(PREAMBLE_PRISM), .has = HAS_VLAN | HAS_LLC | HAS_WLAN },
	{ LINK_IEEE802_11_RADIO, WLAN(PREAMBLE_RADIOTAP), .has = HAS_VLAN | HAS_LLC | HAS_WLAN },
	{ 163 /* IEEE802_11_RADIO_AVS */, WLAN(PREAMBLE_AVS), .has = HAS_VLAN | HAS_LLC | HAS_WLAN },
	{ 192 /* PPI */, WLAN(PREAMBLE_PPI), .has = HAS_LLC | HAS_WLAN },

	{ 240 /* NETANALYZER */, ETHERNET(4, 0), .has = HAS_VLAN | HAS_MPLS },
	{ 241 /* NETANALYZER_TRANSPARENT */, ETHERNET(12, 0), .has = HAS_VLAN | HAS_MPLS },
	{ 281 /* DSA_TAG_BRCM */, ETHERNET(0, 4), .has = HAS_VLAN | HAS_MPLS | HAS_LLC,
	  .bound = &brcm_bound },
	{ 284 /* DSA_TAG_DSA */, ETHERNET(0, 4), .has = HAS_VLAN | HAS_MPLS | HAS_LLC,
	  .bound = &dsa_bound },

	{ 6 /* IEEE802 */, LLC(14), MACS(8, 2), .has = HAS_LLC },
	{ 10 /* FDDI */, LLC(13), MACS(7, 1), .has = HAS_LLC },
	{ 100 /* ATM_RFC1483 */, LLC(0), .has = HAS_LLC },
	{ 106 /* ATM_CLIP */, LLC(0) },
	{ 122 /* IP_OVER_FC */, LLC(16), MACS(10, 2) },
	{ 123 /* SUNATM */, LLC(4), .has = HAS_LLC | HAS_ATM },

	{ LINK_PPP, NUMBERED(ppp, 2, 4), .has = HAS_MPLS },
	{ 50 /* PPP_SERIAL */, NUMBERED(ppp, 2, 4) },
	{ LINK_PPP_ETHER, NUMBERED(ppp, 6, 8) },
	{ 103 /* PPP_BSDOS */, NUMBERED(bsdos_ppp, 5, 24) },
	{ 166 /* PPP_PPPD */, NUMBERED(ppp, 2, 4), .bound = &pppd_bound },
	{ LINK_C_HDLC, NUMBERED(hdlc, 2, 4), .has = HAS_MPLS },
	{ LINK_FRELAY, NUMBERED(nlpid, 2, 0) },
	{ 8 /* SLIP */, NUMBERED(version, 0, 16), .bound = &slip_bound },
	{ 102 /* SLIP_BSDOS */, NUMBERED(version, 0, 24) },

	{ 7 /* ARCNET */, ARCNET(2, 6) },
	{ 129 /* ARCNET_LINUX */, ARCNET(4, 8) },
	{ 99 /* SYMANTEC_FIREWALL */, NUMBERED(plain, 6, 44) },
	{ NPF_LINK_ENC, NUMBERED(host_family, 0, 12) },
	{ 114 /* LTALK */, FRAMING_ONLY, .only = ETHER_ATALK },
	{ 117 /* PFLOG */, NUMBERED(linux_family, 1, 0), .preamble = PREAMBLE_PFLOG,
	  .bound = &pflog_bound, .has = HAS_PF },
	{ 138 /* APPLE_IP_OVER_IEEE1394 */, NUMBERED(plain, 16, 18) },
	{ 165 /* BACNET_MS_TP */, FRAMING_MAGIC, .numbering = &mstp_magic, .payload = -1,
	  .network = -1, .osi = -1, .stations = STATIONS_MSTP, .src = 4, .dst = 3 },
	{ 226 /* IPNET */, NUMBERED(solaris_family, 1, 24), .osi = -1, .bound = &ipnet_bound },

	{ 139 /* MTP2_WITH_PHDR */, .has = HAS_MTP2, .mtp2 = 4 },
	{ 140 /* MTP2 */, .has = HAS_MTP2, .mtp2 = 0 },
	{ 197 /* ERF */, .has = HAS_MTP2, .mtp2 = 20 },

	{ 130 /* JUNIPER_MLPPP */, JUNIPER(4), .osi = -1 },
	{ 131 /* JUNIPER_MLFR */, JUNIPER(4), .osi = -1 },
	{ 134 /* JUNIPER_MFR */, JUNIPER(4), .osi = -1 },
	{ 179 /* JUNIPER_PPP */, JUNIPER(4), .osi = -1 },
	{ 180 /* JUNIPER_FRELAY */, JUNIPER(4), .osi = -1 },
	{ 181 /* JUNIPER_CHDLC */, JUNIPER(4), .osi = -1 },
	{ 133 /* JUNIPER_GGSN */, JUNIPER(12), .osi = -1 },
	{ 164 /* JUNIPER_MONITOR */, JUNIPER(12), .osi = -1 },
	{ 168 /* JUNIPER_PPPOE_ATM */, JUNIPER(6), .osi = -1 },
	{ 137 /* JUNIPER_ATM1 */, JUNIPER(4), .osi = 10 },
	{ 135 /* JUNIPER_ATM2 */, JUNIPER(8), .osi = 10 },
	{ 167 /* JUNIPER_PPPOE */, JUNIPER(14), .network = 18, .osi = 21 },
	{ 178 /* JUNIPER_ETHER */, JUNIPER(14), .network = 18, .osi = 21 },
	{ 132 /* JUNIPER_ES */, UNKNOWN_PAYLOAD },
	{ 136 /* JUNIPER_SERVICES */, UNKNOWN_PAYLOAD },
	{ 183 /* JUNIPER_VP */, UNKNOWN_PAYLOAD },
	{ 194 /* JUNIPER_ISM */, UNKNOWN_PAYLOAD },
	{ 200 /* JUNIPER_ST */, UNKNOWN_PAYLOAD },
	{ 232 /* JUNIPER_VS */, UNKNOWN_PAYLOAD },
	{ 233 /* JUNIPER_SRX_E2E */, UNKNOWN_PAYLOAD },
	{ 234 /* JUNIPER_FIBRECHANNEL */, UNKNOWN_PAYLOAD },
	{ 238 /* JUNIPER_ATM_CEMIC */, UNKNOWN_PAYLOAD },
};
/* clang-format on */

u32 npf_link_canonical(u32 linktype)
{
	static const u8 aliases[] = {
		[11] = 100, [12] = NPF_LINK_RAW, [15] = 102,
		[16] = 103, [19] = 106,		 [112] = LINK_C_HDLC,
	};

	linktype &= ~NPF_LINK_BIG_ENDIAN;
	return linktype < NPF_COUNT(aliases) && aliases[linktype] ? aliases[linktype] : linktype;
}

const struct npf_link *npf_link_find(u32 linktype)
{
	static const struct npf_link unknown = { .linktype = UINT16_MAX };

	linktype = npf_link_canonical(linktype);
	for (size_t i = 0; i < NPF_COUNT(links); i++) {
		if (links[i].linktype == linktype)
			return &links[i];
	}
	return &unknown;
}

static bool is_fixed(const struct npf_link *link)
{
	return link->framing && !link->preamble && link->payload >= 0;
}

bool npf_link_is_fixed(u32 linktype)
{
	return is_fixed(npf_link_find(linktype));
}

u32 npf_link_network(u32 linktype)
{
	const struct npf_link *link = npf_link_find(linktype);

	return is_fixed(link) ? link->payload + link->network : 0;
}

struct npf_field npf_link_selector(u32 linktype)
{
	const struct npf_link *link = npf_link_find(linktype);
	const struct npf_numbering *numbering = link->numbering ? link->numbering : &plain;

	/* PPP's and Frame Relay's numbers would pass for EtherTypes. */
	if (!is_fixed(link) || link->framing > FRAMING_NUMBERED ||
	    (numbering->width == 2 && numbering->rows->protocol == ETHER_IP))
		return (struct npf_field){ 0 };
	return (struct npf_field){ .offset = link->type, .width = numbering->width };
}
