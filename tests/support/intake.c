// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "tests/support/intake.h"

#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#define ADDRESSES_SIZE 12
#define TAG_SIZE 4

size_t intake_frame(uint8_t frame[INTAKE_FRAME_MAX], uint32_t serial)
{
	static const uint8_t tags[] = { 0x88, 0xa8, 0x20, 9, 0x81, 0, 0, 7 };
	size_t tagging = serial % 10 == 0 ? 2 * TAG_SIZE : serial % 5 == 0 ? TAG_SIZE : 0;
	size_t size = serial % 100 == 1 ? 1514 : VETH_UDP_SIZE + serial * 37 % 400;

	veth_udp(frame + tagging, size, serial % 64, 100, serial % 2 ? 80 : 53, serial);
	memmove(frame, frame + tagging, ADDRESSES_SIZE);
	memcpy(frame + ADDRESSES_SIZE, tags + sizeof(tags) - tagging, tagging);
	size += tagging;
	for (size_t i = VETH_UDP_SERIAL + tagging + sizeof(serial); i < size; i++)
		frame[i] = serial + i;
	memcpy(frame + size - sizeof(serial), &serial, sizeof(serial));
	return size;
}

void intake_send(const char *interface, uint32_t first, uint32_t count)
{
	uint8_t frame[INTAKE_FRAME_MAX];
	int fd = veth_socket(interface);

	for (uint32_t i = 0; i < count; i++)
		veth_send(fd, frame, intake_frame(frame, first + i));
	close(fd);
}

uint32_t intake_serial(const struct npf_batch *batch, uint32_t index)
{
	uint32_t size = batch->caplen[index], serial;
	uint8_t frame[INTAKE_FRAME_MAX];

	assert_int_equal(size, batch->len[index]);
	memcpy(&serial, batch->data[index] + size - sizeof(serial), sizeof(serial));
	assert_int_equal(size, intake_frame(frame, serial));
	assert_memory_equal(batch->data[index], frame, size);
	return serial;
}

static void note(void *context, const char *message)
{
	struct intake *intake = context;
	size_t used = strlen(intake->warnings);

	snprintf(intake->warnings + used, sizeof(intake->warnings) - used, "%s\n", message);
}

int intake_try(struct intake *intake, const char *interfaces, struct npf_live_opts opts)
{
	char words[128], *rest = words;
	const char *names[8];

	*intake = (struct intake){ .diag.size = sizeof(intake->diag) };
	snprintf(words, sizeof(words), "%s", interfaces);
	while (rest)
		names[opts.interface_count++] = strsep(&rest, " ");
	opts.size = sizeof(opts);
	opts.interfaces = names;
	opts.flags |= NPF_LIVE_NONBLOCK;
	opts.warn = note;
	opts.warn_context = intake;
	return npf_live_open(&opts, &intake->live, &intake->diag);
}

void intake_start(struct intake *intake, const char *interfaces, struct npf_live_opts opts,
		  const char *filter)
{
	if (intake_try(intake, interfaces, opts) ||
	    (filter && (npf_compile(filter, NULL, &intake->filter, &intake->diag) ||
			npf_live_set_filter(intake->live, intake->filter, &intake->diag))) ||
	    npf_live_start(intake->live, &intake->diag))
		fail_msg("%s", intake->diag.message);
}

void intake_expect_refusal(const char *interfaces, struct npf_live_opts opts, int err,
			   const char *words)
{
	struct intake intake;
	int result = intake_try(&intake, interfaces, opts);

	if (result != err || !strstr(intake.diag.message, words))
		fail_msg("%d, \"%s\", in place of %d, \"%s\"", result, intake.diag.message, err,
			 words);
}

int intake_next(struct intake *intake, uint32_t queue, const struct npf_batch **batch)
{
	struct pollfd readable = { npf_live_fd(intake->live, queue), POLLIN };
	int count;

	do {
		assert_int_equal(poll(&readable, 1, PATIENCE_MS), 1);
		count = npf_reader_next(npf_live_reader(intake->live, queue), batch, &intake->diag);
	} while (count == -EAGAIN);
	return count;
}

/* In turns, since a queue ends only after its buddies, whose chunks it may be holding. */
uint32_t intake_finish(struct intake *intake, uint8_t *seen, uint32_t limit)
{
	struct npf_reader *reader;
	uint32_t total = 0;

	npf_live_stop(intake->live);
	for (int idle = 0, ended = 0; !ended; idle++) {
		assert_true(idle < PATIENCE_MS);
		usleep(idle ? 1000 : 0);
		ended = 1;
		for (uint32_t queue = 0; (reader = npf_live_reader(intake->live, queue)); queue++) {
			const struct npf_batch *batch;
			int count = npf_reader_next(reader, &batch, &intake->diag);

			assert_true(count >= 0 || count == -EAGAIN);
			ended = ended && !count;
			for (int i = 0; i < count; i++, total++, idle = -1) {
				uint32_t serial = intake_serial(batch, i);

				assert_true(serial < limit);
				seen[serial]++;
			}
		}
	}
	return total;
}

struct npf_live_stats intake_stats(struct intake *intake)
{
	struct npf_live_stats stats = { .size = sizeof(stats) };

	assert_int_equal(npf_live_get_stats(intake->live, NPF_ALL_QUEUES, &stats), 0);
	return stats;
}

void intake_await(struct intake *intake, uint64_t count)
{
	AWAIT(intake_stats(intake).packets >= count);
}

void intake_close(struct intake *intake)
{
	npf_live_close(intake->live);
	npf_filter_free(intake->filter);
}
