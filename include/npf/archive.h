/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Finding the captures of a folder or pattern. Include <npf/npf.h>. */
#ifndef NPF_ARCHIVE_H
#define NPF_ARCHIVE_H

#include <npf/base.h>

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

#endif
