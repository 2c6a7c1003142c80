// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "libnpf/abi.h"
#include "libnpf/capture/writer.h"

#include <errno.h>
#include <inttypes.h>

/* What tcpdump states when it keeps whole packets. */
#define USUAL_SNAPLEN 262144u

static uint32_t link_word(const struct npf_interface *interface)
{
	return interface->fcs | npf_interface_link(interface);
}

/* A snap length for packets that are not known yet, but for one of this size. */
static uint32_t roomy_snaplen(const struct npf_writer *writer, uint32_t size)
{
	if (writer->snaplen != UINT32_MAX)
		return writer->snaplen;
	return size > USUAL_SNAPLEN ? size : USUAL_SNAPLEN;
}

static int start(struct npf_writer *writer, const struct npf_reader *like, uint64_t flags,
		 struct npf_diag *diag)
{
	struct pcap_file_fields *header = &writer->pcap.header;
	const struct npf_section *section = &like->section;
	struct npf_output *out = &writer->output;
	int err = npf_output_reserve(out, sizeof(*header), diag);

	if (err)
		return err;
	*header = (struct pcap_file_fields){
		.magic = flags & NPF_WRITE_NANO ? PCAP_MAGIC_NANO : PCAP_MAGIC_MICRO,
		.major = PCAP_MAJOR,
		.minor = PCAP_MINOR,
		.link = section->count ? link_word(section->interfaces) : NPF_LINK_ETHERNET,
	};
	writer->pcap.link_is_open = !section->count;
	for (uint32_t i = 0; i < section->count; i++) {
		const struct npf_interface *interface = &section->interfaces[i];
		uint32_t snaplen = interface->snaplen ? interface->snaplen : USUAL_SNAPLEN;

		if (like != writer->own && !npf_reader_is_live(like) &&
		    NPF_MICRO % interface->ticks_per_second)
			header->magic = PCAP_MAGIC_NANO;
		if (snaplen > header->snaplen)
			header->snaplen = snaplen;
		if (link_word(interface) != header->link)
			writer->pcap.link_is_open = true;
	}
	if (out->origin < 0 || !header->snaplen || header->snaplen > writer->snaplen)
		header->snaplen = roomy_snaplen(writer, header->snaplen);
	out->pos = mempcpy(out->pos, header, sizeof(*header));
	return 0;
}

static bool is_nano(const struct npf_writer *writer)
{
	return writer->pcap.header.magic == PCAP_MAGIC_NANO;
}

static bool takes_raw(const struct npf_writer *writer, const struct npf_reader *reader,
		      uint32_t longest)
{
	const struct npf_interface *interface = reader->section.interfaces;
	const struct npf_pcap_state *pcap = &writer->pcap;

	return !pcap->link_is_open && link_word(interface) == pcap->header.link &&
	       longest <= pcap->header.snaplen &&
	       is_nano(writer) == (interface->ticks_per_second == NPF_NANO);
}

static int refuse(const struct npf_reader *reader, const struct npf_record *record, int err,
		  const char *what, const char *remedy, struct npf_diag *diag)
{
	const struct npf_input *in = &reader->input;
	uint64_t offset;

	/* The caller's own packets, and live ones, are in no file. */
	if (!in->end)
		return npf_fail(diag, err, 0, "the packet %s; %s", what, remedy);
	offset = npf_reader_offset(reader, record->data);
	return npf_fail(diag, err, offset, "the packet at byte %" PRIu64 " of the %s %s; %s",
			offset,
			npf_reader_describe(reader).compressed ? "decompressed input" : "input",
			what, remedy);
}

/* Change the file's header, if need be, so that it is true of this packet. */
static int fit_header(struct npf_writer *writer, const struct npf_reader *reader,
		      const struct npf_record *record, uint32_t link, struct npf_diag *diag)
{
	bool can_change = npf_output_can_restart(&writer->output);
	struct npf_pcap_state *pcap = &writer->pcap;
	bool too_long = record->stored > pcap->header.snaplen;

	if (link == pcap->header.link && !too_long)
		return 0;
	if (link != pcap->header.link && !(pcap->link_is_open && can_change))
		return refuse(reader, record, -EPROTOTYPE,
			      "has a second link type, which pcap cannot hold", "write pcapng",
			      diag);
	if (!can_change)
		return refuse(reader, record, -EMSGSIZE,
			      "is longer than the snap length that the output has stated",
			      "write pcapng, or write to a regular file", diag);
	pcap->header.link = link;
	if (too_long)
		pcap->header.snaplen = roomy_snaplen(writer, record->stored);
	return npf_output_restart(&writer->output, &pcap->header, sizeof(pcap->header), diag);
}

static int put(struct npf_writer *writer, const struct npf_reader *reader,
	       const struct npf_record *record, struct npf_diag *diag)
{
	const struct npf_interface *interface = &reader->section.interfaces[record->interface];
	struct npf_time time = npf_interface_time(interface, record->ticks);
	struct pcap_record_fields fields = {
		.seconds = (uint32_t)time.seconds,
		.fraction = time.nanoseconds,
		.caplen = record->stored,
		.len = record->len,
	};
	uint8_t *data;
	int err;

	if (time.seconds != fields.seconds)
		return refuse(reader, record, -ERANGE,
			      "has a time outside the years 1970 to 2106 that pcap can hold",
			      "write pcapng", diag);
	if (time.rounded)
		return refuse(reader, record, -ERANGE,
			      "has a time finer than the nanoseconds that pcap can hold",
			      "write pcapng", diag);
	if (!is_nano(writer)) {
		/* A live packet's time is whatever the caller chooses to keep of the clock's. */
		if (fields.fraction % (NPF_NANO / NPF_MICRO) && !npf_reader_is_live(reader))
			return refuse(reader, record, -ERANGE,
				      "has a time finer than the output's microseconds",
				      "ask for nanosecond output, or write pcapng", diag);
		fields.fraction /= NPF_NANO / NPF_MICRO;
	}
	err = fit_header(writer, reader, record, link_word(interface), diag);
	if (err)
		return err;
	writer->pcap.link_is_open = false;

	data = mempcpy(writer->output.pos, &fields, sizeof(fields));
	writer->output.pos = mempcpy(data, record->data, record->stored);
	npf_writer_fix_family(reader, data, record->stored);
	return 0;
}

const struct npf_emitter npf_pcap_emitter = {
	.start = start,
	.takes_raw = takes_raw,
	.put = put,
};
