/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The tracker's benchmarks. Each prints lines of a name and a number, and exits on failure. */
#ifndef BENCH_STREAMS_TRACKER_H
#define BENCH_STREAMS_TRACKER_H

#include <npf/npf.h>

#include <stdbool.h>

/* Each takes its arguments, which end with NULL. */
void run_touch(char **args);
void run_crowd(char **args);
void run_read(char **args);
void run_files(char **args);
void run_overload(char **args);
void run_queue(char **args);

/* Returns a result of libnpf's, unless that is a failure. */
int must(int result);
void print(const char *name, uint64_t value);
uint64_t number(const char *text);

/* A tracker with one module. The sizes are filled in. */
struct npf_tracker *tracker_make(struct npf_tracker_opts opts, struct npf_module module);
struct npf_tracker_stats tracker_stats(struct npf_tracker *tracker);
/* Finish and free it, and hold it to having accounted for every packet. */
struct npf_tracker_stats tracker_end(struct npf_tracker *tracker);

struct npf_filter *filter_make(void);
void filter_add(struct npf_filter *filter, const char *text, uint32_t priority);

/* Packets that are made up, and fed a batch at a time. */
struct feeder {
	struct npf_tracker *tracker;
	struct npf_batch batch;
	uint8_t frames[NPF_BATCH_MAX][1500];
};

struct segment {
	uint32_t client, seq, ack;
	uint16_t port, length;
	uint8_t flags; /* of TCP; with none it is a UDP datagram */
	bool ipv6, reply;
};

void feeder_add(struct feeder *feeder, struct segment segment);
void feeder_flush(struct feeder *feeder);

/* Holds a thread to a rate. It sleeps rather than spins, so that it needs no core of its own. */
struct pace {
	int64_t due_ns;
};

void pace_spend(struct pace *pace, double ns);

#endif
