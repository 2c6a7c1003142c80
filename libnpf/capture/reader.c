// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "libnpf/capture/reader.h"

#include "libnpf/abi.h"
#include "libnpf/capture/decoder.h"
#include "libnpf/capture/map.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

/* The average size from which it pays to fetch only the headers of records. */
#define LONG_RECORD 160
/* The one from which searching for a header costs more than waiting for it. */
#define HUGE_RECORD 4096
/* Batches outside the window, after which a caller with `wait_ms` gets a turn. */
#define PASSED_MAX 4096
#define KNOWN_FLAGS (NPF_READ_MAP | NPF_READ_SINCE | NPF_READ_UNTIL | NPF_READ_SKIP)

int npf_reader_fail_cut(struct npf_reader *reader, uint64_t offset, const char *what)
{
	return npf_input_fail(&reader->input, -EBADMSG, offset, "the capture is cut short in %s",
			      what);
}

int npf_reader_require(struct npf_reader *reader, size_t need, const char *what)
{
	int ret = npf_input_need(&reader->input, need);

	return ret ? ret : npf_reader_fail_cut(reader, npf_input_offset(&reader->input), what);
}

int npf_reader_expect(struct npf_reader *reader, size_t need, const char *what)
{
	int ret = npf_input_need(&reader->input, 1);

	return ret <= 0 ? ret : npf_reader_require(reader, need, what);
}

/* What looks like damage may be the zeros that a mapping shows of a file that shrank. */
static int report(struct npf_reader *reader, struct npf_diag *diag)
{
	struct npf_input *in = &reader->input;

	if (in->mapping) {
		if (npf_map_faulted(in) || npf_input_shrank(in))
			npf_map_fail(in);
		npf_input_empty(in, npf_input_offset(in));
		npf_map_close(in);
	}
	npf_abi_write(diag, &in->fault, sizeof(in->fault));
	return in->err;
}

static int choose_parser(struct npf_reader *reader)
{
	static const struct npf_parser *const parsers[] = { &npf_pcap_parser, &npf_pcapng_parser };
	struct npf_input *in = &reader->input;
	int ret = npf_reader_expect(reader, sizeof(uint32_t), "its header");

	if (ret < 0)
		return ret;
	if (!ret)
		return npf_input_fail(in, -EBADMSG, 0, "the capture is empty: there is no header");
	for (size_t i = 0; i < sizeof(parsers) / sizeof(parsers[0]); i++) {
		if (parsers[i]->recognises(npf_get32(in->pos, false))) {
			reader->parser = parsers[i];
			return 0;
		}
	}
	return npf_input_fail(
		in, -EBADMSG, 0,
		"unknown file format: neither pcap nor pcapng has %02x %02x %02x %02x", in->pos[0],
		in->pos[1], in->pos[2], in->pos[3]);
}

static int start(struct npf_reader *reader, int fd, const struct npf_reader_opts *opts)
{
	int err = npf_input_open(&reader->input, fd);

	reader->input.wait_ms = opts->wait_ms < INT_MAX ? (int)opts->wait_ms : INT_MAX;
	reader->patient = !opts->wait_ms;
	npf_window_start(&reader->window, opts);
	if (!err && opts->flags & NPF_READ_MAP)
		npf_map_start(&reader->input);
	if (!err)
		err = npf_decoder_start(&reader->input);
	if (err)
		return err;
	/* The caller has no reader yet with which to try again. */
	do {
		err = reader->parser ? 0 : choose_parser(reader);
		if (!err)
			err = reader->parser->start(reader);
	} while (err == -EINTR);
	return err;
}

int npf_reader_open(int fd, const struct npf_reader_opts *opts, struct npf_reader **reader,
		    struct npf_diag *diag)
{
	struct npf_reader_opts ours = { 0 };
	struct npf_reader *fresh;
	int err = npf_abi_read(&ours, sizeof(ours), opts, diag);

	*reader = NULL;
	if (err)
		return err;
	if (ours.flags & ~(uint64_t)KNOWN_FLAGS)
		return npf_fail(diag, -EINVAL, 0, "unknown reader flags");
	fresh = calloc(1, sizeof(*fresh));
	if (!fresh)
		return npf_no_memory(diag);
	if (start(fresh, fd, &ours) < 0) {
		err = report(fresh, diag);
		npf_reader_close(fresh);
		return err;
	}
	*reader = fresh;
	return 0;
}

/* A prefetch does nothing on a page that is yet to be mapped, and a fault maps 64 KiB or more. */
static void map_ahead(const struct npf_input *in)
{
	for (size_t at = 64 << 10; at <= 2 * NPF_READAHEAD && at < npf_input_left(in);
	     at += 64 << 10) {
		const uint8_t *place = in->pos + at;

		(void)*(const volatile uint8_t *)(place - (uintptr_t)place % (64 << 10));
	}
}

