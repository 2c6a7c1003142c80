// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The guest's verifier takes each kind of program that a live capture loads, and they filter. */
#include "libnpf/stage/cutoff.h"
#include "tests/kernel/support/paged.h"
#include "tests/kernel/support/session.h"
#include "tests/unit/gate_check.h"

#include <netinet/tcp.h>
#include <npf/follow.h>

#define ETHER NPF_LINK_ETHERNET
#define SEGMENT 100
#define CEILING (3 * SEGMENT)

static const uint32_t one_tag[] = { ETH_P_8021Q, 0 };

static void open_as(struct bench *bench, void **state, uint32_t follow_flags)
{
	struct setup setup = *(struct setup *)*state;

	setup.level = NPF_GATE_EBPF;
	setup.follow = follow_flags;
	bench_open(bench, setup);
}

static void close_unwarned(struct bench *bench, struct npf_filter *filter)
{
	if (bench->warnings)
		fail_msg("%s", bench->warning);
	assert_int_equal(npf_gate_level(bench->gate), NPF_GATE_EBPF);
	bench_close(bench);
	npf_filter_free(filter);
}

static bool tagged_passes(struct bench *bench, uint16_t port)
{
	uint8_t frame[VETH_UDP_SIZE + 4];

	veth_udp(frame, VETH_UDP_SIZE, 1, 0, port, 0);
	assert_true(transmit(bench, frame, add_tags(frame, VETH_UDP_SIZE, one_tag, 7)));
	return bench->passed;
}

/* All but the Ethernet header is outside the buffer's linear part. */
static bool paged_passes(struct bench *bench, uint16_t port)
{
	struct paged paged = paged_open("va");
	uint64_t before = filtered(bench);
	uint8_t frame[VETH_UDP_SIZE];

	veth_udp(frame, sizeof(frame), 1, 0, port, 0);
	paged_send(&paged, frame, sizeof(frame));
	assert_int_equal(poll(&(struct pollfd){ bench->plain, POLLIN }, 1, PATIENCE_MS), 1);
	paged_close(&paged);
	recv(bench->plain, NULL, 0, 0);
	recv(bench->gated, NULL, 0, MSG_DONTWAIT);
	return filtered(bench) == before;
}

/* Code, a list, a set with a prefix, and rules in the index that keep and drop. */
static void expect_rules(void **state, uint32_t flags)
{
	uint32_t link = ((struct setup *)*state)->linktype;
	struct npf_filter *filter = filter_of("src host @a and not src host @b", link, flags);
	struct npf_member one = host(1), net = host(256);
	struct bench bench;
	npf_rule_t drop;

	net.high[3] = 255;
	add(filter, "udp dst port 2 or 4 or 6 or 8 or 10 or 12 or 14 or 16 or 18 or 20 or 21",
	    false);
	add(filter, "udp[2:2] / 2 = 50", false);
	open_as(&bench, state, 0);
	follow(&bench, filter, false);
	assert_false(udp_passes(&bench, 1, 9));
	assert_true(udp_passes(&bench, 1, 21) && udp_passes(&bench, 1, 101));
	assert_true(npf_set_add(filter, "a", &one) == 1 && npf_set_add(filter, "a", &net) == 1);
	assert_true(udp_passes(&bench, 1, 9) && udp_passes(&bench, 300, 9));
	assert_int_equal(npf_set_add(filter, "b", &one), 1);
	assert_false(udp_passes(&bench, 1, 9) || udp_passes(&bench, 2, 9));

	add(filter, "udp and src host 10.0.0.2 and dst port 9", false);
	drop = add(filter, "udp and src host 10.0.0.3 and dst port 4", true);
	npf_gate_settle(bench.gate);
	assert_true(udp_passes(&bench, 2, 9) && !udp_passes(&bench, 3, 4));
	assert_int_equal(npf_rule_remove(filter, drop), 0);
	npf_gate_settle(bench.gate);
	assert_true(udp_passes(&bench, 3, 4));
	assert_true(tagged_passes(&bench, 4) == !!flags && !tagged_passes(&bench, 5));
	assert_true(paged_passes(&bench, 4) && !paged_passes(&bench, 5));
	close_unwarned(&bench, filter);
}

static void rules(void **state)
{
	expect_rules(state, 0);
}

static void deep_rules(void **state)
{
	expect_rules(state, NPF_FILTER_DEEP);
}

