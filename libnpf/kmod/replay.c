// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "libnpf/kmod/replay.h"

#include "libnpf/clock.h"
#include "libnpf/stream/lane.h"
#include "stream/flow/life.h"
#include "stream/flow/reassembly.h"

#include <sys/ioctl.h>

/* After this many bytes the kernel gets their room back, and the orders that they led to. */
#define SLICE (128 << 10)

_Static_assert(sizeof(struct npf_ks_tuple) == sizeof(struct npf_tuple),
	       "one is copied to the other");

static struct npf_replayer *replayer_of(struct npf_shard *shard)
{
	return npf_worker_of(shard)->replayer;
}

static struct npf_replayed *replayed_of(const struct npf_worker *worker)
{
	return (struct npf_replayed *)&npf_taps_of(worker)->states[worker->tracker->count];
}

static bool synchronise(struct npf_replayer *replayer, u32 flags, u32 wait_ms)
{
	struct npf_ks_sync *sync = &replayer->sync;

	sync->flags = flags | (replayer->pinned ? NPF_KS_SYNC_HOST : 0);
	sync->wait_ms = wait_ms;
	sync->tail = replayer->tail;
	sync->orders = (uintptr_t)replayer->orders;
	sync->order_count = replayer->order_count;
	replayer->order_count = 0;
	if (!ioctl(replayer->fd, NPF_KS_SYNC, sync))
		return true;
	npf_tracker_fail(replayer->worker->tracker, -errno);
	return false;
}

static struct npf_ks_order *order(struct npf_replayer *replayer, u32 verb, u64 flow,
				  const struct npf_tuple *tuple)
{
	struct npf_ks_order *fresh;

	if (replayer->order_count == NPF_KS_ORDERS_MAX)
		synchronise(replayer, 0, 0);
	fresh = &replayer->orders[replayer->order_count++];
	*fresh = (struct npf_ks_order){ verb, .flow = flow };
	memcpy(&fresh->tuple, tuple, sizeof(*tuple));
	return fresh;
}

static u64 cutoff_wanted(struct npf_worker *worker, u32 direction)
{
	u64 told = replayed_of(worker)->terms.cutoffs[direction], most = 0;

	npf_for_each_bit(i, npf_taps_of(worker)->hungry[direction]) {
		u64 cutoff = npf_delivery_of(&worker->streams[i][direction])->cutoff;

		most = cutoff > most ? cutoff : most;
	}
	/* The kernel needs no word of a cutoff that it has applied itself. */
	return !most && told <= worker->shard.flow->halves[direction].offset ? told : most;
}

/* Pass on what the callbacks have changed of the current flow. */
static void report(struct npf_replayer *replayer)
{
	struct npf_worker *worker = replayer->worker;
	const struct npf_flow *flow = worker->shard.flow;
	const struct npf_extra *extra = flow->extra;
	struct npf_ks_terms *told = &replayed_of(worker)->terms;
	struct npf_ks_terms terms = {
		.timeout_ns = extra ? extra->timeout : 0,
		.established_timeout_ns = extra ? extra->established_timeout : 0,
	};

	for (u32 i = 0; i < 2; i++) {
		terms.cutoffs[i] = cutoff_wanted(worker, i);
		terms.priorities[i] = flow->halves[i].priority;
		terms.modes[i] = extra ? extra->backlogs[i].fast : 0;
		terms.policies[i] = extra ? extra->backlogs[i].stack : 0;
	}
	if (memcmp(told, &terms, sizeof(terms)) != 0)
		order(replayer, NPF_KS_REVISE, flow->number, &flow->tuple)->terms = *told = terms;
}

/* The packet that opens a flow here need not be the one that told the kernel its initiator. */
static bool on_admit(struct npf_shard *shard, const struct npf_datagram *d, u32 guess)
{
	const struct npf_replayer *replayer = replayer_of(shard);

	(void)guess;
	shard->flow->initiator = d->side ^ replayer->record->direction;
	return replayer->sink.admit(shard, d, replayer->record->direction);
}

static void on_alarm(struct npf_shard *shard)
{
	replayer_of(shard)->sink.alarm(shard);
	report(replayer_of(shard));
}

static void on_close(struct npf_shard *shard)
{
	struct npf_replayer *replayer = replayer_of(shard);

	replayer->sink.close(shard);
	if (!replayer->closing)
		order(replayer, NPF_KS_FORGET, shard->flow->number, &shard->flow->tuple);
}

