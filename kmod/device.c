// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* /dev/npf: who may use it, and its calls. Each argument is copied once, before it is looked at. */
#include "kmod/memory.h"
#include "kmod/pool.h"
#include "kmod/session.h"
#include "kmod/stream/client.h"
#include "kmod/stream/uapi.h"

#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/nsproxy.h>

#define SETUP_FLAGS \
	(NPF_KMOD_PROMISCUOUS | NPF_KMOD_NO_INCOMING | NPF_KMOD_NO_OUTGOING | NPF_KMOD_BY_CPU)

/* Anyone can make a user namespace and be capable there, so that is not enough by default. */
static bool user_namespaces;
module_param(user_namespaces, bool, 0644);
MODULE_PARM_DESC(user_namespaces, "accept CAP_NET_RAW that is held only in a user namespace");

union argument {
	struct npf_kmod_setup setup;
	struct npf_kmod_attach attach;
	struct npf_kmod_edit edit;
	struct npf_kmod_capture capture;
	struct npf_kmod_recycle recycle;
	struct npf_kmod_stats stats;
	struct npf_kmod_watch watch;
};

/* Whether the caller, and not just whoever opened the device, may capture in the namespace. */
static bool may_capture(const struct net *net)
{
	return ns_capable(READ_ONCE(user_namespaces) ? net->user_ns : &init_user_ns, CAP_NET_RAW);
}

static void receive(struct npf_tap *tap, const struct npf_packet *packet)
{
	struct npf_session *session = container_of(tap, struct npf_session, tap);
	u32 needed;

	if (npf_slot_keeps(session->filters, tap, packet, &needed))
		npf_pools_store(session->pools, tap, packet, needed);
	else
		this_cpu_inc(*session->filtered);
}

static void ended(struct npf_tap *tap)
{
	struct npf_session *session = container_of(tap, struct npf_session, tap);

	if (session->pools)
		npf_pools_end(session->pools, tap->status);
}

static int set_up(struct npf_session *session, const struct npf_kmod_setup *setup)
{
	int err;

	if (setup->version != NPF_KMOD_VERSION)
		return -EPROTO;
	if (session->ready)
		return -EBUSY;
	if (setup->flags & ~SETUP_FLAGS ||
	    memchr_inv(setup->reserved, 0, sizeof(setup->reserved)) || setup->linktype > U16_MAX ||
	    !setup->snaplen || setup->snaplen > NPF_KMOD_SNAPLEN_MAX)
		return -EINVAL;
	err = setup->queues ? npf_pools_new(setup, &session->pools) : 0;
	if (err)
		return err;
	session->tap = (struct npf_tap){
		.net = session->net,
		.flags = setup->flags,
		.linktype = setup->linktype,
		.snaplen = setup->snaplen,
		.receive = receive,
		.ended = ended,
	};
	npf_tap_init(&session->tap);
	smp_store_release(&session->ready, true);
	return 0;
}

/* So that a descriptor which is passed on, or kept as rights are dropped, sees no more than it did.
 */
static int attach(struct npf_session *session, const struct npf_kmod_attach *attach)
{
	if (!may_capture(session->net))
		return -EPERM;
	if (attach->reserved || attach->ifindex > INT_MAX)
		return -EINVAL;
	return npf_tap_attach(&session->tap, attach->ifindex);
}

static int edit(struct npf_session *session, const struct npf_kmod_edit *edit)
{
	if (edit->filter >= NPF_KMOD_FILTERS)
		return -EINVAL;
	return npf_slot_edit(&session->filters[array_index_nospec(edit->filter, NPF_KMOD_FILTERS)],
			     edit, session->tap.linktype);
}

static int count(struct npf_session *session, struct npf_kmod_stats *stats)
{
	int err = npf_pools_count(session->pools, stats), cpu;

	if (err || stats->queue)
		return err;
	for_each_possible_cpu(cpu)
		stats->filtered += READ_ONCE(*per_cpu_ptr(session->filtered, cpu));
	return 0;
}

static int call_locked(struct npf_session *session, unsigned int command, union argument *argument)
{
	if (command == NPF_KMOD_SETUP)
		return set_up(session, &argument->setup);
	if (!session->ready)
		return -EBADFD;
	switch (command) {
	case NPF_KMOD_ATTACH:
		return attach(session, &argument->attach);
	case NPF_KMOD_ALLOCATE:
		return session->pools ? npf_pools_allocate(session->pools) : -EBADFD;
	case NPF_KMOD_START:
		if (!session->pools || !npf_pools_allocated(session->pools))
			return -EBADFD;
		return npf_tap_start(&session->tap);
	case NPF_KMOD_STOP:
		npf_tap_stop(&session->tap);
		return 0;
	default:
		return edit(session, &argument->edit);
	}
}

