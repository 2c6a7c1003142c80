// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* What npf.ko's reassembly leaves out: for cutoffs, for overload, and for other clients. */
#include "tests/kernel/support/journal.h"

#include <signal.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* Nothing is read meanwhile, so all fits in the ring only if the kernel has cut it. */
TEST(the_kernel_applies_cutoffs)
{
	struct journal journal = { .rules = "web: port 80 => cutoff 9000\nrest: tcp",
				   .settings = { 100 },
				   .live_opts.pool_size = MIB };
	struct npf_live_stats stats = { .size = sizeof(stats) };

	journal_start(&journal);
	for (uint16_t port = 80; port <= 81; port++) {
		struct talk talk = talk_to(port, 1);

		send_handshake(&talk);
		send_bulk(&talk, 0, 1200000);
	}
	journal_catch_up(&journal);
	journal_finish(&journal);
	assert_int_equal(journal_flow(&journal, 80)->data[CLIENT], 9000);
	assert_int_equal(journal_flow(&journal, 81)->data[CLIENT], 100);
	assert_int_equal(journal_flow(&journal, 80)->info[CLIENT].offset, 1200000);
	assert_int_equal(journal_flow(&journal, 80)->info[CLIENT].flags, NPF_STREAM_CUT_OFF);
	assert_int_equal(npf_live_get_stats(journal.live, NPF_ALL_QUEUES, &stats), 0);
	assert_in_range(journal.flows[0]->info->first_ns / SECOND, time(NULL) - 3600,
			time(NULL) + 1);
	assert_int_equal(stats.cut_off, 148 + 149);
	assert_int_equal(stats.dropped[NPF_DROP_RING], 0);
	assert_int_equal(stats.packets, 2 * 153 + 1);
	journal_free(&journal);
}

static int decide_by_port(const struct npf_event *event)
{
	uint16_t port = stream_info(event->stream).dport;

	if (event->kind == NPF_EVENT_DATA && port == 1)
		npf_stream_discard(event->stream);
	if (event->kind == NPF_EVENT_DATA && port == 2)
		return npf_stream_set(event->stream, NPF_SETTING_CUTOFF, 100);
	if (event->kind == NPF_EVENT_OPEN && port == 3)
		return npf_stream_set(event->stream, NPF_SETTING_PRIORITY, 7);
	if (event->kind == NPF_EVENT_OPEN && port == 4)
		return npf_stream_set(event->stream, NPF_SETTING_ESTABLISHED_TIMEOUT, 1);
	return 0;
}

TEST(callbacks_reach_the_kernel)
{
	struct journal journal = { .hook = decide_by_port, .settings = { 4 } };
	struct talk talks[] = { talk_to(1, 1), talk_to(2, 1), talk_to(3, 1), talk_to(4, 1) };

	journal_start(&journal);
	for (size_t i = 0; i < ARRAY_SIZE(talks); i++)
		send_handshake(&talks[i]);
	send_text(&talks[0], CLIENT, 0, "a");
	send_text(&talks[1], CLIENT, 0, "abcdef");
	journal_catch_up(&journal);
	send_text(&talks[0], CLIENT, 1, "bc");
	send_text(&talks[1], CLIENT, 6, "gh");
	send_text(&talks[2], CLIENT, 0, "a");
	journal_catch_up(&journal);
	for (int i = 0; !journal.closed; i++) {
		assert_true(i < 2000);
		journal_catch_up(&journal);
		usleep(10000);
	}
	journal_finish(&journal);
	assert_int_equal(journal_flow(&journal, 1)->info[CLIENT].discarded_packets, 1);
	/* What the kernel had cut before it heard of the higher cutoff is a gap. */
	assert_string_equal(journal_flow(&journal, 2)->bytes[CLIENT].text, "abcd[4+2]gh");
	assert_int_equal(journal.stats.offered[7], 1);
	assert_int_equal(journal_flow(&journal, 4)->info->closed, NPF_CLOSE_IDLE);
	journal_free(&journal);
}

