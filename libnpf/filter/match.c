// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The calls that match packets. None takes a lock: see filter.h. */
#include "libnpf/filter/filter.h"
#include "libnpf/filter/reading.h"
#include "vm/scalar.h"

/* Most batches hit no more rules than this, and need no allocation. */
#define FEW_HITS (2 * NPF_LANES)

struct hit {
	const struct npf_rule *rule;
	u64 packets;
};

struct hits {
	struct npf_match match;
	struct hit *items;
	size_t count, capacity;
	bool failed;
	struct hit few[FEW_HITS];
};

/* A hit that needs nothing of its rule. */
struct report {
	npf_rule_t rule;
	u64 packets;
	struct npf_actions actions;
};

struct npf_cursor {
	struct npf_filter *filter;
	struct npf_target *target;
	const struct npf_batch *batch;
	u64 left; /* the packets not yet passed */
	struct npf_match match;
	const struct npf_rule *first[NPF_LANES];
	struct npf_hit hit;
	struct npf_actions actions;
};

static u64 all_of(const struct npf_batch *batch)
{
	return batch->count < NPF_LANES ? (1ull << batch->count) - 1 : ~0ull;
}

NPF_INLINE int check(struct npf_filter *filter, const struct npf_batch *batch,
		     struct npf_target **target)
{
	if (batch->count > NPF_BATCH_MAX)
		return -EINVAL;
	*target = npf_target_for(filter, batch->linktype);
	return *target ? 0 : -ENOMEM;
}

/* The target must be found first, since a new one has no history to show an older reader. */
NPF_INLINE u64 begin_reading(const struct npf_filter *filter)
{
	npf_reading_begin();
	return npf_acquire(&filter->clock.now);
}

/* The native code for the list as it is in this generation, or NULL. */
NPF_INLINE const struct npf_native *native_for(struct npf_filter *filter, struct npf_target *target,
					       u64 generation, u32 work)
{
	const struct npf_native *native = npf_acquire(&target->jit.native);

	if (!native && filter->jit.mode)
		native = npf_jit_credit(filter, target, work);
	return native && likely(native->born <= generation) ? native : NULL;
}

NPF_INLINE void run(struct npf_filter *filter, struct npf_target *target,
		    const struct npf_batch *batch, u64 live, struct npf_match *match)
{
	struct npf_packets packets = { batch->data, batch->caplen, batch->len, live };
	const struct npf_native *native =
		native_for(filter, target, match->generation, batch->count);

	if (native)
		npf_native_run(native, &target->program, &packets, match);
	else
		filter->engine->run(&target->program, &packets, match);
}

static bool counts(const struct npf_filter *filter)
{
	return filter->opts.flags & NPF_FILTER_COUNTERS;
}

static bool needs_rules(const struct npf_filter *filter, const struct npf_target *target)
{
	return counts(filter) || npf_peek(&target->program.drops);
}

static void count(const struct npf_filter *filter, struct hit hit, const u32 *lengths)
{
	u64 bytes = 0;

	if (!counts(filter))
		return;
	npf_for_each_bit(i, hit.packets)
		bytes += lengths[i];
	__atomic_fetch_add(&hit.rule->tally->packets, __builtin_popcountll(hit.packets),
			   __ATOMIC_RELAXED);
	__atomic_fetch_add(&hit.rule->tally->bytes, bytes, __ATOMIC_RELAXED);
}

/* Take out of `left` the packets that have the same first rule as the lowest of them. */
static struct hit take_hit(const struct npf_rule *const *first, u64 *left)
{
	struct hit hit = { first[__builtin_ctzll(*left)] };

	npf_for_each_bit(i, *left)
		hit.packets |= (u64)(first[i] == hit.rule) << i;
	*left &= ~hit.packets;
	return hit;
}