static struct npf_pools *pools_of(struct npf_session *session)
{
	return smp_load_acquire(&session->ready) ? session->pools : NULL;
}

static int call(struct file *file, unsigned int command, union argument *argument)
{
	struct npf_session *session = file->private_data;
	struct npf_pools *pools = pools_of(session);
	int err;

	switch (command) {
	case NPF_KMOD_CAPTURE:
		return pools ? npf_pools_capture(pools, &argument->capture) : -EBADFD;
	case NPF_KMOD_RECYCLE:
		return pools ? npf_pools_recycle(pools, &argument->recycle) : -EBADFD;
	case NPF_KMOD_STATS:
		return pools ? count(session, &argument->stats) : -EBADFD;
	case NPF_KMOD_WATCH:
		return pools ? npf_pools_watch(pools, &argument->watch, file) : -EBADFD;
	case NPF_KMOD_SETUP:
	case NPF_KMOD_ATTACH:
	case NPF_KMOD_ALLOCATE:
	case NPF_KMOD_START:
	case NPF_KMOD_STOP:
	case NPF_KMOD_EDIT:
		if (mutex_lock_killable(&session->lock))
			return -EINTR;
		err = call_locked(session, command, argument);
		mutex_unlock(&session->lock);
		return err;
	default:
		return -ENOTTY;
	}
}

static long open_streams(struct file *file, void __user *user)
{
	struct npf_session *session = file->private_data;
	long result;

	if (!may_capture(session->net))
		return -EPERM;
	if (mutex_lock_killable(&session->lock))
		return -EINTR;
	if (!session->ready || !session->tap.count)
		result = -EBADFD;
	else
		result = READ_ONCE(session->tap.status) ?: npf_streams_open(session, file, user);
	mutex_unlock(&session->lock);
	return result;
}

static long device_ioctl(struct file *file, unsigned int command, unsigned long address)
{
	void __user *user = (void __user *)address;
	size_t size = _IOC_SIZE(command);
	union argument argument;
	int result;

	if (command == NPF_KMOD_STREAMS)
		return open_streams(file, user);
	if (_IOC_TYPE(command) != NPF_KMOD_MAGIC || size > sizeof(argument))
		return -ENOTTY;
	size = array_index_nospec(size, sizeof(argument) + 1);
	if (copy_from_user(&argument, user, size))
		return -EFAULT;
	result = call(file, command, &argument);
	if (!result && _IOC_DIR(command) & _IOC_READ && copy_to_user(user, &argument, size))
		return -EFAULT;
	return result;
}

static int device_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct npf_pools *pools = pools_of(file->private_data);

	return pools ? npf_pools_map(pools, vma) : -EBADFD;
}

static int device_open(struct inode *inode, struct file *file)
{
	struct net *net = current->nsproxy->net_ns;
	struct npf_session *session;

	if (!may_capture(net))
		return -EPERM;
	session = npf_zalloc(sizeof(*session));
	if (!session)
		return -ENOMEM;
	session->filtered = alloc_percpu_gfp(u64, GFP_KERNEL_ACCOUNT);
	if (!session->filtered) {
		npf_free(session);
		return -ENOMEM;
	}
	session->net = get_net(net);
	mutex_init(&session->lock);
	file->private_data = session;
	return nonseekable_open(inode, file);
}

static int device_release(struct inode *inode, struct file *file)
{
	struct npf_session *session = file->private_data;

	if (session->ready)
		npf_tap_destroy(&session->tap);
	for (u32 i = 0; i < NPF_KMOD_FILTERS; i++)
		npf_slot_clear(&session->filters[i]);
	npf_pools_free(session->pools);
	free_percpu(session->filtered);
	put_net(session->net);
	npf_free(session);
	return 0;
}

static const struct file_operations operations = {
	.owner = THIS_MODULE,
	.open = device_open,
	.release = device_release,
	.unlocked_ioctl = device_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.mmap = device_mmap,
};

/* The capability decides, as for a packet socket, and not the file's mode. */
static struct miscdevice device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "npf",
	.fops = &operations,
	.mode = 0666,
};

static int __init npf_init(void)
{
	int err;

	npf_memory_init();
	err = npf_filters_init();
	if (err)
		return err;
	err = npf_taps_init();
	if (err)
		goto exit_filters;
	err = misc_register(&device);
	if (!err)
		return 0;
	npf_taps_exit();
exit_filters:
	npf_filters_exit();
	return err;
}

static void __exit npf_exit(void)
{
	misc_deregister(&device);
	npf_taps_exit();
	npf_filters_exit();
	npf_memory_exit();
}

module_init(npf_init);
module_exit(npf_exit);
MODULE_DESCRIPTION("NPF packet filter and capture device");
MODULE_LICENSE("Dual MIT/GPL");
