// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * One run of one experiment, on the veth pairs that time_live.py makes. It prints NAME=VALUE words.
 *
 *     live ENGINE burst PACKETS MEMORY SERVICE_NS FRAME_SIZE
 *     live ENGINE skew PACKETS MEMORY SERVICE_NS RATE THRESHOLD
 *     live ENGINE filter PACKETS MEMORY TRACE EXPRESSION
 *     live ENGINE set PACKETS MEMORY TRACE HOSTS
 *
 * ENGINE is "libpcap", or else NPF's offload, such as "ebpf".
 */
#include "bench/fields.h"
#include "bench/live/capture.h"
#include "bench/live/sender.h"
#include "bench/trace.h"
#include "libnpf/clock.h"

#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define FRAME_MIN 60
#define FRAME_MAX 1514
/* A consumer sleeps when it is this far ahead of its pace, and makes up no more when behind. */
#define PACE_SLACK_NS 1000000u
/* Of so many packets, each queue but the first gets one. */
#define SKEW_CYCLE 11
/* A set holds one in so many of the trace's hosts. */
#define LISTED_SHARE 64
/* The packets that go to one pair of interfaces before the other has its turn. */
#define TURN 256

static const struct engine *engine;
static struct capture capture;
static struct sender sender;

void consume(struct consumer *consumer, const uint8_t *data, uint32_t caplen)
{
	uint64_t service = consumer->capture->job.service_ns, now;

	consumer->kept++;
	consumer->sum += data[0] + data[caplen - 1];
	if (!service || consumer->capture->hurry)
		return;
	now = now_ns();
	if (consumer->due_ns + PACE_SLACK_NS < now)
		consumer->due_ns = now - PACE_SLACK_NS;
	consumer->due_ns += service;
	if (consumer->due_ns > now + PACE_SLACK_NS)
		sleep_until(consumer->due_ns);
}

static void *run_consumer(void *consumer)
{
	engine->read(consumer);
	return NULL;
}

static void begin(struct job job)
{
	capture = (struct capture){ .job = job };
	engine->open(&capture);
	for (uint32_t i = 0; i < job.queues; i++) {
		struct consumer *consumer = &capture.consumers[i];

		*consumer = (struct consumer){ &capture, i };
		if (pthread_create(&consumer->thread, NULL, run_consumer, consumer))
			errx(1, "cannot start a consumer");
	}
}

static void end_reading(void)
{
	capture.hurry = true;
	engine->stop(&capture);
	for (uint32_t i = 0; i < capture.job.queues; i++)
		pthread_join(capture.consumers[i].thread, NULL);
}

static void end(void)
{
	end_reading();
	engine->close(&capture);
}

static void print_counts(void)
{
	uint64_t kept = 0, sum = 0;

	for (uint32_t i = 0; i < capture.job.queues; i++) {
		kept += capture.consumers[i].kept;
		sum += capture.consumers[i].sum;
	}
	printf("kept=%" PRIu64 " sum=%" PRIu64 " dropped=%" PRIu64 "\n", kept, sum,
	       capture.dropped);
}

/* Frames that are sent over and over. */
struct loop {
	const struct record *frames;
	size_t count;
};

/* Returns the CPU time that it took, in which veth runs the receiving side too. */
static uint64_t send_some(struct sender *through, struct loop loop, uint64_t packets)
{
	uint64_t before = npf_now_ns(CLOCK_THREAD_CPUTIME_ID), first = through->sent;

	for (uint64_t i = first; i < first + packets; i++)
		sender_put(through, loop.frames[i % loop.count].data,
			   loop.frames[i % loop.count].caplen);
	sender_flush(through);
	return npf_now_ns(CLOCK_THREAD_CPUTIME_ID) - before;
}

static void measure_loss(struct job job, struct loop loop, uint64_t packets, uint64_t rate)
{
	sender_open(&sender, SEND_ON, rate);
	begin(job);
	send_some(&sender, loop, packets);
	printf("wall_ns=%" PRIu64 "\n", now_ns() - sender.started_ns);
	end();
	print_counts();
}

static int64_t others_cpu_ns(void)
{
	return (int64_t)(npf_now_ns(CLOCK_PROCESS_CPUTIME_ID) -
			 npf_now_ns(CLOCK_THREAD_CPUTIME_ID));
}

/*
 * A capture costs a fraction of what sending does, and less than that varies from run to run. So
 * the same frames go in short turns to a pair on which nothing captures.
 */
static void measure_cost(struct job job, struct loop loop, uint64_t packets)
{
	struct sender unheard, *senders[] = { &unheard, &sender };
	uint64_t spent[2] = { 0 };
	int64_t others;

	sender_open(&unheard, UNHEARD, 0);
	sender_open(&sender, SEND_ON, 0);
	begin(job);
	others = others_cpu_ns();
	for (uint64_t turn = 0; sender.sent < packets; turn++) {
		uint64_t now = packets - sender.sent < TURN ? packets - sender.sent : TURN;

		/* The second finds the frames in the cache. */
		for (uint64_t i = turn; i < turn + 2; i++)
			spent[i % 2] += send_some(senders[i % 2], loop, now);
	}
	end_reading();
	printf("unheard_ns=%" PRIu64 " heard_ns=%" PRIu64 " others_ns=%" PRId64 "\n", spent[0],
	       spent[1], others_cpu_ns() - others);
	engine->close(&capture);
	print_counts();
}

