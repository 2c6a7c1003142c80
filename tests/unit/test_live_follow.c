// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Following live must keep what a follower keeps of all packets, though none is read in time. */
#include "tests/unit/live_tape.h"

#define NOISE 50

static const char *const offloads[] = { "ebpf", "cbpf", "none" };

static void send_noise(void)
{
	struct talk talk = { .hosts = { 0x0b000001, 0x0b000002 }, .ports = { 1, 2 } };

	for (uint32_t i = 0; i < NOISE; i++) {
		talk.ipv6 = i % 2;
		send_text(&talk, CLIENT, 0, "noise");
	}
}

/* Leave on the tape the packets that are to be kept, and return how many there were. */
static uint32_t sift_tape(struct npf_filter *filter, uint32_t follow)
{
	struct npf_follower_opts opts = { sizeof(opts), follow };
	uint32_t count = tape.packets.count;
	struct npf_follower *follower;

	assert_ok(npf_follower_new(&opts, &follower, &diag));
	tape.packets.linktype = NPF_LINK_ETHERNET;
	for (uint32_t i = 0, kept_count = 0; i < count; i++) {
		struct npf_batch batch = packets_batch(&tape.packets, i, 1);
		uint64_t kept;

		assert_int_equal(npf_match_batch(filter, &batch, &kept), 0);
		assert_int_equal(npf_follow(follower, &batch, &tape.times_ns[i], &kept), 0);
		if (kept)
			tape.packets.at[kept_count++] = tape.packets.at[i];
		else
			free(tape.packets.at[i].data);
		if (i + 1 == count)
			tape.packets.count = kept_count;
	}
	npf_follower_free(follower);
	return count;
}

/* Returns how many packets the kernel filtered out. */
static uint64_t capture(void (*script)(void), struct npf_filter *filter, uint32_t follow,
			const char *offload, uint32_t right)
{
	struct npf_live *live = open_live((struct npf_live_opts){
		.follow = follow, .offload = offload, .wait_ms = PATIENCE_MS });
	const struct npf_batch *batch;
	struct npf_live_stats stats;
	uint32_t sent, got = 0;
	int ret;

	assert_ok(npf_live_set_filter(live, filter, &diag));
	assert_ok(npf_live_start(live, &diag));
	tape_reset();
	script();
	send_tape(live, 0, tape.packets.count);
	npf_live_stop(live);
	sent = sift_tape(filter, follow);
	assert_int_equal(tape.packets.count, right);
	while ((ret = npf_reader_next(npf_live_reader(live, 0), &batch, &diag)) > 0) {
		for (uint32_t i = 0; i < batch->count; i++, got++) {
			assert_true(got < right);
			assert_int_equal(batch->caplen[i], tape.packets.at[got].caplen);
			assert_memory_equal(batch->data[i], tape.packets.at[got].data,
					    batch->caplen[i]);
		}
	}
	assert_int_equal(ret, 0);
	assert_int_equal(got, right);
	stats = stats_of(live, NPF_ALL_QUEUES);
	assert_true(stats.packets == sent || !strcmp(offload, "cbpf"));
	npf_live_close(live);
	return stats.kernel_filtered;
}

/* At each level that the source has. Returns what eBPF filtered out. */
static uint64_t check(void (*script)(void), const char *text, uint32_t follow, uint32_t right)
{
	struct npf_compile_opts opts = { sizeof(opts), NPF_LINK_ETHERNET,
					 follow & NPF_FOLLOW_DEEP ? NPF_FILTER_DEEP : 0 };
	struct npf_filter *filter;
	uint64_t filtered;

	assert_ok(npf_compile(text, &opts, &filter, &diag));
	filtered = capture(script, filter, follow, offloads[0], right);
	for (size_t i = 1; i < ARRAY_SIZE(offloads) && !strcmp(source, "packet"); i++)
		capture(script, filter, follow, offloads[i], right);
	npf_filter_free(filter);
	return filtered;
}

