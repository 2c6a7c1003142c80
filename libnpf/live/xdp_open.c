// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Setting up the AF_XDP source: its memory, its sockets and its program. */
#include "libnpf/abi.h"
#include "libnpf/gate/gate.h"
#include "libnpf/gate/sys.h"
#include "libnpf/live/device.h"
#include "libnpf/live/driver.h"
#include "libnpf/live/pool.h"
#include "libnpf/live/xdp.h"

#include <errno.h>
#include <netpacket/packet.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

/* The kernel takes frames of 2 KiB, and of up to a page. */
#define FRAME_SHIFT_MIN 11
#define FRAME_SHIFT_MAX 12
#define INLET_FRAMES_MIN 16u
#define INLETS_MAX 65535u
#define CHUNK_FRAMES 256u
#define CHUNKS_MIN 8u

static int check_options(const struct npf_live_opts *opts, struct npf_diag *diag)
{
	if (!strcmp(opts->interfaces[0], "any"))
		return npf_fail(diag, -EINVAL, 0,
				"AF_XDP cannot take \"any\": name each interface");
	if (opts->flags & NPF_LIVE_NO_INCOMING)
		return npf_fail(diag, -EINVAL, 0, "AF_XDP does not see outgoing packets");
	if (opts->linktype && opts->linktype != NPF_LINK_ETHERNET)
		return npf_fail(diag, -EINVAL, 0, "AF_XDP has only the link type EN10MB");
	if (opts->offload && !strcmp(opts->offload, "cbpf"))
		return npf_fail(diag, -EINVAL, 0, "AF_XDP has no offload but ebpf and none");
	return 0;
}

static u32 frame_room(u32 shift)
{
	return (1u << shift) - XDP_PACKET_HEADROOM;
}

static int survey(struct npf_live *live, u32 index, struct npf_diag *diag)
{
	const char *name = live->opts.interfaces[index];
	struct npf_xdp *xdp = live->state;
	struct npf_netdev netdev;
	struct npf_driver_facts nic;
	int err = npf_netdev_find_up(name, &netdev, diag);

	if (err)
		return err;
	if (netdev.linktype != NPF_LINK_ETHERNET)
		return npf_fail(diag, -ENOTSUP, 0, "%s: AF_XDP takes only Ethernet", name);
	nic = npf_driver_ask(name);
	if (nic.mtu + NPF_FRAME_HEADERS > frame_room(FRAME_SHIFT_MAX))
		return npf_fail(diag, -EMSGSIZE, 0,
				"%s: its MTU is %u, and AF_XDP takes at most %u", name, nic.mtu,
				frame_room(FRAME_SHIFT_MAX) - NPF_FRAME_HEADERS);
	if (nic.mtu + NPF_FRAME_HEADERS > frame_room(xdp->frame_shift))
		xdp->frame_shift = FRAME_SHIFT_MAX;
	if (!nic.rx_channels)
		npf_live_warn(live,
			      "%s: the driver does not tell its queues; only the first is read",
			      name);
	if (nic.strips_tags)
		npf_live_warn(live,
			      "%s: AF_XDP does not see VLAN tags that the interface strips; "
			      "`ethtool -K %s rxvlan off` keeps them",
			      name, name);
	xdp->interfaces[index].channels = nic.rx_channels ? nic.rx_channels : 1;
	xdp->interfaces[index].first_inlet = xdp->inlet_count;
	xdp->inlet_count += xdp->interfaces[index].channels;
	return npf_live_declare(live, name, netdev.ifindex, NPF_LINK_ETHERNET, diag);
}

