// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* npfc --source=kmod from end to end, and the module's loading and unloading. */
#include "tests/kernel/support/session.h"
#include "tests/unit/live_check.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define LOADS 4

static int wire;

static int unload(void)
{
	return syscall(SYS_delete_module, "npf", O_NONBLOCK) ? -errno : 0;
}

static void load(void)
{
	char path[4096];
	int fd;

	snprintf(path, sizeof(path), "%s/npf.ko", getenv("MODULES"));
	fd = open(path, O_RDONLY);
	assert_int_equal(syscall(SYS_finit_module, fd, "", 0), 0);
	close(fd);
}

static FILE *run_npfc(const char *words)
{
	char command[256];
	FILE *output;

	snprintf(command, sizeof(command), "exec \"$NPFC\" --source=kmod -i vb %s 2>&1", words);
	output = popen(command, "r"); /* NOLINT(cert-env33-c) */
	assert_non_null(output);
	return output;
}

static void expect_line(FILE *output, const char *part)
{
	char line[512];

	while (fgets(line, sizeof(line), output)) {
		print_message("%s", line);
		if (strstr(line, part))
			return;
	}
	fail_msg("npfc did not say '%s'", part);
}

static void npfc_writes_the_matches(void **state)
{
	FILE *output = run_npfc("-B 1024 -c 3 -w /run/kmod.pcap udp dst port 7");
	const struct npf_batch *batch;
	struct npf_reader *reader;
	uint8_t frame[VETH_UDP_SIZE];
	int fd;

	(void)state;
	expect_line(output, "listening on vb");
	assert_int_equal(unload(), -EWOULDBLOCK);
	for (uint32_t i = 0; i < 6; i++)
		send_udp(wire, 1, 8 - i % 2, i);
	expect_line(output, "3 packets captured");
	while (fgetc(output) != EOF)
		;
	assert_int_equal(pclose(output), 0);
	fd = open("/run/kmod.pcap", O_RDONLY);
	assert_ok(npf_reader_open(fd, NULL, &reader, &diag));
	assert_int_equal(npf_reader_next(reader, &batch, &diag), 3);
	for (uint32_t i = 0; i < 3; i++) {
		veth_udp(frame, sizeof(frame), 1, 0xffff, 7, 2 * i + 1);
		assert_int_equal(batch->caplen[i], sizeof(frame));
		assert_memory_equal(batch->data[i], frame, sizeof(frame));
	}
	npf_reader_close(reader);
	close(fd);
}

static void npfc_says_that_the_module_is_not_loaded(void **state)
{
	FILE *output;

	(void)state;
	assert_int_equal(unload(), 0);
	output = run_npfc("");
	expect_line(output, "modprobe npf");
	assert_int_equal(WEXITSTATUS(pclose(output)), 1);
	load();
}

/* The filter is still waiting to be freed, and the timer has yet to fire. Unloading warns of leaks.
 */
static void unloading_right_after_use(void **state)
{
	struct npf_filter *filter = compile("udp");

	(void)state;
	for (int i = 0; i < LOADS; i++) {
		struct npf_live *live = start_live((struct npf_live_opts){ .source = "kmod",
									   .pool_size = 1 << 20,
									   .flush_ms = 500 },
						   filter);

		send_udp(wire, 1, 7, 0);
		AWAIT(stats_of(live, 0).packets == 1);
		npf_live_close(live);
		assert_int_equal(unload(), 0);
		send_udp(wire, 1, 7, 0);
		load();
	}
	npf_filter_free(filter);
}

static int set_up(void **state)
{
	(void)state;
	wire = guest_wire();
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(npfc_writes_the_matches),
		cmocka_unit_test(npfc_says_that_the_module_is_not_loaded),
		cmocka_unit_test(unloading_right_after_use),
	};

	return cmocka_run_group_tests(tests, set_up, NULL);
}
