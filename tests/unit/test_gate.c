// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* What a gate does with ordinary filters and packets, and without its privileges. */
#include "tests/support/wrapping.h"
#include "tests/unit/gate_check.h"

#include <linux/capability.h>
#include <sys/syscall.h>

#define ETHER NPF_LINK_ETHERNET

static const enum npf_gate_level levels[] = { NPF_GATE_EBPF, NPF_GATE_CBPF };
static const uint32_t links[] = { ETHER, NPF_LINK_LINUX_SLL, NPF_LINK_LINUX_SLL2 };
static const uint32_t taggings[][3] = { { 0 }, { ETH_P_8021Q }, { ETH_P_8021AD, ETH_P_8021Q } };

/* UDP to a port, over either IP, behind tags with the id 7. Returns the frame's size. */
static uint32_t build(uint8_t *frame, bool ip6, uint16_t port, uint32_t tags)
{
	static const uint8_t header[] = {
		0x86, 0xdd, 0x60, 0, 0, 0, 0, 26, IPPROTO_UDP, 64, 0x20, 1
	};

	veth_udp(frame, 80, 1, 2, port, 0);
	if (ip6) {
		memmove(frame + 54, frame + 34, 26);
		memcpy(memset(frame + 12, 0, 42), header, sizeof(header));
	}
	return add_tags(frame, 80, taggings[tags], 7);
}

/* The gate's verdicts are just the filter's. */
static void expect_exact(struct bench *bench, const char *text, uint32_t flags,
			 uint32_t taggings_tried)
{
	struct npf_filter *filter = filter_of(text, bench->setup.linktype, flags);
	uint32_t kept = 0;

	follow(bench, filter, false);
	for (uint32_t i = 0; i < 4 * taggings_tried; i++) {
		uint8_t frame[100];

		assert_true(transmit(bench, frame, build(frame, i & 1, i & 2 ? 53 : 54, i / 4)));
		if (keeps(bench, filter, 0) != !!bench->passed)
			fail_on_packet(bench, text);
		kept += !!bench->passed;
	}
	assert_in_range(kept, 1, 4 * taggings_tried - 1);
	release(bench, filter);
}

static void ordinary_filters_are_exact(void **state)
{
	static const char *const texts[] = {
		"udp port 53",
		"not port 53",
		"host 10.0.0.1",
		"ip6 and udp",
		"udp[2:2] = 53",
		"len & 4 = 0",
		"link[20:2] != 0x4011 and (ip or ip6) and dst port 54",
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(levels) * ARRAY_SIZE(links); i++) {
		struct setup setup = { links[i / 2], levels[i % 2] };
		/* A cooked packet passes if a tag is still inside it. */
		uint32_t tried = setup.linktype == ETHER ? 3 : 2;
		struct bench bench;

		bench_open(&bench, setup);
		for (size_t n = 0; n < ARRAY_SIZE(texts); n++)
			expect_exact(&bench, texts[n], 0, tried);
		if (setup.linktype == ETHER) {
			expect_exact(&bench, "vlan 7 and udp port 53", 0, tried);
			expect_exact(&bench, "vlan and vlan 7 and ip6", 0, tried);
		}
		expect_exact(&bench, "udp port 53", NPF_FILTER_DEEP, tried);
		if (setup.level == NPF_GATE_EBPF)
			expect_exact(&bench, "vlan 7 and udp[2:2] = 54", NPF_FILTER_DEEP, tried);
		assert_int_equal(bench.warnings, 0);
		bench_close(&bench);
	}
}

static void tunnels_and_fragments_pass_a_deep_filter(void **state)
{
	struct rng rng = rng_start();

	(void)state;
	for (size_t i = 0; i < 2 * ARRAY_SIZE(levels); i++) {
		struct npf_filter *filter = filter_of("udp port 53", ETHER, NPF_FILTER_DEEP);
		struct bench bench;
		uint8_t frame[100];

		bench_open(&bench, (struct setup){ ETHER, levels[i / 2] });
		follow(&bench, filter, i % 2);
		assert_false(udp_passes(&bench, 1, 54));
		for (uint32_t n = 0; n < 4 * WRAPPINGS; n++) {
			struct parcel parcel = { &rng, PARCEL_FRAME };
			struct packet packet;

			prepend_bytes(&parcel, frame, build(frame, n & 1, 53, 0));
			wrap(&parcel, n / 4, 7);
			packet = parcel_send(&parcel, ETHER);
			if (transmit(&bench, packet.data, packet.caplen))
				assert_int_equal(bench.passed, bench.size);
			free(packet.data);
		}
		build(frame, false, 54, 0);
		frame[21] = 1;
		assert_true(transmit(&bench, frame, 80) && bench.passed);
		release(&bench, filter);
		bench_close(&bench);
	}
}

