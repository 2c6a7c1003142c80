// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The AF_XDP source, on veth pairs, which have copy mode only. */
#include "tests/support/intake.h"

#include <linux/capability.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define XDP(...) ((struct npf_live_opts){ .source = "xdp", __VA_ARGS__ })
#define SMALL .pool_size = 8 << 20
#define COUNT 1000

static void enter(unsigned int queues)
{
	veth_enter();
	veth_pair("va", "vb", queues);
}

static bool link_shows(const char *word)
{
	char command[64];

	snprintf(command, sizeof(command), "ip -d link show dev vb | grep -q '%s'", word);
	return !system(command); /* NOLINT(cert-env33-c) */
}

static void it_takes_what_the_filter_keeps_and_leaves_the_rest_to_the_host(void **state)
{
	uint8_t taken[COUNT] = { 0 }, left[COUNT] = { 0 };
	struct intake xdp, host;

	(void)state;
	enter(4);
	intake_start(&host, "vb", (struct npf_live_opts){ SMALL }, NULL);
	intake_start(&xdp, "vb", XDP(SMALL), "udp port 53 or vlan 7");
	assert_non_null(strstr(xdp.warnings, "vb: AF_XDP takes the packets that it captures"));
	assert_non_null(strstr(xdp.warnings, "copies each packet"));
	assert_string_equal(npf_live_offload(xdp.live), "ebpf");
	intake_send("va", 0, COUNT);
	intake_await(&xdp, COUNT);
	intake_finish(&xdp, taken, COUNT);
	intake_finish(&host, left, COUNT);
	for (int i = 0; i < COUNT; i++) {
		assert_int_equal(taken[i], i % 10 && (i % 5 == 0 || i % 2 == 0));
		assert_int_equal(left[i], !taken[i]);
	}
	assert_int_equal(intake_stats(&xdp).packets, COUNT);
	assert_int_equal(intake_stats(&xdp).kernel_filtered, COUNT / 2);
	intake_close(&xdp);
	intake_close(&host);
}

static void the_host_has_all_before_the_start_and_after_the_stop(void **state)
{
	uint8_t seen[COUNT] = { 0 };
	const struct npf_batch *batch;
	struct intake xdp, host;

	(void)state;
	enter(1);
	intake_start(&host, "vb", (struct npf_live_opts){ SMALL }, NULL);
	assert_int_equal(intake_try(&xdp, "vb", XDP(SMALL)), 0);
	intake_send("va", 0, 1);
	assert_int_equal(intake_next(&host, 0, &batch), 1);
	assert_int_equal(npf_live_start(xdp.live, NULL), 0);
	npf_live_stop(xdp.live);
	intake_send("va", 1, 1);
	assert_int_equal(intake_next(&host, 0, &batch), 1);
	assert_int_equal(intake_finish(&xdp, seen, COUNT), 0);
	intake_close(&xdp);
	intake_close(&host);
}

static void frames_are_used_again_in_order_and_with_times(void **state)
{
	struct npf_packet packet = { .size = sizeof(packet) };
	const struct npf_batch *batch;
	time_t before = time(NULL);
	struct intake xdp;

	(void)state;
	enter(1);
	intake_start(&xdp, "vb", XDP(.pool_size = 512 << 10), NULL);
	assert_int_equal(intake_stats(&xdp).pool_size, 512 << 10);
	for (uint32_t next = 0; next < 2000;) {
		if (next % 100 == 0)
			intake_send("va", next, 100);
		for (int count = intake_next(&xdp, 0, &batch), i = 0; i < count; i++)
			assert_int_equal(intake_serial(batch, i), next++);
	}
	assert_int_equal(npf_reader_packet(npf_live_reader(xdp.live, 0), 0, &packet), 0);
	assert_in_range(packet.seconds, before, time(NULL) + 1);
	intake_close(&xdp);
}

static void hardware_queues_and_interfaces_are_all_read(void **state)
{
	uint8_t seen[2 * COUNT] = { 0 };
	struct intake xdp;

	(void)state;
	enter(4);
	veth_pair("vc", "vd", 2);
	intake_start(&xdp, "vb vd", XDP(SMALL, .queues = 3), NULL);
	intake_send("va", 0, COUNT);
	intake_send("vc", COUNT, COUNT);
	intake_await(&xdp, sizeof(seen));
	assert_int_equal(intake_finish(&xdp, seen, sizeof(seen)), sizeof(seen));
	assert_null(memchr(seen, 0, sizeof(seen)));
	for (uint32_t queue = 0; queue < 3; queue++) {
		struct npf_live_stats stats = { .size = sizeof(stats) };

		assert_int_equal(npf_live_get_stats(xdp.live, queue, &stats), 0);
		assert_true(stats.delivered);
	}
	intake_close(&xdp);
}

