// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The kmod source, through the public calls. */
#include "tests/kernel/support/paged.h"
#include "tests/kernel/support/session.h"
#include "tests/unit/live_check.h"

#include <linux/if_packet.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>

#define CHUNK 4096
#define RECORDS (CHUNK / NPF_KMOD_RECORD_SIZE(VETH_UDP_SIZE))
#define HOUR_MS 3600000

static int wire;
static char warning[256];
static int warnings;

static void note_warning(void *context, const char *message)
{
	(void)context;
	snprintf(warning, sizeof(warning), "%s", message);
	warnings++;
}

static struct npf_live *start(struct npf_live_opts opts, struct npf_filter *filter)
{
	opts.source = opts.source ? opts.source : "kmod";
	opts.pool_size = opts.pool_size ? opts.pool_size : 1 << 20;
	return start_live(opts, filter);
}

static void await_packets(struct npf_live *live, uint64_t count)
{
	AWAIT(stats_of(live, NPF_ALL_QUEUES).packets >= count);
}

static void expect_serials(struct haul haul, uint32_t first, uint32_t step)
{
	for (size_t i = 0; i < haul.count; i++)
		assert_int_equal(serial_of(haul.packets[i].data), first + i * step);
	haul_free(haul);
}

static void filters_in_the_kernel_and_counts(void **state)
{
	struct npf_filter *filter = compile("udp dst port 7");
	struct npf_live *live = start((struct npf_live_opts){ .snaplen = 50 }, filter);
	struct npf_live_stats stats;
	struct haul haul;
	time_t before = time(NULL);

	(void)state;
	for (uint32_t i = 0; i < 200; i++)
		send_udp(wire, 1, i % 2 ? 8 : 7, i);
	await_packets(live, 200);
	haul = stop_and_haul(live, 100);
	assert_int_equal(haul.packets->caplen, 50);
	assert_int_equal(haul.packets->len, VETH_UDP_SIZE);
	assert_in_range(haul.packets->seconds, before, time(NULL) + 1);
	expect_serials(haul, 0, 2);
	stats = assert_accounted(live, 200);
	assert_int_equal(stats.kernel_filtered, 100);
	assert_string_equal(npf_live_offload(live), "kmod");
	npf_live_close(live);
	npf_filter_free(filter);
}

static void the_filter_sees_past_the_snap_length(void **state)
{
	struct npf_filter *filter = compile("ether[999] = 1");
	struct npf_live *live = start((struct npf_live_opts){ .snaplen = 64 }, filter);
	struct paged paged = paged_open("va");
	uint8_t frame[1400];

	(void)state;
	for (uint32_t i = 0; i < 4; i++) {
		veth_udp(frame, sizeof(frame), 1, 2, 7, i);
		frame[999] = i % 2;
		paged_send(&paged, frame, sizeof(frame));
	}
	await_packets(live, 4);
	expect_serials(stop_and_haul(live, 2), 1, 2);
	assert_int_equal(assert_accounted(live, 4).delivered_bytes, 2 * 64);
	paged_close(&paged);
	npf_live_close(live);
	npf_filter_free(filter);
}

/* An untagged frame, one with a tag, and one with two; each linear, and not. */
static uint32_t send_tagged(uint8_t frames[][1400])
{
	static const uint8_t tags[] = { 0x88, 0xa8, 0x20, 5, 0x81, 0, 0, 7 };
	struct paged paged = paged_open("va");

	for (size_t i = 0; i < 6; i++) {
		size_t size = i / 2 * 4;

		veth_udp(frames[i] + size, 1400 - size, 1, 2, 7, i);
		memmove(frames[i], frames[i] + size, 12);
		memcpy(frames[i] + 12, tags + sizeof(tags) - size, size);
		frames[i][1399] = 0xee;
		if (i % 2)
			paged_send(&paged, frames[i], 1400);
		else
			veth_send(wire, frames[i], 1400);
	}
	paged_close(&paged);
	return 6;
}

