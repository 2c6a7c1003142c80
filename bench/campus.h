/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Synthetic IPv4 traffic at the edge of a campus, whose flows have a measured law of lengths. */
#ifndef BENCH_CAMPUS_H
#define BENCH_CAMPUS_H

#include <stdint.h>

typedef void campus_take(const uint8_t *frame, uint32_t length, int64_t time_ns);

/* Flows that are still open after so many seconds are cut short. Exits on failure. */
void campus_play(uint32_t seconds, campus_take *take);

#endif
