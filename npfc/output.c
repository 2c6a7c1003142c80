// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "npfc/output.h"

#include "npfc/create.h"
#include "npfc/message.h"
#include "npfc/util.h"

#include <errno.h>
#include <strings.h>
#include <unistd.h>

/* More than either format adds to a packet's bytes, unless the packet has a comment. */
#define RECORD_OVERHEAD 64

static bool ends_with(const char *name, const char *suffix)
{
	size_t length = strlen(name), tail = strlen(suffix);

	return length >= tail && !strcasecmp(name + length - tail, suffix);
}

static uint32_t choose_format(const char *name, const struct npf_reader *reader)
{
	struct npf_reader_info info = { .size = sizeof(info) };

	if (ends_with(name, ".pcapng"))
		return NPF_FORMAT_PCAPNG;
	if (ends_with(name, ".pcap") || ends_with(name, ".cap"))
		return NPF_FORMAT_PCAP;
	if (ends_with(name, ".gz") || ends_with(name, ".zst") || ends_with(name, ".lz4") ||
	    ends_with(name, ".xz"))
		warning("%s will not be compressed; for that, pipe '-w -' to a compressor", name);
	/* Not left to the writer, so that every rotated file has the first input's format. */
	return npf_reader_get(reader, &info) ? NPF_FORMAT_AUTO : info.format;
}

/* A writer that has failed fails again when it is closed, which is no news. */
static int fail_output(struct output *output, const char *message)
{
	if (!output->failed)
		fail("%s: %s", output->name, message);
	output->failed = true;
	return -1;
}

static int close_descriptor(const struct output *output)
{
	/* main() closes standard output. */
	return output->fd == STDOUT_FILENO ? 0 : close(output->fd);
}

static int open_file(struct output *output, const struct npf_reader *reader)
{
	struct npf_diag diag = { .size = sizeof(diag) };
	struct rotation *rotation = &output->rotation;
	int err;

	if (is_dash(output->options->output)) {
		output->name = STDOUT_NAME;
		output->fd = STDOUT_FILENO;
	} else {
		if (rotation_next_name(rotation))
			return -1;
		output->name = rotation->path;
		hooks_reap(&output->hooks, rotation->path);
		output->fd = create_file(rotation->path, rotation_wrapped(rotation));
		if (output->fd < 0)
			return -1;
	}

	if (isatty(output->fd)) {
		fail("%s: is a terminal, and a capture is not text; redirect it or name a file",
		     output->name);
	} else {
		err = npf_writer_open(output->fd, reader, &output->opts, &output->writer, &diag);
		if (!err)
			return 0;
		fail_output(output, diag.message);
	}
	output->writer = NULL;
	close_descriptor(output);
	return -1;
}

int output_open(struct output *output, const struct options *options,
		const struct npf_reader *reader)
{
	*output = (struct output){
		.options = options,
		.opts.size = sizeof(output->opts),
		.opts.flags = options->nano ? NPF_WRITE_NANO : 0,
		.opts.format = choose_format(options->output, reader),
		.opts.snaplen = (uint32_t)options->snaplen,
		.rotation.options = options,
		.hooks.command = options->rotate_command,
	};
	return options->rotate_seconds ? 0 : open_file(output, reader);
}

int output_flush(struct output *output)
{
	struct npf_diag diag = { .size = sizeof(diag) };
	int err = output->writer ? npf_writer_flush(output->writer, &diag) : 0;

	return err ? fail_output(output, diag.message) : 0;
}

static int close_file(struct output *output)
{
	struct npf_diag diag = { .size = sizeof(diag) };
	int err;

	if (!output->writer)
		return 0;
	err = npf_writer_close(output->writer, &diag);
	output->writer = NULL;
	if (err)
		err = fail_output(output, diag.message);
	if (close_descriptor(output))
		err = fail_output(output, strerror(errno));
	if (!err)
		hooks_run(&output->hooks, output->name);
	return err;
}

int output_close(struct output *output)
{
	int err = close_file(output);

	hooks_finish(&output->hooks);
	rotation_free(&output->rotation);
	return err;
}

