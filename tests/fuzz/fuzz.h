/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the fuzz targets share. Each fuzz_NAME.c defines fuzz_one() and fuzz_seeds(). */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include "tests/support/test.h"

struct input {
	const uint8_t *data;
	size_t size;
};

/* A broken promise fails one of cmocka's assertions, which aborts. */
void fuzz_one(struct input input);
/* Call seed() for each input that fuzzing starts from. */
void fuzz_seeds(struct rng *rng);

/* libFuzzer's entry points, which replay.c calls too. */
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* These bytes of choices, and then the data. */
#define seed_after(data, size, ...)                                                            \
	seed_parts((const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ }), \
		   data, size)
#define seed(data, size) seed_parts(NULL, 0, data, size)
void seed_parts(const uint8_t *head, size_t head_size, const void *data, size_t size);
/* Where seeds go. */
extern void (*seed_sink)(const uint8_t *data, size_t size);

/* Call `fn` with each piece of code in a page of the manual: spans, and blocks whole and by line.
 */
void each_example(const char *page, void (*fn)(const char *text, size_t size));
/* Seed a text in each encoding in which it may be saved. */
void seed_saved(const char *text);

/* The next bytes as a big-endian number. Past the end they are 0. */
uint32_t take(struct input *input, uint32_t bytes);
/* The next bytes, or all that are left. */
struct input take_part(struct input *input, size_t size);
#define TAKE_FROM(input, array) ((array)[take(input, 1) % ARRAY_SIZE(array)])

/* A descriptor at the start of these bytes. The next call reuses it. */
int file_with(struct input input);
/* The caller frees its data. */
struct input read_file(const char *path);

/* An error, with a message. */
void expect_refused(int ret, const struct npf_diag *diag);

#endif
