/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The inside of a filter.
 *
 * Matching reads `targets`, the clock and the programs, with no lock. All else is under `lock`,
 * which is held for one call at a time. An open edit belongs to `editor`, and other threads' edits
 * wait on `idle`. Edits of sets go straight to the clock. Edits of a rule collect in its draft,
 * which the commit puts into each program, so several changes to one rule cost one insertion.
 */
#ifndef NPF_LIBNPF_FILTER_FILTER_H
#define NPF_LIBNPF_FILTER_FILTER_H

#include "compiler/compiler.h"
#include "libnpf/abi.h"
#include "libnpf/filter/records.h"
#include "libnpf/filter/watch.h"
#include "libnpf/jit/jit.h"

#include <npf/rule.h>
#include <pthread.h>

/* The program for a link type. The list only grows, at its head. */
struct npf_target {
	struct npf_target *next;
	u32 linktype;
	u32 warnings;
	struct npf_jit_slot jit;
	struct npf_program program;
};

struct npf_named_set {
	const char *name;
	struct npf_members *kinds[NPF_SET_KINDS];
};

struct npf_filter {
	struct npf_target *targets;
	const struct npf_engine *engine;
	struct npf_jit jit;
	struct npf_compile_opts opts;
	struct npf_clock clock;

	pthread_mutex_t lock;
	pthread_cond_t idle;
	pthread_t editor;
	u32 depth;   /* of begun edits */
	int failure; /* dooms the open edit */
	u32 edit_warnings;
	u32 blind_spots; /* of any expression so far: see npf_lint_syntax() */
	struct npf_record *changed, **changed_end;
	struct npf_watch watch;

	struct npf_records records;
	u64 first_group, last_group;
	void *sets; /* a tsearch(3) tree */
};

/* Bracket a call that edits. Leaving commits, unless an edit is open, and returns the result. */
void npf_edit_enter(struct npf_filter *filter);
int npf_edit_leave(struct npf_filter *filter, int result, struct npf_diag *diag);

/* Whether this thread's calls see the open edit. */
static inline bool npf_edit_is_mine(const struct npf_filter *filter)
{
	return filter->depth && pthread_equal(filter->editor, pthread_self());
}

/* Commit the clock's edit, or after an error abort it. */
static inline void npf_edit_publish(struct npf_filter *filter, int err)
{
	if (err)
		npf_clock_abort(&filter->clock);
	else if (npf_clock_editing(&filter->clock))
		npf_clock_commit(&filter->clock);
}

/* Make `draft` what the commit will publish. NULL removes the rule. */
void npf_edit_stage(struct npf_filter *filter, struct npf_record *record, struct npf_body *draft);

/* Stage a new rule, which takes over `body` even if this fails. `original` may be NULL. */
int npf_rule_create(struct npf_filter *filter, struct npf_body *body,
		    const struct npf_record *original, const struct npf_rule_opts *opts,
		    npf_rule_t *rule, struct npf_diag *diag);

/* The rule as this thread sees it, or NULL and -ESTALE's message. */
struct npf_body *npf_rule_find(struct npf_filter *filter, npf_rule_t rule,
			       struct npf_record **record, struct npf_diag *diag);

struct npf_actions npf_actions_of(const struct npf_effects *effects);

/* Put a body into a target's program, unless it can match nothing there. */
int npf_target_add(struct npf_filter *filter, struct npf_clock *clock, struct npf_target *target,
		   struct npf_record *record, struct npf_body *body);

/* Takes the lock. NULL if there is no memory. */
struct npf_target *npf_target_make(struct npf_filter *filter, u32 linktype);
void npf_target_free(struct npf_target *target);

static inline struct npf_target *npf_target_find(struct npf_filter *filter, u32 linktype)
{
	struct npf_target *target = npf_acquire(&filter->targets);

	while (target && target->linktype != linktype)
		target = target->next;
	return target;
}

static inline struct npf_target *npf_target_for(struct npf_filter *filter, u32 linktype)
{
	struct npf_target *target = npf_target_find(filter, linktype);

	return likely(target) ? target : npf_target_make(filter, linktype);
}

/* npf_match() with no short cut. */
int npf_match_program(struct npf_filter *filter, u32 linktype, const void *data, u32 caplen,
		      u32 len);

/* The `find` of a struct npf_scope whose context is a filter. */
struct npf_members *const *npf_sets_find(void *filter, const char *name, u32 wanted);
void npf_sets_free(struct npf_filter *filter);

/* Lint a body if it has a new expression. */
void npf_advise(struct npf_filter *filter, const struct npf_record *record,
		const struct npf_body *body);

/* Call it with the lock. */
void npf_warn(struct npf_filter *filter, const char *format, ...)
	__attribute__((format(printf, 2, 3), cold));

#endif
