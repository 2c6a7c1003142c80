// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "kmod/pool.h"

#include "kmod/compat.h"
#include "kmod/memory.h"
#include "vm/walk.h"

#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/hash.h>
#include <linux/module.h>

/* Enough for the outer IP header, behind many tags. */
#define STEERING_BYTES 128

struct chunk {
	struct list_head link;
	struct pool *holder; /* the queue that has captured it, or NULL */
	u32 size, records;
};

struct pool {
	spinlock_t lock;
	struct chunk *open;
	unsigned long due; /* when the open chunk may be captured, in jiffies */
	struct list_head free;
	struct npf_kmod_stats stats;
	struct timer_list timer;

	spinlock_t ready_lock;
	struct list_head ready;
	atomic_t backlog; /* chunks that are ready for this queue, or captured by it */
	wait_queue_head_t wait;
	struct npf_pools *all;
	struct file *owner;
} ____cacheline_aligned_in_smp;

struct npf_pools {
	u8 *memory;
	size_t size;
	struct chunk *chunks;
	struct npf_kmod_setup setup;
	unsigned long patience; /* `flush_ms` in jiffies */
	int status;
	struct pool pool[];
};

static u32 id_of(const struct npf_pools *pools, const struct chunk *chunk)
{
	return chunk - pools->chunks;
}

static struct pool *find(struct npf_pools *pools, u32 queue)
{
	u32 count = pools->setup.queues;

	return queue < count ? &pools->pool[array_index_nospec(queue, count)] : NULL;
}

static void wake(struct pool *pool)
{
	if (wq_has_sleeper(&pool->wait))
		wake_up_interruptible_poll(&pool->wait, EPOLLIN | EPOLLRDNORM);
}

/* Only a reader takes a chunk that is due, so while none comes the chunk goes on filling. */
static void on_timer(struct timer_list *timer)
{
	wake(container_of(timer, struct pool, timer));
}

static bool valid(const struct npf_kmod_setup *setup)
{
	return setup->queues <= NPF_KMOD_QUEUES_MAX && setup->chunks &&
	       setup->chunks <= NPF_KMOD_CHUNKS_MAX && PAGE_ALIGNED(setup->chunk_size) &&
	       setup->chunk_size <= NPF_KMOD_CHUNK_SIZE_MAX &&
	       setup->chunk_size >= NPF_KMOD_RECORD_SIZE(setup->snaplen) &&
	       setup->flush_ms <= NPF_KMOD_FLUSH_MS_MAX && setup->buddies <= NPF_KMOD_QUEUES_MAX &&
	       setup->threshold <= 100;
}

static void init_pool(struct npf_pools *pools, u32 queue)
{
	struct pool *pool = &pools->pool[queue];

	spin_lock_init(&pool->lock);
	spin_lock_init(&pool->ready_lock);
	INIT_LIST_HEAD(&pool->free);
	INIT_LIST_HEAD(&pool->ready);
	init_waitqueue_head(&pool->wait);
	timer_setup(&pool->timer, on_timer, 0);
	pool->all = pools;
	pool->stats.queue = queue;
	for (u32 i = 0; i < pools->setup.chunks; i++)
		list_add_tail(&pools->chunks[queue * pools->setup.chunks + i].link, &pool->free);
}

int npf_pools_new(const struct npf_kmod_setup *setup, struct npf_pools **made)
{
	size_t count = (size_t)setup->queues * setup->chunks;
	struct npf_pools *pools;

	if (!valid(setup))
		return -EINVAL;
	pools = npf_zalloc(struct_size(pools, pool, setup->queues));
	if (!pools)
		return -ENOMEM;
	pools->chunks = npf_zalloc(array_size(count, sizeof(*pools->chunks)));
	if (!pools->chunks) {
		npf_free(pools);
		return -ENOMEM;
	}
	pools->size = array_size(count, setup->chunk_size);
	pools->setup = *setup;
	pools->patience = msecs_to_jiffies(setup->flush_ms);
	for (u32 i = 0; i < setup->queues; i++)
		init_pool(pools, i);
	*made = pools;
	return 0;
}

int npf_pools_allocate(struct npf_pools *pools)
{
	if (pools->memory)
		return -EBUSY;
	/* For mmap(), which cannot take the caller's lock. */
	smp_store_release(&pools->memory, npf_area_new(pools->size));
	return pools->memory ? 0 : -ENOMEM;
}

bool npf_pools_allocated(const struct npf_pools *pools)
{
	return smp_load_acquire(&pools->memory);
}

void npf_pools_free(struct npf_pools *pools)
{
	if (!pools)
		return;
	for (u32 i = 0; i < pools->setup.queues; i++)
		timer_delete_sync(&pools->pool[i].timer);
	npf_area_free(pools->memory, pools->size);
	npf_free(pools->chunks);
	npf_free(pools);
}