void npf_replayer_start(struct npf_replayer *replayer, u32 queue)
{
	struct npf_shard_config *config = &replayer->worker->shard.config;

	replayer->worker->replayer = replayer;
	replayer->sync.queue = queue;
	replayer->pinned = replayer->worker->tracker->opts.workers && replayer->worker->cpu >= 0;
	replayer->sink = config->sink;
	config->sink.admit = on_admit;
	config->sink.alarm = on_alarm;
	config->sink.close = on_close;
	config->ageless = true;
}

static u32 hash_of(u64 flow)
{
	return flow * 0x9e3779b97f4a7c15ull >> 32;
}

static bool select_flow(struct npf_shard *shard, u64 number)
{
	u32 hash = hash_of(number), probe = npf_catalog_home(hash);

	for (u32 id; (id = npf_catalog_next(&shard->catalog, hash, &probe));) {
		if (npf_flow_select(shard, id)->number == number)
			return true;
	}
	return false;
}

static void copy_state(struct npf_shard *shard, const struct npf_ks_record *record)
{
	struct npf_flow *flow = shard->flow;

	shard->time_ns = record->time_ns;
	shard->number = record->number;
	flow->seen = shard->now;
	flow->first_ns = record->first_ns;
	flow->last_ns = record->last_ns;
	flow->ending = record->closed;
	flow->state |= record->established ? NPF_FLOW_ESTABLISHED : 0;
	for (u32 i = 0; i < 2; i++) {
		const struct npf_ks_half *from = &record->halves[i];
		struct npf_half *half = &flow->halves[i];

		half->offset = from->offset;
		half->packets = from->packets;
		half->bytes = from->bytes;
		half->discarded = from->discarded;
		half->tcp_flags = from->tcp_flags;
		half->faults |= from->faults;
		half->state = (half->state & ~NPF_HALF_SYN) | (from->syn ? NPF_HALF_SYN : 0);
		if (from->dropped && npf_flow_extra(shard)) {
			flow->extra->pinned = true;
			flow->extra->backlogs[i].dropped = from->dropped;
		}
	}
}

static bool open_flow(struct npf_replayer *replayer, const struct npf_ks_record *record)
{
	const struct npf_ks_opening *opening = (const void *)(record + 1);
	struct npf_worker *worker = replayer->worker;
	struct npf_shard *shard = &worker->shard;
	struct npf_datagram d = {
		.frame = { (const u8 *)(opening + 1), record->length, opening->wire_length,
			   record->time_ns, record->number, opening->linktype },
		.first_number = record->flow,
	};

	npf_dissect(&worker->tracker->dissector, &d, &(struct npf_fragment){ 0 });
	d.hash = hash_of(record->flow);
	if (!npf_flow_start(shard, &d)) {
		order(replayer, NPF_KS_FORGET, record->flow, &d.tuple);
		return false;
	}
	/* The filter may have changed since the kernel ran it. */
	if (!(shard->flow->state & NPF_FLOW_WANTED)) {
		order(replayer, NPF_KS_REFUSE, record->flow, &d.tuple);
		npf_flow_close(shard, NPF_ENDING_FINISHED);
		return false;
	}
	replayed_of(worker)->terms = opening->terms;
	return true;
}

/* All that lies between what was told and `offset` is one gap, wherever it was lost. */
static void skip_to(struct npf_shard *shard, u32 direction, u64 offset)
{
	u64 *served = &replayed_of(npf_worker_of(shard))->served[direction], start = *served;
	struct npf_half *half = &shard->flow->halves[direction];

	if (offset <= start)
		return;
	*served = offset;
	if (!(half->state & NPF_HALF_WANTED))
		return;
	half->faults |= NPF_FAULT_GAP;
	shard->counts.gaps++;
	shard->counts.gap_bytes += offset - start;
	shard->config.sink.data(shard, direction, NULL, start, offset - start);
}

static void take_data(struct npf_shard *shard, const struct npf_ks_record *record)
{
	skip_to(shard, record->direction, record->offset);
	replayed_of(npf_worker_of(shard))->served[record->direction] += record->length;
	if (shard->flow->halves[record->direction].state & NPF_HALF_WANTED)
		shard->config.sink.data(shard, record->direction, (const u8 *)(record + 1),
					record->offset, record->length);
}

static void end_stream(struct npf_shard *shard, u32 direction)
{
	const struct npf_half *half = &shard->flow->halves[direction];

	if (half->state & NPF_HALF_ENDED)
		return;
	skip_to(shard, direction, half->offset);
	npf_conclude(shard, direction);
}

