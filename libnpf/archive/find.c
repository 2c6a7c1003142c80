// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* glob(3) has no `**`. A folder is closed before those in it are opened. */
#include "libnpf/archive/find.h"

#include "libnpf/abi.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

struct search {
	struct npf_finds *finds;
	struct npf_diag *diag;
	char path[PATH_MAX];
};

static int match(struct search *search, size_t length, const char *pattern);

static int add(struct search *search)
{
	struct npf_finds *finds = search->finds;

	if (finds->count == finds->room) {
		size_t room = 2 * finds->room + 16;
		struct npf_found *all = reallocarray(finds->all, room, sizeof(*all));

		if (!all)
			return npf_no_memory(search->diag);
		finds->all = all;
		finds->room = room;
	}
	finds->all[finds->count] = (struct npf_found){ .path = strdup(search->path) };
	return finds->all[finds->count++].path ? 0 : npf_no_memory(search->diag);
}

static int fail(struct search *search, int err)
{
	size_t length = strlen(search->path), shown = 120;

	return npf_fail(search->diag, -err, 0, "cannot list %s%s: %s", length > shown ? "..." : "",
			search->path + (length > shown ? length - shown : 0), strerror(err));
}

/* What is closed to the user is listed, so that it is reported and costs no other file. */
static int pass_over(struct search *search, int err)
{
	if (err == ENOENT || err == ENOTDIR || err == ELOOP)
		return 0;
	return err == EACCES && *search->path ? add(search) : fail(search, err);
}

/* Put a name after the path's first `length` bytes. Returns the new length. */
static int descend(struct search *search, size_t length, const char *name, size_t size)
{
	bool slash = length && search->path[length - 1] != '/';

	if (length + slash + size >= sizeof(search->path))
		return fail(search, ENAMETOOLONG);
	search->path[length] = '/';
	*(char *)mempcpy(search->path + length + slash, name, size) = '\0';
	return (int)(length + slash + size);
}

static unsigned char type_of(const char *path, int (*ask)(const char *, struct stat *))
{
	struct stat file;

	return ask(path, &file) ? DT_UNKNOWN : IFTODT(file.st_mode);
}

/* A link that leads nowhere is listed, so that it is reported. Opening a pipe would wait. */
static int add_file(struct search *search, unsigned char type)
{
	if (type == DT_LNK)
		type = type_of(search->path, stat);
	return type == DT_REG || type == DT_UNKNOWN ? add(search) : 0;
}

/*
 * `part` is the component of the pattern that is due, and `rest` what follows it. With no `part`,
 * all files are wanted. Only a name or a single star leads through a link, so no loop is endless.
 */
static int scan(struct search *search, size_t length, const char *part, const char *rest)
{
	bool deep = !part || !strcmp(part, "**");
	struct dirent **entries;
	int count, ret = 0;

	search->path[length] = '\0';
	count = scandir(length ? search->path : ".", &entries, NULL, NULL);
	if (count < 0)
		return pass_over(search, errno);
	for (int i = 0; i < count && !ret; i++) {
		const char *name = entries[i]->d_name;
		unsigned char type = entries[i]->d_type;
		size_t longer;

		if (!strcmp(name, ".") || !strcmp(name, "..") ||
		    fnmatch(deep ? "*" : part, name, FNM_PERIOD | FNM_NOESCAPE))
			continue;
		ret = descend(search, length, name, strlen(name));
		if (ret < 0)
			break;
		longer = (size_t)ret;
		type = type == DT_UNKNOWN ? type_of(search->path, lstat) : type;
		if (!deep) {
			ret = match(search, longer, rest);
		} else if (type != DT_DIR) {
			ret = part ? 0 : add_file(search, type);
		} else {
			ret = part ? match(search, longer, rest) : 0;
			ret = ret ? ret : scan(search, longer, part, rest);
		}
	}
	while (count)
		free(entries[--count]);
	free(entries);
	return ret;
}

/* The path has matched the whole pattern. */
static int take(struct search *search, size_t length, bool folders_only)
{
	unsigned char type = type_of(search->path, lstat);

	if (type == DT_UNKNOWN)
		return pass_over(search, errno);
	if (type == DT_DIR || (type == DT_LNK && type_of(search->path, stat) == DT_DIR))
		return scan(search, length, NULL, NULL);
	return folders_only ? 0 : add_file(search, type);
}

static int match_wild(struct search *search, size_t length, const char *start, const char *rest)
{
	char *part = strndup(start, (size_t)(rest - start));
	int err = part ? 0 : npf_no_memory(search->diag);

	if (part && !strcmp(part, "**")) {
		if (!rest[strspn(rest, "/")]) {
			free(part);
			return scan(search, length, NULL, NULL);
		}
		err = match(search, length, rest);
	}
	if (part && !err)
		err = scan(search, length, part, rest);
	free(part);
	return err;
}

/* What `pattern` finds below the path's first `length` bytes. */
static int match(struct search *search, size_t length, const char *pattern)
{
	for (;;) {
		const char *part = pattern + strspn(pattern, "/");
		size_t size = strcspn(part, "/");
		int ret;

		search->path[length] = '\0';
		if (!size)
			return take(search, length, *pattern);
		if (strcspn(part, "*?[") < size)
			return match_wild(search, length, part, part + size);
		ret = descend(search, length, part, size);
		if (ret < 0)
			return ret;
		length = (size_t)ret;
		pattern = part + size;
	}
}

int npf_find(struct npf_finds *finds, const char *name, struct npf_diag *diag)
{
	struct search search = { finds, diag, "/" };
	int length;

	if (type_of(name, stat) != DT_DIR)
		return match(&search, *name == '/', name);
	length = descend(&search, 0, name, strlen(name));
	return length < 0 ? length : scan(&search, (size_t)length, NULL, NULL);
}

void npf_finds_free(struct npf_finds *finds)
{
	for (size_t i = 0; i < finds->count; i++) {
		free(finds->all[i].path);
		free(finds->all[i].real);
	}
	free(finds->all);
}
