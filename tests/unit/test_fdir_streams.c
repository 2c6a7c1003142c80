// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Rules for streams in the model of an 82599: timeouts, eviction, steering and estimates. */
#include "libnpf/stream/tracker.h"
#include "tests/support/replay.h"

#define SEGMENT 1460

static const u8 zeros[SEGMENT];

static void finish(void)
{
	play();
	assert_int_equal(npf_tracker_finish(rig.tracker), 0);
	recorder_finish(rig.recorders);
	assert_int_equal(card.chip.count, 0);
}

static void track(u32 flex_offset, u64 cutoff)
{
	card_reset(flex_offset, QUEUES);
	rig_new(.flags = NPF_TRACKER_FIRM_CUTOFF);
	rig_record();
	rig_set(NPF_SETTING_CUTOFF, cutoff);
	assert_int_equal(card_offload(NULL, rig.tracker), 0);
}

static void send_download(struct talk *talk, u32 segments)
{
	send_handshake(talk);
	for (u32 i = 0; i < segments; i++) {
		send_tcp(talk, SERVER, TH_ACK | (i % 3 ? 0 : TH_PUSH), i * SEGMENT, zeros, SEGMENT);
		talk->acked[SERVER] += SEGMENT;
		send_flags(talk, CLIENT, TH_ACK, 0);
	}
}

TEST(flex_lets_the_close_through_and_recovers_the_size)
{
	struct talk talk = talk_to(80, 1);
	const struct npf_stream_info *info;

	track(I82599_TCP_FLAGS, 0);
	send_download(&talk, 5000);
	play();
	assert_int_equal(card.chip.count, 4);
	assert_int_equal(lost, 2 * 5000);
	send_close(&talk, 0, 5000 * SEGMENT);
	play();
	assert_int_equal(card.chip.count, 0);
	finish();
	info = &seen(0, SERVER)->info;
	assert_closed(0, NPF_CLOSE_FIN);
	assert_true(info->flags & NPF_STREAM_ESTIMATED);
	assert_int_equal(info->offset, 5000 * SEGMENT);
	assert_int_equal(info->packets, 5002);
	assert_int_equal(info->bytes, 5000 * SEGMENT + 5002 * 40);
}

TEST(flex_believes_a_reset)
{
	struct talk talk = talk_to(80, 1);

	track(I82599_TCP_FLAGS, 0);
	send_download(&talk, 5000);
	send_flags(&talk, SERVER, TH_RST | TH_ACK, 5000 * SEGMENT);
	play();
	assert_int_equal(card.chip.count, 0);
	finish();
	assert_closed(0, NPF_CLOSE_RESET);
	assert_int_equal(seen(0, SERVER)->info.offset, 5000 * SEGMENT);
}

TEST(stock_watches_the_other_direction_and_so_sees_the_next_connection)
{
	struct talk talk = talk_to(80, 1);

	track(I82599_ETHERTYPE, 5);
	send_download(&talk, 100);
	play();
	assert_int_equal(lost, 98);
	send_close(&talk, 0, 100 * SEGMENT);
	talk = talk_to(80, 1);
	talk.isn[CLIENT] = talk.isn[SERVER] = 0x30000000;
	send_handshake(&talk);
	send_text(&talk, SERVER, 0, "again");
	finish();
	assert_flows(2);
	assert_closed(0, NPF_CLOSE_FIN);
	assert_int_equal(seen(0, SERVER)->info.offset, 100 * SEGMENT);
	assert_false(seen(0, CLIENT)->info.flags & NPF_STREAM_ESTIMATED);
	assert_bytes(1, SERVER, "again");
	assert_false(seen(1, SERVER)->info.flags & NPF_STREAM_ESTIMATED);
}

static void send_again(void)
{
	struct talk talk = talk_to(80, 1);

	talk.isn[CLIENT] = talk.isn[SERVER] = 0x30000000;
	send_handshake(&talk);
	send_text(&talk, CLIENT, 0, "again");
	finish();
	assert_flows(2);
	assert_bytes(1, CLIENT, "again");
}

TEST(stock_hides_no_syn_for_the_sake_of_a_request)
{
	struct talk talk = talk_to(80, 1);

	track(I82599_ETHERTYPE, 5);
	send_handshake(&talk);
	for (u32 i = 0; i < 3; i++)
		send_tcp(&talk, CLIENT, TH_ACK, i * 100, zeros, 100);
	send_flags(&talk, CLIENT, TH_RST, 300);
	send_again();
	assert_int_equal(lost, 0);
}

TEST(after_an_upload_that_ends_unseen_the_next_connection_loses_only_its_syn)
{
	struct talk talk = talk_to(80, 1);

	track(I82599_ETHERTYPE, 5);
	send_handshake(&talk);
	for (u32 i = 0; i < 10; i++)
		send_tcp(&talk, CLIENT, TH_ACK, i * SEGMENT, zeros, SEGMENT);
	send_flags(&talk, CLIENT, TH_RST, 10 * SEGMENT);
	play();
	assert_int_equal(lost, 7 + 1);
	send_again();
	assert_int_equal(lost, 7 + 1 + 1);
}

