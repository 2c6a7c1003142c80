/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The files of a folder or pattern. */
#ifndef NPF_ARCHIVE_FIND_H
#define NPF_ARCHIVE_FIND_H

#include <npf/base.h>

struct npf_found {
	char *path;
	char *real; /* without links, or NULL */
	int64_t start_ns;
};

struct npf_finds {
	struct npf_found *all;
	size_t count, room;
};

/* Add them in any order, and perhaps twice. Call npf_finds_free() whether or not this fails. */
int npf_find(struct npf_finds *finds, const char *name, struct npf_diag *diag);

void npf_finds_free(struct npf_finds *finds);

#endif