static void frames_come_as_they_were_sent(void **state)
{
	struct npf_live *live = start((struct npf_live_opts){ NAMES("va", "vb") }, NULL);
	uint8_t frames[6][1400];
	size_t count = send_tagged(frames), seen[2] = { 0 };
	struct haul haul;

	(void)state;
	await_packets(live, 2 * count);
	haul = stop_and_haul(live, 2 * count);
	for (size_t i = 0; i < haul.count; i++)
		assert_frame(&haul.packets[i], frames[seen[haul.packets[i].interface]++], 1400);
	assert_int_equal(seen[0], count);
	haul_free(haul);
	npf_live_close(live);
}

/* A packet socket loses some of the tags of a frame that is sent, so it is asked of the others. */
static void cooks_as_a_packet_socket_beside_it_does(void **state)
{
	(void)state;
	for (uint32_t header = 16; header <= 20; header += 4) {
		struct npf_live_opts opts = { NAMES("any"), .flags = NPF_LIVE_IMMEDIATE,
					      .linktype = header == 16 ? NPF_LINK_LINUX_SLL : 0 };
		struct npf_filter *filter = compile("greater 100");
		struct npf_live *ours = start(opts, filter), *theirs;
		uint8_t frames[6][1400];
		size_t seen[2] = { 0 };
		struct haul a, b;

		opts.source = "packet";
		opts.offload = "cbpf";
		theirs = start(opts, filter);
		await_packets(ours, 2ull * send_tagged(frames));
		a = stop_and_haul(ours, 12);
		b = stop_and_haul(theirs, 12);
		for (size_t i = 0; i < a.count; i++) {
			const uint8_t *data = a.packets[i].data;
			size_t n = seen[data[header == 16 ? 1 : 10] == PACKET_OUTGOING]++;

			assert_int_equal(a.packets[i].linktype, b.packets[i].linktype);
			assert_int_equal(a.packets[i].len, header + 1400 - 14);
			assert_memory_equal(data + (header == 16 ? 14 : 0), frames[n] + 12, 2);
			assert_memory_equal(data + header, frames[n] + 14, 1400 - 14);
			if (n < 2)
				assert_frame(&a.packets[i], b.packets[i].data, b.packets[i].len);
		}
		haul_free(a);
		haul_free(b);
		npf_live_close(ours);
		npf_live_close(theirs);
		npf_filter_free(filter);
	}
}

static void directions(void **state)
{
	struct npf_live *in = start(
		(struct npf_live_opts){ NAMES("va", "vb"), .flags = NPF_LIVE_NO_OUTGOING }, NULL);
	struct npf_live *out = start(
		(struct npf_live_opts){ NAMES("va", "vb"), .flags = NPF_LIVE_NO_INCOMING }, NULL);

	(void)state;
	send_udp(wire, 1, 7, 0);
	await_packets(in, 1);
	for (uint32_t i = 0; i < 2; i++) {
		struct haul haul = stop_and_haul(i ? in : out, 1);

		assert_int_equal(haul.packets->interface, i);
		haul_free(haul);
		npf_live_close(i ? in : out);
	}
}

static bool is_promiscuous(void)
{
	/* NOLINTNEXTLINE(cert-env33-c) */
	return !system("case $(ip -d link show vb) in *'promiscuity 0'*) exit 1; esac");
}

/* It holds a chunk, a filter and the interface's promiscuous mode. */
static void read_until_killed(int ready)
{
	struct npf_live_opts opts = { .flags = NPF_LIVE_PROMISCUOUS | NPF_LIVE_IMMEDIATE };
	const struct npf_batch *batch;
	struct npf_live *live;

	/* Or a failure would go on to the next test. */
	setenv("CMOCKA_TEST_ABORT", "1", 1);
	live = start(opts, compile("udp"));
	send_udp(wire, 1, 7, 0);
	if (npf_reader_next(npf_live_reader(live, 0), &batch, NULL) == 1 &&
	    write(ready, "", 1) == 1)
		pause();
	_exit(1);
}

