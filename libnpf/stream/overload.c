// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "libnpf/stream/sink.h"

#define HINTS_MAX (1 << 20)

/* A hint has the top bits of the hash, these two, and a priority for each end of the tuple. */
enum {
	PRIORITY_BITS = 4,
	VALID = 1 << 2 * PRIORITY_BITS,
	CHOSEN = 2 * VALID,
	NO_TAG = 2 * CHOSEN - 1,
};

size_t npf_hints_budget(const struct npf_tracker *tracker)
{
	u64 count = tracker->opts.memory / 256 / sizeof(u32);

	if (!tracker->opts.workers || !(tracker->opts.flags & NPF_TRACKER_LOSSY) || tracker->relay)
		return 0;
	return sizeof(u32) *
	       (count < HINTS_MAX ? 1ull << (63 - __builtin_clzll(count)) : HINTS_MAX);
}

int npf_hints_init(struct npf_tracker *tracker)
{
	size_t size = npf_hints_budget(tracker);

	if (!size)
		return 0;
	tracker->hints.table = calloc(1, size);
	tracker->hints.mask = size / sizeof(u32) - 1;
	return tracker->hints.table ? 0 : -ENOMEM;
}

static u32 peek(const struct npf_hints *hints, u32 hash)
{
	return npf_peek(&hints->table[hash & hints->mask]);
}

static bool is_of(u32 hint, u32 hash)
{
	return hint & VALID && !((hint ^ hash) & ~NO_TAG);
}

static void put(struct npf_hints *hints, u32 hash, const u8 *priorities, bool chosen)
{
	u32 used = 1u << priorities[0] | 1u << priorities[1];

	if (used & ~npf_peek(&hints->priorities))
		__atomic_fetch_or(&hints->priorities, used, __ATOMIC_RELAXED);
	/* The rules can be asked again, but a callback cannot. */
	if (chosen || !(peek(hints, hash) & CHOSEN))
		__atomic_store_n(&hints->table[hash & hints->mask],
				 (hash & ~NO_TAG) | VALID | chosen * CHOSEN |
					 priorities[1] << PRIORITY_BITS | priorities[0],
				 __ATOMIC_RELAXED);
}

void npf_hints_note(struct npf_worker *worker, bool chosen)
{
	const struct npf_flow *flow = worker->shard.flow;
	u8 priorities[] = { flow->halves[flow->initiator].priority,
			    flow->halves[!flow->initiator].priority };

	put(&worker->tracker->hints, flow->hash, priorities, chosen);
}

void npf_hints_forget(struct npf_worker *worker)
{
	struct npf_hints *hints = &worker->tracker->hints;
	u32 hash = worker->shard.flow->hash;

	if (is_of(peek(hints, hash), hash))
		__atomic_store_n(&hints->table[hash & hints->mask], 0, __ATOMIC_RELAXED);
}

static u32 priority_of(struct npf_tracker *tracker, const struct npf_datagram *d)
{
	u8 priorities[2];
	u32 hint;

	if (d->fate != NPF_FATE_DELIVERED)
		return 0;
	hint = peek(&tracker->hints, d->hash);
	if (is_of(hint, d->hash))
		return hint >> PRIORITY_BITS * d->side & NPF_PRIORITY_MAX;
	npf_foresee(tracker, d, priorities);
	put(&tracker->hints, d->hash, priorities, false);
	return priorities[d->side];
}

/* Headers go on into the first half of the next priority's share, up to a sixteenth of the queue.
 */
static const struct npf_strain *strain_of(struct npf_worker *worker, u64 used)
{
	const struct npf_shard_config *config = &worker->tracker->config;
	u32 priorities = npf_peek(&worker->tracker->hints.priorities);
	u64 size = worker->queue.size, room = npf_queue_room(&worker->queue), slack;
	u32 levels = config->priorities ? config->priorities : __builtin_popcount(priorities);
	struct npf_strain *strain = &worker->strain;
	u64 in_use[NPF_PRIORITIES];

	if (strain->priorities == priorities && strain->used - used + size / 2048 < size / 1024)
		return strain;
	for (u32 i = 0; i < NPF_PRIORITIES; i++)
		in_use[i] = priorities >> i & 1;
	slack = room * (100 - config->base_threshold) / 200 / (levels ? levels : 1);
	slack = slack < size / 16 ? slack : size / 16;
	*strain = (struct npf_strain){
		used,
		priorities,
		npf_pressure_of(config, in_use, used, room).shed,
		npf_pressure_of(config, in_use, used > slack ? used - slack : 0, room).shed,
	};
	return strain;
}

static void count_drop(struct npf_passed *passed, const struct npf_datagram *d, u32 priority)
{
	passed->fates[NPF_FATE_OVERLOAD] += d->frames;
	passed->overloaded[priority] += d->frames;
	passed->bytes += d->wire_bytes;
}

/* As the queue fills up, it takes only headers, and then only what opens or ends a connection. */
void npf_offer(struct npf_worker *worker, const struct npf_datagram *d, u32 caplen, bool parts)
{
	struct npf_tracker *tracker = worker->tracker;
	struct npf_queue *queue = &worker->queue;
	size_t need = npf_queue_need(d, caplen, parts), level;
	bool in_flow = d->fate == NPF_FATE_DELIVERED;
	u32 control = in_flow ? d->tcp_flags & NPF_TCP_CONTROL : 0;
	u32 headers = !in_flow ? 0 : d->payload < caplen ? d->payload : caplen, priority;
	const struct npf_strain *strain;

	if (likely(npf_queue_fits(queue, need,
				  npf_queue_room(queue) * tracker->config.base_threshold / 100))) {
		npf_queue_put(queue, d, caplen, parts);
		return;
	}
	priority = priority_of(tracker, d);
	strain = strain_of(worker, queue->written - queue->freed);
	level = strain->shed >> priority & 1 ? 0 : queue->size / 16 * 14;
	if (npf_queue_fits(queue, need, control & NPF_TCP_SYN ? queue->size : level)) {
		npf_queue_put(queue, d, caplen, parts);
		return;
	}
	level = strain->dropped >> priority & 1 ? 0 : queue->size / 16 * 15;
	if (npf_queue_fits(queue, npf_queue_need(d, headers, false), control ? queue->size : level))
		npf_queue_put(queue, d, headers, false)->flags |= NPF_DATAGRAM_SHED;
	else
		count_drop(&tracker->passed, d, priority);
}
