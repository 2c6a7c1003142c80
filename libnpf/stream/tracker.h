/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The feeder dissects packets and joins fragments. Each worker has a shard, whose sink calls the
 * modules. With no threads there is one worker, which the feeder runs.
 *
 * Modules and settings are fixed once the first packet has come. After that the feeder and a worker
 * share only the queue, `failure`, `hints`, and `published` under its lock.
 */
#ifndef NPF_LIBNPF_STREAM_TRACKER_H
#define NPF_LIBNPF_STREAM_TRACKER_H

#include "libnpf/stream/overload.h"
#include "libnpf/stream/queue.h"
#include "stream/flow/shard.h"
#include "stream/packet/defrag.h"
#include "stream/packet/timeline.h"

#include <npf/set.h>
#include <npf/stream.h>

#define NPF_KNOWN_TRACKER_FLAGS (2 * NPF_TRACKER_FIRM_CUTOFF - 1)

#define NPF_OWNER(pointer, type, member) ((type *)((u8 *)(pointer)-offsetof(type, member)))

/* The settings of which each module has its own. */
struct npf_delivery {
	u64 cutoff, chunk_size, overlap, flush_timeout;
};

struct npf_subscriber {
	struct npf_module module;
	struct npf_delivery delivery;
	u16 children; /* those that take NPF_EVENT_MODULE. In a mask, bit 0 is the first module. */
	bool plain;   /* it needs no lane to get data */
};

/* Its worker's current flow is the one meant. */
struct npf_stream {
	struct npf_worker *worker;
	u32 module; /* from 0 */
	u32 direction;
};

/* The sink's bytes of a flow. */
struct npf_taps {
	struct npf_annex *annex;
	u16 modules;   /* those that want the flow */
	u16 hungry[2]; /* those that still want a direction's data */
	void *states[];
};

/* Room for a packet with its ends swapped. */
struct npf_reply {
	u8 *data;
	size_t size;
};

struct npf_worker {
	struct npf_shard shard;
	struct npf_tracker *tracker;
	const struct npf_event *event; /* the one whose callback runs */
	bool keep;		       /* it has called npf_stream_keep() */
	u16 unopened;		       /* modules that are yet to get the flow's NPF_EVENT_OPEN */
	void *instances[NPF_MODULES_MAX];
	struct npf_stream streams[NPF_MODULES_MAX][2];
	struct npf_reply reply;

	pthread_t thread;
	bool running;
	int cpu;		       /* that it is pinned to, or -1 */
	struct npf_replayer *replayer; /* with a relay, in place of the queue */
	struct npf_queue queue;
	_Alignas(64) struct npf_strain strain; /* the feeder's */

	_Alignas(64) pthread_mutex_t stats_lock;
	struct npf_counts published;
	u64 queued, most_queued;
};

/* The feeder's statistics, of the packets that reach no worker. They count as the first worker's.
 */
struct npf_passed {
	u64 fates[NPF_FATES], bytes;
	u64 overloaded[NPF_PRIORITIES];
	u64 memory, peak_memory; /* of fragments */
};

struct npf_host_policy {
	struct npf_member hosts;
	u8 width[16];
	u32 policy;
};

/* Of the digest that is being merged. */
struct npf_merging {
	u32 share, shares; /* 0 shares if there is none */
	u64 number, clock; /* at the start of its capture */
	u64 packets;	   /* of that capture so far, in all shares */
};

/* Where the packets of a batch stand among others, which are not fed. */
struct npf_places {
	u64 numbers[NPF_BATCH_MAX], clocks[NPF_BATCH_MAX];
};

struct npf_tracker {
	struct npf_tracker_opts opts;
	struct npf_subscriber subscribers[NPF_MODULES_MAX];
	u32 count;
	/* Masks of the modules that take each of these. */
	u16 data, opens, ends, closes, frames, datagrams, keepers;
	u32 protocols; /* NPF_PROTOCOL_, of all modules */
	bool filters;
	int failure;
	struct npf_worker *workers;
	u32 worker_count;	 /* at least 1 */
	struct npf_relay *relay; /* unless NULL, npf.ko does the feeder's and the shards' work */

	struct npf_delivery delivery; /* for modules yet to come */
	struct npf_shard_config config;
	u32 priority, policy;
	struct npf_host_policy *policies; /* narrowest first */
	size_t policy_count;
	bool sealed;  /* a capture relies on the modules and settings */
	bool has_nic; /* whose rules do too */
	struct npf_hints hints;

