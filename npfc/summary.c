// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "npfc/summary.h"

#include "npfc/lines.h"
#include "npfc/util.h"
#include "rows/address.h"

#include <linux/if_ether.h>
#include <net/if_arp.h>
#include <netinet/in.h>
#include <time.h>

static const char *const protocol_names[] = {
	[IPPROTO_ICMP] = "ICMP", [IPPROTO_IGMP] = "IGMP", [IPPROTO_TCP] = "TCP",
	[IPPROTO_UDP] = "UDP",	 [IPPROTO_DCCP] = "DCCP", [IPPROTO_GRE] = "GRE",
	[IPPROTO_ESP] = "ESP",	 [IPPROTO_AH] = "AH",	  [IPPROTO_ICMPV6] = "ICMP6",
	[IPPROTO_PIM] = "PIM",	 [IPPROTO_SCTP] = "SCTP", [IPPROTO_UDPLITE] = "UDPLite",
};

static char *put_time(char *at, const struct npf_packet *packet, bool nano)
{
	/* Packets come many to the second, and localtime_r() is slow. */
	static char clock[sizeof("00:00:00.")];
	static int64_t clock_seconds;

	if (!*clock || packet->seconds != clock_seconds) {
		time_t seconds = packet->seconds;
		struct tm local;

		clock_seconds = packet->seconds;
		if (!localtime_r(&seconds, &local) ||
		    !strftime(clock, sizeof(clock), "%H:%M:%S.", &local))
			memcpy(clock, "??:??:??.", sizeof(clock));
	}
	at = mempcpy(at, clock, sizeof(clock) - 1);
	return nano ? put_padded(at, packet->nanoseconds, 9)
		    : put_padded(at, packet->nanoseconds / 1000, 6);
}

static char *put_endpoint(char *at, const struct npf_fields *fields, bool destination)
{
	at = put_address(at, fields->version, destination ? fields->dst : fields->src);
	if (!fields->has_ports)
		return at;
	*at++ = '.';
	return put_decimal(at, destination ? fields->dport : fields->sport);
}

static char *put_endpoints(char *at, const struct npf_fields *fields)
{
	at = put_text(put_endpoint(at, fields, false), " > ");
	return put_text(put_endpoint(at, fields, true), ": ");
}

static char *put_ip(char *at, const struct npf_fields *fields)
{
	uint8_t protocol = fields->protocol;

	at = put_endpoints(put_text(at, fields->version == 6 ? " IP6 " : " IP "), fields);
	if (protocol < ARRAY_SIZE(protocol_names) && protocol_names[protocol])
		at = put_text(at, protocol_names[protocol]);
	else
		at = put_decimal(put_text(at, "protocol "), protocol);
	return fields->fragment ? put_text(at, " fragment") : at;
}

static char *put_arp(char *at, const struct npf_fields *fields)
{
	unsigned int operation = (unsigned int)fields->network[6] << 8 | fields->network[7];

	at = put_endpoints(put_text(at, " ARP "), fields);
	if (operation == ARPOP_REQUEST)
		return put_text(at, "request");
	if (operation == ARPOP_REPLY)
		return put_text(at, "reply");
	return put_decimal(put_text(at, "operation "), operation);
}

char *put_summary(char *at, uint32_t linktype, const struct npf_packet *packet, bool nano)
{
	struct npf_fields fields = { .size = sizeof(fields) };

	npf_packet_fields(packet, NPF_FIELDS_NO_TUNNELS, &fields);
	at = put_time(at, packet, nano);
	if (fields.version)
		at = put_ip(at, &fields);
	else if (fields.src)
		at = put_arp(at, &fields);
	else if (fields.ethertype >= ETH_P_802_3_MIN)
		at = put_hex(put_text(at, " ethertype 0x"), fields.ethertype, 4);
	else if (linktype == NPF_LINK_ETHERNET && packet->caplen >= ETH_HLEN)
		at = put_text(at, " 802.3");
	else
		at = put_decimal(put_text(at, " link type "), (uint16_t)linktype);
	at = put_decimal(put_text(at, ", length "), packet->len);
	return put_text(at, "\n");
}
