// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "tests/kernel/support/paged.h"

#include "tests/support/test.h"
#include "tests/support/veth.h"

#include <linux/if_packet.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#define SLOT_SIZE 2048ul
#define RING_SIZE (PAGED_SLOTS * SLOT_SIZE)

struct paged paged_open(const char *interface)
{
	struct tpacket_req request = { 2 * SLOT_SIZE, PAGED_SLOTS / 2, SLOT_SIZE, PAGED_SLOTS };
	struct paged paged = { veth_socket(interface) };
	int version = TPACKET_V2;

	assert_int_equal(
		setsockopt(paged.fd, SOL_PACKET, PACKET_VERSION, &version, sizeof(version)), 0);
	assert_int_equal(
		setsockopt(paged.fd, SOL_PACKET, PACKET_TX_RING, &request, sizeof(request)), 0);
	paged.ring = mmap(NULL, RING_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, paged.fd, 0);
	assert_true(paged.ring != MAP_FAILED);
	return paged;
}

void paged_send(struct paged *paged, const void *frame, size_t size)
{
	struct tpacket2_hdr *header =
		(void *)(paged->ring + paged->slot++ % PAGED_SLOTS * SLOT_SIZE);

	assert_int_equal(header->tp_status, TP_STATUS_AVAILABLE);
	memcpy((uint8_t *)header + TPACKET_ALIGN(sizeof(*header)), frame, size);
	header->tp_len = size;
	header->tp_status = TP_STATUS_SEND_REQUEST;
	assert_int_equal(send(paged->fd, NULL, 0, 0), size);
}

void paged_close(struct paged *paged)
{
	munmap(paged->ring, RING_SIZE);
	close(paged->fd);
}
