// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Forwarding from the AF_XDP source: a frame goes out from where it came in. */
#include "libnpf/gate/sys.h"
#include "libnpf/live/driver.h"
#include "libnpf/live/forward.h"
#include "libnpf/live/xdp.h"

#include <errno.h>
#include <linux/if_link.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

/* In copy mode a system call sends at most 32 frames, and then asks for another. */
#define EAGER_KICKS (NPF_BATCH_MAX / 32)
#define CLOSE_TRIES 1000

static struct npf_xdp_inlet *find_inlet(struct npf_live *live, u32 ifindex, u32 channel)
{
	struct npf_xdp *xdp = live->state;

	for (u32 i = 0; i < live->interface_count; i++)
		if (live->interfaces[i].ifindex == ifindex && channel < xdp->interfaces[i].channels)
			return &xdp->inlets[xdp->interfaces[i].first_inlet + channel];
	return NULL;
}

static int kick(const struct npf_xdp_sender *sender)
{
	return send(sender->xsk.fd, NULL, 0, MSG_DONTWAIT) < 0 ? -errno : 0;
}

/* Intel's drivers send with zero-copy only while the interface has a program. Any will do. */
static int attach_passing_program(u32 ifindex)
{
	struct npf_ebpf_function function = { 0 };
	int program, link;
	char why[64];

	aluk(&function, BPF_MOV, R0, XDP_PASS);
	plain(&function, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
	program = npf_sys_load(&function, true, why, sizeof(why));
	npf_ebpf_function_free(&function);
	if (program < 0)
		return program;
	link = npf_sys_link_xdp(program, (int)ifindex, XDP_FLAGS_DRV_MODE);
	close(program);
	return link;
}

/* The sockets of one hardware queue have one fill ring and one completion ring between them. */
static int open_sender(struct npf_live *live, u32 ifindex, u32 channel)
{
	struct npf_xdp *xdp = live->state;
	struct npf_xdp_sender *sender = &xdp->senders[xdp->sender_count++];
	struct npf_xdp_inlet *twin = find_inlet(live, ifindex, channel);
	struct npf_xsk_sizes sizes = { .tx = NPF_XDP_FLIGHT_MAX,
				       .fill = !twin,
				       .completion = twin ? 0 : NPF_XDP_FLIGHT_MAX };
	int err = npf_xsk_open(&sender->xsk, &sizes);

	pthread_mutex_init(&sender->lock, NULL);
	sender->completion = twin ? &twin->xsk.completion : &sender->xsk.completion;
	if (!err)
		err = npf_xsk_bind(&sender->xsk, ifindex, channel,
				   twin ? &twin->xsk : &xdp->inlets[0].xsk, 0);
	if (err || !xdp->zero_copy)
		return err;
	err = kick(sender);
	if (err == -ENXIO || err == -EINVAL)
		return err;
	/* The driver receives into this socket's fill ring, which stays empty. */
	if (!twin)
		npf_live_warn(live, "%s: its queue %u receives nothing while AF_XDP forwards to it",
			      live->opts.forward, channel);
	return 0;
}

int npf_xdp_open_senders(struct npf_live *live, const char *name, u32 ifindex)
{
	struct npf_xdp *xdp = live->state;
	u32 channels = npf_driver_ask(name).tx_channels;
	u32 count = channels ? MIN(channels, live->opts.queues) : 1;
	int err = 0;

	xdp->senders = calloc(count, sizeof(*xdp->senders));
	xdp->holds = calloc(xdp->frames, sizeof(*xdp->holds));
	if (!xdp->senders || !xdp->holds)
		err = -ENOMEM;
	if (xdp->zero_copy && !find_inlet(live, ifindex, 0))
		xdp->passing_link = attach_passing_program(ifindex);
	for (u32 i = 0; !err && i < count; i++)
		err = open_sender(live, ifindex, i);
	if (err)
		npf_xdp_close_senders(xdp);
	/* Sent frames come back when more arrive, so each inlet must keep some to receive them. */
	xdp->flight_max = NPF_XDP_FLIGHT_MAX;
	for (u32 i = 0; i < xdp->inlet_count; i++)
		xdp->flight_max = MIN(xdp->flight_max, MAX(xdp->inlets[i].frames / 2 / count, 1u));
	return err;
}

static void reap(struct npf_xdp *xdp, struct npf_xdp_sender *sender)
{
	struct npf_xsk_ring *ring = sender->completion;
	u32 at = npf_xsk_ours(ring->consumer), end = npf_xsk_theirs(ring->producer);

	while (at != end) {
		u64 addresses[NPF_BATCH_MAX];
		u32 count = 0;

		while (count < NPF_BATCH_MAX && at != end)
			addresses[count++] = ring->addresses[at++ & ring->mask];
		npf_xsk_publish(ring->consumer, at);
		sender->in_flight -= count;
		npf_xdp_release(xdp, addresses, count);
	}
}

void npf_xdp_reap(struct npf_xdp *xdp)
{
	for (u32 i = 0; i < xdp->sender_count; i++) {
		struct npf_xdp_sender *sender = &xdp->senders[i];

		if (pthread_mutex_trylock(&sender->lock))
			continue;
		reap(xdp, sender);
		pthread_mutex_unlock(&sender->lock);
	}
}

void npf_xdp_close_senders(struct npf_xdp *xdp)
{
	for (u32 i = 0; i < xdp->sender_count; i++) {
		struct npf_xdp_sender *sender = &xdp->senders[i];

		for (int tries = 0; sender->in_flight && tries < CLOSE_TRIES; tries++) {
			reap(xdp, sender);
			if (sender->in_flight && !kick(sender))
				usleep(1000);
		}
		npf_xsk_close(&sender->xsk);
	}
	if (xdp->passing_link >= 0)
		close(xdp->passing_link);
	xdp->passing_link = -1;
	free(xdp->senders);
	free(xdp->holds);
	xdp->senders = NULL;
	xdp->holds = NULL;
	xdp->sender_count = 0;
}

/* In copy mode, the kernel sends during the call, and EBUSY says that it dropped one frame. */
static int flush(struct npf_live *live, struct npf_xdp_sender *sender, u32 *refused)
{
	const struct npf_xdp *xdp = live->state;
	u32 kicks = 0, pauses = 0;

	for (;;) {
		int err = kick(sender);
		bool busy = err == -EAGAIN || err == -ENOBUFS || err == -EBUSY;

		if (!busy)
			return err;
		if (xdp->zero_copy)
			return 0;
		if (err == -EBUSY)
			++*refused;
		else if (++kicks > EAGER_KICKS && npf_forwarder_pause(live, &pauses))
			return -ETIMEDOUT;
	}
}

static int wait_for_room(struct npf_live *live, struct npf_xdp_sender *sender, u32 *refused)
{
	struct npf_xdp *xdp = live->state;
	u32 pauses = 0;
	int err = 0;

	for (reap(xdp, sender); !err && sender->in_flight == xdp->flight_max; reap(xdp, sender)) {
		err = flush(live, sender, refused);
		if (!err)
			err = npf_forwarder_pause(live, &pauses);
	}
	return err;
}

/* Put on the ring as many of the packets as may be in flight, and take those from the mask. */
static u32 post(struct npf_xdp *xdp, struct npf_xdp_sender *sender, const struct npf_batch *batch,
		u64 *mask)
{
	struct npf_xsk_ring *tx = &sender->xsk.tx;
	u32 at = npf_xsk_ours(tx->producer), count = 0;

	for (; *mask && sender->in_flight < xdp->flight_max; *mask &= *mask - 1) {
		int i = __builtin_ctzll(*mask);
		u64 address = batch->data[i] - xdp->umem;

		atomic_fetch_add(&xdp->holds[address >> xdp->frame_shift], 1);
		tx->descs[(at + count++) & tx->mask] = (struct xdp_desc){ address, batch->len[i] };
		sender->in_flight++;
	}
	npf_xsk_publish(tx->producer, at + count);
	return count;
}

int npf_xdp_send(struct npf_rxq *queue, u64 mask, u32 *sent)
{
	struct npf_xdp *xdp = queue->live->state;
	struct npf_xdp_sender *sender = &xdp->senders[queue->index % xdp->sender_count];
	int err = 0;

	pthread_mutex_lock(&sender->lock);
	while (mask && !err) {
		u32 posted, refused = 0;

		err = wait_for_room(queue->live, sender, &refused);
		if (err)
			break;
		posted = post(xdp, sender, &queue->reader.batch, &mask);
		err = flush(queue->live, sender, &refused);
		if (!err)
			*sent += posted - MIN(refused, posted);
	}
	pthread_mutex_unlock(&sender->lock);
	return err;
}
