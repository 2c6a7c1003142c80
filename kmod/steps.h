/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The steps of an edit, from bytes that are the module's own copy but are not trusted. */
#ifndef NPF_KMOD_STEPS_H
#define NPF_KMOD_STEPS_H

#include "kmod/filter.h"

/* After a failure the edit must be aborted. */
int npf_steps_apply(struct npf_kfilter *filter, const void *steps, u32 size);

/* Takes a struct npf_members. */
void npf_set_release(void *set);

#endif
