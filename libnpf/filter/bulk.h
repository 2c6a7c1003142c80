/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Members on their way into a set, many at a time. */
#ifndef NPF_LIBNPF_FILTER_BULK_H
#define NPF_LIBNPF_FILTER_BULK_H

#include "vm/port.h"

#include <npf/set.h>

#define NPF_MEMBER_KINDS 4
/* The most prefixes of one kind in a set. A range takes as many as cover it. */
#define NPF_SET_MAX 100000000u

struct npf_words {
	u32 *words;
	size_t count, capacity;
	size_t pieces; /* items that are kept elsewhere, and count towards NPF_SET_MAX here */
};

/* Make room for one more item of `count` words. Fails with -E2BIG or -ENOMEM. */
int npf_words_grow(struct npf_words *list, size_t count);

NPF_INLINE int npf_words_append(struct npf_words *list, const void *words, size_t count)
{
	int err = unlikely(list->count + count > list->capacity) ? npf_words_grow(list, count) : 0;

	if (err)
		return err;
	memcpy(list->words + list->count, words, count * sizeof(u32));
	list->count += count;
	return 0;
}

/* Starts zeroed. A prefix is a struct npf_prefix, cut to the words in use. */
struct npf_bulk {
	struct npf_words prefixes[NPF_MEMBER_KINDS], ranges[NPF_MEMBER_KINDS];
};

/* Fails with -EINVAL for a member that is no range, -E2BIG or -ENOMEM. Duplicates are fine. */
int npf_bulk_add(struct npf_bulk *bulk, const struct npf_member *member);

/* npf_set_assign() of what has been added. */
int npf_bulk_assign(struct npf_filter *filter, const char *name, struct npf_bulk *bulk,
		    struct npf_diag *diag);

void npf_bulk_free(struct npf_bulk *bulk);

/* Pass a message to the filter's `warn`. Call it without the filter's lock. */
void npf_filter_warn(struct npf_filter *filter, const char *message);

#endif
