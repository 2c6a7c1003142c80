// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* A client's descriptor. All that comes from userspace is copied and checked here or in orders.c.
 */
#include "kmod/stream/client.h"

#include "kmod/memory.h"
#include "kmod/stream/assembly.h"

#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/module.h>
#include <linux/nospec.h>
#include <linux/poll.h>
#include <linux/uaccess.h>

static bool are_sound_settings(const struct npf_ks_settings *settings)
{
	return settings->flags < 2 * NPF_KS_FAST && settings->policy < NPF_STACKS &&
	       settings->snaplen && settings->snaplen <= NPF_KMOD_SNAPLEN_MAX &&
	       !settings->reserved && settings->memory >= NPF_KS_MEMORY_MIN &&
	       settings->timeout_ns && settings->established_timeout_ns;
}

static int check(const struct npf_ks_open *opts)
{
	if (opts->version != NPF_KS_VERSION)
		return -EPROTO;
	if (!opts->queues || opts->queues > NPF_KS_QUEUES_MAX || !PAGE_ALIGNED(opts->ring_size) ||
	    opts->ring_size < NPF_KS_RING_MIN || opts->ring_size > NPF_KS_RING_MAX ||
	    opts->flush_ms > NPF_KS_WAIT_MAX_MS || !are_sound_settings(&opts->settings) ||
	    opts->priority >= NPF_PRIORITIES || opts->base_threshold > 100 ||
	    opts->priorities > NPF_PRIORITIES || opts->module_count > NPF_KS_MODULES_MAX)
		return -EINVAL;
	if (memchr_inv(opts->reserved, 0, sizeof(opts->reserved)) ||
	    memchr_inv(opts->modules + opts->module_count, 0,
		       (NPF_KS_MODULES_MAX - opts->module_count) * sizeof(*opts->modules)))
		return -EINVAL;
	for (u32 i = 0; i < opts->module_count; i++) {
		const struct npf_ks_module *module = &opts->modules[i];

		if (module->flags >= 2 * NPF_KS_MODULE_PICKS || module->protocols > 7 ||
		    module->parent > i)
			return -EINVAL;
	}
	return 0;
}

static void free_client(struct npf_client *client)
{
	if (client->assembly)
		npf_assembly_leave(client);
	for (u32 i = 0; client->rings && i < client->opts.queues && client->rings[i].size; i++)
		npf_ring_free(&client->rings[i]);
	fput(client->session_file);
	npf_free(client->rings);
	npf_free(client);
}

static int make_rings(struct npf_client *client)
{
	const struct npf_ks_open *opts = &client->opts;
	int err = 0;

	client->rings = npf_zalloc(opts->queues * sizeof(*client->rings));
	if (!client->rings)
		return -ENOMEM;
	for (u32 i = 0; i < opts->queues && !err; i++)
		err = npf_ring_init(&client->rings[i], opts->ring_size, opts->flush_ms);
	return err;
}

static int take_orders(struct npf_client *client, const struct npf_ks_sync *sync)
{
	const struct npf_ks_order __user *orders = u64_to_user_ptr(sync->orders);
	struct npf_ks_order order;
	int err = 0;

	for (u32 i = 0; i < sync->order_count && !err; i++) {
		err = copy_from_user(&order, orders + i, sizeof(order))
			      ? -EFAULT
			      : npf_client_order(client, &order);
	}
	return err;
}

static void show(struct npf_client *client, struct npf_ks_sync *sync)
{
	const struct npf_assembly *assembly = client->assembly;
	struct npf_ring *ring = &client->rings[sync->queue];

	/* First, so that no record which is older than it is still to come. */
	sync->clock = npf_assembly_clock(assembly);
	spin_lock_bh(&ring->lock);
	sync->head = npf_ring_show(ring);
	sync->counts = ring->counts;
	spin_unlock_bh(&ring->lock);
	for (u32 i = sync->queue; i < assembly->shard_count; i += client->opts.queues)
		sync->counts.memory += READ_ONCE(assembly->shards[i].core.counts.memory);
}

