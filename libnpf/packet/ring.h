/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * A packet socket's receive ring. It has blocks (TPACKET_V3), which the kernel hands over when they
 * are full or old, or for immediate delivery frames (TPACKET_V2), which hold a packet each.
 */
#ifndef NPF_LIBNPF_PACKET_RING_H
#define NPF_LIBNPF_PACKET_RING_H

#include "vm/port.h"

#include <linux/if_packet.h>

/* More than the kernel's headers take of a block, or the library's of a chunk. */
#define NPF_RING_OVERHEAD 256u

struct npf_ring_opts {
	u32 block_size, blocks; /* all the memory, whatever its form */
	u32 retire_ms;		/* 0 for frames */
	u32 snaplen;		/* to which the socket's filter may cut */
};

/* A packet as the kernel gives it. */
struct npf_arrival {
	const u8 *data;
	const struct sockaddr_ll *from;
	u64 time_ns;
	u32 caplen, len;
	u16 tpid, tci; /* of a tag that the kernel has stripped; `tpid` is 0 for none */
};

struct npf_ring {
	int fd;
	struct npf_ring_opts opts;
	u8 *map;
	u32 slot_size, slots, slot; /* blocks or frames */
	const u8 *next;		    /* in a block */
	u32 left;
	u8 *spare; /* for a packet that is longer than a frame */

	struct npf_arrival head;
	bool has_head;
	u64 taken;
	u64 accepted; /* as of npf_ring_count() */
	u64 dropped;  /* what the caller has yet to take over and clear */
	int err;      /* the socket's */
};

/* Give a socket that is not bound yet a ring. Returns 0 or a negative errno. */
int npf_ring_open(struct npf_ring *ring, int fd, const struct npf_ring_opts *opts);

/* Close the socket too. */
void npf_ring_close(struct npf_ring *ring);

/* Whether there is a packet, which is then `head` until npf_ring_pop(). */
bool npf_ring_peek(struct npf_ring *ring);
void npf_ring_pop(struct npf_ring *ring);

/* With no head: whether the kernel has packets in a block that it has yet to hand over. */
bool npf_ring_pending(const struct npf_ring *ring);

/* Whether half of the ring waits to be read. */
bool npf_ring_crowded(const struct npf_ring *ring);

/* Add up the kernel's counts, which have 32 bits. */
void npf_ring_count(struct npf_ring *ring);

/* Fetch the socket's error, if it has one. */
void npf_ring_check(struct npf_ring *ring);

#endif