static void a_killed_reader_leaves_nothing(void **state)
{
	int ready[2], status;
	pid_t child;

	(void)state;
	assert_int_equal(pipe(ready), 0);
	child = fork();
	if (!child)
		read_until_killed(ready[1]);
	close(ready[1]);
	assert_int_equal(read(ready[0], &status, 1), 1);
	send_udp(wire, 1, 7, 1);
	assert_true(is_promiscuous());
	assert_int_equal(kill(child, SIGKILL), 0);
	assert_int_equal(waitpid(child, &status, 0), child);
	await_memory(0);
	assert_false(is_promiscuous());
	close(ready[0]);
}

static void a_full_pool_drops_and_counts(void **state)
{
	struct npf_live *live =
		start((struct npf_live_opts){ .pool_size = 4 * CHUNK, .chunk_size = CHUNK }, NULL);
	struct npf_live_stats stats;

	(void)state;
	for (uint32_t i = 0; i < 5 * RECORDS; i++)
		send_udp(wire, 1, 7, i);
	await_packets(live, 5 * RECORDS);
	expect_serials(stop_and_haul(live, 4 * RECORDS), 0, 1);
	stats = assert_accounted(live, 5 * RECORDS);
	assert_int_equal(stats.dropped[NPF_DROP_POOL], RECORDS);
	assert_int_equal(stats.chunks, 4);
	assert_int_equal(stats.pool_peak, 4 * CHUNK);
	assert_int_equal(stats.pool_used, 0);
	npf_live_close(live);
}

static int poll_and_read(struct npf_live *live, int ms)
{
	struct pollfd fd = { npf_live_fd(live, 0), POLLIN };
	const struct npf_batch *batch;
	int count = -EAGAIN;

	while (count == -EAGAIN && poll(&fd, 1, ms) == 1)
		count = npf_reader_next(npf_live_reader(live, 0), &batch, &diag);
	return count;
}

static void a_chunk_comes_when_full_or_due(void **state)
{
	struct npf_live_opts opts = { .flags = NPF_LIVE_NONBLOCK, .chunk_size = CHUNK };
	struct npf_live *soon = start(opts, NULL), *late, *at_once;

	(void)state;
	opts.flush_ms = HOUR_MS;
	late = start(opts, NULL);
	opts.flags |= NPF_LIVE_IMMEDIATE;
	at_once = start(opts, NULL);
	for (uint32_t i = 0; i < 2; i++) {
		assert_int_equal(poll_and_read(soon, 0), -EAGAIN);
		assert_int_equal(poll_and_read(at_once, 0), -EAGAIN);
		send_udp(wire, 1, 7, i);
		assert_int_equal(poll_and_read(soon, PATIENCE_MS), 1);
		assert_int_equal(poll_and_read(at_once, PATIENCE_MS), 1);
		assert_int_equal(poll_and_read(late, 0), -EAGAIN);
	}
	for (uint32_t i = 2; i <= RECORDS; i++)
		send_udp(wire, 1, 7, i);
	assert_int_equal(poll_and_read(late, PATIENCE_MS), RECORDS);
	npf_live_close(soon);
	npf_live_close(late);
	npf_live_close(at_once);
}

static void both_directions_reach_one_queue(void **state)
{
	struct npf_live *live = start((struct npf_live_opts){ .queues = 3 }, NULL);
	uint8_t frame[VETH_UDP_SIZE];

	(void)state;
	for (uint32_t i = 0; i < 60; i++) {
		veth_udp(frame, sizeof(frame), i % 2 ? i / 2 : 999, i % 2 ? 999 : i / 2, i, i / 2);
		veth_send(wire, frame, sizeof(frame));
	}
	await_packets(live, 60);
	npf_live_stop(live);
	for (uint32_t queue = 0; queue < 3; queue++) {
		struct haul haul = haul_in(live, queue);

		assert_true(haul.count && haul.count % 2 == 0);
		for (size_t i = 0; i < haul.count; i += 2)
			assert_int_equal(serial_of(haul.packets[i].data),
					 serial_of(haul.packets[i + 1].data));
		haul_free(haul);
	}
	assert_int_equal(assert_accounted(live, 60).delivered, 60);
	npf_live_close(live);
}

