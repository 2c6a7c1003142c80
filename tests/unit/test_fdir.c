// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* A filter's rules in the model of an 82599: whose they are, and when they come and go. */
#include "tests/support/replay.h"

#include <sys/wait.h>
#include <unistd.h>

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

static void bounce_link(void)
{
	for (u32 location = 0; location < I82599_RULES; location++)
		i82599_delete(&card.chip, location);
}

TEST(rules_come_back_with_the_link_but_yield_to_others)
{
	assert_int_equal(card_offload(rig_filter(two_hosts), NULL), 0);
	bounce_link();
	card.down = true;
	npf_nic_tick(card.nic, SECOND);
	assert_int_equal(card.chip.count, 0);
	card.down = false;
	add_foreign(7, 0, 0xffffff00);
	npf_nic_tick(card.nic, 2 * SECOND);
	assert_int_equal(card.chip.count, 1);

	bounce_link();
	add_foreign(7, 2, ~0u);
	npf_nic_tick(card.nic, 3 * SECOND);
	assert_true(drops(1) && !drops(2));
	i82599_delete(&card.chip, 7);
	npf_nic_tick(card.nic, 4 * SECOND);
	assert_true(drops(1) && drops(2));
	assert_int_equal(card.chip.duplicates + card.chip.replaced + card_stats().refused, 0);
	card_close();
	assert_int_equal(card.chip.count, 0);
}

TEST(a_rule_that_has_taken_the_place_of_ours_is_not_shadowed)
{
	assert_int_equal(card_offload(rig_filter(two_hosts), NULL), 0);
	for (u32 round = 0; round < 2; round++) {
		bounce_link();
		add_foreign(0, 2 - round, ~0u);
		npf_nic_tick(card.nic, (round + 1) * SECOND);
		assert_int_equal(card.chip.duplicates, 0);
		assert_false(drops(2 - round));
	}
	bounce_link();
	add_foreign(0, 0, 0xffffff00);
	npf_nic_tick(card.nic, 3 * SECOND);
	assert_int_equal(card_stats().refused, 0);
	i82599_delete(&card.chip, 0);
	npf_nic_tick(card.nic, 4 * SECOND);
	assert_true(drops(1) && drops(2));
}

TEST(modules_and_cutoffs_are_fixed_once_the_nic_relies_on_them)
{
	struct npf_module module = { sizeof(module) };

	recorder_prepare(&rig.recorders[1], &module);
	rig_new();
	rig_record(.filter = rig_filter("bad: tcp and host 10.0.0.1 => drop\nrest: tcp\n"));
	assert_int_equal(card_offload(NULL, rig.tracker), 0);
	assert_int_equal(npf_tracker_attach(rig.tracker, &module, NULL), -EBUSY);
	assert_int_equal(npf_tracker_set(rig.tracker, 0, NPF_SETTING_CUTOFF, 1, NULL), -EBUSY);
}

TEST(a_filter_for_another_link_type_gets_no_rule)
{
	const struct npf_compile_opts opts = { sizeof(opts), NPF_LINK_LINUX_SLL };
	struct npf_actions drop = { sizeof(drop), NPF_ACTION_DROP };
	struct npf_rule_opts dropping = { sizeof(dropping), .actions = &drop };
	struct npf_filter *filter;

	assert_int_equal(npf_compile("inbound", &opts, &filter, NULL), 0);
	assert_int_equal(npf_rule_add(filter, "tcp and host 10.0.0.1", &dropping, NULL, NULL), 0);
	assert_int_equal(card_offload(filter, NULL), -EINVAL);
	assert_non_null(strstr(card.diag.message, "Ethernet"));
	rig_new();
	rig_record(.filter = filter);
	assert_int_equal(card_offload(NULL, rig.tracker), 0);
	assert_int_equal(card.chip.count, 0);
	card_close();
	rig_clear(NULL);
	npf_filter_free(filter);
}

TEST(an_edit_does_not_shadow_a_rule_that_came_later)
{
	struct npf_actions drop = { sizeof(drop), NPF_ACTION_DROP };
	struct npf_rule_opts first = { sizeof(first), NPF_RULE_FIRST, .actions = &drop };
	struct npf_filter *filter = rig_filter(two_hosts);

	assert_int_equal(card_offload(filter, NULL), 0);
	add_foreign(I82599_RULES - 1, 3, ~0u);
	assert_int_equal(npf_rule_add(filter, "tcp and src host 10.0.0.3", &first, NULL, NULL), 0);
	assert_int_equal(card.chip.duplicates, 0);
	assert_false(drops(3));
}

TEST(a_fork_does_not_keep_the_port)
{
	struct npf_filter *filter = rig_filter(two_hosts);
	int ends[2], result;
	pid_t child;

	assert_int_equal(card_offload(filter, NULL), 0);
	assert_int_equal(pipe(ends), 0);
	child = fork();
	if (!child)
		_exit(close(ends[1]) || read(ends[0], &result, 1));
	card_close();
	result = card_offload(filter, NULL);
	close(ends[0]);
	close(ends[1]);
	assert_int_equal(waitpid(child, NULL, 0), child);
	assert_int_equal(result, 0);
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
		CASE(rules_come_back_with_the_link_but_yield_to_others),
		CASE(a_rule_that_has_taken_the_place_of_ours_is_not_shadowed),
		CASE(modules_and_cutoffs_are_fixed_once_the_nic_relies_on_them),
		CASE(a_filter_for_another_link_type_gets_no_rule),
		CASE(an_edit_does_not_shadow_a_rule_that_came_later),
		CASE(a_fork_does_not_keep_the_port),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
