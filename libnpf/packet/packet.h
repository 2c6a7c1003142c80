/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The AF_PACKET source. Each queue has a socket on each interface. */
#ifndef NPF_LIBNPF_PACKET_PACKET_H
#define NPF_LIBNPF_PACKET_PACKET_H

#include "libnpf/live/pool.h"
#include "libnpf/packet/ring.h"

struct npf_packet_queue {
	u32 linktype;
	u64 dropped[NPF_DROP_POOL + 1];
	bool backed_up;	     /* the rings hold packets for which the pool had no room */
	bool ending;	     /* their counts are final */
	atomic_bool has_cut; /* in the first queue: a packet was too long for a chunk */
	u32 ring_count;
	struct npf_ring rings[];
};

/* The source's capture() and count(). */
int npf_packet_capture(struct npf_rxq *queue, bool check, struct npf_diag *diag);
void npf_packet_count(struct npf_rxq *queue, struct npf_live_stats *stats);

/* Have a socket accept nothing. Async-signal-safe. Returns as setsockopt() does. */
int npf_packet_mute(int fd);

/*
 * Add a bound socket to its interface's group, which the first one makes and stores in `group`.
 * Returns 0 or a negative errno.
 */
int npf_fanout_join(int fd, bool first, u32 *group);

#endif
