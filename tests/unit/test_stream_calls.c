// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* What a module can ask of the tracker and of a stream. */
#include "tests/support/rig.h"

#include <time.h>

static struct talk talk;
static uint32_t calls;

static void start_connected(int (*hook)(const struct npf_event *event))
{
	rig_start(hook);
	calls = 0;
	talk = talk_to(80, 1);
	send_handshake(&talk);
}

static void send_ten_bytes(void)
{
	send_text(&talk, CLIENT, 0, "abc");
	send_text(&talk, CLIENT, 3, "defghi");
	send_text(&talk, CLIENT, 9, "j");
	send_text(&talk, SERVER, 0, "0123456");
}

static bool is_first_data(const struct npf_event *event)
{
	return event->kind == NPF_EVENT_DATA && !calls++;
}

TEST(chunks_have_their_size_and_overlap)
{
	static const struct {
		uint64_t size, overlap;
		const char *chunks;
	} cases[] = {
		{ 0, 0, "abc|defghi|j|" },     { 4, 0, "abcd|efgh|ij|" },
		{ 5, 0, "abcde|fghij|" },      { 100, 0, "abcdefghij|" },
		{ 4, 1, "abcd|defg|ghij|" },   { 5, 2, "abcde|defgh|ghij|" },
		{ 0, 2, "abc|bcdefghi|hij|" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		start_connected(NULL);
		rig_set(NPF_SETTING_CHUNK_SIZE, cases[i].size);
		rig_set(NPF_SETTING_OVERLAP, cases[i].overlap);
		send_ten_bytes();
		rig_finish();
		assert_chunks(0, CLIENT, cases[i].chunks);
	}
}

TEST(no_chunk_spans_a_gap)
{
	start_connected(NULL);
	rig_set(NPF_SETTING_CHUNK_SIZE, 4);
	rig_set(NPF_SETTING_OVERLAP, 1);
	send_text(&talk, CLIENT, 0, "abcde");
	send_text(&talk, CLIENT, 7, "hij");
	rig_finish();
	assert_chunks(0, CLIENT, "abcd|de|[5+2]|hij|");
}

TEST(datagrams_join_in_chunks)
{
	rig_start(NULL);
	rig_set(NPF_SETTING_CHUNK_SIZE, 4);
	talk = talk_to(53, 1);
	send_udp(&talk, CLIENT, "abc");
	send_udp(&talk, CLIENT, "def");
	rig_finish();
	assert_chunks(0, CLIENT, "abcd|ef|");
}

TEST(a_chunk_waits_no_longer_than_the_flush_timeout)
{
	start_connected(NULL);
	rig_set(NPF_SETTING_CHUNK_SIZE, 100);
	rig_set(NPF_SETTING_FLUSH_TIMEOUT, 10 * SECOND);
	send_text(&talk, CLIENT, 0, "abc");
	rig_advance(9 * SECOND);
	send_text(&talk, CLIENT, 3, "def");
	rig_play();
	assert_chunks(0, CLIENT, "");
	rig_advance(11 * SECOND);
	assert_chunks(0, CLIENT, "abcdef|");
	send_text(&talk, CLIENT, 6, "g");
	rig_advance(20 * SECOND);
	assert_chunks(0, CLIENT, "abcdef|");
	rig_advance(22 * SECOND);
	assert_chunks(0, CLIENT, "abcdef|g|");
}

static int tune_streams(const struct npf_event *event)
{
	struct npf_stream *reply;

	if (event->kind != NPF_EVENT_OPEN || calls++)
		return 0;
	reply = npf_stream_opposite(event->stream);
	return npf_stream_set(event->stream, NPF_SETTING_CHUNK_SIZE, 6) |
	       npf_stream_set(event->stream, NPF_SETTING_OVERLAP, 1) |
	       npf_stream_set(event->stream, NPF_SETTING_FLUSH_TIMEOUT, SECOND) |
	       npf_stream_set(reply, NPF_SETTING_CUTOFF, 12) |
	       npf_stream_set(reply, NPF_SETTING_MODE, NPF_REASSEMBLY_FAST) |
	       npf_stream_set(reply, NPF_SETTING_PRIORITY, 7);
}

TEST(a_stream_overrides_its_settings)
{
	start_connected(tune_streams);
	for (int i = 0; i < 2; i++) {
		send_ten_bytes();
		send_text(&talk, SERVER, 9, "9ABCD");
		talk = talk_to(80, 2);
	}
	rig_advance(3 * SECOND);
	assert_chunks(0, CLIENT, "abcdef|fghij|");
	assert_bytes(0, SERVER, "0123456[7+2]9AB");
	assert_int_equal(seen(0, SERVER)->info.priority, 7);
	assert_int_equal(seen(0, SERVER)->info.cutoff, 12);
	assert_chunks(1, CLIENT, "abc|defghi|j|");
	assert_bytes(1, SERVER, "0123456");
	assert_int_equal(seen(1, SERVER)->info.priority, 0);
}

static int keep_first(const struct npf_event *event)
{
	return is_first_data(event) ? npf_stream_keep(event->stream) : 0;
}

TEST(a_kept_chunk_starts_the_next)
{
	start_connected(keep_first);
	send_ten_bytes();
	rig_finish();
	assert_chunks(0, CLIENT, "abc|abcdefghi|j|");

	start_connected(keep_first);
	rig_set(NPF_SETTING_CHUNK_SIZE, 4);
	send_ten_bytes();
	rig_finish();
	assert_chunks(0, CLIENT, "abcd|abcdefgh|ij|");
}

static int discard_first(const struct npf_event *event)
{
	if (is_first_data(event))
		npf_stream_discard(event->stream);
	return 0;
}

TEST(a_discarded_stream_is_only_counted)
{
	start_connected(discard_first);
	send_ten_bytes();
	send_close(&talk, 10, 7);
	rig_finish();
	assert_bytes(0, CLIENT, "abc");
	assert_bytes(0, SERVER, "0123456");
	assert_int_equal(seen(0, CLIENT)->info.flags, NPF_STREAM_CUT_OFF);
	assert_int_equal(seen(0, CLIENT)->info.packets, 7);
	assert_int_equal(seen(0, CLIENT)->info.discarded_packets, 2);
	assert_closed(0, NPF_CLOSE_FIN);
	assert_skipped(NPF_SKIP_CUTOFF, 2);
}

TEST(a_cutoff_is_exact)
{
	for (uint32_t i = 0; i < 2 * 12; i++) {
		const uint32_t cutoff = i / 2;
		char right[] = "abcdefghij\0";

		start_connected(NULL);
		rig_set(NPF_SETTING_CUTOFF, cutoff);
		rig_set(NPF_SETTING_CHUNK_SIZE, i % 2 * 4);
		send_text(&talk, CLIENT, 3, "defghij");
		send_text(&talk, CLIENT, 0, "abc");
		rig_finish();
		right[cutoff] = 0;
		assert_bytes(0, CLIENT, right);
		if (cutoff != 10)
			assert_int_equal(seen(0, CLIENT)->info.flags,
					 cutoff < 10 ? NPF_STREAM_CUT_OFF : 0);
	}
}

static char listing[256];

/* The number, second and last byte of each packet with data. */
static int list_packets(const struct npf_event *event)
{
	struct npf_packet packet = { .size = sizeof(packet) };
	char *end = strchr(listing, 0);

	if (event->kind != NPF_EVENT_DATA)
		return 0;
	while (npf_stream_next_packet(event->stream, &packet) == 1) {
		if (packet.caplen > 60)
			end += sprintf(end, "%d@%d%c ", (int)packet.number,
				       (int)(packet.seconds - TAPE_START / SECOND),
				       packet.data[packet.caplen - 1]);
	}
	stpcpy(end, "| ");
	return 0;
}

TEST(a_chunk_has_its_packets_as_captured)
{
	static const char *const texts[] = { "aaaaaaaa", "bbbbbbbb", "cccccccc", "dddddddd" };
	static const uint32_t order[] = { 1, 1, 0, 2, 0, 3 };

	rig_new();
	rig_record(.flags = NPF_MODULE_PACKETS)->hook = list_packets;
	rig_set(NPF_SETTING_CHUNK_SIZE, 16);
	talk = talk_to(80, 1);
	send_handshake(&talk);
	for (size_t i = 0; i < ARRAY_SIZE(order); i++) {
		send_text(&talk, CLIENT, 8 * order[i], texts[order[i]]);
		tape.now_ns += SECOND;
	}
	rig_finish();
	assert_string_equal(listing, "4@0b 5@1b 6@2a | 7@3c 8@4a 9@5d | ");
}

static const uint8_t *last_data;

static int note_address(const struct npf_event *event)
{
	if (event->kind == NPF_EVENT_DATA)
		last_data = event->data;
	return 0;
}

static void assert_not_copied(void)
{
	const uintptr_t payload = (uintptr_t)tape_last()->data + tape_last()->caplen - 8;

	rig_play();
	assert_int_equal((uintptr_t)last_data, payload);
}

TEST(data_in_order_is_not_copied)
{
	start_connected(note_address);
	send_text(&talk, CLIENT, 0, "abcdefgh");
	assert_not_copied();
	send_text(&talk, CLIENT, 9, "j");
	send_text(&talk, CLIENT, 8, "i");
	send_text(&talk, CLIENT, 10, "klmnopqr");
	assert_not_copied();
	talk.ipv6 = true;
	talk.wrap = WRAP_VXLAN;
	send_udp(&talk, SERVER, "abcdefgh");
	assert_not_copied();
}

TEST(a_stream_describes_itself)
{
	const struct npf_stream_info *out, *back;

	rig_start(NULL);
	talk = talk_to(53, 2);
	send_udp(&talk, CLIENT, "x");
	tape.now_ns += 5;
	talk = talk_to(80, 1);
	send_handshake(&talk);
	send_ten_bytes();
	tape.now_ns += 7;
	send_close(&talk, 10, 7);
	rig_finish();

	out = &seen(1, CLIENT)->info;
	back = &seen(1, SERVER)->info;
	assert_true(out->flow == 2 && back->flow == 2);
	assert_true(out->version == 4 && out->protocol == IPPROTO_TCP);
	assert_memory_equal(out->src, "\x0a\0\0\x01", 4);
	assert_memory_equal(out->dst, "\xc0\0\x02\x01", 4);
	assert_memory_equal(back->src, out->dst, 16);
	assert_memory_equal(back->dst, out->src, 16);
	assert_true(out->sport == 40000 && out->dport == 80);
	assert_true(back->sport == 80 && back->dport == 40000);
	assert_int_equal(out->tcp_flags, TH_SYN | TH_ACK | TH_FIN);
	assert_int_equal(out->first_ns, TAPE_START + 5);
	assert_int_equal(back->last_ns, TAPE_START + 12);
	assert_true(out->packets == 7 && back->packets == 3);
	assert_true(out->bytes == 7 * 40 + 10 && back->bytes == 3 * 40 + 7);
	assert_true(out->offset == 10 && back->offset == 7);
	assert_true(out->cutoff == NPF_UNLIMITED && out->queue == UINT32_MAX);
	assert_true(rig.stats.flows == 2 && rig.stats.stream_bytes == 18);
	assert_int_equal(rig.stats.offered[0], 11);
}

static int dawdle(const struct npf_event *event)
{
	if (event->kind == NPF_EVENT_DATA && event->direction == CLIENT)
		nanosleep(&(struct timespec){ .tv_nsec = 1000000 }, NULL);
	return 0;
}

TEST(time_in_the_callback_is_counted)
{
	rig_new();
	rig_record(.flags = NPF_MODULE_TIMED)->hook = dawdle;
	talk = talk_to(80, 1);
	send_ten_bytes();
	rig_finish();
	assert_int_equal(seen(0, CLIENT)->info.chunks, 3);
	assert_int_equal(seen(0, SERVER)->info.chunks, 1);
	assert_true(seen(0, CLIENT)->info.processing_ns >= 3000000);
}

TEST(a_stream_ends_before_its_opposite)
{
	start_connected(NULL);
	rig_set(NPF_SETTING_CHUNK_SIZE, 100);
	send_tcp(&talk, CLIENT, TH_FIN | TH_ACK, 0, "abc", 3);
	rig_play();
	assert_bytes(0, CLIENT, "abc");
	assert_true(seen(0, CLIENT)->ended && !seen(0, SERVER)->ended);
	send_text(&talk, SERVER, 0, "more");
	rig_finish();
	assert_bytes(0, SERVER, "more");
}

TEST(each_close_has_its_reason)
{
	start_connected(NULL);
	send_close(&talk, 0, 0);
	talk = talk_to(80, 2);
	send_handshake(&talk);
	send_flags(&talk, SERVER, TH_RST | TH_ACK, 0);
	send_udp(&talk, CLIENT, "x");
	talk = talk_to(80, 3);
	send_handshake(&talk);
	send_text(&talk, CLIENT, 0, "old");
	tape.now_ns += 100 * SECOND;
	talk.isn[CLIENT] += 5000000;
	talk.isn[SERVER] += 5000000;
	send_handshake(&talk);
	send_text(&talk, CLIENT, 0, "new");
	rig_finish();
	assert_flows(5);
	assert_closed(0, NPF_CLOSE_FIN);
	assert_closed(1, NPF_CLOSE_RESET);
	assert_closed(2, NPF_CLOSE_IDLE);
	assert_closed(3, NPF_CLOSE_REUSED);
	assert_closed(4, NPF_CLOSE_FINISHED);
	assert_bytes(3, CLIENT, "old");
	assert_bytes(4, CLIENT, "new");
}

TEST(feeding_starts_again_after_finishing)
{
	start_connected(NULL);
	send_text(&talk, CLIENT, 0, "abc");
	rig_finish();
	send_text(&talk, CLIENT, 3, "def");
	rig_finish();
	assert_bytes(0, CLIENT, "abc");
	assert_bytes(1, CLIENT, "def");
}

static int refuse_data(const struct npf_event *event)
{
	calls += event->kind != NPF_EVENT_OPEN;
	return event->kind == NPF_EVENT_DATA ? -ENOSPC : 0;
}

TEST(a_callback_stops_the_tracker)
{
	start_connected(refuse_data);
	send_ten_bytes();
	assert_int_equal(tape_feed(rig.tracker, NPF_BATCH_MAX), -ENOSPC);
	send_ten_bytes();
	assert_int_equal(tape_feed(rig.tracker, NPF_BATCH_MAX), -ENOSPC);
	assert_int_equal(npf_tracker_advance(rig.tracker, INT64_MAX), -ENOSPC);
	assert_int_equal(npf_tracker_finish(rig.tracker), -ENOSPC);
	assert_int_equal(calls, 1);
}

TEST(wrong_calls_are_refused)
{
	static const uint32_t wrong[][3] = {
		{ 2, NPF_SETTING_CUTOFF, 1 },
		{ 0, 99, 1 },
		{ 0, NPF_SETTING_MODE, NPF_REASSEMBLY_FAST + 1 },
		{ 0, NPF_SETTING_POLICY, NPF_POLICY_HPUX11 + 1 },
	};
	const struct npf_tracker_opts opts = { sizeof(opts), .flags = 1 << 30 };
	const struct npf_tracker_opts newer = { sizeof(newer), .reserved = 1 };
	struct npf_tracker_stats stats = { .size = sizeof(stats) };
	const struct npf_member port = { NPF_MEMBER_PORT };
	struct npf_tracker *tracker;

	assert_int_equal(npf_tracker_new(&opts, &tracker, NULL), -EINVAL);
	assert_int_equal(npf_tracker_new(&newer, &tracker, NULL), -EINVAL);
	start_connected(NULL);
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++) {
		struct npf_diag diag = { .size = sizeof(diag) };

		assert_true(npf_tracker_set(rig.tracker, wrong[i][0], wrong[i][1], wrong[i][2],
					    &diag) < 0);
		assert_true(diag.message[0]);
	}
	assert_int_equal(npf_tracker_set_policy(rig.tracker, &port, NPF_POLICY_LAST, NULL),
			 -EINVAL);
	assert_true(npf_tracker_get_stats(rig.tracker, 1, &stats) < 0);
	rig_play();
	assert_int_equal(npf_tracker_set(rig.tracker, 0, NPF_SETTING_CUTOFF, 1, NULL), -EBUSY);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(chunks_have_their_size_and_overlap),
		RIG_TEST(no_chunk_spans_a_gap),
		RIG_TEST(datagrams_join_in_chunks),
		RIG_TEST(a_chunk_waits_no_longer_than_the_flush_timeout),
		RIG_TEST(a_stream_overrides_its_settings),
		RIG_TEST(a_kept_chunk_starts_the_next),
		RIG_TEST(a_discarded_stream_is_only_counted),
		RIG_TEST(a_cutoff_is_exact),
		RIG_TEST(a_chunk_has_its_packets_as_captured),
		RIG_TEST(data_in_order_is_not_copied),
		RIG_TEST(a_stream_describes_itself),
		RIG_TEST(time_in_the_callback_is_counted),
		RIG_TEST(a_stream_ends_before_its_opposite),
		RIG_TEST(each_close_has_its_reason),
		RIG_TEST(feeding_starts_again_after_finishing),
		RIG_TEST(a_callback_stops_the_tracker),
		RIG_TEST(wrong_calls_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
