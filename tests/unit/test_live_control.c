// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* How a live capture starts, waits, ends and fails. */
#include "tests/unit/live_check.h"

#include <dirent.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>

#define NOBODY 65534

static void expect_refusal(struct npf_live_opts opts, int err, const char *words)
{
	struct npf_live *live;

	opts = usual(opts);
	assert_int_equal(npf_live_open(&opts, &live, &diag), err);
	assert_null(live);
	if (!strstr(diag.message, words))
		fail_msg("'%s' lacks '%s'", diag.message, words);
}

#define REFUSED(err, words, ...) expect_refusal((struct npf_live_opts){ __VA_ARGS__ }, err, words)

static int count_descriptors(void)
{
	DIR *folder = opendir("/proc/self/fd");
	int count = 0;

	while (readdir(folder))
		count++;
	closedir(folder);
	return count;
}

static void test_refuses_wrong_options(void **state)
{
	int before;

	(void)state;
	close(lay_wire());
	veth_ip("link add name vc type veth peer name vd");
	before = count_descriptors();
	REFUSED(-ENODEV, "vz: ", NAMES("vb", "vz"));
	REFUSED(-ENODEV, "vb:1: ", NAMES("vb:1"), .source = "packet");
	REFUSED(-ENODEV, "no such", NAMES("a-name-that-is-far-too-long"), .source = "packet");
	REFUSED(-ENETDOWN, "vc: the interface is down", NAMES("vc"));
	REFUSED(-EINVAL, "twice", NAMES("vb", "vb"));
	REFUSED(-EINVAL, "'any'", NAMES("vb", "any"));
	REFUSED(-EINVAL, "no name", NAMES(""));
	REFUSED(-EINVAL, "from 1 to", .interfaces = (const char *[]){ "vb" });
	REFUSED(-EINVAL, "flags", .flags = 1u << 30);
	REFUSED(-EINVAL, "directions", .flags = NPF_LIVE_NO_INCOMING | NPF_LIVE_NO_OUTGOING);
	REFUSED(-EINVAL, "'fast'", .source = "fast");
	REFUSED(-EINVAL, "'fast'", .offload = "fast");
	REFUSED(-EINVAL, "RAW", .linktype = NPF_LINK_RAW);
	REFUSED(-EINVAL, "queues", .queues = NPF_QUEUES_MAX + 1);
	REFUSED(-EINVAL, "too small", .pool_size = 1000);
	REFUSED(-EINVAL, "too small", .pool_size = 1 << 20, .chunk_size = 1 << 20);
	REFUSED(-EINVAL, "limit", .pool_size = UINT64_MAX);
	REFUSED(-EINVAL, "limit", .chunk_size = UINT32_MAX);
	REFUSED(-EINVAL, "percentage", .threshold = 101);
	REFUSED(-EINVAL, "buddies", .queues = 2, .buddies = 2, .follow = NPF_FOLLOW_FTP);
	REFUSED(-EINVAL, "CPU 99999", .cpus = (uint32_t[]){ 0, 99999 }, .cpu_count = 2);
	npf_live_close(start_live((struct npf_live_opts){ .queues = 3 }, NULL));
	assert_int_equal(count_descriptors(), before);
}

static void add_warning(void *context, const char *message)
{
	size_t used = strlen(context);

	snprintf((char *)context + used, 512 - used, "%s\n", message);
}

static void send_long_packets(int fd, uint32_t flags, uint32_t snaplen, char *said)
{
	struct npf_live_opts opts = { .flags = flags,
				      .offload = "none",
				      .chunk_size = 8192,
				      .snaplen = snaplen,
				      .warn = add_warning,
				      .warn_context = said };
	struct npf_live *live = start_live(opts, NULL);
	uint8_t frame[9000];

	*said = 0;
	veth_udp(frame, sizeof(frame), 1, 2, 3, 4);
	veth_send(fd, frame, sizeof(frame));
	veth_send(fd, frame, sizeof(frame));
	haul_free(stop_and_haul(live, 2));
	npf_live_close(live);
}

