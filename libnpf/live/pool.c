// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "libnpf/abi.h"
#include "libnpf/live/chunks.h"

#include <sys/mman.h>
#include <unistd.h>

static struct npf_rxpool *member(const struct npf_rxpool *pool, u32 index)
{
	return pool->queue->live->queues[index].pool;
}

static size_t memory_size(const struct npf_rxpool *pool)
{
	return (size_t)pool->chunk_count * pool->chunk_size;
}

static void join_group(struct npf_rxpool *pool)
{
	const struct npf_live_opts *opts = &pool->queue->live->opts;
	u32 index = pool->queue->index;

	pool->group_first = index - index % opts->buddies;
	pool->group_end = pool->group_first + opts->buddies;
	if (pool->group_end > opts->queues)
		pool->group_end = opts->queues;
	pool->group_lock = &member(pool, pool->group_first)->first_lock;
}

int npf_rxpool_open(struct npf_rxq *queue, u32 chunks, u32 chunk_size, struct npf_diag *diag)
{
	struct npf_rxpool *pool = calloc(1, sizeof(*pool) + chunks * sizeof(pool->table[0]));
	void *memory;

	if (!pool)
		return npf_no_memory(diag);
	queue->pool = pool;
	pool->queue = queue;
	pool->chunk_count = chunks;
	pool->chunk_size = pool->chunk_cost = chunk_size & ~3u;
	pool->line_end = &pool->line;
	pool->epoll = pool->kick = -1;
	pool->fault.size = sizeof(pool->fault);
	pthread_mutex_init(&pool->capture_lock, NULL);
	pthread_mutex_init(&pool->first_lock, NULL);
	join_group(pool);

	memory = mmap(NULL, memory_size(pool), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
		      -1, 0);
	if (memory == MAP_FAILED)
		return npf_fail(diag, -ENOMEM, 0, "there is no memory for a pool of %zu bytes",
				memory_size(pool));
	pool->memory = memory;
	for (u32 i = chunks; i--;) {
		pool->table[i] = (struct npf_rxchunk){
			.next = pool->free,
			.owner = pool,
			.bytes = pool->memory + (size_t)i * pool->chunk_size,
		};
		pool->free = &pool->table[i];
	}
	return npf_rxpool_prepare_thread(pool, diag);
}

void npf_rxpool_set_frame_size(struct npf_rxpool *pool, u32 size)
{
	pool->chunk_cost = pool->chunk_size / NPF_LENT_SIZE * size;
}

void npf_rxpool_free(struct npf_rxpool *pool)
{
	if (!pool)
		return;
	if (pool->memory)
		munmap(pool->memory, memory_size(pool));
	if (pool->epoll >= 0)
		close(pool->epoll);
	if (pool->kick >= 0)
		close(pool->kick);
	pthread_mutex_destroy(&pool->capture_lock);
	pthread_mutex_destroy(&pool->first_lock);
	free(pool);
}

void npf_rxpool_lock(struct npf_rxpool *pool)
{
	pthread_mutex_lock(&pool->capture_lock);
}

void npf_rxpool_unlock(struct npf_rxpool *pool)
{
	pthread_mutex_unlock(&pool->capture_lock);
}

static struct npf_rxpool *choose_taker(struct npf_rxpool *pool)
{
	u32 threshold = pool->queue->live->opts.threshold;
	struct npf_rxpool *best = pool;

	if ((u64)pool->used * 100 <= (u64)pool->chunk_count * threshold)
		return pool;
	for (u32 i = pool->group_first; i < pool->group_end; i++) {
		if (member(pool, i)->backlog < best->backlog)
			best = member(pool, i);
	}
	return best;
}

/* Put the attached chunk in line, here or if `may_offload` at a buddy. Needs `capture_lock`. */
static void seal(struct npf_rxpool *pool, bool may_offload)
{
	struct npf_rxchunk *chunk = pool->attached;
	struct npf_rxpool *taker;

	if (!chunk)
		return;
	pool->attached = NULL;
	chunk->next = NULL;
	pthread_mutex_lock(pool->group_lock);
	taker = may_offload ? choose_taker(pool) : pool;
	*taker->line_end = chunk;
	taker->line_end = &chunk->next;
	taker->backlog++;
	taker->unread += chunk->count;
	pool->chunks++;
	pool->offloaded += taker != pool;
	pthread_mutex_unlock(pool->group_lock);
	if (taker != pool)
		npf_rxq_ring(taker->queue);
}