static int pick_port_2(const struct npf_event *event)
{
	return event->kind == NPF_EVENT_OPEN && stream_info(event->stream).dport == 2
		       ? npf_stream_set(event->stream, NPF_SETTING_CUTOFF, NPF_UNLIMITED)
		       : 0;
}

TEST(a_module_picks_streams_at_their_opening)
{
	struct journal journal = { .hook = pick_port_2, .settings = { 1 } };
	struct talk talks[] = { talk_to(1, 1), talk_to(2, 1) };

	journal_start(&journal);
	for (uint32_t i = 0; i < 4; i++) {
		send_text(&talks[i % 2], CLIENT, i / 2 * 3, "abc");
		if (i % 2)
			journal_catch_up(&journal);
	}
	journal_finish(&journal);
	assert_string_equal(journal_flow(&journal, 1)->bytes[CLIENT].text, "");
	assert_string_equal(journal_flow(&journal, 2)->bytes[CLIENT].text, "abcabc");
	assert_int_equal(journal.stats.skipped[NPF_SKIP_CUTOFF], 1);
	journal_free(&journal);
}

TEST(a_chunk_is_flushed_with_no_further_packet)
{
	struct journal journal = { .settings = { [NPF_SETTING_CHUNK_SIZE] = 1000,
						 [NPF_SETTING_FLUSH_TIMEOUT] = SECOND / 100 } };
	struct talk talk = talk_to(80, 1);

	journal_start(&journal);
	send_text(&talk, CLIENT, 0, "abc");
	journal_await_data(&journal);
	assert_int_equal(journal.closed, 0);
	journal_free(&journal);
}

TEST(overload_sheds_the_lower_priority)
{
	struct journal journal = { .rules = "high: port 2 => priority 1\nlow: tcp",
				   .live_opts.pool_size = MIB };
	struct talk low = talk_to(1, 1), high = talk_to(2, 1);
	const struct entry *lost;

	journal_start(&journal);
	send_handshake(&low);
	send_handshake(&high);
	for (uint32_t i = 0; i < 30; i++) {
		send_bulk(&low, i * 40000, 40000);
		send_bulk(&high, i * 8000, 8000);
	}
	journal_catch_up(&journal);
	send_text(&low, CLIENT, 1200000, "end");
	journal_catch_up(&journal);
	journal_finish(&journal);
	lost = journal_flow(&journal, 1);
	assert_int_equal(journal_flow(&journal, 2)->data[CLIENT], 240000);
	assert_int_equal(journal_flow(&journal, 2)->info[CLIENT].flags, 0);
	assert_int_equal(lost->data[CLIENT] + lost->missing[CLIENT], 1200003);
	assert_true(lost->missing[CLIENT] > 400000);
	assert_int_equal(lost->info[CLIENT].flags, NPF_STREAM_GAP | NPF_STREAM_OVERLOADED);
	assert_int_equal(lost->info[CLIENT].dropped_packets * 8000, lost->missing[CLIENT]);
	assert_int_equal(journal.stats.overloaded[0], lost->info[CLIENT].dropped_packets);
	assert_int_equal(journal.stats.skipped[NPF_SKIP_OVERLOAD], journal.stats.overloaded[0]);
	assert_int_equal(journal.stats.gap_bytes, lost->missing[CLIENT]);
	journal_free(&journal);
}

/* The flows are evicted while the ring is full to its end. */
TEST(no_close_is_lost)
{
	struct journal journal = { .rules = "high: port 2 => priority 1\nlow: tcp",
				   .opts.memory = 256 << 10,
				   .live_opts.pool_size = MIB };
	struct talk high = talk_to(2, 1), first = talk_to(1, 1);

	journal_start(&journal);
	send_text(&first, CLIENT, 0, "abc");
	send_bulk(&high, 0, 1200000);
	send_text(&first, CLIENT, 3, "def");
	for (uint32_t i = 0; i < 1500; i++) {
		struct talk talk = talk_to(3, i);

		send_flags(&talk, CLIENT, TH_SYN, -1);
	}
	journal_catch_up(&journal);
	assert_string_equal(journal_flow(&journal, 1)->bytes[CLIENT].text, "abc[3+3]");
	assert_int_equal(journal_flow(&journal, 1)->info->closed, NPF_CLOSE_EVICTED);
	assert_int_equal(journal_flow(&journal, 2)->info->packets, 150);
	assert_int_equal(journal.stats.evicted_flows, 2);
	assert_int_equal(journal.stats.overloaded[0], 1501);
	assert_true(journal.stats.memory <= 512 << 10);
	journal_free(&journal);
}

