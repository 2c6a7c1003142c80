// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "libnpf/abi.h"
#include "libnpf/clock.h"
#include "libnpf/follow/memo.h"
#include "libnpf/follow/transfers.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

#define KINDS (NPF_FOLLOW_FTP | NPF_FOLLOW_FRAGMENTS | NPF_FOLLOW_CONNECTION)

enum {
	FLOWS_DEFAULT = 1000000,
	DATAGRAMS_MAX = 65536,
};

enum {
	TCP_FLOWS, /* wanted until a FIN or RST */
	OTHER_FLOWS,
	/* `seen` after the first fragment, and wanted if it was kept; `count` came before it. */
	DATAGRAMS,
	MEMOS,
};

struct npf_follower {
	u32 flags;
	struct npf_memo memos[MEMOS];
	struct npf_transfers *transfers; /* NULL without NPF_FOLLOW_FTP */
	u64 early_fragments;
};

int npf_follower_new(const struct npf_follower_opts *opts, struct npf_follower **follower,
		     struct npf_diag *diag)
{
	struct npf_follower_opts ours = { .size = sizeof(ours) };
	int err = npf_abi_read(&ours, sizeof(ours), opts, diag);
	u32 limit = ours.limit ? ours.limit : FLOWS_DEFAULT;
	struct npf_follower *made;

	if (err)
		return err;
	if (!(ours.flags & KINDS) || ours.flags & ~(KINDS | NPF_FOLLOW_DEEP))
		return npf_fail(diag, -EINVAL, 0, "the flags %#x are unknown, or follow nothing",
				ours.flags);
	made = calloc(1, sizeof(*made));
	if (!made)
		return npf_no_memory(diag);
	made->flags = ours.flags;
	made->memos[TCP_FLOWS] = (struct npf_memo){ limit, 600 * NPF_SECOND };
	made->memos[OTHER_FLOWS] = (struct npf_memo){ limit, 60 * NPF_SECOND };
	made->memos[DATAGRAMS] = (struct npf_memo){ DATAGRAMS_MAX, 60 * NPF_SECOND };
	for (size_t i = 0; i < MEMOS; i++)
		npf_memo_init(&made->memos[i]);
	if (ours.flags & NPF_FOLLOW_FTP)
		err = npf_transfers_new(ours.flags & NPF_FOLLOW_DEEP, &made->transfers, diag);
	if (err)
		npf_follower_free(made);
	else
		*follower = made;
	return err;
}

void npf_follower_free(struct npf_follower *follower)
{
	if (!follower)
		return;
	npf_transfers_free(follower->transfers);
	for (size_t i = 0; i < MEMOS; i++)
		npf_memo_free(&follower->memos[i]);
	free(follower);
}

/* Returns whether the packet is kept, or an error. `kept` tells whether it is already. */
static int follow_flow(struct npf_follower *follower, const struct npf_follow_packet *packet,
		       int64_t now, bool kept)
{
	bool tcp = packet->flow.protocol == IPPROTO_TCP;
	struct npf_memo *memo = &follower->memos[tcp ? TCP_FLOWS : OTHER_FLOWS];
	struct npf_follow_key key = npf_follow_both_ways(&packet->flow);
	struct npf_memo_entry *entry = npf_memo_find(memo, &key, now);

	/* A new connection on the ports of one that has ended. */
	if (entry && !entry->wanted && (packet->tcp_flags & (TH_SYN | TH_ACK)) == TH_SYN) {
		npf_memo_remove(memo, entry);
		entry = NULL;
	}
	if (!entry) {
		int claimed = tcp && follower->transfers
				      ? npf_transfers_claim(follower->transfers, &packet->flow, now)
				      : 0;

		if (claimed < 0)
			return claimed;
		if (!claimed && !(kept && follower->flags & NPF_FOLLOW_CONNECTION))
			return kept;
		entry = npf_memo_get(memo, &key, now);
		if (!entry)
			return -ENOMEM;
		entry->wanted = true;
	}
	if (packet->tcp_flags & (TH_FIN | TH_RST))
		entry->wanted = false;
	return 1;
}

/* Returns as follow_flow() does. */
static int follow_later_fragment(struct npf_follower *follower, const struct npf_follow_key *key,
				 int64_t now, bool kept)
{
	struct npf_memo_entry *entry = npf_memo_get(&follower->memos[DATAGRAMS], key, now);

	if (!entry)
		return -ENOMEM;
	entry->count += !entry->seen && !kept;
	return kept || entry->wanted;
}

static int note_first_fragment(struct npf_follower *follower, const struct npf_follow_key *key,
			       int64_t now, bool wanted)
{
	struct npf_memo_entry *entry = npf_memo_get(&follower->memos[DATAGRAMS], key, now);

	if (!entry)
		return -ENOMEM;
	if (wanted)
		follower->early_fragments += entry->count;
	entry->count = 0;
	entry->seen = true;
	entry->wanted = wanted;
	return 0;
}

static int follow_packet(struct npf_follower *follower, const struct npf_batch *batch, u32 index,
			 int64_t now, int kept)
{
	struct npf_follow_packet packet;
	bool tcp, whole;
	int err = 0;

	for (size_t i = 0; i < MEMOS; i++) {
		if (follower->memos[i].count)
			npf_memo_expire(&follower->memos[i], now);
	}
	npf_follow_read(batch->data[index], batch->caplen[index], batch->linktype,
			follower->flags & NPF_FOLLOW_DEEP, &packet);
	for (u32 i = 0; i < packet.fragment_count && kept >= 0; i++) {
		if (!packet.fragments[i].first)
			kept = follow_later_fragment(follower, &packet.fragments[i].datagram, now,
						     kept);
	}
	if (kept >= 0 && packet.flow.version &&
	    follower->flags & (NPF_FOLLOW_FTP | NPF_FOLLOW_CONNECTION))
		kept = follow_flow(follower, &packet, now, kept);
	if (kept < 0)
		return kept;

	/* FTP alone needs the fragments of TCP, and no others. */
	tcp = packet.flow.version && packet.flow.protocol == IPPROTO_TCP;
	whole = tcp || follower->flags & (NPF_FOLLOW_FRAGMENTS | NPF_FOLLOW_CONNECTION);
	for (u32 i = 0; i < packet.fragment_count && !err; i++) {
		if (packet.fragments[i].first)
			err = note_first_fragment(follower, &packet.fragments[i].datagram, now,
						  kept && whole);
	}
	if (!err && kept && follower->transfers && (tcp || packet.fragment_count))
		err = npf_transfers_learn(follower->transfers, batch, index, now);
	return err ? err : kept;
}

int npf_follow(struct npf_follower *follower, const struct npf_batch *batch,
	       const int64_t *times_ns, uint64_t *kept)
{
	if (batch->count > NPF_BATCH_MAX)
		return -EINVAL;
	for (u32 i = 0; i < batch->count; i++) {
		int ret = follow_packet(follower, batch, i, times_ns[i], *kept >> i & 1);

		if (ret < 0)
			return ret;
		if (ret)
			*kept |= 1ull << i;
	}
	return 0;
}

int npf_follower_get_stats(struct npf_follower *follower, struct npf_follower_stats *stats)
{
	struct npf_follower_stats ours = { .early_fragments = follower->early_fragments };

	for (size_t i = 0; i < MEMOS; i++)
		ours.forgotten += follower->memos[i].lost;
	if (follower->transfers)
		ours.forgotten += npf_transfers_lost(follower->transfers);
	return npf_abi_write(stats, &ours, sizeof(ours));
}