static void test_warns_once_when_a_chunk_cuts_a_packet(void **state)
{
	int fd = lay_wire();
	char said[512] = "";

	(void)state;
	veth_ip("link set va mtu 9000");
	veth_ip("link set vb mtu 9000");
	for (uint32_t flags = 0; flags <= NPF_LIVE_IMMEDIATE; flags += NPF_LIVE_IMMEDIATE) {
		send_long_packets(fd, flags, 2000, said);
		assert_string_equal(said, "");
		send_long_packets(fd, flags, 0, said);
		assert_non_null(strstr(said, "a packet of 9000 bytes was cut"));
		assert_string_equal(strchr(said, '\n'), "\n");
	}
	close(fd);
}

static int note_device(void *context, const struct npf_device *device)
{
	char *names = context;

	sprintf(names + strlen(names), "%s:%u ", device->name, device->flags);
	return 0;
}

static void test_lists_devices_and_link_types(void **state)
{
	const char *first = "vb:3 va:3 any:3 lo:7 ";
	uint32_t types[4] = { 0 };
	char names[4096] = "";

	(void)state;
	close(lay_wire());
	veth_ip("link add name vc type veth peer name vd");
	assert_ok(npf_live_devices(note_device, names, &diag));
	assert_memory_equal(names, first, strlen(first));
	assert_non_null(strstr(names, " vc:0 "));
	assert_int_equal(npf_live_linktypes("vb", types, 2, &diag), 3);
	assert_memory_equal(types, ((uint32_t[]){ NPF_LINK_ETHERNET, NPF_LINK_LINUX_SLL2, 0 }), 12);
	assert_int_equal(npf_live_linktypes("any", types, 4, &diag), 2);
	assert_memory_equal(types, ((uint32_t[]){ NPF_LINK_LINUX_SLL2, NPF_LINK_LINUX_SLL }), 8);
	assert_int_equal(npf_live_linktypes("vz", types, 4, &diag), -ENODEV);
}

static void test_captures_only_from_start_to_stop(void **state)
{
	struct npf_live_opts opts = usual((struct npf_live_opts){ .flush_ms = 1000000 });
	int fd = lay_wire();
	struct npf_live *live;
	struct haul haul;

	(void)state;
	assert_ok(npf_live_open(&opts, &live, &diag));
	assert_int_equal(npf_reader_linktype(npf_live_reader(live, 0), 0), NPF_LINK_ETHERNET);
	assert_null(npf_live_reader(live, 1));
	send_udp(fd, 1, 1, 1);
	assert_ok(npf_live_start(live, &diag));
	assert_int_equal(npf_live_start(live, &diag), -EINVAL);
	send_udp(fd, 1, 1, 2);
	npf_live_stop(live);
	send_udp(fd, 1, 1, 3);
	haul = stop_and_haul(live, 1);
	assert_int_equal(serial_of(haul.packets[0].data), 2);
	haul_free(haul);
	haul_free(stop_and_haul(live, 0));
	assert_accounted(live, 1);
	npf_live_close(live);

	assert_ok(npf_live_open(&opts, &live, &diag));
	haul_free(stop_and_haul(live, 0));
	npf_live_close(live);
	close(fd);
}

static bool is_readable(struct npf_live *live, int ms)
{
	return poll(&(struct pollfd){ npf_live_fd(live, 0), POLLIN }, 1, ms) == 1;
}

/* One call for each poll gets everything, and then the descriptor falls quiet. */
static void test_polling(void **state)
{
	int fd = lay_wire();

	(void)state;
	for (uint32_t mode = 0; mode <= NPF_LIVE_IMMEDIATE; mode += NPF_LIVE_IMMEDIATE) {
		struct npf_live_opts opts = { .flags = NPF_LIVE_NONBLOCK | mode };
		struct npf_live *live = start_live(opts, NULL);
		struct npf_reader *reader = npf_live_reader(live, 0);
		const struct npf_batch *batch;
		int got = 0;

		assert_int_equal(npf_reader_next(reader, &batch, &diag), -EAGAIN);
		for (uint32_t i = 0; i < 1000; i++)
			send_udp(fd, 1, 1, i);
		while (got < 1000) {
			assert_true(is_readable(live, PATIENCE_MS));
			assert_int_not_equal(npf_reader_next(reader, &batch, &diag), 0);
			got += (int)batch->count;
		}
		AWAIT(npf_reader_next(reader, &batch, &diag) == -EAGAIN && !is_readable(live, 0));
		npf_live_stop(live);
		assert_true(is_readable(live, PATIENCE_MS));
		npf_live_close(live);
	}
	close(fd);
}

