// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The library's counters are not used, because -c stops inside a batch. */
#include "npfc/rules.h"

#include "npfc/message.h"
#include "npfc/util.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The slot that holds this handle, or the empty one that would. */
static uint32_t *find_slot(const struct rules *rules, npf_rule_t handle)
{
	uint64_t slot = handle * 0x9e3779b97f4a7c15 >> (64 - rules->slot_bits);

	while (rules->slots[slot] && rules->all[rules->slots[slot] - 1].handle != handle)
		slot = (slot + 1) & (((uint64_t)1 << rules->slot_bits) - 1);
	return &rules->slots[slot];
}

static int by_name(const void *left, const void *right)
{
	return strcmp((*(const struct rule *const *)left)->name,
		      (*(const struct rule *const *)right)->name);
}

/* `known` is the first `count` rules, sorted by name. There is room for one more. */
static int adopt(struct rules *rules, npf_rule_t handle, struct rule **known, size_t count)
{
	struct npf_actions actions = { .size = sizeof(actions) };
	struct npf_rule_info info = { .size = sizeof(info) };
	int err = npf_rule_get(rules->filter, handle, &info, &actions);
	struct rule key = { .name = info.name }, *rule = &key, **found;

	if (err)
		return fail("cannot list the rules: %s", strerror(-err));
	found = bsearch(&rule, known, count, sizeof(struct rule *), by_name);
	rule = found ? *found : &rules->all[rules->count];
	if (!found) {
		*rule = (struct rule){ .name = strdup(info.name) };
		if (!rule->name)
			return fail_memory();
		rules->count++;
	}
	rule->handle = handle;
	rule->snaplen = actions.snaplen;
	rule->drops = actions.flags & NPF_ACTION_DROP;
	rules->cuts |= actions.snaplen;
	*find_slot(rules, handle) = (uint32_t)(rule - rules->all) + 1;
	return 0;
}

/* For `more` rules besides those that are known. It empties the table of handles. */
static int make_room(struct rules *rules, size_t more)
{
	uint32_t slot_bits = 65 - (uint32_t)__builtin_clzll(more + 1);
	size_t room = rules->count + more + 1;
	void *all = reallocarray(rules->all, room, sizeof(*rules->all));
	void *hits = reallocarray(rules->hits, room, sizeof(*rules->hits));
	uint32_t *slots = calloc((size_t)1 << slot_bits, sizeof(*slots));

	rules->all = all ? all : rules->all;
	rules->hits = hits ? hits : rules->hits;
	if (!all || !hits || !slots) {
		free(slots);
		return fail_memory();
	}
	free(rules->slots);
	rules->slots = slots;
	rules->slot_bits = slot_bits;
	return 0;
}

static int adopt_all(struct rules *rules, const npf_rule_t *handles, size_t count)
{
	size_t before = rules->count;
	struct rule **known = calloc(before + 1, sizeof(struct rule *));
	int err = 0;

	if (!known)
		return fail_memory();
	for (size_t i = 0; i < before; i++) {
		known[i] = &rules->all[i];
		known[i]->handle = 0;
	}
	qsort(known, before, sizeof(struct rule *), by_name);
	for (size_t i = 0; i < count && !err; i++)
		err = adopt(rules, handles[i], known, before);
	free(known);
	return err;
}

int rules_update(struct rules *rules)
{
	int count = npf_rule_list(rules->filter, NULL, 0), err;
	npf_rule_t *handles = count < 0 ? NULL : calloc((size_t)count + 1, sizeof(*handles));

	if (!handles || npf_rule_list(rules->filter, handles, (size_t)count) != count)
		err = fail_memory();
	else
		err = make_room(rules, (size_t)count) ? -1
						      : adopt_all(rules, handles, (size_t)count);
	free(handles);
	return err;
}

int rules_start(struct rules *rules, struct npf_filter *filter, bool every)
{
	*rules = (struct rules){ .filter = filter, .flags = every ? NPF_MATCH_ALL : 0 };
	return rules_update(rules);
}

void rules_truncate(struct rules *rules, uint32_t count)
{
	while (rules->count > count)
		free(rules->all[--rules->count].name);
}

static void add_hit(struct rules *rules, npf_rule_t handle, uint64_t packets)
{
	uint32_t index = *find_slot(rules, handle) - 1;
	const struct rule *rule = &rules->all[index];

	packets &= ~rules->dropped;
	if (!packets)
		return;
	rules->hits[rules->hit_count++] = (struct rule_hit){ index, packets };
	if (rule->drops) {
		rules->dropped |= packets;
		return;
	}
	for (uint64_t fresh = rules->cuts ? packets & ~rules->kept : 0; fresh; fresh &= fresh - 1)
		rules->snaplens[__builtin_ctzll(fresh)] = rule->snaplen;
	rules->kept |= packets;
}

static int take_hit(void *rules, const struct npf_hit *hit)
{
	add_hit(rules, hit->rule, hit->packets);
	return 0;
}

static int draft_hit(void *context, const struct npf_hit *hit)
{
	struct rules_draft *draft = context;

	if (draft->count == ARRAY_SIZE(draft->hits))
		return -ENOSPC;
	draft->hits[draft->count].rule = hit->rule;
	draft->hits[draft->count++].packets = hit->packets;
	return 0;
}

void rules_draft(const struct rules *rules, const struct npf_batch *batch,
		 struct rules_draft *draft)
{
	draft->edition = rules->edition;
	draft->count = 0;
	draft->whole = !npf_match_rules(rules->filter, batch, rules->flags, draft_hit, draft);
}

int rules_match(struct rules *rules, const struct npf_batch *batch, const struct rules_draft *draft,
		uint64_t *kept)
{
	int err = 0;

	rules->hit_count = 0;
	rules->kept = 0;
	rules->dropped = 0;
	if (draft && draft->whole && draft->edition == rules->edition) {
		for (uint32_t i = 0; i < draft->count; i++)
			add_hit(rules, draft->hits[i].rule, draft->hits[i].packets);
	} else {
		err = npf_match_rules(rules->filter, batch, rules->flags, take_hit, rules);
	}
	*kept = rules->kept;
	return err;
}

void rules_count(struct rules *rules, const struct npf_batch *batch, uint64_t seen)
{
	for (struct rule_hit *hit = rules->hits; hit < rules->hits + rules->hit_count; hit++) {
		struct rule *rule = &rules->all[hit->index];

		hit->packets &= seen;
		for (uint64_t left = hit->packets; left; left &= left - 1) {
			rule->packets++;
			rule->bytes += batch->len[__builtin_ctzll(left)];
		}
	}
}

/* A rule's name has nothing that CSV would quote, or that a spreadsheet would run. */
void rules_print(const struct rules *rules, FILE *out)
{
	fputs("rule,packets,bytes\n", out);
	for (const struct rule *rule = rules->all; rule < rules->all + rules->count; rule++) {
		if (rule->drops && rules->drops_unseen)
			fprintf(out, "%s,,\n", rule->name);
		else
			fprintf(out, "%s,%" PRIu64 ",%" PRIu64 "\n", rule->name, rule->packets,
				rule->bytes);
	}
}

void rules_free(struct rules *rules)
{
	rules_truncate(rules, 0);
	free(rules->all);
	free(rules->hits);
	free(rules->slots);
}
