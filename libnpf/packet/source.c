// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Setting up the sockets. They are bound from the opening on, but mute until the start. */
#include "libnpf/abi.h"
#include "libnpf/gate/gate.h"
#include "libnpf/live/device.h"
#include "libnpf/packet/packet.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <linux/filter.h>
#include <linux/if_ether.h>
#include <net/if_arp.h>
#include <unistd.h>

/* The least that holds a packet which the kernel has merged from several, up to 64 KiB. */
#define CHUNK_ROOMY (128u << 10)
#define CHUNK_LARGE (256u << 10)
#define BLOCKS_MIN 4u
#define CHUNKS_MIN 4u
#define RINGS_SHARE 4 /* of the pool: one part in so many */
#define RING_MAX (256u << 20)
/* A stop waits for the last block, so it is handed over soon whatever the options allow. */
#define RETIRE_MAX_MS 100u

struct plan {
	struct npf_netdev netdevs[NPF_INTERFACES_MAX];
	u32 groups[NPF_INTERFACES_MAX];
	u32 linktype;
	struct npf_ring_opts ring;
	u32 chunks;
};

int npf_packet_mute(int fd)
{
	struct sock_filter nothing = BPF_STMT(BPF_RET | BPF_K, 0);
	struct sock_fprog code = { 1, &nothing };

	return setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &code, sizeof(code));
}

/* The kernel allocates a block as a power of two of pages. */
static u32 choose_chunk_size(const struct npf_live_opts *opts, u32 fewest)
{
	u32 page = (u32)sysconf(_SC_PAGESIZE), size = page;

	if (opts->chunk_size) {
		while (size < opts->chunk_size)
			size *= 2;
		return size;
	}
	if (opts->pool_size / CHUNK_LARGE >= 128ull * opts->interface_count)
		return CHUNK_LARGE;
	for (size = CHUNK_ROOMY; size > page && opts->pool_size / size < fewest;)
		size /= 2;
	return size;
}

static u32 choose_retire_ms(const struct npf_live_opts *opts)
{
	/* In a merge, a block may wait for another that has just been opened. */
	u32 ms = opts->interface_count > 1 ? opts->flush_ms - opts->flush_ms / 2 : opts->flush_ms;

	if (opts->flags & NPF_LIVE_IMMEDIATE)
		return 0;
	return ms < RETIRE_MAX_MS ? ms : RETIRE_MAX_MS;
}

static int plan_memory(const struct npf_live *live, struct plan *plan, struct npf_diag *diag)
{
	const struct npf_live_opts *opts = &live->opts;
	u32 fewest = BLOCKS_MIN * opts->interface_count + CHUNKS_MIN;
	u32 size = choose_chunk_size(opts, fewest);
	u64 total = opts->pool_size / size, blocks = total / RINGS_SHARE / opts->interface_count;

	if (total < fewest)
		return npf_fail(diag, -EINVAL, 0,
				"a pool of %" PRIu64 " bytes is too small for %u chunks of %u",
				opts->pool_size, fewest, size);
	if (blocks > RING_MAX / size)
		blocks = RING_MAX / size;
	if (blocks < BLOCKS_MIN)
		blocks = BLOCKS_MIN;
	plan->ring =
		(struct npf_ring_opts){ size, (u32)blocks, choose_retire_ms(opts), opts->snaplen };
	plan->chunks = (u32)(total - blocks * opts->interface_count);
	return 0;
}

/* The kernel counts memberships, and ends this one with the socket. */
static int be_promiscuous(int fd, u32 ifindex)
{
	struct packet_mreq request = { .mr_ifindex = (int)ifindex, .mr_type = PACKET_MR_PROMISC };

	return setsockopt(fd, SOL_PACKET, PACKET_ADD_MEMBERSHIP, &request, sizeof(request));
}

static int bind_socket(const struct npf_rxq *queue, int fd, const struct npf_netdev *netdev)
{
	struct sockaddr_ll address = { AF_PACKET, htons(ETH_P_ALL), (int)netdev->ifindex };
	u32 flags = queue->live->opts.flags;
	int yes = 1;

	/* This saves the kernel a clone of each packet, but a fanout group ignores it. */
	if (flags & NPF_LIVE_NO_OUTGOING || netdev->hatype == ARPHRD_LOOPBACK)
		setsockopt(fd, SOL_PACKET, PACKET_IGNORE_OUTGOING, &yes, sizeof(yes));
	if (npf_packet_mute(fd) || bind(fd, (struct sockaddr *)&address, sizeof(address)))
		return -errno;
	if (flags & NPF_LIVE_PROMISCUOUS && netdev->ifindex && !queue->index &&
	    be_promiscuous(fd, netdev->ifindex))
		return -errno;
	return 0;
}