/* A UDP frame from 10.0.0.`host`, for another station, so that the host's stack ignores it. */
static struct record make_frame(uint8_t frame[FRAME_MAX], uint32_t size, uint8_t host)
{
	static const uint8_t headers[] = {
		2,    0, 0, 0, 0, 2, 2, 0, 0,  0,  0, 1, 8,  0,			   /* Ethernet */
		0x45, 0, 0, 0, 0, 0, 0, 0, 64, 17, 0, 0, 10, 0, 0, 0, 10, 0, 1, 1, /* IPv4 */
	};

	memcpy(memset(frame, 0, size), headers, sizeof(headers));
	be16(frame + 16, size - 14);
	be16(frame + 38, size - 34);
	frame[29] = host;
	return (struct record){ frame, size, size };
}

static void burst(struct job job, uint64_t packets, uint32_t size)
{
	uint8_t bytes[FRAME_MAX];
	struct record frame;

	if (size < FRAME_MIN || size > FRAME_MAX)
		errx(1, "a frame has from %d to %d bytes", FRAME_MIN, FRAME_MAX);
	frame = make_frame(bytes, size, 1);
	measure_loss(job, (struct loop){ &frame, 1 }, packets, 0);
}

/* Try hosts until each queue has one. */
static void find_hosts(uint8_t hosts[QUEUES_MAX])
{
	const struct engine *contestant = engine;
	uint8_t frame[FRAME_MAX];

	engine = &npf_engine;
	sender_open(&sender, SEND_ON, 0);
	for (uint8_t host = 1; host && memchr(hosts, 0, QUEUES_MAX); host++) {
		begin((struct job){ .queues = QUEUES_MAX, .memory = 1 << 20, .offload = "none" });
		sender_put(&sender, frame, make_frame(frame, FRAME_MIN, host).caplen);
		sender_flush(&sender);
		end();
		for (int i = 0; i < QUEUES_MAX; i++)
			hosts[i] = capture.consumers[i].kept ? host : hosts[i];
	}
	if (memchr(hosts, 0, QUEUES_MAX))
		errx(1, "a queue gets no packets");
	close(sender.fd);
	engine = contestant;
}

static void skew(struct job job, uint64_t packets, uint64_t rate)
{
	static uint8_t bytes[SKEW_CYCLE][FRAME_MAX];
	uint8_t hosts[QUEUES_MAX] = { 0 };
	struct record frames[SKEW_CYCLE];

	find_hosts(hosts);
	for (int i = 0; i < SKEW_CYCLE; i++)
		frames[i] = make_frame(bytes[i], FRAME_MIN, hosts[i < QUEUES_MAX ? i : 0]);
	job.queues = QUEUES_MAX;
	measure_loss(job, (struct loop){ frames, SKEW_CYCLE }, packets, rate);
}

static size_t load(const char *path, struct record **frames)
{
	struct trace trace = trace_map(path), copy = trace;
	struct record record;
	size_t count = 0;

	while (trace_next(&copy, &record))
		count++;
	*frames = count ? calloc(count, sizeof(**frames)) : NULL;
	if (!*frames)
		errx(1, "cannot load %s", path);
	for (size_t i = 0; i < count; i++)
		trace_next(&trace, &(*frames)[i]);
	return count;
}

/* Some of the trace's hosts, and others from 240.0.0.0/4, which it does not use. */
static uint32_t *make_hosts(const struct record *frames, size_t count, size_t wanted)
{
	uint32_t *hosts = calloc(wanted, sizeof(*hosts)), host;
	size_t listed = 0;

	if (!hosts)
		err(1, NULL);
	for (size_t i = 0; i < count && listed < wanted; i++) {
		if (frames[i].caplen < 34 || frames[i].data[12] != 8 || frames[i].data[13])
			continue;
		memcpy(&host, frames[i].data + 26, sizeof(host));
		if (be32toh(host) % LISTED_SHARE == 1 &&
		    !memmem(hosts, listed * sizeof(host), &host, sizeof(host)))
			hosts[listed++] = host;
	}
	for (; listed < wanted; listed++)
		hosts[listed] = htobe32(0xf0000000 | (uint32_t)listed * 0x9e3779b1);
	return hosts;
}

static uint64_t number(const char *text)
{
	return strtoull(text, NULL, 10);
}

static void replay(struct job job, uint64_t packets, const char *path, size_t host_count)
{
	struct record *frames;
	size_t count = load(path, &frames);
	uint32_t *hosts = host_count ? make_hosts(frames, count, host_count) : NULL;

	job.hosts = hosts;
	job.host_count = host_count;
	measure_cost(job, (struct loop){ frames, count }, packets);
	free(hosts);
	free(frames);
}

int main(int argc, char **argv)
{
	struct job job = { .queues = 1 };
	uint64_t packets;

	if (argc < 7)
		errx(1, "usage: see bench/live/main.c");
	engine = strcmp(argv[1], "libpcap") ? &npf_engine : &libpcap_engine;
	job.offload = argv[1];
	packets = number(argv[3]);
	job.memory = number(argv[4]);
	if (!strcmp(argv[2], "burst")) {
		job.service_ns = number(argv[5]);
		burst(job, packets, (uint32_t)number(argv[6]));
	} else if (!strcmp(argv[2], "skew") && argc == 8) {
		job.service_ns = number(argv[5]);
		job.threshold = (uint32_t)number(argv[7]);
		skew(job, packets, number(argv[6]));
	} else if (!strcmp(argv[2], "filter")) {
		job.expression = argv[6];
		replay(job, packets, argv[5], 0);
	} else if (!strcmp(argv[2], "set")) {
		replay(job, packets, argv[5], number(argv[6]));
	} else {
		errx(1, "usage: see bench/live/main.c");
	}
	return 0;
}
