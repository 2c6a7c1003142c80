/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Keeping the packets that belong with those that a filter has kept. Include <npf/npf.h>. */
#ifndef NPF_FOLLOW_H
#define NPF_FOLLOW_H

#include <npf/base.h>

/* Remembers what earlier packets have started. It belongs to one thread at a time. */
struct npf_follower;

enum {
	/* The data connections that a kept FTP control connection announces, on any port. */
	NPF_FOLLOW_FTP = 1 << 0,
	/* The fragments that come after a kept first fragment of their datagram. */
	NPF_FOLLOW_FRAGMENTS = 1 << 1,
	/* The rest of a kept packet's flow, both ways, with its fragments. */
	NPF_FOLLOW_CONNECTION = 1 << 2,
	/* Go into tunnels, for a deep filter that does. Tags are always seen through. */
	NPF_FOLLOW_DEEP = 1 << 3,
};

struct npf_follower_opts {
	size_t size;
	uint32_t flags; /* NPF_FOLLOW_ */
	uint32_t limit; /* the most TCP flows to remember, and the most others; 0 for 1,000,000 */
};

NPF_API int npf_follower_new(const struct npf_follower_opts *opts, struct npf_follower **follower,
			     struct npf_diag *diag);
NPF_API void npf_follower_free(struct npf_follower *follower);

/*
 * Add to `kept`, which comes with the filter's verdicts, the packets that follow from earlier ones,
 * in this batch too. Give it every batch, with a time for each packet.
 */
NPF_API int npf_follow(struct npf_follower *follower, const struct npf_batch *batch,
		       const int64_t *times_ns, uint64_t *kept);

/* What a follower could not keep. */
struct npf_follower_stats {
	size_t size;
	uint64_t early_fragments; /* they came before the first of their datagram, which was kept */
	uint64_t forgotten;	  /* flows, datagrams and announcements, pushed out by a limit */
};

NPF_API int npf_follower_get_stats(struct npf_follower *follower, struct npf_follower_stats *stats);

#endif