static int share_out(struct npf_live *live, struct npf_diag *diag)
{
	struct npf_xdp *xdp = live->state;
	u64 frames = live->opts.pool_size >> xdp->frame_shift;
	u32 inlets[NPF_QUEUES_MAX] = { 0 };

	if (frames * live->opts.queues > INT32_MAX)
		return npf_fail(diag, -E2BIG, 0, "the pools are too large for AF_XDP");
	for (u32 i = 0; i < xdp->inlet_count; i++)
		inlets[xdp->inlets[i].queue]++;
	for (u32 i = 0; i < xdp->inlet_count; i++) {
		struct npf_xdp_inlet *inlet = &xdp->inlets[i];
		u32 sharing = inlets[inlet->queue];

		inlet->frames = frames / sharing;
		if (inlet->frames < INLET_FRAMES_MIN)
			return npf_fail(diag, -EINVAL, 0,
					"a pool for %u hardware queues needs at least %u KiB",
					sharing,
					sharing * INLET_FRAMES_MIN << (xdp->frame_shift - 10));
		xdp->frames += inlet->frames;
	}
	return 0;
}

/* Like hardware queues of different interfaces meet, for the two directions of a tap. */
static int make_inlets(struct npf_live *live, struct npf_diag *diag)
{
	struct npf_xdp *xdp = live->state;

	if (!xdp->inlet_count || xdp->inlet_count > INLETS_MAX)
		return npf_fail(diag, -E2BIG, 0, "AF_XDP takes from 1 to %u hardware queues",
				INLETS_MAX);
	xdp->queues = calloc(live->opts.queues, sizeof(*xdp->queues));
	xdp->inlets = xdp->queues ? calloc(xdp->inlet_count, sizeof(*xdp->inlets)) : NULL;
	if (!xdp->inlets)
		return npf_no_memory(diag);
	for (u32 i = 0; i < live->interface_count; i++) {
		const struct npf_xdp_interface *interface = &xdp->interfaces[i];

		for (u32 channel = 0; channel < interface->channels; channel++)
			xdp->inlets[interface->first_inlet + channel] = (struct npf_xdp_inlet){
				.xsk.fd = -1,
				.fill_lock = PTHREAD_MUTEX_INITIALIZER,
				.interface = i,
				.channel = channel,
				.queue = channel % live->opts.queues,
			};
	}
	return share_out(live, diag);
}

static size_t umem_size(const struct npf_xdp *xdp)
{
	return (size_t)xdp->frames << xdp->frame_shift;
}

static int make_umem(struct npf_xdp *xdp, struct npf_diag *diag)
{
	void *umem = mmap(NULL, umem_size(xdp), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			  -1, 0);
	u32 frame = 0;

	if (umem == MAP_FAILED)
		return npf_no_memory(diag);
	xdp->umem = umem;
	madvise(umem, umem_size(xdp), MADV_HUGEPAGE);
	madvise(umem, umem_size(xdp), MADV_DONTFORK);
	/* NOLINTNEXTLINE(clang-analyzer-optin.portability.UnixAPI): mmap() refuses no frames */
	xdp->inlet_of = calloc(xdp->frames, sizeof(*xdp->inlet_of));
	if (!xdp->inlet_of)
		return npf_no_memory(diag);
	for (u32 i = 0; i < xdp->inlet_count; i++)
		for (u32 n = 0; n < xdp->inlets[i].frames; n++)
			xdp->inlet_of[frame++] = i;
	return 0;
}

static int attach(struct npf_live *live, bool *native, struct npf_diag *diag)
{
	struct npf_xdp *xdp = live->state;
	int err;

	xdp->map = npf_sys_map(BPF_MAP_TYPE_XSKMAP, "npf_sockets", sizeof(u32), sizeof(int),
			       xdp->inlet_count, 0);
	if (xdp->map == -EPERM)
		return npf_fail(diag, -EPERM, 0,
				"AF_XDP needs CAP_NET_RAW, CAP_NET_ADMIN, CAP_BPF and CAP_PERFMON");
	if (xdp->map < 0)
		return npf_fail(diag, xdp->map, 0, "cannot make a map of AF_XDP sockets: %s",
				strerror(-xdp->map));
	err = npf_live_open_gate(live, NPF_LINK_ETHERNET, xdp->map, diag);
	*native = true;
	for (u32 i = 0; !err && i < live->interface_count; i++) {
		bool in_driver = false;

		err = npf_gate_attach_xdp(live->gate, (int)live->interfaces[i].ifindex,
					  xdp->interfaces[i].first_inlet, &in_driver, diag);
		*native = *native && in_driver;
	}
	return err;
}

