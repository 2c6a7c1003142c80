// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Choosing a gate's level, attaching it, and giving each filter a keeper. */
#include "libnpf/filter/filter.h"
#include "libnpf/gate/keeper.h"
#include "libnpf/gate/sys.h"
#include "libnpf/gate/view.h"

#include <net/if.h>
#include <npf/live.h>
#include <sys/socket.h>
#include <unistd.h>

/* Filters, and the slots that a packet goes through for them, from the last to the first. */
struct following {
	struct npf_keeper *keepers[NPF_CHAIN_MAX];
	u32 slots[NPF_CHAIN_MAX]; /* for flows, also those of earlier filters */
	u32 keeper_count, slot_count;
	bool flows;
};

struct npf_gate {
	struct npf_gate_base base;
	bool has_chain;
	const char *obstacle;	 /* why no filter can ever be followed, or NULL */
	bool idle;		 /* filters were given, and are not followed */
	struct npf_stage *stage; /* of `follow` */

	pthread_mutex_t lock; /* of the rest; it comes before a filter's */
	struct following now;
	int links[NPF_INTERFACES_MAX];
	u32 link_count;
};

static int explain_lack(const struct npf_gate *gate, int err, struct npf_diag *diag)
{
	if (err != -EPERM && err != -EACCES)
		return npf_fail(diag, err, 0, "eBPF is not available: %s", strerror(-err));
	return npf_fail(diag, -EPERM, 0, "%s",
			npf_gate_is_xdp(&gate->base.opts)
				? "XDP takes CAP_BPF, CAP_PERFMON and CAP_NET_ADMIN"
				: "eBPF takes CAP_BPF and CAP_PERFMON");
}

static void warn_of_classic(const struct npf_gate *gate, int err)
{
	const struct npf_gate_opts *opts = &gate->base.opts;
	struct npf_diag lack = { .size = sizeof(lack) };
	char message[sizeof(lack.message) + 60];

	explain_lack(gate, err, &lack);
	snprintf(message, sizeof(message), "%s, so the kernel filters with classic BPF",
		 lack.message);
	if (opts->warn)
		opts->warn(opts->warn_context, message);
}

/* XDP needs a program even to pass everything. */
static int choose_level(struct npf_gate *gate, struct npf_diag *diag)
{
	struct npf_gate_base *base = &gate->base;
	bool xdp = npf_gate_is_xdp(&base->opts);
	int err;

	base->level = base->opts.level == NPF_GATE_BEST ? NPF_GATE_EBPF : base->opts.level;
	if (xdp && base->level == NPF_GATE_CBPF)
		return npf_fail(diag, -EINVAL, 0, "XDP cannot run classic BPF");
	if (!xdp && base->level != NPF_GATE_EBPF)
		return 0;
	err = npf_chain_open(&base->chain, &base->opts);
	gate->has_chain = !err;
	if (!err)
		return 0;
	npf_chain_close(&base->chain);
	if (xdp || base->opts.level == NPF_GATE_EBPF)
		return explain_lack(gate, err, diag);
	base->level = NPF_GATE_CBPF;
	warn_of_classic(gate, err);
	return 0;
}

int npf_gate_set_stage(struct npf_gate *gate, struct npf_stage *stage, struct npf_diag *diag)
{
	char why[200];
	int err;

	if (gate->base.level != NPF_GATE_EBPF)
		return npf_fail(diag, -ENOTSUP, 0, "the kernel does not filter with eBPF");
	err = npf_chain_set_stage(&gate->base.chain, stage, why, sizeof(why));
	if (err && *why)
		return npf_fail(diag, err, 0, "the kernel refuses an eBPF program: %s", why);
	return err ? explain_lack(gate, err, diag) : 0;
}

static void start_stage(struct npf_gate *gate)
{
	if (gate->base.level != NPF_GATE_EBPF ||
	    npf_follow_stage_new(&gate->base.opts, &gate->stage) ||
	    npf_gate_set_stage(gate, gate->stage, NULL))
		gate->obstacle = "it cannot tell which packets belong with the filter's";
}