TEST(a_stream_holds_only_so_many_pieces)
{
	struct journal journal = { .live_opts.pool_size = 4 * MIB };
	struct talk talk = talk_to(80, 1);

	journal_start(&journal);
	send_handshake(&talk);
	for (uint32_t i = 1; i <= 4096; i++)
		send_text(&talk, CLIENT, i, "x");
	journal_catch_up(&journal);
	assert_int_equal(journal.flows[0]->data[CLIENT], 0);
	send_text(&talk, CLIENT, 4097, "x");
	journal_catch_up(&journal);
	assert_int_equal(journal.flows[0]->missing[CLIENT], 1);
	assert_int_equal(journal.flows[0]->data[CLIENT], 4097);
	journal_free(&journal);
}

static int want_more_than_there_is(const struct npf_event *event)
{
	return event->kind == NPF_EVENT_OPEN ? npf_stream_charge(event->stream, 400000) : 0;
}

TEST(a_flow_that_userspace_evicts_opens_again)
{
	struct journal journal = { .opts.memory = MIB, .hook = want_more_than_there_is };
	struct talk first = talk_to(1, 1), second = talk_to(2, 1);

	journal_start(&journal);
	send_text(&first, CLIENT, 0, "abc");
	send_text(&second, CLIENT, 0, "abc");
	journal_catch_up(&journal);
	assert_int_equal(journal_flow(&journal, 1)->info->closed, NPF_CLOSE_EVICTED);
	send_text(&first, CLIENT, 3, "def");
	journal_catch_up(&journal);
	journal_finish(&journal);
	assert_int_equal(journal.count, 3);
	assert_int_equal(journal.flows[2]->info->dport, 1);
	journal_free(&journal);
}

/* A process that joins, says so, and then waits for word before it reads. */
static pid_t start_other(struct journal journal, int *go, const char *right)
{
	int up[2], down[2];
	pid_t pid;
	char word;

	assert_int_equal(pipe(up) | pipe(down), 0);
	pid = fork();
	if (!pid) {
		/* Otherwise a failed assertion would run the remaining tests here too. */
		setenv("CMOCKA_TEST_ABORT", "1", 1);
		close(down[1]);
		journal_start(&journal);
		if (write(up[1], "", 1) != 1 || read(down[0], &word, 1) != 1)
			_exit(1);
		journal_finish(&journal);
		assert_int_equal(journal.count, 1);
		assert_string_equal(journal.flows[0]->bytes[CLIENT].text, right);
		_exit(0);
	}
	close(up[1]);
	close(down[0]);
	assert_int_equal(read(up[0], &word, 1), 1);
	close(up[0]);
	*go = down[1];
	return pid;
}

TEST(processes_share_a_reassembly_on_their_own_terms)
{
	struct journal ours = { .rules = "a: port 1 or port 2" };
	struct talk talks[] = { talk_to(1, 1), talk_to(2, 1), talk_to(3, 1) };
	int go[2], status;
	pid_t pids[2];

	journal_start(&ours);
	for (size_t i = 0; i < ARRAY_SIZE(talks); i++) {
		send_handshake(&talks[i]);
		send_text(&talks[i], CLIENT, 0, "abc");
	}
	journal_catch_up(&ours);
	/* They know how far the streams had come, as reassemblies of their own would not. */
	pids[0] = start_other((struct journal){ .rules = "b: port 2", .settings = { 5 } }, &go[0],
			      "[0+3]de");
	pids[1] = start_other((struct journal){ .rules = "c: port 3" }, &go[1], "[0+3]def");
	for (size_t i = 0; i < ARRAY_SIZE(talks); i++)
		send_text(&talks[i], CLIENT, 3, "def");
	journal_catch_up(&ours);
	for (int i = 0; i < 2; i++) {
		assert_int_equal(write(go[i], "", 1), 1);
		assert_int_equal(waitpid(pids[i], &status, 0), pids[i]);
		assert_int_equal(status, 0);
		close(go[i]);
	}
	send_text(&talks[1], CLIENT, 6, "ghi");
	journal_catch_up(&ours);
	journal_finish(&ours);
	assert_int_equal(ours.count, 2);
	assert_string_equal(journal_flow(&ours, 1)->bytes[CLIENT].text, "abcdef");
	assert_string_equal(journal_flow(&ours, 2)->bytes[CLIENT].text, "abcdefghi");
	journal_free(&ours);
}