static struct npf_live *alarmed;

static void stop_alarmed(int number)
{
	(void)number;
	npf_live_stop(alarmed); /* NOLINT(bugprone-signal-handler,cert-sig30-c) */
}

static void test_waits_end(void **state)
{
	struct npf_live_opts opts = usual((struct npf_live_opts){ .wait_ms = 5 });
	const struct npf_batch *batch;

	(void)state;
	close(lay_wire());
	alarmed = start_live(opts, NULL);
	assert_int_equal(npf_reader_next(npf_live_reader(alarmed, 0), &batch, &diag), -EINTR);
	npf_live_close(alarmed);

	opts.wait_ms = 0;
	assert_ok(npf_live_open(&opts, &alarmed, &diag));
	assert_ok(npf_live_start(alarmed, &diag));
	signal(SIGALRM, stop_alarmed);
	setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 20000 }, NULL);
	assert_int_equal(npf_reader_next(npf_live_reader(alarmed, 0), &batch, &diag), 0);
	signal(SIGALRM, SIG_DFL);
	npf_live_close(alarmed);
}

static void expect_loss(const char *command, uint32_t flags, int err, const char *message)
{
	struct npf_live_opts opts = { NAMES("lo", "vb"), .flags = flags, .queues = 2 };
	int fd = lay_wire();
	struct npf_live *live = start_live(opts, NULL);

	for (uint32_t i = 0; i < 100; i++)
		send_udp(fd, i, 1, i);
	veth_ip("%s", command);
	for (uint32_t i = 0; i < 2 * opts.queues; i++) {
		struct haul haul = haul_in(live, i / 2);

		assert_int_equal(haul.end, err);
		assert_string_equal(diag.message, message);
		diag.message[0] = '\0';
		haul_free(haul);
	}
	assert_int_equal(assert_accounted(live, 100).delivered, 100);
	npf_live_close(live);
	close(fd);
}

static void test_a_lost_interface_fails_after_a_flush(void **state)
{
	(void)state;
	expect_loss("link set vb down", 0, -ENETDOWN, "vb: the interface went down");
	expect_loss("link del vb", 0, -ENODEV, "vb: the interface has gone away");
	expect_loss("link del va", NPF_LIVE_IMMEDIATE, -ENODEV, "vb: the interface has gone away");
}

static int wait_for(pid_t child)
{
	int status;

	assert_int_equal(waitpid(child, &status, 0), child);
	return status;
}

/* Returns the number of the step that failed. */
static int capture_as_nobody(int fd)
{
	struct npf_live_opts opts = usual((struct npf_live_opts){ .queues = 1 });
	uint8_t frame[VETH_UDP_SIZE];
	const struct npf_batch *batch;
	struct npf_live *live, *other;
	struct npf_filter *filter;

	if (npf_compile("port 1", NULL, &filter, &diag) || npf_live_open(&opts, &live, &diag) ||
	    npf_live_set_filter(live, filter, &diag) || npf_live_start(live, &diag) ||
	    setuid(NOBODY))
		return 1;
	if (npf_live_open(&opts, &other, &diag) != -EPERM || !strstr(diag.message, "CAP_NET_RAW"))
		return 2;
	if (npf_rule_add(filter, "udp and len > 20", NULL, NULL, &diag))
		return 3;
	veth_udp(frame, sizeof(frame), 1, 2, 3, 4);
	if (write(fd, frame, sizeof(frame)) != sizeof(frame))
		return 4;
	npf_live_stop(live);
	return npf_reader_next(npf_live_reader(live, 0), &batch, &diag) == 1 ? 0 : 5;
}

