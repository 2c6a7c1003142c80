/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Live capture. Include <npf/npf.h>. */
#ifndef NPF_LIVE_H
#define NPF_LIVE_H

#include <npf/stream.h>

/*
 * A capture on one or more interfaces. It spreads the packets over queues, each with a pool of
 * chunks, and each queue is read as a capture file is. Any thread may call it.
 */
struct npf_live;

enum {
	NPF_LIVE_PROMISCUOUS = 1 << 0,
	/* Hand over each packet as soon as possible, at a higher cost for each. */
	NPF_LIVE_IMMEDIATE = 1 << 1,
	/* Leave out what the host receives, or what it sends. */
	NPF_LIVE_NO_INCOMING = 1 << 2,
	NPF_LIVE_NO_OUTGOING = 1 << 3,
	/* npf_reader_next() returns -EAGAIN in place of waiting. */
	NPF_LIVE_NONBLOCK = 1 << 4,
	/*
	 * Deliver all that the kernel lets through: what the filter keeps, and perhaps more. For a
	 * caller that runs the filter itself, as it would on a file. They are still cut to
	 * `snaplen`.
	 */
	NPF_LIVE_CANDIDATES = 1 << 5,
};

/* The most queues, and the most interfaces. */
#define NPF_QUEUES_MAX 256
#define NPF_INTERFACES_MAX 64

struct npf_live_opts {
	size_t size;
	const char *const *interfaces; /* names, or just "any" */
	uint32_t interface_count;
	uint32_t flags; /* NPF_LIVE_ */
	/*
	 * "packet" for AF_PACKET; "xdp" for AF_XDP, which takes its packets from the host's stack;
	 * "kmod" for npf.ko; "pcap" for libpcap. NULL is "packet" for a network interface, and
	 * "pcap" for any other device.
	 */
	const char *source;
	/*
	 * How the kernel filters for "packet": "ebpf", "cbpf" or "none". NULL takes the first of
	 * them that works, and warns unless that is "ebpf". "xdp" fails with a filter that the
	 * kernel cannot run, unless this is "none", with which it takes every packet.
	 */
	const char *offload;
	uint32_t linktype; /* one of npf_live_linktypes(); 0 for the first */
	uint32_t snaplen;  /* keep at most this many bytes of a packet; 0 for 262,144 */
	uint32_t queues;   /* 0 for 1. With "packet", a pair of IP addresses keeps to one. */
	uint32_t follow;   /* NPF_FOLLOW_: also keep what belongs with the filter's packets */

	uint64_t pool_size;  /* bytes for each queue, the kernel's included; 0 for 32 MiB */
	uint32_t chunk_size; /* bytes; 0 to choose */
	uint32_t flush_ms; /* the longest that a packet waits for its chunk to fill; 0 to choose */
	/*
	 * Queues form groups of this many; 0 or 1 for none. One whose pool is fuller than the
	 * threshold gives whole chunks to a less busy buddy, and so may split a flow. That rules
	 * out `follow`.
	 */
	uint32_t buddies;
	uint32_t threshold; /* a percentage; 0 for 50 */

	/* Unless NULL, the threads of queue i, its reader's too, run on cpus[i % cpu_count]. */
	const uint32_t *cpus;
	uint32_t cpu_count;
	uint32_t wait_ms;    /* as in struct npf_reader_opts */
	const char *forward; /* the interface for npf_live_forward(), or NULL */

	/*
	 * Told, on any thread, of what is no error but costs speed, cuts packets or affects the
	 * host. It must not call back.
	 */
	void (*warn)(void *context, const char *message);
	void *warn_context;
};

/*
 * Open the interfaces, but capture nothing yet. Fails with -EPERM without the capability that the
 * message names, -ENODEV for an unknown interface, and -ENETDOWN for one that is down.
 */
NPF_API int npf_live_open(const struct npf_live_opts *opts, struct npf_live **live,
			  struct npf_diag *diag);

/*
 * Capture only what this filter keeps, or with NULL everything. The kernel follows each commit
 * before that returns. A filter may take another's place while packets flow, and no packet that
 * both keep is lost. Free it once it has been replaced, or after the capture. With "xdp", -ENOTSUP
 * means that the kernel cannot run it, and ends a capture that has started.
 */
NPF_API int npf_live_set_filter(struct npf_live *live, struct npf_filter *filter,
				struct npf_diag *diag);

