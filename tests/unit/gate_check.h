/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* A gate on one end of a veth pair, beside a socket with no filter that shows what is delivered. */
#ifndef TESTS_UNIT_GATE_CHECK_H
#define TESTS_UNIT_GATE_CHECK_H

#include "libnpf/gate/gate.h"
#include "libnpf/gate/sys.h"
#include "tests/support/packets.h"
#include "tests/support/veth.h"

#include <arpa/inet.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#define FRAME_MAX 1500
#define PATIENCE_MS 60000

struct setup {
	uint32_t linktype;
	enum npf_gate_level level;
	uint32_t snaplen;
	bool xdp;
	uint32_t flags, follow;
};

struct bench {
	struct setup setup;
	struct npf_gate *gate;
	int out, plain, gated, sockets_map;
	uint32_t warnings;
	char warning[400];
	/* The last packet, as it is delivered, and how many of its bytes have passed the gate. */
	uint8_t data[FRAME_MAX + 32];
	uint32_t size, passed;
	uint64_t kept, unwanted, stopped; /* the last are some of the unwanted */
};

/* A test that has made `va` and `vb` by itself sets this. */
static bool has_pair;

static inline int open_tap(const char *name, uint32_t linktype)
{
	struct sockaddr_ll address = { AF_PACKET, htons(ETH_P_ALL), if_nametoindex(name) };
	int fd = socket(AF_PACKET, linktype == NPF_LINK_ETHERNET ? SOCK_RAW : SOCK_DGRAM, 0);

	assert_int_equal(setsockopt(fd, SOL_PACKET, PACKET_AUXDATA, &(int){ 1 }, sizeof(int)), 0);
	assert_int_equal(bind(fd, (void *)&address, sizeof(address)), 0);
	return fd;
}

static inline void note_warning(void *context, const char *message)
{
	struct bench *bench = context;

	snprintf(bench->warning, sizeof(bench->warning), "%s", message);
	bench->warnings++;
}

static inline void bench_open(struct bench *bench, struct setup setup)
{
	struct npf_gate_opts opts = { setup.linktype, setup.snaplen, setup.follow,
				      setup.flags,    setup.level,   -1,
				      note_warning,   bench };
	struct npf_diag diag = { .size = sizeof(diag) };
	bool native;
	int err;

	if (!has_pair) {
		veth_enter();
		veth_pair("va", "vb", 1);
	}
	has_pair = true;
	if (setup.xdp)
		opts.sockets_map = npf_sys_map(BPF_MAP_TYPE_XSKMAP, "test", 4, 4, 1, 0);
	*bench = (struct bench){ setup, .out = veth_socket("va"), .sockets_map = opts.sockets_map };
	/* The socket that was bound first gets a packet last, so it is the one to wait for. */
	bench->plain = open_tap("vb", setup.linktype);
	bench->gated = open_tap("vb", setup.linktype);
	err = npf_gate_new(&opts, &bench->gate, &diag);
	if (err == -EPERM) {
		print_message("This test cannot run: %s\n", diag.message);
		skip();
	}
	if (err ||
	    (setup.xdp ? npf_gate_attach_xdp(bench->gate, if_nametoindex("vb"), 0, &native, &diag)
		       : npf_gate_attach_socket(bench->gate, bench->gated, &diag)))
		fail_msg("%s", diag.message);
}

static inline void bench_close(struct bench *bench)
{
	npf_gate_free(bench->gate);
	close(bench->out);
	close(bench->plain);
	close(bench->gated);
	if (bench->setup.xdp)
		close(bench->sockets_map);
}

static inline void follow(struct bench *bench, struct npf_filter *filter, bool flows)
{
	assert_int_equal(npf_gate_follow(bench->gate, &filter, !!filter, flows, NULL), 0);
}

static inline void put16(uint8_t *at, uint32_t value)
{
	at[0] = value >> 8;
	at[1] = value;
}

