// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * A parcel holds its records as the file does, so its reader shares the file's parser, and a writer
 * makes the same bytes of either. After the head come the interfaces that no earlier parcel has
 * told of, each packet's `len`, a label for each packed one, and their records.
 */
#include "libnpf/abi.h"
#include "libnpf/capture/map.h"
#include "libnpf/capture/reader.h"

#include <errno.h>
#include <stdlib.h>

/* Where the header of a last packet that was left out would be. */
#define SLACK 32

struct npf_parcel {
	const struct npf_parser *parser;
	struct npf_reader_info info;
	uint64_t serial, mask, packets_before;
	uint64_t offset; /* of the batch, in the capture */
	uint32_t count, packed, linktype, block_type, header_size;
	uint32_t longest;
	uint32_t interfaces_size;
	bool swap, plain;
};

struct label {
	uint32_t offset; /* of the record, from the batch's */
	uint32_t size, caplen, interface;
};

static size_t pad8(size_t size)
{
	return (size + 7) & ~(size_t)7;
}

static uint32_t *lengths_of(const struct npf_parcel *parcel)
{
	return (uint32_t *)((uint8_t *)(parcel + 1) + parcel->interfaces_size);
}

static struct label *labels_of(const struct npf_parcel *parcel)
{
	return (struct label *)(lengths_of(parcel) + parcel->count);
}

/* Returns their size, and with no `out` only that. */
static size_t pack_interfaces(const struct npf_reader *reader, uint8_t *out)
{
	const struct npf_section *section = &reader->section;
	uint32_t i = section->serial == reader->parcels.serial ? reader->parcels.interfaces : 0;
	size_t size = 0;

	for (; i < section->count; i++) {
		const struct npf_interface *interface = &section->interfaces[i];

		if (out)
			npf_put_padded(mempcpy(out + size, interface, sizeof(*interface)),
				       interface->options, interface->options_size);
		size += sizeof(*interface) + pad8(interface->options_size);
	}
	return size;
}

/* Returns their number, and adds their size and that of their records to `*size`. */
static uint32_t make_labels(const struct npf_reader *reader, uint64_t mask, struct label *labels,
			    size_t *size)
{
	uint32_t count = 0;

	for (; mask; mask &= mask - 1) {
		uint32_t i = (uint32_t)__builtin_ctzll(mask);

		labels[count] = (struct label){
			(uint32_t)(reader->batch.data[i] - reader->batch.data[0]),
			(uint32_t)(npf_reader_boundary(reader, i + 1) -
				   npf_reader_boundary(reader, i)),
			reader->batch.caplen[i],
			reader->interface[i],
		};
		*size += sizeof(*labels) + labels[count++].size;
	}
	return count;
}

static void pack_head(const struct npf_reader *reader, uint64_t mask, struct npf_parcel *parcel)
{
	*parcel = (struct npf_parcel){
		.parser = reader->parser,
		.info = npf_reader_describe(reader),
		.serial = reader->section.serial,
		.mask = mask,
		.packets_before = reader->packets_before,
		.offset = npf_reader_offset(reader, reader->batch.data[0]),
		.count = reader->batch.count,
		.linktype = reader->batch.linktype,
		.block_type = reader->block_type,
		.header_size = reader->header_size,
		.longest = mask ? npf_reader_longest(reader) : 0,
		.interfaces_size = (uint32_t)pack_interfaces(reader, (uint8_t *)(parcel + 1)),
		.swap = reader->section.swap,
		.plain = reader->plain,
	};
}

int npf_reader_pack(struct npf_reader *reader, uint64_t mask, void *to, size_t room,
		    struct npf_diag *diag)
{
	uint32_t count = reader->batch.count, packed;
	struct label labels[NPF_BATCH_MAX];
	struct npf_parcel *parcel = to;
	size_t size;

	if (!count || npf_reader_is_live(reader) || reader->parcels.next)
		return npf_fail(diag, -EINVAL, 0, "only a batch of a file can be packed");
	mask &= UINT64_MAX >> (NPF_BATCH_MAX - count);
	size = sizeof(*parcel) + pack_interfaces(reader, NULL) + count * sizeof(uint32_t) + SLACK;
	packed = make_labels(reader, mask, labels, &size);
	size = pad8(size);
	if (size > room)
		return (int)size;