TEST(at_cutoff_0_stock_drops_the_response_from_the_handshake_on)
{
	struct talk talk = talk_to(80, 1);

	track(I82599_ETHERTYPE, 0);
	send_handshake(&talk);
	send_text(&talk, SERVER, 0, "here");
	play();
	assert_int_equal(last_queue, I82599_DROPPED);
	assert_int_equal(card_stats().installed, 1);
}

TEST(a_cutoff_that_may_be_raised_gets_no_rule_at_the_handshake)
{
	struct talk talk = talk_to(80, 1);

	card_reset(I82599_TCP_FLAGS, QUEUES);
	rig_new();
	rig_record();
	rig_set(NPF_SETTING_CUTOFF, 0);
	assert_int_equal(card_offload(NULL, rig.tracker), 0);
	send_handshake(&talk);
	play();
	assert_int_equal(card.chip.count, 0);
}

/* A stream that brings data raises the cutoff of its opposite. The client's starts at 0. */
static int raise_the_opposite(const struct npf_event *event)
{
	if (event->kind == NPF_EVENT_OPEN)
		return npf_stream_set(event->stream, NPF_SETTING_CUTOFF, 0);
	if (event->kind == NPF_EVENT_DATA)
		return npf_stream_set(npf_stream_opposite(event->stream), NPF_SETTING_CUTOFF, 100);
	return 0;
}

TEST(a_lowered_cutoff_may_go_back_up_to_the_firm_one)
{
	for (u32 flex = 0; flex < 2; flex++) {
		struct talk talk = talk_to(80, 1);

		track(flex ? I82599_TCP_FLAGS : I82599_ETHERTYPE, 3);
		rig.recorders[0].hook = raise_the_opposite;
		send_handshake(&talk);
		send_text(&talk, SERVER, 0, "220");
		send_text(&talk, CLIENT, 0, "yes");
		finish();
		assert_bytes(0, CLIENT, "yes");
		card_close();
		rig_clear(NULL);
	}
}

TEST(a_repeated_segment_does_not_pass_the_cutoff)
{
	for (u32 flex = 0; flex < 2; flex++) {
		struct talk talk = talk_to(80, 1);

		card_reset(flex ? I82599_TCP_FLAGS : I82599_ETHERTYPE, QUEUES);
		rig_new();
		rig_record();
		rig_set(NPF_SETTING_CUTOFF, 3);
		assert_int_equal(card_offload(NULL, rig.tracker), 0);
		send_handshake(&talk);
		send_text(&talk, SERVER, 0, "one");
		send_text(&talk, SERVER, 0, "one");
		play();
		rig.recorders[0].hook = raise_the_opposite;
		send_text(&talk, CLIENT, 0, "ask");
		send_text(&talk, SERVER, 3, "two");
		finish();
		assert_bytes(0, SERVER, "onetwo");
		card_close();
		rig_clear(NULL);
	}
}

TEST(an_old_acknowledgement_adds_nothing_to_a_long_stream)
{
	const u32 size = 100 << 20;
	struct talk talk = talk_to(80, 1);

	track(I82599_TCP_FLAGS, 0);
	send_download(&talk, 3);
	play();
	npf_nic_tick(card.nic, SECOND);
	send_tcp(&talk, SERVER, TH_ACK, size - SEGMENT, zeros, SEGMENT);
	finish();
	assert_int_equal(seen(0, SERVER)->info.offset, size);
}

static int discard(const struct npf_event *event)
{
	if (event->kind == NPF_EVENT_DATA)
		npf_stream_discard(event->stream);
	return 0;
}

TEST(a_discarded_stream_is_dropped_in_its_own_vlan_only)
{
	struct talk talk = talk_to(53, 1);

	track(I82599_ETHERTYPE, NPF_UNLIMITED);
	rig.recorders[0].hook = discard;
	talk.wrap = WRAP_VLAN;
	for (talk.id = 0; talk.id < 3; talk.id++) {
		for (u32 i = 0; i < 3; i++)
			send_udp(&talk, CLIENT, "one");
	}
	finish();
	assert_flows(3);
	assert_int_equal(lost, 3);
}

static void send_datagram(u32 client)
{
	struct talk talk = talk_to(53, client);

	send_udp(&talk, CLIENT, "x");
	play();
}

