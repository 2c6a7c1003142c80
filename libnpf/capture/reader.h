/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the reader shares with its parsers and with the writer. */
#ifndef NPF_CAPTURE_READER_H
#define NPF_CAPTURE_READER_H

#include "libnpf/capture/input.h"
#include "libnpf/capture/prefetch.h"
#include "libnpf/capture/section.h"
#include "libnpf/capture/window.h"

#include <npf/private/parcel.h>

/* All that a file says of a packet. */
struct npf_record {
	const uint8_t *data;
	uint32_t stored; /* bytes at data, which in pcap may be more than the batch shows */
	uint32_t len;
	uint32_t interface;
	uint32_t drops; /* from an obsolete packet block */
	uint64_t ticks;
	struct npf_options options;
};

struct npf_parser {
	enum npf_format format;
	bool (*recognises)(uint32_t magic);
	/* Read up to the first packet. */
	int (*start)(struct npf_reader *reader);
	/*
	 * The fast path: batch the sound packets at the start of the window, and consume them.
	 * It changes nothing else, so resetting the window's position undoes it.
	 */
	void (*walk)(struct npf_reader *reader);
	/*
	 * The slow path, for when the walk finds none: refill, consume what is no packet, or say
	 * what is wrong. Returns 1 for progress, 0 at the end, or a negative errno.
	 */
	int (*advance)(struct npf_reader *reader);
	/* Add what the batch does not hold to a record that has the rest. */
	void (*describe)(const struct npf_reader *reader, uint32_t index,
			 struct npf_record *record);
	/* Only a live queue has this, in place of its input and of all the above but describe(). */
	int (*next)(struct npf_reader *reader, struct npf_diag *diag);
};

extern const struct npf_parser npf_pcap_parser, npf_pcapng_parser;

struct npf_parcels {
	/* The section of the last parcel that was packed or unpacked, and how much was told of it.
	 */
	uint64_t serial;
	uint32_t interfaces;

	/* For a reader that unpacks. */
	npf_parcel_fn *next;
	void *context;
	const struct npf_parcel *current;
	struct npf_reader_info info;
	uint64_t absent;  /* the packets of the batch that were left out */
	uint32_t longest; /* of the batch, with those */
};

/* In a file, a batch's records lie side by side, all of one kind, and end at input.pos. */
struct npf_reader {
	struct npf_batch batch;
	uint32_t interface[NPF_BATCH_MAX];
	uint32_t block_type;  /* in pcapng */
	uint32_t header_size; /* from a record's start to its data */
	bool plain;	      /* the records hold just what the batch shows, and times */
	bool blank;	      /* one is empty, as zeros from a shrunken mapping would be */
	bool patient;	      /* the caller gave no `wait_ms` */
	uint64_t packets_before;

	struct npf_chain chain;
	bool sparse;	     /* recent records were long, and mapped */
	bool thorough;	     /* the caller prefetches NPF_READAHEAD bytes past each batch itself */
	uint64_t fetched_to; /* the offset up to which their headers have been prefetched */

	const struct npf_parser *parser;
	struct npf_input input;
	struct npf_section section;
	struct npf_window window;
	struct npf_parcels parcels;
};

static inline bool npf_reader_is_live(const struct npf_reader *reader)
{
	return reader->parser->next;
}

/* Where a record of a file's batch starts; for index == count, where the last one ends. */
static inline const uint8_t *npf_reader_boundary(const struct npf_reader *reader, uint32_t index)
{
	return index < reader->batch.count ? reader->batch.data[index] - reader->header_size
					   : reader->input.pos;
}

/* Append these packets' records as they are, with one copy for each run of neighbours. */
static inline uint8_t *npf_reader_copy(const struct npf_reader *reader, uint64_t mask, uint8_t *out)
{
	uint64_t firsts = mask & ~(mask << 1), lasts = mask & ~(mask >> 1);

	/* All of a parcel's are one run. */
	if (reader->parcels.next && mask && mask == ~reader->parcels.absent) {
		firsts &= -firsts;
		lasts = (uint64_t)1 << (63 - __builtin_clzll(mask));
	}
	for (; firsts; firsts &= firsts - 1, lasts &= lasts - 1) {
		const uint8_t *from = npf_reader_boundary(reader, __builtin_ctzll(firsts));
		const uint8_t *to = npf_reader_boundary(reader, __builtin_ctzll(lasts) + 1);

		out = mempcpy(out, from, (size_t)(to - from));
	}
	return out;
}

static inline void npf_reader_record(const struct npf_reader *reader, uint32_t index,
				     struct npf_record *record)
{
	*record = (struct npf_record){
		.data = reader->batch.data[index],
		.stored = reader->batch.caplen[index],
		.len = reader->batch.len[index],
		.interface = reader->interface[index],
	};
	reader->parser->describe(reader, index, record);
}

static inline uint32_t npf_reader_longest(const struct npf_reader *reader)
{
	uint32_t longest = 0;

	if (reader->parcels.next)
		return reader->parcels.longest;
	for (uint32_t i = 0; i < reader->batch.count; i++) {
		if (reader->batch.caplen[i] > longest)
			longest = reader->batch.caplen[i];
	}
	return longest;
}

/* Of the batch's packets. A time that 64 bits cannot hold becomes the nearest that they can. */
void npf_reader_times(const struct npf_reader *reader, int64_t *times_ns);

struct npf_reader_info npf_reader_describe(const struct npf_reader *reader);

/* Where in the capture the record starts that holds this packet of the batch. */
uint64_t npf_reader_offset(const struct npf_reader *reader, const uint8_t *data);

/* Say that a mapped file has lost the batch, and return the error. */
int npf_reader_fail_lost(const struct npf_reader *reader, struct npf_diag *diag);

/* npf_reader_next() and npf_reader_offset() for a reader that unpacks. */
int npf_parcel_next(struct npf_reader *reader, struct npf_diag *diag);
uint64_t npf_parcel_offset(const struct npf_reader *reader, const uint8_t *data);

/* For parsers: 1 once the window holds `need` bytes of `what`, else a negative errno. */
int npf_reader_require(struct npf_reader *reader, size_t need, const char *what);

/* The same, but 0 if the capture ends just before it. */
int npf_reader_expect(struct npf_reader *reader, size_t need, const char *what);

/* Record that the capture ends inside `what`, which starts at `offset`, and return the error. */
int npf_reader_fail_cut(struct npf_reader *reader, uint64_t offset, const char *what);

#endif