	pack_head(reader, mask, parcel);
	parcel->packed = packed;
	memcpy(lengths_of(parcel), reader->batch.len, count * sizeof(uint32_t));
	npf_reader_copy(reader, mask, mempcpy(labels_of(parcel), labels, packed * sizeof(*labels)));
	if (!npf_map_intact(&reader->input))
		return npf_reader_fail_lost(reader, diag);
	reader->parcels.serial = reader->section.serial;
	reader->parcels.interfaces = reader->section.count;
	return (int)size;
}

int npf_reader_unpack(npf_parcel_fn *fn, void *context, struct npf_reader **reader)
{
	*reader = calloc(1, sizeof(**reader));
	if (!*reader)
		return -ENOMEM;
	(*reader)->parser = &npf_pcap_parser;
	(*reader)->parcels = (struct npf_parcels){ .next = fn, .context = context };
	return 0;
}

static int unpack_interfaces(struct npf_reader *reader, const struct npf_parcel *parcel)
{
	const uint8_t *at = (const uint8_t *)(parcel + 1), *end = at + parcel->interfaces_size;

	if (parcel->serial != reader->parcels.serial)
		npf_section_start(&reader->section, parcel->swap);
	reader->parcels.serial = parcel->serial;
	while (at < end) {
		const struct npf_interface *from = (const struct npf_interface *)at;
		struct npf_interface *to =
			npf_section_add(&reader->section, npf_interface_link(from), from->snaplen,
					at + sizeof(*from), from->options_size);

		if (!to)
			return -ENOMEM;
		to->fcs = from->fcs;
		to->ticks_per_second = from->ticks_per_second;
		to->epoch = from->epoch;
		at += sizeof(*from) + pad8(from->options_size);
	}
	return 0;
}

static void unpack_batch(struct npf_reader *reader, const struct npf_parcel *parcel)
{
	const struct label *label = labels_of(parcel);
	uint32_t count = parcel->count, header_size = parcel->header_size;
	uint64_t mask = parcel->mask;
	const uint8_t *data = (const uint8_t *)(label + parcel->packed) + header_size;
	struct npf_batch *batch = &reader->batch;

	memcpy(batch->len, lengths_of(parcel), count * sizeof(uint32_t));
	memset(batch->caplen, 0, sizeof(batch->caplen));
	memset(reader->interface, 0, sizeof(reader->interface));
	for (uint32_t i = 0; i < NPF_BATCH_MAX; i++)
		batch->data[i] = data;
	for (; mask; mask &= mask - 1, label++) {
		uint32_t i = (uint32_t)__builtin_ctzll(mask);

		batch->data[i] = data;
		batch->caplen[i] = label->caplen;
		reader->interface[i] = label->interface;
		data += label->size;
		/* A record ends where the next one starts, even if that was left out. */
		if (i + 1 < NPF_BATCH_MAX)
			batch->data[i + 1] = data;
	}
	batch->count = count;
	batch->linktype = parcel->linktype;
	reader->input.pos = reader->input.end = data - header_size;
	reader->input.end_offset = parcel->offset;
}

int npf_parcel_next(struct npf_reader *reader, struct npf_diag *diag)
{
	struct npf_parcels *parcels = &reader->parcels;
	const struct npf_parcel *parcel;
	const void *next;
	int ret = reader->input.err ? 1 : parcels->next(parcels->context, &next, diag);

	if (ret != 1)
		return ret;
	if (!reader->input.err)
		reader->input.err = unpack_interfaces(reader, next);
	if (reader->input.err)
		return npf_no_memory(diag);
	parcels->current = parcel = next;
	parcels->info = parcel->info;
	parcels->absent = ~parcel->mask;
	parcels->longest = parcel->longest;
	reader->parser = parcel->parser;
	reader->block_type = parcel->block_type;
	reader->header_size = parcel->header_size;
	reader->plain = parcel->plain;
	reader->packets_before = parcel->packets_before;
	unpack_batch(reader, parcel);
	return (int)parcel->count;
}

uint64_t npf_parcel_offset(const struct npf_reader *reader, const uint8_t *data)
{
	const struct npf_parcel *parcel = reader->parcels.current;
	const struct label *label = labels_of(parcel);

	for (const uint8_t *at = reader->batch.data[0]; at < data; label++)
		at += label->size;
	return parcel->offset + label->offset;
}
