// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Each trap draws its warning, its fix draws none, and neither do the everyday idioms. */
#include "tests/support/expressions.h"

#include <stdio.h>

#define GET "tcp[((tcp[12:1] & 0xf0) >> 2):4] = 0x47455420"
#define POST "tcp[((tcp[12:1] & 0xf0) >> 2):4] = 0x504f5354"
#define NEVER "no packet can match"

static char said[4096];

static void keep(void *context, const char *message)
{
	size_t length = strlen(said);

	(void)context;
	snprintf(said + length, sizeof(said) - length, "%s\n", message);
}

/* NULL if the text is refused. */
static struct npf_filter *compile(const char *text, uint32_t linktype, uint32_t flags)
{
	struct npf_compile_opts opts = { sizeof(opts), linktype, NPF_FILTER_LINKTYPE | flags,
					 .warn = keep };
	struct npf_filter *filter;

	*said = '\0';
	return npf_compile(text, &opts, &filter, NULL) ? NULL : filter;
}

/* One warning that holds `part`, or none if that is NULL. */
static void expect_warning(const char *text, uint32_t flags, const char *part)
{
	struct npf_filter *filter = compile(text, NPF_LINK_ETHERNET, flags);

	if (!filter)
		fail_msg("'%s' is refused", text);
	npf_filter_free(filter);
	if (part ? !strstr(said, part) || strchr(said, '\n')[1] : *said)
		fail_msg("'%s' draws: %s", text, *said ? said : "nothing");
}

static void traps(void **state)
{
	static const struct {
		const char *text, *part;
		const char *fixed;
		bool always; /* in deep mode too */
	} cases[] = {
		{ "(vlan and port 80) or port 80", "'port 80' looks too deep",
		  "port 80 or (vlan and port 80)" },
		{ "not vlan and tcp", "'X and not vlan'", "tcp and not vlan" },
		{ "pppoes or ip", "'pppoes' moves", "ip or pppoes" },
		{ "vlan 10 or vlan 20", "ether[14:2] & 0xfff",
		  "vlan and (ether[14:2] & 0xfff = 10 or ether[14:2] & 0xfff = 20)" },
		{ "ip or (vlan and ip) or (vlan and vlan and ip)", "name each tag once",
		  "ip or (vlan and (ip or (vlan and ip)))" },
		{ "(mpls and mpls and udp) or (mpls and udp)", "'mpls' looks too deep",
		  "mpls and (udp or (mpls and udp))" },
		{ "(ip or ip6) and tcp[13] = 2", "'tcp[13]' looks at IPv4 only",
		  "tcp[13] = 2 or (ip6[6] = 6 and ip6[53] = 2)" },
		{ "host (192.0.2.1 or 2001:db8::1) and udp[8] = 1", "IPv4 only",
		  "host 192.0.2.1 and udp[8] = 1" },
		{ "tcp[20:4] = 0x47455420 or tcp[13] & 2 != 0", "too short for 'tcp[20:4]'",
		  "tcp[13] & 2 != 0 or tcp[20:4] = 0x47455420" },
		{ GET " or port 53", "before 'port 53' is tried", "port 53 or " GET },
		{ "udp[247:4] = 0x63350101 or port 53", "too short",
		  "port 53 or udp[247:4] = 0x63350101" },
		{ "ether[100] = 1 or arp", "too short", "arp or ether[100] = 1" },
		{ "port 53 or port 80 and host 192.0.2.1", "'and host 192.0.2.1' applies to all",
		  "port 53 or (port 80 and host 192.0.2.1)", true },
		{ "tcp or udp and port 53", "parentheses", "(tcp or udp) and port 53", true },
		{ "src 192.0.2.1 and src 192.0.2.2", NEVER, "src 192.0.2.1 or src 192.0.2.2",
		  true },
		{ "port 80 and port 443 and port 22", NEVER, "port 80 and port 443", true },
		{ "less 60 and greater 100", NEVER, "greater 60 and less 100", true },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		expect_warning(cases[i].text, 0, cases[i].part);
		expect_warning(cases[i].text, NPF_FILTER_DEEP,
			       cases[i].always ? cases[i].part : NULL);
		expect_warning(cases[i].fixed, 0, NULL);
	}
	expect_warning("tcp[tcpflags] & tcp-syn = 1", 0, NEVER);
}

