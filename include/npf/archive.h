/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Many captures: finding them, and reading them on several threads. Include <npf/npf.h>. */
#ifndef NPF_ARCHIVE_H
#define NPF_ARCHIVE_H

#include <npf/capture.h>

/* A result other than 0 ends the call that it serves, which returns it. */
typedef int npf_path_fn(void *context, const char *path);

/*
 * Call `fn` for each capture that a name stands for. What exists and is no folder stands for
 * itself. A folder, or a pattern with *, ?, [] or **, stands for all its files but hidden ones, in
 * the order of their first packets, and once each however many symbolic links lead there. Those
 * with no packet come last, as do folders that the user may not list. Fails with -ENOENT if there
 * is no file, or as opendir(3) does. The message does not repeat `name`.
 */
NPF_API int npf_archive_list(const char *name, npf_path_fn *fn, void *context,
			     struct npf_diag *diag);

/*
 * Copy the packets that `mask` selects of a file's current batch to a parcel, for another thread of
 * this process. Returns its size, a multiple of 8, as its address must be. If that is more than
 * `room`, nothing is done. Fails with -EIO if a mapped file has lost the batch.
 */
NPF_API int npf_reader_pack(struct npf_reader *reader, uint64_t mask, void *parcel, size_t room,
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
NPF_API int npf_reader_unpack(npf_parcel_fn *fn, void *context, struct npf_reader **reader);

#endif
