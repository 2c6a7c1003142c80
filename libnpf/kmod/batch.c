// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "libnpf/kmod/batch.h"

#include "vm/walk.h"

#include <sys/ioctl.h>

/* Steps are handed over once they take up this much. */
#define PILE_MAX (256u << 10)

struct filling {
	struct npf_kmod_batch *batch;
	const struct npf_members *set;
};

static int call(const struct npf_kmod_batch *batch, u32 flags)
{
	struct npf_kmod_edit edit = { .filter = batch->edit.filter, .flags = flags };

	return ioctl(batch->fd, NPF_KMOD_EDIT, &edit) ? -errno : 0;
}

static void hand_over(struct npf_kmod_batch *batch, u32 flags)
{
	batch->edit.flags |= flags;
	batch->edit.steps = (uintptr_t)batch->steps;
	if (!batch->err && ioctl(batch->fd, NPF_KMOD_EDIT, &batch->edit))
		batch->err = -errno;
	batch->edit = (struct npf_kmod_edit){ .filter = batch->edit.filter };
}

/* Zeroed room at the end of the pile, or NULL. */
static void *extend(struct npf_kmod_batch *batch, size_t size)
{
	size_t used = batch->edit.size;

	if (!batch->err && size > NPF_KMOD_EDIT_SIZE_MAX - used)
		batch->err = -E2BIG;
	if (!batch->err && used + size > batch->capacity) {
		u8 *steps = realloc(batch->steps, 2 * (used + size));

		if (!steps) {
			batch->err = -ENOMEM;
			return NULL;
		}
		batch->steps = steps;
		batch->capacity = 2 * (used + size);
	}
	if (batch->err)
		return NULL;
	batch->edit.size += size;
	return memset(batch->steps + used, 0, size);
}

/* Returns the room for what follows the step's header, or NULL. */
static void *add_step(struct npf_kmod_batch *batch, u32 op, u64 first, u64 second, size_t size)
{
	struct npf_kmod_step *step;

	size = (size + 7) & ~7ul;
	if (batch->edit.size >= PILE_MAX)
		hand_over(batch, NPF_KMOD_EDIT_MORE);
	batch->last = batch->edit.size;
	step = extend(batch, sizeof(*step) + size);
	if (!step)
		return NULL;
	*step = (struct npf_kmod_step){ op, size, { first, second } };
	return step + 1;
}

void npf_batch_fresh(struct npf_kmod_batch *batch, const struct npf_program *program)
{
	batch->edit.flags = NPF_KMOD_EDIT_FRESH;
	if (program->deep)
		batch->edit.flags |= NPF_KMOD_EDIT_DEEP;
	if (program->walk & NPF_WALK_NO_TUNNELS)
		batch->edit.flags |= NPF_KMOD_EDIT_NO_TUNNELS;
	batch->edit.selector_offset = program->selector.offset;
	batch->edit.selector_width = program->selector.width;
}

static void new_set(struct npf_kmod_batch *batch, u64 name, const struct npf_members *set)
{
	size_t size = set->ordered_count * sizeof(*set->ordered);
	struct npf_kmod_set *out = add_step(batch, NPF_KMOD_SET_NEW, name, 0, sizeof(*out) + size);

	if (!out)
		return;
	*out = (struct npf_kmod_set){ set->width, set->ordered_count };
	if (size)
		memcpy(out + 1, set->ordered, size);
}

/* A rule's own lists need a name only while it is sent. No address is odd. */
static u64 name_of(const struct npf_tree *tree, u32 i)
{
	return tree->sets[i]->name ? (uintptr_t)tree->sets[i] : 2ull * i + 1;
}

static void write_rule(struct npf_kmod_batch *batch, const struct npf_rule *rule)
{
	const struct npf_tree *tree = &rule->code->tree;
	size_t insns = tree->count * sizeof(*tree->insns);
	struct npf_kmod_rule *out =
		add_step(batch, NPF_KMOD_RULE_PUT, rule->order.group, rule->order.own,
			 sizeof(*out) + tree->set_count * sizeof(u64) + insns);
	u64 *names;

	if (!out)
		return;
	*out = (struct npf_kmod_rule){ .sets = tree->set_count,
				       .insns = tree->count,
				       .flags = rule->effects.flags,
				       .priority = rule->effects.priority,
				       .queue = rule->effects.queue,
				       .cutoff = rule->effects.cutoff };
	names = (u64 *)(out + 1);
	for (u32 i = 0; i < tree->set_count; i++)
		names[i] = name_of(tree, i);
	memcpy(names + tree->set_count, tree->insns, insns);
}

void npf_batch_put_rule(struct npf_kmod_batch *batch, const struct npf_rule *rule)
{
	const struct npf_tree *tree = &rule->code->tree;

	for (u32 i = 0; i < tree->set_count; i++) {
		if (!tree->sets[i]->name)
			new_set(batch, name_of(tree, i), tree->sets[i]);
	}
	write_rule(batch, rule);
	for (u32 i = 0; i < tree->set_count; i++) {
		if (!tree->sets[i]->name)
			add_step(batch, NPF_KMOD_SET_FORGET, name_of(tree, i), 0, 0);
	}
}

void npf_batch_delete_rule(struct npf_kmod_batch *batch, const struct npf_rule *rule)
{
	add_step(batch, NPF_KMOD_RULE_DELETE, rule->order.group, rule->order.own, 0);
}

static struct npf_kmod_step *last_step(const struct npf_kmod_batch *batch)
{
	return (void *)(batch->steps + batch->last);
}

void npf_batch_change_set(struct npf_kmod_batch *batch, const struct npf_members *set, bool add,
			  const struct npf_range *range)
{
	u32 op = add ? NPF_KMOD_SET_ADD : NPF_KMOD_SET_REMOVE;
	struct npf_range *out;

	if (!batch->edit.size || batch->edit.size >= PILE_MAX || batch->err ||
	    last_step(batch)->op != op || last_step(batch)->name[0] != (uintptr_t)set)
		add_step(batch, op, (uintptr_t)set, 0, 0);
	out = extend(batch, sizeof(*out));
	if (!out)
		return;
	*out = *range;
	last_step(batch)->size += sizeof(*out);
}

static bool add_member(void *context, const struct npf_range *range)
{
	const struct filling *filling = context;

	npf_batch_change_set(filling->batch, filling->set, true, range);
	return !filling->batch->err;
}

void npf_batch_put_set(struct npf_kmod_batch *batch, const struct npf_members *set, bool known,
		       u64 generation)
{
	if (known)
		add_step(batch, NPF_KMOD_SET_CLEAR, (uintptr_t)set, 0, 0);
	else
		new_set(batch, (uintptr_t)set, set);
	npf_members_visit(npf_members_at(set, generation), set->width, generation, add_member,
			  &(struct filling){ batch, set });
}

int npf_batch_commit(struct npf_kmod_batch *batch)
{
	int err;

	hand_over(batch, 0);
	err = batch->err;
	batch->err = 0;
	if (err)
		call(batch, NPF_KMOD_EDIT_ABORT);
	return err;
}

int npf_batch_no_filter(struct npf_kmod_batch *batch)
{
	return call(batch, NPF_KMOD_EDIT_NONE);
}
