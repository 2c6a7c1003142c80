/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* For the targets of the protocol modules: an input as the turns of one TCP connection. */
#ifndef TESTS_FUZZ_DIALOGUE_H
#define TESTS_FUZZ_DIALOGUE_H

#include "tests/fuzz/fuzz.h"
#include "tests/support/recorder.h"

/* The client speaks first. A mark's last byte has the side in bit 0, and above it a gap's length.
 */
#define MARK "\xf5\xf5"
#define CLIENT_SAYS MARK "\x00"
#define SERVER_SAYS MARK "\x01"
#define SERVER_AFTER_GAP MARK "\x09"

struct protocol {
	int (*attach)(struct npf_tracker *tracker, const struct npf_parser_opts *opts,
		      struct npf_diag *diag);
	uint16_t port;
	/* Check an event's detail, and note what must not depend on how the stream was cut. */
	void (*note)(struct notes *notes, const void *detail);
};

/* Play the input. If it has no gap, play it again in smaller segments, and compare the notes. */
void play_dialogue(const struct protocol *protocol, struct input input);

#define seed_literal(text) seed(text, sizeof(text) - 1)

#endif
