/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * What the parts of the AF_XDP source share. One UMEM holds all the frames, so that any of them can
 * go to a buddy, or out through any sender, with no copy. Each inlet owns a run of them, which its
 * rings can hold all at once.
 *
 * A sender's lock comes before an inlet's.
 */
#ifndef NPF_LIBNPF_LIVE_XDP_H
#define NPF_LIBNPF_LIVE_XDP_H

#include "libnpf/live/live.h"
#include "libnpf/live/xsk.h"

/* The most frames that a sender has in flight. */
#define NPF_XDP_FLIGHT_MAX 1024u

/* A hardware queue of an interface. Its index is its key in the map. */
struct npf_xdp_inlet {
	struct npf_xsk xsk;
	pthread_mutex_t fill_lock;
	u32 interface, channel;
	u32 queue; /* the capture's */
	u32 frames;
};

struct npf_xdp_sender {
	struct npf_xsk xsk;
	struct npf_xsk_ring *completion; /* its own, or that of an inlet on its hardware queue */
	pthread_mutex_t lock;
	u32 in_flight;
};

struct npf_xdp_queue {
	u32 turn; /* the inlet to read first */
	bool draining;
	int err; /* for when it is drained */
	struct npf_diag fault;
};

struct npf_xdp_interface {
	u32 channels, first_inlet;
};

struct npf_xdp {
	u8 *umem;
	u32 frames, frame_shift;
	u16 *inlet_of; /* for each frame */

	struct npf_xdp_interface interfaces[NPF_INTERFACES_MAX];
	struct npf_xdp_inlet *inlets;
	u32 inlet_count;
	struct npf_xdp_queue *queues;
	int map;
	int promiscuous_fd;
	bool takes_all;	     /* by the caller's wish */
	atomic_bool refused; /* the kernel could not run the last filter that was set */
	atomic_bool shut;    /* the map is empty again */

	struct npf_xdp_sender *senders;
	u32 sender_count, flight_max;
	int passing_link; /* of a program that only makes the driver send */
	bool zero_copy;
	_Atomic u16 *holds; /* with senders: for each frame, its reader and its sends in flight */
};

int npf_xdp_open(struct npf_live *live, struct npf_diag *diag);
void npf_xdp_close(struct npf_live *live);

/* Give frames back to the kernel. An address may lie anywhere in its frame. */
void npf_xdp_refill(struct npf_xdp *xdp, const u64 *addresses, u32 count);

/* Let go of one hold on each frame, and refill with those that have no other. */
void npf_xdp_release(struct npf_xdp *xdp, u64 *addresses, u32 count);

/* Fails with no message, and leaves no senders. */
int npf_xdp_open_senders(struct npf_live *live, const char *name, u32 ifindex);
void npf_xdp_close_senders(struct npf_xdp *xdp);

/* Send packets of the reader's batch, and add to `sent` those that the interface took. */
int npf_xdp_send(struct npf_rxq *queue, u64 mask, u32 *sent);

/* Take back the frames that have been sent, from the senders that are not in use. */
void npf_xdp_reap(struct npf_xdp *xdp);

#endif
