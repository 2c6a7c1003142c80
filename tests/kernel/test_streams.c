// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* What a tracker gets from npf.ko's reassembly: the same as from its own. */
#include "libnpf/kmod/relay.h"
#include "tests/kernel/support/journal.h"
#include "tests/kernel/support/session.h"
#include "tests/support/await.h"
#include "tests/support/traffic.h"
#include "tests/support/veth.h"

#include <glob.h>
#include <pcap.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

#define SLL2_SIZE 20

/* Than the one that sends the tape. */
static const uint32_t other_cpu = 1;

static void assert_same_counts(const struct npf_tracker_stats *ours,
			       const struct npf_tracker_stats *right)
{
	assert_int_equal(ours->delivered, right->delivered);
	assert_int_equal(ours->flows, right->flows);
	assert_int_equal(ours->stream_bytes, right->stream_bytes);
	assert_int_equal(ours->gap_bytes, right->gap_bytes);
	assert_int_equal(ours->conflicts, right->conflicts);
	assert_memory_equal(ours->offered, right->offered, sizeof(ours->offered));
	/* The first reason counts the marks, and the kernel still has the last fragments. */
	for (uint32_t i = NPF_SKIP_MALFORMED; npf_skip_name(i); i++) {
		if (i != NPF_SKIP_FRAGMENT)
			assert_int_equal(ours->skipped[i], right->skipped[i]);
	}
}

/* The tape goes to the kernel, and to a tracker that is set up alike. */
static void assert_same_events(struct journal ours, void (*transmit)(void))
{
	struct journal right = ours;

	journal_start(&ours);
	journal_open(&right);
	transmit();
	assert_int_equal(tape_feed(right.tracker, 64), 0);
	journal_catch_up(&ours);
	journal_finish(&ours);
	journal_finish(&right);
	assert_true(right.count);
	assert_int_equal(ours.count, right.count);
	for (uint32_t i = 0; i < right.count; i++) {
		const struct entry *a = ours.flows[i], *b = right.flows[i];

		for (int side = 0; side < 2; side++) {
			assert_int_equal(a->bytes[side].length, b->bytes[side].length);
			assert_memory_equal(a->bytes[side].text, b->bytes[side].text,
					    b->bytes[side].length);
		}
		assert_int_equal(a->events.length, b->events.length);
		assert_memory_equal(a->events.text, b->events.text, b->events.length);
		assert_int_equal(a->worker, b->worker);
	}
	assert_same_counts(&ours.stats, &right.stats);
	assert_int_equal(ours.counted, ours.stats.packets);
	journal_free(&ours);
	journal_free(&right);
}

/* Returns its link type. Cooked frames get an Ethernet header, which the kernel cooks again. */
static uint32_t load_case(const char *path)
{
	char error[PCAP_ERRBUF_SIZE];
	pcap_t *file = pcap_open_offline(path, error);
	static uint8_t frame[PAYLOAD_MAX];
	struct pcap_pkthdr *header;
	const uint8_t *data;
	int linktype;

	assert_non_null(file);
	linktype = pcap_datalink(file);
	while (pcap_next_ex(file, &header, &data) == 1) {
		if (linktype == NPF_LINK_LINUX_SLL2) {
			memcpy(frame + 12, data, 2);
			memcpy(frame + 14, data + SLL2_SIZE, header->caplen - SLL2_SIZE);
			send_frame(frame, header->caplen - SLL2_SIZE + 14);
		} else {
			send_frame(data, header->caplen);
		}
	}
	pcap_close(file);
	return linktype;
}

TEST(awkward_captures_give_the_same_events)
{
	glob_t cases;

	assert_int_equal(glob("tests/kernel/cases/*.pcap", 0, NULL, &cases), 0);
	/* A worker on the other CPU takes each packet from its shard's inbox. */
	for (size_t i = 0; i < 2 * cases.gl_pathc; i++)
		assert_same_events(
			(struct journal){
				.opts = { .workers = i % 2, .cpus = &other_cpu, .cpu_count = 1 },
				.live_opts.linktype = load_case(cases.gl_pathv[i / 2]),
				.live_opts.pool_size = MIB },
			tape_transmit);
	globfree(&cases);
}

