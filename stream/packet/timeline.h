/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Turns the packets' times, which may go backwards, into a clock that does not. It runs with the
 * latest time seen, and while the packets are far behind that, with the steps between them.
 */
#ifndef NPF_STREAM_PACKET_TIMELINE_H
#define NPF_STREAM_PACKET_TIMELINE_H

#include "stream/store/wheel.h"

/* Packets this much out of order are of the present. */
#define NPF_JITTER_NS 1000000000

struct npf_timeline {
	u64 now;
	u64 high, at_high; /* the latest time, in an unsigned order, and the clock at that time */
	u64 low;	   /* the same for the packets that are behind; 0 after one that is not */
};

/* A step counts for at most 36 years, lest one wild time use up the clock and end all timeouts. */
NPF_INLINE u64 npf_clock_plus(u64 clock, u64 step)
{
	step = step < NPF_NEVER / 4 ? step : NPF_NEVER / 4;
	return step < NPF_NEVER - 1 - clock ? clock + step : NPF_NEVER - 1;
}

NPF_INLINE u64 npf_timeline_step(struct npf_timeline *line, s64 time_ns)
{
	u64 time = (u64)time_ns ^ 1ull << 63;

	if (likely(time >= line->high)) {
		u64 clock = line->high ? npf_clock_plus(line->at_high, time - line->high) : 0;

		line->at_high = line->now = clock > line->now ? clock : line->now;
		line->high = time;
		line->low = 0;
	} else if (line->high - time <= NPF_JITTER_NS) {
		line->low = 0;
	} else if (time > line->low || line->low - time > NPF_JITTER_NS) {
		if (line->low && time > line->low && time - line->low < line->high - time)
			line->now = npf_clock_plus(line->now, time - line->low);
		line->low = time;
	}
	return line->now;
}

/*
 * Before a capture's first packet: go on from its time, even if that is behind. So the clock within
 * a capture does not depend on those before it, but for the constant that this returns.
 */
NPF_INLINE u64 npf_timeline_restart(struct npf_timeline *line, s64 time_ns)
{
	u64 time = (u64)time_ns ^ 1ull << 63;

	if (time >= line->high)
		return npf_timeline_step(line, time_ns);
	*line = (struct npf_timeline){ line->now, time, line->now };
	return line->now;
}

#endif
