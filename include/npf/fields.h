/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The main header fields of a packet, as deep mode finds them. Include <npf/npf.h>. */
#ifndef NPF_FIELDS_H
#define NPF_FIELDS_H

#include <npf/capture.h>

enum {
	/* Stop at the outer IP header. Tags and IPv6 extension headers are always seen through. */
	NPF_FIELDS_NO_TUNNELS = 1 << 0,
};

/* The pointers point into the packet. What it lacks, or was cut off, is NULL or 0. */
struct npf_fields {
	size_t size;
	const uint8_t *network;	  /* the innermost network header */
	const uint8_t *transport; /* what follows IP and its extensions; none in a later fragment */
	const uint8_t *src, *dst; /* the addresses of IP, or those of IPv4 in ARP */
	uint16_t ethertype;	  /* of `network`; below 0x600, its LLC SAP or PPP protocol */
	uint16_t vlan;		  /* the outermost id */
	uint16_t sport, dport;
	uint8_t has_ports; /* it is TCP, UDP or SCTP, and both are there */
	uint8_t version;   /* of IP: 4 or 6, or 0 for any other protocol */
	uint8_t protocol;
	uint8_t fragment; /* whether it is one */
	uint8_t tcp_flags;
	uint8_t reserved[3];
};

/* Reads a packet's `data`, `caplen` and `linktype`. An unknown link type has no fields. */
NPF_API int npf_packet_fields(const struct npf_packet *packet, uint32_t flags,
			      struct npf_fields *fields);

#endif