TEST(random_connections_give_the_same_events)
{
	static const struct journal kinds[] = {
		{ .opts.workers = 0 },
		{ .opts.workers = 3, .settings = { 3000, 700, 100 } },
		{ .other_rules = "other: portrange 1025-1035 => priority 5\n",
		  .rules = "no: port 1001 => drop\n"
			   "short: dst portrange 1002-1010 => cutoff 100, priority 2\n"
			   "back: src portrange 1008-1030 => priority 1\n" },
	};
	struct rng rng = rng_start();

	for (uint64_t round = 0; round < test_rounds(ARRAY_SIZE(kinds)); round++) {
		struct journal kind = kinds[round % ARRAY_SIZE(kinds)];

		kind.live_opts.pool_size = 6 * MIB;
		traffic_send(&rng, TRAFFIC_ALL);
		assert_same_events(kind, tape_transmit);
	}
}

static atomic_bool hogging;

static void *hog(void *unused)
{
	stay_on_cpu(other_cpu);
	assert_int_equal(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }), 0);
	for (hogging = true; hogging;)
		;
	return unused;
}

static void transmit_past_a_hog(void)
{
	pthread_t thread;

	assert_int_equal(pthread_create(&thread, NULL, hog, NULL), 0);
	AWAIT(hogging);
	tape_transmit();
	hogging = false;
	pthread_join(thread, NULL);
}

/* Its inbox fills, and the sender's CPU has to empty it. */
TEST(a_shard_whose_cpu_is_taken_loses_and_reorders_nothing)
{
	struct rng rng = rng_start();

	traffic_send(&rng, TRAFFIC_ALL);
	assert_same_events(
		(struct journal){ .opts = { .workers = 1, .cpus = &other_cpu, .cpu_count = 1 },
				  .live_opts.pool_size = 6 * MIB },
		transmit_past_a_hog);
}

static uint64_t send_one_and_count_hosted(struct journal *journal)
{
	struct talk talk = talk_to(80, 1);

	send_text(&talk, CLIENT, 0, "abc");
	journal_catch_up(journal);
	return journal->tracker->relay->replayers->sync.counts.hosted;
}

TEST(a_shard_runs_on_the_cpu_of_its_worker)
{
	struct journal pinned = { .opts = { .workers = 1, .cpus = &other_cpu, .cpu_count = 1 } };
	struct journal loose = { .opts.workers = 1 };

	journal_start(&loose);
	assert_int_equal(send_one_and_count_hosted(&loose), 0);
	journal_start(&pinned);
	AWAIT(send_one_and_count_hosted(&pinned));
	journal_finish(&pinned);
	journal_free(&pinned);
	journal_finish(&loose);
	journal_free(&loose);
}

TEST(reassembly_takes_no_pool_of_chunks)
{
	struct journal journal = { .live_opts.pool_size = 8 * MIB };
	struct npf_live_stats stats = { sizeof(stats) };

	await_memory(0);
	journal_start(&journal);
	assert_in_range(parameter("memory_used"), 8 * MIB, 10 * MIB);
	assert_int_equal(npf_live_get_stats(journal.live, 0, &stats), 0);
	assert_int_equal(stats.pool_size, 8 * MIB);
	journal_finish(&journal);
	journal_free(&journal);
}

TEST(a_snap_length_leaves_gaps)
{
	struct journal journal = { .live_opts.snaplen = 54 + 3 };
	struct talk talk = talk_to(80, 1);

	journal_start(&journal);
	send_handshake(&talk);
	send_text(&talk, CLIENT, 0, "abcdef");
	send_text(&talk, CLIENT, 6, "gh");
	journal_catch_up(&journal);
	journal_finish(&journal);
	assert_string_equal(journal_flow(&journal, 80)->bytes[CLIENT].text, "abc[3+3]gh");
	journal_free(&journal);
}

TEST(per_packet_events_fall_back_to_userspace)
{
	struct journal journal = { .events = NPF_EVENT_PACKET };
	struct talk talk = talk_to(80, 1);

	journal_start(&journal);
	assert_non_null(strstr(journal.warnings.text, "reassembled in userspace"));
	send_handshake(&talk);
	send_text(&talk, CLIENT, 0, "abc");
	journal_await_data(&journal);
	journal_finish(&journal);
	assert_string_equal(journal_flow(&journal, 80)->bytes[CLIENT].text, "abc");
	journal_free(&journal);
}

TEST(an_edit_applies_to_new_flows)
{
	struct journal journal = { .rules = "a: port 1" };
	struct talk early = talk_to(2, 1), late = talk_to(2, 2);

	journal_start(&journal);
	send_text(&early, CLIENT, 0, "abc");
	journal_catch_up(&journal);
	assert_int_equal(npf_rule_add(journal.filter, "port 2", NULL, NULL, NULL), 0);
	send_text(&early, CLIENT, 3, "def");
	send_text(&late, CLIENT, 0, "ghi");
	journal_catch_up(&journal);
	journal_finish(&journal);
	assert_int_equal(journal.count, 1);
	assert_string_equal(journal_flow(&journal, 2)->bytes[CLIENT].text, "ghi");
	assert_int_equal(journal.stats.skipped[NPF_SKIP_FILTERED], 2);
	journal_free(&journal);
}