/* A gate must let go of a filter before that is freed. */
static inline void release(struct bench *bench, struct npf_filter *filter)
{
	follow(bench, NULL, false);
	npf_filter_free(filter);
}

/* An emulated kernel gets a share of the work. */
static inline uint32_t share_of(uint32_t count)
{
	return (count - 1) / setting("NPF_TEST_SHARE", 1) + 1;
}

/* Returns its size. */
static inline uint32_t cook(uint8_t *header, uint32_t linktype, const struct sockaddr_ll *from)
{
	bool old = linktype == NPF_LINK_LINUX_SLL;

	if (!old && linktype != NPF_LINK_LINUX_SLL2)
		return 0;
	memset(header, 0, 20);
	put16(header + (old ? 14 : 0), ntohs(from->sll_protocol));
	put16(header + (old ? 2 : 8), from->sll_hatype);
	put16(header + (old ? 4 : 6), old ? from->sll_halen : from->sll_ifindex);
	header[old ? 1 : 10] = from->sll_pkttype;
	header[11] = old ? 0 : from->sll_halen;
	memcpy(header + (old ? 6 : 12), from->sll_addr, from->sll_halen);
	return old ? 16 : 20;
}

/* Returns how many bytes the kernel holds. */
static inline uint32_t receive_plain(struct bench *bench)
{
	uint32_t link = bench->setup.linktype, header;
	uint8_t bytes[FRAME_MAX];
	uint64_t control[8];
	struct sockaddr_ll from;
	struct msghdr message = { &from, sizeof(from), &(struct iovec){ bytes, sizeof(bytes) },
				  1,	 control,      sizeof(control) };
	ssize_t size = recvmsg(bench->plain, &message, MSG_DONTWAIT);
	const struct tpacket_auxdata *aux = (void *)CMSG_DATA((struct cmsghdr *)control);
	uint8_t *type, *rest;

	assert_true(size > 0);
	header = cook(bench->data, link, &from);
	memcpy(bench->data + header, bytes, size);
	bench->size = header + size;
	if (!(aux->tp_status & TP_STATUS_VLAN_VALID) || link == NPF_LINK_RAW)
		return size;
	rest = bench->data + (header ? header : ETH_HLEN);
	type = link == NPF_LINK_LINUX_SLL2 ? bench->data : rest - 2;
	memmove(rest + 4, rest, bench->data + bench->size - rest);
	memcpy(rest + 2, type, 2);
	put16(rest, aux->tp_vlan_tci);
	put16(type, aux->tp_vlan_tpid);
	bench->size += 4;
	return size;
}

static inline uint64_t filtered(const struct bench *bench)
{
	struct npf_gate_counts counts;

	npf_gate_count(bench->gate, &counts);
	return counts.filtered;
}

/* The kernel discards such a frame. */
static inline bool ends_in_tag(const uint8_t *frame, uint32_t size)
{
	uint32_t type = npf_load(frame + 12, 2);

	return (type == ETH_P_8021Q || type == ETH_P_8021AD) && size < ETH_HLEN + 6;
}

/* Send an Ethernet frame. False if it cannot be delivered. XDP's verdict shows in its count. */
static inline bool transmit(struct bench *bench, const uint8_t *frame, uint32_t size)
{
	uint64_t before = filtered(bench);
	uint32_t held;
	ssize_t got;

	if (size <= ETH_HLEN || size > FRAME_MAX || ends_in_tag(frame, size))
		return false;
	veth_send(bench->out, frame, size);
	assert_int_equal(poll(&(struct pollfd){ bench->plain, POLLIN }, 1, PATIENCE_MS), 1);
	got = recv(bench->gated, NULL, 0, MSG_DONTWAIT | MSG_TRUNC);
	held = receive_plain(bench);
	if (bench->setup.xdp)
		got = filtered(bench) == before ? held : 0;
	bench->passed = got > 0 ? got + bench->size - held : 0;
	if (bench->setup.level == NPF_GATE_EBPF)
		assert_int_equal(filtered(bench) - before, !bench->passed);
	return true;
}

