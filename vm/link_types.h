/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The link types that code names, besides those in <npf/base.h>. */
#ifndef NPF_VM_LINK_TYPES_H
#define NPF_VM_LINK_TYPES_H

enum {
	LINK_PPP = 9,
	LINK_PPP_ETHER = 51,
	LINK_C_HDLC = 104,
	LINK_IEEE802_11 = 105,
	LINK_FRELAY = 107,
	LINK_PRISM_HEADER = 119,
	LINK_IEEE802_11_RADIO = 127,
};

#endif
