// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "stream/packet/defrag.h"

#include "stream/store/pieces.h"
#include "stream/store/wheel.h"

#define DATAGRAM_MAX 65535
/* Fragments of tunnels inside fragments of tunnels, and so on. */
#define NESTING_MAX 4
/* In this much time, or this many packets, a sender may have come round to an id again. */
#define REUSE_NS 1000000000
#define REUSE_PACKETS 32768
#define BY_AGE offsetof(struct partial, node)

struct partial {
	/* The tuple and the totals so far, with the frame and the offsets of the first fragment. */
	struct npf_datagram sum;
	struct npf_neighbours node;
	struct npf_pieces pieces;
	struct npf_copy *last_part;
	u8 *head; /* the first fragment's frame, up to its payload */
	u64 deadline;
	u32 naming;
	u32 total; /* 0 until the last fragment has come */
	bool spoilt;
};

int npf_defrag_init(struct npf_defrag *defrag)
{
	defrag->deadline = NPF_NEVER;
	npf_pool_init(&defrag->pool, sizeof(struct partial), &defrag->budget);
	return npf_catalog_init(&defrag->catalog, &defrag->budget);
}

static void free_parts(struct npf_defrag *defrag, struct npf_copy *part)
{
	for (struct npf_copy *next; part; part = next) {
		next = part->next;
		npf_budget_give(&defrag->budget, part, npf_copy_size(&part->frame));
	}
}

/* Its parts are the caller's. */
static void forget(struct npf_defrag *defrag, u32 id)
{
	struct partial *partial = npf_pool_at(&defrag->pool, id);

	npf_pieces_clear(&partial->pieces, &defrag->budget);
	npf_budget_give(&defrag->budget, partial->head, partial->sum.transport);
	npf_catalog_remove(&defrag->catalog, partial->sum.hash, id);
	npf_list_remove(&defrag->by_age, &defrag->pool, BY_AGE, id);
	npf_pool_give(&defrag->pool, id);
}

static struct partial *oldest(const struct npf_defrag *defrag)
{
	return defrag->by_age.first ? npf_pool_at(&defrag->pool, defrag->by_age.first) : NULL;
}

void npf_defrag_free(struct npf_defrag *defrag)
{
	while (defrag->by_age.first) {
		free_parts(defrag, oldest(defrag)->sum.parts);
		forget(defrag, defrag->by_age.first);
	}
	npf_pool_clear(&defrag->pool);
	npf_catalog_free(&defrag->catalog);
}

static void hand_over(struct npf_defrag *defrag, struct npf_datagram *datagram, u32 fate)
{
	datagram->fate = fate;
	defrag->emit(defrag, datagram);
	free_parts(defrag, datagram->parts);
}

static void give_up(struct npf_defrag *defrag, u32 id, u64 now)
{
	struct npf_datagram sum = ((struct partial *)npf_pool_at(&defrag->pool, id))->sum;

	forget(defrag, id);
	sum.clock = now;
	sum.frame.caplen = 0;
	sum.frame.data = NULL;
	hand_over(defrag, &sum, NPF_FATE_FRAGMENT);
}

void npf_defrag_expire(struct npf_defrag *defrag, u64 until, u64 now)
{
	const struct npf_budget *budget = &defrag->budget;

	while (defrag->by_age.first &&
	       (oldest(defrag)->deadline <= until || budget->used > budget->limit))
		give_up(defrag, defrag->by_age.first, now);
	defrag->deadline = defrag->by_age.first ? oldest(defrag)->deadline : NPF_NEVER;
}

static u32 find_or_start(struct npf_defrag *defrag, const struct npf_datagram *d)
{
	struct partial *partial;
	u32 probe = npf_catalog_home(d->hash), id;

	while ((id = npf_catalog_next(&defrag->catalog, d->hash, &probe))) {
		partial = npf_pool_at(&defrag->pool, id);
		if (npf_tuples_equal(&partial->sum.tuple, &d->tuple))
			return id;
	}
	id = npf_pool_take(&defrag->pool);
	if (id && npf_catalog_add(&defrag->catalog, d->hash, id)) {
		npf_pool_give(&defrag->pool, id);
		id = 0;
	}
	if (!id)
		return 0;
	partial = memset(npf_pool_at(&defrag->pool, id), 0, sizeof(*partial));
	partial->sum.tuple = d->tuple;
	partial->sum.hash = d->hash;
	partial->sum.first_number = d->first_number;
	partial->deadline = d->clock + NPF_DEFRAG_TIMEOUT_NS;
	npf_list_append(&defrag->by_age, &defrag->pool, BY_AGE, id);
	return id;
}

