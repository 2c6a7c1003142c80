// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The calls on named sets. */
#include "libnpf/filter/bulk.h"
#include "libnpf/filter/filter.h"
#include "vm/set_edit.h"

#include <search.h>

#define NAME_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."

_Static_assert(NPF_MEMBER_KINDS == NPF_SET_KINDS && (int)NPF_MEMBER_PORT == NPF_SET_PORTS &&
		       (int)NPF_MEMBER_MAC == NPF_SET_MACS,
	       "members keep their kinds in the compiler");

static const u8 widths[NPF_SET_KINDS] = { 4, 16, 2, 6 };

struct listing {
	struct npf_member *members;
	size_t room;
	u32 kind;
};

NPF_INLINE bool range_of_width(const struct npf_member *member, u32 width, struct npf_range *range)
{
	int order = 0;

	*range = (struct npf_range){ 0 };
	for (size_t i = 0; i < npf_key_words(width); i++) {
		range->low[i] = npf_load(member->low + 4 * i, 4) & npf_prefix_mask(8 * width, i);
		range->high[i] = npf_load(member->high + 4 * i, 4) & npf_prefix_mask(8 * width, i);
		if (!order)
			order = (range->low[i] > range->high[i]) - (range->low[i] < range->high[i]);
	}
	return order <= 0;
}

static bool range_of(const struct npf_member *member, struct npf_range *range)
{
	return member->kind < NPF_SET_KINDS && range_of_width(member, widths[member->kind], range);
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): it loses a pointer that is stored by index */
int npf_words_grow(struct npf_words *list, size_t count)
{
	size_t capacity = 2 * list->capacity + 64, most = (NPF_SET_MAX - list->pieces) * count;
	u32 *more;

	if (list->count >= most)
		return -E2BIG;
	capacity = capacity < most ? capacity : most;
	more = realloc(list->words, capacity * sizeof(*more));
	if (!more)
		return -ENOMEM;
	list->words = more;
	list->capacity = capacity;
	return 0;
}

static int add_range(struct npf_bulk *bulk, u32 kind, const struct npf_range *range)
{
	struct npf_words *prefixes = &bulk->prefixes[kind];
	size_t words = 1 + npf_key_words(widths[kind]), most;
	u32 pieces = npf_range_pieces(range, widths[kind]);

	if (prefixes->count / words + prefixes->pieces + pieces > NPF_SET_MAX)
		return -E2BIG;
	prefixes->pieces += pieces;
	most = (NPF_SET_MAX - prefixes->pieces) * words;
	prefixes->capacity = prefixes->capacity < most ? prefixes->capacity : most;
	return npf_words_append(&bulk->ranges[kind], range, sizeof(*range) / sizeof(u32));
}

