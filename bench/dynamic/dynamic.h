/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the benchmarks of following and of cutoffs share. All exit on failure. */
#ifndef BENCH_DYNAMIC_DYNAMIC_H
#define BENCH_DYNAMIC_DYNAMIC_H

#include "bench/live/sender.h"

#include <err.h>
#include <npf/npf.h>
#include <pcap/pcap.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

#define SEND_ON "va"
#define CAPTURE_ON "vb"
#define HEADERS 54
#define NOISE_SEGMENT 8 /* the least that the kernel cuts */
#define MILLISECOND 1000000ull
#define SECOND (1000 * MILLISECOND)

extern struct npf_diag diag;
/* The sender has finished. */
extern atomic_bool all_sent;

static inline void must(int result)
{
	if (result < 0)
		errx(1, "%s", diag.message);
}

/* Both engines get the same buffer memory and snap length. */
struct npf_live *open_npf(uint32_t follow, uint32_t flush_ms);
pcap_t *open_libpcap(bool immediate);
void set_libpcap_filter(pcap_t *handle, const char *expression);

/* Run `send` on a thread of its own, and then stop `live`, unless that is NULL. */
void start_sender(void (*send)(void), struct npf_live *live);
void join_sender(void);

/* Until the sender has finished, and nothing more comes. */
void read_libpcap(pcap_t *handle, pcap_handler handler);

/* A TCP frame's payload leaves in segments of NOISE_SEGMENT bytes. */
void noise_open(struct sender *sender);
void noise_send(const struct sender *sender, const uint8_t *frame, uint32_t size);

/* The packets that CAPTURE_ON has received, by its own count. */
uint32_t count_arrivals(void);

void run_ftp(char **args);
void run_cutoff(char **args);

#endif
