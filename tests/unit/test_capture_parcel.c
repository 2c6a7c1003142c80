// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Batches that are packed by one reader and unpacked by another. */
#include "tests/unit/capture_copy.h"

#include <npf/private/parcel.h>

struct relay {
	struct sample dice;
	struct npf_reader *source;
	uint64_t mask;
	void *parcel;
};

/* Of every density, and with bits beyond the batch. */
static uint64_t random_mask(struct sample *dice)
{
	uint32_t eighths = random_below(dice, 9);
	uint64_t mask = 0;

	for (int i = 0; i < NPF_BATCH_MAX; i++)
		mask = mask << 1 | (random_below(dice, 8) < eighths);
	return mask;
}

static int next_parcel(void *context, const void **parcel, struct npf_diag *diag)
{
	struct relay *relay = context;
	const struct npf_batch *batch;
	int size = npf_reader_next(relay->source, &batch, diag);

	free(relay->parcel);
	relay->parcel = NULL;
	if (size <= 0)
		return size;
	relay->mask = random_mask(&relay->dice);
	size = npf_reader_pack(relay->source, relay->mask, NULL, 0, diag);
	assert_true(size > 0 && size % 8 == 0);
	*parcel = relay->parcel = malloc((size_t)size);
	assert_int_equal(npf_reader_pack(relay->source, relay->mask, relay->parcel, size, diag),
			 size);
	return 1;
}

static void check_batch(const struct npf_reader *reader, const struct npf_batch *batch,
			uint64_t mask, const struct sample *s, size_t before)
{
	struct npf_packet packet = { .size = sizeof(packet) };

	for (uint32_t i = 0; i < batch->count; i++) {
		if (mask >> i & 1) {
			check_packet(reader, batch, i, s, before + i);
			continue;
		}
		assert_int_equal(batch->caplen[i], 0);
		assert_int_equal(batch->len[i], s->packets[before + i].len);
		assert_int_equal(npf_reader_packet(reader, i, &packet), -ENOENT);
	}
}

static void assert_same_files(struct copy *left, struct copy *right)
{
	struct sample a = copy_finish(left), b = copy_finish(right);

	assert_int_equal(a.size, b.size);
	assert_memory_equal(a.bytes, b.bytes, a.size);
	sample_free(&a);
	sample_free(&b);
}

/* Frees the sample. */
static void assert_relays(struct sample s)
{
	int fd = file_of(s.bytes, s.size), count;
	struct relay relay = { .source = open_reader(fd, NPF_READ_MAP) };
	struct copy direct = { 0 }, relayed = { 0 };
	const struct npf_batch *batch;
	struct npf_reader *reader;
	size_t done = 0;

	assert_int_equal(npf_reader_unpack(next_parcel, &relay, &reader), 0);
	for (; (count = npf_reader_next(reader, &batch, NULL)) > 0; done += (size_t)count) {
		check_batch(reader, batch, relay.mask, &s, done);
		if (!done) {
			copy_open(&direct, relay.source);
			copy_open(&relayed, reader);
		}
		assert_int_equal(npf_writer_copy(direct.writer, relay.source, relay.mask, 0, NULL),
				 0);
		assert_int_equal(npf_writer_copy(relayed.writer, reader, UINT64_MAX, 0, NULL), 0);
	}
	assert_int_equal(count, 0);
	assert_int_equal(done, s.count);
	assert_same_files(&direct, &relayed);
	npf_reader_close(reader);
	npf_reader_close(relay.source);
	close(fd);
	sample_free(&s);
}

static void reads_and_writes_as_the_file_does(void **state)
{
	(void)state;
	for (unsigned int kind = 0; kind < KINDS; kind++)
		assert_relays(plain_sample(kind, 3000, 200));
	assert_relays(mixed_sample(500));
}

static void refuses_what_is_no_batch_or_is_lost(void **state)
{
	struct sample s = plain_sample(0, 3000, 1514);
	int fd = file_of(s.bytes, s.size);
	struct npf_reader *reader = open_reader(fd, NPF_READ_MAP);
	void *parcel = malloc(MIB);
	const struct npf_batch *batch;
	struct npf_diag diag = DIAG;

	(void)state;
	assert_int_equal(npf_reader_pack(reader, 1, parcel, MIB, NULL), -EINVAL);
	assert_true(npf_reader_next(reader, &batch, NULL) > 0);
	assert_int_equal(ftruncate(fd, 0), 0);
	assert_int_equal(npf_reader_pack(reader, UINT64_MAX, parcel, MIB, &diag), -EIO);
	assert_says(&diag, "shrank");
	npf_reader_close(reader);
	close(fd);
	free(parcel);
	sample_free(&s);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reads_and_writes_as_the_file_does),
		cmocka_unit_test(refuses_what_is_no_batch_or_is_lost),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
