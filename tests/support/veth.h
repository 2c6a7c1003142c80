/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Quiet veth pairs in a network namespace of the test's own. A failure fails the test. */
#ifndef TESTS_SUPPORT_VETH_H
#define TESTS_SUPPORT_VETH_H

#include <stddef.h>
#include <stdint.h>

/*
 * Move the calling thread, and the threads and processes that it starts from now on, to a new
 * namespace, with `lo` up. The last one's interfaces go with it. Skips the test without the
 * privilege.
 */
void veth_enter(void);

/* Make a pair with this many queues each way, and bring it up. It sends nothing of itself. */
void veth_pair(const char *name, const char *peer, unsigned int queues);

/* Run ip(8) with these words, such as "link set vb down". */
void veth_ip(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* A socket that sends on an interface, and receives nothing. */
int veth_socket(const char *name);

/* The peer's captures have seen the frame when this returns, unless the peer runs XDP. */
void veth_send(int fd, const void *frame, size_t size);

#define VETH_UDP_SIZE 60
#define VETH_UDP_SERIAL 42 /* the offset of the payload */

/*
 * Build a UDP frame of `size` bytes, at least VETH_UDP_SIZE, from 10.0.0.0 + `from`, port 1024, to
 * 10.0.0.0 + `to`. Its payload starts with `serial`, in host order.
 */
void veth_udp(uint8_t *frame, size_t size, uint32_t from, uint32_t to, uint16_t port,
	      uint32_t serial);

#endif
