// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "libnpf/live/xsk.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

/* The kernel frees a queue some time after its last socket is closed. */
#define BIND_TRIES 200
#define BIND_PAUSE_US 10000

static int map_ring(int fd, struct npf_xsk_ring *ring, int option, u32 least,
		    const struct xdp_ring_offset *offsets, off_t place)
{
	bool has_descs = option == XDP_RX_RING || option == XDP_TX_RING;
	u32 size = 1;
	u8 *map;

	if (!least)
		return 0;
	while (size < least)
		size *= 2;
	if (setsockopt(fd, SOL_XDP, option, &size, sizeof(size)))
		return -errno;
	ring->map_size = offsets->desc + size * (has_descs ? sizeof(struct xdp_desc) : sizeof(u64));
	map = mmap(NULL, ring->map_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, place);
	if (map == MAP_FAILED)
		return -errno;
	ring->map = map;
	ring->producer = (_Atomic u32 *)(map + offsets->producer);
	ring->consumer = (_Atomic u32 *)(map + offsets->consumer);
	ring->flags = (_Atomic u32 *)(map + offsets->flags);
	ring->addresses = (u64 *)(map + offsets->desc);
	ring->mask = size - 1;
	/* A child's mapping would hold the socket, and so the interface's queue. */
	return madvise(map, ring->map_size, MADV_DONTFORK) ? -errno : 0;
}

int npf_xsk_open(struct npf_xsk *xsk, const struct npf_xsk_sizes *sizes)
{
	struct xdp_mmap_offsets at;
	socklen_t size = sizeof(at);
	int fd = socket(AF_XDP, SOCK_RAW | SOCK_CLOEXEC, 0), err;

	*xsk = (struct npf_xsk){ .fd = fd };
	if (fd < 0 || getsockopt(fd, SOL_XDP, XDP_MMAP_OFFSETS, &at, &size))
		return -errno;
	if (size < sizeof(at))
		return -EAFNOSUPPORT;
	err = map_ring(fd, &xsk->rx, XDP_RX_RING, sizes->rx, &at.rx, XDP_PGOFF_RX_RING);
	if (!err)
		err = map_ring(fd, &xsk->tx, XDP_TX_RING, sizes->tx, &at.tx, XDP_PGOFF_TX_RING);
	if (!err)
		err = map_ring(fd, &xsk->fill, XDP_UMEM_FILL_RING, sizes->fill, &at.fr,
			       XDP_UMEM_PGOFF_FILL_RING);
	if (!err)
		err = map_ring(fd, &xsk->completion, XDP_UMEM_COMPLETION_RING, sizes->completion,
			       &at.cr, XDP_UMEM_PGOFF_COMPLETION_RING);
	return err;
}

static void unmap_ring(struct npf_xsk_ring *ring)
{
	if (ring->map)
		munmap(ring->map, ring->map_size);
}

void npf_xsk_close(struct npf_xsk *xsk)
{
	unmap_ring(&xsk->rx);
	unmap_ring(&xsk->tx);
	unmap_ring(&xsk->fill);
	unmap_ring(&xsk->completion);
	if (xsk->fd >= 0)
		close(xsk->fd);
	*xsk = (struct npf_xsk){ .fd = -1 };
}

int npf_xsk_register(struct npf_xsk *xsk, void *umem, size_t size, u32 frame_size)
{
	struct xdp_umem_reg reg;

	/* Newer kernels give the padding a meaning. */
	memset(&reg, 0, sizeof(reg));
	reg.addr = (uintptr_t)umem;
	reg.len = size;
	reg.chunk_size = frame_size;
	return setsockopt(xsk->fd, SOL_XDP, XDP_UMEM_REG, &reg, sizeof(reg)) ? -errno : 0;
}

int npf_xsk_bind(struct npf_xsk *xsk, u32 ifindex, u32 queue, const struct npf_xsk *owner,
		 u16 flags)
{
	struct sockaddr_xdp address = {
		.sxdp_family = AF_XDP,
		.sxdp_flags = owner ? XDP_SHARED_UMEM : flags | XDP_USE_NEED_WAKEUP,
		.sxdp_ifindex = ifindex,
		.sxdp_queue_id = queue,
		.sxdp_shared_umem_fd = owner ? owner->fd : 0,
	};

	for (int tries = 1; bind(xsk->fd, (struct sockaddr *)&address, sizeof(address)); tries++) {
		if (errno != EBUSY || tries == BIND_TRIES)
			return -errno;
		usleep(BIND_PAUSE_US);
	}
	return 0;
}

bool npf_xsk_is_zero_copy(const struct npf_xsk *xsk)
{
	struct xdp_options options = { 0 };
	socklen_t size = sizeof(options);

	getsockopt(xsk->fd, SOL_XDP, XDP_OPTIONS, &options, &size);
	return options.flags & XDP_OPTIONS_ZEROCOPY;
}

/* The other counts are of descriptors, not of frames. */
u64 npf_xsk_dropped(const struct npf_xsk *xsk)
{
	struct xdp_statistics stats = { 0 };
	socklen_t size = sizeof(stats);

	getsockopt(xsk->fd, SOL_XDP, XDP_STATISTICS, &stats, &size);
	return stats.rx_dropped + stats.rx_ring_full;
}
