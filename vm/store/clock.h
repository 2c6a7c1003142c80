/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Edits that readers see all at once, without a lock.
 *
 * Shared data lives in cells. A cell points to its newest version, an array that never changes
 * once it is published, and each version points to the one that it replaced. A reader loads the
 * clock's generation once, inside npf_read_begin(), and skips versions born after it. The editor
 * stamps its versions with the next generation, so a commit is one store, and logs them, so an
 * abort can put everything back. The log then serves as the queue of what to free once the
 * readers have left, which is why neither can fail.
 *
 * The caller admits one editor at a time. A NULL clock edits data that no reader can reach yet.
 */
#ifndef NPF_VM_STORE_CLOCK_H
#define NPF_VM_STORE_CLOCK_H

#include "vm/port.h"

struct npf_version {
	u64 born;
	struct npf_version *older; /* may dangle once no reader is older than `born` */
	u32 count;
	u32 capacity; /* 0 for one that is part of a larger block, and goes with that */
	u64 entries[];
};

/* The version if it is a block of its own, for npf_free(), or else NULL. */
NPF_INLINE void *npf_version_block(struct npf_version *version)
{
	return version && version->capacity ? version : NULL;
}

struct npf_cell {
	struct npf_version *newest;
};

struct npf_log_page;

struct npf_clock {
	u64 now;
	char padding[56]; /* keeps the editor's own stores out of the readers' cache line */
	u64 settled;	  /* no reader is older than this */
	struct npf_log_page *first, *last;
	/* Positions in the log, in rising order. */
	u64 freed;   /* before this, gone */
	u64 safe;    /* out of all readers' reach */
	u64 waiting; /* safe once `grace` is over */
	u64 open;    /* from here on, the edit in progress */
	u64 end;
	struct npf_grace *grace;
	u64 grace_generation;
	bool hurry; /* something large is waiting */
};

/* The generation at which the editor reads its own edits. */
#define NPF_NEWEST (~0ull)

NPF_INLINE const struct npf_version *npf_cell_read(const struct npf_cell *cell, u64 generation)
{
	const struct npf_version *version = npf_acquire(&cell->newest);

	while (version && unlikely(version->born > generation))
		version = version->older;
	return version;
}

/* The entries of a cell that is known to have a version. */
NPF_INLINE const void *npf_cell_entries(const struct npf_cell *cell, u64 generation)
{
	const struct npf_version *version = npf_acquire(&cell->newest);

	while (unlikely(version->born > generation))
		version = version->older;
	return version->entries;
}

/* A version that the editor may change, with room for `more` further entries, or NULL. */
struct npf_version *npf_cell_edit(struct npf_clock *clock, struct npf_cell *cell, size_t entry_size,
				  u32 more);

/* The same for a cell that holds one entry. Returns the entry. */
NPF_INLINE void *npf_cell_edit_one(struct npf_clock *clock, struct npf_cell *cell,
				   size_t entry_size)
{
	struct npf_version *version = npf_cell_edit(clock, cell, entry_size, 0);

	return version ? version->entries : NULL;
}

/* Open a gap at `index`, or at the end if that is past it. Returns the gap, or NULL. */
void *npf_cell_insert(struct npf_clock *clock, struct npf_cell *cell, size_t entry_size, u32 index);

int npf_cell_remove(struct npf_clock *clock, struct npf_cell *cell, size_t entry_size, u32 index);

/* Destroy `object` if this edit is aborted, or at once if that cannot be arranged. */
int npf_clock_born(struct npf_clock *clock, void *object, void (*destroy)(void *));

/* Destroy `object` after this edit is committed and its readers have left. */
int npf_clock_died(struct npf_clock *clock, void *object, void (*destroy)(void *));

/* Restore the pointer at `where`, which only the editor reads, if this edit is aborted. */
int npf_clock_save(struct npf_clock *clock, void *where);

NPF_INLINE bool npf_clock_editing(const struct npf_clock *clock)
{
	return clock->end != clock->open;
}

void npf_clock_commit(struct npf_clock *clock);
void npf_clock_abort(struct npf_clock *clock);

/* Free all that readers have left, however much that is. */
void npf_clock_collect(struct npf_clock *clock);

/* Free all that is queued. There must be no reader, and no edit in progress. */
void npf_clock_destroy(struct npf_clock *clock);

#endif
