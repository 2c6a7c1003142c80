// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Packets go in at va, are captured on vb, and are forwarded through vc to vd. */
#include "tests/support/intake.h"

#include <linux/if_xdp.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#define COUNT 3000
#define BURST 100
#define POOL .pool_size = 4 << 20
#define ADDRESS_END 5 /* the last byte of the destination */

/* While this is above 0, the interface seems busy to every other call. */
static int busy_calls;
/* After the kernel has refused so many calls, vd gets its usual MTU back. */
static int refusals_left;

int __real_sendmmsg(int fd, struct mmsghdr *messages, unsigned int count, int flags);
int __wrap_sendmmsg(int fd, struct mmsghdr *messages, unsigned int count, int flags);

int __wrap_sendmmsg(int fd, struct mmsghdr *messages, unsigned int count, int flags)
{
	if (!busy_calls) {
		int sent = __real_sendmmsg(fd, messages, count, flags);

		if (sent < 0 && errno == ENOBUFS && refusals_left && !--refusals_left) {
			veth_ip("link set vd mtu 1500");
			errno = ENOBUFS;
		}
		return sent;
	}
	if (--busy_calls % 2)
		return __real_sendmmsg(fd, messages, count > 3 ? 3 : count, flags);
	errno = busy_calls % 4 ? ENOBUFS : EAGAIN;
	return -1;
}

/* veth has no zero-copy, but the library can be told that it has. */
static bool claim_zero_copy;

int __real_getsockopt(int fd, int level, int name, void *value, socklen_t *size);
int __wrap_getsockopt(int fd, int level, int name, void *value, socklen_t *size);

int __wrap_getsockopt(int fd, int level, int name, void *value, socklen_t *size)
{
	int result = __real_getsockopt(fd, level, name, value, size);

	if (claim_zero_copy && level == SOL_XDP && name == XDP_OPTIONS)
		((struct xdp_options *)value)->flags |= XDP_OPTIONS_ZEROCOPY;
	return result;
}

static void enter(struct intake *sink)
{
	veth_enter();
	veth_pair("va", "vb", 1);
	veth_pair("vc", "vd", 1);
	if (sink)
		intake_start(sink, "vd", (struct npf_live_opts){ POOL }, NULL);
}

static struct npf_live_opts from(void **state, const char *target)
{
	bool is_xdp = !strcmp(*state, "xdp");

	/* So few frames that each is used many times. */
	return (struct npf_live_opts){ .source = *state,
				       .forward = target,
				       .pool_size = is_xdp ? 512 << 10 : 8 << 20 };
}

/* Every third packet is held back, and every other one is changed. */
static void relay_some(struct intake *relay, uint32_t next, uint32_t end)
{
	struct npf_reader *reader = npf_live_reader(relay->live, 0);

	while (next < end) {
		const struct npf_batch *batch;
		int count = intake_next(relay, 0, &batch);
		uint64_t mask = 0;

		assert_true(count > 0);
		for (int i = 0; i < count; i++, next++) {
			assert_int_equal(intake_serial(batch, i), next);
			npf_live_modify(reader, i)[ADDRESS_END] += next % 2;
			mask |= (uint64_t)(next % 3 != 2) << i;
		}
		assert_null(npf_live_modify(reader, count));
		assert_int_equal(npf_live_forward(reader, mask, NULL), 0);
	}
}

static void expect_relayed(struct intake *sink, uint32_t next, uint32_t end)
{
	while (next + (next % 3 == 2) < end) {
		const struct npf_batch *batch;
		int count = intake_next(sink, 0, &batch);

		assert_true(count > 0);
		for (int i = 0; i < count; i++, next++) {
			uint8_t frame[INTAKE_FRAME_MAX];

			next += next % 3 == 2;
			assert_int_equal(batch->len[i], intake_frame(frame, next));
			frame[ADDRESS_END] += next % 2;
			assert_memory_equal(batch->data[i], frame, batch->len[i]);
		}
	}
}

static void packets_arrive_whole_and_in_order(void **state)
{
	struct intake relay, sink;

	enter(&sink);
	intake_start(&relay, "vb", from(state, "vc"), NULL);
	assert_null(strstr(relay.warnings, "forwarding copies"));
	busy_calls = 200;
	for (uint32_t first = 0; first < COUNT; first += BURST) {
		intake_send("va", first, BURST);
		relay_some(&relay, first, first + BURST);
	}
	/* AF_XDP must not have gone this way. */
	assert_int_equal(busy_calls, strcmp(*state, "xdp") ? 0 : 200);
	busy_calls = 0;
	expect_relayed(&sink, 0, COUNT);
	assert_int_equal(intake_finish(&sink, NULL, 0), 0);
	assert_int_equal(intake_stats(&relay).forwarded, COUNT / 3 * 2);
	assert_int_equal(intake_stats(&relay).unforwarded, 0);
	intake_close(&relay);
	intake_close(&sink);
}