static int fail_copy(struct output *output, struct input *input, int err,
		     const struct npf_diag *diag)
{
	const char *how = "-w NAME.pcapng writes pcapng";

	/* If the output is sound, it is the input that has shrunk under its mapping. */
	if (err == -EIO && !npf_writer_flush(output->writer, NULL)) {
		input_fail(input, diag);
		return 0;
	}
	if (err != -ERANGE && err != -EPROTOTYPE && err != -EMSGSIZE)
		return fail_output(output, diag->message);
	if (err == -ERANGE && !output->options->nano)
		how = "--nano asks for nanoseconds, and -w NAME.pcapng writes pcapng";
	return fail("cannot copy %s to %s: %s (%s)", input->name, output->name, diag->message, how);
}

/* Take the first packet out of `mask`, with those after it that have the same snap length. */
static uint64_t take_run(const uint32_t *snaplens, uint64_t *mask, uint32_t *snaplen)
{
	uint64_t all = *mask;

	*snaplen = snaplens ? snaplens[__builtin_ctzll(all)] : 0;
	if (!snaplens)
		*mask = 0;
	while (*mask && snaplens[__builtin_ctzll(*mask)] == *snaplen)
		*mask &= *mask - 1;
	return all & ~*mask;
}

static int copy(struct output *output, struct input *input, uint64_t mask)
{
	struct npf_diag diag;
	int err = 0;

	/* An initialiser would zero the whole message for every batch. */
	diag.size = sizeof(diag);
	diag.message[0] = '\0';
	while (mask && !err) {
		uint32_t snaplen;
		uint64_t run = take_run(output->snaplens, &mask, &snaplen);

		err = npf_writer_copy(output->writer, input->reader, run, snaplen, &diag);
	}
	return err ? fail_copy(output, input, err, &diag) : 0;
}

/* The time of the first packet of `mask`, if -G needs it. */
static int64_t first_time(const struct output *output, const struct npf_reader *reader,
			  uint64_t mask)
{
	struct npf_packet packet = { .size = sizeof(packet) };

	if (output->options->rotate_seconds)
		npf_reader_packet(reader, (uint32_t)__builtin_ctzll(mask), &packet);
	return packet.seconds;
}

/* Have the file open that a packet of this time belongs in, or set `finished`. */
static int rotate(struct output *output, const struct npf_reader *reader, int64_t seconds)
{
	struct rotation *rotation = &output->rotation;

	if (rotation_expired(rotation, seconds)) {
		output->finished = !rotation_start_period(rotation, seconds);
		if (output->finished)
			return 0;
	} else if (!rotation_full(rotation, npf_writer_size(output->writer))) {
		return 0;
	}
	return close_file(output) ? -1 : open_file(output, reader);
}

int output_advance(struct output *output, const struct npf_reader *reader, int64_t seconds)
{
	hooks_reap(&output->hooks, NULL);
	return rotation_expired(&output->rotation, seconds) ? rotate(output, reader, seconds) : 0;
}

/* What remains of `mask` without its first packet and those that surely share that one's file. */
static uint64_t after_run(const struct output *output, const struct npf_reader *reader,
			  const struct npf_batch *batch, uint64_t mask)
{
	uint64_t size = npf_writer_size(output->writer);

	do {
		size += batch->caplen[__builtin_ctzll(mask)] + (uint64_t)RECORD_OVERHEAD;
		mask &= mask - 1;
	} while (mask && !rotation_full(&output->rotation, size) &&
		 !rotation_expired(&output->rotation, first_time(output, reader, mask)));
	return mask;
}

int output_write(struct output *output, struct input *input, const struct npf_batch *batch,
		 uint64_t *mask)
{
	bool rotates = output->options->rotate_megabytes || output->options->rotate_seconds;
	const struct npf_reader *reader = input->reader;
	uint64_t left = *mask;

	while (left) {
		uint64_t later = 0;

		if (rotates) {
			if (rotate(output, reader, first_time(output, reader, left)))
				return -1;
			if (output->finished)
				break;
			later = after_run(output, reader, batch, left);
		}
		if (copy(output, input, left & ~later))
			return -1;
		if (input->failed)
			break;
		left = later;
	}
	*mask &= ~left;
	return 0;
}
