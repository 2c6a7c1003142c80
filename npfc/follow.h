/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* --follow. */
#ifndef NPFC_FOLLOW_H
#define NPFC_FOLLOW_H

#include "npfc/options.h"

#include <npf/npf.h>

/* The NPF_FOLLOW_ flags that the options ask for. */
int follow_flags(const struct options *options, uint32_t *flags);

/* With no flags, it leaves `*follower` alone. */
int follow_start(uint32_t flags, struct npf_follower **follower);

/* npf_follow() on the reader's current batch. */
int follow_batch(struct npf_follower *follower, const struct npf_reader *reader,
		 const struct npf_batch *batch, uint64_t *kept);

/* Warn of what could not be kept: by this follower, or if that is NULL by the capture. */
void follow_report(struct npf_follower *follower, const struct npf_live_stats *live);

#endif
