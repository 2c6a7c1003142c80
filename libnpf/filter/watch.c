// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "libnpf/filter/filter.h"

#include <search.h>

/* The notes of a larger edit are not worth keeping room for. */
#define NOTES_KEPT 64

int npf_watch_note(struct npf_filter *filter, struct npf_members *set, u32 kind,
		   const struct npf_range *range)
{
	struct npf_watch *watch = &filter->watch;

	if (watch->set_count == watch->set_capacity) {
		size_t capacity = 2 * watch->set_capacity + NOTES_KEPT;
		struct npf_set_change *more = realloc(watch->sets, capacity * sizeof(*more));

		if (!more)
			return -ENOMEM;
		watch->sets = more;
		watch->set_capacity = capacity;
	}
	watch->sets[watch->set_count] = (struct npf_set_change){ set, kind };
	if (range)
		watch->sets[watch->set_count].range = *range;
	watch->set_count++;
	return 0;
}

struct catching_up {
	struct npf_filter *filter;
	int err;
};

static void note_if_edited(const void *node, VISIT visit, void *context)
{
	const struct npf_named_set *set = *(const struct npf_named_set *const *)node;
	struct catching_up *up = context;

	for (u32 kind = 0; kind < NPF_SET_KINDS && (visit == postorder || visit == leaf); kind++) {
		if (!up->err && set->kinds[kind]->state.newest->born > up->filter->clock.now)
			up->err = npf_watch_note(up->filter, set->kinds[kind], NPF_SET_REPLACED,
						 NULL);
	}
}

int npf_watcher_add(struct npf_filter *filter, struct npf_watcher *watcher)
{
	struct catching_up up = { filter };

	/* Nobody has noted what an open edit has done so far. */
	if (filter->depth && !filter->watch.first)
		twalk_r(filter->sets, note_if_edited, &up);
	if (up.err) {
		filter->watch.set_count = 0;
		return up.err;
	}
	watcher->next = filter->watch.first;
	filter->watch.first = watcher;
	return 0;
}

void npf_watcher_remove(struct npf_filter *filter, struct npf_watcher *watcher)
{
	struct npf_watcher **link = &filter->watch.first;

	while (*link && *link != watcher)
		link = &(*link)->next;
	if (*link)
		*link = watcher->next;
	if (filter->watch.first)
		return;
	free(filter->watch.sets);
	filter->watch = (struct npf_watch){ 0 };
}

const struct npf_rule *npf_body_rule(const struct npf_body *body, const struct npf_target *target)
{
	const struct npf_rule *rule = body ? body->placed : NULL;

	while (rule && rule->program != &target->program)
		rule = rule->next;
	return rule;
}

/* The clock frees nothing of an edit before the next one, so `after` may still read it all. */
int npf_watch_publish(struct npf_filter *filter, int err)
{
	struct npf_watch *watch = &filter->watch;
	struct npf_commit commit = { filter->changed, watch->sets, watch->set_count };
	struct npf_watcher *untold = watch->first;

	while (untold && !err && npf_clock_editing(&filter->clock)) {
		err = untold->before(untold, &commit);
		if (!err)
			untold = untold->next;
	}
	npf_edit_publish(filter, err);
	watch->published = !err;
	for (struct npf_watcher *told = watch->first; told != untold; told = told->next)
		told->after(told, &commit, !err);
	watch->published = false;
	watch->set_count = 0;
	if (watch->set_capacity > NOTES_KEPT) {
		free(watch->sets);
		*watch = (struct npf_watch){ watch->first };
	}
	return err;
}
