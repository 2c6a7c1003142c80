// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* What libpcap 1.10.3 lacks or cannot judge, held to its verdicts on an equivalent. */
#include "tests/support/engines.h"
#include "tests/support/witnesses.h"

#include <netinet/ether.h>

enum {
	WLAN = 105,
	BACNET = 165,
	PPI = 192,
	DSA_BRCM = 281,
	DSA_MARVELL = 284
};

#define COUNT 256

static const char *const inner_texts[] = {
	"tcp port 80",
	"host 1.2.3.4 or ip6",
	"icmp[icmptype] = icmp-echo",
	"vlan 5 and udp",
	"mpls 7 and ip6",
	"llc ui or stp",
	"isis",
	"not ipx",
};

/* Copies of the packets, with `size` bytes put in at `at`. A packet cut before that stays cut. */
static struct packets insert(const struct packets *from, uint32_t at, const uint8_t *bytes,
			     uint32_t size, uint32_t link)
{
	struct packets to = { calloc(COUNT, sizeof(*to.at)), from->count, link };

	assert_non_null(to.at);
	for (uint32_t i = 0; i < to.count; i++) {
		struct packet old = from->at[i];
		uint32_t head = old.caplen < at ? old.caplen : at;
		uint8_t *data = malloc(old.caplen + size);

		assert_non_null(data);
		memcpy(data, old.data, head);
		memcpy(data + head, bytes, size);
		memcpy(data + head + size, old.data + head, old.caplen - head);
		to.at[i] = (struct packet){ data, head < at ? head : old.caplen + size,
					    old.len + size };
	}
	return to;
}

/* `text` gives on `link` what libpcap gives for `model` on `model_link`, for the same bytes. */
static void expect_same(const char *text, uint32_t link, const char *model, uint32_t model_link)
{
	struct rng rng = rng_start();
	struct packets packets = packets_witnessing(&rng, model, model_link, 8 * COUNT);

	expect_like_other(text, &(struct packets){ packets.at, packets.count, link }, model,
			  &packets);
	packets_free(&packets);
}

static void expect_wrapped(const char *before, uint32_t at, const uint8_t *bytes, uint32_t size,
			   uint32_t link)
{
	struct rng rng = rng_start();
	char text[200];

	for (size_t i = 0; i < ARRAY_SIZE(inner_texts); i++) {
		struct packets bare = packets_witnessing(&rng, inner_texts[i], 1, COUNT);
		struct packets wrapped = insert(&bare, at, bytes, size, link);

		(void)snprintf(text, sizeof(text), "%s(%s)", before, inner_texts[i]);
		expect_like_other(text, &wrapped, inner_texts[i], &bare);
		packets_free(&bare);
		packets_free(&wrapped);
	}
}

#define VXLAN_AT(udp, vni) \
	[(udp) + 2] = 4789 >> 8, 4789 & 0xff, [(udp) + 8] = 8, [(udp) + 14] = (vni)

static void vxlan_holds_a_frame(void **state)
{
	/* IPv4 with one word of options, and in that IPv6. */
	static const uint8_t headers[54 + 70] = {
		[12] = 0x08, [14] = 0x46, [23] = 17, VXLAN_AT(38, 100),
		[66] = 0x86, 0xdd,	  [74] = 17, VXLAN_AT(108, 101),
	};

	(void)state;
	expect_wrapped("vxlan and ", 0, headers, 54, 1);
	expect_wrapped("vxlan 101 and ", 0, headers + 54, 70, 1);
	expect_wrapped("vxlan 100 and vxlan 101 and ", 0, headers, sizeof(headers), 1);
}

static void vxlan_header(void **state)
{
	(void)state;
	expect_same("ip and vxlan", 1, "udp[2:2] = 4789 and udp[8] = 8", 1);
	expect_same(
		"vxlan 5", NPF_LINK_IPV6,
		"ip6[6] = 17 and ip6[42:2] = 4789 and ip6[48] = 8 and ip6[52:4] & 0xffffff00 = 0x500",
		NPF_LINK_IPV6);
}

/* libpcap's programs for these read unset memory. */
static void tunnels_behind_802_11(void **state)
{
	static const uint8_t headers[24 + 8 + 20 + 16] = {
		0x08,	     [30] = 0x08, [32] = 0x45, [41] = 17, [54] = 6081 >> 8,
		6081 & 0xff, [62] = 0x65, 0x58,
	};

	(void)state;
	expect_wrapped("geneve and ", 0, headers, sizeof(headers), WLAN);
}

static void switch_tags(void **state)
{
	static const uint8_t tag[4] = { 0x08, 0, 0x81, 0 };

	(void)state;
	expect_wrapped("", 12, tag, sizeof(tag), DSA_BRCM);
	expect_wrapped("", 12, tag, sizeof(tag), DSA_MARVELL);
	expect_same("link host 1:2:3:4:5:6", DSA_BRCM, "ether host 1:2:3:4:5:6", 1);
	expect_same("inbound", DSA_BRCM, "link[12] & 0xe0 = 0", 1);
	expect_same("outbound", DSA_BRCM, "link[12] & 0xe0 = 0x20", 1);
	expect_same("inbound", DSA_MARVELL, "link[12] & 0xc0 != 0x40", 1);
	expect_same("outbound", DSA_MARVELL, "link[12] & 0xc0 = 0x40", 1);
}

