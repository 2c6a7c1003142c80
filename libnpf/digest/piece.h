/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * A piece of a digest: a head, then records, each followed by its bytes, with no alignment. Numbers
 * and clocks count from the capture's first packet.
 *
 * A record holds a frame's headers, which the tracker dissects again. A fragment is whole, and in
 * every share, since only its joined datagram shows which addresses a tunnel carries.
 */
#ifndef NPF_LIBNPF_DIGEST_PIECE_H
#define NPF_LIBNPF_DIGEST_PIECE_H

#include "stream/packet/timeline.h"

#define NPF_PIECE_MAGIC "NPF " NPF_VERSION

struct npf_piece_head {
	char magic[16];
	u64 size; /* of the piece */
	u32 share, shares;
	u64 before, after; /* the capture's packets, up to the piece's start and its end */
	s64 first_ns, last_ns;
	struct npf_timeline timeline; /* at its end */
};

struct npf_piece_record {
	u64 number, clock;
	s64 time_ns;
	u32 linktype, caplen, len;
} __attribute__((packed));

#endif