/* Of 7 full chunks, a queue keeps 3, which is past a quarter of 8. Then it keeps level with its
 * buddy. */
static void a_busy_queue_gives_chunks_to_its_buddy(void **state)
{
	struct npf_live *live = start((struct npf_live_opts){ .queues = 4,
							      .buddies = 2,
							      .threshold = 25,
							      .pool_size = 8 * CHUNK,
							      .chunk_size = CHUNK },
				      NULL);
	uint32_t busy = 0;

	(void)state;
	for (uint32_t i = 0; i <= 7 * RECORDS; i++)
		send_udp(wire, 1, 7, i);
	await_packets(live, 7 * RECORDS + 1);
	npf_live_stop(live);
	while (!stats_of(live, busy).chunks)
		busy++;
	for (uint32_t queue = 0; queue < 4; queue++) {
		struct haul haul = haul_in(live, queue);

		assert_int_equal(haul.count, queue == busy	   ? 4 * RECORDS + 1
					     : queue == (busy ^ 1) ? 3 * RECORDS
								   : 0);
		haul_free(haul);
	}
	assert_int_equal(assert_accounted(live, 7 * RECORDS + 1).offloaded_chunks, 3);
	assert_int_equal(stats_of(live, busy).pool_used, 0);
	npf_live_close(live);
}

/* All of one flow. The first CPU's reader falls behind, and its buddy gets two full chunks. */
static void with_buddies_each_cpu_fills_its_own_pool(void **state)
{
	struct npf_live *live = start((struct npf_live_opts){ .queues = 2,
							      .buddies = 2,
							      .threshold = 25,
							      .pool_size = 8 * CHUNK,
							      .chunk_size = CHUNK },
				      NULL);

	(void)state;
	stay_on_cpu(1);
	send_udp(wire, 1, 7, 0);
	stay_on_cpu(0);
	for (uint32_t i = 0; i <= 5 * RECORDS; i++)
		send_udp(wire, 1, 7, i);
	await_packets(live, 5 * RECORDS + 2);
	assert_int_equal(stats_of(live, 0).pool_used, 6 * CHUNK);
	assert_int_equal(stats_of(live, 1).pool_used, CHUNK);
	npf_live_stop(live);
	for (uint32_t queue = 0; queue < 2; queue++) {
		struct haul haul = haul_in(live, queue);

		assert_int_equal(haul.count, (3 - queue) * RECORDS + 1);
		haul_free(haul);
	}
	npf_live_close(live);
}

static void pools_past_the_limit_fail_the_start(void **state)
{
	struct npf_live_opts opts =
		usual((struct npf_live_opts){ .source = "kmod", .pool_size = 1ull << 32 });
	struct npf_live *live;

	(void)state;
	assert_ok(npf_live_open(&opts, &live, &diag));
	assert_int_equal(npf_live_start(live, &diag), -ENOMEM);
	assert_non_null(strstr(diag.message, "memory_max"));
	npf_live_close(live);
}

static void expect_loss(const char *command, int err, const char *message)
{
	struct npf_live *live = start(
		(struct npf_live_opts){ NAMES("vb", "vd"), .flags = NPF_LIVE_PROMISCUOUS }, NULL);
	struct haul haul;

	send_udp(wire, 1, 7, 0);
	await_packets(live, 1);
	veth_ip("%s", command);
	haul = haul_in(live, 0);
	assert_int_equal(haul.count, 1);
	assert_int_equal(haul.end, err);
	assert_string_equal(diag.message, message);
	haul_free(haul);
	npf_live_close(live);
}

