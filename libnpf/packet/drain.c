// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * From a queue's rings to its pool. The one copy packs the packets, puts back what the kernel took
 * off them, and merges the interfaces. It also frees the ring, which one held block would stall.
 */
#include "libnpf/abi.h"
#include "libnpf/live/device.h"
#include "libnpf/packet/packet.h"

#include <arpa/inet.h>
#include <linux/if_ether.h>
#include <net/if_arp.h>

#define TAG_SIZE 4u

struct sll {
	u16 pkttype, hatype, halen;
	u8 address[8];
	u16 protocol;
};

struct sll2 {
	u16 protocol, reserved;
	u32 ifindex;
	u16 hatype;
	u8 pkttype, halen;
	u8 address[8];
};

/* What goes before a packet's bytes, in place of the first `skip` of them. */
struct prefix {
	u8 bytes[sizeof(struct sll2) + TAG_SIZE];
	u32 size, skip;
};

static void add(struct prefix *prefix, const void *bytes, u32 size)
{
	memcpy(prefix->bytes + prefix->size, bytes, size);
	prefix->size += size;
}

static bool is_tpid(u32 type)
{
	return type == ETH_P_8021Q || type == ETH_P_8021AD;
}

/*
 * The type of what follows a stripped tag. Newer kernels give a cooked socket the one behind all
 * tags, though the inner ones still start the packet. So look for a tag that leads to that type,
 * unless an IP header's own length shows that it is the header that starts there.
 */
static u16 type_behind_tag(const struct npf_arrival *packet)
{
	u32 type = ntohs(packet->from->sll_protocol), next;
	const u8 *data = packet->data;

	if (packet->caplen < 6 || (type != ETH_P_IP && type != ETH_P_IPV6 && type != ETH_P_ARP))
		return type;
	next = npf_load(data + 2, 2);
	if (type == ETH_P_IP && data[0] >> 4 == 4 && next == packet->len)
		return type;
	if (type == ETH_P_IPV6 && data[0] >> 4 == 6 && npf_load(data + 4, 2) + 40 == packet->len)
		return type;
	return next == type || is_tpid(next) ? ETH_P_8021Q : type;
}

static void add_cooked(struct prefix *prefix, const struct npf_arrival *packet, u32 linktype)
{
	const struct sockaddr_ll *from = packet->from;
	u16 protocol = packet->tpid ? htons(packet->tpid) : from->sll_protocol;
	u8 address[8] = { 0 };

	/* The rest is left over from other packets. */
	memcpy(address, from->sll_addr, from->sll_halen < 8 ? from->sll_halen : 8);
	if (linktype == NPF_LINK_LINUX_SLL) {
		struct sll header = { htons(from->sll_pkttype), htons(from->sll_hatype),
				      htons(from->sll_halen), .protocol = protocol };

		memcpy(header.address, address, sizeof(address));
		add(prefix, &header, sizeof(header));
	} else {
		struct sll2 header = { protocol, .ifindex = htonl((u32)from->sll_ifindex),
				       htons(from->sll_hatype), from->sll_pkttype,
				       from->sll_halen };

		memcpy(header.address, address, sizeof(address));
		add(prefix, &header, sizeof(header));
	}
	if (packet->tpid)
		add(prefix, (u16[]){ htons(packet->tci), htons(type_behind_tag(packet)) },
		    TAG_SIZE);
}

static void make_prefix(struct prefix *prefix, const struct npf_arrival *packet, u32 linktype)
{
	prefix->size = prefix->skip = 0;
	if (npf_link_is_cooked(linktype)) {
		add_cooked(prefix, packet, linktype);
	} else if (packet->tpid && linktype == NPF_LINK_ETHERNET &&
		   packet->caplen >= 2 * ETH_ALEN) {
		prefix->skip = 2 * ETH_ALEN;
		add(prefix, packet->data, prefix->skip);
		add(prefix, (u16[]){ htons(packet->tpid), htons(packet->tci) }, TAG_SIZE);
	}
}

/* A loopback interface shows each packet going out, and then coming in. */
static bool is_wanted(const struct sockaddr_ll *from, u32 flags)
{
	if (from->sll_pkttype != PACKET_OUTGOING)
		return !(flags & NPF_LIVE_NO_INCOMING);
	return !(flags & NPF_LIVE_NO_OUTGOING) && from->sll_hatype != ARPHRD_LOOPBACK;
}

static void tell_of_cut(struct npf_rxq *queue, const struct npf_arrival *packet)
{
	struct npf_packet_queue *first = queue->live->queues->state;
	u32 chunk_size = first->rings->opts.block_size;

	if (packet->caplen >= chunk_size - NPF_RING_OVERHEAD &&
	    packet->caplen < queue->live->opts.snaplen && !atomic_exchange(&first->has_cut, true))
		npf_live_warn(
			queue->live,
			"a packet of %u bytes was cut to %u; keeping such packets whole takes "
			"chunks larger than %u bytes",
			packet->len, packet->caplen, chunk_size);
}

