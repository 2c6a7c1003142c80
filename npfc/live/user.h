/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * -Z. The kernel gets its filter after the outputs are made, and that takes privileges. So files
 * become the user's first, and all else later. Without -Z, these calls do nothing.
 */
#ifndef NPFC_LIVE_USER_H
#define NPFC_LIVE_USER_H

#include <sys/types.h>

struct user {
	char *name; /* NULL if there is no change to make */
	uid_t uid;
	gid_t gid;
};

/* `name` may be NULL. */
int user_find(struct user *user, const char *name);

/* Take the user's groups, and use files with the user's rights alone, until user_resume(). */
int user_own_files(const struct user *user);
void user_resume(const struct user *user);

/* For good, and in every thread. */
int user_become(const struct user *user);

void user_free(struct user *user);

#endif
