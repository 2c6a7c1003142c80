// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "libnpf/capture/reader.h"

#include <errno.h>

#define BLOCK_MIN (sizeof(struct pcapng_block_fields) + PCAPNG_TRAILER)
#define DROPS_UNKNOWN 0xffff
#define TSRESOL_BINARY 0x80

struct packet {
	uint32_t interface, caplen, len;
};

static bool is_packet(uint32_t type)
{
	return type == PCAPNG_ENHANCED || type == PCAPNG_SIMPLE || type == PCAPNG_OBSOLETE;
}

/* The bytes of a block before its data or options. */
static uint32_t header_size(uint32_t type)
{
	switch (type) {
	case PCAPNG_ENHANCED:
	case PCAPNG_OBSOLETE:
		return sizeof(struct pcapng_packet_fields);
	case PCAPNG_SIMPLE:
		return sizeof(struct pcapng_simple_fields);
	case PCAPNG_INTERFACE:
		return sizeof(struct pcapng_interface_fields);
	case PCAPNG_SECTION:
		return sizeof(struct pcapng_section_fields);
	default:
		return sizeof(struct pcapng_block_fields);
	}
}

NPF_SPECIALISED bool size_is_sound(uint32_t type, uint32_t size)
{
	return size % 4 == 0 && size >= header_size(type) + PCAPNG_TRAILER;
}

/* Decode a whole packet block of sound size. Returns what is wrong with it, or NULL. */
NPF_SPECIALISED const char *parse_packet(const struct npf_section *section, const uint8_t *block,
					 uint32_t type, uint32_t size, bool swap,
					 struct packet *packet)
{
	if (type == PCAPNG_SIMPLE) {
		packet->interface = 0;
		packet->len = NPF_FIELD(block, pcapng_simple_fields, len, swap);
		packet->caplen = packet->len;
	} else {
		const uint8_t *id = block + offsetof(struct pcapng_packet_fields, interface);

		packet->interface =
			type == PCAPNG_OBSOLETE ? npf_get16(id, swap) : npf_get32(id, swap);
		packet->len = NPF_FIELD(block, pcapng_packet_fields, len, swap);
		packet->caplen = NPF_FIELD(block, pcapng_packet_fields, caplen, swap);
	}
	if (packet->interface >= section->count)
		return "an interface that was not declared";
	if (type == PCAPNG_SIMPLE && section->interfaces->snaplen &&
	    packet->caplen > section->interfaces->snaplen)
		packet->caplen = section->interfaces->snaplen;
	if (packet->caplen > size - header_size(type) - PCAPNG_TRAILER)
		return "a packet longer than its block";
	return NULL;
}

NPF_SPECIALISED void walk_blocks(struct npf_reader *reader, uint32_t type, bool swap)
{
	const uint8_t *pos = reader->input.pos, *end = reader->input.end;
	/* A copy, which the compiler knows that no store to the batch can change. */
	const struct npf_section section = reader->section;
	const uint32_t header = header_size(type);
	struct npf_batch *batch = &reader->batch;
	uint32_t linktype = 0, spare = 0;
	bool dense = !reader->sparse;
	size_t count;

	for (count = 0; count < NPF_BATCH_MAX && (size_t)(end - pos) >= BLOCK_MIN; count++) {
		uint32_t size = NPF_FIELD(pos, pcapng_block_fields, size, swap);
		struct packet packet;

		if (dense)
			npf_prefetch_short(pos);
		if (NPF_FIELD(pos, pcapng_block_fields, type, swap) != type ||
		    !size_is_sound(type, size) || size > NPF_BLOCK_MAX ||
		    size > (size_t)(end - pos) ||
		    npf_get32(pos + size - PCAPNG_TRAILER, swap) != size ||
		    parse_packet(&section, pos, type, size, swap, &packet))
			break;
		if (section.interfaces[packet.interface].linktype != linktype) {
			if (count)
				break;
			linktype = section.interfaces[packet.interface].linktype;
		}
		batch->data[count] = pos + header;
		batch->caplen[count] = packet.caplen;
		batch->len[count] = packet.len;
		reader->interface[count] = packet.interface;
		spare |= size - header - PCAPNG_TRAILER - packet.caplen;
		pos += size;
	}
	batch->count = (uint32_t)count;
	batch->linktype = linktype;
	reader->block_type = type;
	reader->header_size = header;
	reader->plain = spare < PCAPNG_OPTION_HEADER;
	reader->input.pos = pos;
}