/* False if the pool is full. */
static bool store(struct npf_rxq *queue, const struct npf_arrival *packet, u32 interface)
{
	const struct npf_packet_queue *state = queue->state;
	struct prefix prefix;
	u32 added;
	u8 *to;

	if (!is_wanted(packet->from, queue->live->opts.flags))
		return true;
	if (unlikely(packet->caplen < packet->len))
		tell_of_cut(queue, packet);
	make_prefix(&prefix, packet, state->linktype);
	added = prefix.size - prefix.skip;
	to = npf_rxpool_put(queue->pool, (struct npf_rxentry){ packet->time_ns, packet->len + added,
							       packet->caplen + added, interface });
	if (!to)
		return false;
	if (prefix.size)
		to = mempcpy(to, prefix.bytes, prefix.size);
	memcpy(to, packet->data + prefix.skip, packet->caplen - prefix.skip);
	return true;
}

static bool is_spent(const struct npf_packet_queue *state, const struct npf_ring *ring)
{
	return state->ending && ring->taken >= ring->accepted;
}

/*
 * The ring with the earliest packet, or NULL. While the kernel holds back a block, which may have
 * an earlier one, the others wait for as long as they have room.
 */
static struct npf_ring *choose_ring(struct npf_packet_queue *state)
{
	struct npf_ring *best = NULL, *end = state->rings + state->ring_count;
	bool pending = false;

	for (struct npf_ring *ring = state->rings; ring < end; ring++) {
		if (!is_spent(state, ring) && npf_ring_peek(ring) &&
		    (!best || ring->head.time_ns < best->head.time_ns))
			best = ring;
	}
	/* Only now, so that whatever came before `best` is seen. */
	for (struct npf_ring *ring = state->rings; best && ring < end; ring++)
		pending |= !ring->has_head && !is_spent(state, ring) && npf_ring_pending(ring);
	for (struct npf_ring *ring = state->rings; pending && ring < end; ring++)
		pending = !npf_ring_crowded(ring);
	return pending ? NULL : best;
}

/* The kernel drops in both cases. The place tells whether the reader or the capture was late. */
static void count_drops(struct npf_packet_queue *state)
{
	for (u32 i = 0; i < state->ring_count; i++) {
		struct npf_ring *ring = &state->rings[i];

		if (!state->ending)
			npf_ring_count(ring);
		state->dropped[state->backed_up ? NPF_DROP_POOL : NPF_DROP_RING] += ring->dropped;
		ring->dropped = 0;
	}
}

static void set_backed_up(struct npf_packet_queue *state, bool backed_up)
{
	if (state->backed_up != backed_up)
		count_drops(state);
	state->backed_up = backed_up;
}

/* From here on, the rings yield just what their counts say that they hold. */
static void check_for_end(struct npf_rxq *queue)
{
	struct npf_packet_queue *state = queue->state;
	bool end = queue->live->stopped;

	for (u32 i = 0; i < state->ring_count; i++) {
		npf_ring_check(&state->rings[i]);
		end |= !!state->rings[i].err;
	}
	for (u32 i = 0; i < state->ring_count && end; i++)
		npf_packet_mute(state->rings[i].fd);
	count_drops(state);
	state->ending = end;
}

static int conclude(struct npf_rxq *queue, struct npf_diag *diag)
{
	const struct npf_packet_queue *state = queue->state;
	const struct npf_live *live = queue->live;

	for (u32 i = 0; i < state->ring_count; i++) {
		if (!is_spent(state, &state->rings[i]))
			return NPF_CAPTURE_IDLE;
	}
	for (u32 i = 0; i < state->ring_count; i++) {
		if (state->rings[i].err)
			return npf_netdev_fail_lost(live->opts.interfaces[i],
						    live->interfaces[i].ifindex, diag);
	}
	return NPF_CAPTURE_ENDED;
}

/*
 * A reader that has caught up takes one batch at a time, which is then still in the cache. If it
 * falls behind, the kernel's next block wakes the capture thread, which takes the rest.
 */
static u64 ration(const struct npf_rxq *queue)
{
	const struct npf_packet_queue *state = queue->state;

	return queue->sipping && state->ring_count == 1 && !npf_ring_crowded(state->rings)
		       ? NPF_BATCH_MAX
		       : UINT64_MAX;
}

int npf_packet_capture(struct npf_rxq *queue, bool check, struct npf_diag *diag)
{
	struct npf_packet_queue *state = queue->state;
	struct npf_ring *ring;

	if (check && !state->ending)
		check_for_end(queue);
	for (u64 left = ration(queue); left && (ring = choose_ring(state)); left--) {
		if (!store(queue, &ring->head, (u32)(ring - state->rings))) {
			set_backed_up(state, true);
			return NPF_CAPTURE_FULL;
		}
		npf_ring_pop(ring);
	}
	set_backed_up(state, false);
	return conclude(queue, diag);
}

void npf_packet_count(struct npf_rxq *queue, struct npf_live_stats *stats)
{
	struct npf_packet_queue *state = queue->state;

	count_drops(state);
	for (size_t i = 0; i < NPF_COUNT(state->dropped); i++)
		stats->dropped[i] += state->dropped[i];
	for (u32 i = 0; i < state->ring_count; i++) {
		const struct npf_ring *ring = &state->rings[i];

		stats->pool_size += (u64)ring->opts.blocks * ring->opts.block_size;
		if (ring->accepted > ring->taken)
			stats->packets += ring->accepted - ring->taken;
	}
}
