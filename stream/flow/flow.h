/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What is kept of a flow. Arrays of two are indexed by direction: 0 from the initiator. */
#ifndef NPF_STREAM_FLOW_FLOW_H
#define NPF_STREAM_FLOW_FLOW_H

#include "stream/packet/datagram.h"
#include "stream/store/pieces.h"
#include "stream/store/wheel.h"

/* In the order of the public enum npf_close_reason. */
enum npf_ending {
	NPF_ENDING_NONE,
	NPF_ENDING_FIN,
	NPF_ENDING_RESET,
	NPF_ENDING_IDLE,
	NPF_ENDING_REUSED,
	NPF_ENDING_EVICTED,
	NPF_ENDING_FINISHED,
};

/* As the public NPF_STREAM_ flags. */
enum {
	NPF_FAULT_GAP = 1 << 1,
	NPF_FAULT_CONFLICT = 1 << 2,
	NPF_FAULT_SEQUENCE = 1 << 3,
	NPF_FAULT_OVERLOAD = 1 << 4,
	NPF_FAULT_ESTIMATE = 1 << 6,
	NPF_FAULT_LATE_START = 1 << 7,
};

enum {
	NPF_HALF_WANTED = 1 << 0, /* the sink takes its data; it sets and clears this */
	NPF_HALF_CUT = 1 << 1,	  /* the sink would, but for a cutoff */
	NPF_HALF_HINTED = 1 << 2, /* `next` is a guess */
	NPF_HALF_SYNCED = 1 << 3, /* `next` goes with `offset` */
	NPF_HALF_ACKED = 1 << 4,  /* `acked` is set */
	NPF_HALF_SYN = 1 << 5,
	NPF_HALF_FIN = 1 << 6,
	NPF_HALF_ENDED = 1 << 7,
};

struct npf_half {
	u64 offset; /* of the next byte in order */
	u64 packets, bytes;
	u32 next;      /* its sequence number */
	u32 acked;     /* what the receiver last acknowledged */
	u32 discarded; /* packets past the cutoff; it stops at the greatest value */
	u8 tcp_flags;
	u8 state;  /* NPF_HALF_ */
	u8 faults; /* NPF_FAULT_ */
	u8 priority;
};

/* The sequence number of the stream's first byte. */
NPF_INLINE u32 npf_half_start(const struct npf_half *half)
{
	return half->next - (u32)half->offset;
}

/* A direction's share of struct npf_extra. */
struct npf_backlog {
	struct npf_pieces pieces;
	u64 owed; /* the length of a gap that ends at the stream's offset, and is yet to be told */
	u64 dropped;
	u64 doubted_at; /* when the receiver acknowledged `doubted`, which lies past a hole */
	u32 doubted;
	u32 doubts;	/* the packets since then, from 1; or 0 */
	u32 fin;	/* the sequence number of a FIN that came early */
	u8 fast, stack; /* overrides, plus 1; or 0 */
};

/* What few flows need, or not for long. */
struct npf_extra {
	struct npf_extra *prev, *next; /* among those that hold pieces, or NULL */
	u32 id;
	bool pinned; /* it has settings or counts, and stays */
	u64 timeout; /* an override for any state, or 0 */
	u64 established_timeout;
	u64 alarm; /* when the sink wants a call */
	struct npf_backlog backlogs[2];
};

enum {
	NPF_FLOW_LIVE = 1 << 0,
	NPF_FLOW_WANTED = 1 << 1,
	NPF_FLOW_ESTABLISHED = 1 << 2,
	NPF_FLOW_WATCHED = 1 << 3, /* an offload may be dropping its packets */
	/* And the next bit, by direction: it has moved the stream on, past packets that may wait.
	 */
	NPF_FLOW_AHEAD = 1 << 4,
};

/* Its size is what bounds the number of flows. The sink's own bytes follow it. */
struct npf_flow {
	struct npf_tuple tuple;
	u64 seen; /* the clock at its last packet */
	s64 last_ns;
	struct npf_half halves[2];
	struct npf_extra *extra;
	u32 rank;     /* the shard's count of promotions at its last one */
	u8 state;     /* NPF_FLOW_ */
	u8 initiator; /* an end of the tuple */
	u8 ending;    /* enum npf_ending; after a FIN or RST the flow lingers */
	u64 number;
	s64 first_ns;
	struct npf_neighbours by_use;
	struct npf_timer timer;
	u32 hash;
};

#endif
