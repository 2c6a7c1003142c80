// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Live packets are the ones that were sent: their bytes, headers, order and queue. */
#include "tests/unit/live_check.h"

#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <pcap/pcap.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <time.h>

static const uint32_t modes[] = { 0, NPF_LIVE_IMMEDIATE };
static const char *const offloads[] = { "ebpf", "cbpf", "none" };

/* Put a tag in front of any that the frame has. Returns the new size. */
static size_t tag(uint8_t *frame, size_t size, uint16_t tpid, uint16_t tci)
{
	memmove(frame + 16, frame + 12, size - 12);
	memcpy(frame + 12, (uint8_t[]){ tpid >> 8, tpid & 0xff, tci >> 8, tci & 0xff }, 4);
	return size + 4;
}

/* Frame `serial` of a mix of sizes, ports and tags. */
static size_t mixed_frame(uint8_t *frame, uint32_t serial)
{
	struct rng rng = { serial };
	size_t size = PICK(&rng, 60, 61, 62, 63, 300, 1514, 1982, 1983, 2100, 9000);

	veth_udp(frame, size, 1 + rng_below(&rng, 4), 9, PICK(&rng, 53, 80), serial);
	frame[size - 1] = serial & 0xff;
	for (uint32_t tags = PICK(&rng, 0, 0, 1, 2); tags; tags--)
		size = tag(frame, size, PICK(&rng, 0x8100, 0x88a8), PICK(&rng, 0, 7, 0xb007));
	return size;
}

static int lay_jumbo_wire(void)
{
	int fd = lay_wire();

	veth_ip("link set va mtu 65000");
	veth_ip("link set vb mtu 65000");
	return fd;
}

static void expect_selection(int fd, struct npf_live_opts opts, const char *text)
{
	enum {
		FRAMES = 200
	};
	struct npf_filter *filter = compile(text);
	struct npf_live *live = start_live(opts, filter);
	pcap_t *dead = pcap_open_dead(DLT_EN10MB, 262144);
	struct bpf_program program;
	uint8_t frame[9100];
	struct haul haul;
	size_t at = 0;

	assert_int_equal(pcap_compile(dead, &program, text, 1, PCAP_NETMASK_UNKNOWN), 0);
	for (uint32_t i = 0; i < FRAMES; i++)
		veth_send(fd, frame, mixed_frame(frame, i));
	npf_live_stop(live);
	haul = haul_in(live, 0);
	assert_int_equal(haul.end, 0);
	for (uint32_t i = 0; i < FRAMES; i++) {
		uint32_t size = mixed_frame(frame, i);
		uint32_t caplen = opts.snaplen && opts.snaplen < size ? opts.snaplen : size;

		if (!bpf_filter(program.bf_insns, frame, size, size))
			continue;
		assert_true(at < haul.count);
		assert_int_equal(haul.packets[at].len, size);
		assert_int_equal(haul.packets[at].caplen, caplen);
		assert_memory_equal(haul.packets[at++].data, frame, caplen);
	}
	assert_true(at);
	assert_int_equal(haul.count, at);
	if (strcmp(npf_live_offload(live), "cbpf"))
		assert_accounted(live, FRAMES);
	haul_free(haul);
	pcap_freecode(&program);
	pcap_close(dead);
	npf_live_close(live);
	npf_filter_free(filter);
}

static void test_selects_as_libpcap_does_from_a_file(void **state)
{
	int fd = lay_jumbo_wire();

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(offloads) * ARRAY_SIZE(modes); i++) {
		struct npf_live_opts opts = { .flags = modes[i % 2], .offload = offloads[i / 2] };

		expect_selection(fd, opts, "");
		expect_selection(fd, opts, "udp port 53 or (vlan 7 and vlan and host 10.0.0.2)");
		/* The filter reads past the snap length. */
		opts.snaplen = 20;
		expect_selection(fd, opts, "ether[299] & 1 = 1 or ether[12:2] = 0x88a8");
	}
	/* What the host sends has its tags in place. */
	expect_selection(fd, (struct npf_live_opts){ NAMES("va") }, "vlan 7 and udp port 80");
	close(fd);
}

static void test_keeps_the_longest_packets_whole(void **state)
{
	static uint8_t frame[65014];
	int fd = lay_jumbo_wire();

	(void)state;
	veth_udp(frame, sizeof(frame), 1, 2, 3, 4);
	for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
		struct npf_live_opts opts = { .flags = modes[i], .pool_size = 4 << 20 };
		struct npf_live *live = start_live(opts, NULL);
		struct haul haul;

		veth_send(fd, frame, sizeof(frame));
		haul = stop_and_haul(live, 1);
		assert_frame(haul.packets, frame, sizeof(frame));
		haul_free(haul);
		npf_live_close(live);
	}
	close(fd);
}