static void walk(struct npf_reader *reader)
{
	bool swap = reader->section.swap;
	uint32_t type;

	if (npf_input_left(&reader->input) < BLOCK_MIN)
		return;
	type = npf_get32(reader->input.pos, swap);
	if (type == PCAPNG_ENHANCED && !swap)
		walk_blocks(reader, PCAPNG_ENHANCED, false);
	else if (type == PCAPNG_ENHANCED)
		walk_blocks(reader, PCAPNG_ENHANCED, true);
	else if (is_packet(type))
		walk_blocks(reader, type, swap);
}

static int damaged(struct npf_reader *reader, uint64_t offset, const char *what)
{
	return npf_input_fail(&reader->input, -EBADMSG, offset, "the capture is damaged: %s", what);
}

static int check_trailer(struct npf_reader *reader, uint64_t offset, const uint8_t *trailer,
			 uint32_t size)
{
	if (npf_get32(trailer, reader->section.swap) != size)
		return damaged(reader, offset, "the two lengths differ in the block");
	return 1;
}

/* Bring a whole block into the window. */
static int load_block(struct npf_reader *reader, uint32_t size)
{
	struct npf_input *in = &reader->input;
	uint64_t offset = npf_input_offset(in);
	int ret;

	if (size > NPF_BLOCK_MAX)
		return npf_input_fail(
			in, -E2BIG, offset,
			"a length of %u bytes, past the limit of %u MiB, is in the block", size,
			NPF_BLOCK_MAX >> 20);
	ret = npf_reader_require(reader, size, "the block");
	return ret < 0 ? ret : check_trailer(reader, offset, in->pos + size - PCAPNG_TRAILER, size);
}

static int skip_block(struct npf_reader *reader, uint32_t size)
{
	struct npf_input *in = &reader->input;
	uint64_t offset = npf_input_offset(in);
	int ret = npf_input_skip(in, size - PCAPNG_TRAILER);

	if (ret > 0)
		ret = npf_input_insist(in, PCAPNG_TRAILER);
	if (ret <= 0)
		return ret ? ret : npf_reader_fail_cut(reader, offset, "the block");
	in->pos += PCAPNG_TRAILER;
	return check_trailer(reader, offset, in->pos - PCAPNG_TRAILER, size);
}

/* Comes before the block's size can be read, since that is in the new byte order. */
static int start_section(struct npf_reader *reader)
{
	int ret = npf_reader_require(reader, header_size(PCAPNG_SECTION), "the block");
	struct npf_input *in = &reader->input;
	unsigned int major;
	bool swap;

	if (ret < 0)
		return ret;
	swap = NPF_FIELD(in->pos, pcapng_section_fields, byte_order, false) != PCAPNG_BYTE_ORDER;
	if (NPF_FIELD(in->pos, pcapng_section_fields, byte_order, swap) != PCAPNG_BYTE_ORDER)
		return damaged(reader, npf_input_offset(in), "a section of unknown byte order");
	major = NPF_FIELD(in->pos, pcapng_section_fields, major, swap);
	if (major != PCAPNG_MAJOR)
		return npf_input_fail(in, -ENOTSUP, npf_input_offset(in),
				      "unsupported pcapng version %u.%u", major,
				      NPF_FIELD(in->pos, pcapng_section_fields, minor, swap));
	npf_section_start(&reader->section, swap);
	reader->chain = (struct npf_chain){
		/* The lower half of the block's type. */
		.mark_at = swap == NPF_HOST_IS_BIG_ENDIAN ? 0 : 2,
		.length_at = offsetof(struct pcapng_block_fields, size),
		.swap = swap,
	};
	return 1;
}

/* 0 if 64 bits cannot count that many ticks. */
static uint64_t ticks_per_second(uint8_t tsresol)
{
	uint64_t base = tsresol & TSRESOL_BINARY ? 2 : 10, rate = 1;

	for (int power = tsresol & ~TSRESOL_BINARY; power; power--) {
		if (__builtin_mul_overflow(rate, base, &rate))
			return 0;
	}
	return rate;
}

/* Returns what is wrong with the options, or NULL. */
static const char *parse_clock(struct npf_options list, uint64_t *rate, int64_t *epoch)
{
	struct npf_option option;
	int ret;

	while ((ret = npf_options_next(&list, &option)) > 0) {
		if (option.code == PCAPNG_IF_TSRESOL) {
			if (option.size != 1)
				return "a time resolution of the wrong size in the interface";
			*rate = ticks_per_second(*option.value);
			if (!*rate)
				return "a time resolution past the limit of 10^-19 or 2^-63 s in the interface";
		} else if (option.code == PCAPNG_IF_TSOFFSET) {
			if (option.size != sizeof(*epoch))
				return "a time offset of the wrong size in the interface";
			*epoch = (int64_t)npf_get64(option.value, list.swap);
		}
	}
	return ret ? "an option longer than its block in the interface" : NULL;
}

