// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "libnpf/kmod/relay.h"

#include "libnpf/abi.h"
#include "libnpf/live/live.h"

#include <limits.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

static u64 packets_of(const struct npf_ks_counts *counts)
{
	u64 sum = counts->delivered;

	for (size_t i = 0; i < NPF_COUNT(counts->skipped); i++)
		sum += counts->skipped[i];
	return sum;
}

static void attend(struct npf_replayer *replayer, u32 errand)
{
	if (errand == NPF_ERRAND_FINISH)
		npf_replay_finish(replayer);
	else
		npf_replay(replayer, 0);
}

static void *work(void *context)
{
	struct npf_worker *worker = context;
	struct npf_relay *relay = worker->tracker->relay;
	struct npf_replayer *replayer = worker->replayer;

	for (u32 errands = 0;;) {
		u64 before = packets_of(&replayer->sync.counts);

		if (npf_acquire(&relay->errands) == errands) {
			npf_replay(replayer, NPF_KS_WAIT_MAX_MS);
		} else if (relay->errand == NPF_ERRAND_STOP) {
			return NULL;
		} else {
			errands++;
			attend(replayer, relay->errand);
			pthread_mutex_lock(&relay->lock);
			relay->busy--;
			pthread_cond_broadcast(&relay->done);
			pthread_mutex_unlock(&relay->lock);
		}
		if (packets_of(&replayer->sync.counts) != before ||
		    npf_peek(&worker->tracker->failure))
			eventfd_write(relay->bell, 1);
	}
}

static void give_errand(struct npf_relay *relay, u32 errand)
{
	relay->errand = errand;
	npf_release(&relay->errands, relay->errands + 1);
	ioctl(relay->fd, NPF_KS_WAKE);
}

int npf_relay_attend(struct npf_relay *relay, u32 errand)
{
	struct npf_tracker *tracker = relay->tracker;

	if (!tracker->opts.workers) {
		attend(relay->replayers, errand);
		return npf_peek(&tracker->failure);
	}
	pthread_mutex_lock(&relay->lock);
	relay->busy = tracker->opts.workers;
	give_errand(relay, errand);
	while (relay->busy)
		pthread_cond_wait(&relay->done, &relay->lock);
	pthread_mutex_unlock(&relay->lock);
	return npf_peek(&tracker->failure);
}

/* Unless the caller has chosen, worker i takes the process's CPU i, if there is one for each. */
static void choose_cpus(struct npf_tracker *tracker)
{
	cpu_set_t allowed;

	if (tracker->workers->cpu >= 0 || sched_getaffinity(0, sizeof(allowed), &allowed) ||
	    (u32)CPU_COUNT(&allowed) < tracker->opts.workers || tracker->opts.workers < 2)
		return;
	for (u32 i = 0, cpu = 0; i < tracker->opts.workers; cpu++) {
		if (CPU_ISSET(cpu, &allowed))
			tracker->workers[i++].cpu = (int)cpu;
	}
}

static int start_workers(struct npf_relay *relay)
{
	struct npf_tracker *tracker = relay->tracker;
	int err = npf_tracker_begin(tracker);

	choose_cpus(tracker);
	for (u32 i = 0; i < tracker->worker_count && !err; i++) {
		npf_replayer_start(&relay->replayers[i], i);
		if (tracker->opts.workers)
			err = npf_worker_spawn(&tracker->workers[i], work);
	}
	return err;
}

static int map_rings(struct npf_relay *relay, u32 size)
{
	for (u32 i = 0; i < relay->tracker->worker_count; i++) {
		void *ring = mmap(NULL, size, PROT_READ, MAP_SHARED, relay->fd, (off_t)i * size);

		if (ring == MAP_FAILED)
			return -errno;
		relay->replayers[i] =
			(struct npf_replayer){ &relay->tracker->workers[i], relay->fd, ring, size };
	}
	return 0;
}

int npf_relay_open(struct npf_live *live, struct npf_tracker *tracker, int fd, u32 ring_size,
		   struct npf_diag *diag)
{
	struct npf_relay *relay =
		calloc(1, sizeof(*relay) + tracker->worker_count * sizeof(*relay->replayers));
	int err;

	if (!relay) {
		close(fd);
		return npf_no_memory(diag);
	}
	relay->tracker = tracker;
	relay->fd = fd;
	pthread_mutex_init(&relay->lock, NULL);
	pthread_cond_init(&relay->done, NULL);
	tracker->relay = relay;
	relay->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	err = relay->bell < 0 ? -errno : map_rings(relay, ring_size);
	if (!err)
		err = start_workers(relay);
	if (err)
		npf_fail(diag, err, 0, "cannot read the module's streams: %s", strerror(-err));
	else
		err = npf_rxq_watch(live->queues, tracker->opts.workers ? relay->bell : fd, diag);
	if (err) {
		npf_relay_free(relay);
		return err;
	}
	relay->live = live;
	live->relay = relay;
	return 0;
}

