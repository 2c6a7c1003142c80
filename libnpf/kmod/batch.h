/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Writes the steps of one edit of npf.ko's filter, and hands them over as they pile up. */
#ifndef NPF_LIBNPF_KMOD_BATCH_H
#define NPF_LIBNPF_KMOD_BATCH_H

#include "kmod/uapi.h"
#include "vm/rules/program.h"
#include "vm/set_edit.h"

/* Starts zeroed but for `fd` and `edit.filter`. After a failure, calls do nothing until the commit.
 */
struct npf_kmod_batch {
	int fd;
	int err;
	struct npf_kmod_edit edit; /* the next call's */
	u8 *steps;
	size_t capacity;
	size_t last; /* where the last step starts */
};

/* Have this batch start from nothing. */
void npf_batch_fresh(struct npf_kmod_batch *batch, const struct npf_program *program);

/* A named set goes by its address, and must be in the module before a rule that tests it. */
void npf_batch_put_rule(struct npf_kmod_batch *batch, const struct npf_rule *rule);
void npf_batch_delete_rule(struct npf_kmod_batch *batch, const struct npf_rule *rule);

/* Send all the members that a set has in this generation. */
void npf_batch_put_set(struct npf_kmod_batch *batch, const struct npf_members *set, bool known,
		       u64 generation);
void npf_batch_change_set(struct npf_kmod_batch *batch, const struct npf_members *set, bool add,
			  const struct npf_range *range);

/* Either way, the next call starts a new batch. */
int npf_batch_commit(struct npf_kmod_batch *batch);

/* Have the module keep every packet. */
int npf_batch_no_filter(struct npf_kmod_batch *batch);

#endif
