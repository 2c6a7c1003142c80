/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the parts of a live capture share. */
#ifndef NPF_LIBNPF_LIVE_LIVE_H
#define NPF_LIBNPF_LIVE_LIVE_H

#include "libnpf/capture/reader.h"
#include "libnpf/clock.h"
#include "libnpf/live/source.h"

#include <pthread.h>
#include <stdatomic.h>

#define NPF_LIVE_SNAPLEN 262144u

#define NPF_RXQ_TICK_MS 100

struct npf_rxq {
	struct npf_reader reader; /* first, so that one is the other */
	u64 times_ns[NPF_BATCH_MAX];

	struct npf_live *live;
	u32 index;
	void *state;		 /* the source's */
	struct npf_rxpool *pool; /* NULL if the source has next() */
	bool sipping; /* capture() runs for a reader that has caught up, and may leave packets */

	int epoll;  /* the reader's: the source's descriptors and the bell, all by their edges */
	int bell;   /* an eventfd that is never read */
	bool rung;  /* by the reader, since it last waited */
	bool idle;  /* its last wait brought nothing */
	bool ended; /* with `err` and `fault` */
	int err;
	struct npf_diag fault;
	atomic_bool polled; /* the caller has asked for `epoll` */
	bool pinned;
	pthread_t pinned_thread;

	/* Unless NULL, called before each wait, which it limits to a tick. False gives -EINTR. */
	bool (*tick)(struct npf_rxq *queue, void *context);
	void *tick_context;

	pthread_mutex_t filter_lock; /* the reader holds it while it uses the next two */
	struct npf_filter *filter;
	struct npf_follower *follower;

	_Atomic u64 delivered, delivered_bytes, filtered;
	_Atomic u64 forwarded, unforwarded;
};

struct npf_live_interface {
	u32 ifindex;	     /* 0 for "any", and for what is no network interface */
	u64 missed_at_start; /* the interface's own count */
	_Atomic u64 missed;
};

struct npf_live {
	/* Checked and copied, with defaults for all but `linktype`, `chunk_size` and `offload`. */
	struct npf_live_opts opts;
	void *opts_memory;
	const struct npf_source *source;
	bool source_opened;
	void *state;			 /* the source's */
	struct npf_gate *gate;		 /* or NULL */
	struct npf_forwarder *forwarder; /* or NULL */
	struct npf_tracker *tracker;	 /* or NULL */
	struct npf_relay *relay;   /* unless NULL, npf.ko reassembles for it, and no packets come */
	struct npf_cutoff *cutoff; /* the tracker's, or NULL */

	pthread_mutex_t lock; /* for the start, and for changes of filter */
	atomic_bool started, stopped;

	struct npf_live_interface interfaces[NPF_INTERFACES_MAX];
	u32 interface_count;
	struct npf_rxq *queues; /* opts.queues of them */
};

/* The queue that a reader is, or NULL for a file's. */
struct npf_rxq *npf_rxq_of(struct npf_reader *reader);

/* Add an interface to every reader. Packets name it by the order of these calls, from 0. */
int npf_live_declare(struct npf_live *live, const char *name, u32 ifindex, u32 linktype,
		     struct npf_diag *diag);

/* Make `live->gate` from the options. `sockets_map` is as in struct npf_gate_opts. */
int npf_live_open_gate(struct npf_live *live, u32 linktype, int sockets_map, struct npf_diag *diag);

/* npf_gate_follow() on the gate, or whatever the source has in its place. */
int npf_live_follow(struct npf_live *live, struct npf_filter *const *filters, u32 count, bool flows,
		    struct npf_diag *diag);

void npf_live_warn(const struct npf_live *live, const char *format, ...)
	__attribute__((format(printf, 2, 3), cold));

/*
 * Call the source each time that this descriptor is signalled anew (EPOLLET). It must not be an
 * epoll descriptor. With a pool, open that first.
 */
int npf_rxq_watch(struct npf_rxq *queue, int fd, struct npf_diag *diag);

/* Have the reader look again. Async-signal-safe. */
void npf_rxq_ring(struct npf_rxq *queue);

/* Say "WHAT: " and what errno means, and return -errno. */
int npf_live_fail_errno(struct npf_diag *diag, const char *what) __attribute__((cold));

static inline u64 npf_live_clock_ms(void)
{
	return npf_now_ns(CLOCK_MONOTONIC) / NPF_MILLISECOND;
}

/* Keep a thread on the queue's CPU, if the options name any. */
int npf_rxq_pin(const struct npf_rxq *queue, pthread_t thread, struct npf_diag *diag);

/* For live.c. Close a queue even if it fails to open. */
int npf_rxq_open(struct npf_live *live, u32 index, struct npf_diag *diag);
void npf_rxq_close(struct npf_rxq *queue);

/* Check the caller's options, copy them to `live->opts`, and choose `live->source`. */
int npf_live_configure(struct npf_live *live, const struct npf_live_opts *opts,
		       struct npf_diag *diag);
int npf_live_choose_source(struct npf_live *live, struct npf_diag *diag);

/* Run the filter on the reader's batch, and leave in it what is kept. Returns how many that is. */
int npf_rxq_sift(struct npf_rxq *queue, struct npf_diag *diag);

#endif
