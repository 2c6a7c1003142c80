// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The calls for reassembly, made directly and wrongly. */
#include "kmod/stream/uapi.h"
#include "tests/kernel/support/journal.h"
#include "tests/kernel/support/session.h"
#include "tests/support/traffic.h"

#include <fcntl.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define assert_fails(call, error)               \
	do {                                    \
		assert_int_equal(call, -1);     \
		assert_int_equal(errno, error); \
	} while (0)

/* As a tracker's with the default settings, so that the two share. */
static const struct npf_ks_open usual = {
	.version = NPF_KS_VERSION,
	.queues = 1,
	.ring_size = NPF_KS_RING_MIN,
	.settings = { .snaplen = NPF_KMOD_SNAPLEN_MAX,
		      .memory = 1 << 30,
		      .timeout_ns = 60 * SECOND,
		      .established_timeout_ns = 600 * SECOND },
	.base_threshold = 50,
	.module_count = 1,
	.modules = { { NPF_KS_MODULE_DATA, .cutoff = NPF_UNLIMITED } },
};

static int open_session(void)
{
	struct npf_kmod_setup setup = { NPF_KMOD_VERSION, .linktype = NPF_LINK_ETHERNET,
					.snaplen = 100 };
	int fd = open(NPF_KMOD_DEVICE, O_RDWR | O_CLOEXEC);

	assert_fails(ioctl(fd, NPF_KMOD_STREAMS, &usual), EBADFD);
	assert_int_equal(ioctl(fd, NPF_KMOD_SETUP, &setup), 0);
	assert_fails(ioctl(fd, NPF_KMOD_STREAMS, &usual), EBADFD);
	assert_int_equal(
		ioctl(fd, NPF_KMOD_ATTACH, &(struct npf_kmod_attach){ if_nametoindex("vb") }), 0);
	return fd;
}

/* It outlives its session's descriptor. */
static int start_client(void)
{
	int session = open_session(), fd = ioctl(session, NPF_KMOD_STREAMS, &usual);

	assert_true(fd >= 0);
	close(session);
	assert_int_equal(ioctl(fd, NPF_KS_START), 0);
	return fd;
}

/* Mostly one byte, and mostly to a value at an edge. */
static void mangle(struct rng *rng, void *object, size_t size)
{
	do
		((uint8_t *)object)[rng_below(rng, size)] =
			PICK(rng, 0, 1, 2, 16, 255, rng_next(rng));
	while (one_in(rng, 3));
}

/* A call's number holds the size of its argument. A change here needs a new version. */
TEST(the_layout_is_that_of_version_1)
{
	static const unsigned long values[][2] = {
		{ NPF_KMOD_VERSION, 1 },
		{ NPF_KMOD_SETUP, 0x4040b900 },
		{ NPF_KMOD_ATTACH, 0x4008b901 },
		{ NPF_KMOD_EDIT, 0x4020b904 },
		{ NPF_KMOD_CAPTURE, 0xc110b905 },
		{ NPF_KMOD_RECYCLE, 0x4048b906 },
		{ NPF_KMOD_STATS, 0xc038b907 },
		{ NPF_KMOD_WATCH, 0x4008b908 },
		{ sizeof(struct npf_kmod_record), 24 },
		{ sizeof(struct npf_kmod_step), 24 },
		{ sizeof(struct npf_kmod_rule), 32 },
		{ NPF_KS_VERSION, 1 },
		{ NPF_KMOD_STREAMS, 0x4170b940 },
		{ NPF_KS_SYNC, 0xc1f0b943 },
		{ sizeof(struct npf_ks_record), 152 },
		{ sizeof(struct npf_ks_opening), 48 },
		{ sizeof(struct npf_ks_order), 104 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(values); i++)
		assert_int_equal(values[i][0], values[i][1]);
}

TEST(wrong_requests_are_refused)
{
	int session = open_session(), fd = start_client(), status;
	struct npf_ks_open opts = usual;
	pid_t pid;

	opts.version++;
	assert_fails(ioctl(session, NPF_KMOD_STREAMS, &opts), EPROTO);
	opts = usual;
	opts.modules[0].parent = 1;
	assert_fails(ioctl(session, NPF_KMOD_STREAMS, &opts), EINVAL);
	opts = usual;
	opts.modules[NPF_KS_MODULES_MAX - 1].cutoff = 1;
	assert_fails(ioctl(session, NPF_KMOD_STREAMS, &opts), EINVAL);
	opts = usual;
	opts.reserved[3] = 1;
	assert_fails(ioctl(session, NPF_KMOD_STREAMS, &opts), EINVAL);
	opts = usual;
	opts.ring_size = NPF_KS_RING_MAX;
	assert_fails(ioctl(session, NPF_KMOD_STREAMS, &opts), ENOMEM);
	assert_fails(ioctl(session, NPF_KMOD_STREAMS, NULL), EFAULT);
	assert_fails(ioctl(fd, NPF_KS_START), EBUSY);
	assert_fails(ioctl(fd, NPF_KS_SYNC, &(struct npf_ks_sync){ .reserved = 1 }), EINVAL);
	assert_fails(ioctl(fd, NPF_KS_SYNC, &(struct npf_ks_sync){ .queue = 1 }), EINVAL);
	assert_fails(ioctl(fd, NPF_KS_SYNC, &(struct npf_ks_sync){ .tail = 8 }), EINVAL);
	assert_fails(ioctl(fd, NPF_KS_SYNC, &(struct npf_ks_sync){ .order_count = 1 }), EFAULT);

	/* The session was opened with the right, but the caller has lost it. */
	pid = fork();
	if (!pid)
		_exit(setuid(65534) || ioctl(session, NPF_KMOD_STREAMS, &usual) != -1 ||
		      errno != EPERM);
	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_int_equal(status, 0);
	close(session);
	close(fd);
}

TEST(a_ring_starts_blank_and_cannot_be_scribbled_on)
{
	const size_t size = usual.ring_size;
	int fd = start_client(), memory = open("/proc/self/mem", O_RDWR | O_CLOEXEC);
	uint8_t *ring = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);

	assert_ptr_not_equal(ring, MAP_FAILED);
	assert_true(!ring[0] && !memcmp(ring, ring + 1, size - 1));
	assert_fails(mprotect(ring, size, PROT_READ | PROT_WRITE), EACCES);
	assert_fails(pwrite(memory, "x", 1, (off_t)ring), EIO);
	assert_fails((long)mmap(NULL, size, PROT_WRITE, MAP_SHARED, fd, 0), EACCES);
	assert_fails((long)mmap(NULL, size, PROT_WRITE, MAP_PRIVATE, fd, 0), EINVAL);
	assert_fails((long)mmap(NULL, size, PROT_READ, MAP_SHARED, fd, size), EINVAL);
	assert_fails((long)mmap(NULL, 2 * size, PROT_READ, MAP_SHARED, fd, 0), EINVAL);
	munmap(ring, size);
	close(memory);
	close(fd);
}

