// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The feeder: from batches to the workers. */
#include "libnpf/kmod/relay.h"
#include "libnpf/stream/tracker.h"

static void publish(struct npf_tracker *tracker, u32 errand)
{
	for (u32 i = 0; i < tracker->opts.workers; i++)
		npf_queue_publish(&tracker->workers[i].queue, tracker->moment, errand);
}

static void enqueue(struct npf_tracker *tracker, const struct npf_datagram *d)
{
	bool in_flow = d->fate == NPF_FATE_DELIVERED, parts = tracker->config.sink.packet;
	struct npf_worker *worker =
		&tracker->workers[in_flow ? npf_shard_of(&d->tuple, tracker->worker_count) : 0];
	/* A lone byte is read even so, to tell a keep-alive. */
	bool read = in_flow && (tracker->data || tracker->filters || d->end - d->payload == 1);
	u32 caplen = parts || read ? d->frame.caplen : 0;
	struct npf_queue *queue = &worker->queue;
	size_t need = npf_queue_need(d, caplen, parts);

	if (d->flags & NPF_DATAGRAM_LOSSY) {
		npf_offer(worker, d, caplen, parts);
	} else if (unlikely(need > queue->size / 4)) {
		/* Too large to copy: lend it, and wait until the worker is done with it. */
		publish(tracker, NPF_ERRAND_NONE);
		npf_queue_wait(queue, queue->size / 2);
		*npf_queue_put(queue, d, 0, false) = *d;
		publish(tracker, NPF_ERRAND_NONE);
		npf_queue_wait(queue, 0);
	} else {
		if (unlikely(!npf_queue_fits(queue, need, queue->size))) {
			publish(tracker, NPF_ERRAND_NONE);
			npf_queue_wait(queue, queue->size / 2);
		}
		npf_queue_put(queue, d, caplen, parts);
	}
}

static void dispatch(struct npf_tracker *tracker, const struct npf_datagram *const *datagrams,
		     u32 count)
{
	if (!tracker->opts.workers)
		npf_shard_run(&tracker->workers->shard, datagrams, count);
	for (u32 i = 0; tracker->opts.workers && i < count; i++) {
		npf_readahead_step(&tracker->readahead);
		enqueue(tracker, datagrams[i]);
	}
}

/* A protocol that no module takes needs no flows. */
NPF_INLINE void narrow(const struct npf_tracker *tracker, struct npf_datagram *d)
{
	u32 idle = (d->fate == NPF_FATE_DELIVERED) & !(tracker->protocols & npf_protocol_of(d));

	d->fate -= idle * (NPF_FATE_DELIVERED - NPF_FATE_FILTERED);
}

static void take_joined(struct npf_defrag *defrag, struct npf_datagram *datagram)
{
	struct npf_tracker *tracker = NPF_OWNER(defrag, struct npf_tracker, defrag);
	const struct npf_merging *merging = &tracker->merging;
	const struct npf_datagram *run = datagram;

	/* Every share of a digest has all fragments. */
	if (merging->shares && datagram->fate == NPF_FATE_DELIVERED &&
	    npf_shard_of(&datagram->tuple, merging->shares) != merging->share)
		return;
	datagram->flags = (datagram->flags & ~NPF_DATAGRAM_LOSSY) | tracker->loss;
	narrow(tracker, datagram);
	dispatch(tracker, &run, 1);
}

static u32 fragment_policy(struct npf_defrag *defrag, const struct npf_datagram *datagram)
{
	return npf_policy_for(NPF_OWNER(defrag, struct npf_tracker, defrag), &datagram->tuple,
			      !datagram->side);
}

int npf_tracker_begin(struct npf_tracker *tracker)
{
	struct npf_dissector *dissector = &tracker->dissector;
	struct npf_defrag *defrag = &tracker->defrag;
	int err;

	tracker->started = true;
	npf_dissector_init(dissector);
	dissector->no_vlans = tracker->opts.flags & NPF_TRACKER_IGNORE_VLAN;
	dissector->no_tunnel_ids = tracker->opts.flags & NPF_TRACKER_IGNORE_TUNNEL_ID;
	dissector->no_tunnels = tracker->opts.flags & NPF_TRACKER_NO_TUNNELS;
	*defrag = (struct npf_defrag){
		.dissector = dissector,
		.budget.limit = npf_fragment_budget(tracker),
		.keep_frames = tracker->frames | tracker->keepers,
		.emit = take_joined,
		.stack = fragment_policy,
	};
	for (u32 i = 0; i < NPF_BATCH_MAX; i++)
		tracker->run[i] = &tracker->batch[i];
	err = npf_defrag_init(defrag);
	return err ? err : npf_tracker_start(tracker);
}

static int begin(struct npf_tracker *tracker, bool lossy)
{
	if (unlikely(!tracker->started))
		npf_tracker_fail(tracker, npf_tracker_begin(tracker));
	tracker->loss = lossy && tracker->opts.workers && tracker->opts.flags & NPF_TRACKER_LOSSY
				? NPF_DATAGRAM_LOSSY
				: 0;
	return npf_peek(&tracker->failure);
}