static void transfer(struct talk talk, uint16_t port)
{
	talk.ports[CLIENT]++;
	talk.ports[SERVER] = port;
	send_handshake(&talk);
	send_text(&talk, SERVER, 0, "data");
	send_close(&talk, 0, 4);
}

static void sessions(void)
{
	static const char *const replies[] = {
		"227 Entering Passive Mode (192,0,2,1,200,1)\r\n",
		"229 Entering Extended Passive Mode (|||51202|)\r\n",
		"227 Entering Passive Mode (192,0,2,77,200,3)\r\n",
	};

	for (uint32_t i = 0; i < ARRAY_SIZE(replies); i++) {
		struct talk talk = talk_to(21, 1 + i);

		talk.ipv6 = i == 1;
		send_handshake(&talk);
		send_text(&talk, CLIENT, 0, talk.ipv6 ? "EPSV\r\n" : "PASV\r\n");
		send_text(&talk, SERVER, 0, replies[i]);
		/* The last transfer is from another host, and has a tag. */
		talk.hosts[SERVER] += i == 2 ? 76 : 0;
		talk.wrap = i == 2 ? WRAP_VLAN : WRAP_NONE;
		transfer(talk, 51201 + i);
		transfer(talk, 80);
	}
	send_noise();
}

TEST(no_data_connection_wins_the_race)
{
	lay_tape_wire();
	assert_in_range(check(sessions, "tcp port 21", NPF_FOLLOW_FTP, 3 * (5 + 7)), NOISE / 2,
			NOISE);
}

static void fragments(void)
{
	uint8_t datagram[8 + 64], data[64] = { 0 };

	for (uint32_t i = 0; i < 4; i++) {
		struct talk talk = talk_to(i < 2 ? 53 : 54, 1 + i);

		talk.ipv6 = i % 2;
		build_udp(datagram, &talk, CLIENT, data, sizeof(data));
		send_ip(&talk, CLIENT, IPPROTO_UDP, datagram, 32, &(struct fragment){ i, 0, true });
		send_ip(&talk, CLIENT, IPPROTO_UDP, datagram + 32, 40, &(struct fragment){ i, 32 });
	}
	send_noise();
}

TEST(later_fragments_pass)
{
	lay_tape_wire();
	assert_int_equal(check(fragments, "udp port 53 or (ip6[6] = 44 and ip6[50:2] = 53)",
			       NPF_FOLLOW_FRAGMENTS, 4),
			 NOISE);
}

static enum wrap wraps[2];

static void connections(void)
{
	send_noise();
	for (uint32_t i = 0; i < 2; i++) {
		struct talk talk = talk_to(80, 1);

		talk.ipv6 = i;
		talk.wrap = wraps[CLIENT];
		send_flags(&talk, CLIENT, TH_SYN, 0);
		send_text(&talk, CLIENT, 0, "request");
		talk.wrap = wraps[SERVER];
		send_text(&talk, SERVER, 0, "reply");
		talk.ports[CLIENT]++;
		send_text(&talk, SERVER, 0, "another's");
	}
}

TEST(the_rest_of_a_connection_passes)
{
	const uint32_t follow = NPF_FOLLOW_CONNECTION;

	lay_tape_wire();
	wraps[CLIENT] = wraps[SERVER] = WRAP_NONE;
	assert_int_equal(check(connections, "tcp dst port 80", follow, 6), NOISE);
	wraps[SERVER] = WRAP_MPLS;
	assert_int_equal(check(connections, "tcp dst port 80", follow, 6), NOISE);
	wraps[CLIENT] = WRAP_MPLS;
	wraps[SERVER] = WRAP_NONE;
	check(connections, "mpls and tcp dst port 80", follow, 6);
	wraps[CLIENT] = wraps[SERVER] = WRAP_VXLAN;
	check(connections, "tcp dst port 80", follow | NPF_FOLLOW_DEEP, 6);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(no_data_connection_wins_the_race),
		RIG_TEST(later_fragments_pass),
		RIG_TEST(the_rest_of_a_connection_passes),
	};

	return run_on_sources(tests, ARRAY_SIZE(tests));
}
