/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Carries copies of datagrams from the feeder to one worker, in a ring of bytes. Each side takes
 * the lock once a batch, and the records between `tail` and `head` are the worker's without it.
 */
#ifndef NPF_LIBNPF_STREAM_QUEUE_H
#define NPF_LIBNPF_STREAM_QUEUE_H

#include "stream/flow/shard.h"

#include <pthread.h>

/* What a worker does once its queue is empty. */
enum npf_errand {
	NPF_ERRAND_NONE,
	NPF_ERRAND_ADVANCE,
	NPF_ERRAND_FINISH,
	NPF_ERRAND_STOP,
};

/* The feeder's present. */
struct npf_moment {
	u64 clock;
	s64 time_ns;
};

/* Places count bytes from the start, and never wrap. */
struct npf_queue {
	u8 *ring;
	size_t size;

	/* The feeder's own. */
	_Alignas(64) u64 written;
	u64 freed; /* `tail`, as it last saw it */
	size_t at; /* `written`, within the ring */

	_Alignas(64) pthread_mutex_t lock;
	pthread_cond_t work, room;
	u64 head, tail; /* the feeder also reads `tail` without the lock */
	u64 awaited;	/* the feeder sleeps until `tail` is here; or 0 */
	struct npf_moment moment;
	u32 errand;
	u32 rest; /* how the worker sleeps */
};

/* What the worker is to do next. */
struct npf_load {
	const struct npf_datagram *datagrams[NPF_RUN_MAX];
	u32 count;
	u32 errand; /* with no datagrams */
	struct npf_moment moment;
	u64 queued; /* in bytes, with these */
	u64 end;
	const u8 *next; /* the queue goes on here, */
	size_t left;	/* for this many bytes in a row */
};

/* What counts as full. The last quarter is for the top priority, and for SYN, FIN and RST. */
NPF_INLINE size_t npf_queue_room(const struct npf_queue *queue)
{
	return queue->size / 4 * 3;
}

int npf_queue_init(struct npf_queue *queue, size_t size);
void npf_queue_free(struct npf_queue *queue);

/* For the feeder: the room that a datagram takes with `caplen` of its bytes, and perhaps its parts.
 */
size_t npf_queue_need(const struct npf_datagram *datagram, u32 caplen, bool parts);

/* Would that much more leave the queue within `level` bytes? */
bool npf_queue_fits(struct npf_queue *queue, size_t need, size_t level);

/* Copy what npf_queue_fits() has found room for. Returns the copy. */
struct npf_datagram *npf_queue_put(struct npf_queue *queue, const struct npf_datagram *datagram,
				   u32 caplen, bool parts);

/* Show the worker all that was put, and perhaps give it an errand. */
void npf_queue_publish(struct npf_queue *queue, struct npf_moment moment, u32 errand);

/* Wait until at most `level` bytes are queued. With 0, wait for the errand too. */
void npf_queue_wait(struct npf_queue *queue, size_t level);

/* For the worker: report the last load as done, and wait for the next. It starts as zeros. */
void npf_queue_next(struct npf_queue *queue, struct npf_load *load, u32 most);

#endif
