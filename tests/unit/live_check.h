/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Numbered frames, and all that a capture makes of them. */
#ifndef TESTS_UNIT_LIVE_CHECK_H
#define TESTS_UNIT_LIVE_CHECK_H

#include "tests/unit/live_wire.h"

static inline struct npf_live *start_live(struct npf_live_opts opts, struct npf_filter *filter)
{
	struct npf_live *live;

	opts = usual(opts);
	assert_ok(npf_live_open(&opts, &live, &diag));
	assert_ok(npf_live_set_filter(live, filter, &diag));
	assert_ok(npf_live_start(live, &diag));
	return live;
}

static inline struct npf_filter *compile(const char *text)
{
	struct npf_filter *filter;

	assert_ok(npf_compile(text, NULL, &filter, &diag));
	return filter;
}

static inline void send_udp(int fd, uint32_t from, uint16_t port, uint32_t serial)
{
	uint8_t frame[VETH_UDP_SIZE];

	veth_udp(frame, sizeof(frame), from, 0xffff, port, serial);
	veth_send(fd, frame, sizeof(frame));
}

static inline uint32_t serial_of(const uint8_t *frame)
{
	uint32_t serial;

	memcpy(&serial, frame + VETH_UDP_SERIAL, sizeof(serial));
	return serial;
}

/* Copies of all that a queue delivered, and how it ended. */
struct haul {
	struct npf_packet *packets;
	size_t count;
	int end;
};

static inline struct haul haul_in(struct npf_live *live, uint32_t queue)
{
	struct npf_reader *reader = npf_live_reader(live, queue);
	const struct npf_batch *batch;
	struct haul haul = { calloc(1, sizeof(*haul.packets)) };

	while ((haul.end = npf_reader_next(reader, &batch, &diag)) > 0) {
		haul.packets = reallocarray(haul.packets, haul.count + batch->count,
					    sizeof(*haul.packets));
		for (uint32_t i = 0; i < batch->count; i++) {
			struct npf_packet *packet = &haul.packets[haul.count++];

			packet->size = sizeof(*packet);
			assert_int_equal(npf_reader_packet(reader, i, packet), 0);
			assert_int_equal(packet->number, haul.packets->number + haul.count - 1);
			packet->data = memcpy(malloc(packet->caplen), packet->data, packet->caplen);
		}
	}
	return haul;
}

/* Stop, and expect this many packets in the only queue. */
static inline struct haul stop_and_haul(struct npf_live *live, size_t count)
{
	struct haul haul;

	npf_live_stop(live);
	haul = haul_in(live, 0);
	assert_int_equal(haul.end, 0);
	assert_int_equal(haul.count, count);
	return haul;
}

static inline void haul_free(struct haul haul)
{
	for (size_t i = 0; i < haul.count; i++)
		free((void *)haul.packets[i].data);
	free(haul.packets);
}

static inline void assert_frame(const struct npf_packet *packet, const void *frame, size_t size)
{
	assert_int_equal(packet->len, size);
	assert_int_equal(packet->caplen, size);
	assert_memory_equal(packet->data, frame, size);
}

static inline uint64_t drops_of(const struct npf_live_stats *stats)
{
	return stats->dropped[NPF_DROP_RING] + stats->dropped[NPF_DROP_POOL];
}

/* For a capture whose readers have ended. */
static inline struct npf_live_stats assert_accounted(struct npf_live *live, uint64_t sent)
{
	struct npf_live_stats stats = stats_of(live, NPF_ALL_QUEUES);

	assert_int_equal(stats.packets, sent);
	assert_int_equal(
		stats.delivered + stats.kernel_filtered + stats.filtered + drops_of(&stats), sent);
	return stats;
}

#endif
