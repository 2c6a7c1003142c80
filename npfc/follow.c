// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "npfc/follow.h"

#include "npfc/input.h"
#include "npfc/message.h"
#include "npfc/util.h"

#include <inttypes.h>

static int add_kinds(const char *list, uint32_t *flags)
{
	static const struct kind {
		const char *name;
		uint32_t flag;
	} kinds[] = {
		{ "ftp", NPF_FOLLOW_FTP },
		{ "fragments", NPF_FOLLOW_FRAGMENTS },
		{ "connection", NPF_FOLLOW_CONNECTION },
	};

	do {
		size_t length = strcspn(list, ","), i = 0;

		while (strlen(kinds[i].name) != length || memcmp(kinds[i].name, list, length)) {
			if (++i == ARRAY_SIZE(kinds))
				return fail(
					"--follow takes ftp, fragments or connection, not '%.*s'",
					(int)length, list);
		}
		*flags |= kinds[i].flag;
		list += length;
	} while (*list++);
	return 0;
}

int follow_flags(const struct options *options, uint32_t *flags)
{
	*flags = 0;
	if (!options->follow.count)
		return 0;
	if (options->rules)
		return fail("--follow does not go with --rules: no rule would own what it keeps");
	for (size_t i = 0; i < options->follow.count; i++) {
		if (add_kinds(options->follow.words[i], flags))
			return -1;
	}
	if (options->deep && !options->no_tunnels)
		*flags |= NPF_FOLLOW_DEEP;
	return 0;
}

int follow_start(uint32_t flags, struct npf_follower **follower)
{
	struct npf_follower_opts opts = { .size = sizeof(opts), .flags = flags };
	struct npf_diag diag = { .size = sizeof(diag) };

	return flags && npf_follower_new(&opts, follower, &diag) ? fail("%s", diag.message) : 0;
}

int follow_batch(struct npf_follower *follower, const struct npf_reader *reader,
		 const struct npf_batch *batch, uint64_t *kept)
{
	int64_t times[NPF_BATCH_MAX];

	for (uint32_t i = 0; i < batch->count; i++)
		times[i] = input_time(reader, i);
	return npf_follow(follower, batch, times, kept);
}

void follow_report(struct npf_follower *follower, const struct npf_live_stats *live)
{
	struct npf_follower_stats stats = { sizeof(stats), live->early_fragments, live->forgotten };

	if (follower)
		npf_follower_get_stats(follower, &stats);
	fflush(stdout);
	if (stats.early_fragments)
		warning("fragments not kept, since they came before their datagram's first: %" PRIu64,
			stats.early_fragments);
	if (stats.forgotten)
		warning("packets may be missing, since too much was followed at once; forgotten: %" PRIu64,
			stats.forgotten);
}
