// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* From a capture to pieces. */
#include "libnpf/abi.h"
#include "libnpf/capture/reader.h"
#include "libnpf/digest/piece.h"
#include "libnpf/stream/tracker.h"

#include <npf/private/digest.h>

/* Past the headers: the byte that tells a keep-alive, and SCTP's ports. */
#define PAYLOAD_KEPT 4

struct share {
	u8 *bytes; /* starts with room for the head */
	size_t used, room;
	u64 before;
};

struct npf_digest {
	struct npf_digest_opts opts;
	struct npf_dissector dissector;
	struct npf_piece_head head;
	int failure;
	u8 *reply; /* room for a frame with its ends swapped */
	size_t reply_size;
	struct share shares[];
};

static int reserve(struct share *share, size_t size)
{
	size_t room = 2 * (share->used + size);
	u8 *bytes;

	if (share->used + size <= share->room)
		return 0;
	bytes = realloc(share->bytes, room);
	if (!bytes)
		return -ENOMEM;
	share->bytes = bytes;
	share->room = room;
	return 0;
}

int npf_digest_new(const struct npf_digest_opts *opts, struct npf_digest **digest,
		   struct npf_diag *diag)
{
	struct npf_digest_opts ours = { 0 };
	int err = npf_abi_read(&ours, sizeof(ours), opts, diag);
	struct npf_digest *fresh;

	*digest = NULL;
	if (err)
		return err;
	if (ours.flags & ~NPF_KNOWN_TRACKER_FLAGS)
		return npf_fail(diag, -EINVAL, 0, "unknown tracker flags");
	if (ours.shares > NPF_SHARES_MAX)
		return npf_fail(diag, -E2BIG, 0, "there can be at most %d shares", NPF_SHARES_MAX);
	ours.shares += !ours.shares;
	fresh = calloc(1, sizeof(*fresh) + ours.shares * sizeof(*fresh->shares));
	if (!fresh)
		return npf_no_memory(diag);
	fresh->opts = ours;
	fresh->dissector.no_tunnels = ours.flags & NPF_TRACKER_NO_TUNNELS;
	fresh->head = (struct npf_piece_head){ NPF_PIECE_MAGIC, .shares = ours.shares };
	for (u32 i = 0; i < ours.shares; i++)
		fresh->shares[i].used = sizeof(fresh->head);
	*digest = fresh;
	return 0;
}

void npf_digest_free(struct npf_digest *digest)
{
	if (!digest)
		return;
	for (u32 i = 0; i < digest->opts.shares; i++)
		free(digest->shares[i].bytes);
	free(digest->reply);
	free(digest);
}

static int append(struct share *share, const struct npf_datagram *d, u32 caplen)
{
	const struct npf_captured *frame = &d->frame;
	struct npf_piece_record record = { frame->number,   d->clock, frame->time_ns,
					   frame->linktype, caplen,   frame->len };

	if (reserve(share, sizeof(record) + caplen))
		return -ENOMEM;
	memcpy(mempcpy(share->bytes + share->used, &record, sizeof(record)), frame->data, caplen);
	share->used += sizeof(record) + caplen;
	return 0;
}

/* 1 if the filter keeps a flow that starts with this much of the frame, 0 if not, or an error. */
static int keeps(struct npf_digest *digest, const struct npf_datagram *d, u32 caplen)
{
	const struct npf_captured *frame = &d->frame;
	int kept = npf_match(digest->opts.filter, frame->linktype, frame->data, caplen, frame->len);

	if (kept)
		return kept;
	if (digest->reply_size < caplen) {
		free(digest->reply);
		digest->reply = malloc(caplen);
		digest->reply_size = digest->reply ? caplen : 0;
	}
	if (!digest->reply)
		return -ENOMEM;
	npf_swap_ends(d, memcpy(digest->reply, frame->data, caplen));
	return npf_match(digest->opts.filter, frame->linktype, digest->reply, caplen, frame->len);
}

/* Any packet may turn out to start a flow, so it stays whole if its verdict rests on its payload.
 */
static int take_datagram(struct npf_digest *digest, const struct npf_datagram *d)
{
	u32 whole = d->frame.caplen, caplen = d->payload + PAYLOAD_KEPT;

	/* A datagram that states no length ends with the longer of its frame's two. */
	if (caplen >= whole || d->frame.len < whole) {
		caplen = whole;
	} else if (digest->opts.filter) {
		int cut = keeps(digest, d, caplen), uncut = keeps(digest, d, whole);

		if (cut < 0 || uncut < 0)
			return cut < 0 ? cut : uncut;
		caplen = cut == uncut ? caplen : whole;
	}
	return append(&digest->shares[npf_shard_of(&d->tuple, digest->opts.shares)], d, caplen);
}

static int take_frame(struct npf_digest *digest, struct npf_captured frame)
{
	struct npf_fragment fragment;
	struct npf_datagram d;
	int err = 0;

	if (frame.number == 1)
		digest->head.first_ns = frame.time_ns;
	digest->head.last_ns = frame.time_ns;
	d.frame = frame;
	d.clock = npf_timeline_step(&digest->head.timeline, frame.time_ns);
	npf_dissect(&digest->dissector, &d, &fragment);
	if (d.fate == NPF_FATE_DELIVERED)
		return take_datagram(digest, &d);
	for (u32 i = 0; d.fate == NPF_FATE_FRAGMENT && i < digest->opts.shares && !err; i++)
		err = append(&digest->shares[i], &d, frame.caplen);
	return err;
}

int npf_digest_read(struct npf_digest *digest, struct npf_reader *reader, struct npf_diag *diag)
{
	s64 times_ns[NPF_BATCH_MAX] = { 0 };
	const struct npf_batch *batch;
	int count = digest->failure ? 0 : npf_reader_next(reader, &batch, diag);

	if (count > 0)
		npf_reader_times(reader, times_ns);
	for (int i = 0; i < count && !digest->failure; i++)
		digest->failure = take_frame(
			digest, (struct npf_captured){ batch->data[i], batch->caplen[i],
						       batch->len[i], times_ns[i],
						       ++digest->head.after, batch->linktype });
	return digest->failure ? npf_no_memory(diag) : count;
}

int npf_digest_take(struct npf_digest *digest, uint32_t share, const void **piece, size_t *size)
{
	struct share *taken;

	if (share >= digest->opts.shares)
		return -EINVAL;
	taken = &digest->shares[share];
	if (digest->failure || reserve(taken, 0))
		return -ENOMEM;
	digest->head.share = share;
	digest->head.before = taken->before;
	digest->head.size = *size = taken->used;
	*piece = memcpy(taken->bytes, &digest->head, sizeof(digest->head));
	taken->before = digest->head.after;
	taken->used = sizeof(digest->head);
	return 0;
}
