// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Pools, buddies and the books, with readers that are slow, and filters that change meanwhile. */
#include "tests/unit/live_check.h"

#include <pthread.h>
#include <stdatomic.h>

#define QUEUES 3
#define SERIALS 200000

struct consumer {
	struct npf_live *live;
	uint32_t queue;
	pthread_t thread;
	_Atomic uint32_t count; /* of the packets to port 1 */
	int end;
};

static atomic_uchar arrivals[SERIALS];

static void *consume(void *context)
{
	struct consumer *consumer = context;
	struct npf_reader *reader = npf_live_reader(consumer->live, consumer->queue);
	const struct npf_batch *batch;

	while ((consumer->end = npf_reader_next(reader, &batch, NULL)) > 0) {
		for (uint32_t i = 0; i < batch->count; i++) {
			if (batch->data[i][36] || batch->data[i][37] != 1)
				continue;
			arrivals[serial_of(batch->data[i]) % SERIALS]++;
			consumer->count++;
		}
	}
	return NULL;
}

static void start_consumer(struct consumer *consumer, struct npf_live *live, uint32_t queue)
{
	*consumer = (struct consumer){ live, queue };
	assert_int_equal(pthread_create(&consumer->thread, NULL, consume, consumer), 0);
}

static void join_consumer(struct consumer *consumer)
{
	pthread_join(consumer->thread, NULL);
	assert_int_equal(consumer->end, 0);
}

static void assert_each_arrived_once(uint32_t count)
{
	for (uint32_t i = 0; i < SERIALS; i++)
		assert_int_equal(atomic_exchange(&arrivals[i], 0), i < count);
}

/*
 * Send until this many more chunks have been filled. Waiting for each to reach the pool keeps the
 * ring from overflowing, however late the capture thread runs.
 */
static void fill_chunks(int fd, struct npf_live *live, uint32_t chunks, uint32_t *sent)
{
	for (; chunks; chunks--) {
		uint64_t before = stats_of(live, NPF_ALL_QUEUES).chunks;

		/* More than a chunk of 16 KiB holds, and less than two. */
		for (int i = 0; i < 220; i++)
			send_udp(fd, 1, 1, (*sent)++);
		AWAIT(stats_of(live, NPF_ALL_QUEUES).chunks > before);
	}
}

static const struct npf_live_opts small_chunks = { .pool_size = 1 << 20,
						   .chunk_size = 16 << 10,
						   .flush_ms = 5 };

static void test_capture_goes_on_while_a_batch_is_held(void **state)
{
	int fd = lay_wire();
	struct npf_live *live = start_live(small_chunks, NULL);
	struct npf_live_stats stats;
	const struct npf_batch *batch;
	struct haul haul;
	uint32_t sent = 1;

	(void)state;
	send_udp(fd, 1, 1, 0);
	assert_int_equal(npf_reader_next(npf_live_reader(live, 0), &batch, &diag), 1);
	/* More packets than a ring with all of the memory could hold, at 144 bytes each. */
	fill_chunks(fd, live, 40, &sent);
	assert_true(sent * 144 > small_chunks.pool_size);
	assert_int_equal(serial_of(batch->data[0]), 0);
	stats = stats_of(live, 0);
	assert_int_equal(stats.packets, sent);
	assert_int_equal(stats.pool_size, small_chunks.pool_size);
	assert_in_range(stats.pool_used, 41 << 14, 43 << 14);

	npf_live_stop(live);
	haul = haul_in(live, 0);
	assert_int_equal(haul.count, sent - 1);
	for (uint32_t i = 1; i < sent; i++)
		assert_int_equal(serial_of(haul.packets[i - 1].data), i);
	assert_int_equal(assert_accounted(live, sent).pool_used, 0);
	haul_free(haul);
	npf_live_close(live);
	close(fd);
}

static void overload(int fd, struct npf_live_opts opts, size_t size)
{
	struct npf_filter *filter = compile("port 1");
	struct npf_live *live = start_live(opts, filter);
	struct npf_live_stats stats;
	struct consumer consumer;
	uint8_t frame[4000];
	uint32_t sent = 0;

	while (!stats_of(live, 0).dropped[NPF_DROP_POOL]) {
		assert_true(sent < 100 * SERIALS);
		for (int i = 0; i < 500; i++, sent++) {
			veth_udp(frame, size, 1, 2, 1 + (sent % 4 == 0), 0);
			veth_send(fd, frame, size);
		}
	}
	/* Capture takes up again, and ends with a backlog. */
	start_consumer(&consumer, live, 0);
	stats = stats_of(live, 0);
	for (uint64_t held = sent - drops_of(&stats); consumer.count <= held; sent++) {
		assert_true(sent < 100 * SERIALS);
		send_udp(fd, 1, 1, 0);
	}
	npf_live_stop(live);
	join_consumer(&consumer);
	assert_int_equal(assert_accounted(live, sent).delivered, consumer.count);
	arrivals[0] = 0;
	npf_live_close(live);
	npf_filter_free(filter);
}

