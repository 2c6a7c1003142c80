// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Streams come back byte for byte, and what is missing is reported. */
#include "tests/support/rig.h"
#include "tests/support/traffic.h"

static struct talk talk;

static void start_connected(void)
{
	rig_start(NULL);
	talk = talk_to(80, 1);
	send_handshake(&talk);
}

static void round_trips(uint32_t troubles)
{
	struct rng rng = rng_start();

	for (uint64_t round = 0; round < test_rounds(15); round++) {
		rig_start(NULL);
		rig.batch_size = PICK(&rng, 1, 7, NPF_BATCH_MAX);
		rig_set(NPF_SETTING_POLICY, rng_below(&rng, NPF_POLICY_HPUX11 + 1));
		rig_set(NPF_SETTING_CHUNK_SIZE, PICK(&rng, 0, 0, 11, 1000));
		traffic_send(&rng, troubles);
		rig_finish();
		traffic_check(rig.recorders);
		assert_int_equal(rig.stats.gaps + rig.stats.conflicts, 0);
	}
}

TEST(cut)
{
	round_trips(0);
}

TEST(reordered_and_repeated)
{
	round_trips(TRAFFIC_REORDER | TRAFFIC_REPEAT);
}

TEST(fragmented)
{
	round_trips(TRAFFIC_FRAGMENT);
}

TEST(behind_tags_and_tunnels)
{
	round_trips(TRAFFIC_WRAP);
}

TEST(all_at_once)
{
	round_trips(TRAFFIC_ALL);
}

TEST(offsets_pass_four_gigabytes)
{
	const uint64_t step = 1 << 20, steps = 4100;

	start_connected();
	rig_set(NPF_SETTING_MODE, NPF_REASSEMBLY_FAST);
	for (uint64_t i = 0; i <= steps; i++) {
		talk.acked[CLIENT] = i * step;
		send_flags(&talk, SERVER, TH_ACK, 0);
		send_text(&talk, CLIENT, i * step, "x");
	}
	rig_finish();
	assert_int_equal(seen(0, CLIENT)->offset, steps * step + 1);
	assert_int_equal(rig.stats.gap_bytes, steps * (step - 1));
}

TEST(data_comes_after_the_close)
{
	start_connected();
	send_text(&talk, CLIENT, 0, "abc");
	send_text(&talk, CLIENT, 6, "ghi");
	send_close(&talk, 9, 2);
	send_text(&talk, SERVER, 0, "ok");
	send_text(&talk, CLIENT, 3, "def");
	rig_finish();
	assert_flows(1);
	assert_bytes(0, CLIENT, "abcdefghi");
	assert_bytes(0, SERVER, "ok");
	assert_closed(0, NPF_CLOSE_FIN);
}

TEST(data_comes_after_a_reset_that_overtook_it)
{
	start_connected();
	send_text(&talk, CLIENT, 0, "abc");
	send_tcp(&talk, CLIENT, TH_RST | TH_ACK, 6, "reason", 6);
	send_text(&talk, CLIENT, 3, "def");
	rig_finish();
	assert_flows(1);
	assert_bytes(0, CLIENT, "abcdef");
	assert_closed(0, NPF_CLOSE_RESET);
}

TEST(a_repeat_after_the_close_is_no_new_flow)
{
	start_connected();
	send_text(&talk, CLIENT, 0, "abc");
	send_close(&talk, 3, 0);
	send_text(&talk, CLIENT, 0, "abc");
	send_flags(&talk, SERVER, TH_FIN | TH_ACK, 0);
	rig_finish();
	assert_flows(1);
	assert_bytes(0, CLIENT, "abc");
}

TEST(an_acknowledgement_overtakes_its_data)
{
	start_connected();
	talk.acked[CLIENT] = 6;
	send_flags(&talk, SERVER, TH_ACK, 0);
	send_text(&talk, CLIENT, 3, "def");
	send_text(&talk, CLIENT, 0, "abc");
	rig_finish();
	assert_bytes(0, CLIENT, "abcdef");
}