TEST(a_timeout_doubles_up_to_half_the_idle_timeout)
{
	static const u32 seconds[] = { 1, 2, 4, 8, 16, 16 };
	u64 now = 0;

	track(I82599_ETHERTYPE, 0);
	for (u32 i = 0; i < ARRAY_SIZE(seconds); i++) {
		send_datagram(1);
		now += seconds[i] * SECOND;
		npf_nic_tick(card.nic, now - 1);
		assert_int_equal(card.chip.count, 1);
		npf_nic_tick(card.nic, now);
		assert_int_equal(card.chip.count, 0);
	}
	assert_int_equal(card_stats().expired, ARRAY_SIZE(seconds));
}

static int refuse(const struct ethtool_rxnfc *request)
{
	(void)request;
	return -EIO;
}

TEST(a_removal_that_fails_is_tried_again)
{
	track(I82599_ETHERTYPE, 0);
	send_datagram(1);
	card.changing = refuse;
	npf_nic_tick(card.nic, SECOND);
	assert_int_equal(card.chip.count, 1);
	card.changing = NULL;
	npf_nic_tick(card.nic, 2 * SECOND);
	assert_int_equal(card.chip.count + card_stats().rules, 0);
}

TEST(records_come_out_of_the_budget)
{
	const u64 memory = 1 << 20;
	u64 whole;

	rig_new(.memory = memory);
	rig_record();
	send_datagram(0);
	whole = rig.tracker->config.memory;

	rig_new(.flags = NPF_TRACKER_FIRM_CUTOFF, .memory = memory);
	rig_record();
	rig_set(NPF_SETTING_CUTOFF, 0);
	assert_int_equal(card_offload(NULL, rig.tracker), 0);
	for (u32 client = 0; client < 1000; client++)
		send_datagram(client);
	assert_in_range(whole - rig.tracker->config.memory, memory / 17, memory / 16);
	assert_in_range(card_stats().installed, 100, memory / 16 / (2 * sizeof(struct npf_lease)));
}

TEST(a_full_table_evicts_the_smallest_timeout)
{
	track(I82599_ETHERTYPE, 0);
	send_datagram(0);
	npf_nic_tick(card.nic, SECOND);
	for (u32 client = 0; client < I82599_RULES + 10; client++)
		send_datagram(client);
	assert_int_equal(card.chip.count, I82599_RULES);
	assert_int_equal(card_stats().evicted, 0);
	npf_nic_tick(card.nic, SECOND + 1);
	send_datagram(9999);
	assert_int_equal(card_stats().evicted, 1);
	for (u32 i = 0; i < 3; i++) {
		send_datagram((u32[]){ 9999, 0, 1 }[i]);
		assert_int_equal(last_queue == I82599_DROPPED, i < 2);
	}
	assert_int_equal(card_stats().refused, 0);
}

TEST(new_connections_leave_an_overloaded_queue)
{
	u32 loads[QUEUES] = { 0 }, count = 0;

	track(I82599_ETHERTYPE, NPF_UNLIMITED);
	for (u32 client = 0; count < 400; client++) {
		struct talk talk = talk_to(80, client);
		int home, queue;

		send_flags(&talk, CLIENT, TH_SYN, 0);
		home = i82599_receive(&card.chip, tape_last()->data, tape_last()->caplen);
		if (home != 2) {
			tape_reset();
			continue;
		}
		send_flags(&talk, SERVER, TH_SYN | TH_ACK, 0);
		play();
		queue = last_queue;
		send_flags(&talk, CLIENT, TH_ACK, 0);
		play();
		assert_int_equal(last_queue, queue);
		loads[queue]++;
		count++;
	}
	assert_int_equal(card_stats().steered, 400 - loads[2]);
	for (u32 queue = 0; queue < QUEUES; queue++)
		assert_in_range(loads[queue], 80, 151);
	finish();
}

int main(void)
{
#define CASE(name) cmocka_unit_test_setup_teardown(name, start_over, start_over)
	const struct CMUnitTest tests[] = {
		CASE(flex_lets_the_close_through_and_recovers_the_size),
		CASE(flex_believes_a_reset),
		CASE(stock_watches_the_other_direction_and_so_sees_the_next_connection),
		CASE(stock_hides_no_syn_for_the_sake_of_a_request),
		CASE(after_an_upload_that_ends_unseen_the_next_connection_loses_only_its_syn),
		CASE(at_cutoff_0_stock_drops_the_response_from_the_handshake_on),
		CASE(a_cutoff_that_may_be_raised_gets_no_rule_at_the_handshake),
		CASE(a_lowered_cutoff_may_go_back_up_to_the_firm_one),
		CASE(a_repeated_segment_does_not_pass_the_cutoff),
		CASE(an_old_acknowledgement_adds_nothing_to_a_long_stream),
		CASE(a_discarded_stream_is_dropped_in_its_own_vlan_only),
		CASE(a_timeout_doubles_up_to_half_the_idle_timeout),
		CASE(a_removal_that_fails_is_tried_again),
		CASE(records_come_out_of_the_budget),
		CASE(a_full_table_evicts_the_smallest_timeout),
		CASE(new_connections_leave_an_overloaded_queue),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