int npf_gate_new(const struct npf_gate_opts *opts, struct npf_gate **made, struct npf_diag *diag)
{
	struct npf_gate *gate = calloc(1, sizeof(*gate));
	int err;

	*made = NULL;
	if (!gate)
		return npf_no_memory(diag);
	gate->base.opts = *opts;
	pthread_mutex_init(&gate->lock, NULL);
	npf_classic_init(&gate->base.classic, &gate->base.opts);
	err = choose_level(gate, diag);
	if (err) {
		npf_gate_free(gate);
		return err;
	}
	if (opts->follow)
		start_stage(gate);
	*made = gate;
	return 0;
}

static void free_keepers(struct following *following, bool widen)
{
	while (following->keeper_count)
		npf_keeper_free(following->keepers[--following->keeper_count], widen);
}

void npf_gate_free(struct npf_gate *gate)
{
	if (!gate)
		return;
	while (gate->link_count)
		close(gate->links[--gate->link_count]);
	free_keepers(&gate->now, false);
	if (gate->has_chain)
		npf_chain_close(&gate->base.chain);
	if (gate->stage)
		gate->stage->free(gate->stage);
	npf_classic_destroy(&gate->base.classic);
	pthread_mutex_destroy(&gate->lock);
	free(gate);
}

static int attach_socket(struct npf_gate_base *base, int fd)
{
	const int *entry = &base->chain.entry;

	if (base->level == NPF_GATE_NONE)
		return setsockopt(fd, SOL_SOCKET, SO_DETACH_FILTER, &fd, sizeof(fd)) &&
				       errno != ENOENT
			       ? -errno
			       : 0;
	if (base->level == NPF_GATE_EBPF &&
	    setsockopt(fd, SOL_SOCKET, SO_ATTACH_BPF, entry, sizeof(*entry)))
		return -errno;
	return npf_classic_attach(&base->classic, fd, base->level == NPF_GATE_CBPF);
}

int npf_gate_attach_socket(struct npf_gate *gate, int fd, struct npf_diag *diag)
{
	int err;

	pthread_mutex_lock(&gate->lock);
	err = attach_socket(&gate->base, fd);
	pthread_mutex_unlock(&gate->lock);
	return err ? npf_fail(diag, err, 0, "cannot set a socket's filter: %s", strerror(-err)) : 0;
}

static int explain_link(int ifindex, int err, struct npf_diag *diag)
{
	char name[IF_NAMESIZE] = "the interface";

	if_indextoname(ifindex, name);
	if (err == -EBUSY || err == -EEXIST)
		return npf_fail(diag, -EBUSY, 0, "%s already has an XDP program", name);
	if (err == -EPERM)
		return npf_fail(diag, err, 0, "attaching XDP to %s takes CAP_NET_ADMIN", name);
	return npf_fail(diag, err, 0, "cannot attach an XDP program to %s: %s", name,
			strerror(-err));
}

int npf_gate_attach_xdp(struct npf_gate *gate, int ifindex, u32 first_socket, bool *native,
			struct npf_diag *diag)
{
	int link = -E2BIG;

	if (!npf_gate_is_xdp(&gate->base.opts))
		return npf_fail(diag, -EINVAL, 0, "the gate is not for XDP");
	pthread_mutex_lock(&gate->lock);
	if (gate->link_count < NPF_COUNT(gate->links))
		link = npf_chain_link(&gate->base.chain, ifindex, first_socket, native);
	if (link >= 0)
		gate->links[gate->link_count++] = link;
	pthread_mutex_unlock(&gate->lock);
	return link < 0 ? explain_link(ifindex, link, diag) : 0;
}

/* Why these filters cannot be followed, after `slots` earlier ones; or NULL. */
static const char *obstacle_to(const struct npf_gate *gate, struct npf_filter *const *filters,
			       u32 count, bool flows, u32 slots)
{
	if (gate->obstacle)
		return gate->obstacle;
	if (gate->base.level == NPF_GATE_EBPF)
		return slots + count > NPF_CHAIN_MAX ? "there are too many filters" : NULL;
	if (count > 1 || (flows && gate->now.flows))
		return "classic BPF takes one filter";
	if (flows && !(filters[0]->opts.flags & NPF_FILTER_DEEP))
		return "only a deep filter tells it about flows";
	return NULL;
}

static int follow_classic(struct npf_gate *gate, struct npf_filter *const *filters, u32 count,
			  bool flows, bool whole)
{
	int err;

	free_keepers(&gate->now, true);
	gate->now.flows = flows;
	npf_classic_widen(&gate->base.classic, whole);
	if (!count)
		return 0;
	err = npf_keeper_new(&gate->base, &(struct npf_keeper_opts){ filters[0], .flows = flows },
			     gate->now.keepers);
	gate->now.keeper_count = !err;
	return err;
}

