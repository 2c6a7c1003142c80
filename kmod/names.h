/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What userspace calls a filter's rules, or its sets: a table in a cell, so an abort undoes it. */
#ifndef NPF_KMOD_NAMES_H
#define NPF_KMOD_NAMES_H

#include "vm/store/table.h"

/* The cell starts zeroed, and may be destroyed after a failure. */
int npf_names_init(struct npf_cell *names);
void npf_names_destroy(struct npf_cell *names, void (*destroy)(void *object));

void *npf_names_find(const struct npf_cell *names, const u64 *name);

/* The name must be new, or for a removal known. */
int npf_names_add(struct npf_clock *clock, struct npf_cell *names, const u64 *name, void *object);
int npf_names_remove(struct npf_clock *clock, struct npf_cell *names, const u64 *name);

#endif