/* The queue itself until it is behind, and then the least busy of its group. */
static struct pool *choose_reader(struct pool *pool)
{
	const struct npf_kmod_setup *setup = &pool->all->setup;
	u32 least = atomic_read(&pool->backlog), first;
	struct pool *best = pool;

	if (setup->buddies < 2 || 100 * least <= setup->threshold * setup->chunks)
		return pool;
	first = rounddown(pool->stats.queue, setup->buddies);
	for (u32 i = first; i < min(first + setup->buddies, setup->queues); i++) {
		u32 backlog = atomic_read(&pool->all->pool[i].backlog);

		if (backlog < least) {
			least = backlog;
			best = &pool->all->pool[i];
		}
	}
	return best;
}

static void seal(struct pool *pool, struct pool *reader)
{
	pool->stats.chunks++;
	pool->stats.offloaded += reader != pool;
	atomic_inc(&reader->backlog);
	spin_lock(&reader->ready_lock);
	list_add_tail(&pool->open->link, &reader->ready);
	spin_unlock(&reader->ready_lock);
	pool->open = NULL;
}

static bool open_chunk(struct pool *pool)
{
	struct chunk *chunk = list_first_entry_or_null(&pool->free, struct chunk, link);

	if (!chunk)
		return false;
	list_del(&chunk->link);
	chunk->size = chunk->records = 0;
	pool->open = chunk;
	pool->stats.used++;
	pool->stats.peak = max(pool->stats.peak, pool->stats.used);
	pool->due = jiffies + pool->all->patience;
	if (pool->all->patience)
		mod_timer(&pool->timer, pool->due);
	else
		wake(pool);
	return true;
}

static void write_record(struct npf_kmod_record *record, const struct npf_packet *packet,
			 u32 caplen)
{
	u8 *bytes = (u8 *)(record + 1);

	*record = (struct npf_kmod_record){
		.time_ns = ktime_get_real_ns(),
		.caplen = caplen,
		.len = packet->len,
		.ifindex = packet->skb->dev->ifindex,
		.type = packet->skb->pkt_type,
	};
	if (caplen % 8)
		*(u64 *)(bytes + round_down(caplen, 8)) = 0;
	npf_packet_copy(packet, bytes, caplen);
}

/* Without the ports, so that fragments and the data of FTP stay with their flows. */
static u32 hash_addresses(struct npf_tap *tap, const struct npf_packet *packet)
{
	u32 size = min_t(u32, packet->caplen, STEERING_BYTES), sum = 0;
	struct npf_headers headers;

	if (!npf_walk_knows(tap->linktype))
		return 0;
	npf_walk(npf_tap_bytes(tap, packet, size), size, tap->linktype | NPF_WALK_NO_TUNNELS,
		 &headers);
	for (u32 i = 0; i < sizeof(headers.ip6); i += 4)
		sum += npf_load((const u8 *)headers.ip6 + i, 4);
	return hash_32(sum, 32);
}

static struct pool *steer(struct npf_pools *pools, struct npf_tap *tap,
			  const struct npf_packet *packet)
{
	u32 queues = pools->setup.queues;

	if (queues == 1)
		return pools->pool;
	if (pools->setup.flags & NPF_KMOD_BY_CPU)
		return &pools->pool[smp_processor_id() % queues];
	return &pools->pool[reciprocal_scale(hash_addresses(tap, packet), queues)];
}

void npf_pools_store(struct npf_pools *pools, struct npf_tap *tap, const struct npf_packet *packet,
		     u32 needed)
{
	u32 caplen = min(packet->caplen, max(needed, pools->setup.cut ?: U32_MAX));
	u32 size = NPF_KMOD_RECORD_SIZE(caplen), room = pools->setup.chunk_size;
	struct pool *pool = steer(pools, tap, packet), *reader = NULL;

	spin_lock(&pool->lock);
	if (pool->open && size > room - pool->open->size) {
		reader = choose_reader(pool);
		seal(pool, reader);
	}
	if (pool->open || open_chunk(pool)) {
		struct chunk *chunk = pool->open;
		void *at = pools->memory + (size_t)id_of(pools, chunk) * room + chunk->size;

		write_record(at, packet, caplen);
		chunk->size += size;
		chunk->records++;
		pool->stats.stored++;
	} else {
		pool->stats.dropped++;
	}
	spin_unlock(&pool->lock);
	if (reader)
		wake(reader);
}

void npf_pools_end(struct npf_pools *pools, int status)
{
	smp_store_release(&pools->status, status);
	for (u32 i = 0; i < pools->setup.queues; i++)
		wake(&pools->pool[i]);
}

