/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * A tracker whose flows npf.ko reassembles. The relay takes the feeder's place: each worker reads
 * its own queue from the kernel, and with no threads npf_tracker_read() reads the only one.
 *
 * The tracker owns it. Workers share with the reading thread `errand`, under `lock`, and `bell`.
 */
#ifndef NPF_LIBNPF_KMOD_RELAY_H
#define NPF_LIBNPF_KMOD_RELAY_H

#include "libnpf/kmod/mirror.h"
#include "libnpf/kmod/replay.h"

#include <npf/live.h>

struct npf_relay {
	struct npf_tracker *tracker;
	struct npf_live *live; /* NULL once that is closed */
	int fd;		       /* the kernel's client */
	int bell;	       /* workers ring it for the reader: they have counted, or failed */
	struct npf_mirror *mirrors[NPF_MODULES_MAX]; /* of the modules' filters */
	u64 reported; /* packets that npf_tracker_read() has told of */
	bool reading; /* that call is under way */

	pthread_mutex_t lock;
	pthread_cond_t done;
	u32 errand;  /* enum npf_errand */
	u32 errands; /* how many have been given */
	u32 busy;    /* workers that are yet to do the last */

	struct npf_replayer replayers[];
};

/*
 * For npf_live_set_tracker() on the source "kmod". It sets `live->relay`, or warns that the kernel
 * cannot reassemble for this tracker.
 */
int npf_relay_attach(struct npf_live *live, struct npf_tracker *tracker, struct npf_diag *diag);

/* For that: take over a client's descriptor, and start the tracker. */
int npf_relay_open(struct npf_live *live, struct npf_tracker *tracker, int fd, u32 ring_size,
		   struct npf_diag *diag);

/* For the capture. The stop is async-signal-safe. */
int npf_relay_start(struct npf_relay *relay, struct npf_diag *diag);
void npf_relay_stop(struct npf_relay *relay);
void npf_relay_detach(struct npf_relay *relay);
void npf_relay_count(struct npf_relay *relay, struct npf_live_stats *stats);

/*
 * For its reader, in place of a batch: play what there is. `source` is what the source has
 * answered. Returns how many more packets the kernel has counted, or with none `source`.
 */
int npf_relay_turn(struct npf_relay *relay, int source, struct npf_diag *diag);

/* For the tracker. */
int npf_relay_read(struct npf_relay *relay, struct npf_reader *reader, struct npf_diag *diag);
/* Have each worker do an enum npf_errand, and wait. Returns the tracker's failure, if any. */
int npf_relay_attend(struct npf_relay *relay, u32 errand);
void npf_relay_free(struct npf_relay *relay);

#endif
