// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "npfc/hook.h"

#include "npfc/message.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Returns whether it has ended, and then takes it off the list. */
static bool collect(struct hooks *hooks, struct hook *hook, bool wait)
{
	int status = 0;
	pid_t ended;

	do
		ended = waitpid(hook->process, &status, wait ? 0 : WNOHANG);
	while (ended < 0 && errno == EINTR);
	if (!ended)
		return false;
	if (WIFSIGNALED(status))
		warning("-z: %s %s: %s", hooks->command, hook->path, strsignal(WTERMSIG(status)));
	else if (WEXITSTATUS(status))
		warning("-z: %s %s: ended with status %d", hooks->command, hook->path,
			WEXITSTATUS(status));
	free(hook->path);
	memmove(hook, hook + 1, (size_t)(hooks->running + --hooks->count - hook) * sizeof(*hook));
	return true;
}

/* A name that starts with a dash would be taken for an option. */
static const char *prefix(const char *path)
{
	return *path == '-' ? "./" : "";
}

void hooks_reap(struct hooks *hooks, const char *path)
{
	for (size_t i = hooks->count; i--;) {
		struct hook *hook = &hooks->running[i];

		collect(hooks, hook, path && !strcmp(hook->path + strlen(prefix(path)), path));
	}
}

/*
 * The command gets neither of our data streams, and a process group of its own, so that Ctrl-C does
 * not cut its work short. Returns 0 or an errno.
 */
static int spawn(const char *command, struct hook *hook)
{
	char *words[] = { (char *)command, hook->path, NULL };
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;
	sigset_t signals;
	int err;

	posix_spawn_file_actions_init(&files);
	posix_spawnattr_init(&attributes);
	sigemptyset(&signals);
	posix_spawnattr_setsigmask(&attributes, &signals);
	sigaddset(&signals, SIGPIPE);
	sigaddset(&signals, SIGXFSZ);
	posix_spawnattr_setsigdefault(&attributes, &signals);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
						      POSIX_SPAWN_SETPGROUP);
	err = posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
	if (!err)
		err = posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
	if (!err)
		err = posix_spawnp(&hook->process, command, &files, &attributes, words, environ);
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&files);
	return err;
}

void hooks_run(struct hooks *hooks, const char *path)
{
	struct hook hook;
	int err;

	if (!hooks->command)
		return;
	hooks_reap(hooks, NULL);
	if (hooks->count == HOOKS_MAX)
		collect(hooks, hooks->running, true);
	if (asprintf(&hook.path, "%s%s", prefix(path), path) < 0)
		hook.path = NULL;
	err = hook.path ? spawn(hooks->command, &hook) : ENOMEM;
	if (err) {
		warning("-z: cannot run %s on %s: %s", hooks->command, path, strerror(err));
		free(hook.path);
		return;
	}
	hooks->running[hooks->count++] = hook;
}

void hooks_finish(struct hooks *hooks)
{
	while (hooks->count)
		collect(hooks, hooks->running, true);
}