static int add_interface(struct npf_reader *reader, uint32_t size)
{
	struct npf_section *section = &reader->section;
	struct npf_input *in = &reader->input;
	uint64_t offset = npf_input_offset(in), rate = NPF_MICRO;
	struct npf_options options = {
		.bytes = in->pos + header_size(PCAPNG_INTERFACE),
		.size = size - header_size(PCAPNG_INTERFACE) - PCAPNG_TRAILER,
		.swap = section->swap,
	};
	struct npf_interface *interface;
	int64_t epoch = 0;
	const char *fault = parse_clock(options, &rate, &epoch);

	if (fault)
		return damaged(reader, offset, fault);
	if (section->count == NPF_SECTION_INTERFACES_MAX ||
	    options.size > NPF_INTERFACE_OPTIONS_MAX - section->options_size)
		return npf_input_fail(
			in, -E2BIG, offset,
			"a section passes the limit of %u interfaces, or %u MiB of their options,",
			NPF_SECTION_INTERFACES_MAX, NPF_INTERFACE_OPTIONS_MAX >> 20);
	interface = npf_section_add(
		section, NPF_FIELD(in->pos, pcapng_interface_fields, link, section->swap),
		NPF_FIELD(in->pos, pcapng_interface_fields, snaplen, section->swap), options.bytes,
		options.size);
	if (!interface)
		return npf_input_fail(in, -ENOMEM, offset, "out of memory");
	interface->ticks_per_second = rate;
	interface->epoch = epoch;
	in->pos += size;
	return 1;
}

static int peek_type(struct npf_reader *reader, uint32_t *type)
{
	int ret = npf_reader_expect(reader, sizeof(struct pcapng_block_fields), "the block");

	if (ret > 0)
		*type = npf_get32(reader->input.pos, reader->section.swap);
	return ret;
}

/* Consume the next block, or if it is a packet, leave it whole and sound for the walk. */
static int take_block(struct npf_reader *reader, uint32_t type)
{
	int ret = type == PCAPNG_SECTION ? start_section(reader) : 1;
	struct npf_input *in = &reader->input;
	bool swap = reader->section.swap;
	struct packet packet;
	const char *fault;
	uint32_t size;

	if (ret < 0)
		return ret;
	size = NPF_FIELD(in->pos, pcapng_block_fields, size, swap);
	if (!size_is_sound(type, size))
		return damaged(reader, npf_input_offset(in), "an impossible length in the block");
	if (type != PCAPNG_INTERFACE && !is_packet(type))
		return skip_block(reader, size);
	ret = load_block(reader, size);
	if (ret < 0)
		return ret;
	if (type == PCAPNG_INTERFACE)
		return add_interface(reader, size);
	fault = parse_packet(&reader->section, in->pos, type, size, swap, &packet);
	return fault ? damaged(reader, npf_input_offset(in), fault) : 1;
}

static int advance(struct npf_reader *reader)
{
	uint32_t type;
	int ret = peek_type(reader, &type);

	return ret > 0 ? take_block(reader, type) : ret;
}

static int start(struct npf_reader *reader)
{
	uint32_t type;
	int ret;

	while ((ret = peek_type(reader, &type)) > 0 && !is_packet(type)) {
		ret = take_block(reader, type);
		if (ret < 0)
			break;
	}
	/* As in pcap, damage that follows the link type is for the first batch to report. */
	return ret < 0 && !reader->section.count ? ret : 0;
}

static void describe(const struct npf_reader *reader, uint32_t index, struct npf_record *record)
{
	const uint8_t *block = record->data - reader->header_size;
	const uint8_t *trailer = npf_reader_boundary(reader, index + 1) - PCAPNG_TRAILER;
	const uint8_t *options = record->data + npf_pad4(record->stored);
	bool swap = reader->section.swap;

	if (reader->block_type == PCAPNG_SIMPLE)
		return;
	record->ticks = (uint64_t)NPF_FIELD(block, pcapng_packet_fields, time_high, swap) << 32 |
			NPF_FIELD(block, pcapng_packet_fields, time_low, swap);
	record->options = (struct npf_options){ options, (uint32_t)(trailer - options), swap };
	if (reader->block_type == PCAPNG_OBSOLETE) {
		const uint8_t *id = block + offsetof(struct pcapng_packet_fields, interface);
		uint16_t drops = npf_get16(id + sizeof(uint16_t), swap);

		record->drops = drops == DROPS_UNKNOWN ? 0 : drops;
	}
}

static bool recognises(uint32_t magic)
{
	return magic == PCAPNG_SECTION;
}

const struct npf_parser npf_pcapng_parser = {
	.format = NPF_FORMAT_PCAPNG,
	.recognises = recognises,
	.start = start,
	.walk = walk,
	.advance = advance,
	.describe = describe,
};
