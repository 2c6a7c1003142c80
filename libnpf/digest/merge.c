// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* From pieces to a tracker, with the numbers and clocks that one pass would have given. */
#include "libnpf/abi.h"
#include "libnpf/digest/piece.h"
#include "libnpf/stream/tracker.h"

#include <npf/private/digest.h>

static const char *fault_of(const struct npf_merging *merging, const struct npf_piece_head *head,
			    const u8 *piece, size_t size)
{
	struct npf_piece_record record;
	u64 clock = 0;

	if (strncmp(head->magic, NPF_PIECE_MAGIC, sizeof(head->magic)))
		return "is not from this version of libnpf";
	if (head->size != size || head->share >= head->shares || head->after < head->before)
		return "is damaged";
	if (merging->shares && (head->share != merging->share || head->shares != merging->shares))
		return "is of another share";
	if (head->before && head->before != merging->packets)
		return "is out of turn";
	for (size_t at = sizeof(*head); at < size; at += sizeof(record) + record.caplen) {
		if (size - at < sizeof(record))
			return "is damaged";
		memcpy(&record, piece + at, sizeof(record));
		if (record.caplen > size - at - sizeof(record) || record.clock < clock ||
		    record.clock > head->timeline.now)
			return "is damaged";
		clock = record.clock;
	}
	return NULL;
}

static u64 shifted(const struct npf_merging *merging, u64 own)
{
	return own < NPF_NEVER - 1 - merging->clock ? merging->clock + own : NPF_NEVER - 1;
}

/* Whatever a piece says, the clock does not go back. */
static u64 clock_of(const struct npf_tracker *tracker, u64 own)
{
	u64 clock = shifted(&tracker->merging, own);

	return clock > tracker->timeline.now ? clock : tracker->timeline.now;
}

static int feed_records(struct npf_tracker *tracker, const u8 *at, const u8 *end)
{
	struct npf_batch batch = { 0 };
	struct npf_places places;
	s64 times_ns[NPF_BATCH_MAX];
	int err = 0;

	while (at < end && !err) {
		struct npf_piece_record record;
		u32 i = batch.count;

		memcpy(&record, at, sizeof(record));
		if (i == NPF_BATCH_MAX || (i && record.linktype != batch.linktype)) {
			err = npf_feed_placed(tracker, &batch, times_ns, &places);
			batch.count = 0;
			continue;
		}
		batch.count++;
		batch.linktype = record.linktype;
		batch.data[i] = at + sizeof(record);
		batch.caplen[i] = record.caplen;
		batch.len[i] = record.len;
		times_ns[i] = record.time_ns;
		places.numbers[i] = tracker->merging.number + record.number;
		places.clocks[i] = clock_of(tracker, record.clock);
		at += sizeof(record) + record.caplen;
	}
	return err ? err : npf_feed_placed(tracker, &batch, times_ns, &places);
}

int npf_tracker_merge(struct npf_tracker *tracker, const void *piece, size_t size,
		      struct npf_diag *diag)
{
	struct npf_merging *merging = &tracker->merging;
	struct npf_piece_head head = { 0 };
	const char *fault;
	int err;

	memcpy(&head, piece, size < sizeof(head) ? 0 : sizeof(head));
	fault = fault_of(merging, &head, piece, size);
	if (fault)
		return npf_fail(diag, -EBADMSG, 0, "a piece of a digest %s", fault);
	merging->share = head.share;
	merging->shares = head.shares;
	merging->packets = head.after;
	if (head.after == head.before)
		return 0;
	if (!head.before) {
		merging->number = tracker->number;
		merging->clock = npf_timeline_restart(&tracker->timeline, head.first_ns);
	}
	err = feed_records(tracker, (const u8 *)piece + sizeof(head), (const u8 *)piece + size);
	if (err)
		return npf_fail(diag, err < 0 ? err : -ECANCELED, 0, "the streams were stopped");
	/* A capture starts the timeline anew, so its own differs from ours only by a constant. */
	head.timeline.now = clock_of(tracker, head.timeline.now);
	head.timeline.at_high = shifted(merging, head.timeline.at_high);
	tracker->timeline = head.timeline;
	tracker->number = merging->number + head.after;
	tracker->moment = (struct npf_moment){ head.timeline.now, head.last_ns };
	return 0;
}
