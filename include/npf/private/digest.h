/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Counting flows on many machines, for npfilter.dask. This is neither installed nor exported. */
#ifndef NPF_PRIVATE_DIGEST_H
#define NPF_PRIVATE_DIGEST_H

#include <npf/stream.h>

/*
 * What flow records need of one capture, split into shares by address pair. Captures are digested
 * in any order. Then a tracker for each share merges that share of each, in their order. Together
 * the trackers close just the flows that one would after reading the captures, unless memory runs
 * out. They get no stream data. A digest belongs to one thread at a time.
 */
struct npf_digest;

#define NPF_SHARES_MAX 4096

struct npf_digest_opts {
	size_t size;
	uint32_t shares; /* 0 for 1 */
	uint32_t flags;	 /* those of the trackers: NPF_TRACKER_ */
	/* One like that of the trackers' only module, or NULL. It must outlast the digest. */
	struct npf_filter *filter;
};

int npf_digest_new(const struct npf_digest_opts *opts, struct npf_digest **digest,
		   struct npf_diag *diag);
void npf_digest_free(struct npf_digest *digest);

/* Take the reader's next batch. Returns as npf_reader_next() does, or -ENOMEM. */
int npf_digest_read(struct npf_digest *digest, struct npf_reader *reader, struct npf_diag *diag);

/*
 * Take what a share has gathered, as a piece that stays valid until the next read, or the share's
 * next piece. Take a last one of each share at the end. Pieces are not for keeping: only the same
 * version of libnpf reads them.
 */
int npf_digest_take(struct npf_digest *digest, uint32_t share, const void **piece, size_t *size);

/* Take a share's next piece. Fails with -EBADMSG if it is damaged or out of turn. */
int npf_tracker_merge(struct npf_tracker *tracker, const void *piece, size_t size,
		      struct npf_diag *diag);

#endif
