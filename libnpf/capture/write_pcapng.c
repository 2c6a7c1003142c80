// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "libnpf/abi.h"
#include "libnpf/capture/writer.h"

#include <errno.h>
#include <stdlib.h>

#define TSRESOL_NANO 9
/* The options made for a pcap file's interface, and an end marker. */
#define MADE_OPTIONS_MAX 20u

/* Close the block that starts at the output's position. Its options run from `options` to `end`. */
static void end_block(struct npf_output *out, const uint8_t *options, uint8_t *end)
{
	uint32_t size;

	if (end != options)
		end = npf_options_put(end, PCAPNG_OPT_END, NULL, 0);
	size = (uint32_t)(end - out->pos) + PCAPNG_TRAILER;
	memcpy(out->pos + offsetof(struct pcapng_block_fields, size), &size, sizeof(size));
	out->pos = mempcpy(end, &size, sizeof(size));
}

static int put_section(struct npf_writer *writer, struct npf_diag *diag)
{
	static const struct pcapng_section_fields fields = {
		.block.type = PCAPNG_SECTION,
		.byte_order = PCAPNG_BYTE_ORDER,
		.major = PCAPNG_MAJOR,
		.length = { UINT32_MAX, UINT32_MAX }, /* not stated */
	};
	struct npf_output *out = &writer->output;
	int err = npf_output_reserve(out, sizeof(fields) + PCAPNG_TRAILER, diag);
	uint8_t *end;

	if (err)
		return err;
	end = mempcpy(out->pos, &fields, sizeof(fields));
	end_block(out, end, end);
	writer->pcapng.count = 0;
	writer->pcapng.options_size = 0;
	writer->pcapng.mapped = 0;
	return 0;
}

/* Say in options what a pcap file says in its header. */
static uint8_t *make_options(uint8_t *out, const struct npf_interface *interface)
{
	uint8_t tsresol = TSRESOL_NANO, fcs_bits = (interface->fcs >> PCAP_FCS_SHIFT) * 16;

	if (interface->ticks_per_second == NPF_NANO)
		out = npf_options_put(out, PCAPNG_IF_TSRESOL, &tsresol, sizeof(tsresol));
	if (interface->fcs & PCAP_FCS_PRESENT)
		out = npf_options_put(out, PCAPNG_IF_FCSLEN, &fcs_bits, sizeof(fcs_bits));
	return out;
}

static int put_interface(struct npf_writer *writer, const struct npf_reader *reader,
			 const struct npf_interface *interface, struct npf_diag *diag)
{
	bool from_pcap = reader->parser->format == NPF_FORMAT_PCAP;
	struct pcapng_interface_fields fields = {
		.block.type = PCAPNG_INTERFACE,
		.link = npf_interface_link(interface),
		/* pcap records may pass their snap length, which libpcap refuses in pcapng. */
		.snaplen = from_pcap ? 0 : interface->snaplen,
	};
	size_t most = sizeof(fields) + interface->options_size + MADE_OPTIONS_MAX + PCAPNG_TRAILER;
	struct npf_output *out = &writer->output;
	int err = npf_output_reserve(out, most, diag);
	uint8_t *options, *end;

	if (err)
		return err;
	if (writer->snaplen < (fields.snaplen ? fields.snaplen : UINT32_MAX))
		fields.snaplen = writer->snaplen;
	options = mempcpy(out->pos, &fields, sizeof(fields));
	end = npf_options_copy(options, npf_interface_options(&reader->section, interface),
			       PCAPNG_INTERFACE);
	if (from_pcap)
		end = make_options(end, interface);
	end_block(out, options, end);
	writer->pcapng.options_size += (uint32_t)(end - options) + PCAPNG_OPTION_HEADER;
	return 0;
}

/* Find the interfaces that a section has declared already, as readers may take turns. */
static void switch_section(struct npf_pcapng_state *state, uint64_t serial)
{
	state->serial = serial;
	state->mapped = 0;
	if (serial > state->newest) {
		state->newest = serial;
		return;
	}
	for (uint32_t id = 0; id < state->count; id++) {
		if (state->serials[id] == serial)
			state->ids[state->mapped++] = id;
	}
}

