// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "libnpf/live/forward.h"

#include "libnpf/abi.h"
#include "libnpf/live/device.h"
#include "libnpf/live/driver.h"
#include "libnpf/live/xdp.h"

#include <errno.h>
#include <net/if.h>
#include <netpacket/packet.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define PAUSE_US 50
/* A packet socket says the same of a busy driver and of one that will never take the packet. */
#define PAUSES_TO_REFUSAL 2000
#define PAUSES_AFTER_STOP 10000

struct npf_forwarder {
	u32 ifindex;
	u32 size_max;
	bool shares_frames; /* through the AF_XDP source */
	atomic_bool stuck;  /* a stop has waited in vain once, and waits no more */
	u32 fd_count;
	int fds[]; /* otherwise, one for each queue */
};

/* Past the queueing discipline, a packet is neither dropped there nor seen by any capture. */
static int open_socket(struct npf_forwarder *forwarder)
{
	struct sockaddr_ll address = { .sll_family = AF_PACKET,
				       .sll_ifindex = (int)forwarder->ifindex };
	int fd = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), on = 1;

	if (fd < 0)
		return -errno;
	forwarder->fds[forwarder->fd_count++] = fd;
	if (setsockopt(fd, SOL_PACKET, PACKET_QDISC_BYPASS, &on, sizeof(on)) ||
	    bind(fd, (struct sockaddr *)&address, sizeof(address)))
		return -errno;
	return 0;
}

static int check_target(struct npf_live *live, const struct npf_netdev *target,
			struct npf_diag *diag)
{
	const char *name = live->opts.forward;

	if (!target->ifindex)
		return npf_fail(diag, -EINVAL, 0, "cannot forward to \"any\": name an interface");
	for (u32 i = 0; i < live->interface_count; i++) {
		u32 linktype = npf_reader_linktype(&live->queues[0].reader, i);

		if (npf_link_is_cooked(linktype))
			return npf_fail(
				diag, -EINVAL, 0,
				"cannot forward packets with cooked headers, as from \"any\"");
		if (linktype != target->linktype)
			return npf_fail(diag, -EINVAL, 0,
					"cannot forward to %s: its link type is not that of %s",
					name, live->opts.interfaces[i]);
		if (target->flags & IFF_LOOPBACK && live->interfaces[i].ifindex == target->ifindex)
			return npf_fail(diag, -ELOOP, 0,
					"cannot forward to %s: each packet would be captured again",
					name);
	}
	return 0;
}

int npf_forwarder_open(struct npf_live *live, struct npf_diag *diag)
{
	const char *name = live->opts.forward;
	struct npf_forwarder *forwarder;
	struct npf_netdev target;
	int err = npf_netdev_find_up(name, &target, diag);

	if (!err)
		err = check_target(live, &target, diag);
	if (err)
		return err;
	forwarder = calloc(1, sizeof(*forwarder) + live->opts.queues * sizeof(int));
	if (!forwarder)
		return npf_no_memory(diag);
	live->forwarder = forwarder;
	forwarder->ifindex = target.ifindex;
	forwarder->size_max = npf_driver_ask(name).mtu + NPF_FRAME_HEADERS;
	if (live->source == &npf_xdp_source) {
		err = npf_xdp_open_senders(live, name, target.ifindex);
		forwarder->shares_frames = !err;
		if (!err)
			return 0;
		npf_live_warn(live, "%s: forwarding copies each packet, since AF_XDP says: %s",
			      name, strerror(-err));
	}
	do
		err = open_socket(forwarder);
	while (!err && forwarder->fd_count < live->opts.queues);
	if (err == -EPERM)
		return npf_fail(diag, err, 0, "%s: forwarding needs CAP_NET_RAW", name);
	return err ? npf_fail(diag, err, 0, "cannot forward to %s: %s", name, strerror(-err)) : 0;
}

void npf_forwarder_close(struct npf_live *live)
{
	struct npf_forwarder *forwarder = live->forwarder;

	for (u32 i = 0; forwarder && i < forwarder->fd_count; i++)
		close(forwarder->fds[i]);
	free(forwarder);
	live->forwarder = NULL;
}

