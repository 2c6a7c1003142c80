/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Sends frames on an interface, in groups. It exits on failure. */
#ifndef BENCH_LIVE_SENDER_H
#define BENCH_LIVE_SENDER_H

#include <stdint.h>
#include <sys/socket.h>

#define SENDER_GROUP 32

struct sender {
	int fd;
	uint64_t rate; /* packets a second; 0 for as fast as it can */
	uint64_t started_ns, sent;
	unsigned int count;
	struct iovec frames[SENDER_GROUP];
	struct mmsghdr messages[SENDER_GROUP];
};

void sender_open(struct sender *sender, const char *interface, uint64_t rate);

/* The frame must stay as it is until its group has gone, or until a flush. */
void sender_put(struct sender *sender, const void *frame, size_t size);
void sender_flush(struct sender *sender);

/* On the monotonic clock. */
uint64_t now_ns(void);
void sleep_until(uint64_t ns);

#endif