int npf_relay_start(struct npf_relay *relay, struct npf_diag *diag)
{
	return ioctl(relay->fd, NPF_KS_START) && !relay->live->stopped
		       ? npf_live_fail_errno(diag, "cannot start the module's reassembly")
		       : 0;
}

void npf_relay_stop(struct npf_relay *relay)
{
	ioctl(relay->fd, NPF_KS_STOP);
}

void npf_relay_detach(struct npf_relay *relay)
{
	npf_relay_stop(relay);
	for (u32 i = 0; i < NPF_MODULES_MAX; i++)
		npf_mirror_free(relay->mirrors[i]);
	relay->live->relay = NULL;
	relay->live = NULL;
}

void npf_relay_free(struct npf_relay *relay)
{
	struct npf_tracker *tracker = relay->tracker;

	if (relay->live)
		npf_relay_detach(relay);
	give_errand(relay, NPF_ERRAND_STOP);
	for (u32 i = 0; i < tracker->worker_count; i++) {
		struct npf_worker *worker = &tracker->workers[i];
		struct npf_replayer *replayer = &relay->replayers[i];

		if (worker->running)
			pthread_join(worker->thread, NULL);
		worker->running = false;
		if (worker->replayer)
			worker->shard.config.sink = replayer->sink;
		if (replayer->ring)
			munmap((void *)replayer->ring, replayer->size);
	}
	if (relay->bell >= 0)
		close(relay->bell);
	close(relay->fd);
	pthread_cond_destroy(&relay->done);
	pthread_mutex_destroy(&relay->lock);
	tracker->relay = NULL;
	free(relay);
}

static struct npf_tracker_stats stats_of(const struct npf_relay *relay)
{
	struct npf_tracker_stats stats = { .size = sizeof(stats) };

	npf_tracker_get_stats(relay->tracker, NPF_ALL_WORKERS, &stats);
	return stats;
}

void npf_relay_count(struct npf_relay *relay, struct npf_live_stats *stats)
{
	struct npf_tracker_stats counted = stats_of(relay);
	const u64 *skipped = counted.skipped;
	u64 filtered = skipped[NPF_SKIP_FILTERED] + skipped[NPF_SKIP_NOT_IP];
	u64 dropped = skipped[NPF_SKIP_OVERLOAD] + skipped[NPF_SKIP_MEMORY];

	stats->kernel_filtered += filtered;
	stats->cut_off += skipped[NPF_SKIP_CUTOFF];
	stats->dropped[NPF_DROP_RING] += dropped;
	stats->delivered += counted.packets - filtered - skipped[NPF_SKIP_CUTOFF] - dropped;
	stats->delivered_bytes += counted.stream_bytes;
	stats->pool_size += (u64)relay->tracker->worker_count * relay->replayers->size;
}

int npf_relay_turn(struct npf_relay *relay, int source, struct npf_diag *diag)
{
	struct npf_tracker *tracker = relay->tracker;
	bool ended = source != -EAGAIN;
	u64 fresh;
	int err;

	if (!relay->reading)
		return npf_fail(diag, -EINVAL, 0, "only the capture's tracker can read its queue");
	if (ended)
		npf_relay_stop(relay);
	do {
		err = ended || !tracker->opts.workers ? npf_relay_attend(relay, NPF_ERRAND_ADVANCE)
						      : npf_peek(&tracker->failure);
		fresh = stats_of(relay).packets - relay->reported;
	} while (!err && !fresh && !tracker->opts.workers && npf_replay_lags(relay->replayers));
	if (err)
		return npf_fail(diag, -ECANCELED, 0, "the streams were stopped");
	fresh = fresh < INT_MAX ? fresh : INT_MAX;
	relay->reported += fresh;
	return fresh ? (int)fresh : source;
}

int npf_relay_read(struct npf_relay *relay, struct npf_reader *reader, struct npf_diag *diag)
{
	const struct npf_batch *batch;
	int result;

	if (!relay->live || reader != npf_live_reader(relay->live, 0))
		return npf_fail(diag, -EBUSY, 0, "the tracker takes packets only from its capture");
	relay->reading = true;
	result = npf_reader_next(reader, &batch, diag);
	relay->reading = false;
	return result;
}