int npf_bulk_add(struct npf_bulk *bulk, const struct npf_member *member)
{
	struct npf_prefix prefix;
	struct npf_range range;
	u32 kind = member->kind;

	/* The usual line of a feed. */
	if (kind == NPF_MEMBER_IPV4 && !memcmp(member->low, member->high, 4))
		return npf_words_append(&bulk->prefixes[kind],
					(u32[]){ 32, npf_load(member->low, 4) }, 2);
	if (!range_of(member, &range))
		return -EINVAL;
	if (npf_range_is_prefix(&range, widths[kind], &prefix))
		return npf_words_append(&bulk->prefixes[kind], &prefix,
					1 + npf_key_words(widths[kind]));
	return add_range(bulk, kind, &range);
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */

void npf_bulk_free(struct npf_bulk *bulk)
{
	for (u32 kind = 0; kind < NPF_SET_KINDS; kind++) {
		free(bulk->prefixes[kind].words);
		free(bulk->ranges[kind].words);
	}
	*bulk = (struct npf_bulk){ 0 };
}

static int by_name(const void *a, const void *b)
{
	return strcmp(((const struct npf_named_set *)a)->name,
		      ((const struct npf_named_set *)b)->name);
}

static struct npf_named_set *find_any(struct npf_filter *filter, const char *name)
{
	struct npf_named_set **found =
		tfind(&(struct npf_named_set){ name }, &filter->sets, by_name);

	return found ? *found : NULL;
}

/* An edit that has run out of memory may have left a table half changed. */
static u64 generation_seen(const struct npf_filter *filter)
{
	return npf_edit_is_mine(filter) && filter->failure != -ENOMEM ? NPF_NEWEST
								      : filter->clock.now;
}

/* A set exists from its first assignment, which may yet be undone, and which gives it a version. */
static struct npf_named_set *find(struct npf_filter *filter, const char *name)
{
	struct npf_named_set *set = find_any(filter, name);

	return set && npf_cell_read(&set->kinds[0]->state, generation_seen(filter))->born ? set
											  : NULL;
}

struct npf_members *const *npf_sets_find(void *filter, const char *name, u32 wanted)
{
	static const char *const kinds[] = { "IPv4 addresses", "IPv6 addresses", "ports",
					     "MAC addresses" };
	struct npf_named_set *set = find(filter, name);
	u32 held = 0;

	for (u32 kind = 0; set && kind < NPF_SET_KINDS; kind++)
		held |= (u32) !!npf_members_at(set->kinds[kind], generation_seen(filter))->members
			<< kind;
	if (held && !(held & wanted))
		npf_warn(filter, "set '%s' holds %s, and nothing of the kind that is tested", name,
			 kinds[__builtin_ctz(held)]);
	return set ? set->kinds : NULL;
}

static void free_set(void *pointer)
{
	struct npf_named_set *set = pointer;

	for (u32 kind = 0; kind < NPF_SET_KINDS; kind++)
		npf_members_drop(set->kinds[kind]);
	free(set);
}

void npf_sets_free(struct npf_filter *filter)
{
	tdestroy(filter->sets, free_set);
}

static struct npf_named_set *create(struct npf_filter *filter, const char *name)
{
	size_t size = strlen(name) + 1;
	struct npf_named_set *set = calloc(1, sizeof(*set) + size);
	u32 kind = 0;

	if (!set)
		return NULL;
	set->name = memcpy(set + 1, name, size);
	for (; kind < NPF_SET_KINDS; kind++) {
		set->kinds[kind] = npf_members_new(widths[kind], NULL, 0, false);
		if (!set->kinds[kind])
			break;
		set->kinds[kind]->name = set->name;
	}
	if (kind == NPF_SET_KINDS && tsearch(set, &filter->sets, by_name))
		return set;
	free_set(set);
	return NULL;
}

static int build(struct npf_set_state *state, const struct npf_bulk *bulk, u32 kind)
{
	const struct npf_words *prefixes = &bulk->prefixes[kind], *ranges = &bulk->ranges[kind];
	int err = npf_state_init(state, widths[kind], prefixes->words,
				 prefixes->count / (1 + npf_key_words(widths[kind])));

	for (size_t i = 0; i < ranges->count && !err; i += sizeof(struct npf_range) / sizeof(u32))
		err = npf_state_add(state, widths[kind], (const void *)(ranges->words + i));
	return err;
}

static int note(struct npf_filter *filter, struct npf_members *set, u32 kind,
		const struct npf_range *range)
{
	return unlikely(filter->watch.first) ? npf_watch_note(filter, set, kind, range) : 0;
}

int npf_bulk_assign(struct npf_filter *filter, const char *name, struct npf_bulk *bulk,
		    struct npf_diag *diag)
{
	struct npf_set_state states[NPF_SET_KINDS] = { 0 };
	size_t length = strspn(name, NAME_BYTES);
	struct npf_named_set *set;
	int err = 0;

	if (!length || name[length] || length > NPF_NAME_MAX)
		return npf_fail(diag, -EINVAL, 0,
				"a set's name is 1 to %d letters, digits, '_', '-' and '.'",
				NPF_NAME_MAX);
	/* Or the table before last would still be there while this one is built. */
	pthread_mutex_lock(&filter->lock);
	npf_clock_collect(&filter->clock);
	pthread_mutex_unlock(&filter->lock);
	for (u32 kind = 0; kind < NPF_SET_KINDS && !err; kind++)
		err = build(&states[kind], bulk, kind);
	npf_edit_enter(filter);
	set = err ? NULL : find_any(filter, name);
	if (!set && !err && !(set = create(filter, name)))
		err = -ENOMEM;
	for (u32 kind = 0; kind < NPF_SET_KINDS; kind++) {
		if (err)
			npf_state_destroy(&states[kind]);
		else if (npf_members_replace(&filter->clock, set->kinds[kind], &states[kind]) ||
			 note(filter, set->kinds[kind], NPF_SET_REPLACED, NULL))
			err = filter->failure = -ENOMEM;
	}
	return npf_edit_leave(filter, err, diag);
}

int npf_set_assign(struct npf_filter *filter, const char *name, const struct npf_member *members,
		   size_t count, struct npf_diag *diag)
{
	struct npf_bulk bulk = { 0 };
	size_t added = 0;
	int err = 0;

	while (added < count && !(err = npf_bulk_add(&bulk, &members[added])))
		added++;
	if (err == -EINVAL)
		npf_fail(diag, err, 0, "member %zu is of no known kind, or ends before it starts",
			 added);
	else if (err == -E2BIG)
		npf_fail(diag, err, 0, "a set has at most %u prefixes of a kind", NPF_SET_MAX);
	else
		err = err ? npf_no_memory(diag) : npf_bulk_assign(filter, name, &bulk, diag);
	npf_bulk_free(&bulk);
	return err;
}

static int look_up(struct npf_filter *filter, const char *name, const struct npf_member *member,
		   struct npf_members **members, struct npf_range *range)
{
	struct npf_named_set *set = find(filter, name);

	if (!set)
		return -ENOENT;
	if (!range_of(member, range))
		return -EINVAL;
	*members = set->kinds[member->kind];
	return 0;
}

static int change(struct npf_filter *filter, const char *name, const struct npf_member *member,
		  u32 kind)
{
	__typeof__(npf_members_add) *edit =
		kind == NPF_MEMBER_ADDED ? npf_members_add : npf_members_remove;
	struct npf_members *members;
	struct npf_range range;
	int result;

	npf_edit_enter(filter);
	result = filter->failure == -ENOMEM ? -ENOMEM
					    : look_up(filter, name, member, &members, &range);
	if (result)
		return npf_edit_leave(filter, result, NULL);
	result = edit(&filter->clock, members, &range);
	if (result < 0 || (result && note(filter, members, kind, &range)))
		result = filter->failure = -ENOMEM;
	return npf_edit_leave(filter, result, NULL);
}

int npf_set_add(struct npf_filter *filter, const char *name, const struct npf_member *member)
{
	return change(filter, name, member, NPF_MEMBER_ADDED);
}

int npf_set_remove(struct npf_filter *filter, const char *name, const struct npf_member *member)
{
	return change(filter, name, member, NPF_MEMBER_REMOVED);
}

int npf_set_has(struct npf_filter *filter, const char *name, const struct npf_member *member)
{
	struct npf_members *members;
	struct npf_range range;
	int result;

	pthread_mutex_lock(&filter->lock);
	result = look_up(filter, name, member, &members, &range);
	if (!result)
		result = npf_members_have(npf_members_at(members, generation_seen(filter)),
					  members->width, &range, generation_seen(filter));
	pthread_mutex_unlock(&filter->lock);
	return result;
}

static bool list_member(void *context, const struct npf_range *range)
{
	struct listing *listing = context;
	struct npf_member *member = listing->members++;

	member->kind = listing->kind;
	for (u32 i = 0; i < sizeof(member->low); i++) {
		member->low[i] = range->low[i / 4] >> (24 - i % 4 * 8);
		member->high[i] = range->high[i / 4] >> (24 - i % 4 * 8);
	}
	return --listing->room;
}

int npf_set_list(struct npf_filter *filter, const char *name, struct npf_member *members,
		 size_t room)
{
	struct listing listing = { members, room };
	struct npf_named_set *set;
	u32 count = 0;

	pthread_mutex_lock(&filter->lock);
	set = find(filter, name);
	for (; set && listing.kind < NPF_SET_KINDS; listing.kind++) {
		u64 generation = generation_seen(filter);
		const struct npf_set_state *state =
			npf_members_at(set->kinds[listing.kind], generation);

		count += state->members;
		if (listing.room)
			npf_members_visit(state, widths[listing.kind], generation, list_member,
					  &listing);
	}
	pthread_mutex_unlock(&filter->lock);
	return set ? (int)count : -ENOENT;
}