static void test_every_packet_is_counted_under_overload(void **state)
{
	struct npf_live_opts opts = small_chunks;
	int fd = lay_wire();

	(void)state;
	veth_ip("link set va mtu 9000");
	veth_ip("link set vb mtu 9000");
	overload(fd, opts, VETH_UDP_SIZE);
	opts.offload = "none";
	overload(fd, opts, VETH_UDP_SIZE);
	opts.flags = NPF_LIVE_IMMEDIATE;
	overload(fd, opts, VETH_UDP_SIZE);
	overload(fd, opts, 4000);
	close(fd);
}

static uint32_t busiest_queue(struct npf_live *live)
{
	uint32_t queue = 0;

	while (!stats_of(live, queue).chunks)
		queue++;
	return queue;
}

static void test_buddies_take_what_passes_the_threshold(void **state)
{
	struct npf_live_opts opts = small_chunks;
	struct consumer consumers[QUEUES];
	uint32_t sent = 0, busy;
	struct npf_live *live;
	int fd = lay_wire();

	(void)state;
	opts.queues = opts.buddies = QUEUES;
	opts.threshold = 25; /* 12 of 48 chunks */
	live = start_live(opts, NULL);
	fill_chunks(fd, live, 10, &sent);
	busy = busiest_queue(live);
	assert_int_equal(stats_of(live, busy).offloaded_chunks, 0);

	/* Twice what its pool holds, while its own reader does nothing. */
	for (uint32_t i = 1; i < QUEUES; i++)
		start_consumer(&consumers[i], live, (busy + i) % QUEUES);
	for (int i = 0; i < 100; i++) {
		fill_chunks(fd, live, 1, &sent);
		AWAIT(stats_of(live, busy).pool_used <= 15 << 14);
	}
	npf_live_stop(live);
	start_consumer(&consumers[0], live, busy);
	for (uint32_t i = 0; i < QUEUES; i++) {
		join_consumer(&consumers[i]);
		assert_int_equal(stats_of(live, consumers[i].queue).packets, consumers[i].count);
	}
	assert_each_arrived_once(sent);
	assert_true(assert_accounted(live, sent).offloaded_chunks >= 95);
	npf_live_close(live);
	close(fd);
}

static void test_chunks_stay_within_their_group(void **state)
{
	struct npf_live_opts opts = small_chunks;
	uint32_t sent = 0, busy;
	struct npf_live *live;
	int fd = lay_wire();

	(void)state;
	opts.queues = 4;
	opts.buddies = 2;
	opts.threshold = 1;
	live = start_live(opts, NULL);
	fill_chunks(fd, live, 10, &sent);
	busy = busiest_queue(live);
	npf_live_stop(live);
	for (uint32_t i = 0; i < opts.queues; i++) {
		struct haul haul = haul_in(live, i);

		assert_int_equal(!!haul.count, i / 2 == busy / 2);
		haul_free(haul);
	}
	assert_int_equal(assert_accounted(live, sent).delivered, sent);
	npf_live_close(live);
	close(fd);
}

static void test_an_overwritten_chunk_is_refused(void **state)
{
	int fd = lay_wire();
	struct npf_live *live = start_live((struct npf_live_opts){ 0 }, NULL);
	struct npf_reader *reader = npf_live_reader(live, 0);
	const struct npf_batch *batch;

	(void)state;
	for (uint32_t i = 0; i < 2 * NPF_BATCH_MAX; i++)
		send_udp(fd, 1, 1, i);
	npf_live_stop(live);
	AWAIT(stats_of(live, 0).chunks);
	assert_int_equal(npf_reader_next(reader, &batch, &diag), NPF_BATCH_MAX);
	memset((uint8_t *)batch->data[NPF_BATCH_MAX - 1], 0xff, 2 * VETH_UDP_SIZE);
	assert_int_equal(npf_reader_next(reader, &batch, &diag), -EBADMSG);
	npf_live_close(live);
	close(fd);
}

