// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * A queue's capture thread, which empties the source while the reader is busy. Both watch the
 * source with EPOLLEXCLUSIVE, the reader first. So the kernel wakes a reader that is waiting, and
 * the thread only if there is none.
 */
#include "libnpf/thread.h"
#include "libnpf/abi.h"
#include "libnpf/live/chunks.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#define CHECK_MS 1000

int npf_rxpool_prepare_thread(struct npf_rxpool *pool, struct npf_diag *diag)
{
	struct epoll_event event = { .events = EPOLLIN, .data.u32 = 1 };

	pool->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (pool->epoll >= 0)
		pool->kick = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (pool->kick < 0 || epoll_ctl(pool->epoll, EPOLL_CTL_ADD, pool->kick, &event))
		return npf_live_fail_errno(diag, "cannot prepare a capture thread");
	return 0;
}

int npf_rxpool_watch(struct npf_rxpool *pool, int fd)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET | EPOLLEXCLUSIVE };

	return epoll_ctl(pool->epoll, EPOLL_CTL_ADD, fd, &event);
}

void npf_rxpool_kick(struct npf_rxpool *pool)
{
	eventfd_write(pool->kick, 1);
}

void npf_rxpool_alert(struct npf_rxpool *pool)
{
	pool->alarm = true;
	npf_rxpool_kick(pool);
}

static void await_work(struct npf_rxpool *pool)
{
	struct epoll_event events[NPF_INTERFACES_MAX + 1];
	bool kicked = false;
	eventfd_t kicks;

	/* A source that has no room signals each packet that it drops. */
	if (pool->starved || pool->finished) {
		kicked = poll(&(struct pollfd){ pool->kick, POLLIN }, 1, CHECK_MS) > 0;
	} else {
		int count = epoll_wait(pool->epoll, events, NPF_COUNT(events), CHECK_MS);

		for (int i = 0; i < count; i++) {
			kicked |= events[i].data.u32;
			if (events[i].events & (EPOLLERR | EPOLLHUP))
				pool->alarm = true;
		}
	}
	if (kicked)
		eventfd_read(pool->kick, &kicks);
}

static void *run(void *context)
{
	struct npf_rxpool *pool = context;
	u64 checked = npf_live_clock_ms();

	while (!pool->quit) {
		u64 now = npf_live_clock_ms();
		bool captured;

		if (now - checked >= CHECK_MS) {
			checked = now;
			pool->alarm = true;
		}
		npf_rxpool_lock(pool);
		captured = npf_rxpool_capture(pool);
		npf_rxpool_unlock(pool);
		if (captured)
			npf_rxq_ring(pool->queue);
		await_work(pool);
	}
	return NULL;
}

int npf_rxpool_start(struct npf_rxpool *pool, struct npf_diag *diag)
{
	int err = npf_thread_start(&pool->thread, run, pool);

	if (err)
		return npf_fail(diag, err, 0, "cannot start a capture thread: %s", strerror(-err));
	pool->running = true;
	pthread_setname_np(pool->thread, "npf-capture");
	return npf_rxq_pin(pool->queue, pool->thread, diag);
}

void npf_rxpool_join(struct npf_rxpool *pool)
{
	if (!pool || !pool->running)
		return;
	pool->quit = true;
	npf_rxpool_kick(pool);
	pthread_join(pool->thread, NULL);
	pool->running = false;
}