static void expect_line(FILE *output, const char *part)
{
	char line[512];

	do {
		assert_non_null(fgets(line, sizeof(line), output));
		assert_null(strstr(line, "userspace"));
	} while (!strstr(line, part));
}

/* Send npfc an exchange, and expect it to print `live`, unless NULL, and once interrupted `last`.
 */
static void run_npfc(const char *words, const char *live, const char *last)
{
	struct talk talk = talk_to(80, 1);
	struct session witness = session_start((struct npf_kmod_setup){ 0 });
	char command[128], pid[32];
	FILE *output;

	snprintf(command, sizeof(command),
		 "echo $$; exec \"$NPFC\" %s --source=kmod -i vb -B 2048 port 80 2>&1", words);
	output = popen(command, "r"); /* NOLINT(cert-env33-c) */
	alarm(300);
	assert_non_null(fgets(pid, sizeof(pid), output));
	expect_line(output, "listening on vb");
	send_handshake(&talk);
	send_text(&talk, CLIENT, 8, "page HTTP/1.1\r\nHost: a\r\n\r\n");
	send_text(&talk, CLIENT, 0, "GET /the");
	send_text(&talk, SERVER, 0, "HTTP/1.1 204 No Content\r\n\r\n");
	tape_flush();
	/* The kernel may put off receiving. Closing waits until every hook is done with the last.
	 */
	session_await(&witness, 6);
	session_close(&witness);
	if (live)
		expect_line(output, live);
	kill((pid_t)strtol(pid, NULL, 10), SIGINT);
	expect_line(output, last);
	while (fgetc(output) != EOF)
		;
	assert_int_equal(pclose(output), 0);
	alarm(0);
}

/* Its parser has a child module. */
TEST(npfc_reads_http)
{
	run_npfc("http", "/thepage", "6 packets, 1 flow, 0 packets skipped");
}

TEST(npfc_lists_flows)
{
	run_npfc("flows --threads 2", NULL, "10.0.0.1,40000,192.0.2.1,80,6,6,");
}

static void expect_file(const char *path, const char *text)
{
	FILE *file = fopen(path, "r");
	char held[64] = "";

	assert_non_null(file);
	assert_int_equal(fread(held, 1, sizeof(held) - 1, file), strlen(text));
	assert_string_equal(held, text);
	fclose(file);
	assert_int_equal(unlink(path), 0);
}

TEST(npfc_writes_streams)
{
	glob_t files;

	run_npfc("streams --cutoff 12 -o /run/streams", NULL, "6 packets, 1 flow");
	assert_int_equal(glob("/run/streams/*-*", 0, NULL, &files), 0);
	assert_int_equal(files.gl_pathc, 2);
	expect_file(files.gl_pathv[0], "GET /thepage");
	expect_file(files.gl_pathv[1], "HTTP/1.1 204");
	globfree(&files);
}

TEST(workers_have_their_own_queues_and_cpus)
{
	struct journal journal = { .opts.workers = 2,
				   .rules = "b: port 1000 => queue 1\na: tcp => queue 0" };

	journal_start(&journal);
	for (uint32_t i = 0; i < 16; i++) {
		struct talk talk = talk_to(1000 + i % 2, i);

		send_handshake(&talk);
	}
	journal_catch_up(&journal);
	journal_finish(&journal);
	assert_int_equal(journal.count, 16);
	for (uint32_t i = 0; i < journal.count; i++) {
		assert_int_equal(journal.flows[i]->worker, journal.flows[i]->info->dport == 1000);
		assert_int_equal(journal.flows[i]->cpu, journal.flows[i]->worker);
	}
	journal_free(&journal);
}

/* From the other CPU: the second half of the tape. */
static void *send_replies(void *socket)
{
	stay_on_cpu(1);
	for (uint32_t i = tape.packets.count / 2; i < tape.packets.count; i++)
		veth_send(*(int *)socket, tape.packets.at[i].data, tape.packets.at[i].caplen);
	return NULL;
}

