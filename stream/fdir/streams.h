/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * NIC rules for single streams. The calls are those of stream/flow/offload.h, and the caller
 * makes them one at a time.
 */
#ifndef NPF_STREAM_FDIR_STREAMS_H
#define NPF_STREAM_FDIR_STREAMS_H

#include "stream/fdir/balance.h"
#include "stream/fdir/leases.h"
#include "stream/flow/shard.h"

/* Its maker sets the first four members, and calls npf_leases_init(). */
struct npf_fdir_streams {
	const struct npf_shard_config *config;
	bool flex;    /* the flex bytes are TCP's offset and flags */
	bool tunnels; /* the tracker looks into them */
	u64 ceiling;  /* no cutoff can be raised above it */

	bool stopped;
	struct npf_leases leases;
	struct npf_balance balance;
	u64 steered;
	/* The flows that have, or have had, rules. Each is remembered until it closes. */
	u32 count, limit;
	struct npf_fdir_flow *buckets[];
};

/* Lowers `memory` to the most that it takes. It goes to npf_free() once all flows have closed. */
struct npf_fdir_streams *npf_fdir_streams_new(u64 *memory);

/* The mask of all their rules. */
struct npf_fdir_bits npf_fdir_streams_mask(bool flex);

bool npf_fdir_streams_open(struct npf_fdir_streams *streams, const struct npf_flow *flow);
bool npf_fdir_streams_spare(struct npf_fdir_streams *streams, const struct npf_flow *flow,
			    u32 direction, const struct npf_datagram *d);
void npf_fdir_streams_collect(struct npf_fdir_streams *streams, const struct npf_flow *flow,
			      enum npf_occasion occasion, const struct npf_datagram *d,
			      struct npf_unseen unseen[2]);

/* Remove all rules, and install no more. Flows still get their estimates. */
void npf_fdir_streams_stop(struct npf_fdir_streams *streams);

#endif
