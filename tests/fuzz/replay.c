// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Runs a target on its seeds and on the named files, with no libFuzzer; or writes the seeds out. */
#include "tests/fuzz/fuzz.h"

static const char *folder;
static uint32_t count;

static void run(const uint8_t *data, size_t size)
{
	fuzz_one((struct input){ data, size });
}

static void run_seed(const uint8_t *data, size_t size)
{
	run(data, size);
	count++;
}

static void save_seed(const uint8_t *data, size_t size)
{
	char path[4096];
	FILE *file;

	snprintf(path, sizeof(path), "%s/%u", folder, count++);
	file = fopen(path, "w");
	assert_non_null(file);
	assert_int_equal(fwrite(data, 1, size, file), size);
	assert_int_equal(fclose(file), 0);
}

int main(int argc, char **argv)
{
	struct rng rng = rng_start();

	LLVMFuzzerInitialize(&argc, &argv);
	folder = argc == 3 && !strcmp(argv[1], "--seeds") ? argv[2] : NULL;
	seed_sink = folder ? save_seed : run_seed;
	fuzz_seeds(&rng);
	assert_true(count);
	if (folder)
		return 0;

	seed_sink = run;
	for (int i = 1; i < argc; i++) {
		struct input finding = read_file(argv[i]);

		fprintf(stderr, "%s\n", argv[i]);
		seed(finding.data, finding.size);
		free((void *)finding.data);
	}
	/* The seeds are one test, and each finding is another. */
	printf("%d passed, 0 failed\n", argc);
	return 0;
}