/* Count the packets, and return those that are kept. */
static u64 conclude(const struct npf_filter *filter, const struct npf_match *match,
		    const u32 *lengths)
{
	u64 kept = match->matched;

	npf_for_each_bit(i, kept)
		kept ^= (u64)npf_rule_drops(match->first[i]) << i;
	for (u64 left = counts(filter) ? match->matched : 0; left;)
		count(filter, take_hit(match->first, &left), lengths);
	return kept;
}

int npf_match_program(struct npf_filter *filter, u32 linktype, const void *data, u32 caplen,
		      u32 len)
{
	struct npf_target *target = npf_target_for(filter, linktype);
	struct npf_frame frame = { data, caplen, len };
	struct npf_match match = { 0 };
	const struct npf_native *native;
	const struct npf_rule *first;
	u64 kept;

	if (!target)
		return -ENOMEM;
	match.generation = begin_reading(filter);
	match.first = needs_rules(filter, target) ? &first : NULL;
	native = native_for(filter, target, match.generation, NPF_JIT_SINGLE_WORK);
	if (native)
		npf_native_match(native, &target->program, &frame, &match);
	else
		npf_scalar_match(&target->program, &frame, 0, &match);
	kept = match.first ? conclude(filter, &match, &frame.len) : match.matched;
	npf_reading_end();
	return (int)kept;
}

int npf_match(struct npf_filter *filter, uint32_t linktype, const void *data, uint32_t caplen,
	      uint32_t len)
{
	const struct npf_native *direct = npf_acquire(&filter->jit.direct);

	if (likely(direct && direct->linktype == linktype))
		return direct->one(&direct->hooks, NPF_NEWEST, data, caplen, len);
	return npf_match_program(filter, linktype, data, caplen, len);
}

int npf_match_batch(struct npf_filter *filter, const struct npf_batch *batch, uint64_t *matches)
{
	const struct npf_rule *first[NPF_LANES];
	struct npf_target *target;
	struct npf_match match = { 0 };
	int err = check(filter, batch, &target);

	if (err)
		return err;
	match.generation = begin_reading(filter);
	match.first = needs_rules(filter, target) ? first : NULL;
	run(filter, target, batch, all_of(batch), &match);
	*matches = match.first ? conclude(filter, &match, batch->len) : match.matched;
	npf_reading_end();
	return 0;
}

static bool grow(struct hits *hits)
{
	struct hit *more = malloc(2 * hits->capacity * sizeof(*more));

	if (!more)
		return false;
	memcpy(more, hits->items, hits->count * sizeof(*more));
	if (hits->items != hits->few)
		free(hits->items);
	hits->items = more;
	hits->capacity *= 2;
	return true;
}

static void collect(struct npf_match *match, const struct npf_rule *rule, u64 packets)
{
	struct hits *hits = (struct hits *)match;

	if (hits->count < hits->capacity || grow(hits))
		hits->items[hits->count++] = (struct hit){ rule, packets };
	else
		hits->failed = true;
}

static int by_order(const void *a, const void *b)
{
	const struct hit *x = a, *y = b;

	return npf_order_compare(x->rule->order, y->rule->order);
}

/* Leave one hit for each rule, in order. */
static void tidy(struct hits *hits)
{
	size_t kept = 0;

	qsort(hits->items, hits->count, sizeof(*hits->items), by_order);
	for (size_t i = 0; i < hits->count; i++) {
		if (kept && hits->items[kept - 1].rule == hits->items[i].rule)
			hits->items[kept - 1].packets |= hits->items[i].packets;
		else
			hits->items[kept++] = hits->items[i];
	}
	hits->count = kept;
}

/* Count the hits and copy them, to `few` if they fit. NULL if there is no memory. */
static struct report *make_reports(const struct npf_filter *filter, const struct npf_batch *batch,
				   struct hits *hits, struct report *few)
{
	struct report *reports;

	tidy(hits);
	reports = hits->count <= FEW_HITS ? few : malloc(hits->count * sizeof(*reports));
	for (size_t i = 0; reports && i < hits->count; i++) {
		struct hit hit = hits->items[i];

		count(filter, hit, batch->len);
		reports[i] = (struct report){ hit.rule->id, hit.packets,
					      npf_actions_of(&hit.rule->effects) };
	}
	return reports;
}

