/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The inside of a struct npf_nic. A port has one mask, so it holds either a plan for a filter or
 * rules for streams. `lock` guards the port and the streams, and is taken after any filter's.
 */
#ifndef NPF_LIBNPF_NIC_NIC_H
#define NPF_LIBNPF_NIC_NIC_H

#include "libnpf/filter/watch.h"
#include "libnpf/nic/port.h"
#include "libnpf/nic/view.h"
#include "stream/fdir/streams.h"

#include <pthread.h>

struct npf_followed {
	struct npf_watcher watcher;
	struct npf_filter *filter;
	struct npf_nic *nic;
};

struct npf_nic {
	struct npf_nic_opts opts;
	bool flex;
	pthread_mutex_t lock;
	struct npf_port port;
	bool complained;

	struct npf_tracker *tracker; /* or NULL */
	struct npf_followed followed[NPF_MODULES_MAX];
	u32 followed_count;

	/* With streams, the tracker calls until it is freed, and so frees all this. */
	struct npf_fdir_streams *streams;
	struct npf_offload offload;

	struct npf_nic *next; /* among those that are watched */
	u64 mended;
	bool ticking;
	pthread_t ticker;
	pthread_cond_t closed;
};

/* What a test or a benchmark puts in the place of a NIC. It calls npf_nic_tick() itself. */
struct npf_nic_model {
	int (*call)(struct npf_ethtool *ethtool, void *request);
	const char *folder; /* for the journal */
};

/* Either public call, for a filter or else a tracker. `model` may be NULL. */
int npf_nic_offload(struct npf_filter *filter, struct npf_tracker *tracker,
		    const struct npf_nic_opts *opts, const struct npf_nic_model *model,
		    struct npf_nic **nic, struct npf_diag *diag);
void npf_nic_free(struct npf_nic *nic);

/* With the lock: tell of the first change that the driver has refused. */
void npf_nic_complain(struct npf_nic *nic);

int npf_nic_other_mask(const struct npf_nic *nic, struct npf_diag *diag);

/* Install a plan and follow the commits. Returns 0 if streams have a better use for the port. */
int npf_nic_follow(struct npf_nic *nic, struct npf_filter *filter, struct npf_diag *diag);
void npf_nic_unfollow(struct npf_nic *nic);

/* `rss` may be NULL. */
int npf_nic_track(struct npf_nic *nic, const struct npf_rss *rss, struct npf_diag *diag);

/* With the lock: leave the port as it was found, for good. */
int npf_nic_undo(struct npf_nic *nic);

/* Have it undone at exit. With `ticks`, a thread does what npf_nic_tick() does until then. */
int npf_nic_watch(struct npf_nic *nic, bool ticks, struct npf_diag *diag);
/* After npf_nic_undo(). */
void npf_nic_unwatch(struct npf_nic *nic);

/* Run the timeouts, and each second mend the port. */
void npf_nic_tick(struct npf_nic *nic, u64 now);

#endif
