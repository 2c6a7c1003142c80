/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What npfc's note about --deep rests on. This is neither installed nor exported. */
#ifndef NPF_PRIVATE_HIDDEN_H
#define NPF_PRIVATE_HIDDEN_H

#include <npf/filter.h>

/*
 * Store the mask of the packets with a tag or tunnel that only deep mode would see into, and that
 * an expression of this filter does not name. It costs more than matching, so ask about a sample.
 */
int npf_filter_hidden(struct npf_filter *filter, const struct npf_batch *batch, uint64_t *packets);

#endif
