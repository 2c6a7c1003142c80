// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The options of a live capture: their limits and defaults, and the library's own copy. */
#include "libnpf/abi.h"
#include "libnpf/live/live.h"
#include "libnpf/thread.h"

#include <npf/follow.h>

#include <unistd.h>

#define FLAGS                                                                                      \
	(NPF_LIVE_PROMISCUOUS | NPF_LIVE_IMMEDIATE | NPF_LIVE_NO_INCOMING | NPF_LIVE_NO_OUTGOING | \
	 NPF_LIVE_NONBLOCK | NPF_LIVE_CANDIDATES)
#define FOLLOWS (NPF_FOLLOW_FTP | NPF_FOLLOW_FRAGMENTS | NPF_FOLLOW_CONNECTION | NPF_FOLLOW_DEEP)
#define POOL_DEFAULT (32u << 20)
#define POOL_MAX (1ull << 40)
#define CHUNK_MAX (16u << 20)
#define FLUSH_DEFAULT_MS 25
#define THRESHOLD_DEFAULT 50

static int check_interfaces(const struct npf_live_opts *opts, struct npf_diag *diag)
{
	if (!opts->interfaces || !opts->interface_count ||
	    opts->interface_count > NPF_INTERFACES_MAX)
		return npf_fail(diag, -EINVAL, 0, "a capture takes from 1 to %u interfaces",
				NPF_INTERFACES_MAX);
	for (u32 i = 0; i < opts->interface_count; i++) {
		const char *name = opts->interfaces[i];

		if (!name || !*name)
			return npf_fail(diag, -EINVAL, 0, "an interface has no name");
		if (opts->interface_count > 1 && !strcmp(name, "any"))
			return npf_fail(diag, -EINVAL, 0, "'any' goes with no other interface");
		for (u32 j = 0; j < i; j++) {
			if (!strcmp(name, opts->interfaces[j]))
				return npf_fail(diag, -EINVAL, 0, "%s is named twice", name);
		}
	}
	return 0;
}

static int check(const struct npf_live_opts *opts, struct npf_diag *diag)
{
	int err;

	if (opts->flags & ~FLAGS || opts->follow & ~FOLLOWS)
		return npf_fail(diag, -EINVAL, 0, "unknown capture flags");
	if (opts->flags & NPF_LIVE_NO_INCOMING && opts->flags & NPF_LIVE_NO_OUTGOING)
		return npf_fail(diag, -EINVAL, 0, "both directions are left out");
	if (opts->queues > NPF_QUEUES_MAX)
		return npf_fail(diag, -EINVAL, 0, "%u queues are more than the limit of %u",
				opts->queues, NPF_QUEUES_MAX);
	if (opts->pool_size > POOL_MAX)
		return npf_fail(diag, -EINVAL, 0, "the pool is larger than the limit of 1 TiB");
	if (opts->chunk_size > CHUNK_MAX)
		return npf_fail(diag, -EINVAL, 0, "a chunk is larger than the limit of %u MiB",
				CHUNK_MAX >> 20);
	if (opts->threshold > 100)
		return npf_fail(diag, -EINVAL, 0, "the threshold, %u, is no percentage",
				opts->threshold);
	if (opts->follow && opts->buddies > 1 && opts->queues > 1)
		return npf_fail(diag, -EINVAL, 0,
				"following needs whole flows, which buddies would split");
	err = check_interfaces(opts, diag);
	return err || !opts->cpus ? err : npf_cpus_check(opts->cpus, opts->cpu_count, diag);
}

static void fill_defaults(struct npf_live_opts *opts)
{
	if (!opts->snaplen || opts->snaplen > NPF_LIVE_SNAPLEN)
		opts->snaplen = NPF_LIVE_SNAPLEN;
	if (!opts->queues)
		opts->queues = 1;
	if (!opts->pool_size)
		opts->pool_size = POOL_DEFAULT;
	if (!opts->flush_ms)
		opts->flush_ms = FLUSH_DEFAULT_MS;
	if (!opts->buddies)
		opts->buddies = 1;
	if (opts->buddies > opts->queues)
		opts->buddies = opts->queues;
	if (!opts->threshold)
		opts->threshold = THRESHOLD_DEFAULT;
	if (!opts->cpus)
		opts->cpu_count = 0;
}

static size_t text_size(const char *text)
{
	return text ? strlen(text) + 1 : 0;
}

static const char *keep_text(char **room, const char *text)
{
	char *copy = *room;

	if (!text)
		return NULL;
	*room = stpcpy(copy, text) + 1;
	return copy;
}

/* Everything that the options point to goes into one allocation, which is returned. */
static void *keep(struct npf_live_opts *opts)
{
	size_t size = opts->interface_count * sizeof(char *) + opts->cpu_count * sizeof(u32) +
		      text_size(opts->source) + text_size(opts->offload) + text_size(opts->forward);
	const char **names;
	char *room;
	u32 *cpus;

	for (u32 i = 0; i < opts->interface_count; i++)
		size += text_size(opts->interfaces[i]);
	names = malloc(size);
	if (!names)
		return NULL;
	cpus = (u32 *)(names + opts->interface_count);
	room = (char *)(cpus + opts->cpu_count);
	for (u32 i = 0; i < opts->interface_count; i++)
		names[i] = keep_text(&room, opts->interfaces[i]);
	for (u32 i = 0; i < opts->cpu_count; i++)
		cpus[i] = opts->cpus[i];
	opts->interfaces = names;
	opts->cpus = opts->cpu_count ? cpus : NULL;
	opts->source = keep_text(&room, opts->source);
	opts->offload = keep_text(&room, opts->offload);
	opts->forward = keep_text(&room, opts->forward);
	return names;
}

int npf_live_configure(struct npf_live *live, const struct npf_live_opts *opts,
		       struct npf_diag *diag)
{
	struct npf_live_opts ours = { .size = sizeof(ours) };
	int err = npf_abi_read(&ours, sizeof(ours), opts, diag);

	if (!err)
		err = check(&ours, diag);
	if (err)
		return err;
	fill_defaults(&ours);
	live->opts_memory = keep(&ours);
	if (!live->opts_memory)
		return npf_no_memory(diag);
	live->opts = ours;
	return npf_live_choose_source(live, diag);
}