TEST(padding_keeps_nothing_of_the_last_round)
{
	int fd = start_client();
	const uint8_t *ring = mmap(NULL, usual.ring_size, PROT_READ, MAP_SHARED, fd, 0);
	struct talk talk = talk_to(80, 1);
	struct npf_ks_sync sync = { 0 };
	static uint8_t data[8001];

	memset(data, 0xff, sizeof(data));
	for (uint32_t offset = 0; sync.tail < usual.ring_size / 4 * 5; offset += sizeof(data)) {
		send_tcp(&talk, CLIENT, TH_ACK, offset, data, sizeof(data));
		tape_flush();
		assert_int_equal(ioctl(fd, NPF_KS_SYNC, &sync), 0);
		for (const struct npf_ks_record *record; sync.tail < sync.head;
		     sync.tail += record->size) {
			record = (const void *)(ring + sync.tail % usual.ring_size);
			if (record->kind == NPF_KS_DATA)
				assert_memory_equal((const uint8_t *)(record + 1) + sizeof(data),
						    (uint8_t[7]){ 0 }, 7);
		}
	}
	munmap((void *)ring, usual.ring_size);
	close(fd);
}

TEST(mangled_openings_leak_nothing)
{
	struct rng rng = rng_start();
	int session = open_session();
	uint64_t before = parameter("memory_used");
	uint32_t opened = 0, rounds = test_rounds(40);
	struct talk talk = talk_to(80, 1);

	for (uint32_t i = 0; i < rounds; i++) {
		struct npf_ks_open opts = usual;
		int fd;

		mangle(&rng, &opts, offsetof(struct npf_ks_open, modules[1]));
		/* Zeroing hundreds of MiB takes a guest long. */
		if (opts.queues <= NPF_KS_QUEUES_MAX)
			opts.queues %= 4;
		if (opts.ring_size <= NPF_KS_RING_MAX)
			opts.ring_size %= 4 * NPF_KS_RING_MIN;
		fd = ioctl(session, NPF_KMOD_STREAMS, &opts);
		if (fd < 0) {
			assert_true(errno == EINVAL || errno == EPROTO);
			continue;
		}
		opened++;
		assert_int_equal(ioctl(fd, NPF_KS_START), 0);
		send_handshake(&talk);
		send_text(&talk, CLIENT, 2, "held");
		tape_flush();
		close(fd);
	}
	assert_in_range(opened, 1, rounds - 1);
	assert_int_equal(parameter("memory_used"), before);
	close(session);
}

