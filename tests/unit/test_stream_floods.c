// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Hostile and broken input, and a heap that fails. This program has the tracker compiled so that it
 * counts its basic blocks, which measures work without a clock.
 */
#include "tests/support/heap.h"
#include "tests/support/rig.h"
#include "tests/support/traffic.h"

#include <malloc.h>

#define MEMORY (1 << 20)
#define PACKETS 16000

void __sanitizer_cov_trace_pc(void);
size_t __sanitizer_get_current_allocated_bytes(void);
__typeof__(memcpy) __real_memcpy, __wrap_memcpy, __real_memmove, __wrap_memmove;

static uint64_t work;

void __sanitizer_cov_trace_pc(void)
{
	work++;
}

void *__wrap_memcpy(void *to, const void *from, size_t size)
{
	work += size / 32;
	return __real_memcpy(to, from, size);
}

void *__wrap_memmove(void *to, const void *from, size_t size)
{
	work += size / 32;
	return __real_memmove(to, from, size);
}

/* What the allocator has handed out, by whichever call. */
static int64_t allocated(void)
{
#ifdef __SANITIZE_ADDRESS__
	return __sanitizer_get_current_allocated_bytes();
#else
	const struct mallinfo2 info = mallinfo2();

	return info.uordblks + info.hblkhd;
#endif
}

/* Reads all that it is given, for ASan's sake, and allocates nothing. */
static int touch(void *instance, const struct npf_event *event)
{
	struct npf_packet packet = { .size = sizeof(packet) };
	volatile uint8_t ends;

	(void)instance;
	if (event->data && event->length && event->kind != NPF_EVENT_GAP)
		ends = event->data[0] ^ event->data[event->length - 1];
	while (event->kind == NPF_EVENT_DATA && npf_stream_next_packet(event->stream, &packet) == 1)
		ends = packet.data[packet.caplen - 1];
	(void)ends;
	return 0;
}

static int attach_toucher(uint32_t events, uint32_t flags, struct npf_filter *filter)
{
	const struct npf_module module = {
		.size = sizeof(module),
		.events = FLOW_EVENTS | events,
		.flags = flags,
		.filter = filter,
		.event = touch,
	};

	return npf_tracker_attach(rig.tracker, &module, NULL);
}

static const uint8_t filler[1400];

static void send_bytes(uint32_t client, uint32_t offset, uint32_t length)
{
	const struct talk talk = talk_to(80, client);

	send_tcp(&talk, CLIENT, TH_ACK, offset, filler, length);
}

static void send_fragment(uint32_t datagram, uint32_t offset, uint32_t length)
{
	struct talk talk = talk_to(0, datagram / 2);

	talk.ipv6 = datagram % 2;
	send_ip(&talk, CLIENT, 253, filler, length, &(struct fragment){ 1, offset, true });
}

/* Each sends packet `i` of its flood. Client 0 has had its handshake. */

static void syns(uint32_t i)
{
	struct talk talk = talk_to(80, 1 + i);

	talk.ipv6 = i % 2;
	send_flags(&talk, CLIENT, TH_SYN, 0);
}

static void lone_fragments(uint32_t i)
{
	send_fragment(i, 64000, 8 + i % 3 * 600);
}

/* Scatters the numbers below a power of two. */
static uint32_t scatter(uint32_t i, uint32_t limit)
{
	return i * 2654435761u % limit;
}

static void tiny_fragments(uint32_t i)
{
	send_fragment(i / 4096, scatter(i, 4096) * 16, 8);
}

static void repeated_fragments(uint32_t i)
{
	send_fragment(0, 8 * scatter(i, 512), 1400);
}

static void rising_holes(uint32_t i)
{
	send_bytes(0, 1 + 2 * i, 1);
}

static void falling_holes(uint32_t i)
{
	send_bytes(0, 2 * (PACKETS - i), 1);
}

static void scattered_holes(uint32_t i)
{
	send_bytes(0, 1 + 2 * scatter(i, 1 << 18), 1);
}

static void holes_under_large_segments(uint32_t i)
{
	send_bytes(0, 1 + 2 * scatter(i, 1 << 16), i % 8 ? 1 : 1400);
}

static void holes_in_many_flows(uint32_t i)
{
	send_bytes(i / 20, i % 20 * 2000, 1400);
}

static void much_behind_one_hole(uint32_t i)
{
	send_bytes(0, 1 + 1400 * i, 1400);
}

static void tiny_segments(uint32_t i)
{
	send_bytes(0, i, 1);
}

static void duplicates(uint32_t i)
{
	send_bytes(0, i % 2 * 2000, 1400);
}

struct outcome {
	uint64_t work;
	int64_t peak;
};