int npf_forwarder_pause(const struct npf_live *live, u32 *pauses)
{
	if (++*pauses > PAUSES_AFTER_STOP && live->stopped)
		live->forwarder->stuck = true;
	if (live->forwarder->stuck)
		return -ETIMEDOUT;
	usleep(PAUSE_US);
	return 0;
}

static bool has_carrier(u32 ifindex)
{
	struct npf_netdev netdev;

	return !npf_netdev_get(ifindex, &netdev) && netdev.flags & IFF_RUNNING;
}

/* Whether the failure of a send, after this many pauses, is the interface's last word on it. */
static bool is_refusal(const struct npf_forwarder *forwarder, int error, u32 pauses)
{
	if (error == ENOBUFS)
		return pauses >= PAUSES_TO_REFUSAL ||
		       (pauses == 1 && !has_carrier(forwarder->ifindex));
	return error == EMSGSIZE || error == EINVAL;
}

static int send_copies(struct npf_rxq *queue, u64 mask, u32 *sent)
{
	const struct npf_forwarder *forwarder = queue->live->forwarder;
	const struct npf_batch *batch = &queue->reader.batch;
	struct mmsghdr messages[NPF_BATCH_MAX];
	struct iovec pieces[NPF_BATCH_MAX];
	u32 count = 0, pauses = 0;
	int err = 0;

	for (; mask; mask &= mask - 1, count++) {
		int i = __builtin_ctzll(mask);

		pieces[count] = (struct iovec){ (void *)batch->data[i], batch->len[i] };
		messages[count].msg_hdr =
			(struct msghdr){ .msg_iov = &pieces[count], .msg_iovlen = 1 };
	}
	for (u32 at = 0; at < count && !err;) {
		int done = sendmmsg(forwarder->fds[queue->index], messages + at, count - at, 0);
		int error = errno;

		if (done > 0) {
			*sent += done;
			at += done;
			pauses = 0;
		} else if (is_refusal(forwarder, error, pauses)) {
			at++;
			pauses = 0;
		} else if (error == EAGAIN || error == ENOBUFS || error == EINTR) {
			err = npf_forwarder_pause(queue->live, &pauses);
		} else {
			err = -error;
		}
	}
	return err;
}

static u64 sendable(const struct npf_batch *batch, u64 mask, u32 size_max)
{
	for (u64 rest = mask; rest; rest &= rest - 1) {
		int i = __builtin_ctzll(rest);

		if (batch->caplen[i] < batch->len[i] || batch->len[i] > size_max)
			mask &= ~(1ull << i);
	}
	return mask;
}

int npf_live_forward(struct npf_reader *reader, uint64_t mask, struct npf_diag *diag)
{
	struct npf_rxq *queue = npf_rxq_of(reader);
	const struct npf_forwarder *forwarder = queue ? queue->live->forwarder : NULL;
	u64 whole;
	u32 sent = 0;
	int err;

	if (!forwarder)
		return npf_fail(diag, -EINVAL, 0, "the capture has no interface to forward to");
	if (reader->batch.count < NPF_BATCH_MAX)
		mask &= (1ull << reader->batch.count) - 1;
	whole = sendable(&reader->batch, mask, forwarder->size_max);
	err = forwarder->shares_frames ? npf_xdp_send(queue, whole, &sent)
				       : send_copies(queue, whole, &sent);
	queue->forwarded += sent;
	queue->unforwarded += __builtin_popcountll(mask) - sent;
	if (err == -ENETDOWN || err == -ENXIO || err == -ENODEV)
		return npf_netdev_fail_lost(queue->live->opts.forward, forwarder->ifindex, diag);
	if (err)
		return npf_fail(diag, err, 0, "cannot forward to %s: %s", queue->live->opts.forward,
				strerror(-err));
	return 0;
}

uint8_t *npf_live_modify(struct npf_reader *reader, uint32_t index)
{
	if (!npf_rxq_of(reader) || index >= reader->batch.count)
		return NULL;
	return (uint8_t *)reader->batch.data[index];
}