static void flows_pass_both_ways_by_steady_tests(void **state)
{
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(levels); i++) {
		struct npf_filter *filter = filter_of(
			"(udp[8] = 99 and src port 53) or (dst host 10.0.0.9 and not vlan)", ETHER,
			NPF_FILTER_DEEP);
		struct bench bench;

		bench_open(&bench, (struct setup){ ETHER, levels[i] });
		follow(&bench, filter, true);
		assert_true(udp_passes(&bench, 1, 53));
		assert_true(udp_passes(&bench, 9, 54));
		assert_false(udp_passes(&bench, 1, 54));
		release(&bench, filter);
		bench_close(&bench);
	}
}

static void filters_are_ored_and_flows_outlast_them(void **state)
{
	struct npf_filter *filters[] = { filter_of("port 1", ETHER, NPF_FILTER_DEEP),
					 filter_of("port 2", ETHER, NPF_FILTER_DEEP),
					 filter_of("port 3", ETHER, NPF_FILTER_DEEP) };
	struct bench bench;

	(void)state;
	bench_open(&bench, (struct setup){ ETHER, NPF_GATE_EBPF });
	for (uint32_t flows = 0; flows < 2; flows++) {
		assert_int_equal(npf_gate_follow(bench.gate, filters, 2, flows, NULL), 0);
		for (uint16_t port = 1; port < 5; port++)
			assert_int_equal(udp_passes(&bench, 1, port), port < 3);
		follow(&bench, filters[2], flows);
		for (uint16_t port = 1; port < 5; port++)
			assert_int_equal(udp_passes(&bench, 1, port),
					 port == 3 || (flows && port < 3));
	}
	/* More than the kernel can chain. */
	for (uint32_t i = 0; i < 40; i++) {
		follow(&bench, filters[2], true);
		assert_true(udp_passes(&bench, 1, 1));
	}
	assert_int_equal(bench.warnings, 1);
	bench_close(&bench);
	for (size_t i = 0; i < ARRAY_SIZE(filters); i++)
		npf_filter_free(filters[i]);
}

static void packets_are_cut_to_what_the_filter_reads(void **state)
{
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(levels); i++) {
		struct npf_filter *near = filter_of("ip", ETHER, 0);
		struct npf_filter *far = filter_of("ether[50] = 0", ETHER, 0);
		struct bench bench;

		bench_open(&bench, (struct setup){ ETHER, levels[i], 30 });
		assert_true(udp_passes(&bench, 1, 1) && bench.passed == 30);
		follow(&bench, near, false);
		assert_true(udp_passes(&bench, 1, 1) && bench.passed == 30);
		follow(&bench, far, false);
		assert_true(udp_passes(&bench, 1, 1) && bench.passed == 51);
		bench_close(&bench);
		npf_filter_free(near);
		npf_filter_free(far);
	}
}

/* How many copies of a frame that is sent on `name` pass. */
static uint32_t copies(const char *name, int tap, uint16_t port)
{
	uint8_t frame[VETH_UDP_SIZE];
	int out = veth_socket(name);
	uint32_t count = 0;

	veth_udp(frame, sizeof(frame), 1, 2, port, 0);
	veth_send(out, frame, sizeof(frame));
	while (recv(tap, NULL, 0, MSG_DONTWAIT) >= 0)
		count++;
	close(out);
	return count;
}

static void a_direction_that_is_left_out_is_not_counted(void **state)
{
	static const uint32_t flags[] = { 0, NPF_LIVE_NO_INCOMING, NPF_LIVE_NO_OUTGOING };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(levels) * ARRAY_SIZE(flags); i++) {
		struct setup setup = { ETHER, levels[i % 2], .flags = flags[i / 2] };
		bool in = setup.flags != NPF_LIVE_NO_INCOMING,
		     out = setup.flags != NPF_LIVE_NO_OUTGOING;
		struct npf_filter *filter = filter_of("port 53", ETHER, 0);
		struct bench bench;
		int loop;

		bench_open(&bench, setup);
		loop = open_tap("lo", ETHER);
		assert_int_equal(npf_gate_attach_socket(bench.gate, loop, NULL), 0);
		follow(&bench, filter, false);
		for (uint16_t port = 53; port < 55; port++) {
			assert_int_equal(copies("va", bench.gated, port), in && port == 53);
			assert_int_equal(copies("vb", bench.gated, port), out && port == 53);
			assert_int_equal(copies("lo", loop, port), in && port == 53);
		}
		assert_int_equal(filtered(&bench), i % 2 ? 0 : 2 * in + out);
		bench_close(&bench);
		close(loop);
		npf_filter_free(filter);
	}
}

/* Leave this thread only the capabilities in `mask` to use. */
static void limit_to(uint64_t mask)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct data[2];

	assert_int_equal(syscall(SYS_capget, &header, data), 0);
	for (uint32_t i = 0; i < 2; i++)
		data[i].effective = data[i].permitted & mask >> 32 * i;
	assert_int_equal(syscall(SYS_capset, &header, data), 0);
}

static int restore_privileges(void **state)
{
	(void)state;
	limit_to(~0ull);
	return 0;
}

