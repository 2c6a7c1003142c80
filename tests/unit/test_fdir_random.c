// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* On the model of an 82599, the NIC drops nothing that software would keep. */
#include "tests/support/card.h"
#include "tests/support/rig.h"
#include "tests/support/traffic.h"

#define FRAMES 600
#define QUEUES 4

static struct rng rng;
static struct frame {
	u8 data[160];
	u32 length;
} frames[FRAMES];
static char story[16384]; /* how the filter came to be */

static u32 random_host(void)
{
	return PICK(&rng, 0x0a000001, 0x0a000002, 0x0a000105, 0xc0000209);
}

static u32 random_port(void)
{
	return PICK(&rng, 0, 53, 53, 80, 80, 81, 4789, 40000);
}

static u8 *put(u8 *at, u64 value, u32 width)
{
	while (width--)
		*at++ = value >> 8 * width;
	return at;
}

static u8 *put_ip(u8 *at, u32 protocol)
{
	u32 options = one_in(&rng, 5) ? 1 + rng_below(&rng, 3) : 0;

	at = put(at, 0x45000050 + (options << 24), 4);
	at = put(at, one_in(&rng, 5) ? PICK(&rng, 0x2000, 0x0001, 0x2100) : 0x4000, 4);
	at = put(at, (u32)PICK(&rng, 1, 64) << 24 | protocol << 16, 4);
	at = put(put(at, random_host(), 4), random_host(), 4);
	while (options--)
		at = put(at, random_port() << 16 | random_port(), 4);
	return at;
}

static u8 *put_link(u8 *at)
{
	at = put(put(at, PICK(&rng, 1, 2), 6), 3, 6);
	if (one_in(&rng, 4))
		at = put(at, 0x81000000 | PICK(&rng, 0, 10), 4);
	if (one_in(&rng, 12))
		at = put(at, 0x0058aaaa03000000, 8);
	return put(at, 0x0800, 2);
}

static void make_frame(struct frame *frame)
{
	u32 protocol = PICK(&rng, 6, 6, 6, 17, 17, 17, 1, 4, 47, 132), port = random_port();
	u8 *at = put_ip(put_link(frame->data), protocol);

	if (protocol == 47)
		at = put(at, 0x0800, 4);
	if (protocol == 17 && port == 4789) {
		at = put(put(at, random_port() << 16 | port, 4), 0, 4);
		at = put_link(put(at, 0x0800000000000700, 8));
	}
	if (protocol == 4 || protocol == 47 || (protocol == 17 && port == 4789))
		at = put_ip(at, PICK(&rng, 6, 17));
	at = put(put(at, random_port() << 16 | (protocol == 17 ? port : random_port()), 4), 0, 8);
	at = put(at, (u64)PICK(&rng, 0x5002, 0x5010) << 48, 8);
	frame->length = at - frame->data - (one_in(&rng, 6) ? rng_below(&rng, 24) : 0);
}

static const char *random_test(bool plain)
{
	if (plain || one_in(&rng, 2))
		return PICK_TEXT(&rng, "tcp", "udp", "ip", "host 10.0.0.1", "src host 10.0.0.2",
				 "dst host 192.0.2.9", "src host 10.0.0.1", "src net 10.0.0.0/24",
				 "net 10.0.0.0/23", "dst net 10.0.0.0/30", "port 53", "dst port 80",
				 "tcp src port 80", "udp dst port 53", "dst portrange 80-83",
				 "src portrange 0-63", "udp port 4789", "host @hosts",
				 "src host @hosts", "dst port @ports",
				 "src and dst net 10.0.0.0/30",
				 "ip src 10.0.0.1 and ip dst 10.0.0.2");
	return PICK_TEXT(&rng, "vlan", "vlan 10", "not vlan", "icmp", "arp", "not ip", "not tcp",
			 "not port 53", "not host 10.0.0.1", "not host @hosts", "ip[8] = 1",
			 "tcp[13] & 2 != 0", "ip[6:2] & 0x1fff != 0", "ip[0] & 15 > 5", "len < 54",
			 "ether dst 0:0:0:0:0:1", "ether[12:2] <= 1500", "ether[34:2] = 53",
			 "ip[12:4] = ip[16:4]", "ip proto 47", "sctp", "tcp[2:2] = 80",
			 "greater 1");
}

static void tell(const char *format, const char *text, u32 number)
{
	size_t used = strlen(story);

	snprintf(story + used, sizeof(story) - used, "%s %s %u\n", format, text, number);
}