static int open_socket(struct npf_rxq *queue, struct plan *plan, u32 index, struct npf_diag *diag)
{
	const char *name = queue->live->opts.interfaces[index];
	struct npf_packet_queue *state = queue->state;
	int type = npf_link_is_cooked(plan->linktype) ? SOCK_DGRAM : SOCK_RAW;
	int fd = socket(AF_PACKET, type | SOCK_CLOEXEC, 0), err;

	if (fd < 0 && (errno == EPERM || errno == EACCES))
		return npf_fail(diag, -EPERM, 0, "%s: capturing needs the capability CAP_NET_RAW",
				name);
	if (fd < 0)
		return npf_live_fail_errno(diag, "cannot open a packet socket");
	err = npf_ring_open(&state->rings[state->ring_count++], fd, &plan->ring);
	if (err)
		return npf_fail(diag, err, 0, "%s: cannot make a ring of %u blocks of %u bytes: %s",
				name, plan->ring.blocks, plan->ring.block_size, strerror(-err));
	err = bind_socket(queue, fd, &plan->netdevs[index]);
	if (!err && queue->live->opts.queues > 1)
		err = npf_fanout_join(fd, !queue->index, &plan->groups[index]);
	if (err)
		return npf_fail(diag, err, 0, "%s: cannot attach to it: %s", name, strerror(-err));
	return npf_rxq_watch(queue, fd, diag);
}

static int open_queue(struct npf_rxq *queue, struct plan *plan, struct npf_diag *diag)
{
	u32 count = queue->live->opts.interface_count;
	struct npf_packet_queue *state = calloc(1, sizeof(*state) + count * sizeof(*state->rings));
	int err;

	if (!state)
		return npf_no_memory(diag);
	queue->state = state;
	state->linktype = plan->linktype;
	err = npf_rxpool_open(queue, plan->chunks, plan->ring.block_size, diag);
	for (u32 i = 0; i < count && !err; i++)
		err = open_socket(queue, plan, i, diag);
	return err;
}

static int open_source(struct npf_live *live, struct npf_diag *diag)
{
	const struct npf_live_opts *opts = &live->opts;
	struct plan plan = { 0 };
	int err = npf_netdevs_find_up(opts, plan.netdevs, &plan.linktype, diag);

	if (!err)
		err = plan_memory(live, &plan, diag);
	for (u32 i = 0; i < opts->interface_count && !err; i++)
		err = npf_live_declare(live, opts->interfaces[i], plan.netdevs[i].ifindex,
				       plan.linktype, diag);
	for (u32 i = 0; i < opts->queues && !err; i++)
		err = open_queue(&live->queues[i], &plan, diag);
	return err ? err : npf_live_open_gate(live, plan.linktype, -1, diag);
}

static int start(struct npf_live *live, struct npf_diag *diag)
{
	int err = 0;

	for (u32 i = 0; i < live->opts.queues; i++) {
		const struct npf_packet_queue *state = live->queues[i].state;

		for (u32 j = 0; j < state->ring_count && !err; j++)
			err = npf_gate_attach_socket(live->gate, state->rings[j].fd, diag);
	}
	return err;
}

static void stop(struct npf_live *live)
{
	for (u32 i = 0; i < live->opts.queues; i++) {
		const struct npf_packet_queue *state = live->queues[i].state;

		for (u32 j = 0; j < state->ring_count; j++)
			npf_packet_mute(state->rings[j].fd);
	}
}

static void close_source(struct npf_live *live)
{
	for (u32 i = 0; i < live->opts.queues; i++) {
		struct npf_packet_queue *state = live->queues[i].state;

		for (u32 j = 0; state && j < state->ring_count; j++)
			npf_ring_close(&state->rings[j]);
		free(state);
	}
}

const struct npf_source npf_packet_source = {
	.name = "packet",
	.open = open_source,
	.start = start,
	.stop = stop,
	.close = close_source,
	.capture = npf_packet_capture,
	.count = npf_packet_count,
};
