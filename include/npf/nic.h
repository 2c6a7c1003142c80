/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Dropping and steering in the Flow Director of an Intel 82599. Include <npf/npf.h>. */
#ifndef NPF_NIC_H
#define NPF_NIC_H

#include <npf/stream.h>

/*
 * The rules that this process keeps in one port. What they drop is lost to the whole host, and to
 * every other capture. One process at a time has a port.
 */
struct npf_nic;

struct npf_nic_opts {
	size_t size;
	const char *interface;
	/*
	 * For a tracker's streams: "stock" (or NULL) for Linux's ixgbe, or "flex" for one that is
	 * patched to match TCP's flags.
	 */
	const char *profile;
	/*
	 * Told why a rule stays in software, and of what affects the host. Any thread may call
	 * it, and it must not call back.
	 */
	void (*warn)(void *context, const char *message);
	void *warn_context;
};

/*
 * Write an ethtool command for each rule that an empty port would get, and touch no interface.
 * Returns how many there are.
 */
NPF_API int npf_nic_print(struct npf_filter *filter, const struct npf_nic_opts *opts, FILE *out,
			  struct npf_diag *diag);

/*
 * Install those of the filter's drop and queue rules that lose no frame that it keeps, and follow
 * its commits. Fails with -EPERM without CAP_NET_ADMIN, -ENOTSUP if the driver is not ixgbe or
 * has ntuple off, and -EBUSY if another process has the port or its rules have another mask.
 * The capture must be of Ethernet, and follow nothing.
 */
NPF_API int npf_nic_offload_filter(struct npf_filter *filter, const struct npf_nic_opts *opts,
				   struct npf_nic **nic, struct npf_diag *diag);

/*
 * Likewise for flows that no module wants, and for streams that pass their cutoff or are
 * discarded. Call it before npf_live_set_tracker(). The modules and settings are then fixed.
 */
NPF_API int npf_nic_offload_tracker(struct npf_tracker *tracker, const struct npf_nic_opts *opts,
				    struct npf_nic **nic, struct npf_diag *diag);

struct npf_nic_stats {
	size_t size;
	uint64_t rules;		     /* in the port at present */
	uint64_t installed, refused; /* rules so far; the driver refused the latter */
	uint64_t expired, evicted;   /* streams that lost their rules to time, or for room */
	uint64_t steered;	     /* flows that were sent to a less busy queue */
};

NPF_API int npf_nic_get_stats(struct npf_nic *nic, struct npf_nic_stats *stats);

/*
 * Remove the rules and restore the RSS key, as exit() does too. Call it before the filter or
 * tracker is freed, and not in the child of a fork.
 */
NPF_API void npf_nic_close(struct npf_nic *nic);

/*
 * Undo what a process that crashed has left in a port, and nothing else. Returns the number of
 * rules removed, or -EBUSY if that process still runs.
 */
NPF_API int npf_nic_clear(const char *interface, struct npf_diag *diag);

#endif
