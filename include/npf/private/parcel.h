/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Carrying batches between threads, for npfc. This is neither installed nor exported. */
#ifndef NPF_PRIVATE_PARCEL_H
#define NPF_PRIVATE_PARCEL_H

#include <npf/capture.h>

/*
 * Copy the packets that `mask` selects of a file's current batch to a parcel, for another thread of
 * this process. Returns its size, a multiple of 8, as its address must be. If that is more than
 * `room`, nothing is done. Fails with -EIO if a mapped file has lost the batch.
 */
int npf_reader_pack(struct npf_reader *reader, uint64_t mask, void *to, size_t room,
		    struct npf_diag *diag);

/*
 * Point at the next parcel, which must last until the next call, and return 1. Any other result is
 * passed on by npf_reader_next(). All the parcels of one reader must come, in their order.
 */
typedef int npf_parcel_fn(void *context, const void **parcel, struct npf_diag *diag);

/*
 * A reader whose batches are those that were packed. A packet that was left out keeps its place and
 * its `len`, but has no bytes, and cannot be described or written.
 */
int npf_reader_unpack(npf_parcel_fn *fn, void *context, struct npf_reader **reader);

#endif
