/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Plays the tape on `va`, for a capture on `vb` that runs on the test's own thread. */
#ifndef TESTS_UNIT_LIVE_TAPE_H
#define TESTS_UNIT_LIVE_TAPE_H

#include "tests/support/rig.h"
#include "tests/unit/live_wire.h"

static const char *source;
static int wire;

static inline void lay_tape_wire(void)
{
	if (wire)
		close(wire);
	wire = lay_wire_of(1);
}

static inline struct npf_live *open_live(struct npf_live_opts opts)
{
	struct npf_live *live;

	opts = usual(opts);
	opts.source = source;
	opts.flush_ms = 1;
	assert_ok(npf_live_open(&opts, &live, &diag));
	return live;
}

/* With XDP a frame is on its way for a while, and veth drops what its own ring has no room for. */
static inline void send_tape(struct npf_live *live, uint32_t first, uint32_t end)
{
	uint64_t before = stats_of(live, NPF_ALL_QUEUES).packets;

	for (uint32_t i = first; i < end; i++) {
		veth_send(wire, tape.packets.at[i].data, tape.packets.at[i].caplen);
		if (!strcmp(source, "xdp") && (i % 128 == 127 || i + 1 == end))
			AWAIT(stats_of(live, NPF_ALL_QUEUES).packets >= before + i + 1 - first);
	}
}

static inline int run_on_sources(const struct CMUnitTest *tests, size_t count)
{
	static const char *const sources[] = { "packet", "xdp" };
	int failed = 0;

	for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
		source = sources[i];
		failed += _cmocka_run_group_tests(source, tests, count, NULL, NULL);
	}
	return failed;
}

#endif