static void test_rules_drop_and_cut(void **state)
{
	struct npf_actions drop = { .size = sizeof(drop), .flags = NPF_ACTION_DROP };
	struct npf_actions cut = { .size = sizeof(cut), .snaplen = 50 };
	struct npf_rule_opts opts = { .size = sizeof(opts) };
	struct npf_filter *filter = compile("port 1");
	int fd = lay_wire();
	struct npf_live *live;
	struct haul haul;

	(void)state;
	opts.actions = &drop;
	assert_ok(npf_rule_add(filter, "port 2", &opts, NULL, &diag));
	opts.actions = &cut;
	assert_ok(npf_rule_add(filter, "portrange 1-3", &opts, NULL, &diag));
	live = start_live((struct npf_live_opts){ 0 }, filter);
	for (uint16_t port = 1; port <= 4; port++)
		send_udp(fd, 1, port, port);
	haul = stop_and_haul(live, 2);
	assert_int_equal(haul.packets[0].caplen, VETH_UDP_SIZE);
	assert_int_equal(serial_of(haul.packets[1].data), 3);
	assert_int_equal(haul.packets[1].caplen, 50);
	assert_int_equal(assert_accounted(live, 4).delivered_bytes, VETH_UDP_SIZE + 50);
	haul_free(haul);
	npf_live_close(live);

	live = start_live((struct npf_live_opts){ .flags = NPF_LIVE_CANDIDATES, .offload = "none" },
			  filter);
	send_udp(fd, 1, 4, 4);
	haul_free(stop_and_haul(live, 1));
	npf_live_close(live);
	npf_filter_free(filter);
	close(fd);
}

static void test_follows_on_several_queues(void **state)
{
	struct npf_live_opts opts = { .queues = 3, .follow = NPF_FOLLOW_CONNECTION };
	struct npf_filter *filter = compile("udp[8] = 1");
	uint8_t frame[VETH_UDP_SIZE];
	int fd = lay_wire();
	struct npf_live *live = start_live(opts, filter);

	(void)state;
	for (uint32_t i = 0; i < 3 * 20; i++) {
		veth_udp(frame, sizeof(frame), i % 20, 99, 7, 0);
		frame[VETH_UDP_SERIAL] = i / 20;
		veth_send(fd, frame, sizeof(frame));
	}
	npf_live_stop(live);
	for (uint32_t i = 0; i < opts.queues; i++)
		haul_free(haul_in(live, i));
	assert_int_equal(assert_accounted(live, 3 * 20).delivered, 2 * 20);
	npf_live_close(live);
	npf_filter_free(filter);
	close(fd);
}

/* Variant 0 to 15 of a packet between a pair of hosts, whose number is its last byte. */
static size_t pair_frame(uint8_t *frame, uint8_t pair, uint32_t variant)
{
	uint32_t from = variant & 1 ? pair : 999, to = variant & 1 ? 999 : pair;
	size_t size = 80;

	veth_udp(frame, size, from, to, variant, 0);
	if (pair & 1) {
		memcpy(frame + 12, "\x86\xdd\x60\0\0\0\0\x1a\x11\x40", 10);
		memset(frame + 22, 0x20, 32);
		frame[variant & 1 ? 37 : 53] = pair;
	}
	if (variant & 2)
		frame[20] = pair & 1 ? 44 : 0x21; /* a fragment */
	frame[size - 1] = pair;
	for (uint32_t tags = variant >> 2; tags; tags--)
		size = tag(frame, size, 0x8100, tags);
	return size;
}

static void test_a_pair_of_hosts_has_one_queue(void **state)
{
	enum {
		PAIRS = 64,
		QUEUES = 4
	};
	int fds[2] = { lay_wire(), veth_socket("vb") }, homes[PAIRS] = { 0 };
	struct npf_live *live = start_live((struct npf_live_opts){ .queues = QUEUES }, NULL);
	uint8_t frame[100];

	(void)state;
	for (uint32_t i = 0; i < PAIRS * 16; i++)
		veth_send(fds[i / PAIRS & 1], frame, pair_frame(frame, i % PAIRS, i / PAIRS));
	npf_live_stop(live);
	for (int queue = 0; queue < QUEUES; queue++) {
		struct haul haul = haul_in(live, queue);
		uint32_t families = 0;

		for (size_t i = 0; i < haul.count; i++) {
			uint8_t pair = haul.packets[i].data[haul.packets[i].caplen - 1];

			assert_true(!homes[pair] || homes[pair] == queue + 1);
			homes[pair] = queue + 1;
			families |= 1u << (pair & 1);
		}
		assert_int_equal(families, 3);
		assert_int_equal(stats_of(live, queue).packets, haul.count);
		haul_free(haul);
	}
	assert_int_equal(assert_accounted(live, PAIRS * 16).delivered, PAIRS * 16);
	npf_live_close(live);
	close(fds[0]);
	close(fds[1]);
}