static int open_inlet(struct npf_live *live, u32 index, u16 flags, struct npf_diag *diag)
{
	struct npf_xdp *xdp = live->state;
	struct npf_xdp_inlet *inlet = &xdp->inlets[index];
	const char *name = live->opts.interfaces[inlet->interface];
	struct npf_xsk_sizes sizes = { .rx = inlet->frames,
				       .fill = inlet->frames,
				       .completion = NPF_XDP_FLIGHT_MAX };
	int err = npf_xsk_open(&inlet->xsk, &sizes);

	if (err == -EPERM)
		return npf_fail(diag, err, 0, "%s: AF_XDP needs CAP_NET_RAW", name);
	if (!err && !index)
		err = npf_xsk_register(&inlet->xsk, xdp->umem, umem_size(xdp),
				       1u << xdp->frame_shift);
	if (err == -ENOBUFS)
		return npf_fail(
			diag, -EPERM, 0,
			"AF_XDP locks %zu KiB of memory, which needs CAP_IPC_LOCK, a higher "
			"`ulimit -l` or a smaller pool",
			umem_size(xdp) >> 10);
	if (!err)
		err = npf_xsk_bind(&inlet->xsk, live->interfaces[inlet->interface].ifindex,
				   inlet->channel, index ? &xdp->inlets[0].xsk : NULL, flags);
	if (err == -EBUSY)
		return npf_fail(diag, err, 0, "%s: another AF_XDP socket has its queue %u", name,
				inlet->channel);
	if (err)
		return npf_fail(diag, err, 0, "%s: cannot open AF_XDP on queue %u: %s", name,
				inlet->channel, strerror(-err));
	return 0;
}

static void close_inlets(struct npf_xdp *xdp)
{
	for (u32 i = 0; xdp->inlets && i < xdp->inlet_count; i++)
		npf_xsk_close(&xdp->inlets[i].xsk);
}

static int open_inlets(struct npf_live *live, u16 flags, struct npf_diag *diag)
{
	struct npf_xdp *xdp = live->state;
	int err = 0;

	close_inlets(xdp);
	for (u32 i = 0; !err && i < xdp->inlet_count; i++)
		err = open_inlet(live, i, flags, diag);
	return err;
}

static int bind_all(struct npf_live *live, bool native, struct npf_diag *diag)
{
	struct npf_xdp *xdp = live->state;
	int err = open_inlets(live, native ? 0 : XDP_COPY, diag);

	/* The first socket's mode is that of all, and a later driver may lack it. */
	if (err && npf_xsk_is_zero_copy(&xdp->inlets[0].xsk))
		err = open_inlets(live, XDP_COPY, diag);
	if (err)
		return err;
	xdp->zero_copy = npf_xsk_is_zero_copy(&xdp->inlets[0].xsk);
	for (u64 frame = 0; frame < xdp->frames;) {
		u64 addresses[NPF_BATCH_MAX];
		u32 count = 0;

		while (count < NPF_BATCH_MAX && frame < xdp->frames)
			addresses[count++] = frame++ << xdp->frame_shift;
		npf_xdp_refill(xdp, addresses, count);
	}
	return 0;
}

