/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Where live packets come from. A source has either capture(), which feeds the library's pools and
 * so gets capture threads and buddies, or next(), if it has all of that itself. The library does
 * the waiting, the exact filtering, the cutting and the pinning for both kinds.
 */
#ifndef NPF_LIBNPF_LIVE_SOURCE_H
#define NPF_LIBNPF_LIVE_SOURCE_H

#include "vm/port.h"

#include <npf/live.h>

struct npf_rxq;

/* What capture() returns, unless it fails. */
enum {
	NPF_CAPTURE_IDLE,  /* there is no more for now */
	NPF_CAPTURE_FULL,  /* the pool has no room for the next packet, which the source keeps */
	NPF_CAPTURE_ENDED, /* after a stop, all that the kernel had accepted is in the pool */
};

/* Calls that are marked optional may be NULL. */
struct npf_source {
	const char *name;

	/*
	 * Take all that needs a privilege, but capture nothing yet. Declare each interface with
	 * npf_live_declare(), give each queue's descriptors to npf_rxq_watch(), and with capture()
	 * call npf_rxpool_open() for each queue. close() follows even a failure.
	 */
	int (*open)(struct npf_live *live, struct npf_diag *diag);
	int (*start)(struct npf_live *live, struct npf_diag *diag);
	/* Optional, and async-signal-safe: accept no more. `live->stopped` is set already. */
	void (*stop)(struct npf_live *live);
	/* The library's threads have ended, and `live->gate` is gone. */
	void (*close)(struct npf_live *live);

	/*
	 * Move what has arrived to the queue's pool, with npf_rxpool_put() or npf_rxpool_lend(),
	 * and do not wait. The reader calls it while it keeps up, and the capture thread otherwise,
	 * never both at once, and only between the start and the end or a failure. `check` is set
	 * every second, and when a descriptor has polled an error. Fail only when all has been
	 * moved.
	 */
	int (*capture)(struct npf_rxq *queue, bool check, struct npf_diag *diag);
	/*
	 * With npf_rxpool_lend(): no reader has these frames of this queue any more. It never runs
	 * beside capture() on that queue, but may on a buddy's thread. A source that is still
	 * forwarding a frame keeps it from the kernel until that has completed.
	 */
	void (*recycle)(struct npf_rxq *queue, const u8 *const *frames, u32 count);

	/*
	 * In place of those two, on the reader's thread and after the start: let go of the last
	 * batch, and fill `queue->reader.batch`, `queue->reader.interface` and `queue->times_ns`.
	 * The library may then rearrange them. Returns the number of packets, -EAGAIN, 0 once a
	 * stop has been flushed, or a failure.
	 */
	int (*next)(struct npf_rxq *queue, struct npf_diag *diag);

	/* Optional, in place of npf_gate_follow() and npf_gate_level() on `live->gate`. */
	int (*follow)(struct npf_live *live, struct npf_filter *const *filters, u32 count,
		      bool flows, struct npf_diag *diag);
	const char *(*offload)(const struct npf_live *live);

	/*
	 * Optional, on any thread, but never beside capture() on that queue: add what only the
	 * source knows, such as `dropped`, or the kernel's share of `pool_size`. The library adds
	 * the gate's counts, `interface_dropped` for interfaces with an index, and sums up
	 * `packets`.
	 */
	void (*count)(struct npf_rxq *queue, struct npf_live_stats *stats);
};

/* sources.c chooses among them. */
extern const struct npf_source npf_packet_source, npf_xdp_source, npf_pcap_source, npf_kmod_source;

#endif
