// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "npfc/live/user.h"

#include "npfc/message.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <unistd.h>

int user_find(struct user *user, const char *name)
{
	const struct passwd *entry = name ? getpwnam(name) : NULL;

	if (!entry)
		return name ? fail("-Z: there is no user '%s'", name) : 0;
	if (entry->pw_uid == getuid() && entry->pw_uid == geteuid())
		return 0;
	/* The kernel takes the capabilities away only from a process that has been root. */
	if (geteuid())
		return fail("-Z %s: only root can become another user", name);
	*user = (struct user){ strdup(name), entry->pw_uid, entry->pw_gid };
	return user->name ? 0 : fail_memory();
}

static int refused(const struct user *user, int cause, const char *capability)
{
	return fail("-Z %s: %s; changing the user takes %s", user->name, strerror(cause),
		    capability);
}

int user_own_files(const struct user *user)
{
	if (!user->name)
		return 0;
	if (initgroups(user->name, user->gid))
		return refused(user, errno, "CAP_SETGID");
	/* These two report no failure, but a second call tells what the first has left. */
	setfsgid(user->gid);
	setfsuid(user->uid);
	if ((gid_t)setfsgid(user->gid) != user->gid || (uid_t)setfsuid(user->uid) != user->uid)
		return refused(user, EPERM, "CAP_SETUID");
	return 0;
}

void user_resume(const struct user *user)
{
	if (!user->name)
		return;
	setfsuid(geteuid());
	setfsgid(getegid());
}

int user_become(const struct user *user)
{
	if (!user->name)
		return 0;
	if (setresgid(user->gid, user->gid, user->gid))
		return refused(user, errno, "CAP_SETGID");
	return setresuid(user->uid, user->uid, user->uid) ? refused(user, errno, "CAP_SETUID") : 0;
}

void user_free(struct user *user)
{
	free(user->name);
}