static void a_packet_names_its_interface_and_is_cut(void **state)
{
	struct npf_packet packet = { .size = sizeof(packet) };
	const struct npf_batch *batch;
	struct intake xdp;

	(void)state;
	enter(2);
	veth_pair("vc", "vd", 1);
	intake_start(&xdp, "vb vd", XDP(SMALL, .snaplen = 100), NULL);
	intake_send("vc", 1, 1);
	assert_int_equal(intake_next(&xdp, 0, &batch), 1);
	assert_int_equal(npf_reader_packet(npf_live_reader(xdp.live, 0), 0, &packet), 0);
	assert_int_equal(packet.interface, 1);
	assert_int_equal(packet.caplen, 100);
	assert_int_equal(packet.len, 1514);
	intake_close(&xdp);
}

static void overload_is_counted_exactly_and_buddies_take_chunks(void **state)
{
	uint8_t seen[COUNT] = { 0 };
	struct npf_live_stats stats;
	struct intake xdp;

	(void)state;
	enter(1);
	intake_start(&xdp, "vb", XDP(.pool_size = 512 << 10, .queues = 2, .buddies = 2), NULL);
	intake_send("va", 0, COUNT);
	intake_await(&xdp, COUNT);
	assert_int_equal(intake_finish(&xdp, seen, COUNT), 256);
	stats = intake_stats(&xdp);
	assert_int_equal(stats.packets, COUNT);
	assert_int_equal(stats.dropped[NPF_DROP_RING], COUNT - 256);
	assert_true(stats.offloaded_chunks);
	intake_close(&xdp);
}

static void large_frames_fit_or_are_refused_or_counted(void **state)
{
	const struct npf_batch *batch;
	uint8_t frame[3000];
	struct intake xdp;
	int fd;

	(void)state;
	enter(1);
	fd = veth_socket("va");
	veth_udp(frame, sizeof(frame), 1, 2, 53, 0);
	intake_start(&xdp, "vb", XDP(SMALL), NULL);
	veth_ip("link set va mtu 3000");
	veth_ip("link set vb mtu 3000");
	veth_send(fd, frame, sizeof(frame));
	intake_await(&xdp, 1);
	assert_int_equal(intake_stats(&xdp).dropped[NPF_DROP_RING], 1);
	intake_close(&xdp);

	intake_start(&xdp, "vb", XDP(SMALL), NULL);
	veth_send(fd, frame, sizeof(frame));
	assert_int_equal(intake_next(&xdp, 0, &batch), 1);
	assert_int_equal(batch->caplen[0], sizeof(frame));
	assert_memory_equal(batch->data[0], frame, sizeof(frame));
	intake_close(&xdp);

	veth_ip("link set vb mtu 9000");
	intake_expect_refusal("vb", XDP(), -EMSGSIZE, "vb: its MTU is 9000");
	close(fd);
}

static void expect_loss(const char *command, int err)
{
	const struct npf_batch *batch;
	struct intake xdp;
	int count, total = 0;

	enter(1);
	intake_start(&xdp, "vb", XDP(SMALL), NULL);
	intake_send("va", 0, 100);
	intake_await(&xdp, 100);
	veth_ip("%s", command);
	while ((count = intake_next(&xdp, 0, &batch)) > 0)
		total += count;
	assert_int_equal(total, 100);
	assert_int_equal(count, err);
	assert_non_null(strstr(xdp.diag.message, "vb"));
	intake_close(&xdp);
}

static void a_lost_interface_fails_after_its_packets(void **state)
{
	(void)state;
	expect_loss("link set vb down", -ENETDOWN);
	expect_loss("link del vb", -ENODEV);
}

static void wrong_requests_are_named(void **state)
{
	struct intake xdp, second;

	(void)state;
	enter(4);
	intake_expect_refusal("any", XDP(), -EINVAL, "name each interface");
	intake_expect_refusal("vz", XDP(), -ENODEV, "vz");
	intake_expect_refusal("vb", XDP(.flags = NPF_LIVE_NO_INCOMING), -EINVAL, "outgoing");
	intake_expect_refusal("vb", XDP(.linktype = NPF_LINK_LINUX_SLL), -EINVAL, "EN10MB");
	intake_expect_refusal("vb", XDP(.offload = "cbpf"), -EINVAL, "ebpf");
	intake_expect_refusal("vb", XDP(.pool_size = 64 << 10), -EINVAL, "at least 128 KiB");
	intake_start(&xdp, "vb", XDP(SMALL), NULL);
	assert_int_not_equal(intake_try(&second, "vb", XDP(SMALL)), 0);
	assert_non_null(strstr(second.diag.message, "XDP program"));
	intake_close(&xdp);
	veth_ip("link set vb down");
	intake_expect_refusal("vb", XDP(), -ENETDOWN, "vb");
}

/* Until the next call. */
static void do_without(uint64_t capabilities)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct held[2];

	assert_int_equal(syscall(SYS_capget, &header, held), 0);
	held[0].effective = held[0].permitted & ~capabilities;
	held[1].effective = held[1].permitted & ~(capabilities >> 32);
	assert_int_equal(syscall(SYS_capset, &header, held), 0);
}

static void expect_refusal_without(uint64_t capabilities, const char *words)
{
	struct intake xdp;
	int err;

	do_without(capabilities);
	err = intake_try(&xdp, "vb", XDP(SMALL));
	do_without(0);
	assert_int_equal(err, -EPERM);
	assert_non_null(strstr(xdp.diag.message, words));
}