static bool is_due(const struct pool *pool)
{
	return pool->open && time_after_eq(jiffies, pool->due);
}

static u32 take_ready(struct pool *pool, struct npf_kmod_chunk *taken, u32 most)
{
	u32 count = 0;

	spin_lock_bh(&pool->ready_lock);
	for (; count < most && !list_empty(&pool->ready); count++) {
		struct chunk *chunk = list_first_entry(&pool->ready, struct chunk, link);

		list_del(&chunk->link);
		taken[count] = (struct npf_kmod_chunk){ .id = id_of(pool->all, chunk),
							.size = chunk->size,
							.records = chunk->records };
		smp_store_release(&chunk->holder, pool);
	}
	spin_unlock_bh(&pool->ready_lock);
	return count;
}

int npf_pools_capture(struct npf_pools *pools, struct npf_kmod_capture *capture)
{
	struct pool *pool = find(pools, capture->queue);
	/* First, so that no packet can come between the last chunk and the end. */
	int status = smp_load_acquire(&pools->status);
	u32 most = capture->count;

	if (!pool || capture->flags & ~NPF_KMOD_FLUSH || capture->reserved || !most ||
	    most > NPF_KMOD_BATCH)
		return -EINVAL;
	most = array_index_nospec(most, NPF_KMOD_BATCH + 1);
	capture->count = take_ready(pool, capture->chunks, most);
	if (capture->count)
		return 0;
	spin_lock_bh(&pool->lock);
	if (is_due(pool) || (pool->open && (status || capture->flags & NPF_KMOD_FLUSH)))
		seal(pool, pool);
	spin_unlock_bh(&pool->lock);
	capture->count = take_ready(pool, capture->chunks, most);
	return capture->count ? 0 : status ?: -EAGAIN;
}

static bool recycle_one(struct npf_pools *pools, u32 id)
{
	u32 count = pools->setup.queues * pools->setup.chunks;
	struct pool *holder, *home;

	if (id >= count)
		return false;
	id = array_index_nospec(id, count);
	holder = xchg(&pools->chunks[id].holder, NULL);
	if (!holder)
		return false;
	atomic_dec(&holder->backlog);
	home = &pools->pool[id / pools->setup.chunks];
	spin_lock_bh(&home->lock);
	/* At the head, since it is the likeliest to be in the cache. */
	list_add(&pools->chunks[id].link, &home->free);
	home->stats.used--;
	spin_unlock_bh(&home->lock);
	return true;
}

int npf_pools_recycle(struct npf_pools *pools, const struct npf_kmod_recycle *recycle)
{
	bool all = true;

	if (recycle->reserved || recycle->count > NPF_KMOD_BATCH)
		return -EINVAL;
	for (u32 i = 0; i < recycle->count; i++)
		all &= recycle_one(pools, recycle->ids[array_index_nospec(i, NPF_KMOD_BATCH)]);
	return all ? 0 : -EINVAL;
}

int npf_pools_count(struct npf_pools *pools, struct npf_kmod_stats *stats)
{
	struct pool *pool = find(pools, stats->queue);

	if (!pool || stats->reserved)
		return -EINVAL;
	spin_lock_bh(&pool->lock);
	*stats = pool->stats;
	spin_unlock_bh(&pool->lock);
	return 0;
}

int npf_pools_map(struct npf_pools *pools, struct vm_area_struct *vma)
{
	if (!npf_pools_allocated(pools))
		return -EBADFD;
	return vma->vm_pgoff ? -EINVAL : npf_area_map(pools->memory, pools->size, vma);
}

static __poll_t watch_poll(struct file *file, poll_table *table)
{
	struct pool *pool = file->private_data;
	bool readable;

	poll_wait(file, &pool->wait, table);
	/* Pairs with the barrier in wq_has_sleeper(). */
	smp_mb();
	spin_lock_bh(&pool->lock);
	readable = is_due(pool) || !list_empty(&pool->ready) || READ_ONCE(pool->all->status);
	spin_unlock_bh(&pool->lock);
	return readable ? EPOLLIN | EPOLLRDNORM : 0;
}

static int watch_release(struct inode *inode, struct file *file)
{
	fput(((struct pool *)file->private_data)->owner);
	return 0;
}

static const struct file_operations watch_operations = {
	.owner = THIS_MODULE,
	.poll = watch_poll,
	.release = watch_release,
};

int npf_pools_watch(struct npf_pools *pools, const struct npf_kmod_watch *watch, struct file *owner)
{
	struct pool *pool = find(pools, watch->queue);
	int fd;

	if (!pool || watch->reserved)
		return -EINVAL;
	WRITE_ONCE(pool->owner, get_file(owner));
	fd = anon_inode_getfd("[npf-queue]", &watch_operations, pool, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		fput(owner);
	return fd;
}
