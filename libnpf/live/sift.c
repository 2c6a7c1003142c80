// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The exact verdict on what the kernel has let through. */
#include "libnpf/abi.h"
#include "libnpf/live/live.h"

#include <npf/follow.h>

struct verdicts {
	u64 kept;
	u64 cut; /* those with an entry in `snaplens` */
	u32 snaplens[NPF_BATCH_MAX];
};

static int note(void *context, const struct npf_hit *hit)
{
	struct verdicts *verdicts = context;

	if (hit->actions->flags & NPF_ACTION_DROP)
		return 0;
	verdicts->kept |= hit->packets;
	if (hit->actions->snaplen) {
		verdicts->cut |= hit->packets;
		npf_for_each_bit(i, hit->packets)
			verdicts->snaplens[i] = hit->actions->snaplen;
	}
	return 0;
}

static int judge(struct npf_rxq *queue, struct verdicts *verdicts)
{
	const struct npf_batch *batch = &queue->reader.batch;
	int err = 0;

	verdicts->kept = verdicts->cut = 0;
	pthread_mutex_lock(&queue->filter_lock);
	if (queue->filter)
		err = npf_match_rules(queue->filter, batch, 0, note, verdicts);
	else
		verdicts->kept = ~0ull >> (NPF_BATCH_MAX - batch->count);
	if (!err && queue->follower)
		err = npf_follow(queue->follower, batch, (const s64 *)queue->times_ns,
				 &verdicts->kept);
	pthread_mutex_unlock(&queue->filter_lock);
	return err;
}

/* Only the reader writes its counts. */
static void add(_Atomic u64 *counter, u64 amount)
{
	atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + amount,
			      memory_order_relaxed);
}

int npf_rxq_sift(struct npf_rxq *queue, struct npf_diag *diag)
{
	struct npf_reader *reader = &queue->reader;
	struct npf_batch *batch = &reader->batch;
	u32 snaplen = queue->live->opts.snaplen, count = 0;
	struct verdicts verdicts;
	u64 bytes = 0;
	int err = judge(queue, &verdicts);

	if (err)
		return npf_fail(diag, err, 0, "cannot filter: %s", strerror(-err));
	npf_for_each_bit(i, verdicts.kept) {
		u32 caplen = batch->caplen[i] < snaplen ? batch->caplen[i] : snaplen;

		if (verdicts.cut >> i & 1 && verdicts.snaplens[i] < caplen)
			caplen = verdicts.snaplens[i];
		batch->data[count] = batch->data[i];
		batch->caplen[count] = caplen;
		batch->len[count] = batch->len[i];
		reader->interface[count] = reader->interface[i];
		queue->times_ns[count++] = queue->times_ns[i];
		bytes += caplen;
	}
	add(&queue->filtered, batch->count - count);
	add(&queue->delivered, count);
	add(&queue->delivered_bytes, bytes);
	return (int)(batch->count = count);
}