static void new_names(void **state)
{
	(void)state;
	expect_same("ether proto lldp or slow", 1, "ether proto 0x88cc or 0x8809", 1);
	expect_same("type ctl subtype bar", WLAN, "type ctl subtype 0x80", WLAN);
	expect_same("subtype ba", WLAN, "type ctl subtype 0x90", WLAN);
	expect_same("wlan subtype ack", PPI, "wlan[0] & 0xfc = 0xd4", PPI);
	expect_same("wlan dir fromds", PPI, "wlan[1] & 3 = 2", PPI);
	expect_same("link src $a8", BACNET, "link[4] = 0xa8", BACNET);
	expect_same("link dst $7", BACNET, "link[3] = 7", BACNET);
	expect_same("broadcast", BACNET, "link[3] = 255", BACNET);
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's name. */
int __wrap_ether_hostton(const char *name, struct ether_addr *address);

/* Stands for /etc/ethers, with a name that needs no resolver. */
int __wrap_ether_hostton(const char *name, struct ether_addr *address)
{
	*address = (struct ether_addr){ { 1, 2, 3, 4, 5, 6 } };
	return strcmp(name, "192.0.2.1");
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void gateway(void **state)
{
	struct npf_diag diag = { .size = sizeof(diag) };
	struct npf_filter *filter;

	(void)state;
	expect_same("gateway \\192.0.2.1 and ip", 1,
		    "ether host 1:2:3:4:5:6 and not host 192.0.2.1 and ip", 1);
	assert_int_equal(npf_compile("gateway \\192.0.2.2", NULL, &filter, &diag), -EINVAL);
	assert_non_null(strstr(diag.message, "unknown Ethernet host"));
}

static int match_chain(struct npf_filter *filter, uint32_t headers)
{
	uint8_t packet[40 + 8 * 40] = { 0x60 }; /* next header 0 is hop-by-hop options */

	packet[40 + 8 * (headers - 1)] = 6;
	return npf_match(filter, NPF_LINK_RAW, packet, sizeof(packet), sizeof(packet));
}

static void protochain_is_bounded(void **state)
{
	/* In libpcap this AH leads to itself for ever. */
	static const uint8_t endless[60] = { 0x45, [9] = 51, [20] = 51, 3 };
	struct npf_diag diag = { .size = sizeof(diag) };
	struct npf_filter *filter;
	char text[257 * 20], *end = text;

	(void)state;
	assert_int_equal(npf_compile("protochain 6", NULL, &filter, NULL), 0);
	assert_int_equal(match_chain(filter, 32), 1);
	assert_int_equal(match_chain(filter, 33), 0);
	assert_int_equal(npf_match(filter, NPF_LINK_RAW, endless, 60, 60), 0);
	npf_filter_free(filter);

	end = stpcpy(end, "protochain 6");
	for (int i = 1; i < 256; i++)
		end = stpcpy(end, " or 6");
	assert_int_equal(npf_compile(text, NULL, &filter, NULL), 0);
	npf_filter_free(filter);
	stpcpy(end, " or 6");
	assert_int_equal(npf_compile(text, NULL, &filter, &diag), -E2BIG);
	assert_non_null(strstr(diag.message, "at most 256"));
}

static void byte_masks_stand_alone(void **state)
{
	struct npf_diag diag = { .size = sizeof(diag) };
	struct npf_filter *filter;

	(void)state;
	assert_int_equal(npf_compile("ip and byte 8 & 5", NULL, &filter, &diag), -EINVAL);
	assert_non_null(strstr(diag.message, "'link[8] & 5 != 0'"));
}

static void listing(void **state)
{
	static const char *const cases[][2] = {
		{ "tcp[(tcp[12] & 0xf0) >> 2:4] = 0x47455420", "L2(14)[0:4] = 0x47455420\n" },
		{ "ip and udp port (53 or 123)", "either L1(14)[0:2] in {53, 123}\n" },
		{ "ip[2:2] - (ip[0] & 15) * 4 > len",
		  "calc ([16:2] - (([14:1] & 0xf) * 4)) > len\n" },
		{ "ip[len - 1] = 7", "calc [(len - 1) + 14:1] = 7\n" },
		{ "vxlan and arp", "b0 := b4 + 8\n  b0[12:2] = 0x0806\n" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char text[2000] = "";
		FILE *out = fmemopen(text, sizeof(text), "w");
		struct npf_filter *filter;

		assert_int_equal(npf_compile(cases[i][0], NULL, &filter, NULL), 0);
		assert_int_equal(npf_filter_emit(filter, NPF_LINK_ETHERNET, "npf", out, NULL), 0);
		assert_int_equal(fclose(out), 0);
		npf_filter_free(filter);
		if (!strstr(text, cases[i][1]))
			fail_msg("%s gives\n%s", cases[i][0], text);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(vxlan_holds_a_frame),
		cmocka_unit_test(vxlan_header),
		cmocka_unit_test(tunnels_behind_802_11),
		cmocka_unit_test(switch_tags),
		cmocka_unit_test(new_names),
		cmocka_unit_test(gateway),
		cmocka_unit_test(protochain_is_bounded),
		cmocka_unit_test(byte_masks_stand_alone),
		cmocka_unit_test(listing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