static struct npf_rxchunk *attach(struct npf_rxpool *pool)
{
	struct npf_rxchunk *chunk;

	seal(pool, true);
	pthread_mutex_lock(pool->group_lock);
	chunk = pool->free;
	if (chunk) {
		pool->free = chunk->next;
		chunk->used = chunk->count = 0;
		if (++pool->used > pool->peak)
			pool->peak = pool->used;
	} else {
		pool->starved = true;
	}
	pthread_mutex_unlock(pool->group_lock);
	return pool->attached = chunk;
}

static inline u8 *append(struct npf_rxpool *pool, struct npf_rxentry entry, u32 size)
{
	struct npf_rxchunk *chunk = pool->attached;
	u8 *at;

	size = (u32)sizeof(entry) + npf_pad4(size);
	if (unlikely(!chunk || size > pool->chunk_size - chunk->used)) {
		chunk = attach(pool);
		if (!chunk)
			return NULL;
	}
	at = chunk->bytes + chunk->used;
	chunk->used += size;
	chunk->count++;
	pool->captured++;
	return mempcpy(at, &entry, sizeof(entry));
}

u8 *npf_rxpool_put(struct npf_rxpool *pool, struct npf_rxentry entry)
{
	return append(pool, entry, entry.caplen);
}

bool npf_rxpool_lend(struct npf_rxpool *pool, struct npf_rxentry entry, const u8 *frame)
{
	u8 *at = append(pool, entry, sizeof(frame));

	if (at)
		memcpy(at, &frame, sizeof(frame));
	return at;
}

static void finish(struct npf_rxpool *pool, int err)
{
	seal(pool, true);
	pthread_mutex_lock(pool->group_lock);
	pool->err = err;
	pool->finished = true;
	pthread_mutex_unlock(pool->group_lock);
	for (u32 i = pool->group_first; i < pool->group_end; i++)
		npf_rxq_ring(member(pool, i)->queue);
}

bool npf_rxpool_capture(struct npf_rxpool *pool)
{
	u64 before = pool->captured;
	int ret;

	if (pool->finished)
		return false;
	ret = pool->queue->live->source->capture(pool->queue, atomic_exchange(&pool->alarm, false),
						 &pool->fault);
	if (ret < 0 || ret == NPF_CAPTURE_ENDED)
		finish(pool, ret < 0 ? ret : 0);
	return pool->captured != before;
}

static const u8 *lent_frame(const void *after_entry)
{
	const u8 *frame;

	memcpy(&frame, after_entry, sizeof(frame));
	return frame;
}

static void return_frames(const struct npf_rxchunk *chunk)
{
	struct npf_rxq *queue = chunk->owner->queue;
	const u8 *frames[NPF_BATCH_MAX];
	u32 count = 0;

	npf_rxpool_lock(chunk->owner);
	for (u32 i = 0; i < chunk->count; i++) {
		frames[count++] =
			lent_frame(chunk->bytes + i * NPF_LENT_SIZE + sizeof(struct npf_rxentry));
		if (count == NPF_BATCH_MAX || i + 1 == chunk->count) {
			queue->live->source->recycle(queue, frames, count);
			count = 0;
		}
	}
	npf_rxpool_unlock(chunk->owner);
}

/* The last chunk to be freed is the next to be filled, since it is still in the cache. */
static void recycle(struct npf_rxpool *pool)
{
	struct npf_rxchunk *chunk = pool->reading;
	struct npf_rxpool *owner = chunk->owner;
	bool starved;

	if (pool->queue->live->source->recycle)
		return_frames(chunk);
	pool->reading = NULL;
	pthread_mutex_lock(pool->group_lock);
	pool->backlog--;
	chunk->next = owner->free;
	owner->free = chunk;
	owner->used--;
	starved = atomic_exchange(&owner->starved, false);
	pthread_mutex_unlock(pool->group_lock);
	if (starved)
		npf_rxpool_kick(owner);
}