/* This takes over the fragment's parts. */
static void count(struct partial *partial, const struct npf_datagram *d)
{
	partial->sum.frames += d->frames;
	partial->sum.wire_bytes += d->wire_bytes;
	partial->sum.ip_bytes += d->ip_bytes;
	partial->sum.flags |= d->flags;
	for (struct npf_copy *part = d->parts; part; part = part->next) {
		*(partial->last_part ? &partial->last_part->next : &partial->sum.parts) = part;
		partial->last_part = part;
	}
}

static bool keep_head(struct npf_defrag *defrag, struct partial *partial,
		      const struct npf_datagram *d, const struct npf_fragment *fragment)
{
	partial->head = npf_budget_take(&defrag->budget, d->transport);
	if (!partial->head)
		return false;
	memcpy(partial->head, d->frame.data, d->transport);
	partial->sum.frame = d->frame;
	partial->sum.network = d->network;
	partial->sum.transport = d->transport;
	partial->naming = fragment->naming;
	return true;
}

/* False if the datagram can never be whole. */
static bool store(struct npf_defrag *defrag, struct partial *partial, const struct npf_datagram *d,
		  const struct npf_fragment *fragment)
{
	u32 start = fragment->offset, end = start + d->end - d->transport, wins = 0, result;
	u32 cut = start + npf_captured_from(d, d->transport);
	struct npf_stretch span = { d->frame.data + d->transport, start, cut, start, end };
	struct npf_piece *old = npf_pieces_overlap(&partial->pieces, start, end);
	bool ip6 = d->tuple.version == 6;

	if (!fragment->more && partial->total && partial->total != end)
		return false;
	if (!fragment->more)
		partial->total = end;
	if (!start && !partial->head && !keep_head(defrag, partial, d, fragment))
		return false;
	/* RFC 5722 discards it all. RFC 8200 lets an exact duplicate pass. */
	if (old && ip6 && start != end && (old->from != start || old->to != end))
		return false;
	if (old && !ip6)
		wins = npf_fragment_wins(defrag->stack(defrag, d));
	result = npf_pieces_add(&partial->pieces, span, wins, &defrag->budget);
	span = (struct npf_stretch){ NULL, cut, end, start, end };
	result |= npf_pieces_add(&partial->pieces, span, wins, &defrag->budget);
	if (result & NPF_PIECE_CONFLICT)
		partial->sum.flags |= NPF_DATAGRAM_CONFLICT;
	return !(result & NPF_PIECE_FAILED) && !(ip6 && result & NPF_PIECE_CONFLICT) &&
	       (!partial->total || partial->pieces.end <= partial->total);
}

/* False too if it has no checksum that can be checked. */
static bool fails_checksum(struct partial *partial)
{
	u32 protocol = partial->sum.tuple.protocol, field = protocol == NPF_IP_TCP ? 16 : 6;
	u64 sum = protocol + partial->total;
	bool present = false;

	if (protocol != NPF_IP_TCP && protocol != NPF_IP_UDP)
		return false;
	for (u32 i = 12; i < 20; i += 2)
		sum += npf_load(partial->head + partial->sum.network + i, 2);
	for (u32 at = 0; at < partial->total;) {
		struct npf_piece *piece = npf_pieces_find(&partial->pieces, at);

		if (!piece->size)
			return false;
		for (const u8 *byte = npf_piece_at(piece, at); at < piece->end; at++, byte++) {
			sum += at % 2 ? *byte : *byte << 8;
			present |= at - field < 2 && *byte;
		}
	}
	return present && sum % 0xffff;
}

static bool is_whole(const struct partial *partial)
{
	return !partial->spoilt && partial->total && partial->pieces.covered == partial->total;
}

/* Has `d` completed the remains of an earlier datagram with the same id (RFC 4963)? */
static bool is_spliced(struct partial *partial, const struct npf_datagram *d)
{
	return is_whole(partial) && d->tuple.version == 4 &&
	       (d->clock + NPF_DEFRAG_TIMEOUT_NS - partial->deadline > REUSE_NS ||
		d->first_number > partial->sum.first_number + REUSE_PACKETS) &&
	       fails_checksum(partial);
}

static void put16(u8 *at, u32 value)
{
	at[0] = value >> 8;
	at[1] = value;
}

