/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Packets on their way from other CPUs to their shard's. Callers have bottom halves off. */
#ifndef NPF_KMOD_STREAM_INBOX_H
#define NPF_KMOD_STREAM_INBOX_H

#include "kmod/packet.h"
#include "stream/packet/datagram.h"

/* Two rounds of a driver's polling. */
#define NPF_INBOX_SIZE 128

/* A packet that has been dissected. */
struct npf_parcel {
	struct npf_datagram datagram;
	struct npf_packet packet;
	bool partial; /* by its headers alone */
};

struct npf_inbox {
	spinlock_t lock; /* nests within the shard's */
	u32 first, count;
	struct npf_parcel parcels[NPF_INBOX_SIZE];
};

static inline u32 npf_inbox_count(const struct npf_inbox *inbox)
{
	return READ_ONCE(inbox->count);
}

/* False if there is no room, or no memory. */
bool npf_inbox_post(struct npf_inbox *inbox, const struct npf_parcel *parcel);

/* False if it is empty. The caller releases the packet, and must fetch its frame anew. */
bool npf_inbox_take(struct npf_inbox *inbox, struct npf_parcel *parcel);

#endif
