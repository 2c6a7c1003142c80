// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "kmod/stream/inbox.h"

bool npf_inbox_post(struct npf_inbox *inbox, const struct npf_parcel *parcel)
{
	struct npf_packet packet = parcel->packet;
	bool room = npf_inbox_count(inbox) < NPF_INBOX_SIZE;

	if (!room || !npf_packet_keep(&packet))
		return false;
	spin_lock(&inbox->lock);
	room = inbox->count < NPF_INBOX_SIZE;
	if (room) {
		inbox->parcels[(inbox->first + inbox->count) % NPF_INBOX_SIZE] =
			(struct npf_parcel){ parcel->datagram, packet, parcel->partial };
		WRITE_ONCE(inbox->count, inbox->count + 1);
	}
	spin_unlock(&inbox->lock);
	if (!room)
		npf_packet_release(&packet);
	return room;
}

bool npf_inbox_take(struct npf_inbox *inbox, struct npf_parcel *parcel)
{
	bool any;

	spin_lock(&inbox->lock);
	any = inbox->count;
	if (any) {
		*parcel = inbox->parcels[inbox->first];
		inbox->first = (inbox->first + 1) % NPF_INBOX_SIZE;
		WRITE_ONCE(inbox->count, inbox->count - 1);
	}
	spin_unlock(&inbox->lock);
	return any;
}
