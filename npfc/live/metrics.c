// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* --metrics: Prometheus's text format, version 0.0.4. */
#include "npfc/guard.h"
#include "npfc/live/capture.h"
#include "npfc/message.h"
#include "npfc/util.h"
#include "rows/escape.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/random.h>
#include <unistd.h>

struct page {
	FILE *out;
	const char *interface;
	const char *metric;
};

static void describe(struct page *page, const char *metric, const char *help)
{
	const char *last = strrchr(metric, '_');

	page->metric = metric;
	fprintf(page->out, "# HELP npf_%s %s\n# TYPE npf_%s %s\n", metric, help, metric,
		last && !strcmp(last, "_total") ? "counter" : "gauge");
}

/* A label must be UTF-8, which the name of an interface need not be. */
static void put_label(FILE *out, const char *text)
{
	while (*text) {
		struct escaped character = escape_character(text);

		for (const char *at = character.text; *at; at++) {
			if (*at == '\\' || *at == '"')
				fputc('\\', out);
			fputc(*at, out);
		}
		text += character.consumed;
	}
}

/* `label` may be NULL. */
static void sample(const struct page *page, const char *label, const char *word, uint64_t value)
{
	fprintf(page->out, "npf_%s{interface=\"", page->metric);
	put_label(page->out, page->interface);
	if (label)
		fprintf(page->out, "\",%s=\"%s", label, word);
	fprintf(page->out, "\"} %" PRIu64 "\n", value);
}

static void single(struct page *page, const char *metric, uint64_t value, const char *help)
{
	describe(page, metric, help);
	sample(page, NULL, NULL, value);
}

static void put_capture(struct page *page, const struct snapshot *snapshot)
{
	const struct npf_live_stats *live = &snapshot->live;

	single(page, "packets_total", live->packets, "Packets that the capture has seen.");
	single(page, "captured_packets_total", snapshot->captured, "Packets that npfc has taken.");
	single(page, "delivered_bytes_total", live->delivered_bytes, "Bytes that reached npfc.");
	describe(page, "filtered_packets_total", "Packets that were not wanted.");
	sample(page, "place", "kernel", live->kernel_filtered);
	sample(page, "place", "user", live->filtered);
	sample(page, "place", "cutoff", live->cut_off);
	describe(page, "dropped_packets_total", "Packets that were lost for want of room.");
	sample(page, "place", "interface", live->interface_dropped);
	for (uint32_t place = 0; npf_drop_name(place); place++)
		sample(page, "place", npf_drop_name(place), live->dropped[place]);
	single(page, "forwarded_packets_total", live->forwarded, "Packets that were sent on.");
	single(page, "unforwarded_packets_total", live->unforwarded, "Packets that could not be.");
	single(page, "chunks_total", live->chunks, "Chunks that were filled.");
	single(page, "offloaded_chunks_total", live->offloaded_chunks, "Chunks given to a buddy.");
	single(page, "pool_size_bytes", live->pool_size, "The buffers of all queues.");
	single(page, "pool_used_bytes", live->pool_used, "The part of them in use.");
	single(page, "pool_peak_bytes", live->pool_peak, "The most that has been in use.");
}

static void put_priorities(struct page *page, const struct npf_tracker_stats *stats,
			   const uint64_t *counts)
{
	for (unsigned int priority = 0; priority <= NPF_PRIORITY_MAX; priority++) {
		char word[4];

		snprintf(word, sizeof(word), "%u", priority);
		if (!priority || stats->offered[priority])
			sample(page, "priority", word, counts[priority]);
	}
}

static void put_tracker(struct page *page, const struct npf_tracker_stats *stats)
{
	describe(page, "offered_packets_total", "Packets of wanted flows.");
	put_priorities(page, stats, stats->offered);
	describe(page, "overloaded_packets_total", "Those of them dropped under overload.");
	put_priorities(page, stats, stats->overloaded);
	describe(page, "skipped_packets_total", "Captured packets that reached no output.");
	for (uint32_t reason = 0; npf_skip_name(reason); reason++)
		sample(page, "reason", npf_skip_name(reason), stats->skipped[reason]);
	single(page, "flows_total", stats->flows, "Flows that have begun.");
	single(page, "evicted_flows_total", stats->evicted_flows,
	       "Flows ended for want of memory.");
	single(page, "open_flows", stats->open_flows, "Flows that have not ended.");
	single(page, "gap_bytes_total", stats->gap_bytes, "Bytes that streams lack.");
	single(page, "flow_memory_bytes", stats->memory, "The part of --memory in use.");
}

/* Returns 0, or -1 with errno. It closes `fd`. */
static int fill(int fd, const struct capture *capture, const struct snapshot *snapshot)
{
	struct page page = { fdopen(fd, "w"), capture->name };
	bool failed;

	if (!page.out) {
		close(fd);
		return -1;
	}
	put_capture(&page, snapshot);
	if (capture->tracker)
		put_tracker(&page, &snapshot->tracker);
	failed = ferror(page.out);
	return fclose(page.out) || failed ? -1 : 0;
}

/* A reader sees the old file or the new one. Returns 0 or an errno. */
static int replace(const char *path, const struct capture *capture, const struct snapshot *snapshot)
{
	char draft[PATH_MAX];
	uint32_t salt = 0;
	int fd, cause;

	/* Unlike mkstemp(), this lets the umask decide who may read. */
	if (getrandom(&salt, sizeof(salt), GRND_NONBLOCK) < 0)
		salt = (uint32_t)getpid();
	if (snprintf(draft, sizeof(draft), "%s.%08" PRIx32, path, salt) >= (int)sizeof(draft))
		return ENAMETOOLONG;
	fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	if (fd < 0)
		return errno;
	if (!fill(fd, capture, snapshot) && !rename(draft, path))
		return 0;
	cause = errno;
	unlink(draft);
	return cause;
}

static int check_name(const char *path)
{
	struct stat file;

	if (is_dash(path))
		return fail("--metrics takes a file to replace, not standard output");
	if (lstat(path, &file))
		return 0;
	if (!S_ISREG(file.st_mode))
		return fail("%s: not replaced, because it is not a regular file", path);
	return guard_check_output(path, &file, false);
}

int stats_write_metrics(const struct capture *capture, const struct snapshot *snapshot, bool quiet)
{
	const char *path = capture->options->metrics;
	int cause;

	if (!path)
		return 0;
	/* Only before the start, while the guard has one thread. */
	if (!snapshot->time_ns && check_name(path))
		return -1;
	cause = replace(path, capture, snapshot);
	if (cause && !quiet)
		fail("%s: %s", path, strerror(cause));
	return cause ? -1 : 0;
}
