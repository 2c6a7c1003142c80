// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Rules in the model of an 82599: whose they are, and when they come and go. */
#include "tests/support/card.h"
#include "tests/support/rig.h"

#define QUEUES 4
#define SEGMENT 1460

static const u8 zeros[SEGMENT];
static u32 lost;
static int last_queue;

static int start_over(void **state)
{
	card_reset(I82599_ETHERTYPE, QUEUES);
	lost = 0;
	return rig_clear(state);
}

/* Feed the tape, each packet as soon as the NIC has let it in. */
static void play(void)
{
	for (u32 i = 0; i < tape.packets.count; i++) {
		const struct packet *packet = &tape.packets.at[i];
		struct npf_batch batch = {
			1, NPF_LINK_ETHERNET, { packet->data }, { packet->caplen }, { packet->len }
		};

		last_queue = i82599_receive(&card.chip, packet->data, packet->caplen);
		if (last_queue == I82599_DROPPED)
			lost++;
		else if (rig.tracker)
			assert_int_equal(npf_tracker_feed(rig.tracker, &batch, &tape.times_ns[i]),
					 0);
	}
	tape_reset();
}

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

static bool drops(u32 client)
{
	struct talk talk = talk_to(80, client);

	send_text(&talk, CLIENT, 0, "x");
	play();
	return last_queue == I82599_DROPPED;
}

static void add_foreign(u32 location, u32 client, u32 mask)
{
	struct ethtool_rx_flow_spec spec = { TCP_V4_FLOW, .ring_cookie = 1, .location = location };

	spec.h_u.tcp_ip4_spec.ip4src = htonl(0x0a000000 + client);
	spec.m_u.tcp_ip4_spec.ip4src = htonl(mask);
	assert_int_equal(i82599_insert(&card.chip, &spec), 0);
}

static const char two_hosts[] = "bad: tcp and src host (10.0.0.1 or 10.0.0.2) => drop\nrest: ip\n";

TEST(the_model_refuses_what_the_driver_does)
{
	struct ethtool_rx_flow_spec spec = { IP_USER_FLOW, .m_u.tcp_ip4_spec.pdst = 0xffff };

	assert_int_equal(i82599_insert(&card.chip, &spec), -EINVAL);
	spec.flow_type = TCP_V6_FLOW;
	assert_int_equal(i82599_insert(&card.chip, &spec), -EINVAL);
	spec.flow_type = UDP_V4_FLOW;
	spec.location = I82599_RULES;
	assert_int_equal(i82599_insert(&card.chip, &spec), -EINVAL);
	spec.location = 0;
	add_foreign(1, 1, ~0u);
	assert_int_equal(i82599_insert(&card.chip, &spec), -EINVAL);
	assert_int_equal(i82599_delete(&card.chip, 1), 0);
	assert_int_equal(i82599_delete(&card.chip, 1), -EINVAL);
	assert_int_equal(i82599_insert(&card.chip, &spec), 0);
}

TEST(rules_of_others_are_left_alone)
{
	struct npf_filter *filter = rig_filter(two_hosts);
	u8 key[I82599_KEY];

	memcpy(key, card.chip.key, sizeof(key));
	add_foreign(0, 2, ~0u);
	assert_int_equal(card_offload(filter, NULL), 0);
	assert_non_null(strstr(card.warnings, "whole host"));
	assert_memory_equal(card.chip.key + 36, "\x6d\x5a\x6d\x5a", 4);
	assert_true(drops(1) && !drops(2));

	/* One takes the next free place, and one the place of ours. */
	add_foreign(2, 8, ~0u);
	assert_int_equal(
		npf_rule_add(filter, "tcp and src host 10.0.0.3",
			     &(struct npf_rule_opts){
				     sizeof(struct npf_rule_opts), NPF_RULE_FIRST,
				     .actions = &(struct npf_actions){ sizeof(struct npf_actions),
								       NPF_ACTION_DROP } },
			     NULL, NULL),
		0);
	assert_true(drops(3));
	assert_int_equal(card.chip.replaced + card.chip.duplicates, 0);
	add_foreign(1, 9, ~0u);
	card_close();
	assert_int_equal(card.chip.count, 3);
	assert_false(drops(3));
	assert_memory_equal(card.chip.key, key, sizeof(key));
}