	/* The feeder's own. */
	_Alignas(64) bool started;
	u64 number;
	struct npf_moment moment;
	s64 tick_ns; /* when a live reader last had nothing */
	struct npf_reply reply;
	struct npf_timeline timeline;
	struct npf_merging merging;
	struct npf_readahead readahead; /* with workers */
	struct npf_dissector dissector;
	struct npf_defrag defrag;
	struct npf_passed passed;
	struct npf_passed published; /* under the first worker's stats_lock */
	u8 loss;		     /* NPF_DATAGRAM_LOSSY, if this call may drop */
	const struct npf_datagram *run[NPF_BATCH_MAX];
	struct npf_datagram batch[NPF_BATCH_MAX];
};

NPF_INLINE struct npf_worker *npf_worker_of(struct npf_shard *shard)
{
	return NPF_OWNER(shard, struct npf_worker, shard);
}

NPF_INLINE struct npf_taps *npf_taps_of(const struct npf_worker *worker)
{
	return npf_sink_bytes(worker->shard.flow);
}

NPF_INLINE const struct npf_subscriber *npf_subscriber_of(const struct npf_stream *stream)
{
	return &stream->worker->tracker->subscribers[stream->module];
}

/* What becomes of a cutoff that a rule or a callback asks for. */
NPF_INLINE u64 npf_cutoff_granted(const struct npf_stream *stream, u64 cutoff)
{
	u64 own = npf_subscriber_of(stream)->delivery.cutoff;

	return stream->worker->tracker->opts.flags & NPF_TRACKER_FIRM_CUTOFF && own < cutoff
		       ? own
		       : cutoff;
}

/* How much of a stream's data can be wanted, whatever the rules and the callbacks say. */
NPF_INLINE u64 npf_tracker_ceiling(const struct npf_tracker *tracker)
{
	u64 most = 0;

	if (tracker->data && !(tracker->opts.flags & NPF_TRACKER_FIRM_CUTOFF))
		return NPF_UNLIMITED;
	npf_for_each_bit(i, tracker->data) {
		u64 cutoff = tracker->subscribers[i].delivery.cutoff;

		most = cutoff > most ? cutoff : most;
	}
	return most;
}

/* Whether it is too late for modules and settings. */
NPF_INLINE bool npf_tracker_is_fixed(const struct npf_tracker *tracker)
{
	return tracker->started || tracker->sealed || tracker->has_nic;
}

NPF_INLINE u32 npf_protocol_of(const struct npf_datagram *datagram)
{
	u32 protocol = datagram->tuple.protocol;

	return NPF_PROTOCOL_OTHER >> (2 * (protocol == NPF_IP_TCP) + (protocol == NPF_IP_UDP));
}

/* Stop the tracker. The first result stands. */
void npf_tracker_fail(struct npf_tracker *tracker, int result);

/* Add an offload, which the tracker releases when it is freed. -EBUSY after the first packet. */
int npf_tracker_offload(struct npf_tracker *tracker, struct npf_offload *offload);

/* Fix the modules and settings, and make the shards and threads. */
int npf_tracker_start(struct npf_tracker *tracker);

/* The same, with the feeder. */
int npf_tracker_begin(struct npf_tracker *tracker);

/* npf_tracker_feed(), which waits for the workers unless `lossy`. */
int npf_feed(struct npf_tracker *tracker, const struct npf_batch *batch, const s64 *times_ns,
	     bool lossy);

/* npf_feed(), with the numbers and the clock as given. */
int npf_feed_placed(struct npf_tracker *tracker, const struct npf_batch *batch, const s64 *times_ns,
		    const struct npf_places *places);

/* The share of the budget that fragments get. */
u64 npf_fragment_budget(const struct npf_tracker *tracker);

/* The size of each worker's queue. */
size_t npf_queue_budget(const struct npf_tracker *tracker);

/* Make the shard, and with threads the queue and the thread. */
int npf_worker_start(struct npf_worker *worker);
int npf_worker_spawn(struct npf_worker *worker, void *(*run)(void *worker));
void npf_worker_stop(struct npf_worker *worker);

/* Run an enum npf_errand, or with none the timers. */
void npf_worker_attend(struct npf_worker *worker, u32 errand, struct npf_moment moment);

/* Copy the shard's counts to where any thread may read them. */
void npf_worker_publish(struct npf_worker *worker, u64 queued);

/* Why this is no value for the setting, or NULL. */
const char *npf_setting_fault(const struct npf_delivery *delivery, u32 setting, u64 value);

/* False if it is a setting that modules share. */
bool npf_delivery_set(struct npf_delivery *delivery, u32 setting, u64 value);

u32 npf_policy_for(const struct npf_tracker *tracker, const struct npf_tuple *tuple, u32 end);

#endif