static int conclude(struct npf_tracker *tracker, s64 time_ns, u32 errand)
{
	struct npf_passed *passed = &tracker->passed;

	passed->memory = tracker->defrag.budget.used;
	if (passed->memory > passed->peak_memory)
		passed->peak_memory = passed->memory;
	pthread_mutex_lock(&tracker->workers->stats_lock);
	tracker->published = *passed;
	pthread_mutex_unlock(&tracker->workers->stats_lock);
	tracker->moment = (struct npf_moment){ tracker->timeline.now, time_ns };
	publish(tracker, errand);
	if (!tracker->opts.workers && errand)
		npf_worker_attend(tracker->workers, errand, tracker->moment);
	else if (!tracker->opts.workers)
		npf_worker_publish(tracker->workers, 0);
	for (u32 i = 0; errand && !tracker->loss && i < tracker->opts.workers; i++)
		npf_queue_wait(&tracker->workers[i].queue, 0);
	return npf_peek(&tracker->failure);
}

NPF_INLINE int feed(struct npf_tracker *tracker, const struct npf_batch *batch, const s64 *times_ns,
		    bool lossy, const struct npf_places *places)
{
	int err = batch->count > NPF_BATCH_MAX ? -EINVAL : begin(tracker, lossy);
	bool strays = tracker->frames;
	u32 pending = 0;

	if (err || !batch->count)
		return err;
	for (u32 i = 0; i < batch->count; i++) {
		struct npf_datagram *d = &tracker->batch[pending];
		struct npf_fragment fragment;

		d->first_number = tracker->number =
			places ? places->numbers[i] : tracker->number + 1;
		d->frame =
			(struct npf_captured){ batch->data[i], batch->caplen[i], batch->len[i],
					       times_ns[i],    tracker->number,	 batch->linktype };
		if (places)
			d->clock = tracker->timeline.now = places->clocks[i];
		else
			d->clock = npf_timeline_step(&tracker->timeline, times_ns[i]);
		d->wire_bytes = batch->len[i];
		d->frames = 1;
		d->flags = tracker->loss;
		npf_dissect(&tracker->dissector, d, &fragment);
		narrow(tracker, d);
		if (!tracker->opts.workers)
			npf_shard_expect(&tracker->workers->shard, d);
		if (likely(d->fate != NPF_FATE_FRAGMENT && d->clock < tracker->defrag.deadline)) {
			/* With no branch, a packet that no module can want is only counted. */
			bool wanted = (d->fate == NPF_FATE_DELIVERED) | strays;

			pending += wanted;
			tracker->passed.fates[d->fate] += !wanted;
			tracker->passed.bytes += d->wire_bytes & ((u64)wanted - 1);
			continue;
		}
		dispatch(tracker, tracker->run, pending);
		npf_defrag_expire(&tracker->defrag, d->clock, d->clock);
		if (d->fate == NPF_FATE_FRAGMENT)
			npf_defrag_add(&tracker->defrag, d, &fragment);
		else
			dispatch(tracker, &tracker->run[pending], 1);
		pending = 0;
	}
	dispatch(tracker, tracker->run, pending);
	return conclude(tracker, times_ns[batch->count - 1], NPF_ERRAND_NONE);
}

int npf_feed(struct npf_tracker *tracker, const struct npf_batch *batch, const s64 *times_ns,
	     bool lossy)
{
	return feed(tracker, batch, times_ns, lossy, NULL);
}

int npf_feed_placed(struct npf_tracker *tracker, const struct npf_batch *batch, const s64 *times_ns,
		    const struct npf_places *places)
{
	return feed(tracker, batch, times_ns, false, places);
}

int npf_tracker_feed(struct npf_tracker *tracker, const struct npf_batch *batch,
		     const int64_t *times_ns)
{
	if (tracker->relay)
		return -EBUSY;
	return times_ns ? npf_feed(tracker, batch, times_ns, true) : -EINVAL;
}

int npf_tracker_advance(struct npf_tracker *tracker, int64_t time_ns)
{
	int err = begin(tracker, true);
	u64 now;

	if (err)
		return err;
	if (tracker->relay)
		return npf_relay_attend(tracker->relay, NPF_ERRAND_ADVANCE);
	now = npf_timeline_step(&tracker->timeline, time_ns);
	npf_defrag_expire(&tracker->defrag, now, now);
	return conclude(tracker, time_ns, NPF_ERRAND_ADVANCE);
}

int npf_tracker_finish(struct npf_tracker *tracker)
{
	int err = begin(tracker, false);

	if (tracker->relay)
		return npf_relay_attend(tracker->relay, NPF_ERRAND_FINISH);
	/* Even after a failure, no callback runs once this has returned. */
	for (u32 i = 0; err && i < tracker->opts.workers; i++) {
		if (tracker->workers[i].running)
			npf_queue_wait(&tracker->workers[i].queue, 0);
	}
	if (err)
		return err;
	npf_defrag_expire(&tracker->defrag, UINT64_MAX, tracker->timeline.now);
	return conclude(tracker, tracker->moment.time_ns, NPF_ERRAND_FINISH);
}
