// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Opening, publishing and undoing edits. */
#include "libnpf/filter/filter.h"

void npf_edit_stage(struct npf_filter *filter, struct npf_record *record, struct npf_body *draft)
{
	if (record->changed) {
		npf_body_free(record->draft, record->body, draft);
	} else {
		record->changed = true;
		record->next_changed = NULL;
		*filter->changed_end = record;
		filter->changed_end = &record->next_changed;
	}
	record->draft = draft;
	if (draft)
		npf_advise(filter, record, draft);
}

static int place(struct npf_filter *filter, struct npf_record *record)
{
	struct npf_rule *rule = record->body ? record->body->placed : NULL;
	struct npf_target *target = record->draft ? filter->targets : NULL;
	int err = 0;

	for (; rule && !err; rule = rule->next)
		err = npf_program_remove(&filter->clock, rule);
	for (; target && !err; target = target->next)
		err = npf_target_add(filter, &filter->clock, target, record, record->draft);
	if (!err && record->body && !record->draft)
		err = npf_clock_died(&filter->clock, record, free);
	return err;
}

/* The clock frees placed rules, and the records that readers may still count in. */
static void settle(struct npf_filter *filter, struct npf_record *record, bool keep)
{
	struct npf_body *kept = keep ? record->draft : record->body;
	bool published = record->body;

	npf_body_free(keep ? record->body : record->draft, kept, NULL);
	record->body = kept;
	record->changed = false;
	if (kept)
		return;
	npf_records_remove(&filter->records, record);
	if (!published)
		free(record);
}

static int finish(struct npf_filter *filter)
{
	struct npf_record *record;
	int err = filter->failure;

	for (record = filter->changed; record && !err; record = record->next_changed)
		err = place(filter, record);
	if (!err && filter->changed)
		err = npf_jit_before_commit(filter);
	if (unlikely(filter->watch.first))
		err = npf_watch_publish(filter, err);
	else
		npf_edit_publish(filter, err);
	while ((record = filter->changed)) {
		filter->changed = record->next_changed;
		settle(filter, record, !err);
	}
	filter->changed_end = &filter->changed;
	filter->failure = 0;
	filter->edit_warnings = 0;
	npf_jit_after_commit(filter);
	return err;
}

void npf_edit_enter(struct npf_filter *filter)
{
	pthread_mutex_lock(&filter->lock);
	while (filter->depth && !npf_edit_is_mine(filter))
		pthread_cond_wait(&filter->idle, &filter->lock);
}

int npf_edit_leave(struct npf_filter *filter, int result, struct npf_diag *diag)
{
	int err = filter->depth ? 0 : finish(filter);

	pthread_mutex_unlock(&filter->lock);
	if (err && result >= 0)
		result = err;
	return result == -ENOMEM ? npf_no_memory(diag) : result;
}

void npf_filter_begin(struct npf_filter *filter)
{
	npf_edit_enter(filter);
	filter->editor = pthread_self();
	filter->depth++;
	pthread_mutex_unlock(&filter->lock);
}

static int end(struct npf_filter *filter, int failure)
{
	int err = -EINVAL;

	pthread_mutex_lock(&filter->lock);
	if (npf_edit_is_mine(filter)) {
		if (!filter->failure)
			filter->failure = failure;
		err = --filter->depth ? filter->failure : finish(filter);
		if (!filter->depth)
			pthread_cond_broadcast(&filter->idle);
	}
	pthread_mutex_unlock(&filter->lock);
	return err;
}

int npf_filter_commit(struct npf_filter *filter)
{
	return end(filter, 0);
}

int npf_filter_abort(struct npf_filter *filter)
{
	return end(filter, -ECANCELED) == -EINVAL ? -EINVAL : 0;
}