TEST(the_handshake_is_reordered_and_repeated)
{
	rig_start(NULL);
	talk = talk_to(80, 1);
	for (int i = 0; i < 2; i++) {
		send_flags(&talk, SERVER, TH_SYN | TH_ACK, 0);
		send_tcp(&talk, CLIENT, TH_SYN, 0, "abc", 3);
		send_text(&talk, CLIENT, 3, "def");
	}
	rig_finish();
	assert_flows(1);
	assert_int_equal(seen(0, CLIENT)->info.dport, 80);
	assert_bytes(0, CLIENT, "abcdef");
}

TEST(there_is_no_handshake)
{
	rig_start(NULL);
	talk = talk_to(80, 1);
	talk.acked[CLIENT] = 5000;
	talk.acked[SERVER] = 70;
	send_text(&talk, CLIENT, 5000, "abc");
	send_text(&talk, SERVER, 70, "xyz");
	rig_finish();
	assert_bytes(0, CLIENT, "abc");
	assert_bytes(0, SERVER, "xyz");
	assert_int_equal(seen(0, CLIENT)->info.flags, NPF_STREAM_NO_HANDSHAKE);
}

TEST(data_from_before_the_start_is_flagged)
{
	rig_start(NULL);
	talk = talk_to(80, 1);
	send_text(&talk, CLIENT, 5003, "def");
	send_text(&talk, CLIENT, 5000, "abc");
	send_text(&talk, SERVER, 72, "z");
	send_text(&talk, SERVER, 70, "xyz!");
	rig_finish();
	assert_bytes(0, CLIENT, "def");
	assert_bytes(0, SERVER, "z!");
	assert_true(seen(0, CLIENT)->info.flags & NPF_STREAM_LATE_START);
	assert_true(seen(0, SERVER)->info.flags & NPF_STREAM_LATE_START);
}

TEST(a_keep_alive_adds_nothing)
{
	start_connected();
	send_text(&talk, CLIENT, 0, "abc");
	send_tcp(&talk, CLIENT, TH_ACK, 2, "", 1);
	send_flags(&talk, CLIENT, TH_ACK, 2);
	send_text(&talk, CLIENT, 3, "def");
	rig_finish();
	assert_bytes(0, CLIENT, "abcdef");
	assert_int_equal(seen(0, CLIENT)->info.flags, 0);
}

TEST(offloading_leaves_no_length)
{
	start_connected();
	send_text(&talk, CLIENT, 0, "a large segment");
	memset(tape_last()->data + 14 + 2, 0, 2);
	rig_finish();
	assert_bytes(0, CLIENT, "a large segment");
}

TEST(a_stray_sequence_number_is_skipped)
{
	start_connected();
	send_text(&talk, CLIENT, 0, "abc");
	send_text(&talk, CLIENT, 0x70000000, "stray");
	rig_play();
	assert_skipped(NPF_SKIP_SEQUENCE, 1);
	send_flags(&talk, CLIENT, TH_RST, 0x70000000);
	send_text(&talk, CLIENT, 3, "def");
	rig_finish();
	assert_bytes(0, CLIENT, "abcdef");
	assert_int_equal(seen(0, CLIENT)->info.flags, NPF_STREAM_BAD_SEQUENCE);
	assert_closed(0, NPF_CLOSE_FINISHED);
}

static void send_holes(void)
{
	send_text(&talk, CLIENT, 2, "cd");
	send_text(&talk, CLIENT, 9, "jk");
	send_text(&talk, CLIENT, 5, "fg");
	rig_play();
}

TEST(strict_mode_waits_at_a_hole)
{
	start_connected();
	send_holes();
	assert_bytes(0, CLIENT, "");
	send_flags(&talk, CLIENT, TH_FIN | TH_ACK, 15);
	rig_finish();
	assert_bytes(0, CLIENT, "[0+2]cd[4+1]fg[7+2]jk[11+4]");
	assert_int_equal(seen(0, CLIENT)->info.flags, NPF_STREAM_GAP);
	assert_int_equal(seen(0, SERVER)->info.flags, 0);
	assert_int_equal(rig.stats.gaps, 4);
	assert_int_equal(rig.stats.gap_bytes, 9);
	assert_int_equal(rig.stats.stream_bytes, 6);
}

