// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* What the jit engine does to its process. The tests run in order, and the first load no LLVM. */
#include "libnpf/jit/loader.h"
#include "tests/support/jit.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <unistd.h>

#define ETHERNET NPF_LINK_ETHERNET

static const uint8_t udp[60] = { [12] = 8, [14] = 0x45, [23] = 17 };

/* The bytes in the mappings whose line has this text. */
static uint64_t mapped(const char *text)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	char line[1000], *rest;
	uint64_t bytes = 0;

	assert_non_null(maps);
	while (fgets(line, sizeof(line), maps)) {
		uint64_t start = strtoull(line, &rest, 16);

		if (strstr(line, text))
			bytes += strtoull(rest + 1, NULL, 16) - start;
	}
	fclose(maps);
	return bytes;
}

static uint64_t code_bytes(void)
{
	return mapped("r-xp 00000000 00:00 0");
}

static struct npf_filter *about_to_compile(const char *text)
{
	struct npf_filter *filter;

	assert_int_equal(npf_compile(text, NULL, &filter, NULL), 0);
	npf_target_for(filter, ETHERNET)->jit.work = NPF_JIT_AUTO_QUANTA;
	return filter;
}

static void expect_success(pid_t child)
{
	int status;

	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
}

static void run_again(const char *path, char *word)
{
	pid_t child;

	assert_int_equal(
		posix_spawn(&child, path, NULL, NULL, (char *[]){ "test", word, NULL }, environ),
		0);
	expect_success(child);
}

/* The delays span the loading of LLVM and its first compilation. */
static void exit_while_compiling(void **state)
{
	char word[20];

	(void)state;
	for (int delay = 0; delay < 60000; delay += 6000) {
		snprintf(word, sizeof(word), "%d", delay);
		run_again("/proc/self/exe", word);
	}
}

/* A copy of this program in memory has no folder, and so no plug-in beside it. */
static void auto_carries_on_without_the_plugin(void **state)
{
	int self = open("/proc/self/exe", O_RDONLY), copy = memfd_create("test", 0);
	char path[40];

	(void)state;
	if (!access("/usr/lib/" NPF_PLUGIN_FILE, F_OK) ||
	    !access("/usr/local/lib/" NPF_PLUGIN_FILE, F_OK))
		skip();
	while (sendfile(copy, self, NULL, 1 << 30) > 0)
		;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", copy);
	run_again(path, "alone");
	close(copy);
	close(self);
}

/* The children of those two. */
static int run_child(const char *word)
{
	struct npf_filter *filter = about_to_compile("udp");

	setenv("CMOCKA_TEST_ABORT", "1", 1);
	await_compiling(filter);
	if (!strcmp(word, "alone")) {
		while (!npf_acquire(&npf_target_for(filter, ETHERNET)->jit.met))
			usleep(100);
		assert_string_not_equal(npf_filter_engine(filter), "jit");
		assert_int_equal(npf_match(filter, ETHERNET, udp, sizeof(udp), sizeof(udp)), 1);
	}
	usleep(strtoul(word, NULL, 10));
	npf_filter_free(filter);
	return 0;
}

static void auto_loads_llvm_only_for_long_work(void **state)
{
	struct npf_filter *filter;

	(void)state;
	assert_int_equal(npf_compile("", NULL, &filter, NULL), 0);
	for (uint32_t i = 0; i < 1000000; i++)
		assert_int_equal(npf_match(filter, ETHERNET, udp, sizeof(udp), sizeof(udp)), 1);
	assert_false(npf_target_for(filter, ETHERNET)->jit.tried);
	assert_int_equal(mapped("LLVM"), 0);
	await_native(filter);
	assert_string_equal(npf_filter_engine(filter), "jit");
	assert_int_not_equal(mapped("LLVM"), 0);
	npf_filter_free(filter);
}

/* With the way into LLVM held, any of these calls that wanted it would hang. */
static void only_compiling_waits_for_llvm(void **state)
{
	struct npf_filter *filter = filter_on("jit", ETHERNET, NPF_FILTER_COUNTERS);
	npf_rule_t rule;

	(void)state;
	assert_int_equal(npf_rule_add(filter, "tcp", NULL, &rule, NULL), 0);
	await_native(filter);
	assert_true(npf_llvm_enter());
	for (uint32_t i = 0; i < 300; i++) {
		assert_int_equal(npf_rule_replace(filter, rule, i % 2 ? "udp" : "tcp", NULL, NULL),
				 0);
		for (uint32_t n = 0; n < 100; n++)
			assert_int_equal(npf_match(filter, ETHERNET, udp, 60, 60), i % 2);
	}
	npf_filter_free(filter);
	npf_llvm_leave();
}

static void replaced_code_is_freed(void **state)
{
	struct npf_filter *filter = filter_on("jit", ETHERNET, 0);
	uint64_t before, each, rounds = 0;
	npf_rule_t rule;

	(void)state;
	assert_int_equal(npf_rule_add(filter, "", NULL, &rule, NULL), 0);
	await_native(filter);
	before = code_bytes();
	assert_int_equal(npf_rule_replace(filter, rule, "", NULL, NULL), 0);
	await_native(filter);
	each = code_bytes() - before;
	assert_true(each > 0);
	/* Some direct code lasts, and the clock frees the rest when it is ready to. */
	while (++rounds < 50 || code_bytes() > before + 25 * each) {
		assert_true(rounds < 1000);
		assert_int_equal(npf_rule_replace(filter, rule, "", NULL, NULL), 0);
		await_native(filter);
	}
	npf_filter_free(filter);
	assert_true(npf_llvm_enter());
	npf_native_sweep();
	npf_llvm_leave();
	assert_int_equal(code_bytes(), before - each);
}

/* ASan's own locks do not survive a fork() beside other threads. */
#ifndef __SANITIZE_ADDRESS__
static void fork_while_compiling(void **state)
{
	struct npf_filter *filter = about_to_compile("tcp");
	pid_t child;

	(void)state;
	await_compiling(filter);
	child = fork();
	if (!child) {
		setenv("CMOCKA_TEST_ABORT", "1", 1);
		assert_int_equal(npf_rule_add(filter, "udp", NULL, NULL, NULL), 0);
		npf_target_for(filter, ETHERNET)->jit.work = NPF_JIT_AUTO_QUANTA;
		await_native(filter);
		_exit(npf_match(filter, ETHERNET, udp, 60, 60) != 1);
	}
	expect_success(child);
	await_native(filter);
	assert_int_equal(npf_match(filter, ETHERNET, udp, 60, 60), 0);
	npf_filter_free(filter);
}
#endif

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(exit_while_compiling),
		cmocka_unit_test(auto_carries_on_without_the_plugin),
		cmocka_unit_test(auto_loads_llvm_only_for_long_work),
		cmocka_unit_test(only_compiling_waits_for_llvm),
		cmocka_unit_test(replaced_code_is_freed),
#ifndef __SANITIZE_ADDRESS__
		cmocka_unit_test(fork_while_compiling),
#endif
	};

	alarm(600);
	return argc > 1 ? run_child(argv[1]) : cmocka_run_group_tests(tests, NULL, NULL);
}