TEST(errors_name_their_cause)
{
	struct npf_filter *filter = rig_filter(two_hosts);
	struct npf_nic *first;

	card.chip.ntuple = false;
	assert_int_equal(card_offload(filter, NULL), -ENOTSUP);
	assert_non_null(strstr(card.diag.message, "ntuple is off"));
	card.chip.ntuple = true;
	add_foreign(0, 0, 0xffffff00);
	assert_int_equal(card_offload(filter, NULL), -EBUSY);
	assert_non_null(strstr(card.diag.message, "another mask"));
	i82599_delete(&card.chip, 0);

	assert_int_equal(card_offload(filter, NULL), 0);
	first = card.nic;
	assert_int_equal(card_offload(filter, NULL), -EBUSY);
	assert_non_null(strstr(card.diag.message, "still running"));
	card.nic = first;
	assert_int_equal(card.chip.count, 2);
}

static struct npf_filter *edited;
static u32 removals;

static int removal_comes_first(const struct ethtool_rxnfc *request)
{
	struct talk talk = talk_to(80, 1);

	send_text(&talk, CLIENT, 0, "x");
	removals +=
		request->cmd == ETHTOOL_SRXCLSRLDEL &&
		!npf_match(edited, NPF_LINK_ETHERNET, tape_last()->data, tape_last()->caplen, 60);
	tape_reset();
	return 0;
}

static int refuse(const struct ethtool_rxnfc *request)
{
	(void)request;
	return -EIO;
}

TEST(an_unsafe_rule_goes_before_the_edit_counts)
{
	const struct npf_rule_opts first = { sizeof(first), NPF_RULE_FIRST };
	npf_rule_t rule;

	edited = rig_filter(two_hosts);
	assert_int_equal(card_offload(edited, NULL), 0);
	card.changing = refuse;
	assert_int_equal(npf_rule_add(edited, "src host 10.0.0.1", &first, &rule, NULL), -EIO);
	assert_int_equal(npf_rule_list(edited, NULL, 0), 2);
	card.changing = removal_comes_first;
	assert_int_equal(npf_rule_add(edited, "src host 10.0.0.1", &first, &rule, NULL), 0);
	assert_int_equal(removals, 1);
	assert_true(!drops(1) && drops(2));
	assert_int_equal(npf_rule_remove(edited, rule), 0);
	assert_true(drops(1));
}

TEST(a_flow_is_kept_if_either_direction_or_module_wants_it)
{
	static const char both[] = "bad: tcp and host 10.0.0.1 => drop\nrest: tcp\n";
	npf_rule_t rule;

	rig_new();
	rig_record(.filter = rig_filter(two_hosts));
	assert_int_equal(card_offload(NULL, rig.tracker), 0);
	assert_int_equal(card.chip.count, 0);
	card_close();

	rig_new();
	rig_record(.filter = rig_filter(both));
	rig_record(.protocols = NPF_PROTOCOL_TCP);
	assert_int_equal(card_offload(NULL, rig.tracker), 0);
	assert_int_equal(card.chip.count, 0);
	card_close();

	rig_new();
	rig_record(.filter = rig_filter(both));
	rig_record(.filter = rig_filter("dns: udp port 53\n"));
	assert_int_equal(card_offload(NULL, rig.tracker), 0);
	assert_true(drops(1));
	assert_int_equal(npf_rule_add(rig.filters[1], "port 80", NULL, &rule, NULL), 0);
	assert_false(drops(1));
	/* That flow is now wanted, and goes on being so. */
	assert_int_equal(npf_rule_remove(rig.filters[1], rule), 0);
	assert_false(drops(1));
}

TEST(flex_lets_the_close_through_and_recovers_the_size)
{
	struct talk talk = talk_to(80, 1);
	const struct npf_stream_info *info;

	track(I82599_TCP_FLAGS, 0);
	send_download(&talk, 5000);
	play();
	assert_int_equal(card.chip.count, 4);
	assert_int_equal(lost, 2 * 5000 - 1);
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
		CASE(the_model_refuses_what_the_driver_does),
		CASE(rules_of_others_are_left_alone),
		CASE(errors_name_their_cause),
		CASE(an_unsafe_rule_goes_before_the_edit_counts),
		CASE(a_flow_is_kept_if_either_direction_or_module_wants_it),
		CASE(flex_lets_the_close_through_and_recovers_the_size),
		CASE(flex_believes_a_reset),
		CASE(stock_watches_the_other_direction_and_so_sees_the_next_connection),
		CASE(a_discarded_stream_is_dropped_in_its_own_vlan_only),
		CASE(a_timeout_doubles_up_to_half_the_idle_timeout),
		CASE(a_full_table_evicts_the_smallest_timeout),
		CASE(new_connections_leave_an_overloaded_queue),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
