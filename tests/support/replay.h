/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The rig's tape, played through the model of an 82599. */
#ifndef TESTS_SUPPORT_REPLAY_H
#define TESTS_SUPPORT_REPLAY_H

#include "tests/support/card.h"
#include "tests/support/rig.h"

#define QUEUES 4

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

#endif