static void add_rule(struct npf_filter *filter)
{
	struct npf_actions actions = { sizeof(actions),
				       PICK(&rng, 0, 0, NPF_ACTION_DROP, NPF_ACTION_DROP,
					    NPF_ACTION_QUEUE),
				       .queue = rng_below(&rng, QUEUES + 1) };
	struct npf_rule_opts opts = { sizeof(opts), one_in(&rng, 4) ? NPF_RULE_FIRST : 0,
				      .actions = &actions };
	bool plain = actions.flags && !one_in(&rng, 4);
	struct npf_diag diag = { .size = sizeof(diag) };
	char text[400];
	int used = sprintf(text, "(%s)", random_test(plain));

	for (u32 more = rng_below(&rng, 3); more; more--)
		used += sprintf(text + used, " %s (%s)", one_in(&rng, 3) ? "or" : "and",
				random_test(plain));
	if (npf_rule_add(filter, text, &opts, NULL, &diag))
		assert_non_null(strstr(diag.message, "no packet can match"));
	else
		tell(opts.flags ? "prepend" : "append", text, 10 * actions.flags + actions.queue);
}

static void toggle_member(struct npf_filter *filter)
{
	bool port = one_in(&rng, 3);
	const char *name = port ? "ports" : "hosts";
	const char *text =
		port ? PICK_TEXT(&rng, "53", "80", "80-81", "4789")
		     : PICK_TEXT(&rng, "10.0.0.1", "10.0.0.2", "10.0.1.0/24", "192.0.2.9");
	struct npf_member member;

	assert_int_equal(npf_member_parse(text, &member, NULL), 0);
	if (npf_set_has(filter, name, &member) > 0)
		assert_true(npf_set_remove(filter, name, &member) >= 0);
	else
		assert_true(npf_set_add(filter, name, &member) >= 0);
	tell("toggle", text, 0);
}

static void edit(struct npf_filter *filter)
{
	npf_rule_t rules[32];
	u32 count = npf_rule_list(filter, rules, ARRAY_SIZE(rules)), index = rng_below(&rng, count);

	if (one_in(&rng, 3)) {
		toggle_member(filter);
	} else if (count && one_in(&rng, 2)) {
		assert_int_equal(npf_rule_remove(filter, rules[index]), 0);
		tell("remove", "rule", index);
	} else {
		add_rule(filter);
	}
}

static struct npf_filter *random_filter(u32 flags)
{
	struct npf_compile_opts opts = { sizeof(opts), NPF_LINK_ETHERNET, flags, "scalar" };
	struct npf_filter *filter;

	*story = '\0';
	tell("new", "flags", flags);
	assert_int_equal(npf_filter_new(&opts, &filter, NULL), 0);
	assert_int_equal(npf_set_assign(filter, "hosts", NULL, 0, NULL), 0);
	assert_int_equal(npf_set_assign(filter, "ports", NULL, 0, NULL), 0);
	for (u32 i = 0; i < 4; i++)
		toggle_member(filter);
	for (u32 count = 2 + rng_below(&rng, 4); count; count--)
		add_rule(filter);
	return filter;
}

static int note_actions(void *context, const struct npf_hit *hit)
{
	*(struct npf_actions *)context = *hit->actions;
	return 0;
}

static struct npf_actions verdict(struct npf_filter *filter, const struct frame *frame)
{
	struct npf_batch batch = {
		1, NPF_LINK_ETHERNET, { frame->data }, { frame->length }, { frame->length }
	};
	struct npf_actions actions = { .flags = NPF_ACTION_DROP };

	assert_int_equal(npf_match_rules(filter, &batch, 0, note_actions, &actions), 0);
	return actions;
}

static u64 dropped, steered;
static const struct frame *stolen;

/* It runs under locks too, where a failure would hang the test. */
static void try_frames(struct npf_filter *filter)
{
	for (const struct frame *frame = frames; frame < frames + FRAMES; frame++) {
		const struct i82599_rule *rule =
			i82599_match(&card.chip, frame->data, frame->length);
		struct npf_actions actions;

		if (!rule)
			continue;
		actions = verdict(filter, frame);
		dropped += rule->action == RX_CLS_FLOW_DISC;
		steered += rule->action != RX_CLS_FLOW_DISC;
		if (!(actions.flags & NPF_ACTION_DROP) &&
		    (!(actions.flags & NPF_ACTION_QUEUE) || actions.queue != rule->action))
			stolen = frame;
	}
}

static void check_frames(struct npf_filter *filter)
{
	try_frames(filter);
	if (stolen)
		fail_msg("the NIC takes frame %td from this filter:\n%s", stolen - frames, story);
}

