// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "tests/support/rig.h"

#include <unistd.h>

struct rig rig;

int rig_clear(void **state)
{
	(void)state;
	if (rig.tracker)
		npf_tracker_free(rig.tracker);
	for (uint32_t i = 0; i < rig.modules; i++)
		recorder_clear(&rig.recorders[i]);
	for (uint32_t i = 0; i < rig.filter_count; i++)
		npf_filter_free(rig.filters[i]);
	rig = (struct rig){ .batch_size = NPF_BATCH_MAX };
	tape_reset();
	return 0;
}

void rig_new_from(const struct npf_tracker_opts *opts)
{
	rig_clear(NULL);
	assert_int_equal(npf_tracker_new(opts, &rig.tracker, NULL), 0);
}

struct recorder *rig_record_from(struct npf_module module)
{
	struct recorder *recorder = &rig.recorders[rig.modules];

	assert_true(rig.modules++ < RIG_MODULES);
	recorder_prepare(recorder, &module);
	assert_int_equal(npf_tracker_attach(rig.tracker, &module, NULL), rig.modules);
	return recorder;
}

void rig_start(int (*hook)(const struct npf_event *event))
{
	rig_new();
	rig_record()->hook = hook;
}

void rig_set(uint32_t setting, uint64_t value)
{
	assert_int_equal(npf_tracker_set(rig.tracker, 0, setting, value, NULL), 0);
}

struct npf_filter *deep_rules(const char *rules)
{
	const struct npf_compile_opts opts = { sizeof(opts), NPF_LINK_ETHERNET, NPF_FILTER_DEEP };
	struct npf_diag diag = { .size = sizeof(diag) };
	struct npf_filter *filter;
	int ends[2];

	assert_int_equal(npf_filter_new(&opts, &filter, NULL), 0);
	assert_int_equal(pipe(ends), 0);
	assert_int_equal(write(ends[1], rules, strlen(rules)), strlen(rules));
	close(ends[1]);
	if (npf_rule_load(filter, ends[0], &diag) < 0)
		fail_msg("%s", diag.message);
	close(ends[0]);
	return filter;
}

struct npf_filter *rig_filter(const char *rules)
{
	assert_true(rig.filter_count < RIG_MODULES);
	return rig.filters[rig.filter_count++] = deep_rules(rules);
}

static void read_stats(void)
{
	rig.stats.size = sizeof(rig.stats);
	assert_int_equal(npf_tracker_get_stats(rig.tracker, NPF_ALL_WORKERS, &rig.stats), 0);
}

void rig_play(void)
{
	assert_int_equal(tape_feed(rig.tracker, rig.batch_size), 0);
	read_stats();
}

void rig_advance(int64_t since_start_ns)
{
	rig_play();
	tape.now_ns = TAPE_START + since_start_ns;
	assert_int_equal(npf_tracker_advance(rig.tracker, tape.now_ns), 0);
	read_stats();
}

void rig_finish(void)
{
	uint64_t counted;

	rig_play();
	assert_int_equal(npf_tracker_finish(rig.tracker), 0);
	read_stats();
	counted = rig.stats.delivered;
	for (uint32_t reason = 0; npf_skip_name(reason); reason++) {
		assert_true(rig.stats.skipped[reason] <= tape.fed);
		counted += rig.stats.skipped[reason];
	}
	assert_true(rig.stats.delivered <= tape.fed);
	assert_int_equal(rig.stats.packets, tape.fed);
	assert_int_equal(rig.stats.bytes, tape.fed_bytes);
	assert_int_equal(counted, tape.fed);
	assert_int_equal(rig.stats.open_flows, 0);
	for (uint32_t i = 0; i < rig.modules; i++)
		recorder_finish(&rig.recorders[i]);
}