/* The capture is on the sending end, and so runs on the senders' CPUs. */
TEST(two_directions_arrive_on_two_cpus)
{
	enum {
		FLOWS = 8,
		SEGMENTS = 120
	};
	struct journal journal = { .opts.workers = 2,
				   .live_opts.interfaces = (const char *const[]){ "va" } };
	char right[2 * SEGMENTS + 1] = "";
	int wire = veth_socket("va");
	pthread_t thread;

	journal_start(&journal);
	for (uint32_t i = 0; i < FLOWS; i++) {
		struct talk talk = talk_to(80, i);

		send_handshake(&talk);
	}
	tape_flush();
	for (uint32_t i = 0; i < 2 * SEGMENTS; i++)
		right[i] = (char)('a' + i % 23);
	/* Each pair of segments is swapped, so that half of them are held. */
	for (uint32_t i = 0; i < 2 * FLOWS * SEGMENTS; i++) {
		struct talk talk = talk_to(80, i % FLOWS);
		uint32_t offset = 2 * (i / FLOWS % SEGMENTS ^ 1);

		send_tcp(&talk, i / FLOWS / SEGMENTS, TH_ACK, offset, right + offset, 2);
	}
	assert_int_equal(pthread_create(&thread, NULL, send_replies, &wire), 0);
	for (uint32_t i = 0; i < tape.packets.count / 2; i++)
		veth_send(wire, tape.packets.at[i].data, tape.packets.at[i].caplen);
	pthread_join(thread, NULL);
	tape_reset();
	journal_finish(&journal);
	assert_int_equal(journal.count, FLOWS);
	for (uint32_t i = 0; i < 2 * FLOWS; i++)
		assert_string_equal(journal.flows[i / 2]->bytes[i % 2].text, right);
	assert_int_equal(journal.stats.delivered, FLOWS * (3 + 2 * SEGMENTS));
	journal_free(&journal);
	close(wire);
}

static int refuse(const struct npf_event *event)
{
	return event->kind == NPF_EVENT_DATA ? -EDOM : 0;
}

static int read_until_failure(struct journal *journal)
{
	time_t end = time(NULL) + 120;
	int result;

	do
		result =
			npf_tracker_read(journal->tracker, npf_live_reader(journal->live, 0), NULL);
	while ((result > 0 || result == -EINTR) && time(NULL) < end);
	return result;
}

TEST(a_callback_stops_the_reading)
{
	for (uint32_t workers = 0; workers <= 1; workers++) {
		struct journal journal = { .opts.workers = workers, .hook = refuse };
		struct talk talk = talk_to(80, 1);

		journal_start(&journal);
		send_text(&talk, CLIENT, 0, "abc");
		tape_flush();
		assert_int_equal(read_until_failure(&journal), -EDOM);
		assert_int_equal(npf_tracker_finish(journal.tracker), -EDOM);
		journal_free(&journal);
	}
}

/* This comes last. */
TEST(a_removed_interface_ends_the_capture)
{
	struct journal journal = { .opts.workers = 2 };
	struct talk talk = talk_to(80, 1);

	journal_start(&journal);
	send_handshake(&talk);
	send_text(&talk, CLIENT, 0, "abc");
	send_text(&talk, CLIENT, 5, "fg");
	journal_catch_up(&journal);
	veth_ip("link del va");
	assert_int_equal(read_until_failure(&journal), -ENODEV);
	assert_int_equal(npf_tracker_finish(journal.tracker), 0);
	assert_string_equal(journal_flow(&journal, 80)->bytes[CLIENT].text, "abc[3+2]fg");
	assert_int_equal(journal_flow(&journal, 80)->info->closed, NPF_CLOSE_FINISHED);
	journal_free(&journal);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(awkward_captures_give_the_same_events),
		cmocka_unit_test(random_connections_give_the_same_events),
		cmocka_unit_test(a_snap_length_leaves_gaps),
		cmocka_unit_test(per_packet_events_fall_back_to_userspace),
		cmocka_unit_test(an_edit_applies_to_new_flows),
		cmocka_unit_test(npfc_reads_http),
		cmocka_unit_test(npfc_lists_flows),
		cmocka_unit_test(npfc_writes_streams),
		cmocka_unit_test(reassembly_takes_no_pool_of_chunks),
		cmocka_unit_test(a_shard_runs_on_the_cpu_of_its_worker),
		cmocka_unit_test(a_shard_whose_cpu_is_taken_loses_and_reorders_nothing),
		cmocka_unit_test(workers_have_their_own_queues_and_cpus),
		cmocka_unit_test(two_directions_arrive_on_two_cpus),
		cmocka_unit_test(a_callback_stops_the_reading),
		cmocka_unit_test(a_removed_interface_ends_the_capture),
	};

	tape_reset();
	return cmocka_run_group_tests(tests, journal_wire, NULL);
}