static void following(void **state)
{
	struct npf_filter *filter = filter_of("port 53", ((struct setup *)*state)->linktype, 0);
	struct bench bench;

	open_as(&bench, state, NPF_FOLLOW_CONNECTION | NPF_FOLLOW_FTP | NPF_FOLLOW_DEEP);
	follow(&bench, filter, false);
	assert_false(udp_passes(&bench, 1, 54));
	assert_true(udp_passes(&bench, 1, 53) && udp_passes(&bench, 1, 54));
	close_unwarned(&bench, filter);
}

static uint64_t cut_off(const struct bench *bench)
{
	struct npf_gate_counts counts;

	npf_gate_count(bench->gate, &counts);
	return counts.cut_off;
}

/* A segment from port 1024 to port 80. XDP gives the host what it passes, having no socket. */
static bool segment_passes(struct bench *bench, uint8_t flags, uint32_t seq, uint32_t size)
{
	struct tcphdr tcp = { .th_sport = htons(1024),
			      .th_dport = htons(80),
			      .th_seq = htonl(seq),
			      .th_off = 5,
			      .th_flags = flags };
	int tap = bench->setup.xdp ? bench->plain : bench->gated;
	uint64_t before = cut_off(bench);
	uint8_t frame[54 + SEGMENT] = { 0 };

	veth_udp(frame, VETH_UDP_SIZE, 1, 2, 80, 0);
	put16(frame + 16, 40 + size);
	frame[23] = IPPROTO_TCP;
	memcpy(frame + 34, &tcp, sizeof(tcp));
	veth_send(bench->out, frame, 54 + size);
	for (uint32_t ms = 0; cut_off(bench) == before; ms++) {
		assert_true(ms < PATIENCE_MS);
		if (poll(&(struct pollfd){ tap, POLLIN }, 1, 1) == 1)
			return recv(tap, NULL, 0, 0) >= 0;
	}
	return false;
}

/* One packet a second passes anyway, so this goes on until some have not, and counts those. */
static uint64_t send_stream(struct bench *bench, uint32_t isn, uint8_t last)
{
	uint32_t sent = 0, dropped = 0;

	assert_true(segment_passes(bench, TH_SYN, isn, 0));
	for (; dropped < 5; sent += SEGMENT) {
		assert_true(sent < 100 * SEGMENT);
		dropped += !segment_passes(bench, TH_ACK, isn + 1 + sent, SEGMENT);
		assert_true(sent >= CEILING || !dropped);
	}
	assert_true(segment_passes(bench, last | TH_ACK, isn + 1 + sent, 0));
	return dropped;
}

static void cutoff(void **state)
{
	struct npf_filter *filter =
		filter_of("tcp port 80", ((struct setup *)*state)->linktype, NPF_FILTER_DEEP);
	uint64_t dropped, packets = 0, bytes = 0;
	struct npf_cutoff *stage;
	struct bench bench;

	open_as(&bench, state, 0);
	follow(&bench, filter, true);
	assert_int_equal(npf_cutoff_new(&(struct npf_cutoff_opts){ CEILING }, &stage), 0);
	assert_int_equal(npf_gate_set_stage(bench.gate, &stage->stage, NULL), 0);
	assert_false(udp_passes(&bench, 1, 80));
	/* Its sequence numbers wrap. */
	dropped = send_stream(&bench, -4u * SEGMENT, bench.setup.xdp ? TH_RST : TH_FIN);
	/* The same ports again. */
	assert_true(segment_passes(&bench, TH_SYN, 5000, 0));
	assert_true(segment_passes(&bench, TH_ACK, 5001, SEGMENT));
	for (const struct npf_slot *s = stage->slots; s < stage->slots + NPF_SLOT_HALT; s++) {
		packets += s->sides[1].packets;
		bytes += s->sides[1].bytes;
	}
	assert_int_equal(packets, dropped);
	assert_int_equal(bytes, dropped * (40 + SEGMENT));
	close_unwarned(&bench, filter);
	stage->offload.release(&stage->offload);
}

static int lay_wire(void **state)
{
	(void)state;
	has_pair = true;
	return close(guest_wire());
}

static struct setup on_socket = { ETHER, .snaplen = 100 }, on_xdp = { ETHER, .xdp = true };
static struct setup cooked = { NPF_LINK_LINUX_SLL2 };

#define ON(test, setup)                                      \
	{                                                    \
#test " " #setup, test, NULL, NULL, &(setup) \
	}

int main(void)
{
	const struct CMUnitTest tests[] = {
		ON(rules, on_socket),	  ON(rules, on_xdp),	 ON(deep_rules, cooked),
		ON(following, on_socket), ON(following, on_xdp), ON(cutoff, on_socket),
		ON(cutoff, on_xdp),
	};

	return cmocka_run_group_tests(tests, lay_wire, NULL);
}