struct traffic {
	int fd;
	struct consumer *consumers;
	_Atomic uint32_t sent; /* to port 1, and as many again to others */
	atomic_bool enough;
};

/* It keeps less on the way than a ring holds, so that only the filter could lose a packet. */
static void *send_steadily(void *context)
{
	struct traffic *traffic = context;

	while (!traffic->enough && traffic->sent < SERIALS) {
		uint32_t got = 0;

		for (uint32_t i = 0; i < QUEUES; i++)
			got += traffic->consumers[i].count;
		for (int i = 0; i < 4 && traffic->sent - got < 400; i++) {
			send_udp(traffic->fd, traffic->sent % 64, 1, traffic->sent);
			send_udp(traffic->fd, traffic->sent % 64, 2000 + traffic->sent % 16, 0);
			traffic->sent++;
		}
		usleep(100);
	}
	return NULL;
}

static struct npf_filter *make_filter(void)
{
	struct npf_filter *filter = compile("udp dst port 1");

	assert_ok(npf_set_assign(filter, "ports", NULL, 0, &diag));
	assert_ok(npf_rule_add(filter, "dst port @ports", NULL, NULL, &diag));
	return filter;
}

static void edit(struct npf_filter *filter, struct rng *rng, npf_rule_t *rule)
{
	struct npf_member member;
	char text[64];

	if (!one_in(rng, 20)) {
		snprintf(text, sizeof(text), "%u", 2000 + rng_below(rng, 16));
		assert_ok(npf_member_parse(text, &member, &diag));
		if (!npf_set_add(filter, "ports", &member))
			assert_int_equal(npf_set_remove(filter, "ports", &member), 1);
	} else if (*rule) {
		assert_ok(npf_rule_remove(filter, *rule));
		*rule = 0;
	} else {
		snprintf(text, sizeof(text), "%s %u", PICK_TEXT(rng, "udp port", "greater"),
			 2000 + rng_below(rng, 16));
		assert_ok(npf_rule_add(filter, text, NULL, rule, &diag));
	}
}

static void edit_while_sending(struct npf_live_opts opts)
{
	struct consumer consumers[QUEUES];
	struct traffic traffic = { lay_wire(), consumers };
	struct npf_filter *filter = make_filter();
	struct npf_live *live = start_live(opts, filter);
	struct rng rng = rng_start();
	npf_rule_t rule = 0;
	pthread_t sender;

	for (uint32_t i = 0; i < QUEUES; i++)
		start_consumer(&consumers[i], live, i);
	assert_int_equal(pthread_create(&sender, NULL, send_steadily, &traffic), 0);
	for (uint32_t i = 1; i <= 10000; i++) {
		AWAIT(traffic.sent >= i / 2);
		edit(filter, &rng, &rule);
		if (i % 500 == 0) {
			struct npf_filter *fresh = make_filter();

			assert_ok(npf_live_set_filter(live, fresh, &diag));
			npf_filter_free(filter);
			filter = fresh;
			rule = 0;
		}
	}
	traffic.enough = true;
	pthread_join(sender, NULL);
	/* With XDP a frame is on its way for a while. */
	AWAIT(stats_of(live, NPF_ALL_QUEUES).packets >= 2 * (uint64_t)traffic.sent);
	npf_live_stop(live);
	for (uint32_t i = 0; i < QUEUES; i++)
		join_consumer(&consumers[i]);
	assert_each_arrived_once(traffic.sent);
	assert_accounted(live, 2 * (uint64_t)traffic.sent);
	npf_live_close(live);
	npf_filter_free(filter);
	close(traffic.fd);
}

static void test_edits_lose_nothing_of_an_unchanged_rule(void **state)
{
	(void)state;
	edit_while_sending((struct npf_live_opts){ .queues = QUEUES, .flags = NPF_LIVE_IMMEDIATE });
	edit_while_sending((struct npf_live_opts){ .queues = QUEUES, .flush_ms = 1 });
	edit_while_sending(
		(struct npf_live_opts){ .queues = QUEUES, .source = "xdp", .pool_size = 8 << 20 });
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_capture_goes_on_while_a_batch_is_held),
		cmocka_unit_test(test_every_packet_is_counted_under_overload),
		cmocka_unit_test(test_buddies_take_what_passes_the_threshold),
		cmocka_unit_test(test_chunks_stay_within_their_group),
		cmocka_unit_test(test_an_overwritten_chunk_is_refused),
		cmocka_unit_test(test_edits_lose_nothing_of_an_unchanged_rule),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
