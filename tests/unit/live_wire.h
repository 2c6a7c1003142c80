/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the tests of live capture share. Frames are sent on `va`, and captured on `vb`. */
#ifndef TESTS_UNIT_LIVE_WIRE_H
#define TESTS_UNIT_LIVE_WIRE_H

#include "tests/support/await.h"
#include "tests/support/veth.h"

#include <stdio.h>
#include <unistd.h>

#define NAMES(...)                                          \
	.interfaces = (const char *const[]){ __VA_ARGS__ }, \
	.interface_count = ARRAY_SIZE(((const char *const[]){ __VA_ARGS__ }))

static struct npf_diag diag = { .size = sizeof(diag) };

#define assert_ok(call)                                          \
	do {                                                     \
		if ((call) < 0)                                  \
			fail_msg("%s: %s", #call, diag.message); \
	} while (0)

/* Returns a socket that sends to `vb`. */
static inline int lay_wire_of(unsigned int queues)
{
	veth_enter();
	veth_pair("va", "vb", queues);
	return veth_socket("va");
}

static inline int lay_wire(void)
{
	return lay_wire_of(4);
}

static inline struct npf_live_opts usual(struct npf_live_opts opts)
{
	static const char *const vb[] = { "vb" };

	opts.size = sizeof(opts);
	if (!opts.interfaces) {
		opts.interfaces = vb;
		opts.interface_count = 1;
	}
	if (!opts.wait_ms)
		opts.wait_ms = PATIENCE_MS;
	return opts;
}

static inline struct npf_live_stats stats_of(struct npf_live *live, uint32_t queue)
{
	struct npf_live_stats stats = { .size = sizeof(stats) };

	assert_int_equal(npf_live_get_stats(live, queue, &stats), 0);
	return stats;
}

#endif
