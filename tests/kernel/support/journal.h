/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Trackers on npf.ko that write down all that they are told. The tape is sent from `va` to `vb`. */
#ifndef TESTS_KERNEL_SUPPORT_JOURNAL_H
#define TESTS_KERNEL_SUPPORT_JOURNAL_H

#include "tests/support/rig.h"

#define JOURNAL_FLOWS 8192
#define MIB (1 << 20)

struct entry {
	struct notes events;   /* each in full, with its streams' descriptions but no times */
	struct notes bytes[2]; /* with a gap as "[OFFSET+LENGTH]" */
	uint64_t data[2], missing[2];
	struct npf_stream_info info[2]; /* at the latest event */
	uint32_t worker;
	int cpu;
};

struct journal {
	/* The test sets these. */
	struct npf_tracker_opts opts;
	struct npf_live_opts live_opts;
	const char *rules;	 /* as in a rule file, or NULL */
	const char *other_rules; /* unless NULL, those of an earlier module that takes no events */
	uint32_t events;	 /* beyond FLOW_EVENTS */
	uint64_t settings[NPF_SETTING_POLICY + 1]; /* 0 for the default, and 1 for a cutoff of 0 */
	int (*hook)(const struct npf_event *event);

	struct npf_tracker *tracker;
	struct npf_filter *filter, *other_filter;
	struct npf_live *live;
	struct notes warnings;
	struct npf_tracker_stats stats;
	uint64_t counted; /* the sum of what npf_tracker_read() has returned */
	uint64_t marks;
	struct entry **flows; /* after the finish, in the order of their first packets */
	_Atomic uint32_t count, closed;
};

/* For cmocka: make the pair of interfaces. */
int journal_wire(void **state);

/* Make the tracker; or that and its capture. */
void journal_open(struct journal *journal);
void journal_start(struct journal *journal);

/* Send the tape, and leave it as it is; or empty it. */
void tape_transmit(void);
void tape_flush(void);

/* Send a frame that is not IP, and read until that has been counted. */
void journal_catch_up(struct journal *journal);

/* With no workers: send the tape, and read until the first flow has had data from its client. */
void journal_await_data(struct journal *journal);

/* Stop any capture, read it to its end, and finish the tracker. */
void journal_finish(struct journal *journal);
void journal_free(struct journal *journal);

/* The first flow to this port. */
const struct entry *journal_flow(const struct journal *journal, uint16_t port);

/* Put `size` bytes from the client on the tape, in segments of 8,000, and return their end. */
uint32_t send_bulk(const struct talk *talk, uint32_t offset, uint32_t size);

#endif