TEST(fast_mode_does_not)
{
	start_connected();
	rig_set(NPF_SETTING_MODE, NPF_REASSEMBLY_FAST);
	send_holes();
	assert_bytes(0, CLIENT, "[0+2]cd[4+5]jk");
	rig_finish();
	assert_bytes(0, CLIENT, "[0+2]cd[4+5]jk");
	assert_int_equal(rig.stats.gap_bytes, 7);
}

TEST(a_hole_that_the_receiver_is_past_does_not_hold_the_stream)
{
	start_connected();
	for (uint32_t i = 1; i < 30; i++) {
		send_text(&talk, CLIENT, i, "x");
		talk.acked[CLIENT] = i + 1;
		send_flags(&talk, SERVER, TH_ACK, 0);
		tape.now_ns += SECOND;
	}
	rig_play();
	assert_int_equal(seen(0, CLIENT)->offset, 30);
	assert_memory_equal(seen(0, CLIENT)->bytes.text, "[0+1]xx", 7);
}

TEST(what_the_snap_length_cuts_is_a_gap)
{
	start_connected();
	send_text(&talk, CLIENT, 0, "abcdefghij");
	tape_last()->caplen -= 4;
	send_text(&talk, CLIENT, 10, "klm");
	rig_finish();
	assert_bytes(0, CLIENT, "abcdef[6+4]klm");
}

TEST(random_losses_are_reported_exactly)
{
	struct rng rng = rng_start();

	for (uint64_t round = 0; round < test_rounds(200); round++) {
		char right[4096] = "", *end = right, text[21];
		uint32_t at = 0, kept = 0;

		rig_start(NULL);
		rig_set(NPF_SETTING_MODE, round % 2);
		rig_set(NPF_SETTING_CHUNK_SIZE, PICK(&rng, 0, 16));
		talk = talk_to(80, 1);
		talk.isn[SERVER] = -rng_below(&rng, 400);
		send_handshake(&talk);
		for (int i = 0; i < 50; i++) {
			const uint32_t length = 1 + rng_below(&rng, sizeof(text) - 1);

			*((char *)memset(text, 'a' + i % 26, length) + length) = 0;
			if (i == 49 || !one_in(&rng, 3)) {
				if (kept < at)
					end += sprintf(end, "[%u+%u]", kept, at - kept);
				end = stpcpy(end, text);
				send_text(&talk, SERVER, at, text);
				kept = at + length;
			}
			at += length;
		}
		rig_finish();
		assert_bytes(0, SERVER, right);
	}
}

TEST(datagrams_come_one_at_a_time)
{
	for (int ipv6 = 0; ipv6 < 2; ipv6++) {
		rig_start(NULL);
		talk = talk_to(53, 1);
		talk.ipv6 = ipv6;
		send_udp(&talk, CLIENT, "one");
		send_udp(&talk, SERVER, "two");
		send_udp(&talk, CLIENT, "one");
		send_ip(&talk, CLIENT, 253, "three", 5, NULL);
		send_ip(&talk, CLIENT, 253, "four", 4, NULL);
		rig_finish();
		assert_chunks(0, CLIENT, "one|one|");
		assert_chunks(0, SERVER, "two|");
		assert_chunks(1, CLIENT, "three|four|");
		assert_int_equal(seen(1, CLIENT)->info.protocol, 253);
		assert_int_equal(seen(1, CLIENT)->info.dport, 0);
	}
}

static void send_with_two_ids(uint32_t flags, enum wrap wrap)
{
	rig_new(.flags = flags);
	rig_record();
	talk = talk_to(53, 1);
	talk.wrap = wrap;
	for (talk.id = 11; talk.id <= 12; talk.id++)
		send_udp(&talk, CLIENT, "x");
	rig_finish();
}