static struct npf_filter *edited;
static u32 changes, instants;

/* Within a commit: the table as it stands before a change, against the rules that count by then. */
static int check_instant(const struct ethtool_rxnfc *request)
{
	(void)request;
	if (changes++ < 2 || one_in(&rng, changes)) {
		try_frames(edited);
		instants++;
	}
	return 0;
}

static void start_round(void)
{
	for (u32 i = 0; i < FRAMES; i++)
		make_frame(&frames[i]);
	card_reset(I82599_ETHERTYPE, QUEUES);
}

TEST(filters_lose_no_frame)
{
	u64 rounds = test_rounds(800);

	rng = rng_start();
	for (u64 round = 0; round < rounds; round++) {
		struct npf_filter *filter = random_filter(
			PICK(&rng, 0, 0, NPF_FILTER_DEEP, NPF_FILTER_DEEP | NPF_FILTER_NO_TUNNELS));

		start_round();
		assert_int_equal(card_offload(filter, NULL), 0);
		check_frames(filter);
		edited = filter;
		card.changing = check_instant;
		for (u32 edits = 0; edits < 3; edits++) {
			changes = 0;
			npf_filter_begin(filter);
			for (u32 count = 1 + rng_below(&rng, 2); count; count--)
				edit(filter);
			assert_int_equal(npf_filter_commit(filter), 0);
			check_frames(filter);
		}
		card.changing = NULL;
		assert_int_equal(card.chip.duplicates + card.chip.replaced + card_stats().refused,
				 0);
		card_close();
		assert_int_equal(card.chip.count, 0);
		npf_filter_free(filter);
	}
	assert_true(instants > rounds / 2);
	assert_true(dropped > rounds * 4 * FRAMES / 25);
	assert_true(steered > rounds * 4 * FRAMES / 200);
}

/* Feed the tape, each packet as soon as the NIC has let it in. Returns how many it has not. */
static u32 play_through_card(void)
{
	struct packets all = tape.packets;
	u32 lost = 0;
	u64 now = 0;

	for (u32 i = 0; i < all.count; i++) {
		struct npf_batch batch = { 1,
					   NPF_LINK_ETHERNET,
					   { all.at[i].data },
					   { all.at[i].caplen },
					   { all.at[i].len } };

		if (one_in(&rng, 50))
			npf_nic_tick(card.nic, now += SECOND / 2);
		if (i82599_receive(&card.chip, batch.data[0], batch.caplen[0]) == I82599_DROPPED)
			lost++;
		else
			assert_int_equal(npf_tracker_feed(rig.tracker, &batch, &tape.times_ns[i]),
					 0);
	}
	tape_reset();
	assert_int_equal(npf_tracker_finish(rig.tracker), 0);
	recorder_finish(rig.recorders);
	return lost;
}

static int raise_the_opposite(const struct npf_event *event)
{
	if (event->kind != NPF_EVENT_DATA)
		return 0;
	return npf_stream_set(npf_stream_opposite(event->stream), NPF_SETTING_CUTOFF, 2000);
}

/* The same flows must have the same bytes with and without the NIC. Returns what that drops. */
static u32 compare_trackers(struct npf_filter *filter, u64 cutoff, void (*send)(struct rng *))
{
	struct rng first = { rng_next(&rng) }, second = first;
	u32 flags = PICK(&rng, 0, NPF_TRACKER_FIRM_CUTOFF, NPF_TRACKER_IGNORE_VLAN), lost;
	int (*hook)(const struct npf_event *) = one_in(&rng, 3) ? raise_the_opposite : NULL;
	struct recorder right;

	rig_new(.flags = flags);
	rig_record(.filter = filter);
	rig.recorders[0].hook = hook;
	rig_set(NPF_SETTING_CUTOFF, cutoff);
	send(&first);
	rig_finish();
	right = rig.recorders[0];
	rig.recorders[0] = (struct recorder){ 0 };

	rig_new(.flags = flags);
	rig_record(.filter = filter);
	rig.recorders[0].hook = hook;
	rig_set(NPF_SETTING_CUTOFF, cutoff);
	assert_int_equal(card_offload(NULL, rig.tracker), 0);
	send(&second);
	lost = play_through_card();
	assert_int_equal(card.chip.duplicates + card.chip.replaced + card_stats().refused, 0);
	card_close();
	if (rig.recorders[0].count != right.count)
		fail_msg("%u flows, not %u:\n%s", rig.recorders[0].count, right.count, story);
	for (u32 i = 0; i < 2 * right.count; i++) {
		const struct notes *ours = &seen(i / 2, i % 2)->bytes;

		assert_int_equal(ours->length, recorded(&right, i / 2, i % 2)->bytes.length);
		assert_memory_equal(ours->text, recorded(&right, i / 2, i % 2)->bytes.text,
				    ours->length);
	}
	recorder_clear(&right);
	rig_clear(NULL);
	return lost;
}

