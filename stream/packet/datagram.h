/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* A packet as the flows need it. It holds offsets, so that it can be copied with its bytes. */
#ifndef NPF_STREAM_PACKET_DATAGRAM_H
#define NPF_STREAM_PACKET_DATAGRAM_H

#include "vm/walk.h"

enum {
	NPF_IP_TCP = 6,
	NPF_IP_UDP = 17,
};

enum {
	NPF_TCP_FIN = 1 << 0,
	NPF_TCP_SYN = 1 << 1,
	NPF_TCP_RST = 1 << 2,
	NPF_TCP_ACK = 1 << 4,
	NPF_TCP_CONTROL = NPF_TCP_FIN | NPF_TCP_SYN | NPF_TCP_RST,
};

/* What became of a packet. The reasons are in the order of the public enum npf_skip. */
enum npf_fate {
	NPF_FATE_NOT_IP,
	NPF_FATE_MALFORMED,
	NPF_FATE_FILTERED,
	NPF_FATE_FRAGMENT,
	NPF_FATE_DUPLICATE,
	NPF_FATE_SEQUENCE,
	NPF_FATE_CUTOFF,
	NPF_FATE_OVERLOAD,
	NPF_FATE_MEMORY,
	NPF_FATE_DELIVERED,
	NPF_FATES
};

/* Tells flows apart. Its two ends are in an order that is the same for both directions. */
struct npf_tuple {
	u64 addresses[2][2]; /* as in the packet, and then zeros */
	union {
		struct {
			u16 ports[2];
			u8 version, protocol;
			u16 sender; /* for fragments, which have their id for ports; or 0 */
		};
		u64 rest;
	};
	union {
		struct {
			u16 vlans[2];
			u32 tunnel;
		};
		u64 realm;
	};
};

/* A frame as captured. */
struct npf_captured {
	const u8 *data;
	u32 caplen, len;
	s64 time_ns;
	u64 number;
	u32 linktype;
};

/* A frame that is kept, with its bytes after it. */
struct npf_copy {
	struct npf_copy *next;
	struct npf_captured frame;
};

enum {
	NPF_DATAGRAM_CONFLICT = 1 << 0, /* its fragments overlapped, and differed */
	NPF_DATAGRAM_LOSSY = 1 << 1,	/* it may be shed */
	NPF_DATAGRAM_SHED = 1 << 2,	/* it must be, since only its headers were kept */
};

struct npf_datagram {
	struct npf_tuple tuple;
	struct npf_captured frame; /* made up, if it was joined from fragments */
	u64 clock;
	/* The frames that it stands for, which are listed only if they are fragments and wanted. */
	struct npf_copy *parts;
	u64 first_number;
	u64 wire_bytes, ip_bytes;
	u32 frames;
	u32 hash;
	u32 macs; /* where the innermost Ethernet header starts, plus 1; or 0 */
	u32 network, transport, payload, end; /* `end` may lie past the captured bytes */
	u32 seq, ack;
	u8 tcp_flags;
	u8 side; /* the sender's end of the tuple */
	u8 fate; /* NPF_FATE_DELIVERED if it belongs in a flow */
	u8 flags;
};

/* Where a fragment goes. */
struct npf_fragment {
	u32 offset;
	u32 naming; /* in IPv6, the byte that announces the fragment header */
	bool more;
};

struct npf_dissector {
	u64 secret[13];
	bool no_vlans, no_tunnel_ids, no_tunnels;
};

void npf_dissector_init(struct npf_dissector *dissector);

/*
 * Fill in a datagram from its frame. A fragment gets NPF_FATE_FRAGMENT, the tuple of its datagram,
 * and `transport` at its payload.
 */
void npf_dissect(const struct npf_dissector *dissector, struct npf_datagram *datagram,
		 struct npf_fragment *fragment);

/* The `hash` of a datagram that has this tuple. */
u32 npf_tuple_hash(const struct npf_dissector *dissector, const struct npf_tuple *tuple);

/* Make a copy of a datagram's frame look like a reply. */
void npf_swap_ends(const struct npf_datagram *datagram, u8 *copy);

/* Which of `count` shards has this tuple's address pair. It is the same in every run. */
u32 npf_shard_of(const struct npf_tuple *tuple, u32 count);

NPF_INLINE bool npf_tuples_equal(const struct npf_tuple *a, const struct npf_tuple *b)
{
	return !((a->addresses[0][0] ^ b->addresses[0][0]) |
		 (a->addresses[0][1] ^ b->addresses[0][1]) |
		 (a->addresses[1][0] ^ b->addresses[1][0]) |
		 (a->addresses[1][1] ^ b->addresses[1][1]) | (a->rest ^ b->rest) |
		 (a->realm ^ b->realm));
}

/* How many bytes of the datagram were captured from `offset` on. */
NPF_INLINE u32 npf_captured_from(const struct npf_datagram *datagram, u32 offset)
{
	u32 end = datagram->end < datagram->frame.caplen ? datagram->end : datagram->frame.caplen;

	return end > offset ? end - offset : 0;
}

NPF_INLINE size_t npf_copy_size(const struct npf_captured *frame)
{
	return sizeof(struct npf_copy) + (((size_t)frame->caplen + 7) & ~(size_t)7);
}

/* `copy` has npf_copy_size() bytes. */
NPF_INLINE void npf_copy_fill(struct npf_copy *copy, const struct npf_captured *frame)
{
	*copy = (struct npf_copy){ NULL, *frame };
	copy->frame.data = memcpy(copy + 1, frame->data, frame->caplen);
}

#endif
