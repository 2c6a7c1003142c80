/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * An offload drops, before they reach a shard, packets whose data nobody wants: in the kernel, or
 * in a NIC. It is called by the thread that runs the flow's shard, so for several shards at once.
 * A flow may move between calls; its tuple and its number name it.
 */
#ifndef NPF_STREAM_FLOW_OFFLOAD_H
#define NPF_STREAM_FLOW_OFFLOAD_H

#include "stream/flow/flow.h"

/* What was dropped of one direction. It starts as zeros, and each offload adds to it. */
struct npf_unseen {
	/* Since the last call. Bytes count from the IP header on. */
	u64 packets, bytes;
	u64 data_packets; /* those with a payload */
	u64 offset;	  /* the stream has come at least this far */
	s64 last_ns;
	u32 ack; /* its last acknowledgement, if `acks` */
	u8 tcp_flags;
	bool acks;
	bool estimated;
	bool busy; /* packets may be coming unseen, so the idle timeout starts again */
};

enum npf_occasion {
	/* A SYN, a FIN, a RST, or a segment far from its stream's numbers is about to be taken. */
	NPF_OCCASION_PACKET,
	NPF_OCCASION_IDLE,
	/* The last call for this flow, before the sink is told. */
	NPF_OCCASION_CLOSE,
};

/* A flow is watched once `open` or `spare` of any offload has returned true for it. */
struct npf_offload {
	struct npf_offload *next;
	/* May be NULL. After the first packet of a flow. */
	bool (*open)(struct npf_offload *offload, const struct npf_flow *flow);
	/*
	 * After each packet that brings data which nobody wants or will want, until the flow has
	 * an ending. The sender is the end `flow->initiator ^ direction` of the tuple. The opposite
	 * direction needs this one's acknowledgements while it has NPF_HALF_WANTED.
	 */
	bool (*spare)(struct npf_offload *offload, const struct npf_flow *flow, u32 direction,
		      const struct npf_datagram *datagram);
	/*
	 * For a watched flow, which may be another offload's. `datagram` is NULL but for
	 * NPF_OCCASION_PACKET. An offset counts at a RST, at the close, and at a packet of its own
	 * direction, so give it each time.
	 */
	void (*collect)(struct npf_offload *offload, const struct npf_flow *flow,
			enum npf_occasion occasion, const struct npf_datagram *datagram,
			struct npf_unseen unseen[2]);
	/* May be NULL. Called last, by the owner of the shards. */
	void (*release)(struct npf_offload *offload);
	u64 memory; /* the most that it takes of its owner's budget */
	/* Call `spare` for the ACK that ends a handshake too. A cutoff may then yet be raised. */
	bool early;
};

/* The rest is the shard's own, for its current flow, and only if it has offloads. */
struct npf_shard;

void npf_offload_before(struct npf_shard *shard, const struct npf_datagram *d);
/* `unwanted` and `offset` are of the packet's stream, as it was before. */
void npf_offload_after(struct npf_shard *shard, const struct npf_datagram *d, bool fresh,
		       bool unwanted, u64 offset);
void npf_offload_collect(struct npf_shard *shard, enum npf_occasion occasion,
			 const struct npf_datagram *d);
/* Close it for the offloads, and tell the sink nothing. */
void npf_offload_forget(struct npf_shard *shard);

#endif
