// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "vm/store/clock.h"

enum {
	/* Asked for a kilobyte or more, glibc first tidies all that was freed, which stalls. */
	PAGE_ENTRIES = 32,
	/* A grace period wakes a thread, so wait until it is worth that. */
	GRACE_ENTRIES = 256,
};

enum change {
	REPLACED, /* `object` is a cell and `old` was its version */
	SAVED,	  /* `object` points to a pointer that was `old` */
	BORN,
	DIED,
};

/* Once its edit has ended, an entry only says what to destroy, if anything. */
struct entry {
	void *object;
	union {
		void *old;
		void (*destroy)(void *);
	};
	enum change change;
};

struct npf_log_page {
	struct npf_log_page *next, *previous;
	struct entry entries[PAGE_ENTRIES];
};

/* The entry at `end`, which counts only once the caller advances `end`. */
static struct entry *next_entry(struct npf_clock *clock)
{
	struct npf_log_page *page;

	if (clock->end % PAGE_ENTRIES)
		return &clock->last->entries[clock->end % PAGE_ENTRIES];
	page = npf_alloc(sizeof(*page));
	if (!page)
		return NULL;
	page->next = NULL;
	page->previous = clock->last;
	if (clock->first)
		clock->last->next = page;
	else
		clock->first = page;
	clock->last = page;
	return page->entries;
}

static int append(struct npf_clock *clock, struct entry entry)
{
	struct entry *slot;

	if (!clock)
		return 0;
	slot = next_entry(clock);
	if (!slot)
		return -ENOMEM;
	*slot = entry;
	clock->end++;
	return 0;
}

static u32 capacity_for(const struct npf_version *old, bool private, u32 count)
{
	/* Many additions in one edit must not copy the array each time. */
	if (private && old->capacity >= 8)
		return count + count / 2;
	return count <= 1 ? 1 : (count + 3) & ~3u;
}

struct npf_version *npf_cell_edit(struct npf_clock *clock, struct npf_cell *cell, size_t entry_size,
				  u32 more)
{
	struct npf_version *old = cell->newest, *version;
	bool private = old && (!clock || old->born > clock->now);
	u32 count = old ? old->count : 0, capacity;

	if (private && count + more <= old->capacity)
		return old;
	capacity = capacity_for(old, private, count + more);
	version = npf_alloc(sizeof(*version) + capacity * entry_size);
	if (!version)
		return NULL;
	if (append(clock, (struct entry){ cell, { old }, REPLACED })) {
		npf_free(version);
		return NULL;
	}
	version->born = clock ? clock->now + 1 : 0;
	version->older = private ? old->older : old;
	version->count = count;
	version->capacity = capacity;
	if (count)
		memcpy(version->entries, old->entries, count * entry_size);
	npf_release(&cell->newest, version);
	if (!clock)
		npf_free(npf_version_block(old));
	return version;
}

void *npf_cell_insert(struct npf_clock *clock, struct npf_cell *cell, size_t entry_size, u32 index)
{
	struct npf_version *version = npf_cell_edit(clock, cell, entry_size, 1);
	char *gap;

	if (!version)
		return NULL;
	if (index >= version->count)
		return (char *)version->entries + version->count++ * entry_size;
	gap = (char *)version->entries + index * entry_size;
	memmove(gap + entry_size, gap, (version->count++ - index) * entry_size);
	return gap;
}

int npf_cell_remove(struct npf_clock *clock, struct npf_cell *cell, size_t entry_size, u32 index)
{
	struct npf_version *version = npf_cell_edit(clock, cell, entry_size, 0);
	char *gap;

	if (!version)
		return -ENOMEM;
	gap = (char *)version->entries + index * entry_size;
	memmove(gap, gap + entry_size, (--version->count - index) * entry_size);
	return 0;
}

int npf_clock_born(struct npf_clock *clock, void *object, void (*destroy)(void *))
{
	int err = append(clock, (struct entry){ object, { .destroy = destroy }, BORN });

	if (err)
		destroy(object);
	return err;
}

int npf_clock_died(struct npf_clock *clock, void *object, void (*destroy)(void *))
{
	return append(clock, (struct entry){ object, { .destroy = destroy }, DIED });
}

int npf_clock_save(struct npf_clock *clock, void *where)
{
	struct entry entry = { .object = where, .change = SAVED };

	memcpy(&entry.old, where, sizeof(entry.old));
	return append(clock, entry);
}

static void free_up_to(struct npf_clock *clock, u64 position)
{
	while (clock->freed < position) {
		struct npf_log_page *page = clock->first;
		struct entry *entry = &page->entries[clock->freed++ % PAGE_ENTRIES];

		if (entry->object)
			entry->destroy(entry->object);
		if (clock->freed % PAGE_ENTRIES == 0) {
			clock->first = page->next;
			npf_free(page);
		}
	}
}

static void poll_grace(struct npf_clock *clock)
{
	if (clock->grace && npf_grace_over(clock->grace)) {
		npf_grace_drop(clock->grace);
		clock->grace = NULL;
		clock->safe = clock->waiting;
		clock->settled = clock->grace_generation;
	}
}

void npf_clock_collect(struct npf_clock *clock)
{
	poll_grace(clock);
	free_up_to(clock, clock->safe);
}

/* Each edit frees a little more than it logged, so the queue drains and no edit stalls. */
static void reclaim(struct npf_clock *clock)
{
	u64 quota = clock->freed + 2 * (clock->end - clock->open) + 2;

	clock->open = clock->end;
	poll_grace(clock);
	free_up_to(clock, quota < clock->safe ? quota : clock->safe);
	if (!clock->grace && (clock->hurry || clock->end - clock->safe >= GRACE_ENTRIES)) {
		clock->grace = npf_grace_start();
		clock->grace_generation = clock->now;
		clock->waiting = clock->end;
		clock->hurry = false;
	}
}

static void settle(struct entry *entry, bool keep)
{
	struct npf_cell *cell = entry->object;

	switch (entry->change) {
	case REPLACED:
		entry->object = keep ? npf_version_block(entry->old) : cell->newest;
		if (!keep)
			npf_release(&cell->newest, (struct npf_version *)entry->old);
		entry->destroy = npf_free;
		break;
	case SAVED:
		if (!keep)
			memcpy(entry->object, &entry->old, sizeof(entry->old));
		entry->object = NULL;
		break;
	default:
		if (keep != (entry->change == DIED))
			entry->object = NULL;
	}
}

static void end_edit(struct npf_clock *clock, bool keep)
{
	struct npf_log_page *page = clock->last;

	for (u64 position = clock->end; position-- > clock->open;) {
		settle(&page->entries[position % PAGE_ENTRIES], keep);
		if (position % PAGE_ENTRIES == 0)
			page = page->previous;
	}
	if (keep)
		npf_release(&clock->now, clock->now + 1);
	reclaim(clock);
}

void npf_clock_commit(struct npf_clock *clock)
{
	end_edit(clock, true);
}

void npf_clock_abort(struct npf_clock *clock)
{
	end_edit(clock, false);
}

void npf_clock_destroy(struct npf_clock *clock)
{
	if (clock->grace)
		npf_grace_drop(clock->grace);
	free_up_to(clock, clock->end);
	npf_free(clock->first);
}
