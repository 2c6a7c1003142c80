/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* An AF_XDP socket and its rings. The calls return a negative errno, and no message. */
#ifndef NPF_LIBNPF_LIVE_XSK_H
#define NPF_LIBNPF_LIVE_XSK_H

#include "vm/port.h"

#include <linux/if_xdp.h>
#include <stdatomic.h>

struct npf_xsk_ring {
	_Atomic u32 *producer, *consumer, *flags;
	union {
		struct xdp_desc *descs; /* rx and tx */
		u64 *addresses;		/* fill and completion */
	};
	u32 mask;
	void *map;
	size_t map_size;
};

struct npf_xsk {
	int fd;
	struct npf_xsk_ring rx, tx, fill, completion;
};

/* The least number of entries in each ring; 0 for no such ring. */
struct npf_xsk_sizes {
	u32 rx, tx, fill, completion;
};

/* Close it even if this fails. */
int npf_xsk_open(struct npf_xsk *xsk, const struct npf_xsk_sizes *sizes);
void npf_xsk_close(struct npf_xsk *xsk);

/* Give the first socket the memory that all of them use. */
int npf_xsk_register(struct npf_xsk *xsk, void *umem, size_t size, u32 frame_size);

/* With an `owner`, share its memory and its mode. Without, `flags` may have XDP_COPY. */
int npf_xsk_bind(struct npf_xsk *xsk, u32 ifindex, u32 queue, const struct npf_xsk *owner,
		 u16 flags);

bool npf_xsk_is_zero_copy(const struct npf_xsk *xsk);

/* The frames that were meant for it, and that the kernel dropped. */
u64 npf_xsk_dropped(const struct npf_xsk *xsk);

/* The position that only this side moves. */
static inline u32 npf_xsk_ours(_Atomic u32 *position)
{
	return atomic_load_explicit(position, memory_order_relaxed);
}

static inline u32 npf_xsk_theirs(_Atomic u32 *position)
{
	return atomic_load_explicit(position, memory_order_acquire);
}

static inline void npf_xsk_publish(_Atomic u32 *position, u32 value)
{
	atomic_store_explicit(position, value, memory_order_release);
}

#endif