static void an_interface_goes_down_or_away(void **state)
{
	(void)state;
	veth_ip("link add name vd up type veth peer name vc");
	expect_loss("link set vd down", -ENETDOWN, "vd: the interface went down");
	veth_ip("link set vd up");
	expect_loss("link del vc", -ENODEV, "vd: the interface has gone away");
	veth_ip("netns add elsewhere");
	veth_ip("link add name vd up type veth peer name vc");
	expect_loss("link set vd netns elsewhere", -ENODEV, "vd: the interface has gone away");
	veth_ip("netns del elsewhere");
}

static void expect_kernel_filtered(struct npf_live *live, uint64_t sent, uint64_t filtered)
{
	send_udp(wire, 1, 8, 0);
	await_packets(live, sent);
	assert_int_equal(stats_of(live, 0).kernel_filtered, filtered);
}

static void too_much_work_falls_back_and_returns(void **state)
{
	struct npf_filter *filter = compile("udp dst port 7");
	struct npf_live *live =
		start((struct npf_live_opts){ .warn = note_warning, .pool_size = 2 << 20 }, filter);
	npf_rule_t rule = 0;
	char text[4096], *at = text + sprintf(text, "ip[0] = ip[1]");

	(void)state;
	for (int i = 0; i < 300; i++)
		at += sprintf(at, " * ip[%d]", i % 20);
	expect_kernel_filtered(live, 1, 1);
	for (int i = 0; !warnings; i++) {
		assert_true(i < NPF_KMOD_WORK_MAX / 300);
		assert_ok(npf_rule_add(filter, text, NULL, &rule, &diag));
	}
	assert_non_null(strstr(warning, "limit on the work"));
	assert_string_equal(npf_live_offload(live), "none");
	expect_kernel_filtered(live, 2, 1);
	assert_int_equal(npf_rule_remove(filter, rule), 0);
	assert_string_equal(npf_live_offload(live), "kmod");
	expect_kernel_filtered(live, 3, 2);
	send_udp(wire, 1, 7, 5);
	await_packets(live, 4);
	expect_serials(stop_and_haul(live, 1), 5, 0);
	assert_int_equal(warnings, 1);
	npf_live_close(live);
	npf_filter_free(filter);
}

/* Tried in turn, these rules would be past the limit. The set takes several calls to send. */
static void the_index_and_sets_stay_within_the_limit(void **state)
{
	enum {
		RULES = 1500,
		MEMBERS = 10000
	};
	struct npf_member *members = calloc(MEMBERS, sizeof(*members));
	struct npf_filter *filter = compile("udp dst port 1");
	struct npf_live *live;
	char text[128];

	(void)state;
	for (uint32_t i = 0; i < MEMBERS; i++) {
		memcpy(members[i].low, (uint8_t[]){ 10, 1, i >> 8, i }, 4);
		memcpy(members[i].high, members[i].low, 4);
	}
	assert_ok(npf_set_assign(filter, "feed", members, MEMBERS, &diag));
	assert_ok(npf_rule_add(filter, "src host @feed", NULL, NULL, &diag));
	for (uint32_t i = 0; i < RULES; i++) {
		snprintf(text, sizeof(text), "host 10.0.%u.%u and udp port %u", i >> 8, i & 255,
			 i + 2);
		assert_ok(npf_rule_add(filter, text, NULL, NULL, &diag));
	}
	live = start((struct npf_live_opts){ .flags = NPF_LIVE_CANDIDATES }, filter);
	assert_string_equal(npf_live_offload(live), "kmod");
	send_udp(wire, RULES - 1, RULES + 1, 0);
	send_udp(wire, RULES - 1, RULES, 9);
	send_udp(wire, 0x10000 + MEMBERS - 1, 9999, 1);
	send_udp(wire, 0x10000 + MEMBERS, 9999, 9);
	await_packets(live, 4);
	expect_serials(stop_and_haul(live, 2), 0, 1);
	npf_live_close(live);
	npf_filter_free(filter);
	free(members);
}