static int relay_all(struct intake *relay, int count)
{
	const struct npf_batch *batch;
	int err = 0;

	while (count && !err) {
		int got = intake_next(relay, 0, &batch);

		assert_in_range(got, 1, count);
		count -= got;
		err = npf_live_forward(npf_live_reader(relay->live, 0), UINT64_MAX, &relay->diag);
	}
	return err;
}

static void what_goes_back_out_is_not_captured_again(void **state)
{
	uint8_t seen[BURST] = { 0 };
	struct intake relay, sink;

	enter(NULL);
	intake_start(&sink, "va", (struct npf_live_opts){ POOL, .flags = NPF_LIVE_NO_OUTGOING },
		     NULL);
	intake_start(&relay, "vb", from(state, "vb"), NULL);
	assert_null(strstr(relay.warnings, "forwarding copies"));
	intake_send("va", 0, BURST);
	assert_int_equal(relay_all(&relay, BURST), 0);
	assert_int_equal(intake_finish(&relay, NULL, 0), 0);
	assert_int_equal(intake_finish(&sink, seen, BURST), BURST);
	intake_close(&relay);
	intake_close(&sink);
}

static void expect_counts(struct intake *relay, struct intake *sink, uint32_t forwarded)
{
	uint8_t seen[BURST] = { 0 };

	intake_send("va", 0, BURST);
	assert_int_equal(relay_all(relay, BURST), 0);
	assert_int_equal(intake_stats(relay).forwarded, forwarded);
	assert_int_equal(intake_stats(relay).unforwarded, BURST - forwarded);
	assert_int_equal(intake_finish(sink, seen, BURST), forwarded);
	intake_close(relay);
	intake_close(sink);
}

/* Of the first hundred frames, one has 1,514 bytes, and the others are short. */
static void cut_and_refused_packets_are_counted(void **state)
{
	struct npf_live_opts cutting = from(state, "vc");
	struct intake relay, sink;

	enter(&sink);
	cutting.snaplen = 1000;
	intake_start(&relay, "vb", cutting, NULL);
	expect_counts(&relay, &sink, BURST - 1);

	enter(&sink);
	veth_ip("link set vc mtu 1000");
	intake_start(&relay, "vb", from(state, "vc"), NULL);
	expect_counts(&relay, &sink, BURST - 1);

	enter(&sink);
	veth_ip("link set vd mtu 1000");
	intake_start(&relay, "vb", from(state, "vc"), NULL);
	expect_counts(&relay, &sink, BURST - 1);
}

/* veth refuses a frame that is too long for its peer just as a busy driver does. */
static void a_refusal_that_passes_loses_nothing(void **state)
{
	struct intake relay, sink;

	enter(&sink);
	/* Below 1,280, IPv6 would start afresh on vd, and send packets. */
	veth_ip("link set vd mtu 1300");
	intake_start(&relay, "vb", from(state, "vc"), NULL);
	refusals_left = 1000;
	expect_counts(&relay, &sink, BURST);
	assert_int_equal(refusals_left, 0);
}

static void a_lost_target_is_an_error(void **state)
{
	struct intake relay;

	enter(NULL);
	intake_start(&relay, "vb", from(state, "vc"), NULL);
	veth_ip("link set vd down");
	intake_send("va", 0, 10);
	assert_int_equal(relay_all(&relay, 10), 0);
	veth_ip("link set vc down");
	intake_send("va", 0, 1);
	assert_int_equal(relay_all(&relay, 1), -ENETDOWN);
	veth_ip("link del vc");
	intake_send("va", 0, 1);
	assert_int_equal(relay_all(&relay, 1), -ENODEV);
	assert_non_null(strstr(relay.diag.message, "vc"));
	assert_int_equal(intake_stats(&relay).unforwarded, 12);
	intake_close(&relay);
}

/* The second queue has no hardware queue, so all that it forwards is its buddy's. */
static void a_buddy_forwards_frames_that_are_not_its_own(void **state)
{
	struct npf_live_opts opts = from(state, "vc");
	uint8_t seen[256] = { 0 };
	struct intake relay, sink;
	uint32_t forwarded[2] = { 0 };

	enter(&sink);
	opts.queues = opts.buddies = 2;
	intake_start(&relay, "vb", opts, NULL);
	intake_send("va", 0, sizeof(seen));
	intake_await(&relay, sizeof(seen));
	for (uint32_t turn = 0; forwarded[0] + forwarded[1] < sizeof(seen); turn++, usleep(1000)) {
		struct npf_reader *reader = npf_live_reader(relay.live, turn % 2);
		const struct npf_batch *batch;
		int count = npf_reader_next(reader, &batch, NULL);

		assert_true(turn < 60000);
		if (count > 0 && !npf_live_forward(reader, UINT64_MAX, NULL))
			forwarded[turn % 2] += count;
	}
	assert_true(forwarded[1]);
	assert_int_equal(intake_finish(&sink, seen, sizeof(seen)), sizeof(seen));
	assert_null(memchr(seen, 0, sizeof(seen)));
	intake_close(&relay);
	intake_close(&sink);
}