TEST(a_stalled_and_then_killed_reader_harms_no_other)
{
	struct journal ours = { .live_opts.pool_size = 4 * MIB }, next = { 0 };
	struct talk talk = talk_to(80, 1);
	int go, status;
	pid_t pid = start_other((struct journal){ .live_opts.pool_size = MIB }, &go, "");

	journal_start(&ours);
	send_handshake(&talk);
	send_bulk(&talk, 0, 1600000);
	journal_catch_up(&ours);
	kill(pid, SIGKILL);
	assert_int_equal(waitpid(pid, &status, 0), pid);
	close(go);
	/* It takes the dead one's place, and must not inherit its view of the flow. */
	journal_start(&next);
	send_text(&talk, CLIENT, 1600000, "end");
	journal_catch_up(&ours);
	journal_finish(&ours);
	journal_finish(&next);
	assert_int_equal(journal_flow(&ours, 80)->data[CLIENT], 1600003);
	assert_int_equal(journal_flow(&ours, 80)->info[CLIENT].flags, 0);
	assert_string_equal(journal_flow(&next, 80)->bytes[CLIENT].text, "[0+1600000]end");
	journal_free(&ours);
	journal_free(&next);
}

/* One finishes at once, and the other only after more has come. */
TEST(one_that_stops_leaves_the_holes_open_for_the_others)
{
	struct journal ours = { 0 }, early[2] = { 0 };
	struct talk talk = talk_to(80, 1);

	journal_start(&ours);
	journal_start(&early[0]);
	journal_start(&early[1]);
	send_handshake(&talk);
	send_text(&talk, CLIENT, 2, "cd");
	journal_catch_up(&ours);
	journal_finish(&early[0]);
	npf_live_stop(early[1].live);
	send_text(&talk, CLIENT, 0, "ab");
	journal_catch_up(&ours);
	journal_finish(&early[1]);
	journal_finish(&ours);
	assert_string_equal(journal_flow(&ours, 80)->bytes[CLIENT].text, "abcd");
	for (int i = 0; i < 2; i++) {
		assert_string_equal(journal_flow(&early[i], 80)->bytes[CLIENT].text, "[0+2]cd");
		assert_int_equal(journal_flow(&early[i], 80)->info[CLIENT].packets, 3);
		journal_free(&early[i]);
	}
	journal_free(&ours);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_kernel_applies_cutoffs),
		cmocka_unit_test(callbacks_reach_the_kernel),
		cmocka_unit_test(a_module_picks_streams_at_their_opening),
		cmocka_unit_test(a_chunk_is_flushed_with_no_further_packet),
		cmocka_unit_test(overload_sheds_the_lower_priority),
		cmocka_unit_test(no_close_is_lost),
		cmocka_unit_test(a_stream_holds_only_so_many_pieces),
		cmocka_unit_test(a_flow_that_userspace_evicts_opens_again),
		cmocka_unit_test(processes_share_a_reassembly_on_their_own_terms),
		cmocka_unit_test(a_stalled_and_then_killed_reader_harms_no_other),
		cmocka_unit_test(one_that_stops_leaves_the_holes_open_for_the_others),
	};

	tape_reset();
	return cmocka_run_group_tests(tests, journal_wire, NULL);
}