static u32 head_of(const struct following *following)
{
	return following->slot_count ? following->slots[following->slot_count - 1] : NPF_NO_SLOT;
}

static void retire(struct npf_gate *gate, struct following *following, u32 slots_kept)
{
	free_keepers(following, false);
	while (following->slot_count > slots_kept)
		npf_chain_give(&gate->base.chain, following->slots[--following->slot_count]);
}

/* `next` has the slots that stay. Without filters to follow, an empty slot passes packets whole. */
static int follow_ebpf(struct npf_gate *gate, struct npf_filter *const *filters, u32 count,
		       struct following *next, bool whole)
{
	u32 slots_kept = next->slot_count;
	int err = 0;

	for (u32 i = 0; i < count && !err; i++) {
		struct npf_keeper_opts opts = { filters[i], npf_chain_take(&gate->base.chain),
						head_of(next), next->flows, count == 1 };

		next->slots[next->slot_count++] = opts.slot;
		err = npf_keeper_new(&gate->base, &opts, &next->keepers[i]);
		next->keeper_count += !err;
	}
	if (err) {
		retire(gate, next, slots_kept);
		return err;
	}
	if (!count && (whole || next->flows))
		next->slots[next->slot_count++] = npf_chain_take(&gate->base.chain);
	for (u32 i = 0; slots_kept && i < gate->now.keeper_count; i++)
		npf_keeper_settle(gate->now.keepers[i]);
	npf_release(&gate->base.chain.control->head, head_of(next));
	retire(gate, &gate->now, slots_kept);
	gate->now = *next;
	return 0;
}

/* A program that has given up its privileges since the start can still attach classic BPF. */
static void step_down_if_need_be(struct npf_gate *gate)
{
	struct npf_gate_base *base = &gate->base;

	if (base->level != NPF_GATE_EBPF || base->opts.level != NPF_GATE_BEST ||
	    npf_gate_is_xdp(&base->opts) || npf_chain_may_load(&base->chain))
		return;
	npf_classic_take_over(&base->classic);
	retire(gate, &gate->now, 0);
	npf_release(&base->level, NPF_GATE_CBPF);
	warn_of_classic(gate, -EPERM);
}

int npf_gate_follow(struct npf_gate *gate, struct npf_filter *const *filters, u32 count, bool flows,
		    struct npf_diag *diag)
{
	struct following next = { .flows = flows };
	const char *obstacle;
	int err;

	if (gate->base.opts.level == NPF_GATE_NONE)
		return 0;
	pthread_mutex_lock(&gate->lock);
	if (count && !flows)
		step_down_if_need_be(gate);
	/* The programs of earlier filters stay, for the flows that those have admitted. */
	if (flows && gate->now.flows) {
		next = gate->now;
		next.keeper_count = 0;
	}
	obstacle = count ? obstacle_to(gate, filters, count, flows, next.slot_count) : NULL;
	if (obstacle)
		npf_gate_give_up(&gate->base, obstacle);
	if (obstacle || !count)
		count = next.slot_count = 0;
	err = gate->base.level == NPF_GATE_CBPF
		      ? follow_classic(gate, filters, count, flows, count || obstacle)
		      : follow_ebpf(gate, filters, count, &next, obstacle);
	npf_release(&gate->idle, !!obstacle);
	pthread_mutex_unlock(&gate->lock);
	return err ? npf_no_memory(diag) : 0;
}

void npf_gate_settle(struct npf_gate *gate)
{
	pthread_mutex_lock(&gate->lock);
	for (u32 i = 0; i < gate->now.keeper_count; i++)
		npf_keeper_settle(gate->now.keepers[i]);
	pthread_mutex_unlock(&gate->lock);
}

enum npf_gate_level npf_gate_level(const struct npf_gate *gate)
{
	return npf_peek(&gate->idle) || npf_peek(&gate->base.failing) ? NPF_GATE_NONE
								      : npf_peek(&gate->base.level);
}

void npf_gate_count(struct npf_gate *gate, struct npf_gate_counts *counts)
{
	*counts = (struct npf_gate_counts){ 0 };
	if (gate->has_chain)
		npf_chain_count(&gate->base.chain, counts);
}