static inline bool keeps(const struct bench *bench, struct npf_filter *filter, uint32_t caplen)
{
	return npf_match(filter, bench->setup.linktype, bench->data,
			 caplen && caplen < bench->size ? caplen : bench->size, bench->size);
}

static inline void fail_on_packet(const struct bench *bench, const char *what)
{
	for (uint32_t i = 0; i < bench->size && i < 120; i++)
		fprintf(stderr, "%02x", bench->data[i]);
	fail_msg("\n%s\nlink type %u, level %d, snaplen %u: %u of %u bytes have passed", what,
		 bench->setup.linktype, bench->setup.level, bench->setup.snaplen, bench->passed,
		 bench->size);
}

/* What the filter keeps passes, whether it is cut first or not, and with the same verdict. */
static inline void expect_superset(struct bench *bench, struct npf_filter *filter,
				   const uint8_t *frame, uint32_t size, const char *what)
{
	bool whole, wanted;

	if (!transmit(bench, frame, size))
		return;
	whole = keeps(bench, filter, 0);
	wanted = whole || keeps(bench, filter, bench->setup.snaplen);
	if (bench->passed ? keeps(bench, filter, bench->passed) != whole : wanted)
		fail_on_packet(bench, what);
	bench->kept += wanted;
	bench->unwanted += !wanted;
	bench->stopped += !bench->passed;
}

/* `tags` has the TPID of each, from the outside, and ends with 0. Returns the new size. */
static inline uint32_t add_tags(uint8_t *frame, uint32_t size, const uint32_t *tags, uint32_t id)
{
	for (uint8_t *at = frame + 12; *tags; tags++, at += 4, size += 4) {
		memmove(at + 4, at, frame + size - at);
		put16(at, *tags);
		put16(at + 2, id);
	}
	return size;
}

/* Whether a UDP packet from 10.0.0.0 + `from` to this port passes. */
static inline bool udp_passes(struct bench *bench, uint32_t from, uint16_t port)
{
	uint8_t frame[VETH_UDP_SIZE];

	veth_udp(frame, sizeof(frame), from, 0, port, 0);
	assert_true(transmit(bench, frame, sizeof(frame)));
	return bench->passed;
}

/* 10.0.0.0 + `number`. */
static inline struct npf_member host(uint32_t number)
{
	struct npf_member member = { NPF_MEMBER_IPV4, { 10, number >> 16, number >> 8, number } };

	memcpy(member.high, member.low, sizeof(member.high));
	return member;
}

static inline npf_rule_t add(struct npf_filter *filter, const char *text, bool drops)
{
	struct npf_actions actions = { sizeof(actions), drops ? NPF_ACTION_DROP : 0 };
	struct npf_rule_opts opts = { sizeof(opts), .actions = &actions,
				      .flags = drops ? NPF_RULE_FIRST : 0 };
	npf_rule_t rule;

	assert_int_equal(npf_rule_add(filter, text, &opts, &rule, NULL), 0);
	return rule;
}

static inline struct npf_filter *filter_of(const char *text, uint32_t linktype, uint32_t flags)
{
	struct npf_compile_opts opts = { sizeof(opts), linktype, NPF_FILTER_LINKTYPE | flags,
					 "scalar" };
	struct npf_filter *filter;

	assert_int_equal(npf_filter_new(&opts, &filter, NULL), 0);
	assert_int_equal(npf_set_assign(filter, "a", NULL, 0, NULL), 0);
	assert_int_equal(npf_set_assign(filter, "b", NULL, 0, NULL), 0);
	if (text)
		assert_int_equal(npf_rule_add(filter, text, NULL, NULL, NULL), 0);
	return filter;
}

#endif