static void test_merges_interfaces_by_time(void **state)
{
	enum {
		FRAMES = 6000
	};
	int fds[2] = { lay_wire() };

	(void)state;
	veth_pair("vc", "vd", 1);
	fds[1] = veth_socket("vc");
	for (size_t mode = 0; mode < ARRAY_SIZE(modes); mode++) {
		struct npf_live_opts opts = { NAMES("vb", "vd"), .flags = modes[mode],
					      .pool_size = 128 << 20, .flush_ms = 200 };
		struct npf_live *live = start_live(opts, NULL);
		uint32_t count = modes[mode] ? FRAMES / 10 : FRAMES, last[2] = { 0 };
		struct haul haul;

		/* One fills its blocks long before the other. */
		for (uint32_t i = 0; i < count; i++)
			send_udp(fds[i % 10 == 0], 1, 1, i);
		haul = stop_and_haul(live, count);
		for (uint32_t i = 0; i < count; i++) {
			uint32_t serial = serial_of(haul.packets[i].data);

			assert_int_equal(haul.packets[i].interface, serial % 10 == 0);
			assert_true(serial >= last[serial % 10 == 0]);
			last[serial % 10 == 0] = serial;
			if (!modes[mode])
				assert_int_equal(serial, i);
		}
		haul_free(haul);
		npf_live_close(live);
	}
	close(fds[0]);
	close(fds[1]);
}

static void test_directions(void **state)
{
	int in = lay_wire(), out = veth_socket("vb");

	(void)state;
	for (size_t i = 0; i < 2 * ARRAY_SIZE(offloads); i++) {
		struct npf_live_opts opts = {
			.flags = i % 2 ? NPF_LIVE_NO_INCOMING : NPF_LIVE_NO_OUTGOING,
			.offload = offloads[i / 2],
		};
		struct npf_live *live = start_live(opts, NULL);
		struct haul haul;

		send_udp(in, 1, 1, 0);
		send_udp(out, 1, 1, 1);
		haul = stop_and_haul(live, 1);
		assert_int_equal(serial_of(haul.packets[0].data), i % 2);
		assert_accounted(live, 1);
		haul_free(haul);
		npf_live_close(live);
	}
	close(in);
	close(out);
}

static void test_loopback_shows_a_packet_once(void **state)
{
	int fd;

	(void)state;
	veth_enter();
	fd = veth_socket("lo");
	for (size_t i = 0; i < 2 * ARRAY_SIZE(offloads); i++) {
		struct npf_live_opts opts = { NAMES(i % 2 ? "any" : "lo"),
					      .offload = offloads[i / 2] };
		struct npf_live *live = start_live(opts, NULL);

		send_udp(fd, 1, 1, 0);
		haul_free(stop_and_haul(live, 1));
		assert_accounted(live, 1);
		npf_live_close(live);
	}
	close(fd);
}

static void test_cooked_headers(void **state)
{
	uint8_t sll[] = { 0, 3, 0, 1, 0, 6, 2, 0, 0, 0, 0, 1, 0, 0, 0x88, 0xa8 };
	uint8_t sll2[] = { 0x88, 0xa8, 0, 0, 0, 0, 0, 0, 0, 1, 3, 6, 2, 0, 0, 0, 0, 1, 0, 0 };
	uint8_t frame[2100], expected[2200];
	int fd = lay_jumbo_wire();

	(void)state;
	sll2[7] = if_nametoindex("vb");
	for (int i = 0; i < 2 * 4; i++) {
		bool old = i % 2;
		struct npf_live_opts opts = { NAMES("any"), .flags = NPF_LIVE_NO_OUTGOING,
					      .linktype = old ? NPF_LINK_LINUX_SLL : 0 };
		struct npf_live *live = start_live(opts, NULL);
		size_t header = old ? sizeof(sll) : sizeof(sll2);
		/* Its IP length reads as the type in an inner tag. */
		size_t size = 14 + 0x0800;
		struct haul haul;

		veth_udp(frame, size, 1, 2, 3, 4);
		for (int inner = 0; inner < i / 2; inner++)
			size = tag(frame, size, 0x8100, 0x4500);
		size = tag(frame, size, 0x88a8, 0x2005);
		memcpy(mempcpy(expected, old ? sll : sll2, header), frame + 14, size - 14);
		veth_send(fd, frame, size);
		haul = stop_and_haul(live, 1);
		assert_int_equal(haul.packets[0].linktype,
				 old ? NPF_LINK_LINUX_SLL : NPF_LINK_LINUX_SLL2);
		assert_frame(haul.packets, expected, header + size - 14);
		haul_free(haul);
		npf_live_close(live);
	}
	close(fd);
}

