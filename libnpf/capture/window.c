// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* docs/archives.md states what skipping assumes. Whatever is in doubt is read. */
#include "libnpf/capture/decoder.h"
#include "libnpf/capture/reader.h"

#include <sys/stat.h>

/* So that a few wild times at the start decide nothing. */
#define HEAD_PACKETS 256
#define DISORDER_NS (60 * (int64_t)NPF_NANO)
/* A copy through a ZIP file or a FAT disk may have taken local time for UTC. */
#define MTIME_SLACK_NS ((int64_t)24 * 3600 * NPF_NANO)
#define PROBES 8

void npf_window_start(struct npf_window *window, const struct npf_reader_opts *opts)
{
	*window = (struct npf_window){
		.set = opts->flags & (NPF_READ_SINCE | NPF_READ_UNTIL),
		.may_skip = opts->flags & NPF_READ_SKIP,
		.wanted = { INT64_MIN, INT64_MAX },
		.head = NPF_SPAN_EMPTY,
	};
	if (opts->flags & NPF_READ_SINCE)
		window->wanted.first = opts->since_ns;
	if (opts->flags & NPF_READ_UNTIL &&
	    __builtin_sub_overflow(opts->until_ns, 1, &window->wanted.last))
		window->wanted = NPF_SPAN_EMPTY;
}

void npf_span_add(struct npf_span *span, const struct npf_reader *reader)
{
	int64_t times[NPF_BATCH_MAX] = { 0 };

	npf_reader_times(reader, times);
	for (uint32_t i = 0; i < reader->batch.count; i++) {
		span->first = times[i] < span->first ? times[i] : span->first;
		span->last = times[i] > span->last ? times[i] : span->last;
	}
}

static bool well_before(__int128 time, int64_t other)
{
	return time + DISORDER_NS < other;
}

static bool misses(const struct npf_window *window, struct npf_span span)
{
	return well_before(span.last, window->wanted.first) ||
	       well_before(window->wanted.last, span.first);
}

/* Captures that were joined end to end, or a clock that was set, show as a step back. */
static bool plain_file_misses(const struct npf_reader *reader)
{
	struct npf_span all = reader->window.head, here;

	for (uint32_t part = 1; part <= PROBES; part++) {
		if (!npf_probe(reader, part, PROBES, &here)) {
			if (part == PROBES)
				return false;
			continue;
		}
		/* By their ends, since the pieces of a small file overlap. */
		if (well_before(here.last, all.last))
			return false;
		all.first = here.first < all.first ? here.first : all.first;
		all.last = here.last > all.last ? here.last : all.last;
	}
	return misses(&reader->window, all);
}

/* A file is written after its packets were captured. If its first ones deny that, it is no guide.
 */
static bool written_before(const struct npf_window *window, const struct npf_input *file)
{
	struct stat st;
	__int128 mtime;

	if (!file->regular || fstat(file->fd, &st))
		return false;
	mtime = (__int128)st.st_mtim.tv_sec * NPF_NANO;
	return !well_before(mtime, window->head.last) &&
	       mtime + MTIME_SLACK_NS < window->wanted.first;
}

static bool can_skip(const struct npf_reader *reader)
{
	const struct npf_window *window = &reader->window;

	if (!misses(window, window->head))
		return false;
	if (reader->input.regular)
		return plain_file_misses(reader);
	return window->head.first > window->wanted.last ||
	       written_before(window, npf_decoder_source(&reader->input));
}

static void consider_skipping(struct npf_reader *reader)
{
	struct npf_window *window = &reader->window;

	npf_span_add(&window->head, reader);
	window->head_count += reader->batch.count;
	if (window->head_count < HEAD_PACKETS)
		return;
	window->may_skip = false;
	window->skipped = can_skip(reader);
}

static bool holds(struct npf_span span, int64_t time)
{
	return time >= span.first && time <= span.last;
}

void npf_window_trim(struct npf_reader *reader)
{
	struct npf_span wanted = reader->window.wanted;
	struct npf_batch *batch = &reader->batch;
	int64_t times[NPF_BATCH_MAX] = { 0 };
	uint32_t from = 0, to, count;

	if (reader->window.may_skip)
		consider_skipping(reader);
	npf_reader_times(reader, times);
	while (from < batch->count && !holds(wanted, times[from]))
		from++;
	for (to = from; to < batch->count && holds(wanted, times[to]);)
		to++;
	reader->input.pos = npf_reader_boundary(reader, to);
	batch->count = count = to - from;
	if (!from)
		return;
	memmove(batch->data, batch->data + from, count * sizeof(*batch->data));
	memmove(batch->caplen, batch->caplen + from, count * sizeof(*batch->caplen));
	memmove(batch->len, batch->len + from, count * sizeof(*batch->len));
	memmove(reader->interface, reader->interface + from, count * sizeof(*reader->interface));
}
