// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Loss by priority. The one worker moves only when the test lets it, so nothing rests on timing. */
#include "tests/support/rig.h"

#include <semaphore.h>

#define MEMORY (4 << 20)
#define PAYLOAD 1000
#define TOO_MANY (MEMORY / PAYLOAD)

enum {
	LOW,
	MEDIUM,
	HIGH,
	PROMOTED /* from LOW to HIGH, by its callback */
};

static sem_t arrivals, tickets;
static bool held;

static int wait_for_ticket(const struct npf_event *event)
{
	if (event->kind == NPF_EVENT_OPEN && stream_info(event->stream).dport == 1000 + PROMOTED)
		return npf_stream_set(event->stream, NPF_SETTING_PRIORITY, HIGH);
	if (event->kind != NPF_EVENT_DATA || !__atomic_load_n(&held, __ATOMIC_ACQUIRE))
		return 0;
	return sem_post(&arrivals) || sem_wait(&tickets);
}

/* Segment `first` and those after it, with a handshake before segment 0. */
static void send_bulk(uint32_t priority, uint32_t client, uint32_t first, uint32_t count)
{
	const struct talk talk = talk_to(1000 + priority, client);
	static const uint8_t data[PAYLOAD];

	if (!first)
		send_handshake(&talk);
	for (uint32_t i = first; i < first + count; i++)
		send_tcp(&talk, CLIENT, TH_ACK, i * PAYLOAD, data, PAYLOAD);
}

/* Leaves the worker inside a callback for flow 0. */
static void hold_worker_with(uint32_t base_threshold, uint64_t overload_cutoff, uint32_t priorities)
{
	const struct talk talk = talk_to(1000 + HIGH, 0);

	rig_new(.flags = NPF_TRACKER_LOSSY, .workers = 1, .memory = MEMORY,
		.base_threshold = base_threshold, .priorities = priorities,
		.overload_cutoff = overload_cutoff);
	rig_record(.filter = rig_filter("low: port 1000 or port 1003\n"
					"medium: port 1001 => priority 1\n"
					"high: port 1002 => priority 2\n"))
		->hook = wait_for_ticket;
	assert_int_equal(sem_init(&arrivals, 0, 0) | sem_init(&tickets, 0, 0), 0);
	held = true;
	send_udp(&talk, CLIENT, "x");
	rig_play();
	sem_wait(&arrivals);
}

static void hold_worker(uint32_t base_threshold, uint64_t overload_cutoff)
{
	hold_worker_with(base_threshold, overload_cutoff, HIGH + 1);
}

/* Feed the tape, and let the worker take one segment. There must be another for it to stop at. */
static void step_worker(void)
{
	rig_play();
	sem_post(&tickets);
	sem_wait(&arrivals);
}

static void release_worker(void)
{
	uint64_t offered = 0, overloaded = 0;

	rig_play();
	__atomic_store_n(&held, false, __ATOMIC_RELEASE);
	sem_post(&tickets);
	rig_finish();
	assert_int_equal(rig.stats.delivered + rig.stats.skipped[NPF_SKIP_OVERLOAD], tape.fed);
	for (uint32_t priority = 0; priority <= NPF_PRIORITY_MAX; priority++) {
		offered += rig.stats.offered[priority];
		overloaded += rig.stats.overloaded[priority];
	}
	assert_int_equal(offered, tape.fed);
	assert_skipped(NPF_SKIP_OVERLOAD, overloaded);
	assert_in_range(rig.stats.peak_memory, 1, MEMORY);
}

/* The longest burst of one priority that loses nothing. */
static uint32_t watermark(uint32_t priority, uint32_t base_threshold)
{
	uint32_t safe = 0, lossy = TOO_MANY;

	while (lossy - safe > 1) {
		const uint32_t count = (safe + lossy) / 2;

		hold_worker(base_threshold, 0);
		send_bulk(priority, 1, 0, count);
		release_worker();
		*(rig.stats.skipped[NPF_SKIP_OVERLOAD] ? &lossy : &safe) = count;
	}
	return safe;
}

TEST(watermarks_share_the_room_above_the_base_threshold)
{
	static const uint32_t bases[] = { 10, 70 };

	for (size_t i = 0; i < ARRAY_SIZE(bases); i++) {
		const uint32_t all = watermark(HIGH, bases[i]);

		assert_in_range(all, TOO_MANY / 8, TOO_MANY - 2);
		for (uint32_t priority = LOW; priority < HIGH; priority++) {
			const uint32_t percent = bases[i] + (100 - bases[i]) * (priority + 1) / 3;

			/* The highest priority has 7/8 of the queue, and 100% is 3/4 of it. */
			assert_in_range(100 * 7 * watermark(priority, bases[i]) / (6 * all),
					percent - 3, percent + 1);
		}
	}
}

