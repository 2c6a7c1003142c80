// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The libpcap source, on veth pairs. */
#include "tests/support/intake.h"

#include <pcap/pcap.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PCAP(...) ((struct npf_live_opts){ .source = "pcap", __VA_ARGS__ })
#define COUNT 1000

static bool hide_libpcap;

void *__real_dlopen(const char *name, int flags);
void *__wrap_dlopen(const char *name, int flags);

void *__wrap_dlopen(const char *name, int flags)
{
	return hide_libpcap && strstr(name, "libpcap") ? NULL : __real_dlopen(name, flags);
}

static void enter(void)
{
	veth_enter();
	veth_pair("va", "vb", 1);
}

static void it_delivers_what_the_filter_keeps_from_the_start_to_the_stop(void **state)
{
	uint8_t seen[2 * COUNT] = { 0 };
	struct intake pcap;

	(void)state;
	enter();
	veth_pair("vc", "vd", 1);
	assert_int_equal(intake_try(&pcap, "vb vd", PCAP(.queues = 2)), 0);
	assert_int_equal(npf_compile("udp port 53 or vlan 7", NULL, &pcap.filter, NULL), 0);
	assert_int_equal(npf_live_set_filter(pcap.live, pcap.filter, NULL), 0);
	intake_send("va", 0, 10);
	assert_int_equal(npf_live_start(pcap.live, NULL), 0);
	intake_send("va", 0, COUNT);
	intake_send("vc", COUNT, COUNT);
	intake_finish(&pcap, seen, sizeof(seen));
	for (size_t i = 0; i < sizeof(seen); i++)
		assert_int_equal(seen[i], i % 10 && (i % 5 == 0 || i % 2 == 0));
	assert_int_equal(intake_stats(&pcap).packets, sizeof(seen));
	assert_string_equal(npf_live_offload(pcap.live), "none");
	intake_close(&pcap);
}

static void overload_is_counted(void **state)
{
	static uint8_t seen[20 * COUNT];
	struct npf_live_stats stats;
	struct intake pcap;

	(void)state;
	enter();
	intake_start(&pcap, "vb", PCAP(.pool_size = 1 << 20), NULL);
	intake_send("va", 0, sizeof(seen));
	intake_finish(&pcap, seen, sizeof(seen));
	stats = intake_stats(&pcap);
	assert_true(stats.delivered && stats.dropped[NPF_DROP_RING]);
	assert_int_equal(stats.packets, sizeof(seen));
	intake_close(&pcap);
}

static void direction_link_type_and_length_are_options(void **state)
{
	struct npf_packet packet = { .size = sizeof(packet) };
	const struct npf_batch *batch;
	time_t before = time(NULL);
	struct intake pcap;

	(void)state;
	enter();
	intake_start(&pcap, "any",
		     PCAP(.flags = NPF_LIVE_NO_OUTGOING | NPF_LIVE_IMMEDIATE, .snaplen = 100,
			  .linktype = NPF_LINK_LINUX_SLL2),
		     NULL);
	intake_send("va", 1, 1);
	assert_int_equal(intake_next(&pcap, 0, &batch), 1);
	assert_int_equal(npf_reader_packet(npf_live_reader(pcap.live, 0), 0, &packet), 0);
	assert_int_equal(packet.linktype, NPF_LINK_LINUX_SLL2);
	assert_int_equal(packet.caplen, 100);
	assert_int_equal(packet.len, 1500 + 20);
	assert_in_range(packet.seconds, before, time(NULL) + 1);
	assert_int_equal(intake_finish(&pcap, NULL, 0), 0);
	intake_close(&pcap);
}

static void expect_loss(const char *command, int err)
{
	const struct npf_batch *batch;
	struct intake pcap;
	int count, total = 0;

	enter();
	intake_start(&pcap, "vb", PCAP(), NULL);
	intake_send("va", 0, 100);
	veth_ip("%s", command);
	while ((count = intake_next(&pcap, 0, &batch)) > 0)
		total += count;
	assert_int_equal(total, 100);
	assert_int_equal(count, err);
	intake_close(&pcap);
}

static void a_lost_interface_fails_after_its_packets(void **state)
{
	(void)state;
	expect_loss("link set vb down", -ENETDOWN);
	expect_loss("link del vb", -ENODEV);
}

static void wrong_requests_are_named(void **state)
{
	(void)state;
	enter();
	intake_expect_refusal("vz", PCAP(), -ENODEV, "vz: there is no such");
	intake_expect_refusal("vz", (struct npf_live_opts){ 0 }, -ENODEV, "vz: there is no such");
	intake_expect_refusal("vb", PCAP(.linktype = NPF_LINK_RAW), -EINVAL, "link type 101");
	intake_expect_refusal("vb", PCAP(.offload = "ebpf"), -EINVAL, "offload");
	veth_ip("link set vb down");
	intake_expect_refusal("vb", PCAP(), -ENETDOWN, "vb");
}

static int tick_off(void *context, const struct npf_device *device)
{
	pcap_if_t *at = context;

	while (at && strcmp(at->name, device->name) != 0)
		at = at->next;
	if (!at || !at->flags)
		return -ENOENT;
	at->flags = 0;
	return 0;
}

static void each_of_libpcaps_devices_is_listed_once(void **state)
{
	(void)state;
	char error[PCAP_ERRBUF_SIZE];
	pcap_if_t *all;

	enter();
	assert_int_equal(pcap_findalldevs(&all, error), 0);
	for (pcap_if_t *at = all; at; at = at->next)
		at->flags = 1;
	assert_int_equal(npf_live_devices(tick_off, all, NULL), 0);
	for (pcap_if_t *at = all; at; at = at->next)
		assert_int_equal(at->flags, 0);
	pcap_freealldevs(all);
}

static int count_device(void *context, const struct npf_device *device)
{
	(void)device;
	++*(int *)context;
	return 0;
}

/* The library looks for libpcap once, so this comes first, and in a child. */
static void interfaces_need_no_libpcap(void **state)
{
	struct intake intake;
	int status, devices = 0;

	(void)state;
	enter();
	if (!fork()) {
		hide_libpcap = true;
		_exit(npf_live_devices(count_device, &devices, NULL) || devices != 4 ||
		      npf_live_linktypes("vb", NULL, 0, NULL) < 1 ||
		      npf_live_linktypes("vz", NULL, 0, NULL) != -ENODEV ||
		      intake_try(&intake, "vz", (struct npf_live_opts){ 0 }) != -ENODEV ||
		      intake_try(&intake, "vb", PCAP()) != -ELIBACC ||
		      intake_try(&intake, "vb", (struct npf_live_opts){ 0 }));
	}
	assert_true(wait(&status) > 0);
	assert_int_equal(status, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(interfaces_need_no_libpcap),
		cmocka_unit_test(it_delivers_what_the_filter_keeps_from_the_start_to_the_stop),
		cmocka_unit_test(overload_is_counted),
		cmocka_unit_test(direction_link_type_and_length_are_options),
		cmocka_unit_test(a_lost_interface_fails_after_its_packets),
		cmocka_unit_test(wrong_requests_are_named),
		cmocka_unit_test(each_of_libpcaps_devices_is_listed_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