static void *relay_to_the_end(void *context)
{
	struct npf_reader *reader = context;
	const struct npf_batch *batch;
	int count;

	while ((count = npf_reader_next(reader, &batch, NULL))) {
		if (count == -EAGAIN)
			usleep(1000);
		else if (count < 0 || npf_live_forward(reader, UINT64_MAX, NULL))
			return reader;
	}
	return NULL;
}

/* With AF_XDP they share one sender, and a batch may be more than it can have in flight. */
static void busy_readers_forward_all_that_is_not_dropped(void **state)
{
	struct npf_live_opts opts = from(state, "vc");
	uint8_t seen[10000] = { 0 };
	struct npf_live_stats stats;
	struct intake relay, sink;
	pthread_t threads[2];

	enter(NULL);
	veth_pair("ve", "vf", 4);
	intake_start(&sink, "vd", (struct npf_live_opts){ 0 }, NULL);
	opts.queues = opts.buddies = ARRAY_SIZE(threads);
	opts.pool_size /= 2;
	opts.chunk_size = 128 << 10;
	intake_start(&relay, "vf", opts, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		pthread_create(&threads[i], NULL, relay_to_the_end, npf_live_reader(relay.live, i));
	intake_send("ve", 0, sizeof(seen));
	intake_await(&relay, sizeof(seen));
	npf_live_stop(relay.live);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++) {
		void *failed;

		pthread_join(threads[i], &failed);
		assert_null(failed);
	}
	stats = intake_stats(&relay);
	assert_int_equal(stats.forwarded + stats.dropped[NPF_DROP_RING], sizeof(seen));
	assert_int_equal(intake_finish(&sink, seen, sizeof(seen)), stats.forwarded);
	for (size_t i = 0; i < sizeof(seen); i++)
		assert_true(seen[i] <= 1);
	intake_close(&relay);
	intake_close(&sink);
}

static bool target_has_a_program(void)
{
	return !system("ip link show dev vc | grep -q xdp"); /* NOLINT(cert-env33-c) */
}

static void for_zero_copy_the_target_has_a_program_meanwhile(void **state)
{
	uint8_t seen[10] = { 0 };
	struct intake relay, sink;

	enter(&sink);
	claim_zero_copy = true;
	intake_start(&relay, "vb", from(state, "vc"), NULL);
	claim_zero_copy = false;
	assert_true(target_has_a_program());
	assert_non_null(strstr(relay.warnings, "vc: its queue 0 receives nothing"));
	intake_send("va", 0, sizeof(seen));
	assert_int_equal(relay_all(&relay, sizeof(seen)), 0);
	assert_int_equal(intake_finish(&sink, seen, sizeof(seen)), sizeof(seen));
	intake_close(&relay);
	assert_false(target_has_a_program());
	intake_close(&sink);
}

/* The first capture has the target's only hardware queue. */
static void a_target_that_cannot_share_frames_gets_copies(void **state)
{
	struct intake other, relay, sink;

	enter(&sink);
	intake_start(&other, "vc", from(state, NULL), NULL);
	intake_start(&relay, "vb", from(state, "vc"), NULL);
	assert_non_null(strstr(relay.warnings, "vc: forwarding copies"));
	expect_counts(&relay, &sink, BURST);
	intake_close(&other);
}

static void wrong_targets_are_refused(void **state)
{
	struct intake plain;

	enter(NULL);
	intake_expect_refusal("vb", from(state, "vz"), -ENODEV, "vz");
	intake_expect_refusal("vb", from(state, "any"), -EINVAL, "name an interface");
	intake_expect_refusal("any", from(state, "vc"), -EINVAL, "cooked");
	intake_expect_refusal("lo", from(state, "lo"), -ELOOP, "captured again");
	intake_start(&plain, "vb", from(state, NULL), NULL);
	assert_int_equal(npf_live_forward(npf_live_reader(plain.live, 0), 1, NULL), -EINVAL);
	intake_close(&plain);
}

#define WITH(source, test)                                      \
	{                                                       \
#test " (" source ")", test, NULL, NULL, source \
	}
#define WITH_EACH(test) WITH("packet", test), WITH("xdp", test), WITH("pcap", test)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_EACH(packets_arrive_whole_and_in_order),
		WITH_EACH(what_goes_back_out_is_not_captured_again),
		WITH_EACH(cut_and_refused_packets_are_counted),
		WITH("packet", a_refusal_that_passes_loses_nothing),
		WITH_EACH(a_lost_target_is_an_error),
		WITH("xdp", a_buddy_forwards_frames_that_are_not_its_own),
		WITH("packet", busy_readers_forward_all_that_is_not_dropped),
		WITH("xdp", busy_readers_forward_all_that_is_not_dropped),
		WITH("xdp", for_zero_copy_the_target_has_a_program_meanwhile),
		WITH("xdp", a_target_that_cannot_share_frames_gets_copies),
		WITH("packet", wrong_targets_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
