// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "libnpf/packet/ring.h"

#include "libnpf/capture/prefetch.h"
#include "libnpf/clock.h"

#include <linux/if_ether.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#define FRAME_SIZE 2048u
/* Each header says where the next is, so the walk would wait for memory at each packet. */
#define FETCH_AHEAD 2048u

static int set(int fd, int level, int name, int value)
{
	return setsockopt(fd, level, name, &value, sizeof(value));
}

static size_t map_size(const struct npf_ring *ring)
{
	return (size_t)ring->slots * ring->slot_size;
}

/* A packet that is too long for its frame also comes whole, through the socket's own buffer. */
static int accept_long_packets(struct npf_ring *ring, u32 bytes)
{
	ring->spare = malloc(ring->opts.block_size);
	/* The kernel doubles the size. Without CAP_NET_ADMIN it also holds it to rmem_max. */
	if (!ring->spare || (set(ring->fd, SOL_SOCKET, SO_RCVBUFFORCE, (int)(bytes / 2)) &&
			     set(ring->fd, SOL_SOCKET, SO_RCVBUF, (int)(bytes / 2))))
		return -1;
	return set(ring->fd, SOL_PACKET, PACKET_COPY_THRESH, 1);
}

int npf_ring_open(struct npf_ring *ring, int fd, const struct npf_ring_opts *opts)
{
	bool frames = !opts->retire_ms;
	struct tpacket_req3 request = {
		.tp_block_size = opts->block_size,
		.tp_block_nr = frames ? opts->blocks / 2 : opts->blocks,
		.tp_frame_size = frames ? FRAME_SIZE : opts->block_size,
		.tp_retire_blk_tov = opts->retire_ms,
	};
	void *map;

	request.tp_frame_nr = request.tp_block_nr * (opts->block_size / request.tp_frame_size);
	*ring = (struct npf_ring){
		.fd = fd,
		.opts = *opts,
		.slot_size = request.tp_frame_size,
		.slots = request.tp_frame_nr,
	};
	if (set(fd, SOL_PACKET, PACKET_VERSION, frames ? TPACKET_V2 : TPACKET_V3) ||
	    (frames && accept_long_packets(ring, (u32)map_size(ring))) ||
	    setsockopt(fd, SOL_PACKET, PACKET_RX_RING, &request, sizeof(request)))
		return -errno;
	map = mmap(NULL, map_size(ring), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (map == MAP_FAILED)
		return -errno;
	ring->map = map;
	return 0;
}

void npf_ring_close(struct npf_ring *ring)
{
	if (ring->map)
		munmap(ring->map, map_size(ring));
	if (ring->fd >= 0)
		close(ring->fd);
	free(ring->spare);
}

static void *slot_at(const struct npf_ring *ring, u32 slot)
{
	return ring->map + (size_t)slot * ring->slot_size;
}

static struct tpacket_hdr_v1 *block_at(const struct npf_ring *ring, u32 slot)
{
	return &((struct tpacket_block_desc *)slot_at(ring, slot))->hdr.bh1;
}

static u32 *status_at(const struct npf_ring *ring, u32 slot)
{
	return ring->spare ? &((struct tpacket2_hdr *)slot_at(ring, slot))->tp_status
			   : &block_at(ring, slot)->block_status;
}

static bool is_ours(const struct npf_ring *ring, u32 slot)
{
	return npf_acquire(status_at(ring, slot)) & TP_STATUS_USER;
}

static void give_back(struct npf_ring *ring)
{
	/* For npf_ring_pending(): the kernel clears this only when it opens the block. */
	if (!ring->spare)
		block_at(ring, ring->slot)->num_pkts = 0;
	npf_release(status_at(ring, ring->slot), TP_STATUS_KERNEL);
	if (++ring->slot == ring->slots)
		ring->slot = 0;
}

static u16 tpid_of(u32 status, u16 tpid)
{
	if (!(status & TP_STATUS_VLAN_VALID))
		return 0;
	return status & TP_STATUS_VLAN_TPID_VALID ? tpid : ETH_P_8021Q;
}

static bool peek_block(struct npf_ring *ring)
{
	const struct tpacket3_hdr *header;

	while (!ring->left) {
		const struct tpacket_hdr_v1 *block = block_at(ring, ring->slot);

		if (!is_ours(ring, ring->slot))
			return false;
		ring->next = (u8 *)slot_at(ring, ring->slot) + block->offset_to_first_pkt;
		ring->left = block->num_pkts;
		if (!ring->left)
			give_back(ring);
	}
	header = (const struct tpacket3_hdr *)ring->next;
	ring->head = (struct npf_arrival){
		.data = ring->next + header->tp_mac,
		.from = (const struct sockaddr_ll *)(ring->next + TPACKET_ALIGN(sizeof(*header))),
		.time_ns = header->tp_sec * NPF_SECOND + header->tp_nsec,
		.caplen = header->tp_snaplen,
		.len = header->tp_len,
		.tpid = tpid_of(header->tp_status, header->hv1.tp_vlan_tpid),
		.tci = (u16)header->hv1.tp_vlan_tci,
	};
	for (u32 at = 0; at < header->tp_next_offset && at < FETCH_AHEAD; at += NPF_CACHE_LINE)
		__builtin_prefetch(ring->next + FETCH_AHEAD + at);
	ring->next += header->tp_next_offset;
	return true;
}

static bool receive_whole(struct npf_ring *ring)
{
	size_t room = ring->opts.block_size - NPF_RING_OVERHEAD;
	ssize_t size = recv(ring->fd, ring->spare, room, MSG_DONTWAIT);

	/* The socket's error comes ahead of its packets, once. */
	if (size < 0 && errno == ENETDOWN) {
		ring->err = -ENETDOWN;
		size = recv(ring->fd, ring->spare, room, MSG_DONTWAIT);
	}
	ring->head.data = ring->spare;
	ring->head.caplen = (u32)size;
	return size >= 0;
}

/* False for a packet that was too long for its frame, and found the socket's buffer full. */
static bool read_frame(struct npf_ring *ring)
{
	const u8 *frame = slot_at(ring, ring->slot);
	const struct tpacket2_hdr *header = (const struct tpacket2_hdr *)frame;

	ring->head = (struct npf_arrival){
		.data = frame + header->tp_mac,
		.from = (const struct sockaddr_ll *)(frame + TPACKET_ALIGN(sizeof(*header))),
		.time_ns = header->tp_sec * NPF_SECOND + header->tp_nsec,
		.caplen = header->tp_snaplen,
		.len = header->tp_len,
		.tpid = tpid_of(header->tp_status, header->tp_vlan_tpid),
		.tci = header->tp_vlan_tci,
	};
	if (header->tp_status & TP_STATUS_COPY)
		return receive_whole(ring);
	return header->tp_mac + header->tp_snaplen < FRAME_SIZE ||
	       header->tp_snaplen == header->tp_len || header->tp_snaplen == ring->opts.snaplen;
}

static bool peek_frame(struct npf_ring *ring)
{
	while (is_ours(ring, ring->slot)) {
		if (read_frame(ring))
			return true;
		ring->dropped++;
		npf_ring_pop(ring);
	}
	return false;
}

bool npf_ring_peek(struct npf_ring *ring)
{
	if (!ring->has_head)
		ring->has_head = ring->spare ? peek_frame(ring) : peek_block(ring);
	return ring->has_head;
}

void npf_ring_pop(struct npf_ring *ring)
{
	ring->has_head = false;
	ring->taken++;
	if (ring->spare || !--ring->left)
		give_back(ring);
}

bool npf_ring_pending(const struct npf_ring *ring)
{
	return !ring->spare && npf_peek(&block_at(ring, ring->slot)->num_pkts);
}

bool npf_ring_crowded(const struct npf_ring *ring)
{
	return is_ours(ring, (ring->slot + ring->slots / 2) % ring->slots);
}

void npf_ring_count(struct npf_ring *ring)
{
	struct tpacket_stats stats = { 0 };
	socklen_t size = sizeof(stats);

	/* Reading clears them, and `tp_packets` includes the drops. */
	getsockopt(ring->fd, SOL_PACKET, PACKET_STATISTICS, &stats, &size);
	ring->accepted += stats.tp_packets - stats.tp_drops;
	ring->dropped += stats.tp_drops;
}

void npf_ring_check(struct npf_ring *ring)
{
	int err = 0;
	socklen_t size = sizeof(err);

	if (!getsockopt(ring->fd, SOL_SOCKET, SO_ERROR, &err, &size) && err)
		ring->err = -err;
}