/*
 * In place of a filter: capture for this tracker, through npf_tracker_read() on the only queue. The
 * kernel then drops flows that no module wants, and streams past their cutoff; with "kmod" it also
 * reassembles them. Call it after the modules are attached and before the start, and free the
 * tracker after the capture.
 */
NPF_API int npf_live_set_tracker(struct npf_live *live, struct npf_tracker *tracker,
				 struct npf_diag *diag);

NPF_API int npf_live_start(struct npf_live *live, struct npf_diag *diag);

/*
 * The reader of a queue, from 0, or NULL. It stays the capture's, and knows its link types before
 * the start. When an interface goes down or away, npf_reader_next() delivers what was captured and
 * then fails with -ENETDOWN or -ENODEV.
 */
NPF_API struct npf_reader *npf_live_reader(struct npf_live *live, uint32_t queue);

/*
 * A descriptor that polls readable when npf_reader_next() on this queue may not have to wait, or
 * -ENOENT. It stays the capture's.
 */
NPF_API int npf_live_fd(const struct npf_live *live, uint32_t queue);

/*
 * Capture no more. Each reader delivers what was captured, and then its end. A signal handler may
 * call this.
 */
NPF_API void npf_live_stop(struct npf_live *live);

/* Detach from the interfaces and free the readers, which no other thread may be using. */
NPF_API void npf_live_close(struct npf_live *live);

/*
 * The captured bytes of a packet of a live reader's current batch, to change before it is
 * forwarded, or NULL.
 */
NPF_API uint8_t *npf_live_modify(struct npf_reader *reader, uint32_t index);

/*
 * Send the packets of the current batch that `mask` selects, and wait for room if need be. They
 * must not be changed afterwards. One that was cut, or that the interface refuses, is counted.
 */
NPF_API int npf_live_forward(struct npf_reader *reader, uint64_t mask, struct npf_diag *diag);

/* Where a packet was lost for want of room. */
enum npf_drop {
	NPF_DROP_RING, /* the kernel's ring was not emptied in time */
	NPF_DROP_POOL, /* the reader was so far behind that no chunk was free */
};

/* A word for a place, or NULL past the last. */
NPF_API const char *npf_drop_name(uint32_t place);

/*
 * `packets` is the sum of the next four, of `dropped`, and of what is yet to be read. Counts that
 * belong to no queue are the first one's.
 */
struct npf_live_stats {
	size_t size;
	uint64_t packets;
	uint64_t delivered;
	uint64_t kernel_filtered;   /* classic BPF and libpcap do not count these */
	uint64_t filtered;	    /* in the library */
	uint64_t cut_off;	    /* in the kernel, past their stream's cutoff */
	uint64_t dropped[8];	    /* by enum npf_drop */
	uint64_t interface_dropped; /* by the interface's own count, and no part of `packets` */
	uint64_t delivered_bytes;   /* as captured */
	uint64_t forwarded, unforwarded;
	uint64_t chunks, offloaded_chunks; /* the latter went to a buddy */
	uint64_t pool_size, pool_used, pool_peak;
	uint64_t early_fragments, forgotten; /* with `follow`, as in struct npf_follower_stats */
};

#define NPF_ALL_QUEUES UINT32_MAX

NPF_API int npf_live_get_stats(struct npf_live *live, uint32_t queue, struct npf_live_stats *stats);

/* Where the filter runs at present: "ebpf", "cbpf", "kmod" or "none". */
NPF_API const char *npf_live_offload(const struct npf_live *live);

enum {
	NPF_DEVICE_UP = 1 << 0,
	NPF_DEVICE_RUNNING = 1 << 1,
	NPF_DEVICE_LOOPBACK = 1 << 2,
};

struct npf_device {
	const char *name;
	const char *description; /* or NULL */
	uint32_t flags;		 /* NPF_DEVICE_ */
	uint32_t reserved;
};

/*
 * Call `fn` for each device that can be captured from, the likeliest first. A result other than 0
 * ends the call, which returns it.
 */
NPF_API int npf_live_devices(int (*fn)(void *context, const struct npf_device *device),
			     void *context, struct npf_diag *diag);

/* Store up to `room` link types that a device offers, its own first. Returns how many it has. */
NPF_API int npf_live_linktypes(const char *device, uint32_t *linktypes, size_t room,
			       struct npf_diag *diag);

#endif
