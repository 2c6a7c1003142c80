/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Sends frames in non-linear buffers. From a packet socket's ring, the kernel copies only the
 * Ethernet header, and leaves the rest in the ring's pages.
 */
#ifndef TESTS_KERNEL_SUPPORT_PAGED_H
#define TESTS_KERNEL_SUPPORT_PAGED_H

#include <stddef.h>
#include <stdint.h>

#define PAGED_SIZE_MAX 1500
/* A frame must have arrived before this many more are sent. */
#define PAGED_SLOTS 512

struct paged {
	int fd;
	uint8_t *ring;
	uint32_t slot;
};

struct paged paged_open(const char *interface);
void paged_send(struct paged *paged, const void *frame, size_t size);
void paged_close(struct paged *paged);

#endif
