/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The flows of one share of the traffic. One thread at a time uses a shard. It works on one flow at
 * a time, the current one, and tells a sink what happens to it. The sink is never entered twice.
 *
 * What happens to a flow depends on its packets and their clocks alone, unless memory runs out: a
 * packet first runs its flow's timers that are due, whether or not the wheel has come to them.
 */
#ifndef NPF_STREAM_FLOW_SHARD_H
#define NPF_STREAM_FLOW_SHARD_H

#include "stream/flow/offload.h"
#include "stream/store/catalog.h"

#define NPF_PRIORITIES 16
#define NPF_RUN_MAX 64
/* The longest that a closed connection waits for late packets, whatever its idle timeout. */
#define NPF_LINGER_NS 60000000000ull
/* In a bounded shard: the timers that one call runs, and what a stream holds after a hole. */
#define NPF_BOUNDED_TIMERS 32
#define NPF_BOUNDED_PIECES 4096
#define NPF_BOUNDED_BYTES (8 << 20)

struct npf_shard;

struct npf_sink {
	/* Is this new flow wanted? Sets its halves' priorities, and NPF_HALF_WANTED or _CUT. */
	bool (*admit)(struct npf_shard *shard, const struct npf_datagram *datagram, u32 direction);
	/* The others are for wanted flows only. */
	void (*open)(struct npf_shard *shard);
	/* May be NULL. Also with no current flow. True if the packet as such was of use. */
	bool (*packet)(struct npf_shard *shard, const struct npf_datagram *datagram, u32 direction);
	/* For offloads: is `packet` of use in this flow, wanted or not? NULL says yes. */
	bool (*watches)(struct npf_shard *shard);
	/* `data` is NULL for a gap. */
	void (*data)(struct npf_shard *shard, u32 direction, const u8 *data, u64 offset,
		     u64 length);
	/* Will it want the byte at this offset? */
	bool (*wants)(struct npf_shard *shard, u32 direction, u64 offset);
	void (*alarm)(struct npf_shard *shard);
	void (*end)(struct npf_shard *shard, u32 direction);
	void (*close)(struct npf_shard *shard);
	/* The enum npf_stack of the host at this end of a tuple. */
	u32 (*stack)(struct npf_shard *shard, const struct npf_tuple *tuple, u32 end);
};

struct npf_shard_config {
	struct npf_sink sink;
	u32 sink_bytes; /* for each flow; they start as zeros */
	u64 memory;
	u64 timeout, established_timeout;
	bool fast;
	/* Keep each call short, by the limits below, and never move flows to free spare records. */
	bool bounded;
	bool ageless; /* no flow times out, since another shard decides that */

	u32 base_threshold, priorities; /* as in struct npf_tracker_opts */
	u64 overload_cutoff;
	struct npf_offload *offloads; /* a list, or NULL */
};

struct npf_counts {
	u64 bytes;
	u64 fates[NPF_FATES];
	u64 offered[NPF_PRIORITIES], overloaded[NPF_PRIORITIES];
	u64 flows, closed, evicted;
	u64 stream_bytes; /* the sink counts these, since it knows the cutoffs */
	u64 gaps, gap_bytes, conflicts;
	u64 memory, peak_memory; /* between packets */
};

/* Input that is yet to come. A little is fetched with each packet, so that none is waited for. */
struct npf_readahead {
	const u8 *at, *end;
	u32 lines; /* a packet */
};

struct npf_shard {
	struct npf_flow *flow; /* the current one, or NULL */
	u32 id;
	u32 promotions;
	u64 now;
	/* The cause of what the sink is told: a packet, or with the number 0 the time. */
	s64 time_ns;
	u64 number;
	u64 least_timeout;
	struct npf_readahead readahead;
	u16 shed, trimmed; /* masks of priorities: above their watermark, and near it */

	struct npf_shard_config config;
	struct npf_budget budget; /* for all but pieces */
	struct npf_budget held;	  /* for pieces, within the other's limit */
	struct npf_pool pool;
	struct npf_catalog catalog;
	struct npf_list by_use;
	struct npf_counts counts;
	struct npf_extra holders; /* the head of a ring, oldest first */
	struct npf_wheel wheel;
};

int npf_shard_init(struct npf_shard *shard, const struct npf_shard_config *config);

/* The sink is told to close each flow, and nothing else. */
void npf_shard_free(struct npf_shard *shard);

/* Call this for each datagram some time before it is run. */
NPF_INLINE void npf_shard_expect(const struct npf_shard *shard, const struct npf_datagram *datagram)
{
	__builtin_prefetch(npf_catalog_line(&shard->catalog, datagram->hash));
}

/* Take up to NPF_RUN_MAX datagrams, whose clocks never go back. */
void npf_shard_run(struct npf_shard *shard, const struct npf_datagram *const *datagrams, u32 count);

/* Run all timers that are due. */
void npf_shard_advance(struct npf_shard *shard, u64 now);

/* Close all flows. */
void npf_shard_finish(struct npf_shard *shard, u64 now, s64 time_ns);

/* Masks of priorities: above their watermark, and near it. */
struct npf_pressure {
	u16 shed, trimmed;
};

/* For a queue that is this full, and has been offered so many packets of each priority. */
struct npf_pressure npf_pressure_of(const struct npf_shard_config *config, const u64 *offered,
				    u64 used, u64 room);

/* Say how full the queue before the shard is, which decides what is shed. */
void npf_shard_press(struct npf_shard *shard, u64 used, u64 room);

/* For the current flow: its extra state, made if need be; NULL if there is no memory. */
struct npf_extra *npf_flow_extra(struct npf_shard *shard);

/* Call this when its timeout or its alarm may have come nearer. */
void npf_flow_schedule(struct npf_shard *shard);

/* Aim to be `distance` past `next` after a full run, within the `left` bytes that are there. */
NPF_INLINE void npf_readahead_plan(struct npf_readahead *ahead, const u8 *next, size_t left,
				   size_t distance)
{
	if ((unsigned long)ahead->at - (unsigned long)next > 2 * distance)
		ahead->at = next;
	ahead->end = next + (left < distance ? left : distance);
	ahead->lines = ahead->at < ahead->end ? (ahead->end - ahead->at) / 64 / NPF_RUN_MAX + 2 : 0;
}

NPF_INLINE void npf_readahead_step(struct npf_readahead *ahead)
{
	const u8 *at = ahead->at;

	if (at >= ahead->end)
		return;
	for (u32 i = 0; i < ahead->lines; i += 2, at += 128) {
		__builtin_prefetch(at, 0, 2);
		__builtin_prefetch(at + 64, 0, 2);
	}
	ahead->at = at;
}

NPF_INLINE void *npf_sink_bytes(const struct npf_flow *flow)
{
	return (void *)(flow + 1);
}

#endif
