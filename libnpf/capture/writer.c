// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "libnpf/capture/writer.h"

#include "libnpf/abi.h"
#include "libnpf/capture/map.h"

#include <npf/private/hold.h>

#include <errno.h>
#include <stdlib.h>

enum {
	LINK_USB_LINUX = 189,
	LINK_USB_LINUX_MMAPPED = 220,
	LINK_NFLOG = 239,
};

static void destroy(struct npf_writer *writer)
{
	npf_output_close(&writer->output);
	npf_reader_close(writer->own);
	free(writer->pcapng.serials);
	free(writer->pcapng.ids);
	free(writer);
}

/* Without `like`, the writer takes after its own packets of this link type. */
static int start(struct npf_writer *writer, int fd, const struct npf_reader *like,
		 uint32_t linktype, const struct npf_writer_opts *opts, struct npf_diag *diag)
{
	int err = like ? 0 : npf_own_interface(writer, linktype, diag);

	if (err < 0)
		return err;
	like = like ? like : writer->own;
	writer->format = opts->format == NPF_FORMAT_AUTO ? like->parser->format : opts->format;
	writer->emitter =
		writer->format == NPF_FORMAT_PCAP ? &npf_pcap_emitter : &npf_pcapng_emitter;
	writer->snaplen = opts->snaplen ? opts->snaplen : UINT32_MAX;
	if (opts->flags & NPF_WRITE_HOLD)
		npf_output_open_held(&writer->output);
	else
		err = npf_output_open(&writer->output, fd, diag);
	return err ? err : writer->emitter->start(writer, like, opts->flags, diag);
}

static int create(int fd, const struct npf_reader *like, uint32_t linktype,
		  const struct npf_writer_opts *opts, struct npf_writer **writer,
		  struct npf_diag *diag)
{
	struct npf_writer_opts ours = { 0 };
	struct npf_writer *fresh;
	int err = npf_abi_read(&ours, sizeof(ours), opts, diag);

	if (err)
		return err;
	if (ours.flags & ~(uint64_t)(NPF_WRITE_NANO | NPF_WRITE_HOLD) ||
	    ours.format > NPF_FORMAT_PCAPNG)
		return npf_fail(diag, -EINVAL, 0, "unknown writer flags or format");
	fresh = calloc(1, sizeof(*fresh));
	if (!fresh)
		return npf_no_memory(diag);
	err = start(fresh, fd, like, linktype, &ours, diag);
	if (err) {
		destroy(fresh);
		return err;
	}
	*writer = fresh;
	return 0;
}

int npf_writer_open(int fd, const struct npf_reader *like, const struct npf_writer_opts *opts,
		    struct npf_writer **writer, struct npf_diag *diag)
{
	*writer = NULL;
	if (!like)
		return npf_fail(diag, -EINVAL, 0, "a writer needs a reader to take after");
	return create(fd, like, 0, opts, writer, diag);
}

int npf_writer_new(int fd, uint32_t linktype, const struct npf_writer_opts *opts,
		   struct npf_writer **writer, struct npf_diag *diag)
{
	*writer = NULL;
	return create(fd, NULL, linktype, opts, writer, diag);
}

static bool can_copy_raw(const struct npf_writer *writer, const struct npf_reader *reader,
			 uint32_t snaplen)
{
	uint32_t longest;

	if (reader->parser->format != writer->format || reader->section.swap || !reader->plain)
		return false;
	longest = npf_reader_longest(reader);
	return longest <= snaplen && writer->emitter->takes_raw(writer, reader, longest);
}

/* These have headers in the byte order of their file, which is only converted for NULL. */
static bool has_host_order_headers(uint32_t linktype)
{
	return linktype == LINK_USB_LINUX || linktype == LINK_USB_LINUX_MMAPPED ||
	       linktype == LINK_NFLOG;
}

static int convert(struct npf_writer *writer, const struct npf_reader *reader, uint64_t mask,
		   uint32_t snaplen, struct npf_diag *diag)
{
	int err = 0;

	if (reader->section.swap && has_host_order_headers(reader->batch.linktype))
		return npf_fail(diag, -ENOTSUP, npf_input_offset(&reader->input),
				"cannot convert link type %u from the other byte order",
				reader->batch.linktype);
	for (; mask && !err; mask &= mask - 1) {
		struct npf_record record;

		npf_reader_record(reader, __builtin_ctzll(mask), &record);
		if (record.stored > snaplen)
			record.stored = snaplen;
		err = writer->emitter->put(writer, reader, &record, diag);
	}
	return err;
}

static size_t room_for(const struct npf_reader *reader, uint64_t mask, bool exact)
{
	uint32_t count = reader->batch.count;
	size_t room = 0;

	if (npf_reader_is_live(reader)) {
		for (; mask; mask &= mask - 1)
			room += reader->batch.caplen[__builtin_ctzll(mask)] +
				sizeof(struct pcap_record_fields) + NPF_RECORD_GROWTH;
		return room;
	}
	if (mask && !exact)
		return (size_t)(reader->input.pos - npf_reader_boundary(reader, 0)) +
		       (size_t)count * NPF_RECORD_GROWTH;
	for (; mask; mask &= mask - 1) {
		uint32_t i = (uint32_t)__builtin_ctzll(mask);

		room += (size_t)(npf_reader_boundary(reader, i + 1) -
				 npf_reader_boundary(reader, i)) +
			NPF_RECORD_GROWTH;
	}
	return room;
}

int npf_writer_copy(struct npf_writer *writer, const struct npf_reader *reader, uint64_t mask,
		    uint32_t snaplen, struct npf_diag *diag)
{
	const struct npf_input *in = &reader->input;
	struct npf_output *out = &writer->output;
	uint32_t count = reader->batch.count;
	uint8_t *mark;
	int err = 0;

	if (count < NPF_BATCH_MAX)
		mask &= ((uint64_t)1 << count) - 1;
	mask &= ~reader->parcels.absent;
	if (!snaplen || snaplen > writer->snaplen)
		snaplen = writer->snaplen;
	if (writer->emitter->prepare)
		err = writer->emitter->prepare(writer, reader, diag);
	/* Room for the whole batch, so that none of it is written before it is known to be real. */
	if (!err)
		err = npf_output_reserve(out, room_for(reader, mask, out->holds), diag);
	if (err || !mask)
		return err;

	mark = out->pos;
	if (can_copy_raw(writer, reader, snaplen))
		out->pos = npf_reader_copy(reader, mask, out->pos);
	else
		err = convert(writer, reader, mask, snaplen, diag);
	if (!npf_map_intact(in)) {
		out->pos = mark;
		return npf_reader_fail_lost(reader, diag);
	}
	return err;
}

uint64_t npf_writer_size(const struct npf_writer *writer)
{
	return npf_output_size(&writer->output);
}

int npf_writer_flush(struct npf_writer *writer, struct npf_diag *diag)
{
	return npf_output_flush(&writer->output, diag);
}

int npf_writer_drain(struct npf_writer *writer, int fd, struct npf_diag *diag)
{
	return npf_output_drain(&writer->output, fd, diag);
}

int npf_writer_close(struct npf_writer *writer, struct npf_diag *diag)
{
	int err;

	if (!writer)
		return 0;
	err = npf_writer_flush(writer, diag);
	destroy(writer);
	return err;
}