static void close_flow(struct npf_replayer *replayer, u32 ending)
{
	struct npf_shard *shard = &replayer->worker->shard;

	end_stream(shard, 0);
	end_stream(shard, 1);
	replayer->closing = true;
	npf_flow_close(shard, ending);
	replayer->closing = false;
}

static void play(struct npf_replayer *replayer, const struct npf_ks_record *record)
{
	struct npf_shard *shard = &replayer->worker->shard;

	replayer->record = record;
	shard->now = record->clock > shard->now ? record->clock : shard->now;
	if (shard->now >> NPF_TICK_SHIFT != shard->wheel.tick)
		npf_shard_expire(shard);
	/* One that was evicted or refused here gets records until the kernel has heard of that. */
	if (record->kind == NPF_KS_OPEN ? !open_flow(replayer, record)
					: !select_flow(shard, record->flow))
		return;
	if (shard->flow->extra)
		npf_flow_age(shard);
	npf_flow_promote(shard, shard->flow);
	copy_state(shard, record);
	if (record->kind == NPF_KS_CLOSE) {
		close_flow(replayer, record->closed);
		return;
	}
	if (record->kind == NPF_KS_OPEN)
		shard->config.sink.open(shard);
	else if (record->kind == NPF_KS_DATA)
		take_data(shard, record);
	else if (record->kind == NPF_KS_GAP)
		skip_to(shard, record->direction, record->offset + record->length);
	else
		end_stream(shard, record->direction);
	report(replayer);
	if (shard->flow->extra)
		npf_flow_tidy(shard);
}

static void play_to(struct npf_replayer *replayer, u64 end)
{
	struct npf_shard *shard = &replayer->worker->shard;
	u32 at = replayer->tail % replayer->size;

	while (replayer->tail < end) {
		const struct npf_ks_record *record = (const void *)(replayer->ring + at);

		if (record->kind != NPF_KS_SKIP)
			play(replayer, record);
		replayer->tail += record->size;
		at = at + record->size < replayer->size ? at + record->size : 0;
		if (unlikely(npf_shard_memory(shard) > shard->counts.peak_memory)) {
			npf_shard_make_room(shard);
			npf_shard_settle(shard);
		}
	}
	npf_shard_settle(shard);
}

/* The kernel counts the packets, and the worker what its modules get. */
static void publish(struct npf_replayer *replayer)
{
	const struct npf_ks_counts *from = &replayer->sync.counts;
	struct npf_counts *counts = &replayer->worker->shard.counts;

	counts->bytes = from->bytes;
	memcpy(counts->fates, from->skipped, NPF_FATE_DELIVERED * sizeof(*counts->fates));
	counts->fates[NPF_FATE_DELIVERED] = from->delivered;
	memcpy(counts->offered, from->offered, sizeof(counts->offered));
	memcpy(counts->overloaded, from->overloaded, sizeof(counts->overloaded));
	counts->conflicts = from->conflicts;
	npf_worker_publish(replayer->worker, from->memory + replayer->sync.head - replayer->tail);
}

/* Play up to the head that the kernel has just shown. False after a failure. */
static bool catch_up(struct npf_replayer *replayer)
{
	u64 head = replayer->sync.head, clock = replayer->sync.clock;
	bool sound = true;

	while (sound && replayer->tail < head) {
		play_to(replayer, head - replayer->tail > SLICE ? replayer->tail + SLICE : head);
		sound = synchronise(replayer, 0, 0);
		publish(replayer);
	}
	npf_shard_advance(&replayer->worker->shard, clock);
	if (sound && replayer->order_count)
		sound = synchronise(replayer, 0, 0);
	publish(replayer);
	return sound;
}

void npf_replay(struct npf_replayer *replayer, u32 wait_ms)
{
	if (synchronise(replayer, 0, npf_replay_lags(replayer) ? 0 : wait_ms))
		catch_up(replayer);
}

void npf_replay_finish(struct npf_replayer *replayer)
{
	struct npf_shard *shard = &replayer->worker->shard;

	for (bool more = true; more && synchronise(replayer, NPF_KS_SYNC_FINISH, 0);) {
		more = replayer->sync.flags & NPF_KS_SYNC_FINISH;
		more &= catch_up(replayer);
	}
	/* While packets still come, flows can open behind the kernel's sweep. */
	npf_shard_finish(shard, shard->now, (s64)npf_now_ns(CLOCK_REALTIME));
	synchronise(replayer, 0, 0);
	publish(replayer);
}
