/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Numbered frames of many shapes, and live captures that must deliver them. */
#ifndef TESTS_SUPPORT_INTAKE_H
#define TESTS_SUPPORT_INTAKE_H

#include "tests/support/await.h"
#include "tests/support/veth.h"

#define INTAKE_FRAME_MAX 1522

struct intake {
	struct npf_live *live;
	struct npf_filter *filter;
	struct npf_diag diag;
	char warnings[4096];
};

/*
 * Build the frame with this serial, and return its size. It is UDP, of one of 64 flows, to port 53
 * if the serial is even. Every fifth has a VLAN tag, and every tenth two.
 */
size_t intake_frame(uint8_t frame[INTAKE_FRAME_MAX], uint32_t serial);
void intake_send(const char *interface, uint32_t first, uint32_t count);

/* The serial of a packet, which must be that frame in every byte. */
uint32_t intake_serial(const struct npf_batch *batch, uint32_t index);

/* Open a capture on interfaces that are separated by spaces, with a reader that never waits. */
int intake_try(struct intake *intake, const char *interfaces, struct npf_live_opts opts);

/* The same, which must work; then set the filter unless it is NULL, and start. */
void intake_start(struct intake *intake, const char *interfaces, struct npf_live_opts opts,
		  const char *filter);

void intake_expect_refusal(const char *interfaces, struct npf_live_opts opts, int err,
			   const char *words);

/* npf_reader_next() after a wait on the queue's descriptor, which must end within a minute. */
int intake_next(struct intake *intake, uint32_t queue, const struct npf_batch **batch);

/* Stop, read every queue to its end, and count each serial below `limit`. Returns the packets. */
uint32_t intake_finish(struct intake *intake, uint8_t *seen, uint32_t limit);

struct npf_live_stats intake_stats(struct intake *intake);

/* Wait until the capture has accounted for so many packets. */
void intake_await(struct intake *intake, uint64_t count);

void intake_close(struct intake *intake);

#endif