static void send_connections(struct rng *from)
{
	traffic_send(from, rng_next(from) & TRAFFIC_ALL);
}

TEST(streams_lose_no_byte)
{
	u64 rounds = test_rounds(60), lost[2] = { 0 };

	rng = rng_start();
	*story = '\0';
	for (u64 round = 0; round < rounds; round++) {
		card_reset(round % 2 ? I82599_TCP_FLAGS : I82599_ETHERTYPE, QUEUES);
		lost[round % 2] +=
			compare_trackers(NULL, PICK(&rng, 0, 1, 100, 1000), send_connections);
	}
	assert_true(lost[0] > 10 * rounds && lost[1] > 10 * rounds);
}

/* One connection after another on the same ports. They end in every way, or not at all. */
static void send_successors(struct rng *from)
{
	for (u32 i = 0; i < 8; i++) {
		struct talk talk = talk_to(80, 1);
		u32 sent[2] = { 0 }, closer = rng_below(from, 2), ending = rng_below(from, 3);
		u8 data[1400];

		memset(data, 'a' + (int)i, sizeof(data));
		talk.isn[CLIENT] = rng_next(from);
		talk.isn[SERVER] = rng_next(from);
		send_handshake(&talk);
		for (u32 left = rng_below(from, 20), uploads = rng_below(from, 2); left; left--) {
			u32 side = uploads != one_in(from, 5) ? CLIENT : SERVER;
			u32 size = PICK(from, 100, sizeof(data));

			send_tcp(&talk, side, TH_ACK, sent[side], data, size);
			talk.acked[side] = sent[side] += size;
		}
		if (ending)
			send_flags(&talk, closer, TH_ACK | (ending == 1 ? TH_RST : TH_FIN),
				   sent[closer]);
		if (ending == 2)
			send_flags(&talk, !closer, TH_ACK | TH_FIN, sent[!closer]);
	}
}

TEST(ports_that_are_used_again_lose_no_byte)
{
	u64 rounds = test_rounds(300), lost[2] = { 0 };

	rng = rng_start();
	*story = '\0';
	for (u64 round = 0; round < rounds; round++) {
		card_reset(round % 2 ? I82599_TCP_FLAGS : I82599_ETHERTYPE, QUEUES);
		lost[round % 2] +=
			compare_trackers(NULL, PICK(&rng, 0, 100, 1400, 5000), send_successors);
	}
	assert_true(lost[0] > 5 * rounds && lost[1] > 5 * rounds);
}

/* Flows between few hosts and ports, whose packets come in different wrappings. */
static void send_chatter(struct rng *from)
{
	for (u32 i = 0; i < 300; i++) {
		struct talk talk = {
			{ PICK(from, 0x0a000001, 0x0a000002), PICK(from, 0x0a000105, 0xc0000209) },
			{ PICK(from, 53, 80, 40000), PICK(from, 53, 81) },
			.wrap = PICK(from, WRAP_NONE, WRAP_NONE, WRAP_VLAN, WRAP_QINQ, WRAP_GRE,
				     WRAP_VXLAN),
			.id = PICK(from, 0, 10),
		};

		if (one_in(from, 2))
			send_udp(&talk, rng_below(from, 2), "hello");
		else
			send_text(&talk, rng_below(from, 2), 0, "hello");
	}
}

TEST(trackers_lose_no_flow)
{
	u64 rounds = test_rounds(400), lost = 0;

	rng = rng_start();
	for (u64 round = 0; round < rounds; round++) {
		struct npf_filter *filter =
			random_filter(PICK(&rng, 0, NPF_FILTER_DEEP, NPF_FILTER_DEEP,
					   NPF_FILTER_DEEP | NPF_FILTER_NO_TUNNELS));

		card_reset(I82599_ETHERTYPE, QUEUES);
		lost += compare_trackers(filter, one_in(&rng, 4) ? 8 : NPF_UNLIMITED, send_chatter);
		npf_filter_free(filter);
	}
	assert_true(lost > 10 * rounds);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(filters_lose_no_frame),
		cmocka_unit_test(streams_lose_no_byte),
		cmocka_unit_test(ports_that_are_used_again_lose_no_byte),
		cmocka_unit_test(trackers_lose_no_flow),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
