// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * The tracker and the follower on any Ethernet frames, and so the joining of fragments. Each frame
 * comes after two bytes of length and one of delay.
 */
#include "tests/fuzz/fuzz.h"
#include "tests/support/rig.h"

static int check_datagram(const struct npf_event *event)
{
	if (event->kind == NPF_EVENT_IP) {
		assert_true(event->length >= 20);
		assert_int_equal(event->data[0] >> 4, stream_info(event->stream).version);
	}
	return 0;
}

/* It may add to the packets that are kept, but takes none away. */
static void follow_tape(void)
{
	const struct npf_follower_opts opts = { sizeof(opts),
						NPF_FOLLOW_FTP | NPF_FOLLOW_FRAGMENTS |
							NPF_FOLLOW_CONNECTION | NPF_FOLLOW_DEEP,
						4 };
	struct npf_batch batch = packets_batch(&tape.packets, 0, NPF_BATCH_MAX);
	struct npf_follower *follower;
	uint64_t kept = 1;

	batch.linktype = NPF_LINK_ETHERNET;
	assert_int_equal(npf_follower_new(&opts, &follower, NULL), 0);
	assert_int_equal(npf_follow(follower, &batch, tape.times_ns, &kept), 0);
	assert_true(kept & 1);
	assert_true(kept >> (batch.count - 1) <= 1);
	npf_follower_free(follower);
}

void fuzz_one(struct input input)
{
	rig_new(.memory = NPF_MEMORY_MIN);
	rig_record(.events = NPF_EVENT_IP)->hook = check_datagram;
	while (input.size) {
		const uint32_t length = take(&input, 2), delay = take(&input, 1);
		const struct input frame = take_part(&input, length);

		tape.now_ns += (int8_t)delay * SECOND;
		send_frame(frame.data, frame.size);
	}
	if (tape.packets.count)
		follow_tape();
	rig_finish();
	rig_clear(NULL);
}

static void send_sample(struct rng *rng, const struct talk *talk)
{
	static const char reply[] = "227 Entering Passive Mode (192,0,2,1,4,1)\r\n";
	uint8_t segment[128];
	uint32_t size = build_tcp(segment, talk, SERVER, TH_ACK, 0, reply, strlen(reply));

	send_flags(talk, CLIENT, TH_SYN, 0);
	send_ip(talk, SERVER, IPPROTO_TCP, segment + 16, size - 16,
		&(struct fragment){ 1, 16, false });
	send_ip(talk, SERVER, IPPROTO_TCP, segment, PICK(rng, 16, 24),
		&(struct fragment){ 1, 0, true });
	if (one_in(rng, 2))
		send_text(talk, SERVER, 0, reply);
	else
		send_udp(talk, CLIENT, "hello");
}

void fuzz_seeds(struct rng *rng)
{
	for (uint32_t i = 0; i < 4 * WRAPS; i++) {
		struct talk talk = talk_to(21, 1);
		struct notes script = { 0 };

		talk.ipv6 = i & 1;
		talk.split_outer = i & 2;
		talk.wrap = i / 4;
		tape_reset();
		send_sample(rng, &talk);
		for (const struct packet *at = tape.packets.at; at <= tape_last(); at++) {
			notes_add(&script, (uint8_t[]){ at->caplen >> 8, at->caplen, 0 }, 3);
			notes_add(&script, at->data, at->caplen);
		}
		tape_reset();
		seed(script.text, script.length);
		free(script.text);
	}
}
