/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* A filter as the planner sees it, and the planner's reasons in words. */
#ifndef NPF_LIBNPF_NIC_VIEW_H
#define NPF_LIBNPF_NIC_VIEW_H

#include "stream/fdir/plan.h"

#include <npf/nic.h>

/* Valid for as long as the filter's lock is held. */
struct npf_view {
	struct npf_fdir_filter filter;
	const char **names;
};

/*
 * The filter needs its lock held, and a target for Ethernet. With `drafts`, the view is of the
 * commit in progress. `tracker` may be NULL. Call npf_view_free() whether or not this fails.
 */
int npf_view_take(struct npf_view *view, struct npf_filter *filter,
		  const struct npf_tracker *tracker, bool drafts);
void npf_view_free(struct npf_view *view);

/* Say why rules stay in software. With `all`, also those that neither drop nor name a queue. */
void npf_view_explain(const struct npf_view *view, const struct npf_fdir_plan *plan, bool all,
		      const struct npf_nic_opts *opts);

void npf_nic_warn(const struct npf_nic_opts *opts, const char *format, ...)
	__attribute__((format(printf, 2, 3), cold));

#endif
