// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* A tracker on live traffic must tell what it tells of the same packets when it is fed them. */
#include "tests/support/traffic.h"
#include "tests/unit/live_trial.h"

#define CUTOFF 2500
#define SEGMENT 1000
#define BULK 200

static struct talk talk;
static uint64_t seed;

#define firm(...) \
	run((struct trial){ .flags = NPF_TRACKER_FIRM_CUTOFF, .cutoff = CUTOFF, __VA_ARGS__ })

/* The server's segments, each of which the client acknowledges. */
static void send_segments(struct talk *t, uint32_t first, uint32_t end)
{
	uint8_t data[SEGMENT];

	for (uint32_t i = first; i < end; i++) {
		memset(data, 'a' + (int)(i % 26), sizeof(data));
		send_tcp(t, SERVER, TH_ACK | (i == BULK / 2) * TH_PUSH, i * SEGMENT, data, SEGMENT);
		t->acked[SERVER] = (i + 1) * SEGMENT;
		send_flags(t, CLIENT, TH_ACK, t->acked[CLIENT]);
	}
}

static struct talk ask(void)
{
	struct talk t = talk;

	send_handshake(&t);
	send_text(&t, CLIENT, 0, "GET");
	t.acked[CLIENT] = 3;
	return t;
}

static void download(void)
{
	struct talk t = ask();

	send_segments(&t, 0, BULK);
	send_close(&t, 3, BULK * SEGMENT);
}

static int fresh(void **state)
{
	talk = talk_to(80, 1);
	return rig_clear(state);
}

/* On a slow machine some more pass, one a second. */
#define assert_most(cut_off, of) assert_in_range(cut_off, (of)*3 / 4, of)

TEST(a_firm_cutoff_needs_no_word_from_the_tracker)
{
	lay_tape_wire();
	if (!strcmp(source, "packet"))
		assert_most(
			firm(.script = download, .pace = AT_ONCE, .linktype = NPF_LINK_LINUX_SLL2),
			2 * (BULK - 3));
	for (uint32_t i = 0; i < 6; i++) {
		talk.ipv6 = i % 2;
		talk.wrap = i < 2 ? WRAP_NONE : i < 4 ? WRAP_VLAN : WRAP_QINQ;
		talk.id = i == 3 ? 0 : 5;
		talk.ports[SERVER] = i % 3 ? 80 : 50000;
		assert_most(firm(.script = download, .pace = AT_ONCE), 2 * (BULK - 3));
	}
}

static int raise_cutoff(const struct npf_event *event)
{
	return event->kind != NPF_EVENT_OPEN ? 0
					     : npf_stream_set(npf_stream_opposite(event->stream),
							      NPF_SETTING_CUTOFF, 4ull * CUTOFF);
}

static int discard(const struct npf_event *event)
{
	if (event->kind == NPF_EVENT_DATA && event->direction == SERVER)
		npf_stream_discard(event->stream);
	return 0;
}

TEST(rules_and_callbacks_decide_any_other)
{
	lay_tape_wire();
	assert_most(run((struct trial){ download, 0, 30, CUTOFF, .hook = raise_cutoff }), 2 * BULK);
	assert_int_equal(seen(0, SERVER)->bytes.length, 4 * CUTOFF);
	firm(.script = download, .pace = AT_ONCE, .hook = raise_cutoff);
	assert_int_equal(seen(0, SERVER)->bytes.length, CUTOFF);
	assert_most(run((struct trial){ download, 0, 30, NPF_UNLIMITED, .hook = discard }),
		    2 * BULK);
	assert_most(
		run((struct trial){ download, 0, 30, 1, .rules = "web: port 80 => cutoff 5000\n" }),
		2 * BULK);
	assert_int_equal(seen(0, SERVER)->bytes.length, 5000);
}

TEST(what_is_wanted_is_not_cut_off)
{
	lay_tape_wire();
	assert_int_equal(run((struct trial){ download, 0, 100, NPF_UNLIMITED }), 0);
	assert_int_equal(firm(.script = download, .pace = 100, .events = NPF_EVENT_PACKET), 0);
	if (!strcmp(source, "packet"))
		assert_int_equal(firm(.script = download, .pace = 100, .offload = "none"), 0);
}

static void repair(void)
{
	static const uint8_t data[SEGMENT];
	struct talk t = ask();

	send_segments(&t, 0, 1);
	for (uint32_t i = 2; i < BULK; i++)
		send_tcp(&t, SERVER, TH_ACK, i * SEGMENT, data, SEGMENT);
	send_flags(&t, SERVER, TH_FIN | TH_ACK, BULK * SEGMENT);
	send_segments(&t, 1, 2);
}

static void lose_one(void)
{
	struct talk t = ask();

	send_segments(&t, 0, 2);
	send_segments(&t, 3, BULK);
}

