/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Time in nanoseconds. */
#ifndef NPF_LIBNPF_CLOCK_H
#define NPF_LIBNPF_CLOCK_H

#include <stdint.h>
#include <time.h>

#define NPF_MILLISECOND INT64_C(1000000)
#define NPF_SECOND INT64_C(1000000000)

static inline uint64_t npf_now_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * NPF_SECOND + now.tv_nsec;
}

static inline struct timespec npf_timespec_of(uint64_t ns)
{
	return (struct timespec){ (time_t)(ns / NPF_SECOND), (long)(ns % NPF_SECOND) };
}

#endif
