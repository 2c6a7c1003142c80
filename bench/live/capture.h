/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* NPF and libpcap behind one signature, with a thread for each queue. They exit on failure. */
#ifndef BENCH_LIVE_CAPTURE_H
#define BENCH_LIVE_CAPTURE_H

#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#define SEND_ON "va"
#define CAPTURE_ON "vb"
#define UNHEARD "vc"
#define QUEUES_MAX 4

struct job {
	uint32_t queues;
	uint64_t memory;	/* for each queue */
	uint32_t threshold;	/* for NPF: unless 0, the queues are buddies */
	const char *offload;	/* for NPF */
	const char *expression; /* or NULL */
	const uint32_t *hosts;	/* or NULL: keep IPv4 from or to these, in network order */
	size_t host_count;
	uint64_t service_ns; /* what a consumer takes for each packet, asleep */
};

struct consumer {
	struct capture *capture;
	uint32_t queue;
	pthread_t thread;
	uint64_t due_ns, kept, sum;
} __attribute__((aligned(64)));

struct capture {
	struct job job;
	atomic_bool hurry; /* nothing more is sent, so nothing more can be lost */
	struct consumer consumers[QUEUES_MAX];
	uint64_t dropped; /* by the engine's own count */
};

struct engine {
	void (*open)(struct capture *capture);
	void (*read)(struct consumer *consumer);
	/* Have each read() return when it has had all that was captured. */
	void (*stop)(struct capture *capture);
	void (*close)(struct capture *capture);
};

extern const struct engine npf_engine, libpcap_engine;

void consume(struct consumer *consumer, const uint8_t *data, uint32_t caplen);

#endif
