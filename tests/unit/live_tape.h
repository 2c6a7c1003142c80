/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Plays the tape on `va`, for a capture on `vb` that runs on the test's own thread. */
#ifndef TESTS_UNIT_LIVE_TAPE_H
#define TESTS_UNIT_LIVE_TAPE_H

#include "tests/support/rig.h"
#include "tests/support/veth.h"

#include <unistd.h>

#define PATIENCE_MS 60000

static struct npf_diag diag = { .size = sizeof(diag) };
static const char *source;
static int wire;

#define assert_ok(call)                                          \
	do {                                                     \
		if ((call) < 0)                                  \
			fail_msg("%s: %s", #call, diag.message); \
	} while (0)

#define AWAIT(condition)                                   \
	for (int waited = 0; !(condition); waited++) {     \
		if (waited == PATIENCE_MS)                 \
			fail_msg("never: %s", #condition); \
		usleep(1000);                              \
	}

static inline void lay_wire(void)
{
	if (wire)
		close(wire);
	veth_enter();
	veth_pair("va", "vb", 1);
	wire = veth_socket("va");
}

static inline struct npf_live *open_live(struct npf_live_opts opts)
{
	static const char *const vb[] = { "vb" };
	struct npf_live *live;

	opts.size = sizeof(opts);
	opts.interfaces = vb;
	opts.interface_count = 1;
	opts.source = source;
	opts.flush_ms = 1;
	assert_ok(npf_live_open(&opts, &live, &diag));
	return live;
}

static inline struct npf_live_stats stats_of(struct npf_live *live)
{
	struct npf_live_stats stats = { .size = sizeof(stats) };

	assert_int_equal(npf_live_get_stats(live, NPF_ALL_QUEUES, &stats), 0);
	return stats;
}

/* With XDP a frame is on its way for a while, and veth drops what its own ring has no room for. */
static inline void send_tape(struct npf_live *live, uint32_t first, uint32_t end)
{
	uint64_t before = stats_of(live).packets;

	for (uint32_t i = first; i < end; i++) {
		veth_send(wire, tape.packets.at[i].data, tape.packets.at[i].caplen);
		if (!strcmp(source, "xdp") && (i % 128 == 127 || i + 1 == end))
			AWAIT(stats_of(live).packets >= before + i + 1 - first);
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
