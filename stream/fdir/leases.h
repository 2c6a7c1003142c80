/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Which streams have NIC rules, and until when. */
#ifndef NPF_STREAM_FDIR_LEASES_H
#define NPF_STREAM_FDIR_LEASES_H

#include "stream/fdir/rule.h"

/* A stream's first timeout, in nanoseconds. Each further term is twice as long. */
#define NPF_LEASE_NS 1000000000ull
#define NPF_LEASE_TERMS 10
/* The term of a lease that only steers. It has no timeout, and is the first to be evicted. */
#define NPF_LEASE_STEERS 0

struct npf_fdir_port {
	/* Returns the rule's location, or a negative errno. */
	int (*insert)(struct npf_fdir_port *port, const struct npf_fdir_rule *rule);
	int (*remove)(struct npf_fdir_port *port, u32 location);
	u32 room; /* for further rules */
};

/* Starts zeroed. */
struct npf_lease {
	struct npf_lease *prev, *next;
	u64 start;
	u16 locations[2];
	u8 count;    /* of rules; 0 while it does not run */
	u8 term;     /* from 1, or NPF_LEASE_STEERS */
	u8 outlived; /* terms that have run out */
};

struct npf_leases {
	struct npf_fdir_port *port;
	u64 now;
	u64 expired, evicted;
	struct npf_lease terms[1 + NPF_LEASE_TERMS]; /* the heads of rings, oldest first */
};

void npf_leases_init(struct npf_leases *leases, struct npf_fdir_port *port);

/*
 * Install one or two rules, all or none. Those that drop may evict others, and last for at most
 * `longest` nanoseconds.
 */
bool npf_lease_start(struct npf_leases *leases, struct npf_lease *lease,
		     const struct npf_fdir_rule *rules, u32 count, u64 longest);

/* Does nothing to one that does not run. */
void npf_lease_end(struct npf_leases *leases, struct npf_lease *lease);

void npf_leases_advance(struct npf_leases *leases, u64 now);
void npf_leases_end_all(struct npf_leases *leases);

NPF_INLINE bool npf_lease_drops(const struct npf_lease *lease)
{
	return lease->count && lease->term != NPF_LEASE_STEERS;
}

#endif
