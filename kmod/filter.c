// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "kmod/filter.h"

#include "kmod/bounds.h"
#include "kmod/names.h"
#include "kmod/steps.h"
#include "vm/rules/match.h"
#include "vm/scalar.h"

#define DEEP_FLAGS (NPF_KMOD_EDIT_DEEP | NPF_KMOD_EDIT_NO_TUNNELS)
#define LARGE_EDIT (64 << 10)

/* Frees filters, which takes too long for an RCU callback. */
static struct workqueue_struct *reaper;

static const struct npf_rule *first_match(const struct npf_kfilter *filter, u64 generation,
					  const struct npf_frame *frame)
{
	const struct npf_rule *first = NULL;
	struct npf_match match = { .generation = generation, .first = &first };

	npf_scalar_match(&filter->program, frame, 0, &match);
	return first;
}

const struct npf_effects *npf_slot_match(const struct npf_filter_slot *slot, const u8 *data,
					 u32 caplen, u32 len)
{
	static const struct npf_effects plain;
	const struct npf_kfilter *filter = rcu_dereference(slot->live);
	const struct npf_rule *rule;

	if (!filter)
		return &plain;
	rule = first_match(filter, npf_acquire(&filter->clock.now),
			   &(struct npf_frame){ data, caplen, len });
	return rule ? &rule->effects : NULL;
}

bool npf_slot_keeps(const struct npf_filter_slot *slot, struct npf_tap *tap,
		    const struct npf_packet *packet, u32 *needed)
{
	const struct npf_kfilter *filter = rcu_dereference(slot->live);
	struct npf_frame frame = { .len = packet->len };
	const struct npf_rule *rule;
	u64 generation;

	*needed = packet->caplen;
	if (!filter)
		return true;
	/* In this order, the reach covers the rules of this generation. */
	generation = npf_acquire(&filter->clock.now);
	frame.caplen = *needed = min(packet->caplen, READ_ONCE(filter->reach));
	frame.data = npf_tap_bytes(tap, packet, frame.caplen);
	rule = first_match(filter, generation, &frame);
	return rule && !npf_rule_drops(rule);
}

static void destroy(struct npf_kfilter *filter)
{
	npf_clock_destroy(&filter->clock);
	npf_program_destroy(&filter->program);
	npf_names_destroy(&filter->rules, npf_rule_free);
	npf_names_destroy(&filter->sets, npf_set_release);
	npf_free(filter);
}

static void on_retired(struct work_struct *work)
{
	destroy(container_of(to_rcu_work(work), struct npf_kfilter, retire));
}

static struct npf_kfilter *create(const struct npf_kmod_edit *edit, u32 linktype)
{
	struct npf_kfilter *filter = npf_zalloc(sizeof(*filter));

	if (!filter)
		return NULL;
	INIT_RCU_WORK(&filter->retire, on_retired);
	filter->program.selector = (struct npf_field){ .offset = edit->selector_offset,
						       .width = edit->selector_width };
	if (edit->flags & NPF_KMOD_EDIT_DEEP && npf_walk_knows(linktype)) {
		filter->program.deep = true;
		filter->program.walk = linktype;
		if (edit->flags & NPF_KMOD_EDIT_NO_TUNNELS)
			filter->program.walk |= NPF_WALK_NO_TUNNELS;
		filter->reach = U32_MAX;
	}
	if (npf_names_init(&filter->rules) || npf_names_init(&filter->sets)) {
		destroy(filter);
		return NULL;
	}
	return filter;
}

static struct npf_kfilter *live_of(const struct npf_filter_slot *slot)
{
	return rcu_dereference_protected(slot->live, true);
}

static void publish(struct npf_filter_slot *slot, struct npf_kfilter *filter)
{
	struct npf_kfilter *old = live_of(slot);

	rcu_assign_pointer(slot->live, filter);
	if (old)
		queue_rcu_work(reaper, &old->retire);
}

static void abort_batch(struct npf_filter_slot *slot)
{
	struct npf_kfilter *filter = slot->editing;

	if (!filter)
		return;
	slot->editing = NULL;
	npf_clock_abort(&filter->clock);
	if (filter != live_of(slot))
		destroy(filter);
}

static int commit_batch(struct npf_filter_slot *slot)
{
	struct npf_kfilter *filter = slot->editing;

	if (filter->listed_work + npf_index_work(&filter->program) > NPF_KMOD_WORK_MAX)
		return -E2BIG;
	slot->editing = NULL;
	npf_clock_commit(&filter->clock);
	if (filter != live_of(slot))
		publish(slot, filter);
	return 0;
}

void npf_slot_clear(struct npf_filter_slot *slot)
{
	abort_batch(slot);
	publish(slot, NULL);
}

static bool edit_valid(const struct npf_kmod_edit *edit)
{
	u32 width = edit->selector_width;

	if (edit->reserved)
		return false;
	if (edit->flags & NPF_KMOD_EDIT_FRESH)
		return !(edit->flags & ~(NPF_KMOD_EDIT_FRESH | NPF_KMOD_EDIT_MORE | DEEP_FLAGS)) &&
		       width <= 4 && width != 3;
	if (width || edit->selector_offset)
		return false;
	if (edit->flags == NPF_KMOD_EDIT_ABORT || edit->flags == NPF_KMOD_EDIT_NONE)
		return !edit->size;
	return !(edit->flags & ~NPF_KMOD_EDIT_MORE);
}

static int open_batch(struct npf_filter_slot *slot, const struct npf_kmod_edit *edit, u32 linktype)
{
	if (edit->flags & NPF_KMOD_EDIT_FRESH) {
		abort_batch(slot);
		slot->editing = create(edit, linktype);
		return slot->editing ? 0 : -ENOMEM;
	}
	if (!slot->editing)
		slot->editing = live_of(slot);
	return slot->editing ? 0 : -ENOENT;
}

static int take_steps(struct npf_kfilter *filter, const struct npf_kmod_edit *edit)
{
	void *steps;
	int err;

	if (edit->size > NPF_KMOD_EDIT_SIZE_MAX)
		return -E2BIG;
	/* Or the table before last would still be there while a large one is built. */
	if (edit->size >= LARGE_EDIT)
		npf_clock_collect(&filter->clock);
	steps = npf_alloc(edit->size);
	if (!steps)
		return -ENOMEM;
	if (copy_from_user(steps, u64_to_user_ptr(edit->steps), edit->size))
		err = -EFAULT;
	else
		err = npf_steps_apply(filter, steps, edit->size);
	npf_free(steps);
	return err;
}

int npf_slot_edit(struct npf_filter_slot *slot, const struct npf_kmod_edit *edit, u32 linktype)
{
	int err = edit_valid(edit) ? 0 : -EINVAL;

	if (!err && edit->flags == NPF_KMOD_EDIT_NONE) {
		npf_slot_clear(slot);
		return 0;
	}
	if (!err && edit->flags != NPF_KMOD_EDIT_ABORT) {
		err = open_batch(slot, edit, linktype) ?: take_steps(slot->editing, edit);
		if (!err && edit->flags & NPF_KMOD_EDIT_MORE)
			return 0;
		err = err ?: commit_batch(slot);
	}
	abort_batch(slot);
	return err;
}

int npf_filters_init(void)
{
	reaper = alloc_workqueue("npf", WQ_UNBOUND, 0);
	return reaper ? 0 : -ENOMEM;
}

void npf_filters_exit(void)
{
	rcu_barrier();
	destroy_workqueue(reaper);
}