/* 1 with a chunk to read, -EAGAIN, or 0 once no buddy can bring one either. */
static int take(struct npf_rxpool *pool)
{
	int ret = 0;

	pthread_mutex_lock(pool->group_lock);
	pool->reading = pool->line;
	pool->offset = 0;
	if (pool->line) {
		pool->line = pool->line->next;
		if (!pool->line)
			pool->line_end = &pool->line;
		ret = 1;
	}
	for (u32 i = pool->group_first; i < pool->group_end && !ret; i++)
		ret = member(pool, i)->finished ? 0 : -EAGAIN;
	pthread_mutex_unlock(pool->group_lock);
	return ret;
}

/* A reader that has caught up captures for itself, and takes the chunk however full it is. */
static int take_or_capture(struct npf_rxpool *pool)
{
	int ret = take(pool);

	if (ret != -EAGAIN)
		return ret;
	npf_rxpool_lock(pool);
	pool->queue->sipping = true;
	npf_rxpool_capture(pool);
	pool->queue->sipping = false;
	seal(pool, false);
	npf_rxpool_unlock(pool);
	return take(pool);
}

/* Entries lie between packets that the caller may change, so a chunk is checked as it is read. */
static int read_batch(struct npf_rxpool *pool, struct npf_diag *diag)
{
	const struct npf_rxchunk *chunk = pool->reading;
	struct npf_rxq *queue = pool->queue;
	struct npf_reader *reader = &queue->reader;
	bool lent = queue->live->source->recycle;
	u32 count = 0, at = pool->offset;

	for (; at < chunk->used && count < NPF_BATCH_MAX; count++) {
		struct npf_rxentry entry;
		const u8 *data = chunk->bytes + at + sizeof(entry);

		if (chunk->used - at < sizeof(entry))
			break;
		memcpy(&entry, chunk->bytes + at, sizeof(entry));
		at += sizeof(entry) + (lent ? sizeof(data) : npf_pad4(entry.caplen));
		if (at > chunk->used || entry.interface >= reader->section.count)
			break;
		if (lent)
			data = lent_frame(data);
		reader->batch.data[count] = data;
		reader->batch.caplen[count] = entry.caplen;
		reader->batch.len[count] = entry.len;
		reader->interface[count] = entry.interface;
		queue->times_ns[count] = entry.time_ns;
		pool->offset = at;
	}
	if (!count)
		return npf_fail(diag, -EBADMSG, 0,
				"a chunk of queue %u was overwritten outside its packets",
				queue->index);
	pool->unread -= count;
	return (int)(reader->batch.count = count);
}

int npf_rxpool_next(struct npf_rxq *queue, struct npf_diag *diag)
{
	struct npf_rxpool *pool = queue->pool;
	int ret;

	if (pool->reading && pool->offset == pool->reading->used)
		recycle(pool);
	ret = pool->reading ? 1 : take_or_capture(pool);
	if (ret > 0)
		return read_batch(pool, diag);
	if (ret || !pool->err)
		return ret;
	*diag = pool->fault;
	return pool->err;
}

void npf_rxpool_count(struct npf_rxq *queue, struct npf_live_stats *stats)
{
	struct npf_rxpool *pool = queue->pool;

	npf_rxpool_lock(pool);
	pthread_mutex_lock(pool->group_lock);
	stats->packets += pool->unread + (pool->attached ? pool->attached->count : 0);
	stats->chunks += pool->chunks;
	stats->offloaded_chunks += pool->offloaded;
	stats->pool_size += (u64)pool->chunk_count * pool->chunk_cost;
	stats->pool_used += (u64)pool->used * pool->chunk_cost;
	stats->pool_peak += (u64)pool->peak * pool->chunk_cost;
	pthread_mutex_unlock(pool->group_lock);
	if (queue->live->source->count)
		queue->live->source->count(queue, stats);
	npf_rxpool_unlock(pool);
}
