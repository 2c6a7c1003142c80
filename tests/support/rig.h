/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* One tracker at a time, fed from the tape, with recorders for its modules. */
#ifndef TESTS_SUPPORT_RIG_H
#define TESTS_SUPPORT_RIG_H

#include "tests/support/recorder.h"
#include "tests/support/tape.h"

#define RIG_MODULES 4

struct rig {
	struct npf_tracker *tracker;
	struct recorder recorders[RIG_MODULES];
	struct npf_filter *filters[RIG_MODULES];
	uint32_t modules, filter_count;
	uint32_t batch_size;
	struct npf_tracker_stats stats; /* as of the last rig_play() or rig_finish() */
};

extern struct rig rig;

#define TEST(name) static void name(void **state __attribute__((unused)))
#define RIG_TEST(name) cmocka_unit_test_teardown(name, rig_clear)
/* Frees all, and empties the tape. */
int rig_clear(void **state);

/* Start afresh, with these fields of struct npf_tracker_opts and no module. */
#define rig_new(...) \
	rig_new_from(&(struct npf_tracker_opts){ sizeof(struct npf_tracker_opts), __VA_ARGS__ })
void rig_new_from(const struct npf_tracker_opts *opts);

/* Attach a recorder, with these fields of struct npf_module. */
#define rig_record(...) rig_record_from((struct npf_module){ 0, __VA_ARGS__ })
struct recorder *rig_record_from(struct npf_module module);

/* Both: a tracker with its defaults, and one recorder. `hook` may be NULL. */
void rig_start(int (*hook)(const struct npf_event *event));

void rig_set(uint32_t setting, uint64_t value);
/* A filter from the text of a rule file, to free; and one that lasts as long as the tracker. */
struct npf_filter *deep_rules(const char *rules);
struct npf_filter *rig_filter(const char *rules);

/* Feed the tape. */
void rig_play(void);
/* Feed it, then let time pass until so long after TAPE_START. */
void rig_advance(int64_t since_start_ns);
/* Feed it, finish, and check that each packet is delivered or skipped. */
void rig_finish(void);

/* Of the first recorder. */
#define seen(flow, side) recorded(rig.recorders, flow, side)
#define assert_bytes(flow, side, right) assert_string_equal(seen(flow, side)->bytes.text, right)
#define assert_chunks(flow, side, right) assert_string_equal(seen(flow, side)->chunks.text, right)
#define assert_closed(flow, reason) assert_int_equal(seen(flow, CLIENT)->info.closed, reason)
#define assert_flows(right) assert_int_equal(rig.recorders[0].count, right)
#define assert_skipped(reason, right) assert_int_equal(rig.stats.skipped[reason], right)

#endif
