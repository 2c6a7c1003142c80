// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* While a mirror follows a filter, that filter's lock guards it. */
#include "libnpf/kmod/mirror.h"

#include "libnpf/filter/filter.h"
#include "libnpf/kmod/batch.h"

#include <search.h>
#include <stdatomic.h>
#include <stdio.h>

struct npf_mirror {
	struct npf_watcher watcher; /* first, so that one is the other */
	struct npf_mirror_opts opts;
	struct npf_filter *filter;
	struct npf_target *target;
	struct npf_kmod_batch batch;
	void *sets; /* a tsearch(3) tree of the named sets that the module has */
	atomic_bool refused;
	u64 shrinkings; /* commits that took something away since the refusal */
};

static int by_address(const void *a, const void *b)
{
	return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static void leave(void *set)
{
	(void)set;
}

static void forget_sets(struct npf_mirror *mirror)
{
	tdestroy(mirror->sets, leave);
	mirror->sets = NULL;
}

static bool knows(struct npf_mirror *mirror, const struct npf_members *set)
{
	return tfind(set, &mirror->sets, by_address);
}

/* A set that no rule has tested stays out of the kernel. */
static void put_rule(struct npf_mirror *mirror, const struct npf_rule *rule)
{
	for (u32 i = 0; i < rule->code->tree.set_count; i++) {
		const struct npf_members *set = rule->code->tree.sets[i];

		if (!set->name || knows(mirror, set))
			continue;
		if (!tsearch(set, &mirror->sets, by_address))
			mirror->batch.err = -ENOMEM;
		npf_batch_put_set(&mirror->batch, set, false, mirror->filter->clock.now);
	}
	npf_batch_put_rule(&mirror->batch, rule);
}

/* With `drafts`, they have just been published, and are yet to become the records' bodies. */
static int send_whole(struct npf_mirror *mirror, bool drafts)
{
	u32 count;
	struct npf_record **records = npf_records_sorted(&mirror->filter->records, &count);

	if (!records)
		return -ENOMEM;
	forget_sets(mirror);
	npf_batch_fresh(&mirror->batch, &mirror->target->program);
	for (u32 i = 0; i < count && !mirror->batch.err; i++) {
		const struct npf_record *record = records[i];
		const struct npf_rule *rule = npf_body_rule(
			drafts && record->changed ? record->draft : record->body, mirror->target);

		if (rule)
			put_rule(mirror, rule);
	}
	free(records);
	return npf_batch_commit(&mirror->batch);
}

static int send_changes(struct npf_mirror *mirror, const struct npf_commit *commit)
{
	for (size_t i = 0; i < commit->set_count; i++) {
		const struct npf_set_change *change = &commit->sets[i];

		if (!knows(mirror, change->set))
			continue;
		if (change->kind == NPF_SET_REPLACED)
			npf_batch_put_set(&mirror->batch, change->set, true,
					  mirror->filter->clock.now);
		else
			npf_batch_change_set(&mirror->batch, change->set,
					     change->kind == NPF_MEMBER_ADDED, &change->range);
	}
	for (const struct npf_record *at = commit->records; at; at = at->next_changed) {
		const struct npf_rule *old = npf_body_rule(at->body, mirror->target);
		const struct npf_rule *rule = npf_body_rule(at->draft, mirror->target);

		if (rule)
			put_rule(mirror, rule);
		else if (old)
			npf_batch_delete_rule(&mirror->batch, old);
	}
	return npf_batch_commit(&mirror->batch);
}

static void fall_back(struct npf_mirror *mirror, int err)
{
	char message[200];

	npf_batch_no_filter(&mirror->batch);
	if (atomic_exchange(&mirror->refused, true))
		return;
	mirror->shrinkings = 0;
	snprintf(message, sizeof(message),
		 "npf.ko keeps every packet, and the filter runs in userspace: %s",
		 err == -E2BIG	  ? "it is past the module's limit on the work for one packet"
		 : err == -ENOMEM ? "the module has no memory for it"
				  : strerror(-err));
	if (mirror->opts.warn)
		mirror->opts.warn(mirror->opts.warn_context, message);
}

static void start_over(struct npf_mirror *mirror, bool drafts)
{
	int err = send_whole(mirror, drafts);

	if (err)
		fall_back(mirror, err);
	else
		mirror->refused = false;
}

static bool may_shrink(const struct npf_commit *commit)
{
	for (const struct npf_record *at = commit->records; at; at = at->next_changed) {
		if (at->body)
			return true;
	}
	for (size_t i = 0; i < commit->set_count; i++) {
		if (commit->sets[i].kind != NPF_MEMBER_ADDED)
			return true;
	}
	return false;
}

static int before(struct npf_watcher *watcher, const struct npf_commit *commit)
{
	(void)watcher;
	(void)commit;
	return 0;
}

/*
 * The module's bounds remember rules that have gone, so it may take the whole where it refuses a
 * change. Once it has refused that too, each new try waits twice as long as the last.
 */
static void after(struct npf_watcher *watcher, const struct npf_commit *commit, bool published)
{
	struct npf_mirror *mirror = (struct npf_mirror *)watcher;

	if (!published)
		return;
	if (mirror->refused ? may_shrink(commit) && __builtin_popcountll(++mirror->shrinkings) == 1
			    : send_changes(mirror, commit) != 0)
		start_over(mirror, true);
}

struct npf_mirror *npf_mirror_new(const struct npf_mirror_opts *opts)
{
	struct npf_mirror *mirror = calloc(1, sizeof(*mirror));

	if (!mirror)
		return NULL;
	mirror->watcher = (struct npf_watcher){ before, after };
	mirror->opts = *opts;
	mirror->batch.fd = opts->fd;
	mirror->batch.edit.filter = opts->slot;
	return mirror;
}

static void unfollow(struct npf_mirror *mirror)
{
	if (!mirror->filter)
		return;
	pthread_mutex_lock(&mirror->filter->lock);
	npf_watcher_remove(mirror->filter, &mirror->watcher);
	pthread_mutex_unlock(&mirror->filter->lock);
	mirror->filter = NULL;
}

void npf_mirror_free(struct npf_mirror *mirror)
{
	if (!mirror)
		return;
	unfollow(mirror);
	forget_sets(mirror);
	free(mirror->batch.steps);
	free(mirror);
}

static int watch(struct npf_mirror *mirror, struct npf_filter *filter)
{
	int err;

	mirror->target = npf_target_for(filter, mirror->opts.linktype);
	if (!mirror->target)
		return -ENOMEM;
	pthread_mutex_lock(&filter->lock);
	err = npf_watcher_add(filter, &mirror->watcher);
	if (!err) {
		mirror->filter = filter;
		start_over(mirror, false);
	}
	pthread_mutex_unlock(&filter->lock);
	return err;
}

int npf_mirror_follow(struct npf_mirror *mirror, struct npf_filter *filter, struct npf_diag *diag)
{
	if (filter == mirror->filter)
		return 0;
	unfollow(mirror);
	mirror->refused = false;
	if (filter && !watch(mirror, filter))
		return 0;
	npf_batch_no_filter(&mirror->batch);
	return filter ? npf_no_memory(diag) : 0;
}

bool npf_mirror_refused(const struct npf_mirror *mirror)
{
	return mirror->refused;
}