/* With `holding`, the module has large chunks and their packets kept for it. */
static struct outcome flood(void (*send)(uint32_t i), uint32_t packets, uint64_t memory,
			    bool holding)
{
	const struct talk talk = talk_to(80, 0);
	struct outcome outcome = { 0 };
	int64_t before;

	rig_clear(NULL);
	before = allocated();
	rig_new(.memory = memory);
	assert_int_equal(attach_toucher(0, holding ? NPF_MODULE_PACKETS : 0, NULL), 1);
	rig_set(NPF_SETTING_CHUNK_SIZE, holding ? 1 << 18 : 0);
	send_handshake(&talk);
	work = 0;
	for (uint32_t i = 1; i <= packets; i++) {
		send(i - 1);
		tape.now_ns += 1000;
		if (i % 200 == 0) {
			int64_t now;

			rig_play();
			now = allocated() - before;
			outcome.peak = now > outcome.peak ? now : outcome.peak;
		}
	}
	rig_finish();
	outcome.work = work;
	return outcome;
}

static void check_flood(void (*send)(uint32_t i))
{
	for (int holding = 0; holding < 2; holding++) {
		const struct outcome tight = flood(send, PACKETS, MEMORY, holding);
		uint64_t few, many;

		/* Beyond the budget: the tape, and freed blocks that malloc keeps at hand. */
		assert_in_range(tight.peak, 0, MEMORY + MEMORY / 16);
		assert_in_range(rig.stats.peak_memory, 0, MEMORY + MEMORY / 16);

		/* With no budget to cut the flood short, too. A tree may add a logarithm. */
		few = flood(send, PACKETS / 8, 0, holding).work;
		many = flood(send, PACKETS, 0, holding).work;
		assert_in_range(many, PACKETS, 2 * 8 * few);
		assert_in_range(tight.work, PACKETS, 3 * 8 * few);
		assert_in_range(many, PACKETS, 1000 * PACKETS + 8 * rig.stats.bytes);
	}
}

TEST(floods_of_syns)
{
	check_flood(syns);
}

TEST(floods_of_fragments)
{
	check_flood(lone_fragments);
	check_flood(tiny_fragments);
	check_flood(repeated_fragments);
}

TEST(floods_of_holes)
{
	check_flood(rising_holes);
	check_flood(falling_holes);
	check_flood(scattered_holes);
	check_flood(holes_under_large_segments);
	check_flood(holes_in_many_flows);
	check_flood(much_behind_one_hole);
}

TEST(floods_of_segments)
{
	check_flood(tiny_segments);
	check_flood(duplicates);
}

TEST(data_that_cannot_wait_is_delivered_after_a_gap)
{
	flood(much_behind_one_hole, 10000, MEMORY, false);
	assert_int_equal(rig.stats.gap_bytes, 1);
	assert_int_equal(rig.stats.stream_bytes, 10000 * 1400);
}

static void start_with_all_kinds(struct rng *rng)
{
	rig_new(.memory = PICK(rng, 0, 1 << 20));
	rig_record();
	rig_set(NPF_SETTING_MODE, rng_below(rng, 2));
	rig_set(NPF_SETTING_POLICY, rng_below(rng, NPF_POLICY_HPUX11 + 1));
	rig_set(NPF_SETTING_CHUNK_SIZE, PICK(rng, 0, 200));
	rig_set(NPF_SETTING_OVERLAP, PICK(rng, 0, 10));
	assert_int_equal(attach_toucher(NPF_EVENT_PACKET | NPF_EVENT_IP, NPF_MODULE_PACKETS,
					rig_filter("some: len > 100 or udp => cutoff 1000")),
			 2);
}

static void damage(struct rng *rng, struct packet *packet)
{
	const uint32_t at = rng_below(rng, packet->caplen < 130 ? packet->caplen : 130);

	if (one_in(rng, 4)) {
		packet->caplen = 1 + at;
		packet->len = PICK(rng, packet->len, packet->caplen, 0, UINT32_MAX);
		packet->data = realloc(packet->data, packet->caplen);
		assert_non_null(packet->data);
	} else {
		packet->data[at] =
			PICK(rng, 0, 255, rng_next(rng), packet->data[at] ^ 1 << rng_below(rng, 8));
	}
}

TEST(damaged_packets_are_all_accounted_for)
{
	struct rng rng = rng_start();

	for (uint64_t round = 0; round < test_rounds(30); round++) {
		start_with_all_kinds(&rng);
		traffic_send(&rng, TRAFFIC_ALL | TRAFFIC_DAMAGE);
		for (uint32_t left = tape.packets.count / PICK(&rng, 1, 10); left; left--)
			damage(&rng, &tape.packets.at[rng_below(&rng, tape.packets.count)]);
		rig_finish();
	}
}

TEST(so_are_any_flags_and_sequence_numbers)
{
	struct rng rng = rng_start();

	for (uint64_t round = 0; round < test_rounds(50); round++) {
		start_with_all_kinds(&rng);
		for (int i = 0; i < 2000; i++) {
			struct talk talk = talk_to(PICK(&rng, 80, 40000), rng_below(&rng, 3));
			const uint32_t base = PICK(&rng, 0, 0, 0, 0, 0, -100, 1 << 30, 1u << 31);

			if (one_in(&rng, 10))
				talk.hosts[SERVER] = talk.hosts[CLIENT];
			talk.acked[rng_below(&rng, 2)] = base + rng_below(&rng, 300);
			tape.now_ns += one_in(&rng, 20) ? rng_below(&rng, 100) * SECOND / 4 : 0;
			send_tcp(&talk, rng_below(&rng, 2),
				 one_in(&rng, 10) ? rng_next(&rng) : TH_ACK,
				 base + rng_below(&rng, 300), filler, rng_below(&rng, 60));
		}
		rig_finish();
	}
}