TEST(at_half_the_rate_the_top_tenth_loses_nothing)
{
	const uint32_t rounds = 1000;

	hold_worker(0, 0);
	for (uint32_t i = 0; i < rounds; i++) {
		send_bulk(LOW, 1, 7 * i, 7);
		send_bulk(MEDIUM, 1, 2 * i, 2);
		send_bulk(HIGH, 1, i, 1);
		for (int step = 0; step < 5; step++)
			step_worker();
	}
	release_worker();
	assert_int_equal(rig.stats.offered[HIGH], 1 + 3 + rounds);
	assert_skipped(NPF_SKIP_OVERLOAD, rig.stats.overloaded[LOW]);
	assert_in_range(rig.stats.overloaded[LOW], 4 * rounds, 5 * rounds);
	assert_int_equal(seen(1, CLIENT)->info.dropped_packets, rig.stats.overloaded[LOW]);
	assert_true(seen(1, CLIENT)->info.flags & NPF_STREAM_OVERLOADED);
	assert_int_equal(seen(2, CLIENT)->bytes.length, 2 * rounds * PAYLOAD);
	assert_int_equal(seen(3, CLIENT)->bytes.length, rounds * PAYLOAD);
	assert_int_equal(seen(3, CLIENT)->info.flags, 0);
}

TEST(a_stuck_worker_keeps_room_for_higher_priorities)
{
	const uint32_t count = 30;

	for (uint32_t priorities = 0; priorities <= HIGH + 1; priorities += HIGH + 1) {
		hold_worker_with(0, 0, priorities);
		send_bulk(LOW, 1, 0, TOO_MANY);
		send_bulk(MEDIUM, 2, 0, TOO_MANY);
		send_bulk(HIGH, 3, 0, count);
		release_worker();
		assert_int_equal(rig.stats.offered[LOW], 3 + TOO_MANY);
		assert_int_equal(rig.stats.offered[MEDIUM], 3 + TOO_MANY);
		/* Without their number, a priority has no share before its first packet. */
		assert_true(rig.stats.overloaded[MEDIUM] < TOO_MANY || !priorities);
		assert_int_equal(rig.stats.overloaded[HIGH], 0);
		assert_int_equal(seen(3, CLIENT)->bytes.length, count * PAYLOAD);
		assert_int_equal(seen(3, CLIENT)->info.flags, 0);
	}
}

TEST(the_feeder_knows_a_priority_that_a_callback_has_set)
{
	const uint32_t count = 30;

	hold_worker(0, 0);
	send_bulk(PROMOTED, 1, 0, 1);
	step_worker();
	send_bulk(LOW, 2, 0, TOO_MANY);
	send_bulk(PROMOTED, 1, 1, count);
	release_worker();
	assert_int_equal(rig.stats.overloaded[HIGH], 0);
	assert_int_equal(seen(1, CLIENT)->bytes.length, (1 + count) * PAYLOAD);
}

TEST(handshakes_pass_when_data_does_not)
{
	const uint32_t latecomers = 30;

	hold_worker(0, 0);
	send_bulk(LOW, 1, 0, TOO_MANY);
	for (uint32_t i = 0; i < latecomers; i++)
		send_bulk(LOW, 2 + i, 0, 1);
	release_worker();
	assert_true(rig.stats.skipped[NPF_SKIP_OVERLOAD] > TOO_MANY / 2);
	assert_flows(2 + latecomers);
	for (uint32_t flow = 2; flow < 2 + latecomers; flow++) {
		assert_false(seen(flow, CLIENT)->info.flags & NPF_STREAM_NO_HANDSHAKE);
		assert_true(seen(flow, SERVER)->info.tcp_flags & TH_SYN);
	}
}

TEST(near_its_watermark_a_stream_keeps_its_start)
{
	const uint32_t low = watermark(LOW, 0);

	/* Whenever these two are judged, the queue is just under the lowest watermark. */
	hold_worker(0, 2 * PAYLOAD);
	send_bulk(HIGH, 1, 0, low - 40);
	send_bulk(LOW, 2, 0, 10);
	send_bulk(MEDIUM, 3, 0, 10);
	for (uint32_t i = low - 40; i < 2 * low; i++) {
		send_bulk(HIGH, 1, i, 1);
		step_worker();
	}
	release_worker();
	assert_skipped(NPF_SKIP_OVERLOAD, 8);
	assert_int_equal(seen(2, CLIENT)->info.dropped_packets, 8);
	assert_true(seen(2, CLIENT)->bytes.length >= 2 * PAYLOAD);
	assert_int_equal(seen(3, CLIENT)->bytes.length, 10 * PAYLOAD);
}

TEST(what_is_dropped_is_a_gap)
{
	const struct talk talk = talk_to(1000 + LOW, 1);

	hold_worker(0, 0);
	send_bulk(LOW, 1, 0, TOO_MANY);
	send_flags(&talk, CLIENT, TH_FIN | TH_ACK, TOO_MANY * PAYLOAD);
	release_worker();
	assert_true(rig.stats.gap_bytes > 0);
	assert_int_equal(rig.stats.gap_bytes, rig.stats.skipped[NPF_SKIP_OVERLOAD] * PAYLOAD);
	assert_int_equal(seen(1, CLIENT)->offset, TOO_MANY * PAYLOAD);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(watermarks_share_the_room_above_the_base_threshold),
		RIG_TEST(at_half_the_rate_the_top_tenth_loses_nothing),
		RIG_TEST(a_stuck_worker_keeps_room_for_higher_priorities),
		RIG_TEST(the_feeder_knows_a_priority_that_a_callback_has_set),
		RIG_TEST(handshakes_pass_when_data_does_not),
		RIG_TEST(near_its_watermark_a_stream_keeps_its_start),
		RIG_TEST(what_is_dropped_is_a_gap),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
