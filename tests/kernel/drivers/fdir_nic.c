// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * The model of an 82599 as the interface fdir0, in the namespace of the process that loads it. It
 * answers as ixgbe does, and receives whatever it is given to send, unless a rule drops that.
 */
#include "tests/support/i82599.h"

#include <linux/etherdevice.h>
#include <linux/module.h>
#include <linux/nsproxy.h>
#include <linux/version.h>

#define QUEUES 4

static struct net_device *device;
static struct i82599 chip;
static DEFINE_SPINLOCK(lock);

static netdev_tx_t transmit(struct sk_buff *skb, struct net_device *dev)
{
	int queue = I82599_DROPPED;

	spin_lock(&lock);
	if (!skb_linearize(skb))
		queue = i82599_receive(&chip, skb->data, skb->len);
	spin_unlock(&lock);
	if (queue == I82599_DROPPED) {
		dev_kfree_skb(skb);
		return NETDEV_TX_OK;
	}
	skb_orphan(skb);
	skb->protocol = eth_type_trans(skb, dev);
	skb_record_rx_queue(skb, queue);
	netif_rx(skb);
	return NETDEV_TX_OK;
}

static int set_features(struct net_device *dev, netdev_features_t features)
{
	chip.ntuple = features & NETIF_F_NTUPLE;
	return 0;
}

static int stop(struct net_device *dev)
{
	spin_lock_bh(&lock);
	for (u32 location = 0; location < I82599_RULES; location++)
		i82599_delete(&chip, location);
	spin_unlock_bh(&lock);
	return 0;
}

static void get_drvinfo(struct net_device *dev, struct ethtool_drvinfo *info)
{
	strscpy(info->driver, "ixgbe", sizeof(info->driver));
	strscpy(info->version, "a model, for tests", sizeof(info->version));
}

static int get_rxnfc(struct net_device *dev, struct ethtool_rxnfc *request, u32 *locations)
{
	int err;

	spin_lock_bh(&lock);
	err = i82599_rxnfc(&chip, request, locations);
	WARN_ON_ONCE(chip.duplicates || chip.replaced);
	spin_unlock_bh(&lock);
	return err;
}

static int set_rxnfc(struct net_device *dev, struct ethtool_rxnfc *request)
{
	return get_rxnfc(dev, request, NULL);
}

static u32 key_size(struct net_device *dev)
{
	return I82599_KEY;
}

static u32 table_size(struct net_device *dev)
{
	return I82599_TABLE;
}

static int get_rss(struct net_device *dev, u32 *table, u8 *key, u8 *function)
{
	if (table)
		memcpy(table, chip.table, sizeof(chip.table));
	if (key)
		memcpy(key, chip.key, sizeof(chip.key));
	if (function)
		*function = ETH_RSS_HASH_TOP;
	return 0;
}

static int set_rss(struct net_device *dev, const u32 *table, const u8 *key, u8 function)
{
	if (table)
		memcpy(chip.table, table, sizeof(chip.table));
	if (key)
		memcpy(chip.key, key, sizeof(chip.key));
	return 0;
}

#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 8, 0)
static int get_rxfh(struct net_device *dev, struct ethtool_rxfh_param *rss)
{
	return get_rss(dev, rss->indir, rss->key, &rss->hfunc);
}

static int set_rxfh(struct net_device *dev, struct ethtool_rxfh_param *rss,
		    struct netlink_ext_ack *extack)
{
	return set_rss(dev, rss->indir, rss->key, rss->hfunc);
}
#endif

static const struct net_device_ops device_ops = {
	.ndo_start_xmit = transmit,
	.ndo_set_features = set_features,
	.ndo_stop = stop,
};

static const struct ethtool_ops ethtool_ops = {
	.get_drvinfo = get_drvinfo,
	.get_link = ethtool_op_get_link,
	.get_rxnfc = get_rxnfc,
	.set_rxnfc = set_rxnfc,
	.get_rxfh_key_size = key_size,
	.get_rxfh_indir_size = table_size,
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 8, 0)
	.get_rxfh = get_rxfh,
	.set_rxfh = set_rxfh,
#else
	.get_rxfh = get_rss,
	.set_rxfh = set_rss,
#endif
};

static int __init load(void)
{
	int err;

	device = alloc_netdev_mqs(0, "fdir%d", NET_NAME_ENUM, ether_setup, 1, QUEUES);
	if (!device)
		return -ENOMEM;
	i82599_init(&chip, I82599_ETHERTYPE, QUEUES);
	chip.ntuple = false;
	dev_net_set(device, current->nsproxy->net_ns);
	eth_hw_addr_random(device);
	device->netdev_ops = &device_ops;
	device->ethtool_ops = &ethtool_ops;
	device->hw_features = NETIF_F_NTUPLE;
	device->priv_flags |= IFF_NO_QUEUE;
	device->priv_flags &= ~IFF_TX_SKB_SHARING;
	err = register_netdev(device);
	if (err)
		free_netdev(device);
	return err;
}

static void __exit unload(void)
{
	unregister_netdev(device);
	free_netdev(device);
}

module_init(load);
module_exit(unload);
MODULE_DESCRIPTION("A model of the 82599's Flow Director, for NPF's tests");
MODULE_LICENSE("Dual MIT/GPL");
