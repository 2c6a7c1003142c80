// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The workers' threads, and their statistics. */
#include "libnpf/abi.h"
#include "libnpf/stream/tracker.h"
#include "libnpf/thread.h"

#include <signal.h>

/* Under overload, look at the queue's level after this many packets. */
#define LOSSY_LOAD 16
#define READAHEAD (64 << 10)

void npf_worker_publish(struct npf_worker *worker, u64 queued)
{
	pthread_mutex_lock(&worker->stats_lock);
	worker->published = worker->shard.counts;
	worker->queued = queued;
	if (queued > worker->most_queued)
		worker->most_queued = queued;
	pthread_mutex_unlock(&worker->stats_lock);
}

void npf_worker_attend(struct npf_worker *worker, u32 errand, struct npf_moment moment)
{
	if (errand == NPF_ERRAND_FINISH)
		npf_shard_finish(&worker->shard, moment.clock, moment.time_ns);
	else
		npf_shard_advance(&worker->shard, moment.clock);
	npf_worker_publish(worker, 0);
}

static void *work(void *context)
{
	struct npf_worker *worker = context;
	bool lossy = worker->tracker->opts.flags & NPF_TRACKER_LOSSY;
	struct npf_load load = { 0 };

	for (;;) {
		npf_queue_next(&worker->queue, &load, lossy ? LOSSY_LOAD : NPF_BATCH_MAX);
		if (load.errand == NPF_ERRAND_STOP)
			return NULL;
		if (!load.count) {
			npf_worker_attend(worker, load.errand, load.moment);
			continue;
		}
		if (lossy)
			npf_shard_press(&worker->shard, load.queued,
					npf_queue_room(&worker->queue));
		for (u32 i = 0; i < load.count; i++)
			npf_shard_expect(&worker->shard, load.datagrams[i]);
		npf_readahead_plan(&worker->shard.readahead, load.next, load.left, READAHEAD);
		npf_shard_run(&worker->shard, load.datagrams, load.count);
		npf_worker_publish(worker, load.queued);
	}
}

int npf_worker_spawn(struct npf_worker *worker, void *(*run)(void *worker))
{
	sigset_t blocked, before;
	int err;

	/* Signals to the process are for the caller's threads. A thread's own faults are not. */
	sigfillset(&blocked);
	sigdelset(&blocked, SIGBUS);
	sigdelset(&blocked, SIGSEGV);
	sigdelset(&blocked, SIGPIPE);
	pthread_sigmask(SIG_BLOCK, &blocked, &before);
	err = -pthread_create(&worker->thread, NULL, run, worker);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	worker->running = !err;
	return err || worker->cpu < 0 ? err : npf_thread_pin(worker->thread, worker->cpu);
}

int npf_worker_start(struct npf_worker *worker)
{
	struct npf_tracker *tracker = worker->tracker;
	int err = npf_shard_init(&worker->shard, &tracker->config);

	for (u32 i = 0; i < 2 * NPF_MODULES_MAX; i++)
		worker->streams[i / 2][i % 2] = (struct npf_stream){ worker, i / 2, i % 2 };
	if (err || !tracker->opts.workers || tracker->relay)
		return err;
	err = npf_queue_init(&worker->queue, npf_queue_budget(tracker));
	return err ? err : npf_worker_spawn(worker, work);
}

void npf_worker_stop(struct npf_worker *worker)
{
	if (worker->running) {
		npf_queue_publish(&worker->queue, worker->tracker->moment, NPF_ERRAND_STOP);
		pthread_join(worker->thread, NULL);
	}
	npf_queue_free(&worker->queue);
	if (worker->shard.pool.budget)
		npf_shard_free(&worker->shard);
	free(worker->reply.data);
}

static void add_fates(struct npf_tracker_stats *stats, const u64 *fates, u64 bytes)
{
	for (u32 i = 0; i < NPF_FATES; i++) {
		*(i == NPF_FATE_DELIVERED ? &stats->delivered : &stats->skipped[i]) += fates[i];
		stats->packets += fates[i];
	}
	stats->bytes += bytes;
}

static void add_stats(struct npf_tracker_stats *stats, struct npf_worker *worker)
{
	const struct npf_counts *counts = &worker->published;
	const struct npf_passed *passed = &worker->tracker->published;

	pthread_mutex_lock(&worker->stats_lock);
	if (worker == worker->tracker->workers) {
		add_fates(stats, passed->fates, passed->bytes);
		for (u32 i = 0; i < NPF_PRIORITIES; i++) {
			stats->offered[i] += passed->overloaded[i];
			stats->overloaded[i] += passed->overloaded[i];
		}
		stats->memory += passed->memory;
		stats->peak_memory += passed->peak_memory;
	}
	add_fates(stats, counts->fates, counts->bytes);
	for (u32 i = 0; i < NPF_PRIORITIES; i++) {
		stats->offered[i] += counts->offered[i];
		stats->overloaded[i] += counts->overloaded[i];
	}
	stats->flows += counts->flows;
	stats->open_flows += counts->flows - counts->closed;
	stats->evicted_flows += counts->evicted;
	stats->stream_bytes += counts->stream_bytes;
	stats->gaps += counts->gaps;
	stats->gap_bytes += counts->gap_bytes;
	stats->conflicts += counts->conflicts;
	stats->memory += counts->memory + worker->queued;
	stats->peak_memory += counts->peak_memory + worker->most_queued;
	pthread_mutex_unlock(&worker->stats_lock);
}

int npf_tracker_get_stats(struct npf_tracker *tracker, uint32_t worker,
			  struct npf_tracker_stats *stats)
{
	struct npf_tracker_stats ours = { 0 };
	bool all = worker == NPF_ALL_WORKERS;

	if (!all && worker >= tracker->worker_count)
		return -ENOENT;
	for (u32 i = 0; i < tracker->worker_count; i++) {
		if (all || i == worker)
			add_stats(&ours, &tracker->workers[i]);
	}
	return npf_abi_write(stats, &ours, sizeof(ours));
}

const char *npf_skip_name(uint32_t reason)
{
	static const char *const names[] = {
		[NPF_SKIP_NOT_IP] = "not IP",	       [NPF_SKIP_MALFORMED] = "malformed",
		[NPF_SKIP_FILTERED] = "filtered out",  [NPF_SKIP_FRAGMENT] = "incomplete fragments",
		[NPF_SKIP_DUPLICATE] = "duplicate",    [NPF_SKIP_SEQUENCE] = "out of sequence",
		[NPF_SKIP_CUTOFF] = "past the cutoff", [NPF_SKIP_OVERLOAD] = "overload",
		[NPF_SKIP_MEMORY] = "out of memory",
	};

	return reason < NPF_COUNT(names) ? names[reason] : NULL;
}