/* Write the headers of a datagram that was never in fragments. Returns their size. */
static u32 write_head(const struct partial *partial, u8 *frame)
{
	u32 size = partial->sum.transport, sum = 0;
	u32 header = size - partial->sum.network;
	u8 *ip = frame + partial->sum.network;

	memcpy(frame, partial->head, size);
	if (partial->sum.tuple.version == 6) {
		frame[partial->naming] = frame[size - 8];
		put16(ip + 4, header - 48 + partial->total);
		return size - 8;
	}
	put16(ip + 2, header + partial->total);
	put16(ip + 6, npf_load(ip + 6, 2) & 0xc000);
	put16(ip + 10, 0);
	for (u32 i = 0; i < header; i += 2)
		sum += npf_load(ip + i, 2);
	sum = (sum & 0xffff) + (sum >> 16);
	put16(ip + 10, ~(sum + (sum >> 16)));
	return size;
}

/* Make `d`, the fragment that came last, the whole datagram. Returns its frame, or NULL. */
static u8 *join(struct partial *partial, struct npf_datagram *d)
{
	const struct npf_datagram *sum = &partial->sum;
	u32 header = sum->transport - sum->network - (sum->tuple.version == 6 ? 48 : 0);
	u8 *frame = NULL;
	u32 size, at = 0;

	d->frames = sum->frames;
	d->first_number = sum->first_number;
	d->wire_bytes = sum->wire_bytes;
	d->ip_bytes = sum->ip_bytes;
	d->parts = sum->parts;
	d->flags |= sum->flags & NPF_DATAGRAM_CONFLICT;
	if (header + partial->total <= DATAGRAM_MAX)
		frame = npf_alloc_atomic(sum->transport + partial->total);
	if (!frame)
		return NULL;
	size = write_head(partial, frame);
	/* What follows a fragment that the snap length has cut counts as cut too. */
	for (struct npf_piece *piece;
	     (piece = npf_pieces_find(&partial->pieces, at)) && piece->size; at = piece->end)
		memcpy(frame + size + at, npf_piece_at(piece, at), piece->end - at);
	d->frame.data = frame;
	d->frame.caplen = size + at;
	d->frame.len = size + partial->total;
	d->frame.linktype = sum->frame.linktype;
	return frame;
}

/* Returns the frame of the datagram if this has made it whole. Else `d` is dealt with. */
static u8 *add(struct npf_defrag *defrag, struct npf_datagram *d,
	       const struct npf_fragment *fragment)
{
	bool fits = fragment->offset + d->end - d->transport <= DATAGRAM_MAX;
	struct partial *partial;
	u8 *frame;
	u32 id;

	for (;;) {
		id = fits ? find_or_start(defrag, d) : 0;
		if (!id) {
			hand_over(defrag, d, fits ? NPF_FATE_MEMORY : NPF_FATE_MALFORMED);
			return NULL;
		}
		partial = npf_pool_at(&defrag->pool, id);
		/* It stays until its time is over, to take the fragments that are still to come. */
		if (partial->spoilt || !store(defrag, partial, d, fragment)) {
			partial->spoilt = true;
			npf_pieces_clear(&partial->pieces, &defrag->budget);
		}
		if (!is_spliced(partial, d))
			break;
		give_up(defrag, id, d->clock);
	}
	count(partial, d);
	if (!is_whole(partial))
		return NULL;
	frame = join(partial, d);
	forget(defrag, id);
	if (!frame)
		hand_over(defrag, d, NPF_FATE_MALFORMED);
	return frame;
}

void npf_defrag_add(struct npf_defrag *defrag, const struct npf_datagram *datagram,
		    const struct npf_fragment *place)
{
	struct npf_datagram d = *datagram;
	struct npf_fragment fragment = *place;
	u8 *frame = NULL, *joined;

	if (defrag->keep_frames) {
		d.parts = npf_budget_take(&defrag->budget, npf_copy_size(&d.frame));
		if (!d.parts) {
			hand_over(defrag, &d, NPF_FATE_MEMORY);
			return;
		}
		npf_copy_fill(d.parts, &d.frame);
	}
	for (u32 depth = 1; (joined = add(defrag, &d, &fragment)); depth++) {
		u32 network = d.network;
		u64 ip_bytes = d.ip_bytes;

		npf_free(frame);
		frame = joined;
		npf_dissect(defrag->dissector, &d, &fragment);
		/* Each fragment counts with its header, unless that was a tunnel's. */
		if (d.ip_bytes >= d.frame.len - network)
			d.ip_bytes = ip_bytes;
		if (d.fate != NPF_FATE_FRAGMENT || depth == NESTING_MAX) {
			hand_over(defrag, &d, d.fate);
			break;
		}
	}
	npf_free(frame);
	npf_defrag_expire(defrag, d.clock, d.clock);
}
