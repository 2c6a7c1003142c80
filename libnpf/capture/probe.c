// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Finding packets in the midst of a file, where nothing marks a record's start. The parser is tried
 * at each byte of a piece, until it finds a chain of likely records through all the rest. Payload
 * that passes for records can lead into the true chain, but cannot hide that chain's end.
 */
#include "libnpf/capture/reader.h"

#include <stdlib.h>
#include <unistd.h>

#define MIDDLE_SIZE (32u << 10)
/* More than one packet that a card has coalesced, and than several. */
#define TAIL_SIZE (128u << 10)
#define LONG_TAIL_SIZE (2u << 20)
#define CHAIN_MIN 8
/* Bounds the work on a piece that is full of false starts. */
#define WALKS_MAX (1u << 19)

struct probe {
	struct npf_reader reader; /* borrows the section */
	const uint8_t *end;
	bool at_end; /* of the file, where the chain must end exactly */
	uint32_t walks;
};

static bool is_likely(const struct npf_batch *batch)
{
	for (uint32_t i = 0; i < batch->count; i++) {
		if (!batch->caplen[i] || batch->caplen[i] > batch->len[i] ||
		    batch->len[i] > NPF_PACKET_MAX)
			return false;
	}
	return true;
}

static bool follow(struct probe *probe, const uint8_t *start, struct npf_span *span)
{
	struct npf_reader *reader = &probe->reader;
	uint32_t count = 0;

	*span = NPF_SPAN_EMPTY;
	reader->input.pos = start;
	reader->input.end = probe->end;
	for (; probe->walks++ < WALKS_MAX; count += reader->batch.count) {
		reader->batch.count = 0;
		reader->parser->walk(reader);
		if (!reader->batch.count)
			return count >= CHAIN_MIN &&
			       (!probe->at_end || reader->input.pos == probe->end);
		if (!is_likely(&reader->batch))
			break;
		npf_span_add(span, reader);
	}
	return false;
}

/* pcapng often ends with statistics or names. */
static const uint8_t *before_last_notes(const uint8_t *start, const uint8_t *end, bool swap)
{
	while ((size_t)(end - start) >= PCAPNG_TRAILER) {
		uint32_t size = npf_get32(end - PCAPNG_TRAILER, swap), type;

		if (size < sizeof(struct pcapng_block_fields) || size > (size_t)(end - start) ||
		    NPF_FIELD(end - size, pcapng_block_fields, size, swap) != size)
			break;
		type = npf_get32(end - size, swap);
		if (type != PCAPNG_NAMES && type != PCAPNG_STATISTICS)
			break;
		end -= size;
	}
	return end;
}

static bool search(const struct npf_reader *reader, const uint8_t *piece, size_t size, bool at_end,
		   struct npf_span *span)
{
	struct probe probe = {
		.reader = { .parser = reader->parser,
			    .section = reader->section,
			    .header_size = reader->header_size,
			    .sparse = true },
		.end = piece + size,
		.at_end = at_end,
	};

	if (at_end && reader->parser->format == NPF_FORMAT_PCAPNG)
		probe.end = before_last_notes(piece, probe.end, reader->section.swap);
	for (const uint8_t *at = piece; at < piece + (probe.end - piece) / 2; at++) {
		if (follow(&probe, at, span))
			return true;
	}
	return false;
}

/* In the piece that ends at this offset. */
static bool look(const struct npf_reader *reader, uint64_t end, size_t size, struct npf_span *span)
{
	const struct npf_input *in = &reader->input;
	uint8_t *piece = end >= npf_input_offset(in) + size ? malloc(size) : NULL;
	bool found =
		piece &&
		pread(in->fd, piece, size, (off_t)(in->origin + end - size)) == (ssize_t)size &&
		search(reader, piece, size, end == in->size, span);

	free(piece);
	return found;
}

bool npf_probe(const struct npf_reader *reader, uint32_t part, uint32_t parts,
	       struct npf_span *span)
{
	uint64_t size = reader->input.size;

	if (part < parts)
		return look(reader, size / parts * part, MIDDLE_SIZE, span);
	return look(reader, size, TAIL_SIZE, span) || look(reader, size, LONG_TAIL_SIZE, span);
}
