/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* A gate's sockets, and their filter in classic BPF. Any thread may call these. */
#ifndef NPF_LIBNPF_GATE_CLASSIC_H
#define NPF_LIBNPF_GATE_CLASSIC_H

#include "compiler/backend/listing.h"
#include "libnpf/gate/facts.h"
#include "libnpf/gate/gate.h"

#include <linux/filter.h>
#include <pthread.h>

struct npf_classic {
	const struct npf_gate_opts *opts;
	pthread_mutex_t lock;
	int *sockets;
	u32 socket_count;
	u32 wide_length;	/* what is kept of a packet while there is no program */
	struct sock_fprog code; /* or empty */
};

void npf_classic_init(struct npf_classic *classic, const struct npf_gate_opts *opts);
void npf_classic_destroy(struct npf_classic *classic);

/* Unless `now`, the socket keeps the filter that it has until npf_classic_take_over(). */
int npf_classic_attach(struct npf_classic *classic, int fd, bool now);
void npf_classic_take_over(struct npf_classic *classic);

/* Pass everything: whole, or else cut to the snaplen. */
void npf_classic_widen(struct npf_classic *classic, bool whole);

/* Go from that to a superset of what these rules keep. */
int npf_classic_narrow(struct npf_classic *classic, const struct npf_listing *listing,
		       struct npf_sight sight, char *why, size_t size);

#endif
