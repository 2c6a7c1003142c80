// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "tests/fuzz/captures.h"

#include "tests/support/recorder.h"

#include <npf/private/hold.h>

#include <unistd.h>

enum {
	TO_PCAP = 1 << 0,
	NANO = 1 << 1,
};

struct reading {
	struct notes packets;	 /* all that is known of them */
	struct notes lasting;	 /* what no writer changes */
	uint32_t longest, limit; /* of a packet: as seen, and as compared unless that is 0 */
	int end;
};

static void note_packet(struct reading *reading, const struct npf_reader *reader, uint32_t index)
{
	struct npf_packet p = { .size = sizeof(p) };

	assert_int_equal(npf_reader_packet(reader, index, &p), 0);
	assert_in_range(p.nanoseconds, 0, 999999999);
	assert_int_equal(npf_reader_linktype(reader, p.interface), p.linktype);
	if (reading->limit && p.caplen > reading->limit)
		p.caplen = reading->limit;
	if (p.caplen > reading->longest)
		reading->longest = p.caplen;
	notes_add(&reading->packets, (uint64_t[]){ p.number, p.interface, p.linktype }, 24);
	notes_add(&reading->packets, p.data, p.caplen);
	notes_add(&reading->lasting,
		  (uint64_t[]){ p.seconds, p.nanoseconds, p.caplen, p.len, p.linktype & 0xffff },
		  40);
	/* An address family at the start may change its byte order. */
	if (p.caplen > 12)
		notes_add(&reading->lasting, p.data + 12, p.caplen - 12);
}

/* Returns whether the writer, if there are options for one, has put every packet into `fd`. */
static bool read_all(int fd, uint64_t flags, struct reading *reading,
		     const struct npf_writer_opts *opts)
{
	struct npf_diag diag = { .size = sizeof(diag) }, refusal = diag;
	const struct npf_reader_opts how = { sizeof(how), flags };
	struct npf_writer *writer = NULL;
	const struct npf_batch *batch;
	struct npf_reader *reader;
	int err;

	reading->end = npf_reader_open(fd, &how, &reader, &diag);
	if (reading->end) {
		expect_refused(reading->end, &diag);
		return false;
	}
	err = opts ? npf_writer_open(-1, reader, opts, &writer, &refusal) : 0;
	while ((reading->end = npf_reader_next(reader, &batch, &diag)) > 0) {
		assert_int_equal(reading->end, batch->count);
		for (uint32_t i = 0; i < batch->count; i++)
			note_packet(reading, reader, i);
		if (writer && !err)
			err = npf_writer_copy(writer, reader, UINT64_MAX >> (64 - reading->end), 0,
					      &refusal);
	}
	if (reading->end)
		expect_refused(reading->end, &diag);
	assert_int_equal(npf_reader_next(reader, &batch, NULL), reading->end);
	if (writer && !err)
		err = npf_writer_drain(writer, file_with((struct input){ (uint8_t *)"" }),
				       &refusal);
	if (err)
		expect_refused(err, &refusal);
	if (writer)
		npf_writer_close(writer, NULL);
	npf_reader_close(reader);
	return writer && !err;
}

static void expect_equal(const struct notes *a, const struct notes *b)
{
	assert_int_equal(a->length, b->length);
	assert_memory_equal(a->text, b->text, a->length);
}

void check_capture(struct input input)
{
	const uint32_t choices = take(&input, 1);
	const struct npf_writer_opts opts = {
		sizeof(opts),
		NPF_WRITE_HOLD | (choices & NANO ? NPF_WRITE_NANO : 0),
		choices & TO_PCAP ? NPF_FORMAT_PCAP : NPF_FORMAT_PCAPNG,
	};
	struct reading readings[3] = { 0 }, *mapped = readings, *plain = readings + 1;
	struct reading *again = readings + 2;
	const int fd = file_with(input);

	read_all(fd, NPF_READ_MAP, mapped, NULL);
	if (read_all(file_with(input), 0, plain, &opts)) {
		assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
		/* A pcap record is read up to its file's snap length, but written whole. */
		again->limit = plain->longest;
		read_all(fd, 0, again, NULL);
		assert_int_equal(again->end, 0);
		expect_equal(&again->lasting, &plain->lasting);
	}
	assert_int_equal(mapped->end, plain->end);
	expect_equal(&mapped->packets, &plain->packets);
	expect_equal(&mapped->lasting, &plain->lasting);
	for (size_t i = 0; i < ARRAY_SIZE(readings); i++) {
		free(readings[i].packets.text);
		free(readings[i].lasting.text);
	}
}

void seed_capture(const uint8_t *bytes, size_t size)
{
	for (uint32_t choices = 0; choices <= (TO_PCAP | NANO); choices++)
		seed_after(bytes, size, choices);
}
