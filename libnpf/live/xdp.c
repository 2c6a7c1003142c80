// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The AF_XDP source: it lends the frames of its UMEM to the pools. */
#include "libnpf/live/xdp.h"

#include "libnpf/abi.h"
#include "libnpf/clock.h"
#include "libnpf/gate/gate.h"
#include "libnpf/gate/sys.h"
#include "libnpf/live/device.h"
#include "libnpf/live/pool.h"

#include <errno.h>
#include <linux/membarrier.h>
#include <net/if.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* The frames taken from one inlet before the next has its turn. */
#define TURN 64u

static void wake_driver(struct npf_xdp_inlet *inlet)
{
	__sync_synchronize();
	if (npf_xsk_theirs(inlet->xsk.fill.flags) & XDP_RING_NEED_WAKEUP)
		recv(inlet->xsk.fd, NULL, 0, MSG_DONTWAIT);
}

void npf_xdp_refill(struct npf_xdp *xdp, const u64 *addresses, u32 count)
{
	u32 shift = xdp->frame_shift;

	for (u32 i = 0; i < count;) {
		u32 index = xdp->inlet_of[addresses[i] >> shift], at;
		struct npf_xdp_inlet *inlet = &xdp->inlets[index];
		struct npf_xsk_ring *fill = &inlet->xsk.fill;

		pthread_mutex_lock(&inlet->fill_lock);
		at = npf_xsk_ours(fill->producer);
		for (; i < count && xdp->inlet_of[addresses[i] >> shift] == index; i++)
			fill->addresses[at++ & fill->mask] = addresses[i] >> shift << shift;
		npf_xsk_publish(fill->producer, at);
		pthread_mutex_unlock(&inlet->fill_lock);
		if (xdp->zero_copy)
			wake_driver(inlet);
	}
}

void npf_xdp_release(struct npf_xdp *xdp, u64 *addresses, u32 count)
{
	u32 unheld = 0;

	for (u32 i = 0; i < count; i++)
		if (!xdp->holds ||
		    atomic_fetch_sub(&xdp->holds[addresses[i] >> xdp->frame_shift], 1) == 1)
			addresses[unheld++] = addresses[i];
	npf_xdp_refill(xdp, addresses, unheld);
}

static void recycle(struct npf_rxq *queue, const u8 *const *frames, u32 count)
{
	struct npf_xdp *xdp = queue->live->state;

	npf_xdp_reap(xdp);
	for (u32 i = 0; i < count;) {
		u64 addresses[NPF_BATCH_MAX];
		u32 taken = 0;

		while (taken < NPF_BATCH_MAX && i < count)
			addresses[taken++] = frames[i++] - xdp->umem;
		npf_xdp_release(xdp, addresses, taken);
	}
}

/* Returns how many frames it has lent, or -ENOSPC if the pool is full. */
static int take_turn(struct npf_rxq *queue, struct npf_xdp_inlet *inlet)
{
	struct npf_xdp *xdp = queue->live->state;
	struct npf_xsk_ring *rx = &inlet->xsk.rx;
	u32 at = npf_xsk_ours(rx->consumer), taken;
	u32 ready = npf_xsk_theirs(rx->producer) - at, count = MIN(ready, TURN);
	struct npf_rxentry entry = { .interface = inlet->interface };

	if (!count)
		return 0;
	entry.time_ns = npf_now_ns(CLOCK_REALTIME);
	for (taken = 0; taken < count; taken++) {
		const struct xdp_desc *desc = &rx->descs[(at + taken) & rx->mask];

		entry.len = desc->len;
		entry.caplen = desc->len;
		if (xdp->holds)
			atomic_store_explicit(&xdp->holds[desc->addr >> xdp->frame_shift], 1,
					      memory_order_relaxed);
		if (!npf_rxpool_lend(queue->pool, entry, xdp->umem + desc->addr))
			break;
	}
	npf_xsk_publish(rx->consumer, at + taken);
	return taken < count ? -ENOSPC : (int)taken;
}

/* Until a whole round finds nothing. Frames come back only between calls, so this ends. */
static int drain(struct npf_rxq *queue)
{
	struct npf_xdp *xdp = queue->live->state;
	struct npf_xdp_queue *ours = &xdp->queues[queue->index];

	for (u32 idle = 0; idle < xdp->inlet_count; idle++) {
		struct npf_xdp_inlet *inlet = &xdp->inlets[ours->turn];
		int taken = inlet->queue == queue->index ? take_turn(queue, inlet) : 0;

		if (++ours->turn == xdp->inlet_count)
			ours->turn = 0;
		if (taken < 0)
			return NPF_CAPTURE_FULL;
		if (taken)
			idle = -1;
	}
	return NPF_CAPTURE_IDLE;
}