static atomic_uint edits, sent;

/* Until both sides have done enough: port 7 in even packets, and 8 in odd ones. */
static void *send_steadily(void *unused)
{
	stay_on_cpu(1);
	for (; sent < 1000 || edits < 150 || sent % 2; sent++) {
		while (sent > 20 * (edits + 1))
			usleep(1000);
		send_udp(wire, 1, 7 + sent % 2, sent);
	}
	return unused;
}

/* Halfway through each batch, the filter would keep port 8 and not port 7. */
static void swap_rules(struct npf_filter *filter, npf_rule_t *rules)
{
	struct npf_actions drop = { sizeof(drop), NPF_ACTION_DROP };
	struct npf_rule_opts first = { sizeof(first), NPF_RULE_FIRST, NULL, &drop };
	struct npf_member seven = { NPF_MEMBER_PORT, { 0, 7 }, { 0, 7 } };

	npf_filter_begin(filter);
	assert_int_equal(npf_set_assign(filter, "ports", NULL, 0, NULL), 0);
	for (int i = 0; i < 2 && rules[0]; i++)
		assert_int_equal(npf_rule_remove(filter, rules[i]), 0);
	assert_ok(npf_rule_add(filter, "udp dst port @ports or 8", NULL, &rules[0], &diag));
	assert_ok(npf_rule_add(filter, "udp dst port 8", &first, &rules[1], &diag));
	assert_int_equal(npf_set_add(filter, "ports", &seven), 1);
	assert_int_equal(npf_filter_commit(filter), 0);
}

static void edits_under_traffic_are_atomic(void **state)
{
	struct npf_filter *filters[2] = { compile("tcp"), compile("udp dst port 7") };
	npf_rule_t rules[2] = { 0 };
	struct npf_live *live;
	pthread_t sender;

	(void)state;
	swap_rules(filters[0], rules);
	live = start((struct npf_live_opts){ .flags = NPF_LIVE_CANDIDATES, .pool_size = 4 << 20 },
		     filters[0]);
	assert_int_equal(pthread_create(&sender, NULL, send_steadily, NULL), 0);
	for (; pthread_tryjoin_np(sender, NULL); edits++) {
		swap_rules(filters[0], rules);
		if (edits % 16 >= 14)
			assert_ok(npf_live_set_filter(live, filters[edits % 2 == 0], &diag));
	}
	await_packets(live, sent);
	expect_serials(stop_and_haul(live, sent / 2), 0, 2);
	assert_string_equal(npf_live_offload(live), "kmod");
	npf_live_close(live);
	npf_filter_free(filters[0]);
	npf_filter_free(filters[1]);
}

static int set_up(void **state)
{
	(void)state;
	wire = guest_wire();
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_killed_reader_leaves_nothing),
		cmocka_unit_test(filters_in_the_kernel_and_counts),
		cmocka_unit_test(the_filter_sees_past_the_snap_length),
		cmocka_unit_test(frames_come_as_they_were_sent),
		cmocka_unit_test(cooks_as_a_packet_socket_beside_it_does),
		cmocka_unit_test(directions),
		cmocka_unit_test(a_full_pool_drops_and_counts),
		cmocka_unit_test(a_chunk_comes_when_full_or_due),
		cmocka_unit_test(both_directions_reach_one_queue),
		cmocka_unit_test(a_busy_queue_gives_chunks_to_its_buddy),
		cmocka_unit_test(with_buddies_each_cpu_fills_its_own_pool),
		cmocka_unit_test(pools_past_the_limit_fail_the_start),
		cmocka_unit_test(too_much_work_falls_back_and_returns),
		cmocka_unit_test(the_index_and_sets_stay_within_the_limit),
		cmocka_unit_test(edits_under_traffic_are_atomic),
		cmocka_unit_test(an_interface_goes_down_or_away),
	};

	return cmocka_run_group_tests(tests, set_up, NULL);
}