static void a_missing_capability_is_named(void **state)
{
	struct rlimit usual, low;

	(void)state;
	enter(1);
	expect_refusal_without(1ull << CAP_NET_RAW, "CAP_NET_RAW");
	expect_refusal_without(1ull << CAP_NET_ADMIN | 1ull << CAP_SYS_ADMIN, "CAP_NET_ADMIN");
	expect_refusal_without(1ull << CAP_BPF | 1ull << CAP_SYS_ADMIN, "CAP_BPF");
	getrlimit(RLIMIT_MEMLOCK, &usual);
	low = (struct rlimit){ 1 << 20, usual.rlim_max };
	assert_int_equal(setrlimit(RLIMIT_MEMLOCK, &low), 0);
	expect_refusal_without(1ull << CAP_IPC_LOCK, "CAP_IPC_LOCK");
	setrlimit(RLIMIT_MEMLOCK, &usual);
}

#define LOADING (1ull << CAP_BPF | 1ull << CAP_SYS_ADMIN)

static void expect_host_to_get_its_packets_back(struct intake *xdp)
{
	const struct npf_batch *batch;
	struct intake host;

	intake_send("va", 1, 1);
	assert_int_equal(intake_next(xdp, 0, &batch), -ENOTSUP);
	assert_non_null(strstr(xdp->diag.message, "would take every packet"));
	intake_start(&host, "vb", (struct npf_live_opts){ SMALL }, NULL);
	intake_send("va", 3, 1);
	assert_int_equal(intake_next(&host, 0, &batch), 1);
	intake_close(&host);
	intake_close(xdp);
}

static void a_filter_that_the_kernel_cannot_run_ends_the_capture(void **state)
{
	struct npf_filter *other;
	struct intake xdp;
	int err;

	(void)state;
	enter(1);
	intake_start(&xdp, "vb", XDP(SMALL), "udp port 53");
	assert_int_equal(npf_compile("tcp", NULL, &other, NULL), 0);
	do_without(LOADING);
	err = npf_live_set_filter(xdp.live, other, NULL);
	do_without(0);
	assert_int_equal(err, -ENOTSUP);
	npf_filter_free(other);
	expect_host_to_get_its_packets_back(&xdp);

	intake_start(&xdp, "vb", XDP(SMALL), "udp port 53");
	do_without(LOADING);
	err = npf_rule_add(xdp.filter, "ip6 and greater 1000", NULL, NULL, NULL);
	do_without(0);
	assert_int_equal(err, 0);
	expect_host_to_get_its_packets_back(&xdp);
}

static void with_no_offload_it_takes_everything_and_filters_itself(void **state)
{
	uint8_t seen[10] = { 0 };
	struct intake xdp;

	(void)state;
	enter(1);
	intake_start(&xdp, "vb", XDP(SMALL, .offload = "none"), "udp port 53");
	intake_send("va", 1, 4);
	intake_await(&xdp, 4);
	assert_int_equal(intake_finish(&xdp, seen, sizeof(seen)), 2);
	assert_int_equal(intake_stats(&xdp).filtered, 2);
	intake_close(&xdp);
}

static void nothing_stays_after_sigkill(void **state)
{
	struct intake xdp;
	int status;
	pid_t pid;

	(void)state;
	enter(2);
	pid = fork();
	if (!pid) {
		if (!intake_try(&xdp, "vb", XDP(SMALL, .flags = NPF_LIVE_PROMISCUOUS)) &&
		    !npf_live_start(xdp.live, NULL))
			raise(SIGSTOP);
		_exit(1);
	}
	assert_int_equal(waitpid(pid, &status, WUNTRACED), pid);
	assert_true(WIFSTOPPED(status));
	status = link_shows("prog/xdp") && link_shows("promiscuity 1");
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
	assert_true(status);
	assert_false(link_shows("xdp"));
	assert_true(link_shows("promiscuity 0"));
	intake_start(&xdp, "vb", XDP(SMALL), NULL);
	intake_close(&xdp);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(nothing_stays_after_sigkill),
		cmocka_unit_test(it_takes_what_the_filter_keeps_and_leaves_the_rest_to_the_host),
		cmocka_unit_test(the_host_has_all_before_the_start_and_after_the_stop),
		cmocka_unit_test(frames_are_used_again_in_order_and_with_times),
		cmocka_unit_test(hardware_queues_and_interfaces_are_all_read),
		cmocka_unit_test(a_packet_names_its_interface_and_is_cut),
		cmocka_unit_test(overload_is_counted_exactly_and_buddies_take_chunks),
		cmocka_unit_test(large_frames_fit_or_are_refused_or_counted),
		cmocka_unit_test(a_lost_interface_fails_after_its_packets),
		cmocka_unit_test(wrong_requests_are_named),
		cmocka_unit_test(a_missing_capability_is_named),
		cmocka_unit_test(a_filter_that_the_kernel_cannot_run_ends_the_capture),
		cmocka_unit_test(with_no_offload_it_takes_everything_and_filters_itself),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