TEST(a_hole_before_the_cutoff_is_filled_or_a_gap)
{
	lay_tape_wire();
	assert_most(firm(.script = repair, .pace = AT_ONCE), BULK);
	assert_int_equal(seen(0, SERVER)->bytes.length, CUTOFF);
	assert_false(seen(0, SERVER)->info.flags & NPF_STREAM_GAP);
	assert_most(firm(.script = lose_one, .pace = AT_ONCE), 2 * BULK);
	assert_non_null(strstr(seen(0, SERVER)->bytes.text, "b[2000+500]"));
}

static void reuse(void)
{
	struct talk before = talk;

	/* Linux starts such a connection just past the numbers of the last. */
	for (uint32_t i = 0; i < 3; i++) {
		struct talk t = ask();

		send_segments(&t, 0, BULK);
		if (i == 1)
			send_close(&t, 3, BULK * SEGMENT);
		talk.isn[CLIENT] += 70000;
		talk.isn[SERVER] += BULK * SEGMENT + 65537;
	}
	talk = before;
}

TEST(a_new_connection_on_the_same_ports_is_not_dropped)
{
	lay_tape_wire();
	for (uint32_t flags = 0; flags <= NPF_TRACKER_FIRM_CUTOFF;
	     flags += NPF_TRACKER_FIRM_CUTOFF) {
		run((struct trial){ reuse, flags, AT_ONCE, CUTOFF });
		assert_true(run((struct trial){ reuse, flags, 70, CUTOFF }) > 3ull * BULK);
		assert_flows(3);
		assert_int_equal(seen(2, SERVER)->bytes.length, CUTOFF);
	}
}

static void two_vlans(void)
{
	struct talk t;

	talk.wrap = WRAP_VLAN;
	talk.id = 1;
	t = ask();
	send_segments(&t, 0, BULK);
	t.id = 2;
	send_segments(&t, BULK, 2 * BULK);
}

TEST(another_vlan_is_another_flow_even_with_no_handshake)
{
	lay_tape_wire();
	assert_most(firm(.script = two_vlans, .pace = 20), 4 * BULK);
	assert_int_equal(seen(1, SERVER)->bytes.length, CUTOFF);
	assert_most(
		run((struct trial){ two_vlans, NPF_TRACKER_FIRM_CUTOFF | NPF_TRACKER_IGNORE_VLAN,
				    AT_ONCE, CUTOFF }),
		4 * BULK);
	assert_flows(1);
}

#define LEAP (30u << 20)

static void leap(void)
{
	struct talk t = ask();

	send_segments(&t, 0, 5);
	for (uint32_t i = 1; i <= BULK; i++) {
		send_text(&t, SERVER, i * LEAP, "x");
		/* The server's next packet has a new acknowledgement, and so passes. */
		if (i % 50 == 1)
			send_text(&t, CLIENT, t.acked[CLIENT]++, "y");
	}
	send_flags(&t, SERVER, TH_RST | TH_ACK, (uint32_t)((uint64_t)BULK * LEAP + 1));
}

TEST(a_stream_may_wrap_unseen)
{
	lay_tape_wire();
	assert_most(firm(.script = leap, .pace = AT_ONCE), BULK + 4);
	assert_int_equal(seen(0, SERVER)->info.offset, (uint64_t)BULK * LEAP + 1);
	assert_closed(0, NPF_CLOSE_RESET);
	assert_most(run((struct trial){ leap, 0, 10, CUTOFF }), BULK + 4);
}

static void crowd(void)
{
	struct rng rng = { seed };
	uint32_t kept = 0;

	traffic_send(&rng, TRAFFIC_REORDER | TRAFFIC_REPEAT | (seed % 2 ? TRAFFIC_ALL : 0));
	/* What is too long for the wire is lost to the capture. */
	for (uint32_t i = 0; i < tape.packets.count; i++) {
		if (tape.packets.at[i].caplen <= 1514)
			tape.packets.at[kept++] = tape.packets.at[i];
		else
			free(tape.packets.at[i].data);
	}
	tape.packets.count = kept;
}

TEST(random_connections_are_the_same)
{
	uint64_t cut_off = 0;

	lay_tape_wire();
	for (seed = 1; seed <= 12; seed++) {
		cut_off += run((struct trial){ crowd, seed % 4 ? NPF_TRACKER_FIRM_CUTOFF : 0,
					       seed % 3 ? 200 : AT_ONCE, 700,
					       .workers = seed % 5 ? 0 : 2, .no_data = seed > 8 });
	}
	assert_true(cut_off > 1000);
}

#define THRONG 1500

/* So many are open at once that some dozens find their slot taken. */
static void throng(void)
{
	for (uint32_t i = 0; i < 4 * THRONG; i++) {
		talk = talk_to(80, i % THRONG);
		if (i < THRONG) {
			send_handshake(&talk);
			send_text(&talk, SERVER, 0, "x");
		}
		send_text(&talk, SERVER, 1 + i / THRONG, "x");
	}
}

TEST(a_connection_with_no_slot_just_passes)
{
	lay_tape_wire();
	assert_in_range(run((struct trial){ throng, NPF_TRACKER_FIRM_CUTOFF, AT_ONCE, 1 }), 1,
			4 * THRONG - 1);
}

static uint32_t closes;

static int count_closes(const struct npf_event *event)
{
	closes += event->kind == NPF_EVENT_CLOSE;
	return 0;
}

