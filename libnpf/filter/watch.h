/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Following a filter's commits, for whatever keeps a copy of it elsewhere.
 *
 * Both calls run under the filter's lock, in the editor's thread, and must not call the filter.
 * In `before`, sets are read as they were at `filter->clock.now`, and as they will be at
 * NPF_NEWEST. In `after` the two agree.
 */
#ifndef NPF_LIBNPF_FILTER_WATCH_H
#define NPF_LIBNPF_FILTER_WATCH_H

#include "libnpf/filter/records.h"
#include "vm/set_edit.h"

struct npf_filter;
struct npf_target;

struct npf_set_change {
	struct npf_members *set; /* one kind of a named set */
	enum {
		NPF_MEMBER_ADDED,
		NPF_MEMBER_REMOVED,
		NPF_SET_REPLACED, /* anything in it may have changed; `range` is unused */
	} kind;
	struct npf_range range;
};

struct npf_commit {
	/*
	 * Linked by `next_changed`. A record's `body` goes and its `draft` comes, and either may be
	 * NULL. npf_body_rule() gives their rules, which last until `after` returns.
	 */
	const struct npf_record *records;
	const struct npf_set_change *sets; /* in the order in which they were made */
	size_t set_count;
};

struct npf_watcher {
	/* Nothing is published yet. A negative errno aborts the commit, which returns it. */
	int (*before)(struct npf_watcher *watcher, const struct npf_commit *commit);
	/* Follows each `before` that returned 0. */
	void (*after)(struct npf_watcher *watcher, const struct npf_commit *commit, bool published);
	struct npf_watcher *next;
};

/* A filter's watchers, and what they are yet to be told. Starts zeroed. */
struct npf_watch {
	struct npf_watcher *first;
	struct npf_set_change *sets;
	size_t set_count, set_capacity;
	bool published; /* the drafts are in force, though not yet the bodies */
};

/*
 * Call these two with the filter's lock. A watcher that reads the committed rules and sets before
 * it lets go of the lock misses nothing, even if an edit is open. Adding fails with -ENOMEM.
 */
int npf_watcher_add(struct npf_filter *filter, struct npf_watcher *watcher);
void npf_watcher_remove(struct npf_filter *filter, struct npf_watcher *watcher);

/* A body's rule in a target's program. NULL if it matches nothing there, or `body` is NULL. */
const struct npf_rule *npf_body_rule(const struct npf_body *body, const struct npf_target *target);

/* The rest is for the filter itself. `range` may be NULL. */
int npf_watch_note(struct npf_filter *filter, struct npf_members *set, u32 kind,
		   const struct npf_range *range);

/* Commit or abort the clock's edit, according to `err` and the watchers. Returns the result. */
int npf_watch_publish(struct npf_filter *filter, int err);

#endif
