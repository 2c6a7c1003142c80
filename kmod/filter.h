/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The module's copy of a filter, for one link type.
 *
 * Packets read `slot->live` under RCU, and its program through the clock: see vm/store/clock.h.
 * The caller admits one editor of a slot at a time. No filter that is published can do more than
 * NPF_KMOD_WORK_MAX on a packet, so a run needs no budget.
 */
#ifndef NPF_KMOD_FILTER_H
#define NPF_KMOD_FILTER_H

#include "kmod/tap.h"
#include "vm/rules/program.h"

#include <linux/workqueue.h>

struct npf_kfilter {
	struct npf_clock clock;
	u32 reach; /* no rule looks at this byte or past it; it grows before a commit */
	struct npf_program program;

	/* The editor's. */
	struct npf_cell rules, sets; /* see kmod/names.h */
	uintptr_t listed_work;
	struct rcu_work retire;
};

/* Starts zeroed. */
struct npf_filter_slot {
	struct npf_kfilter __rcu *live; /* NULL keeps every packet */
	struct npf_kfilter *editing;	/* has an open batch; `live`, or what will take its place */
};

/*
 * Under RCU: the actions of the first rule that matches, which may be to drop, or NULL if none
 * does. With no filter, they are those of a rule that has none.
 */
const struct npf_effects *npf_slot_match(const struct npf_filter_slot *slot, const u8 *data,
					 u32 caplen, u32 len);

/*
 * Within a tap's `receive`. It copies no more of the packet than the rules can reach, and stores
 * in `needed` how many bytes give the same verdict again.
 */
bool npf_slot_keeps(const struct npf_filter_slot *slot, struct npf_tap *tap,
		    const struct npf_packet *packet, u32 *needed);

int npf_slot_edit(struct npf_filter_slot *slot, const struct npf_kmod_edit *edit, u32 linktype);

/* Undo any open batch, and free the filter once its readers have left. */
void npf_slot_clear(struct npf_filter_slot *slot);

int npf_filters_init(void);
void npf_filters_exit(void);

#endif
