// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "libnpf/stream/queue.h"

#include "libnpf/clock.h"

/*
 * A worker that has run dry dozes for this long, and is woken only for a good deal of work. That
 * spares the feeder a system call for each batch.
 */
#define DOZE_NS 1000000
#define WORTH_WAKING (256 << 10)
#define LINE 64

enum {
	AWAKE,
	DOZING,
	ASLEEP,
};

/* Its bytes follow, and then its parts. */
struct record {
	size_t size; /* 0 sends the worker to the start of the ring */
	struct npf_datagram datagram;
};

int npf_queue_init(struct npf_queue *queue, size_t size)
{
	pthread_condattr_t monotonic;

	queue->size = size / LINE * LINE;
	queue->ring = npf_alloc_table(queue->size);
	if (!queue->ring)
		return -ENOMEM;
	pthread_mutex_init(&queue->lock, NULL);
	pthread_condattr_init(&monotonic);
	pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
	pthread_cond_init(&queue->work, &monotonic);
	pthread_cond_init(&queue->room, NULL);
	pthread_condattr_destroy(&monotonic);
	return 0;
}

void npf_queue_free(struct npf_queue *queue)
{
	if (!queue->ring)
		return;
	pthread_mutex_destroy(&queue->lock);
	pthread_cond_destroy(&queue->work);
	pthread_cond_destroy(&queue->room);
	npf_free(queue->ring);
}

static size_t round_up(size_t size, size_t unit)
{
	return (size + unit - 1) / unit * unit;
}

size_t npf_queue_need(const struct npf_datagram *datagram, u32 caplen, bool parts)
{
	size_t need = sizeof(struct record) + round_up(caplen, 8);

	for (struct npf_copy *part = parts ? datagram->parts : NULL; part; part = part->next)
		need += npf_copy_size(&part->frame);
	return round_up(need, LINE);
}

bool npf_queue_fits(struct npf_queue *queue, size_t need, size_t level)
{
	size_t left = queue->size - queue->at;
	u64 end = queue->written + need + (need > left ? left : 0);

	if (end - queue->freed > level)
		queue->freed = npf_acquire(&queue->tail);
	return end - queue->freed <= level;
}

struct npf_datagram *npf_queue_put(struct npf_queue *queue, const struct npf_datagram *datagram,
				   u32 caplen, bool parts)
{
	size_t need = npf_queue_need(datagram, caplen, parts);
	struct record *record = (struct record *)(queue->ring + queue->at);
	struct npf_copy **link;
	u8 *bytes;

	if (need > queue->size - queue->at) {
		record->size = 0;
		queue->written += queue->size - queue->at;
		queue->at = 0;
		record = (struct record *)queue->ring;
	}
	queue->written += need;
	queue->at = queue->at + need < queue->size ? queue->at + need : 0;

	bytes = (u8 *)(record + 1);
	record->size = need;
	record->datagram = *datagram;
	record->datagram.frame.data = bytes;
	record->datagram.frame.caplen = caplen;
	if (caplen)
		memcpy(bytes, datagram->frame.data, caplen);
	bytes += round_up(caplen, 8);
	link = &record->datagram.parts;
	*link = NULL;
	for (struct npf_copy *part = parts ? datagram->parts : NULL; part; part = part->next) {
		*link = (struct npf_copy *)bytes;
		npf_copy_fill(*link, &part->frame);
		link = &(*link)->next;
		bytes += npf_copy_size(&part->frame);
	}
	return &record->datagram;
}

static void wake(struct npf_queue *queue)
{
	if (queue->rest != AWAKE)
		pthread_cond_signal(&queue->work);
	queue->rest = AWAKE;
}

void npf_queue_publish(struct npf_queue *queue, struct npf_moment moment, u32 errand)
{
	u64 queued;

	pthread_mutex_lock(&queue->lock);
	queue->head = queue->written;
	queue->moment = moment;
	if (errand)
		queue->errand = errand;
	queued = queue->head - queue->tail;
	if (errand || queue->rest == ASLEEP || queued >= WORTH_WAKING || queued >= queue->size / 8)
		wake(queue);
	pthread_mutex_unlock(&queue->lock);
}

void npf_queue_wait(struct npf_queue *queue, size_t level)
{
	pthread_mutex_lock(&queue->lock);
	wake(queue);
	while (queue->head - queue->tail > level || (!level && queue->errand)) {
		queue->awaited = queue->head - level;
		pthread_cond_wait(&queue->room, &queue->lock);
	}
	queue->awaited = 0;
	pthread_mutex_unlock(&queue->lock);
}

static void doze(struct npf_queue *queue)
{
	struct timespec until = npf_timespec_of(npf_now_ns(CLOCK_MONOTONIC) + DOZE_NS);

	queue->rest = DOZING;
	pthread_cond_timedwait(&queue->work, &queue->lock, &until);
}

static bool idle(const struct npf_queue *queue)
{
	return queue->head == queue->tail && !queue->errand;
}

static void gather(const struct npf_queue *queue, struct npf_load *load, u32 most)
{
	u64 head = load->end + load->queued;
	size_t at = load->end % queue->size;

	for (load->count = 0; load->count < most && load->end < head;) {
		const struct record *record = (const struct record *)(queue->ring + at);
		size_t size = record->size ? record->size : queue->size - at;

		if (record->size)
			load->datagrams[load->count++] = &record->datagram;
		load->end += size;
		at = at + size < queue->size ? at + size : 0;
	}
	load->next = queue->ring + at;
	load->left = head - load->end < queue->size - at ? head - load->end : queue->size - at;
}

void npf_queue_next(struct npf_queue *queue, struct npf_load *load, u32 most)
{
	pthread_mutex_lock(&queue->lock);
	npf_release(&queue->tail, load->end);
	if (load->errand && load->errand == queue->errand)
		queue->errand = NPF_ERRAND_NONE;
	if (load->errand || (queue->awaited && queue->tail >= queue->awaited))
		pthread_cond_signal(&queue->room);
	if (idle(queue))
		doze(queue);
	/* A worker with no packets still runs its timers. */
	while (idle(queue) && queue->moment.clock == load->moment.clock && !load->count) {
		queue->rest = ASLEEP;
		pthread_cond_wait(&queue->work, &queue->lock);
	}
	queue->rest = AWAKE;
	load->queued = queue->head - queue->tail;
	load->errand = load->queued && queue->errand != NPF_ERRAND_STOP ? 0 : queue->errand;
	load->moment = queue->moment;
	pthread_mutex_unlock(&queue->lock);
	gather(queue, load, most);
}