static bool grow(struct npf_pcapng_state *state)
{
	uint32_t capacity = 2 * state->capacity + 1;
	uint64_t *serials = reallocarray(state->serials, capacity, sizeof(*serials));
	uint32_t *ids;

	if (!serials)
		return false;
	state->serials = serials;
	ids = reallocarray(state->ids, capacity, sizeof(*ids));
	if (!ids)
		return false;
	state->ids = ids;
	state->capacity = capacity;
	return true;
}

/* Whether declaring the rest of a section would take the output's past what a reader accepts. */
static bool would_overflow(const struct npf_pcapng_state *state, const struct npf_section *section)
{
	uint64_t options_size = state->options_size;

	for (uint32_t i = state->mapped; i < section->count; i++)
		options_size += section->interfaces[i].options_size + MADE_OPTIONS_MAX;
	return state->count + section->count - state->mapped > NPF_SECTION_INTERFACES_MAX ||
	       options_size > NPF_INTERFACE_OPTIONS_MAX;
}

static int declare_interfaces(struct npf_writer *writer, const struct npf_reader *reader,
			      struct npf_diag *diag)
{
	const struct npf_section *section = &reader->section;
	struct npf_pcapng_state *state = &writer->pcapng;
	int err = 0;

	if (section->serial != state->serial)
		switch_section(state, section->serial);
	if (state->mapped == section->count)
		return 0;
	/* A new section helps only if this one holds the interfaces of others. */
	if (state->count > state->mapped && would_overflow(state, section))
		err = put_section(writer, diag);
	while (!err && state->mapped < section->count) {
		if (state->count == state->capacity && !grow(state))
			return npf_no_memory(diag);
		err = put_interface(writer, reader, &section->interfaces[state->mapped], diag);
		if (!err) {
			state->serials[state->count] = section->serial;
			state->ids[state->mapped++] = state->count++;
		}
	}
	return err;
}

static int start(struct npf_writer *writer, const struct npf_reader *like, uint64_t flags,
		 struct npf_diag *diag)
{
	int err = put_section(writer, diag);

	(void)flags;
	return err ? err : declare_interfaces(writer, like, diag);
}

static bool takes_raw(const struct npf_writer *writer, const struct npf_reader *reader,
		      uint32_t longest)
{
	const struct npf_pcapng_state *state = &writer->pcapng;

	(void)longest;
	/* Ids only rise, so if the last is unchanged, all are. */
	return reader->block_type == PCAPNG_ENHANCED &&
	       state->ids[state->mapped - 1] == state->mapped - 1;
}

static int put(struct npf_writer *writer, const struct npf_reader *reader,
	       const struct npf_record *record, struct npf_diag *diag)
{
	struct pcapng_packet_fields fields = {
		.block.type = PCAPNG_ENHANCED,
		.interface = writer->pcapng.ids[record->interface],
		.time_high = (uint32_t)(record->ticks >> 32),
		.time_low = (uint32_t)record->ticks,
		.caplen = record->stored,
		.len = record->len,
	};
	uint8_t *data = mempcpy(writer->output.pos, &fields, sizeof(fields));
	uint8_t *options = npf_put_padded(data, record->data, record->stored);
	uint8_t *end = options;
	uint64_t drops = record->drops;

	(void)diag;
	npf_writer_fix_family(reader, data, record->stored);
	if (record->options.size)
		end = npf_options_copy(end, record->options, PCAPNG_ENHANCED);
	if (drops)
		end = npf_options_put(end, PCAPNG_EPB_DROPCOUNT, &drops, sizeof(drops));
	end_block(&writer->output, options, end);
	return 0;
}

const struct npf_emitter npf_pcapng_emitter = {
	.start = start,
	.prepare = declare_interfaces,
	.takes_raw = takes_raw,
	.put = put,
};
