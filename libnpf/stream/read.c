// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Feeds a tracker from a reader: a file's, or a live capture's. */
#include "libnpf/abi.h"
#include "libnpf/clock.h"
#include "libnpf/kmod/relay.h"
#include "libnpf/live/live.h"
#include "libnpf/stream/tracker.h"

/* These two return what the reader does, and leave a failure to feed in `err`. */
static int read_file(struct npf_tracker *tracker, struct npf_reader *reader, int *err,
		     struct npf_diag *diag)
{
	/* When most bytes are read, fetching them all beats the reader's hunt for headers. */
	bool thorough = tracker->data;
	s64 times_ns[NPF_BATCH_MAX] = { 0 };
	const struct npf_batch *batch;
	int count;

	reader->thorough = thorough;
	count = npf_reader_next(reader, &batch, diag);
	reader->thorough = false;
	if (count <= 0)
		return count;
	npf_reader_times(reader, times_ns);
	if (!reader->packets_before)
		npf_timeline_restart(&tracker->timeline, times_ns[0]);
	if (thorough && reader->input.mapping)
		npf_readahead_plan(tracker->opts.workers ? &tracker->readahead
							 : &tracker->workers->shard.readahead,
				   reader->input.pos, npf_input_left(&reader->input),
				   NPF_READAHEAD);
	*err = npf_feed(tracker, batch, times_ns, false);
	return count;
}

/*
 * The queue has been empty since the last tick. So what came before that has been read, but for
 * what may wait for a block of the kernel's to be flushed, and then a chunk.
 */
static bool pass_time(struct npf_rxq *queue, void *context)
{
	s64 lag = (2LL * queue->live->opts.flush_ms + NPF_RXQ_TICK_MS) * NPF_MILLISECOND, now_ns;
	struct npf_tracker *tracker = context;
	s64 last_ns = tracker->tick_ns;

	now_ns = (s64)npf_now_ns(CLOCK_REALTIME);
	if ((u64)(now_ns - last_ns) >= NPF_RXQ_TICK_MS * NPF_MILLISECOND / 2) {
		tracker->tick_ns = now_ns;
		if (tracker->number && last_ns - lag > tracker->moment.time_ns)
			npf_tracker_advance(tracker, last_ns - lag);
	}
	return !npf_peek(&tracker->failure);
}

static int read_live(struct npf_tracker *tracker, struct npf_rxq *queue, int *err,
		     struct npf_diag *diag)
{
	const struct npf_batch *batch;
	int count;

	queue->tick = pass_time;
	queue->tick_context = tracker;
	count = npf_reader_next(&queue->reader, &batch, diag);
	queue->tick = NULL;
	*err = count > 0 ? npf_feed(tracker, batch, (const s64 *)queue->times_ns, true)
			 : npf_peek(&tracker->failure);
	return count;
}

int npf_tracker_read(struct npf_tracker *tracker, struct npf_reader *reader, struct npf_diag *diag)
{
	struct npf_rxq *queue = npf_rxq_of(reader);
	int err = npf_peek(&tracker->failure), count = 0;

	if (!err && tracker->relay) {
		count = npf_relay_read(tracker->relay, reader, diag);
		err = npf_peek(&tracker->failure);
	} else if (!err) {
		count = queue ? read_live(tracker, queue, &err, diag)
			      : read_file(tracker, reader, &err, diag);
	}
	if (!err)
		return count;
	/* A positive result would pass for a number of packets. */
	err = err < 0 ? err : -ECANCELED;
	return npf_fail(diag, err, 0, "the streams were stopped: %s", strerror(-err));
}