static void without_privileges_it_is_classic(void **state)
{
	static const uint64_t masks[] = { 1 << CAP_NET_RAW, 1 << CAP_NET_RAW | 1ull << CAP_BPF };
	struct npf_filter *filter = filter_of("port 53", ETHER, 0);
	struct npf_diag diag = { .size = sizeof(diag) };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(masks); i++) {
		struct npf_gate_opts opts = { ETHER, .level = NPF_GATE_EBPF, -1, note_warning };
		struct bench bench;

		bench_open(&bench, (struct setup){ ETHER, NPF_GATE_NONE });
		npf_gate_free(bench.gate);
		opts.warn_context = &bench;
		limit_to(masks[i]);
		assert_int_equal(npf_gate_new(&opts, &bench.gate, &diag), -EPERM);
		assert_non_null(strstr(diag.message, "CAP_BPF and CAP_PERFMON"));
		opts.level = NPF_GATE_BEST;
		assert_int_equal(npf_gate_new(&opts, &bench.gate, NULL), 0);
		assert_non_null(strstr(bench.warning, "CAP_BPF and CAP_PERFMON"));
		follow(&bench, filter, false);
		assert_int_equal(npf_gate_attach_socket(bench.gate, bench.gated, NULL), 0);
		assert_int_equal(npf_gate_level(bench.gate), NPF_GATE_CBPF);
		assert_true(udp_passes(&bench, 1, 53) && !udp_passes(&bench, 1, 54));
		bench_close(&bench);
		limit_to(~0ull);
	}
	npf_filter_free(filter);
}

static void privileges_may_be_given_up(void **state)
{
	struct npf_filter *filter = filter_of("host @a", ETHER, 0);
	struct npf_filter *next = filter_of("port 53", ETHER, 0);
	struct npf_member member = host(5);
	struct bench bench;

	(void)state;
	bench_open(&bench, (struct setup){ ETHER, NPF_GATE_BEST });
	follow(&bench, filter, false);
	limit_to(0);
	assert_int_equal(npf_set_add(filter, "a", &member), 1);
	assert_true(udp_passes(&bench, 5, 1) && !udp_passes(&bench, 6, 1));
	assert_int_equal(bench.warnings, 0);
	for (uint32_t i = 0; i < 2; i++) {
		add(filter, i ? "port 8" : "len > 10 and port 7", false);
		npf_gate_settle(bench.gate);
		assert_true(udp_passes(&bench, 6, 7 + i));
		assert_int_equal(npf_gate_level(bench.gate), NPF_GATE_NONE);
		assert_int_equal(bench.warnings, 1);
		assert_non_null(strstr(bench.warning, "CAP_BPF"));
	}
	follow(&bench, next, false);
	assert_int_equal(npf_gate_level(bench.gate), NPF_GATE_CBPF);
	assert_true(udp_passes(&bench, 6, 53) && !udp_passes(&bench, 6, 54));
	bench_close(&bench);
	npf_filter_free(filter);
	npf_filter_free(next);
}

/* 400 rules are more than 20,480 bytes of code. */
static void too_large_a_filter_passes_everything(void **state)
{
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(levels); i++) {
		struct npf_filter *filter = filter_of("port 53", ETHER, 0);
		npf_rule_t rules[3000];
		struct bench bench;

		bench_open(&bench, (struct setup){ ETHER, levels[i] });
		follow(&bench, filter, false);
		for (uint32_t n = 0; n < ARRAY_SIZE(rules); n++) {
			char text[60];

			snprintf(text, sizeof(text), "ether[30:4] * ether[%u] = %u", n % 50,
				 7 + 2 * n);
			rules[n] = add(filter, text, false);
			if (n == 400 && levels[i] == NPF_GATE_EBPF) {
				npf_gate_settle(bench.gate);
				assert_false(udp_passes(&bench, 1, 54));
			}
		}
		npf_gate_settle(bench.gate);
		assert_true(udp_passes(&bench, 1, 54));
		assert_int_equal(npf_gate_level(bench.gate), NPF_GATE_NONE);
		for (uint32_t n = 0; n < ARRAY_SIZE(rules); n++)
			assert_int_equal(npf_rule_remove(filter, rules[n]), 0);
		npf_gate_settle(bench.gate);
		assert_true(udp_passes(&bench, 1, 53) && !udp_passes(&bench, 1, 54));
		assert_int_equal(npf_gate_level(bench.gate), levels[i]);
		assert_int_equal(bench.warnings, 1);
		bench_close(&bench);
		npf_filter_free(filter);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ordinary_filters_are_exact),
		cmocka_unit_test(tunnels_and_fragments_pass_a_deep_filter),
		cmocka_unit_test(flows_pass_both_ways_by_steady_tests),
		cmocka_unit_test(filters_are_ored_and_flows_outlast_them),
		cmocka_unit_test(packets_are_cut_to_what_the_filter_reads),
		cmocka_unit_test(a_direction_that_is_left_out_is_not_counted),
		cmocka_unit_test_teardown(without_privileges_it_is_classic, restore_privileges),
		cmocka_unit_test_teardown(privileges_may_be_given_up, restore_privileges),
		cmocka_unit_test(too_large_a_filter_passes_everything),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