/* An order for the flow that a record opens, if it is of plain IPv4 from talk_to(). */
static struct npf_ks_order order_for(const struct npf_ks_record *record)
{
	const uint8_t *ip = (const uint8_t *)((const struct npf_ks_opening *)(record + 1) + 1) + 14;
	struct npf_ks_order order = { .flow = record->flow,
				      .tuple = { .version = 4, .protocol = IPPROTO_TCP } };
	uint32_t hosts[2];

	memcpy(hosts, ip + 12, sizeof(hosts));
	for (size_t i = 0; i < 2; i++) {
		size_t end = i ^ (hosts[0] > hosts[1]);

		memcpy(order.tuple.addresses[end], &hosts[i], 4);
		order.tuple.ports[end] = ip[20 + 2 * i] << 8 | ip[21 + 2 * i];
	}
	return order;
}

static uint32_t collect_orders(const uint8_t *ring, uint64_t head, struct npf_ks_order *orders)
{
	const struct npf_ks_record *record;
	uint32_t count = 0;

	for (uint64_t at = 0; at < head && count < TRAFFIC_FLOWS; at += record->size) {
		record = (const void *)(ring + at);
		if (record->kind == NPF_KS_OPEN)
			orders[count++] = order_for(record);
	}
	return count;
}

static void make_random_call(struct rng *rng, int fd, struct npf_ks_sync *last,
			     struct npf_ks_order order)
{
	struct npf_ks_sync sync = { .flags = one_in(rng, 100) | PICK(rng, 0, NPF_KS_SYNC_HOST),
				    .order_count = 1,
				    .orders = (uintptr_t)&order,
				    .tail = last->tail +
					    rng_below(rng, last->head - last->tail + 1) };

	order.verb = one_in(rng, 10) ? rng_below(rng, 4) : NPF_KS_REVISE;
	order.terms.cutoffs[rng_below(rng, 2)] = rng_below(rng, 8000);
	mangle(rng, &order.terms, sizeof(order.terms));
	if (one_in(rng, 8))
		mangle(rng, &order, sizeof(order));
	if (one_in(rng, 8))
		mangle(rng, &sync, offsetof(struct npf_ks_sync, head));
	sync.wait_ms = sync.wait_ms > NPF_KS_WAIT_MAX_MS ? sync.wait_ms : 0;
	if (!ioctl(fd, NPF_KS_SYNC, &sync))
		*last = sync;
	else
		assert_true(errno == EINVAL || errno == EFAULT);
}

TEST(random_calls_under_traffic_harm_no_other_client)
{
	struct journal ours = { .live_opts.pool_size = 4 * MIB };
	struct npf_ks_order orders[TRAFFIC_FLOWS];
	struct npf_ks_sync sync = { 0 };
	struct rng rng = rng_start();
	struct packets all;
	uint32_t count = 0;
	uint8_t *ring;
	int fd;

	journal_start(&ours);
	fd = start_client();
	ring = mmap(NULL, usual.ring_size, PROT_READ, MAP_SHARED, fd, 0);
	traffic_send(&rng, TRAFFIC_REORDER | TRAFFIC_REPEAT);
	all = tape.packets;
	for (uint32_t i = 0; i < all.count; i++) {
		tape.packets = (struct packets){ all.at + i, 1 };
		tape_transmit();
		if (i == 200) {
			assert_int_equal(ioctl(fd, NPF_KS_SYNC, &sync), 0);
			count = collect_orders(ring, sync.head, orders);
		}
		if (count)
			make_random_call(&rng, fd, &sync, orders[rng_below(&rng, count)]);
	}
	tape.packets = (struct packets){ all.at };
	for (uint32_t i = 0; i < all.count; i++)
		free(all.at[i].data);
	/* The orders have found their flows. */
	assert_true(sync.counts.skipped[NPF_SKIP_CUTOFF]);
	journal_catch_up(&ours);
	journal_finish(&ours);
	assert_int_equal(ours.count, TRAFFIC_FLOWS);
	for (uint32_t i = 0; i < 2 * TRAFFIC_FLOWS; i++) {
		const struct entry *flow = ours.flows[i / 2];

		assert_int_equal(flow->data[i % 2], flow->info[i % 2].offset);
		assert_int_equal(flow->info[i % 2].flags, 0);
		assert_int_equal(flow->info[i % 2].closed, NPF_CLOSE_FIN);
	}
	journal_free(&ours);
	munmap(ring, usual.ring_size);
	close(fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_layout_is_that_of_version_1),
		cmocka_unit_test(wrong_requests_are_refused),
		cmocka_unit_test(a_ring_starts_blank_and_cannot_be_scribbled_on),
		cmocka_unit_test(padding_keeps_nothing_of_the_last_round),
		cmocka_unit_test(mangled_openings_leak_nothing),
		cmocka_unit_test(random_calls_under_traffic_harm_no_other_client),
	};

	tape_reset();
	return cmocka_run_group_tests(tests, journal_wire, NULL);
}