/* Through a packet socket, so that it ends with the process. */
static int go_promiscuous(struct npf_live *live, struct npf_diag *diag)
{
	struct npf_xdp *xdp = live->state;

	xdp->promiscuous_fd = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);
	for (u32 i = 0; i < live->interface_count; i++) {
		struct packet_mreq request = { .mr_ifindex = (int)live->interfaces[i].ifindex,
					       .mr_type = PACKET_MR_PROMISC };

		if (xdp->promiscuous_fd < 0 ||
		    setsockopt(xdp->promiscuous_fd, SOL_PACKET, PACKET_ADD_MEMBERSHIP, &request,
			       sizeof(request)))
			return npf_fail(diag, -errno, 0, "%s: cannot set promiscuous mode: %m",
					live->opts.interfaces[i]);
	}
	return 0;
}

/* A chunk lists frames, and its size is the memory that they take. */
static int open_pools(struct npf_live *live, struct npf_diag *diag)
{
	struct npf_xdp *xdp = live->state;
	u32 frames = live->opts.pool_size >> xdp->frame_shift;
	u32 listed = live->opts.chunk_size ? live->opts.chunk_size >> xdp->frame_shift
					   : MIN(CHUNK_FRAMES, frames / CHUNKS_MIN);
	int err = 0;

	listed = MAX(listed, 1u);
	for (u32 i = 0; !err && i < live->opts.queues; i++) {
		err = npf_rxpool_open(&live->queues[i], MAX(frames / listed, 2u),
				      listed * NPF_LENT_SIZE, diag);
		if (!err)
			npf_rxpool_set_frame_size(live->queues[i].pool, 1u << xdp->frame_shift);
	}
	for (u32 i = 0; !err && i < xdp->inlet_count; i++)
		err = npf_rxq_watch(&live->queues[xdp->inlets[i].queue], xdp->inlets[i].xsk.fd,
				    diag);
	return err;
}

static void advise(const struct npf_live *live, bool native)
{
	const struct npf_xdp *xdp = live->state;

	for (u32 i = 0; i < live->interface_count; i++)
		npf_live_warn(
			live,
			"%s: AF_XDP takes the packets that it captures from the host's network "
			"stack, and does not see those that the host sends",
			live->opts.interfaces[i]);
	if (!xdp->zero_copy)
		npf_live_warn(live, "AF_XDP copies each packet, since a driver lacks %s",
			      native ? "zero-copy" : "XDP");
	if (live->opts.queues > 1)
		npf_live_warn(live, "with AF_XDP, both directions of a flow reach the same queue "
				    "only if the interface's hash is symmetric");
}

int npf_xdp_open(struct npf_live *live, struct npf_diag *diag)
{
	struct npf_xdp *xdp = calloc(1, sizeof(*xdp));
	bool native = false;
	int err;

	if (!xdp)
		return npf_no_memory(diag);
	live->state = xdp;
	xdp->map = xdp->promiscuous_fd = xdp->passing_link = -1;
	xdp->frame_shift = FRAME_SHIFT_MIN;
	xdp->takes_all = live->opts.offload && !strcmp(live->opts.offload, "none");
	err = check_options(&live->opts, diag);
	for (u32 i = 0; !err && i < live->opts.interface_count; i++)
		err = survey(live, i, diag);
	if (!err)
		err = make_inlets(live, diag);
	if (!err)
		err = make_umem(xdp, diag);
	if (!err)
		err = attach(live, &native, diag);
	if (!err)
		err = bind_all(live, native, diag);
	if (!err && live->opts.flags & NPF_LIVE_PROMISCUOUS)
		err = go_promiscuous(live, diag);
	if (!err)
		err = open_pools(live, diag);
	if (!err)
		advise(live, native);
	return err;
}

void npf_xdp_close(struct npf_live *live)
{
	struct npf_xdp *xdp = live->state;

	if (!xdp)
		return;
	npf_xdp_close_senders(xdp);
	close_inlets(xdp);
	if (xdp->map >= 0)
		close(xdp->map);
	if (xdp->promiscuous_fd >= 0)
		close(xdp->promiscuous_fd);
	if (xdp->umem)
		munmap(xdp->umem, umem_size(xdp));
	free(xdp->inlet_of);
	free(xdp->inlets);
	free(xdp->queues);
	free(xdp);
}