TEST(a_flow_idles_out_only_once_the_kernel_sees_no_more)
{
	const int64_t timeout = SECOND / 2;
	int64_t start_ns, before_ns = 0, after_ns, pause_ns = 0;
	struct npf_live *live;
	struct talk t;
	uint32_t sent;

	lay_tape_wire();
	prepare(&(struct trial){ NULL, NPF_TRACKER_FIRM_CUTOFF, 0, CUTOFF, .hook = count_closes });
	rig_set(NPF_SETTING_ESTABLISHED_TIMEOUT, timeout);
	live = start(&(struct trial){ 0 });
	closes = 0;
	t = ask();
	start_ns = after_ns = now_ns();
	for (uint32_t i = 0; i < 10 || after_ns - start_ns < 3 * timeout; i++) {
		sent = i ? tape.packets.count : 0;
		send_segments(&t, i, i + 1);
		before_ns = now_ns();
		send_tape(live, sent, tape.packets.count);
		pause_ns = now_ns() - after_ns > pause_ns ? now_ns() - after_ns : pause_ns;
		AWAIT(has_caught_up(live, tape.packets.count));
		after_ns = before_ns;
		usleep(10000);
	}
	after_ns = now_ns();
	/* The machine may have stalled for long enough to end the flow. */
	assert_true(!closes || pause_ns >= timeout);
	closes = 0;
	AWAIT(has_caught_up(live, tape.packets.count) && closes);
	assert_true(now_ns() >= before_ns + timeout || pause_ns >= timeout);
	assert_true(finish(live).cut_off > 0 || pause_ns >= timeout);
	assert_closed(0, NPF_CLOSE_IDLE);
	assert_in_range(seen(rig.recorders->count - 1, CLIENT)->info.last_ns, before_ns - 100000,
			after_ns);
}

TEST(nothing_is_cut_off_after_a_stop)
{
	struct npf_live *live;
	struct talk t;
	uint32_t count;

	lay_tape_wire();
	prepare(&(struct trial){ NULL, NPF_TRACKER_FIRM_CUTOFF, 0, CUTOFF });
	live = start(&(struct trial){ 0 });
	t = ask();
	send_segments(&t, 0, 10);
	count = tape.packets.count;
	send_tape(live, 0, count);
	npf_live_stop(live);
	send_segments(&t, 10, 20);
	for (uint32_t i = count; i < tape.packets.count; i++)
		veth_send(wire, tape.packets.at[i].data, tape.packets.at[i].caplen);
	assert_int_equal(finish(live).packets, count);
	assert_int_equal(seen(0, SERVER)->info.offset, 10 * SEGMENT);
}

static int stop_at_close(const struct npf_event *event)
{
	return event->kind == NPF_EVENT_CLOSE;
}

TEST(time_passes_while_a_read_waits)
{
	struct npf_live *live;
	int ret;

	lay_tape_wire();
	prepare(&(struct trial){ .cutoff = NPF_UNLIMITED, .hook = stop_at_close });
	rig_set(NPF_SETTING_IDLE_TIMEOUT, SECOND / 100);
	live = open_live((struct npf_live_opts){ .wait_ms = PATIENCE_MS });
	assert_ok(npf_live_set_tracker(live, rig.tracker, &diag));
	assert_int_equal(npf_live_set_tracker(live, rig.tracker, NULL), -EBUSY);
	assert_int_equal(npf_tracker_set(rig.tracker, 0, NPF_SETTING_CUTOFF, 1, NULL), -EBUSY);
	assert_ok(npf_live_start(live, &diag));
	send_udp(&talk, CLIENT, "x");
	send_tape(live, 0, 1);
	while ((ret = npf_tracker_read(rig.tracker, npf_live_reader(live, 0), &diag)) > 0)
		;
	assert_int_equal(ret, -ECANCELED);
	npf_live_close(live);
}

#define LIVE_TEST(name) cmocka_unit_test_setup_teardown(name, fresh, rig_clear)

int main(void)
{
	const struct CMUnitTest tests[] = {
		LIVE_TEST(a_firm_cutoff_needs_no_word_from_the_tracker),
		LIVE_TEST(rules_and_callbacks_decide_any_other),
		LIVE_TEST(what_is_wanted_is_not_cut_off),
		LIVE_TEST(a_hole_before_the_cutoff_is_filled_or_a_gap),
		LIVE_TEST(a_new_connection_on_the_same_ports_is_not_dropped),
		LIVE_TEST(another_vlan_is_another_flow_even_with_no_handshake),
		LIVE_TEST(a_stream_may_wrap_unseen),
		LIVE_TEST(random_connections_are_the_same),
		LIVE_TEST(a_connection_with_no_slot_just_passes),
		LIVE_TEST(a_flow_idles_out_only_once_the_kernel_sees_no_more),
		LIVE_TEST(nothing_is_cut_off_after_a_stop),
		LIVE_TEST(time_passes_while_a_read_waits),
	};

	return run_on_sources(tests, ARRAY_SIZE(tests));
}