static long synchronise(struct npf_client *client, void __user *user)
{
	struct npf_ks_sync sync;
	struct npf_ring *ring;
	int err;

	if (copy_from_user(&sync, user, offsetof(struct npf_ks_sync, head)))
		return -EFAULT;
	if (sync.queue >= client->opts.queues ||
	    sync.flags & ~(NPF_KS_SYNC_FINISH | NPF_KS_SYNC_HOST) || sync.reserved ||
	    sync.wait_ms > NPF_KS_WAIT_MAX_MS || sync.order_count > NPF_KS_ORDERS_MAX)
		return -EINVAL;
	sync.queue = array_index_nospec(sync.queue, client->opts.queues);
	ring = &client->rings[sync.queue];
	spin_lock_bh(&ring->lock);
	err = npf_ring_release(ring, sync.tail);
	spin_unlock_bh(&ring->lock);
	if (!err)
		err = take_orders(client, &sync);
	if (err)
		return err;
	if (sync.flags & NPF_KS_SYNC_HOST)
		npf_client_host(client, sync.queue);
	if (sync.flags & NPF_KS_SYNC_FINISH && npf_client_sweep(client, sync.queue))
		sync.flags &= ~NPF_KS_SYNC_FINISH;
	/* A signal only ends the wait, since the orders have been carried out. */
	if (sync.wait_ms)
		wait_event_interruptible_timeout(ring->wait, READ_ONCE(ring->due),
						 msecs_to_jiffies(sync.wait_ms));
	show(client, &sync);
	return copy_to_user(user, &sync, sizeof(sync)) ? -EFAULT : 0;
}

static long client_ioctl(struct file *file, unsigned int command, unsigned long arg)
{
	struct npf_client *client = file->private_data;

	switch (command) {
	case NPF_KS_SYNC:
		return synchronise(client, (void __user *)arg);
	case NPF_KS_START:
		return npf_client_start(client);
	case NPF_KS_STOP:
		npf_client_stop(client);
		return 0;
	case NPF_KS_WAKE:
		npf_client_wake(client);
		return 0;
	default:
		return -ENOTTY;
	}
}

static int client_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct npf_client *client = file->private_data;
	unsigned long pages = client->opts.ring_size >> PAGE_SHIFT, queue = vma->vm_pgoff / pages;

	if (vma->vm_pgoff % pages || queue >= client->opts.queues)
		return -EINVAL;
	queue = array_index_nospec(queue, client->opts.queues);
	return npf_area_map(client->rings[queue].memory, client->opts.ring_size, vma);
}

static __poll_t client_poll(struct file *file, poll_table *table)
{
	struct npf_ring *ring = ((struct npf_client *)file->private_data)->rings;

	poll_wait(file, &ring->wait, table);
	return READ_ONCE(ring->due) ? EPOLLIN | EPOLLRDNORM : 0;
}

static int client_release(struct inode *inode, struct file *file)
{
	free_client(file->private_data);
	return 0;
}

static const struct file_operations client_operations = {
	.owner = THIS_MODULE,
	.unlocked_ioctl = client_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.mmap = client_mmap,
	.poll = client_poll,
	.release = client_release,
};

long npf_streams_open(struct npf_session *session, struct file *file, void __user *user)
{
	struct npf_client *client = npf_zalloc(sizeof(*client));
	int result;

	if (!client)
		return -ENOMEM;
	client->session = session;
	client->session_file = get_file(file);
	result = copy_from_user(&client->opts, user, sizeof(client->opts)) ? -EFAULT
									   : check(&client->opts);
	client->overload.base_threshold = client->opts.base_threshold;
	client->overload.priorities = client->opts.priorities;
	client->overload.overload_cutoff = client->opts.overload_cutoff;
	if (!result)
		result = make_rings(client);
	if (!result)
		result = npf_assembly_join(client);
	/* A shared mapping of a read-only file can never be made writable. */
	if (!result)
		result = anon_inode_getfd("[npf streams]", &client_operations, client,
					  O_RDONLY | O_CLOEXEC);
	if (result < 0)
		free_client(client);
	return result;
}
