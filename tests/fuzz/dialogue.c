// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "tests/fuzz/dialogue.h"

#include "tests/support/rig.h"

struct listener {
	const struct protocol *protocol;
	struct notes notes;
};

static int on_event(void *instance, const struct npf_event *event)
{
	struct listener *listener = instance;

	listener->protocol->note(&listener->notes, event->detail);
	return 0;
}

/* Returns whether there was a gap. */
static bool send_turns(struct talk *talk, struct input input, size_t step)
{
	uint32_t offsets[2] = { 0 }, mark;
	enum side side = CLIENT;
	bool gap = false;

	send_handshake(talk);
	while (input.size) {
		const uint8_t *end = memmem(input.data, input.size, MARK, strlen(MARK));
		struct input turn =
			take_part(&input, end ? (size_t)(end - input.data) : input.size);

		while (turn.size) {
			const struct input part = take_part(&turn, step);

			send_tcp(talk, side, TH_ACK, offsets[side], part.data, part.size);
			offsets[side] += part.size;
		}
		talk->acked[side] = offsets[side];
		mark = take(&input, strlen(MARK) + 1) & 0xff;
		side = mark & 1;
		offsets[side] += mark >> 1;
		gap |= mark >> 1;
	}
	send_close(talk, offsets[CLIENT], offsets[SERVER]);
	return gap;
}

static bool play(struct listener *listener, struct input input, size_t step)
{
	const struct npf_parser_opts opts = { sizeof(opts), NPF_PARSE_BODIES };
	struct npf_module child = { sizeof(child), NPF_EVENT_MODULE, .parent = 1, .event = on_event,
				    .context = listener };
	struct talk talk = talk_to(listener->protocol->port, 1);
	bool gap;

	/* Slabs grow with the budget, and large ones would take most of the time. */
	rig_new(.memory = 1 << 20);
	assert_int_equal(listener->protocol->attach(rig.tracker, &opts, NULL), 1);
	assert_int_equal(npf_tracker_attach(rig.tracker, &child, NULL), 2);
	rig_set(NPF_SETTING_MODE, NPF_REASSEMBLY_FAST);
	gap = send_turns(&talk, input, step);
	rig_finish();
	rig_clear(NULL);
	return gap;
}

void play_dialogue(const struct protocol *protocol, struct input input)
{
	struct listener whole = { protocol }, cut = { protocol };

	if (!play(&whole, input, PAYLOAD_MAX)) {
		play(&cut, input, 1 + input.size / 32 + input.size % 7);
		assert_int_equal(whole.notes.length, cut.notes.length);
		assert_memory_equal(whole.notes.text, cut.notes.text, whole.notes.length);
	}
	free(whole.notes.text);
	free(cut.notes.text);
}