static void test_a_device_without_a_link_header(void **state)
{
	struct ifreq request = { .ifr_name = "tun", .ifr_flags = IFF_TUN | IFF_NO_PI };
	struct npf_live *raw, *mixed;
	uint8_t frame[VETH_UDP_SIZE];
	struct haul haul;
	int tun;

	(void)state;
	close(lay_wire());
	tun = open("/dev/net/tun", O_RDWR | O_CLOEXEC);
	if (tun < 0)
		skip();
	assert_int_equal(ioctl(tun, TUNSETIFF, &request), 0);
	veth_ip("link set tun addrgenmode none");
	veth_ip("link set tun up");
	raw = start_live((struct npf_live_opts){ NAMES("tun") }, NULL);
	mixed = start_live((struct npf_live_opts){ NAMES("vb", "tun") }, NULL);
	veth_udp(frame, sizeof(frame), 1, 2, 3, 4);
	assert_int_equal(write(tun, frame + 14, sizeof(frame) - 14), sizeof(frame) - 14);

	haul = stop_and_haul(raw, 1);
	assert_int_equal(haul.packets[0].linktype, NPF_LINK_RAW);
	assert_frame(haul.packets, frame + 14, sizeof(frame) - 14);
	haul_free(haul);
	haul = stop_and_haul(mixed, 1);
	assert_int_equal(haul.packets[0].linktype, NPF_LINK_LINUX_SLL2);
	assert_memory_equal(haul.packets[0].data + 20, frame + 14, sizeof(frame) - 14);
	haul_free(haul);
	npf_live_close(raw);
	npf_live_close(mixed);
	close(tun);
}

/* libpcap reads back what was written, with its time to this many nanoseconds. */
static void expect_file(struct npf_reader *reader, struct npf_writer_opts opts, uint32_t step)
{
	struct npf_packet packet = { .size = sizeof(packet) };
	char error[PCAP_ERRBUF_SIZE], bytes[512];
	int fd = memfd_create("capture", MFD_CLOEXEC);
	struct pcap_pkthdr *header;
	struct npf_writer *writer;
	const u_char *data;
	pcap_t *pcap;

	opts.size = sizeof(opts);
	assert_int_equal(npf_reader_packet(reader, 0, &packet), 0);
	assert_in_range(packet.seconds, time(NULL) - 600, time(NULL) + 1);
	assert_ok(npf_writer_open(fd, reader, &opts, &writer, &diag));
	assert_ok(npf_writer_copy(writer, reader, UINT64_MAX, 0, &diag));
	assert_ok(npf_writer_close(writer, &diag));
	assert_int_equal(!!memmem(bytes, pread(fd, bytes, sizeof(bytes), 0), "vb\0\0", 4),
			 opts.format == NPF_FORMAT_PCAPNG);
	lseek(fd, 0, SEEK_SET);
	pcap = pcap_fopen_offline_with_tstamp_precision(fdopen(fd, "r"), PCAP_TSTAMP_PRECISION_NANO,
							error);
	assert_non_null(pcap);
	assert_int_equal(pcap_next_ex(pcap, &header, &data), 1);
	assert_frame(&packet, data, header->caplen);
	assert_int_equal(header->ts.tv_sec, packet.seconds);
	assert_int_equal(header->ts.tv_usec, packet.nanoseconds - packet.nanoseconds % step);
	assert_int_equal(pcap_next_ex(pcap, &header, &data), PCAP_ERROR_BREAK);
	pcap_close(pcap);
}

static void test_writes_files(void **state)
{
	int fd = lay_wire();
	struct npf_live *live = start_live((struct npf_live_opts){ 0 }, NULL);
	struct npf_reader *reader = npf_live_reader(live, 0);
	const struct npf_batch *batch;

	(void)state;
	send_udp(fd, 1, 1, 0);
	assert_int_equal(npf_reader_next(reader, &batch, &diag), 1);
	expect_file(reader, (struct npf_writer_opts){ 0 }, 1000);
	expect_file(reader, (struct npf_writer_opts){ .flags = NPF_WRITE_NANO }, 1);
	expect_file(reader, (struct npf_writer_opts){ .format = NPF_FORMAT_PCAPNG }, 1);
	npf_live_close(live);
	close(fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_selects_as_libpcap_does_from_a_file),
		cmocka_unit_test(test_keeps_the_longest_packets_whole),
		cmocka_unit_test(test_rules_drop_and_cut),
		cmocka_unit_test(test_follows_on_several_queues),
		cmocka_unit_test(test_a_pair_of_hosts_has_one_queue),
		cmocka_unit_test(test_merges_interfaces_by_time),
		cmocka_unit_test(test_directions),
		cmocka_unit_test(test_loopback_shows_a_packet_once),
		cmocka_unit_test(test_cooked_headers),
		cmocka_unit_test(test_a_device_without_a_link_header),
		cmocka_unit_test(test_writes_files),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
