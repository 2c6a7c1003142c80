/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Feeds a script's packets to a tracker, sends them to another's capture, and compares them. */
#ifndef TESTS_UNIT_LIVE_TRIAL_H
#define TESTS_UNIT_LIVE_TRIAL_H

#include "libnpf/clock.h"
#include "tests/unit/live_tape.h"

#include <time.h>

/* Send everything before the tracker sees any of it. */
#define AT_ONCE UINT32_MAX

struct trial {
	void (*script)(void);
	uint32_t flags; /* NPF_TRACKER_ */
	uint32_t pace;	/* the tracker catches up after this many packets */
	uint64_t cutoff;
	uint32_t events, workers, linktype;
	bool no_data;
	const char *rules, *offload;
	int (*hook)(const struct npf_event *event);
};

static int64_t now_ns(void)
{
	return (int64_t)npf_now_ns(CLOCK_REALTIME);
}

static void prepare(const struct trial *trial)
{
	struct npf_module module = { .events = trial->events };

	rig_new(.flags = trial->flags, .workers = trial->workers);
	module.filter = trial->rules ? rig_filter(trial->rules) : NULL;
	recorder_prepare(&rig.recorders[rig.modules++], &module);
	if (trial->no_data)
		module.events = NPF_EVENT_OPEN | NPF_EVENT_END | NPF_EVENT_CLOSE;
	assert_ok(npf_tracker_attach(rig.tracker, &module, &diag));
	rig.recorders->hook = trial->hook;
	rig_set(NPF_SETTING_CUTOFF, trial->cutoff);
}

static struct npf_live *start(const struct trial *trial)
{
	struct npf_live *live = open_live((struct npf_live_opts){ .flags = NPF_LIVE_NONBLOCK,
								  .offload = trial->offload,
								  .linktype = trial->linktype });

	assert_ok(npf_live_set_tracker(live, rig.tracker, &diag));
	assert_ok(npf_live_start(live, &diag));
	return live;
}

static bool has_caught_up(struct npf_live *live, uint64_t sent)
{
	struct npf_live_stats stats;
	int ret;

	while ((ret = npf_tracker_read(rig.tracker, npf_live_reader(live, 0), &diag)) > 0)
		;
	assert_int_equal(ret, -EAGAIN);
	stats = stats_of(live, NPF_ALL_QUEUES);
	return stats.delivered + stats.kernel_filtered + stats.cut_off == sent;
}

static bool has_ended(struct npf_live *live)
{
	int ret;

	while ((ret = npf_tracker_read(rig.tracker, npf_live_reader(live, 0), &diag)) > 0)
		;
	assert_true(!ret || ret == -EAGAIN);
	return !ret;
}

/* The tracker is finished only after the capture has closed, which must lose no count. */
static struct npf_live_stats finish(struct npf_live *live)
{
	struct npf_live_stats stats;

	npf_live_stop(live);
	AWAIT(has_ended(live));
	stats = stats_of(live, NPF_ALL_QUEUES);
	npf_live_close(live);
	assert_int_equal(npf_tracker_finish(rig.tracker), 0);
	recorder_finish(rig.recorders);
	return stats;
}

static void assert_same(const struct recorded_stream *ours, const struct recorded_stream *right)
{
	assert_int_equal(ours->info.sport, right->info.sport);
	assert_int_equal(ours->info.packets, right->info.packets);
	assert_int_equal(ours->info.bytes, right->info.bytes);
	assert_int_equal(ours->info.offset, right->info.offset);
	assert_int_equal(ours->info.tcp_flags, right->info.tcp_flags);
	assert_int_equal(ours->info.flags, right->info.flags);
	assert_int_equal(ours->info.closed, right->info.closed);
	assert_int_equal(ours->info.discarded_packets, right->info.discarded_packets);
	assert_int_equal(ours->bytes.length, right->bytes.length);
	if (right->bytes.length)
		assert_memory_equal(ours->bytes.text, right->bytes.text, right->bytes.length);
}

/* Returns how many packets the kernel cut off. */
static uint64_t run(struct trial trial)
{
	struct npf_live_stats stats;
	struct recorder right;
	struct npf_live *live;
	uint32_t count;

	prepare(&trial);
	trial.script();
	rig_finish();
	right = *rig.recorders;
	*rig.recorders = (struct recorder){ 0 };

	prepare(&trial);
	trial.script();
	count = tape.packets.count;
	live = start(&trial);
	for (uint32_t sent = 0, end; sent < count; sent = end) {
		end = count - sent < trial.pace ? count : sent + trial.pace;
		send_tape(live, sent, end);
		AWAIT(has_caught_up(live, end));
	}
	stats = finish(live);
	assert_int_equal(stats.packets, count);
	assert_flows(right.count);
	for (uint32_t i = 0; i < 2 * right.count; i++)
		assert_same(seen(i / 2, i % 2), recorded(&right, i / 2, i % 2));
	recorder_clear(&right);
	return stats.cut_off;
}

#endif