/* With no socket in the map, the program leaves every frame to the host. */
static void stop(struct npf_live *live)
{
	struct npf_xdp *xdp = live->state;

	for (u32 key = 0; !xdp->shut && key < xdp->inlet_count; key++)
		npf_sys_delete(xdp->map, &key);
	xdp->shut = true;
}

static int check_interfaces(struct npf_live *live, struct npf_diag *diag)
{
	for (u32 i = 0; i < live->interface_count; i++) {
		u32 ifindex = live->interfaces[i].ifindex;
		struct npf_netdev netdev;
		int err = npf_netdev_get(ifindex, &netdev);

		if (err == -ENODEV || (!err && !(netdev.flags & IFF_UP)))
			return npf_netdev_fail_lost(live->opts.interfaces[i], ifindex, diag);
	}
	return 0;
}

/* A gate that cannot run the filter passes everything, which would cut the host off. */
static int check_filter(const struct npf_live *live, struct npf_diag *diag)
{
	const struct npf_xdp *xdp = live->state;

	if (xdp->takes_all || (!xdp->refused && npf_gate_level(live->gate) != NPF_GATE_NONE))
		return 0;
	return npf_fail(diag, -ENOTSUP, 0,
			"the kernel cannot run the filter, so AF_XDP would take every packet from "
			"the host; the offload \"none\" allows that");
}

static int follow(struct npf_live *live, struct npf_filter *const *filters, u32 count, bool flows,
		  struct npf_diag *diag)
{
	struct npf_xdp *xdp = live->state;
	int err = npf_gate_follow(live->gate, filters, count, flows, diag);

	if (err)
		return err;
	xdp->refused = npf_gate_level(live->gate) == NPF_GATE_NONE;
	err = check_filter(live, diag);
	if (err && live->started)
		npf_live_stop(live);
	/* The caller may free the filters now. */
	if (err)
		npf_gate_follow(live->gate, NULL, 0, false, NULL);
	return err;
}

static int capture(struct npf_rxq *queue, bool check, struct npf_diag *diag)
{
	struct npf_live *live = queue->live;
	struct npf_xdp *xdp = live->state;
	struct npf_xdp_queue *ours = &xdp->queues[queue->index];
	int status;

	if (!ours->draining) {
		ours->fault.size = sizeof(ours->fault);
		ours->err = check_filter(live, &ours->fault);
	}
	if (check && !ours->draining && !ours->err) {
		npf_xdp_reap(xdp);
		ours->err = check_interfaces(live, &ours->fault);
	}
	if (!ours->draining && (ours->err || live->stopped)) {
		stop(live);
		/* A grace period of RCU, after which no frame is on its way to a ring. */
		syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0);
		ours->draining = true;
	}
	status = drain(queue);
	if (status == NPF_CAPTURE_FULL || !ours->draining)
		return status;
	return ours->err ? npf_fail(diag, ours->err, 0, "%s", ours->fault.message)
			 : NPF_CAPTURE_ENDED;
}

static int start(struct npf_live *live, struct npf_diag *diag)
{
	struct npf_xdp *xdp = live->state;
	int err = check_filter(live, diag);

	if (err)
		return err;
	for (u32 key = 0; !err && key < xdp->inlet_count; key++)
		err = npf_sys_update(xdp->map, &key, &xdp->inlets[key].xsk.fd, 0);
	if (err || live->stopped) {
		xdp->shut = false;
		stop(live);
	}
	return err ? npf_fail(diag, err, 0, "cannot start AF_XDP: %s", strerror(-err)) : 0;
}

static void count(struct npf_rxq *queue, struct npf_live_stats *stats)
{
	struct npf_xdp *xdp = queue->live->state;

	for (u32 i = 0; i < xdp->inlet_count; i++)
		if (xdp->inlets[i].queue == queue->index)
			stats->dropped[NPF_DROP_RING] += npf_xsk_dropped(&xdp->inlets[i].xsk);
}

const struct npf_source npf_xdp_source = {
	.name = "xdp",
	.open = npf_xdp_open,
	.start = start,
	.stop = stop,
	.close = npf_xdp_close,
	.capture = capture,
	.recycle = recycle,
	.follow = follow,
	.count = count,
};
