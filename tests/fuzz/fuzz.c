// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "tests/fuzz/fuzz.h"

#include "tests/unit/text_file.h"

#include <nss.h>

void (*seed_sink)(const uint8_t *data, size_t size);

/* NOLINTNEXTLINE(readability-non-const-parameter): libFuzzer's signature */
int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	static const char *const tables[] = { "hosts", "networks", "ethers", "services",
					      "protocols" };

	(void)argc;
	(void)argv;
	setenv("CMOCKA_TEST_ABORT", "1", 1);
	/* No name in an input may reach a server, through NPF or through libpcap. */
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		assert_int_equal(__nss_configure_lookup(tables[i], "files"), 0);
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_one((struct input){ data, size });
	return 0;
}

void seed_parts(const uint8_t *head, size_t head_size, const void *data, size_t size)
{
	uint8_t *all = malloc(head_size + size);

	assert_non_null(all);
	if (head_size)
		memcpy(all, head, head_size);
	if (size)
		memcpy(all + head_size, data, size);
	seed_sink(all, head_size + size);
	free(all);
}

void each_example(const char *page, void (*fn)(const char *text, size_t size))
{
	const struct input file = read_file(page);
	const char *at = (const char *)file.data, *end;

	while ((at = strchr(at, '`'))) {
		const char *mark = strncmp(at, "```", 3) ? "`" : "```";

		at = mark[1] ? strchrnul(at, '\n') : at + 1;
		end = strstr(at, mark);
		assert_non_null(end);
		fn(at, end - at);
		for (; mark[1] && at + 1 < end; at = strchrnul(at + 1, '\n'))
			fn(at + 1, strcspn(at + 1, "\n"));
		at = end + strlen(mark);
	}
	free((void *)file.data);
}

void seed_saved(const char *text)
{
	for (const struct saving *how = savings; how->encoding; how++) {
		int fd = saved(text, how);
		uint8_t bytes[4096];
		ssize_t size = read(fd, bytes, sizeof(bytes));

		assert_in_range(size, 1, sizeof(bytes) - 1);
		seed(bytes, size);
		close(fd);
	}
}

struct input take_part(struct input *input, size_t size)
{
	struct input part = { input->data, size < input->size ? size : input->size };

	input->data += part.size;
	input->size -= part.size;
	return part;
}

uint32_t take(struct input *input, uint32_t bytes)
{
	struct input part = take_part(input, bytes);
	uint32_t number = 0;

	for (uint32_t i = 0; i < bytes; i++)
		number = number << 8 | (i < part.size ? part.data[i] : 0);
	return number;
}

int file_with(struct input input)
{
	static int fd = -1;

	if (fd < 0)
		fd = memfd_create("input", 0);
	assert_int_equal(pwrite(fd, input.data, input.size, 0), input.size);
	assert_int_equal(ftruncate(fd, input.size), 0);
	assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
	return fd;
}

struct input read_file(const char *path)
{
	FILE *file = fopen(path, "r");
	uint8_t *data;
	size_t size;

	if (!file)
		fail_msg("%s: %s", path, strerror(errno));
	assert_int_equal(fseek(file, 0, SEEK_END), 0);
	size = ftell(file);
	rewind(file);
	data = calloc(size + 1, 1);
	assert_int_equal(fread(data, 1, size, file), size);
	fclose(file);
	return (struct input){ data, size };
}

void expect_refused(int ret, const struct npf_diag *diag)
{
	assert_true(ret < 0);
	assert_in_range(strnlen(diag->message, sizeof(diag->message)), 1,
			sizeof(diag->message) - 1);
	assert_int_equal(!diag->line, !diag->column);
}
