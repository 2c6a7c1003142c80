/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Keeps one filter of a session of npf.ko equal to a struct npf_filter, through all its commits.
 * While the module refuses that filter, it is told to keep every packet.
 */
#ifndef NPF_LIBNPF_KMOD_MIRROR_H
#define NPF_LIBNPF_KMOD_MIRROR_H

#include "vm/port.h"

#include <npf/filter.h>

struct npf_mirror;

struct npf_mirror_opts {
	int fd; /* the session, which must outlast the mirror */
	u32 slot;
	u32 linktype; /* the session's */
	void (*warn)(void *context, const char *message);
	void *warn_context;
};

/* It starts with no filter. NULL if there is no memory. */
struct npf_mirror *npf_mirror_new(const struct npf_mirror_opts *opts);
/* Takes NULL. The module goes on with the filter as it was. */
void npf_mirror_free(struct npf_mirror *mirror);

/* Put this filter, or with NULL none, in the last one's place at one stroke. One caller at a time.
 */
int npf_mirror_follow(struct npf_mirror *mirror, struct npf_filter *filter, struct npf_diag *diag);

/* Whether the module has refused the present filter. Any thread may ask. */
bool npf_mirror_refused(const struct npf_mirror *mirror);

#endif