TEST(ids_tell_flows_apart)
{
	for (enum wrap wrap = WRAP_VLAN; wrap < WRAPS; wrap++) {
		const uint32_t own =
			wrap < WRAP_GRE ? NPF_TRACKER_IGNORE_VLAN : NPF_TRACKER_IGNORE_TUNNEL_ID;
		const struct npf_stream_info *info;

		send_with_two_ids(own ^ (NPF_TRACKER_IGNORE_VLAN | NPF_TRACKER_IGNORE_TUNNEL_ID),
				  wrap);
		assert_flows(2);
		info = &seen(1, CLIENT)->info;
		assert_int_equal(wrap < WRAP_GRE ? info->vlans[wrap == WRAP_QINQ] : info->tunnel,
				 12);
		send_with_two_ids(own, wrap);
		assert_chunks(0, CLIENT, "x|x|");
	}
	send_with_two_ids(NPF_TRACKER_NO_TUNNELS, WRAP_VXLAN);
	assert_flows(1);
	assert_int_equal(seen(0, CLIENT)->info.dport, 4789);
}

TEST(each_skip_has_its_reason)
{
	static const uint8_t arp[60] = { [12] = 0x08, 0x06 };

	rig_new();
	rig_record(.filter = rig_filter("web: port 80 => cutoff 3"));
	talk = talk_to(80, 1);
	send_handshake(&talk);
	send_frame(arp, sizeof(arp));
	send_text(&talk, CLIENT, 0, "abc");
	tape_last()->caplen = 14 + 20 + 10;
	send_ip(&talk, CLIENT, IPPROTO_UDP, "12345678", 8, &(struct fragment){ 1, 8 });
	send_text(&talk, SERVER, 0, "a");
	send_text(&talk, SERVER, 0, "a");
	send_text(&talk, CLIENT, 0, "abc");
	send_text(&talk, CLIENT, 3, "def");
	send_text(&talk, SERVER, 0x70000000, "stray");
	talk.ports[SERVER] = 81;
	send_udp(&talk, CLIENT, "x");
	rig_finish();
	for (uint32_t reason = 0; reason <= NPF_SKIP_CUTOFF; reason++)
		assert_skipped(reason, 1);
	assert_int_equal(rig.stats.delivered, 5);
	assert_non_null(npf_skip_name(NPF_SKIP_MEMORY));
	assert_null(npf_skip_name(NPF_SKIP_MEMORY + 1));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(cut),
		RIG_TEST(reordered_and_repeated),
		RIG_TEST(fragmented),
		RIG_TEST(behind_tags_and_tunnels),
		RIG_TEST(all_at_once),
		RIG_TEST(offsets_pass_four_gigabytes),
		RIG_TEST(data_comes_after_the_close),
		RIG_TEST(data_comes_after_a_reset_that_overtook_it),
		RIG_TEST(a_repeat_after_the_close_is_no_new_flow),
		RIG_TEST(an_acknowledgement_overtakes_its_data),
		RIG_TEST(the_handshake_is_reordered_and_repeated),
		RIG_TEST(there_is_no_handshake),
		RIG_TEST(data_from_before_the_start_is_flagged),
		RIG_TEST(a_keep_alive_adds_nothing),
		RIG_TEST(offloading_leaves_no_length),
		RIG_TEST(a_stray_sequence_number_is_skipped),
		RIG_TEST(strict_mode_waits_at_a_hole),
		RIG_TEST(fast_mode_does_not),
		RIG_TEST(a_hole_that_the_receiver_is_past_does_not_hold_the_stream),
		RIG_TEST(what_the_snap_length_cuts_is_a_gap),
		RIG_TEST(random_losses_are_reported_exactly),
		RIG_TEST(datagrams_come_one_at_a_time),
		RIG_TEST(ids_tell_flows_apart),
		RIG_TEST(each_skip_has_its_reason),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