TEST(and_random_packets_of_any_link_type)
{
	static const int64_t times_ns[NPF_BATCH_MAX];
	struct rng rng = rng_start();

	start_with_all_kinds(&rng);
	for (uint64_t round = 0; round < test_rounds(2 * ARRAY_SIZE(core_links)); round++) {
		struct packets packets =
			packets_random(&rng, core_links[round % ARRAY_SIZE(core_links)], 1024);

		for (uint32_t first = 0; first < packets.count; first += NPF_BATCH_MAX) {
			struct npf_batch batch = packets_batch(&packets, first, NPF_BATCH_MAX);

			if (one_in(&rng, 4))
				batch.linktype = rng_below(&rng, 300);
			assert_int_equal(npf_tracker_feed(rig.tracker, &batch, times_ns), 0);
			for (uint32_t i = 0; i < batch.count; i++, tape.fed++)
				tape.fed_bytes += batch.len[i];
		}
		packets_free(&packets);
	}
	rig_finish();
	assert_true(rig.stats.flows > 0);
}

static int set_up_tracker(void)
{
	const struct npf_member hosts = { NPF_MEMBER_IPV4, .high = { 255 } };
	int err = npf_tracker_new(NULL, &rig.tracker, NULL);

	if (!err)
		err = npf_tracker_set_policy(rig.tracker, &hosts, NPF_POLICY_LAST, NULL);
	if (!err)
		err = attach_toucher(0, NPF_MODULE_PACKETS, NULL);
	return err < 0 ? err : 0;
}

TEST(setting_up_survives_each_failed_allocation)
{
	bool failed = true;

	for (uint32_t skip = 0; failed; skip++) {
		int err;

		heap_arm((struct heap_fault){ skip });
		err = set_up_tracker();
		failed = heap_disarm();
		assert_int_equal(err, failed ? -ENOMEM : 0);
		assert_true(failed || skip);
		rig_clear(NULL);
	}
}

static uint64_t next_offsets[TRAFFIC_FLOWS][2], wrong_offsets;

/* Whatever is lost, each stream's data and gaps must join up. */
static int follow_offsets(void *instance, const struct npf_event *event)
{
	const struct npf_stream_info info = stream_info(event->stream);
	uint64_t *next = next_offsets[(info.sport + info.dport) % TRAFFIC_FLOWS];

	if (event->kind == NPF_EVENT_OPEN) {
		next[CLIENT] = next[SERVER] = 0;
	} else {
		wrong_offsets += event->offset + event->repeated != next[event->direction];
		next[event->direction] = event->offset + event->length;
	}
	return touch(instance, event);
}

TEST(so_does_tracking_and_no_loss_is_silent)
{
	const struct npf_module module = {
		.size = sizeof(module),
		.events = NPF_EVENT_OPEN | NPF_EVENT_DATA | NPF_EVENT_GAP,
		.flags = NPF_MODULE_PACKETS,
		.event = follow_offsets,
	};
	struct rng rng = rng_start();
	uint64_t failures = 0;

	for (uint32_t round = 0; round < test_rounds(100); round++) {
		int err;

		rig_new();
		assert_int_equal(npf_tracker_attach(rig.tracker, &module, NULL), 1);
		rig_set(NPF_SETTING_CHUNK_SIZE, PICK(&rng, 0, 300));
		rig_set(NPF_SETTING_OVERLAP, PICK(&rng, 0, 10));
		traffic_send(&rng, TRAFFIC_ALL);
		heap_arm((struct heap_fault){ round < 40 ? round / 2 : rng_below(&rng, 3000),
					      .lasting = round % 2 });
		err = tape_feed(rig.tracker, NPF_BATCH_MAX);
		failures += heap_disarm();
		if (err)
			assert_int_equal(err, -ENOMEM);
		else
			rig_finish();
		assert_int_equal(wrong_offsets, 0);
	}
	assert_true(failures > 40);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(floods_of_syns),
		RIG_TEST(floods_of_fragments),
		RIG_TEST(floods_of_holes),
		RIG_TEST(floods_of_segments),
		RIG_TEST(data_that_cannot_wait_is_delivered_after_a_gap),
		RIG_TEST(damaged_packets_are_all_accounted_for),
		RIG_TEST(so_are_any_flags_and_sequence_numbers),
		RIG_TEST(and_random_packets_of_any_link_type),
		RIG_TEST(setting_up_survives_each_failed_allocation),
		RIG_TEST(so_does_tracking_and_no_loss_is_silent),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