static void tunnels(void **state)
{
	static const char *const cases[][2] = {
		{ "udp port 4789", "write 'vxlan'" },
		{ "not port 6081", "write 'geneve'" },
		{ "proto 47", "--no-tunnels" },
		{ "ip6 protochain 4", "--no-tunnels" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		expect_warning(cases[i][0], NPF_FILTER_DEEP, cases[i][1]);
		expect_warning(cases[i][0], NPF_FILTER_DEEP | NPF_FILTER_NO_TUNNELS, NULL);
		expect_warning(cases[i][0], 0, NULL);
	}
	expect_warning("tcp port 4789 or portrange 4000-5000", NPF_FILTER_DEEP, NULL);
}

/* NOLINTBEGIN(bugprone-suspicious-missing-comma): GET and POST are joined on purpose. */
static const char *const everyday[] = {
	"",
	"host 192.0.2.1 and (192.0.2.2 or 192.0.2.3)",
	"ip host 192.0.2.1 and not 192.0.2.2",
	"host 192.0.2.1 or 192.0.2.2 and tcp",
	"ip and not net 192.0.2.0/24",
	"port ftp or port ftp-data",
	"host 192.0.2.1 and (port ftp or ftp-data)",
	"not port 22",
	"not (host 192.0.2.1 and port 22)",
	"not arp and not port 53 and not broadcast and not multicast",
	"tcp port 80 or 443 and host 192.0.2.1",
	"tcp[tcpflags] & (tcp-syn|tcp-fin) != 0 and not src and dst net 192.0.2.0/24",
	"tcp[tcpflags] & (tcp-rst|tcp-ack) == (tcp-rst|tcp-ack)",
	"tcp[tcpflags] & tcp-syn != 0 and tcp[tcpflags] & tcp-ack == 0",
	"tcp[13] = 2 or tcp[13] = 0 or tcp[13] = 41",
	"tcp[13] & 2 != 0 or (ip6 and ip6[6] = 6 and ip6[53] & 2 != 0)",
	"(ip and tcp[13] = 2) or (ip6 and tcp and ip6[53] = 2)",
	"tcp port 80 and (((ip[2:2] - ((ip[0]&0xf)<<2)) - ((tcp[12]&0xf0)>>2)) != 0)",
	"host 192.0.2.1 and ip[2:2] > 576",
	"ip[6:2] & 0x3fff != 0 or ip[8] < 5",
	"ether[0] & 1 = 0 and ip[16] >= 224",
	"icmp[icmptype] != icmp-echo and icmp[icmptype] != icmp-echoreply",
	"icmp6[icmp6type] != icmp6-echo and icmp6[icmp6type] != icmp6-echoreply",
	"icmp6 and (ip6[40] = 133 or ip6[40] = 134)",
	GET,
	"tcp port 80 and (" GET " or " POST ")",
	GET " or udp port 53 or icmp or arp",
	GET " or ip6",
	"(tcp port 80 and " GET ") or tcp port 443",
	"tcp[(tcp[12]>>2):4] = 0x5353482D",
	"tcp port 443 and (tcp[((tcp[12] & 0xf0) >> 2)] = 0x16) and (tcp[((tcp[12] & 0xf0) >> 2) + 5] = 1)",
	"udp port 67 or udp port 68",
	"udp and (port 67 or 68) and udp[247:4] = 0x63350101",
	"(port 67 and udp[38:4] = 0x3e0ccf08) or arp",
	"udp port 53 and udp[10] & 0x80 = 0",
	"udp[10] & 0x80 = 0 or port 5353",
	"ether[20:2] == 0x2000 or ether proto 0x88cc",
	"ether host 01:00:0c:cc:cc:cc and ether[16:4] = 0x0300000C and ether[20:2] == 0x2000",
	"port 80 or (vlan and port 80)",
	"port 80 or (vlan and (port 80 or (vlan and port 80)))",
	"port 80 or (vlan and port 80) or (vlan and port 80)",
	"vlan 100 and vlan 200",
	"vlan and vlan 300 and ip",
	"vlan and (tcp or udp)",
	"mpls 100000 and mpls 1024 and host 192.0.2.1",
	"pppoes 0x27 and ip",
	"pppoed or pppoes",
	"geneve 0xb and ip",
	"not vlan and ether host 2:0:0:0:0:1",
};
/* NOLINTEND(bugprone-suspicious-missing-comma) */

static void idioms(void **state)
{
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(everyday); i++) {
		expect_warning(everyday[i], 0, NULL);
		expect_warning(everyday[i], NPF_FILTER_DEEP, NULL);
	}
}

static void never_is_true(void **state)
{
	struct rng rng = rng_start();
	uint64_t claims = 0;

	(void)state;
	for (uint64_t round = 0; round < test_rounds(36); round++) {
		uint32_t link = core_links[round % 2 ? round / 2 % ARRAY_SIZE(core_links) : 0];
		struct packets packets = packets_random(&rng, link, 2000);

		for (uint32_t n = 0; n < 400; n++) {
			char *text = random_expression(&rng, link, n % 4, 6);
			struct npf_filter *filter =
				compile(text, link, n % 3 ? 0 : NPF_FILTER_DEEP);
			bool claimed = filter && strstr(said, NEVER);

			for (uint32_t i = 0; claimed && i < packets.count; i++) {
				const struct packet *p = &packets.at[i];

				if (npf_match(filter, link, p->data, p->caplen, p->len))
					fail_msg("'%s' matches on link type %u", text, link);
			}
			claims += claimed;
			npf_filter_free(filter);
			free(text);
		}
		packets_free(&packets);
	}
	print_message("%llu can match nothing\n", (unsigned long long)claims);
	assert_true(claims > 100);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(traps),
		cmocka_unit_test(tunnels),
		cmocka_unit_test(idioms),
		cmocka_unit_test(never_is_true),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
