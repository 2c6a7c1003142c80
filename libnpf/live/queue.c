// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* A queue as a reader: it waits for its source, and hands out what the filter keeps. */
#include "libnpf/abi.h"
#include "libnpf/kmod/relay.h"
#include "libnpf/live/pool.h"
#include "libnpf/thread.h"

#include <npf/follow.h>

#include <limits.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* How long a reader that must not wait goes through packets that its filter drops. */
#define NONBLOCK_MS 100

int npf_rxq_pin(const struct npf_rxq *queue, pthread_t thread, struct npf_diag *diag)
{
	const struct npf_live_opts *opts = &queue->live->opts;
	u32 cpu;
	int err;

	if (!opts->cpu_count)
		return 0;
	cpu = opts->cpus[queue->index % opts->cpu_count];
	err = npf_thread_pin(thread, cpu);
	return err ? npf_fail(diag, err, 0, "cannot run on CPU %u: %s", cpu, strerror(-err)) : 0;
}

static int pin_reader(struct npf_rxq *queue)
{
	if (!queue->live->opts.cpu_count ||
	    (queue->pinned && pthread_equal(queue->pinned_thread, pthread_self())))
		return 0;
	queue->pinned = true;
	queue->pinned_thread = pthread_self();
	return npf_rxq_pin(queue, queue->pinned_thread, &queue->fault);
}

void npf_rxq_ring(struct npf_rxq *queue)
{
	eventfd_write(queue->bell, 1);
}

static int fetch(struct npf_rxq *queue)
{
	const struct npf_live *live = queue->live;

	if (!live->started)
		return live->stopped ? 0 : -EAGAIN;
	if (live->relay)
		return npf_relay_turn(live->relay, live->source->next(queue, &queue->fault),
				      &queue->fault);
	return queue->pool ? npf_rxpool_next(queue, &queue->fault)
			   : live->source->next(queue, &queue->fault);
}

/* The number of events, or -1 after a signal. */
static int await_source(struct npf_rxq *queue, int ms)
{
	struct epoll_event events[NPF_INTERFACES_MAX + 1];
	int count = epoll_wait(queue->epoll, events, NPF_COUNT(events), ms);

	queue->rung = false;
	for (int i = 0; i < count && queue->pool; i++) {
		if (events[i].events & (EPOLLERR | EPOLLHUP))
			npf_rxpool_alert(queue->pool);
	}
	return count;
}

/* The milliseconds left of `limit`, which start at the first call. */
static int time_left(u64 *deadline, u32 limit)
{
	u64 now = npf_live_clock_ms();

	if (!*deadline)
		*deadline = now + (limit < INT_MAX ? limit : INT_MAX);
	return now < *deadline ? (int)(*deadline - now) : 0;
}

/* As npf_reader_next(), with the fault in the queue. */
static int produce(struct npf_rxq *queue)
{
	const struct npf_live_opts *opts = &queue->live->opts;
	bool nonblock = opts->flags & NPF_LIVE_NONBLOCK;
	u32 limit = nonblock ? NONBLOCK_MS : opts->wait_ms;
	int later = nonblock ? -EAGAIN : -EINTR;
	u64 deadline = 0;

	for (;;) {
		int ret = fetch(queue), left;
		bool idle = ret == -EAGAIN;

		if (ret > 0 && !queue->live->relay) {
			ret = npf_rxq_sift(queue, &queue->fault);
			if (ret)
				return ret;
		} else if (!idle) {
			return ret;
		}
		left = limit ? time_left(&deadline, limit) : -1;
		if (!left)
			return later;
		if (idle && queue->tick && !queue->tick(queue, queue->tick_context))
			return later;
		if (idle && queue->tick && !nonblock && (left < 0 || left > NPF_RXQ_TICK_MS)) {
			if (await_source(queue, NPF_RXQ_TICK_MS) < 0 && limit)
				return later;
		} else if (idle && await_source(queue, nonblock ? 0 : left) <= 0 && limit) {
			/* Nothing is pending, so the descriptor need not say otherwise. */
			queue->idle = true;
			return later;
		}
	}
}

static int next(struct npf_reader *reader, struct npf_diag *diag)
{
	struct npf_rxq *queue = npf_rxq_of(reader);
	int ret = queue->ended ? queue->err : pin_reader(queue);

	queue->idle = false;
	if (!ret && !queue->ended)
		ret = produce(queue);
	if (!queue->idle && !queue->rung && queue->polled) {
		queue->rung = true;
		npf_rxq_ring(queue);
	}
	if (ret > 0)
		return ret;
	reader->batch.count = 0;
	if (ret == -EAGAIN || ret == -EINTR)
		return ret;
	queue->ended = true;
	queue->err = ret;
	if (ret)
		npf_abi_write(diag, &queue->fault, sizeof(queue->fault));
	return ret;
}

static void describe(const struct npf_reader *reader, u32 index, struct npf_record *record)
{
	record->ticks = ((const struct npf_rxq *)reader)->times_ns[index];
}

static const struct npf_parser live_parser = {
	.format = NPF_FORMAT_PCAP,
	.describe = describe,
	.next = next,
};

struct npf_rxq *npf_rxq_of(struct npf_reader *reader)
{
	return reader->parser == &live_parser ? (struct npf_rxq *)reader : NULL;
}

int npf_rxq_watch(struct npf_rxq *queue, int fd, struct npf_diag *diag)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET | EPOLLEXCLUSIVE };

	if (epoll_ctl(queue->epoll, EPOLL_CTL_ADD, fd, &event) ||
	    (queue->pool && npf_rxpool_watch(queue->pool, fd)))
		return npf_live_fail_errno(diag, "cannot wait for packets");
	return 0;
}

int npf_rxq_open(struct npf_live *live, u32 index, struct npf_diag *diag)
{
	struct npf_follower_opts follow = { .size = sizeof(follow), .flags = live->opts.follow };
	struct npf_rxq *queue = &live->queues[index];

	queue->reader.parser = &live_parser;
	npf_section_start(&queue->reader.section, false);
	queue->live = live;
	queue->index = index;
	queue->fault.size = sizeof(queue->fault);
	pthread_mutex_init(&queue->filter_lock, NULL);
	queue->epoll = epoll_create1(EPOLL_CLOEXEC);
	queue->bell = queue->epoll < 0 ? -1 : eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (queue->bell < 0 || epoll_ctl(queue->epoll, EPOLL_CTL_ADD, queue->bell,
					 &(struct epoll_event){ .events = EPOLLIN | EPOLLET }))
		return npf_live_fail_errno(diag, "cannot make a queue");
	if (!follow.flags || live->opts.flags & NPF_LIVE_CANDIDATES)
		return 0;
	return npf_follower_new(&follow, &queue->follower, diag);
}

void npf_rxq_close(struct npf_rxq *queue)
{
	if (!queue->live)
		return;
	npf_rxpool_free(queue->pool);
	npf_follower_free(queue->follower);
	npf_section_free(&queue->reader.section);
	pthread_mutex_destroy(&queue->filter_lock);
	if (queue->epoll >= 0)
		close(queue->epoll);
	if (queue->bell >= 0)
		close(queue->bell);
}