static void prefetch(struct npf_reader *reader)
{
	const struct npf_input *in = &reader->input;
	uint32_t count = reader->batch.count;
	const uint8_t *to;
	size_t average;

	if (in->mapping && reader->thorough) {
		reader->sparse = true;
		map_ahead(in);
		return;
	}
	if (!in->mapping || count < NPF_BATCH_MAX || npf_input_offset(in) < reader->fetched_to)
		return;
	average = (size_t)(in->pos - reader->batch.data[0]) / NPF_BATCH_MAX;
	reader->sparse = average > LONG_RECORD;
	if (!reader->sparse || average > HUGE_RECORD)
		return;
	to = npf_prefetch_long(npf_reader_boundary(reader, count - 1), in->end, reader->chain);
	reader->fetched_to = in->end_offset - (size_t)(in->end - to);
}

/* The number of packets, which the window may make 0 after some progress, or a negative errno. */
static int walk(struct npf_reader *reader)
{
	struct npf_input *in = &reader->input;
	const uint8_t *from = in->pos;

	reader->parser->walk(reader);
	prefetch(reader);
	if (reader->window.set)
		npf_window_trim(reader);
	if (npf_map_intact(in) && !(reader->blank && in->mapping && npf_input_shrank(in)))
		return (int)reader->batch.count;

	/* Nobody has seen this batch. Block reads deliver what is left of it, then the error. */
	in->pos = from;
	reader->window.skipped = false;
	reader->batch.count = 0;
	return npf_input_shrank(in) ? npf_map_stop(in) : npf_map_fail(in);
}

int npf_reader_next(struct npf_reader *reader, const struct npf_batch **batch,
		    struct npf_diag *diag)
{
	struct npf_input *in = &reader->input;
	uint32_t passed = 0;

	*batch = &reader->batch;
	reader->packets_before += reader->batch.count;
	reader->batch.count = 0;
	if (npf_reader_is_live(reader))
		return reader->parser->next(reader, diag);
	if (reader->parcels.next)
		return npf_parcel_next(reader, diag);
	/* Then the caller saw zeros in the last batch, and must not trust what it made of them. */
	if (npf_map_faulted(in))
		npf_map_fail(in);

	while (!in->err) {
		uint64_t offset = npf_input_offset(in);
		int ret;

		if (reader->window.skipped)
			return 0;
		ret = walk(reader);
		if (ret > 0)
			return ret;
		if (ret < 0)
			continue;
		if (npf_input_offset(in) != offset) {
			if (++passed == PASSED_MAX && !reader->patient)
				return -EINTR;
			continue;
		}
		ret = reader->parser->advance(reader);
		if (!ret || ret == -EINTR)
			return ret;
	}
	return report(reader, diag);
}

int npf_reader_packet(const struct npf_reader *reader, uint32_t index, struct npf_packet *packet)
{
	struct npf_record record;
	struct npf_packet ours;
	struct npf_time time;

	if (index >= reader->batch.count || reader->parcels.absent >> index & 1)
		return -ENOENT;
	npf_reader_record(reader, index, &record);
	if (!npf_map_intact(&reader->input))
		return -EIO;
	time = npf_interface_time(&reader->section.interfaces[record.interface], record.ticks);
	ours = (struct npf_packet){
		.data = record.data,
		.caplen = reader->batch.caplen[index],
		.len = record.len,
		.number = reader->packets_before + index + 1,
		.seconds = time.seconds,
		.nanoseconds = time.nanoseconds,
		.interface = record.interface,
		.linktype = reader->batch.linktype,
	};
	return npf_abi_write(packet, &ours, sizeof(ours));
}

uint64_t npf_reader_offset(const struct npf_reader *reader, const uint8_t *data)
{
	const struct npf_input *in = &reader->input;

	if (reader->parcels.next)
		return npf_parcel_offset(reader, data);
	return in->end_offset - (size_t)(in->end - data) - reader->header_size;
}

int npf_reader_fail_lost(const struct npf_reader *reader, struct npf_diag *diag)
{
	uint64_t offset = npf_reader_offset(reader, reader->batch.data[0]);

	return npf_fail(diag, -EIO, offset,
			"the input shrank or failed while it was read at byte %" PRIu64, offset);
}

struct npf_reader_info npf_reader_describe(const struct npf_reader *reader)
{
	const struct npf_input *file = npf_decoder_source(&reader->input);
	struct npf_reader_info ours = {
		.format = reader->parser->format,
		.interfaces = reader->section.count,
		.file_offset = npf_input_offset(file),
		.file_size = file->size,
		.compressed = file != &reader->input,
		.skipped = reader->window.skipped,
	};

	if (file->regular && file->end_offset > file->size)
		ours.file_size = file->end_offset;
	return reader->parcels.next ? reader->parcels.info : ours;
}

int npf_reader_get(const struct npf_reader *reader, struct npf_reader_info *info)
{
	struct npf_reader_info ours = npf_reader_describe(reader);

	return npf_abi_write(info, &ours, sizeof(ours));
}

int npf_reader_linktype(const struct npf_reader *reader, uint32_t interface)
{
	if (interface >= reader->section.count)
		return -ENOENT;
	return (int)reader->section.interfaces[interface].linktype;
}

void npf_reader_close(struct npf_reader *reader)
{
	if (!reader || (reader->parser && npf_reader_is_live(reader)))
		return;
	npf_map_close(&reader->input);
	npf_decoder_close(&reader->input);
	npf_input_close(&reader->input);
	npf_section_free(&reader->section);
	free(reader);
}