/* `fn` runs after the reading has ended, so that it may block, fork or edit without end. */
int npf_match_rules(struct npf_filter *filter, const struct npf_batch *batch, uint32_t flags,
		    npf_hit_fn *fn, void *context)
{
	const struct npf_rule *first[NPF_LANES];
	struct npf_target *target;
	struct report few[FEW_HITS], *reports;
	struct hits hits;
	int result = flags & ~NPF_MATCH_ALL ? -EINVAL : check(filter, batch, &target);

	if (result)
		return result;
	memset(&hits, 0, offsetof(struct hits, few));
	hits.items = hits.few;
	hits.capacity = NPF_COUNT(hits.few);
	if (flags & NPF_MATCH_ALL)
		hits.match.each = collect;
	else
		hits.match.first = first;
	hits.match.generation = begin_reading(filter);
	run(filter, target, batch, all_of(batch), &hits.match);
	for (u64 left = hits.match.first ? hits.match.matched : 0; left;)
		hits.items[hits.count++] = take_hit(first, &left);
	reports = hits.failed ? NULL : make_reports(filter, batch, &hits, few);
	npf_reading_end();
	if (hits.items != hits.few)
		free(hits.items);
	if (!reports)
		return -ENOMEM;
	for (const struct report *at = reports; at < reports + hits.count && !result; at++)
		result = fn(context, &(struct npf_hit){ at->rule, at->packets, &at->actions });
	if (reports != few)
		free(reports);
	return result;
}

int npf_cursor_new(struct npf_filter *filter, struct npf_cursor **cursor)
{
	*cursor = calloc(1, sizeof(**cursor));
	if (!*cursor)
		return -ENOMEM;
	(*cursor)->filter = filter;
	return 0;
}

void npf_cursor_free(struct npf_cursor *cursor)
{
	free(cursor);
}

int npf_cursor_start(struct npf_cursor *cursor, const struct npf_batch *batch)
{
	int err = check(cursor->filter, batch, &cursor->target);

	cursor->batch = batch;
	cursor->left = err ? 0 : all_of(batch);
	cursor->match = (struct npf_match){ .generation = NPF_NEWEST };
	return err;
}

/* While the generation stands, no rule of an earlier match can have been freed. */
int npf_cursor_next(struct npf_cursor *cursor, const struct npf_hit **hit)
{
	struct npf_match *match = &cursor->match;
	bool found = false;
	u64 generation;

	if (!cursor->left)
		return 0;
	generation = begin_reading(cursor->filter);
	if (generation != match->generation) {
		*match = (struct npf_match){ .generation = generation, .first = cursor->first };
		run(cursor->filter, cursor->target, cursor->batch, cursor->left, match);
	}
	while (!found && cursor->left & match->matched) {
		u32 lane = __builtin_ctzll(cursor->left & match->matched);
		const struct npf_rule *rule = cursor->first[lane];

		count(cursor->filter, (struct hit){ rule, 1ull << lane }, cursor->batch->len);
		cursor->left &= ~1ull << lane;
		cursor->actions = npf_actions_of(&rule->effects);
		cursor->hit = (struct npf_hit){ rule->id, 1ull << lane, &cursor->actions };
		found = !npf_rule_drops(rule);
	}
	npf_reading_end();
	if (!found)
		cursor->left = 0;
	*hit = &cursor->hit;
	return found;
}

int npf_dispatch(struct npf_filter *filter, const struct npf_batch *batch, npf_hit_fn *fn,
		 void *context)
{
	const struct npf_hit *hit;
	struct npf_cursor cursor;
	int result;

	cursor.filter = filter;
	result = npf_cursor_start(&cursor, batch);
	while (!result && npf_cursor_next(&cursor, &hit))
		result = fn(context, hit);
	return result;
}
