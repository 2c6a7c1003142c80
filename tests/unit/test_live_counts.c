// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Counts past 32 bits. No test can lose that many packets, so they are added to the kernel's. */
#include "tests/unit/live_check.h"

#include <linux/if_packet.h>
#include <linux/rtnetlink.h>
#include <stdatomic.h>
#include <sys/socket.h>

static _Atomic uint32_t ring_drops;
static _Atomic uint64_t missed;

int __real_getsockopt(int fd, int level, int name, void *value, socklen_t *size);
int __wrap_getsockopt(int fd, int level, int name, void *value, socklen_t *size);

int __wrap_getsockopt(int fd, int level, int name, void *value, socklen_t *size)
{
	int result = __real_getsockopt(fd, level, name, value, size);

	if (level == SOL_PACKET && name == PACKET_STATISTICS) {
		uint32_t drops = atomic_exchange(&ring_drops, 0);
		struct tpacket_stats *stats = value;

		stats->tp_drops += drops;
		stats->tp_packets += drops;
	}
	return result;
}

ssize_t __real_recv(int fd, void *buffer, size_t room, int flags);
ssize_t __wrap_recv(int fd, void *buffer, size_t room, int flags);

/* With blocks, the library receives nothing but the descriptions of links. */
ssize_t __wrap_recv(int fd, void *buffer, size_t room, int flags)
{
	ssize_t size = __real_recv(fd, buffer, room, flags);
	int left = (int)size - (int)NLMSG_SPACE(sizeof(struct ifinfomsg));
	struct rtnl_link_stats64 stats = { .rx_missed_errors = missed };

	for (struct rtattr *at = IFLA_RTA(NLMSG_DATA(buffer)); RTA_OK(at, left);
	     at = RTA_NEXT(at, left)) {
		if (at->rta_type == IFLA_STATS64)
			memcpy(RTA_DATA(at), &stats, offsetof(typeof(stats), tx_aborted_errors));
	}
	return size;
}

/* With three packets more, the kernel's sum of both goes round. */
static void test_a_rings_drops_add_up(void **state)
{
	int fd = lay_wire();
	struct npf_live *live = start_live((struct npf_live_opts){ 0 }, NULL);

	(void)state;
	for (uint32_t i = 0; i < 6; i++) {
		send_udp(fd, 1, 53, i);
		if (i % 3 == 2) {
			ring_drops = UINT32_MAX;
			/* Nobody asks for the counts, so the capture must fetch them by itself. */
			AWAIT(!ring_drops);
		}
	}
	haul_free(stop_and_haul(live, 6));
	assert_int_equal(assert_accounted(live, 2ull * UINT32_MAX + 6).delivered, 6);
	npf_live_close(live);
	close(fd);
}

static void test_an_interfaces_drops_count_from_the_start(void **state)
{
	struct npf_live *live;

	(void)state;
	close(lay_wire());
	missed = 7;
	live = start_live((struct npf_live_opts){ 0 }, NULL);
	assert_int_equal(stats_of(live, 0).interface_dropped, 0);
	missed += 5ull << 32;
	assert_int_equal(stats_of(live, 0).interface_dropped, 5ull << 32);
	/* Some drivers clear their counts when they are reset. */
	missed = 0;
	assert_int_equal(stats_of(live, 0).interface_dropped, 5ull << 32);
	npf_live_close(live);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_rings_drops_add_up),
		cmocka_unit_test(test_an_interfaces_drops_count_from_the_start),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
