// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "npfc/stream/bodies.h"

#include "npfc/guard.h"
#include "npfc/message.h"
#include "npfc/stream/sink.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define OPEN_FLAGS (O_WRONLY | O_APPEND | O_NOFOLLOW | O_CLOEXEC)
#define HINT_MAX 64

struct body {
	struct {
		uint64_t flow, exchange, response;
	} key;
	char name[BODY_NAME_SIZE];
};

static int compare(const void *left, const void *right)
{
	const struct body *a = left, *b = right;

	return memcmp(&a->key, &b->key, sizeof(a->key));
}

/* The numbers make the name unique. The end of the path follows, in harmless characters. */
static void make_name(struct body *body, const struct npf_http_message *request)
{
	char *to = body->name + snprintf(body->name, BODY_NAME_SIZE, "%" PRIu64 "-%" PRIu64 "-%s",
					 body->key.flow, body->key.exchange,
					 body->key.response ? "response" : "request");
	const char *path = request ? request->uri.data : "";
	size_t start, end = 0;

	while (request && end < request->uri.length && path[end] != '?' && path[end] != '#')
		end++;
	for (start = end; start && end - start < HINT_MAX && path[start - 1] != '/';)
		start--;
	if (start < end)
		*to++ = '-';
	for (const char *c = path + start; c < path + end; c++)
		*to++ = (isascii(*c) && isalnum(*c)) || *c == '.' || *c == '-' ? *c : '_';
	*to = '\0';
}

static int fail_body(const struct bodies *bodies, const struct body *body)
{
	return fail("%s/%s: %s", bodies->path, body->name, strerror(errno));
}

static int close_open(struct bodies *bodies)
{
	struct body *body = bodies->open;

	bodies->open = NULL;
	return body && close(bodies->fd) ? fail_body(bodies, body) : 0;
}

/* An old file is removed, not emptied, because a link could lead out of the folder. */
static int remove_old(const struct bodies *bodies, const struct body *body)
{
	char path[PATH_MAX];
	struct stat file;

	if (fstatat(bodies->folder, body->name, &file, AT_SYMLINK_NOFOLLOW))
		return 0;
	snprintf(path, sizeof(path), "%s/%s", bodies->path, body->name);
	if (guard_check_output(path, &file, false))
		return -1;
	return unlinkat(bodies->folder, body->name, 0) ? fail_body(bodies, body) : 0;
}

static struct body *add(struct bodies *bodies, const struct body *wanted,
			const struct npf_http_message *request)
{
	struct body *body = malloc(sizeof(*body));

	if (body) {
		body->key = wanted->key;
		make_name(body, request);
		if (tsearch(body, &bodies->unfinished, compare))
			return remove_old(bodies, body) ? NULL : body;
	}
	free(body);
	fail_memory();
	return NULL;
}

int bodies_write(struct bodies *bodies, uint64_t flow, const struct npf_http_event *event)
{
	struct body wanted = { { flow, event->exchange, event->kind == NPF_HTTP_RESPONSE_BODY } };
	struct body **found = tfind(&wanted, &bodies->unfinished, compare);
	struct body *body = found ? *found : add(bodies, &wanted, event->request);

	if (!body)
		return -1;
	/* One file is open at a time, for any number of connections. */
	if (body != bodies->open) {
		if (close_open(bodies))
			return -1;
		bodies->fd = openat(bodies->folder, body->name,
				    OPEN_FLAGS | (found ? 0 : O_CREAT | O_EXCL), 0666);
		if (bodies->fd < 0)
			return fail_body(bodies, body);
		bodies->open = body;
	}
	if (write_all(bodies->fd, event->body.data, event->body.length))
		return fail_body(bodies, body);
	return 0;
}

int bodies_end(struct bodies *bodies, uint64_t flow, uint64_t exchange, bool response,
	       char name[BODY_NAME_SIZE])
{
	struct body wanted = { { flow, exchange, response } };
	struct body **found = tfind(&wanted, &bodies->unfinished, compare), *body;
	int err;

	*name = '\0';
	if (!found)
		return 0;
	body = *found;
	memcpy(name, body->name, BODY_NAME_SIZE);
	err = body == bodies->open ? close_open(bodies) : 0;
	tdelete(body, &bodies->unfinished, compare);
	free(body);
	return err;
}

int bodies_close(struct bodies *bodies)
{
	int err = close_open(bodies);

	tdestroy(bodies->unfinished, free);
	bodies->unfinished = NULL;
	return err;
}
