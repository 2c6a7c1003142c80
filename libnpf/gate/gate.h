/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The kernel's side of a live capture's filter. A gate lets through all that the filters keep, and
 * perhaps more. It widens before a commit is published, and narrows after. Any thread may call it.
 */
#ifndef NPF_LIBNPF_GATE_GATE_H
#define NPF_LIBNPF_GATE_GATE_H

#include "vm/port.h"

#include <npf/filter.h>

struct npf_gate;

enum npf_gate_level {
	NPF_GATE_BEST,
	NPF_GATE_EBPF,
	NPF_GATE_CBPF,
	NPF_GATE_NONE,
};

struct npf_gate_opts {
	/* Of the packets as they are delivered. A cooked type means SOCK_DGRAM sockets. */
	u32 linktype;
	u32 snaplen;
	u32 follow; /* NPF_FOLLOW_ */
	u32 flags;  /* NPF_LIVE_: a direction that is left out is not counted */
	enum npf_gate_level level;
	/* For XDP, the XSKMAP to which kept frames go; the others go on to the host. Or else -1. */
	int sockets_map;
	void (*warn)(void *context, const char *message);
	void *warn_context;
};

/* It starts by letting everything through. */
int npf_gate_new(const struct npf_gate_opts *opts, struct npf_gate **made, struct npf_diag *diag);
void npf_gate_free(struct npf_gate *gate);

/* Filter a packet socket, which must outlast the gate. */
int npf_gate_attach_socket(struct npf_gate *gate, int fd, struct npf_diag *diag);

/*
 * Attach through a link, which ends with the process: to the driver if it can, else generically.
 * A frame's key in `sockets_map` is its queue plus `first_socket`. With no socket there it goes on.
 */
int npf_gate_attach_xdp(struct npf_gate *gate, int ifindex, u32 first_socket, bool *native,
			struct npf_diag *diag);

/*
 * Follow these filters, with no gap. With none, everything passes. With `flows`, every packet of a
 * flow passes if any filter may keep, or may have kept, that flow in either direction.
 */
int npf_gate_follow(struct npf_gate *gate, struct npf_filter *const *filters, u32 count, bool flows,
		    struct npf_diag *diag);

/* A run of edits may leave the gate wide for a moment. This ends that now. */
void npf_gate_settle(struct npf_gate *gate);

/* NPF_GATE_NONE also while everything passes because the filters cannot be loaded. */
enum npf_gate_level npf_gate_level(const struct npf_gate *gate);

/* The packets that eBPF has kept from the sockets. */
struct npf_gate_counts {
	u64 filtered, cut_off;
};

void npf_gate_count(struct npf_gate *gate, struct npf_gate_counts *counts);

#endif