static void test_goes_on_without_privileges(void **state)
{
	int fd = lay_wire();
	pid_t child = fork();

	(void)state;
	if (!child)
		_exit(capture_as_nobody(fd));
	assert_int_equal(wait_for(child), 0);
	close(fd);
}

static bool vb_shows(const char *words)
{
	char said[4096] = "";
	FILE *ip = popen("ip -d link show dev vb", "r"); /* NOLINT(cert-env33-c) */

	assert_true(fread(said, 1, sizeof(said) - 1, ip));
	assert_int_equal(pclose(ip), 0);
	return strstr(said, words);
}

static void test_promiscuity_dies_with_the_process(void **state)
{
	struct npf_live_opts opts =
		usual((struct npf_live_opts){ .flags = NPF_LIVE_PROMISCUOUS, .queues = 2 });
	struct npf_live *live;
	int ready[2];
	pid_t child;
	bool was;

	(void)state;
	close(lay_wire());
	assert_int_equal(pipe(ready), 0);
	child = fork();
	if (!child) {
		if (!npf_live_open(&opts, &live, &diag) && !npf_live_start(live, &diag) &&
		    write(ready[1], "", 1) == 1)
			sleep(PATIENCE_MS / 1000);
		_exit(1);
	}
	close(ready[1]);
	was = read(ready[0], &(char){ 0 }, 1) == 1 && vb_shows("promiscuity 1");
	kill(child, SIGKILL);
	assert_int_equal(wait_for(child), SIGKILL);
	assert_true(was);
	assert_true(vb_shows("promiscuity 0"));
	close(ready[0]);
}

/* How many capture threads have this line in their status. */
static int count_threads(const char *line)
{
	DIR *folder = opendir("/proc/self/task");
	const struct dirent *entry;
	int count = 0;

	while ((entry = readdir(folder))) {
		char path[300], status[8192] = "";
		FILE *file;

		snprintf(path, sizeof(path), "/proc/self/task/%s/status", entry->d_name);
		file = fopen(path, "r");
		if (!file)
			continue;
		count += fread(status, 1, sizeof(status) - 1, file) &&
			 strstr(status, "npf-capture") && strstr(status, line);
		fclose(file);
	}
	closedir(folder);
	return count;
}

static void test_threads_are_pinned_and_take_no_signals(void **state)
{
	uint32_t cpu = (uint32_t)sched_getcpu();
	struct npf_live_opts opts = { .queues = 2, .cpus = &cpu, .cpu_count = 1 };
	cpu_set_t before, after;
	struct npf_live *live;
	char line[64];

	(void)state;
	close(lay_wire());
	sched_getaffinity(0, sizeof(before), &before);
	live = start_live(opts, NULL);
	snprintf(line, sizeof(line), "Cpus_allowed_list:\t%u\n", cpu);
	assert_int_equal(count_threads(line), 2);
	/* All but SIGKILL, SIGSTOP and the C library's own two. */
	AWAIT(count_threads("SigBlk:\tfffffffe7ffbfeff") == 2);
	haul_free(stop_and_haul(live, 0));
	sched_getaffinity(0, sizeof(after), &after);
	sched_setaffinity(0, sizeof(before), &before);
	assert_true(CPU_COUNT(&after) == 1 && CPU_ISSET(cpu, &after));
	npf_live_close(live);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_refuses_wrong_options),
		cmocka_unit_test(test_warns_once_when_a_chunk_cuts_a_packet),
		cmocka_unit_test(test_lists_devices_and_link_types),
		cmocka_unit_test(test_captures_only_from_start_to_stop),
		cmocka_unit_test(test_polling),
		cmocka_unit_test(test_waits_end),
		cmocka_unit_test(test_a_lost_interface_fails_after_a_flush),
		cmocka_unit_test(test_goes_on_without_privileges),
		cmocka_unit_test(test_promiscuity_dies_with_the_process),
		cmocka_unit_test(test_threads_are_pinned_and_take_no_signals),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
