/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* -z: a command for each file that is closed. Its failure is a warning. */
#ifndef NPFC_HOOK_H
#define NPFC_HOOK_H

#include <stddef.h>
#include <sys/types.h>

/* With this many running, the next waits for the oldest. */
#define HOOKS_MAX 64

/* It starts zeroed, but for `command`, without which the calls do nothing. */
struct hooks {
	const char *command;
	struct hook {
		pid_t process;
		char *path;
	} running[HOOKS_MAX];
	size_t count;
};

void hooks_run(struct hooks *hooks, const char *path);

/* Collect those that have ended, and wait for one that works on `path`, which may be NULL. */
void hooks_reap(struct hooks *hooks, const char *path);

void hooks_finish(struct hooks *hooks);

#endif
