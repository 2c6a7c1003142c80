// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * TCP reassembly. Eight bytes of settings, then eight for each segment of two connections. A byte
 * of data is the low byte of its sequence number, so one that is delivered in the wrong place
 * shows.
 */
#include "tests/fuzz/fuzz.h"
#include "tests/support/rig.h"

enum {
	FROM_SERVER = 1 << 0,
	SECOND_TALK = 1 << 1,
	FAR = 1 << 2,
	LATE = 1 << 3,
	FORGED = 1 << 4,
	IN_FRAGMENTS = 1 << 5,
};

static bool forged;

static int check_data(const struct npf_event *event)
{
	const struct recorded_flow *flow = *event->state;
	static struct {
		const void *flow;
		uint8_t shift;
	} known[2][2];
	typeof(&known[0][0]) stream = &known[stream_info(event->stream).version == 6][0];

	if (event->kind == NPF_EVENT_OPEN)
		stream[0].flow = stream[1].flow = NULL;
	if (event->kind != NPF_EVENT_DATA || forged)
		return 0;
	stream += event->direction;
	for (uint64_t i = 0; i < event->length; i++) {
		const uint8_t shift = event->data[i] - (event->offset + i);

		if (stream->flow != flow)
			stream->shift = shift;
		stream->flow = flow;
		assert_int_equal(shift, stream->shift);
	}
	return 0;
}

static void send_segment(struct talk *talks, struct input *input)
{
	const uint32_t how = take(input, 1), flags = take(input, 1);
	const uint32_t offset = (uint32_t)(int16_t)take(input, 2) << (how & FAR ? 16 : 0);
	const uint32_t acked = take(input, 2), length = take(input, 2) % 2048;
	const enum side side = how & FROM_SERVER;
	struct talk *talk = &talks[!!(how & SECOND_TALK)];
	uint8_t data[2048], segment[2048 + 64];
	uint32_t size, half;

	forged |= how & FORGED;
	tape.now_ns += how & LATE ? 40 * SECOND : 1000;
	talk->acked[!side] = acked;
	for (uint32_t i = 0; i < length; i++)
		data[i] = offset + i + (how & FORGED);
	size = build_tcp(segment, talk, side, flags, offset, data, length);
	half = how & IN_FRAGMENTS ? size / 16 * 8 : 0;
	send_ip(talk, side, IPPROTO_TCP, segment + half, size - half,
		half ? &(struct fragment){ tape.packets.count, half, false } : NULL);
	if (half)
		send_ip(talk, side, IPPROTO_TCP, segment, half,
			&(struct fragment){ tape.packets.count - 1, 0, true });
}

void fuzz_one(struct input input)
{
	struct talk talks[2] = { talk_to(80, 1), talk_to(80, 2) };
	const uint32_t mode = take(&input, 1), policy = take(&input, 1);
	const uint32_t chunk = take(&input, 1), overlap = take(&input, 1), cutoff = take(&input, 2);

	rig_new(.memory = mode & 1 ? NPF_MEMORY_MIN : 1 << 20);
	rig_record(.flags = mode & 2 ? NPF_MODULE_PACKETS : 0)->hook = check_data;
	rig_set(NPF_SETTING_MODE, mode & 4 ? NPF_REASSEMBLY_FAST : NPF_REASSEMBLY_STRICT);
	rig_set(NPF_SETTING_FLUSH_TIMEOUT, mode & 8 ? SECOND : 0);
	rig_set(NPF_SETTING_POLICY, policy % (NPF_POLICY_HPUX11 + 1));
	rig_set(NPF_SETTING_CHUNK_SIZE, chunk);
	rig_set(NPF_SETTING_OVERLAP, chunk ? overlap % chunk : 0);
	rig_set(NPF_SETTING_CUTOFF, cutoff ? cutoff : NPF_UNLIMITED);
	talks[0].isn[CLIENT] = -take(&input, 2);
	talks[1].ipv6 = true;
	forged = false;
	while (input.size)
		send_segment(talks, &input);
	rig_finish();
	rig_clear(NULL);
}

void fuzz_seeds(struct rng *rng)
{
	for (uint32_t i = 0; i < 64; i++) {
		uint8_t script[16][8] = { { i % 16, i, i & 16, 3 },
					  { 0, TH_SYN },
					  { FROM_SERVER, TH_SYN | TH_ACK } };

		for (uint32_t n = 3; n < ARRAY_SIZE(script); n++) {
			script[n][0] = PICK(rng, 0, 0, 0, FROM_SERVER, SECOND_TALK, IN_FRAGMENTS);
			script[n][1] = TH_ACK | (n > 13 ? PICK(rng, TH_FIN, TH_RST) : 0);
			script[n][3] = rng_below(rng, 8 * n);
			script[n][7] = rng_below(rng, 40);
		}
		seed(script, sizeof(script));
	}
}
