// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "kmod/tap.h"

#include "vm/port.h"

#include <linux/rtnetlink.h>

struct hook {
	struct packet_type type; /* its `dev` is NULL for all interfaces */
	struct npf_tap *tap;
	struct list_head link;
	netdevice_tracker tracker;
	bool promiscuous;
};

static LIST_HEAD(taps);

static bool wanted(const struct npf_tap *tap, const struct sk_buff *skb)
{
	if (skb->pkt_type == PACKET_LOOPBACK || !net_eq(dev_net(skb->dev), tap->net))
		return false;
	if (skb->pkt_type != PACKET_OUTGOING)
		return !(tap->flags & NPF_KMOD_NO_INCOMING);
	/* What is sent to the loopback interface comes by again as received. */
	return !(tap->flags & NPF_KMOD_NO_OUTGOING) && !(skb->dev->flags & IFF_LOOPBACK);
}

static int on_packet(struct sk_buff *skb, struct net_device *dev, struct packet_type *type,
		     struct net_device *original)
{
	struct npf_tap *tap = container_of(type, struct hook, type)->tap;
	struct npf_packet packet;

	if (wanted(tap, skb)) {
		npf_packet_init(&packet, skb, tap->linktype, tap->snaplen);
		tap->receive(tap, &packet);
	}
	consume_skb(skb);
	return NET_RX_SUCCESS;
}

static void free_scratch(struct npf_tap *tap)
{
	int cpu;

	if (!tap->scratch)
		return;
	for_each_possible_cpu(cpu)
		npf_free(*per_cpu_ptr(tap->scratch, cpu));
	free_percpu(tap->scratch);
	tap->scratch = NULL;
}

static int make_scratch(struct npf_tap *tap)
{
	int cpu;

	tap->scratch = alloc_percpu_gfp(u8 *, GFP_KERNEL_ACCOUNT);
	if (!tap->scratch)
		return -ENOMEM;
	for_each_possible_cpu(cpu) {
		u8 *scratch = npf_zalloc(tap->snaplen);

		if (!scratch) {
			free_scratch(tap);
			return -ENOMEM;
		}
		*per_cpu_ptr(tap->scratch, cpu) = scratch;
	}
	return 0;
}

void npf_tap_init(struct npf_tap *tap)
{
	get_net(tap->net);
	INIT_LIST_HEAD(&tap->hooks);
	rtnl_lock();
	list_add(&tap->link, &taps);
	rtnl_unlock();
}

static bool is_attached(const struct npf_tap *tap, u32 ifindex)
{
	for (u32 i = 0; i < tap->count; i++) {
		if (tap->ifindexes[i] == ifindex)
			return true;
	}
	return false;
}

static int add_hook(struct npf_tap *tap, struct net_device *dev)
{
	bool promiscuous = dev && tap->flags & NPF_KMOD_PROMISCUOUS;
	struct hook *hook = npf_zalloc(sizeof(*hook));
	int err = hook ? 0 : -ENOMEM;

	if (!err && promiscuous)
		err = dev_set_promiscuity(dev, 1);
	if (err) {
		npf_free(hook);
		return err;
	}
	hook->type.type = htons(ETH_P_ALL);
	hook->type.dev = dev;
	hook->type.func = on_packet;
	hook->type.af_packet_net = tap->net;
	/* Spares the stack a clone of each packet that it sends. */
	hook->type.ignore_outgoing = tap->flags & NPF_KMOD_NO_OUTGOING;
	hook->tap = tap;
	hook->promiscuous = promiscuous;
	netdev_hold(dev, &hook->tracker, GFP_KERNEL);
	list_add(&hook->link, &tap->hooks);
	return 0;
}

static int attach(struct npf_tap *tap, u32 ifindex)
{
	struct net_device *dev = ifindex ? __dev_get_by_index(tap->net, ifindex) : NULL;
	int err;

	if (tap->status || tap->started)
		return tap->status ?: -EBUSY;
	if (tap->count && (!ifindex || is_attached(tap, 0) || is_attached(tap, ifindex)))
		return -EEXIST;
	if (tap->count == NPF_KMOD_INTERFACES_MAX)
		return -E2BIG;
	if (ifindex && !dev)
		return -ENODEV;
	if (dev && !(dev->flags & IFF_UP))
		return -ENETDOWN;
	err = add_hook(tap, dev);
	if (!err)
		tap->ifindexes[tap->count++] = ifindex;
	return err;
}

int npf_tap_attach(struct npf_tap *tap, u32 ifindex)
{
	int err;

	rtnl_lock();
	err = attach(tap, ifindex);
	rtnl_unlock();
	return err;
}

int npf_tap_start(struct npf_tap *tap)
{
	int err = tap->scratch ? 0 : make_scratch(tap);
	struct hook *hook;

	if (err)
		return err;
	rtnl_lock();
	err = tap->status ?: tap->started ? -EBUSY : tap->count ? 0 : -EINVAL;
	if (!err) {
		tap->started = true;
		list_for_each_entry(hook, &tap->hooks, link)
			dev_add_pack(&hook->type);
	}
	rtnl_unlock();
	return err;
}

static void end(struct npf_tap *tap, int status)
{
	struct hook *hook, *next;

	if (tap->started && !list_empty(&tap->hooks)) {
		list_for_each_entry(hook, &tap->hooks, link)
			__dev_remove_pack(&hook->type);
		synchronize_net();
	}
	list_for_each_entry_safe(hook, next, &tap->hooks, link) {
		if (hook->promiscuous)
			dev_set_promiscuity(hook->type.dev, -1);
		netdev_put(hook->type.dev, &hook->tracker);
		list_del(&hook->link);
		npf_free(hook);
	}
	WRITE_ONCE(tap->status, status);
	if (tap->ended)
		tap->ended(tap);
}

void npf_tap_stop(struct npf_tap *tap)
{
	rtnl_lock();
	if (!tap->status)
		end(tap, -ESHUTDOWN);
	rtnl_unlock();
}

void npf_tap_destroy(struct npf_tap *tap)
{
	npf_tap_stop(tap);
	rtnl_lock();
	list_del(&tap->link);
	rtnl_unlock();
	free_scratch(tap);
	put_net(tap->net);
}

/*
 * An interface goes down before it is removed, or moved to another namespace. Only the first can
 * be foreseen, so for a move the status changes twice.
 */
static int on_event(struct notifier_block *block, unsigned long event, void *info)
{
	struct net_device *dev = netdev_notifier_info_to_dev(info);
	struct npf_tap *tap;

	if (event != NETDEV_DOWN && event != NETDEV_UNREGISTER)
		return NOTIFY_DONE;
	list_for_each_entry(tap, &taps, link) {
		if ((!tap->status || tap->status == -ENETDOWN) && net_eq(dev_net(dev), tap->net) &&
		    is_attached(tap, dev->ifindex))
			end(tap, event == NETDEV_DOWN && !dev->dismantle ? -ENETDOWN : -ENODEV);
	}
	return NOTIFY_DONE;
}

static struct notifier_block notifier = { .notifier_call = on_event };

int npf_taps_init(void)
{
	return register_netdevice_notifier(&notifier);
}

void npf_taps_exit(void)
{
	unregister_netdevice_notifier(&notifier);
}
