// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Keeping a port's rules in step with a filter, or with the filters of a tracker's modules. */
#include "libnpf/filter/filter.h"
#include "libnpf/nic/nic.h"
#include "libnpf/stream/tracker.h"

/* All the filters, locked. The first gives the rules, and the others may object. */
struct panel {
	const struct npf_nic *nic;
	struct npf_view views[NPF_MODULES_MAX];
	struct npf_prover provers[NPF_MODULES_MAX];
	u32 unfiltered; /* NPF_PROTOCOL_, of the modules that want every flow */
};

static bool panel_allows(void *context, const struct npf_fdir_rule *rule)
{
	struct panel *panel = context;
	u32 protocol = rule->value.word[NPF_FDIR_PROTOCOL];

	if (panel->unfiltered & (!protocol		  ? ~0u
				 : protocol == NPF_IP_TCP ? NPF_PROTOCOL_TCP
							  : NPF_PROTOCOL_UDP))
		return false;
	for (u32 i = 1; i < panel->nic->followed_count; i++) {
		if (npf_prove(&panel->provers[i], rule, ~0u).stay)
			return false;
	}
	return true;
}

/* Under the mask of other programs' rules, if there are any. */
static struct npf_fdir_limits limits_of(const struct npf_port *port)
{
	return (struct npf_fdir_limits){ port->table.room + port->count, port->queues,
					 port->foreign_count ? &port->foreign_mask : NULL };
}

static int install(struct npf_port *port, const struct npf_fdir_plan *plan)
{
	bool there[NPF_FDIR_RULES] = { false };
	int err = 0;

	for (u32 location = 0; location < NPF_FDIR_RULES && !err; location++) {
		int index;

		if (!port->journal->ours[location])
			continue;
		index = npf_fdir_plan_find(plan, &port->journal->rules[location]);
		if (index >= 0) {
			there[index] = true;
			port->stuck[location] = false;
		} else {
			err = port->table.remove(&port->table, location);
		}
	}
	for (u32 i = 0; i < plan->count && !err; i++) {
		int location = there[i] ? 0 : port->table.insert(&port->table, &plan->rules[i]);

		err = location < 0 && location != -EEXIST ? location : 0;
	}
	return err;
}

static int remove_unsafe(struct npf_port *port, struct npf_prover *prover)
{
	int err = 0;

	for (u32 location = 0; location < NPF_FDIR_RULES && !err; location++) {
		if (port->journal->ours[location] &&
		    npf_prove(prover, &port->journal->rules[location], ~0u).stay)
			err = port->table.remove(&port->table, location);
	}
	return err;
}

static int before_commit(struct npf_watcher *watcher, const struct npf_commit *commit)
{
	struct npf_followed *followed = NPF_OWNER(watcher, struct npf_followed, watcher);
	struct npf_nic *nic = followed->nic;
	struct npf_prover prover = { 0 };
	struct npf_view view;
	int err = npf_view_take(&view, followed->filter, nic->tracker, true);

	(void)commit;
	if (!err)
		err = npf_prover_init(&prover, &view.filter);
	pthread_mutex_lock(&nic->lock);
	if (!err)
		err = remove_unsafe(&nic->port, &prover);
	npf_nic_complain(nic);
	pthread_mutex_unlock(&nic->lock);
	npf_prover_free(&prover);
	npf_view_free(&view);
	return err;
}

/* A failure here only leaves more to software. */
static void after_commit(struct npf_watcher *watcher, const struct npf_commit *commit,
			 bool published)
{
	struct npf_followed *followed = NPF_OWNER(watcher, struct npf_followed, watcher);
	struct npf_nic *nic = followed->nic;
	struct npf_fdir_plan *plan = NULL;
	struct npf_fdir_limits limits;
	struct npf_view view;

	(void)commit;
	/* A tracker goes on with the flows that it has, which a new drop rule may match. */
	if (nic->tracker)
		return;
	pthread_mutex_lock(&nic->lock);
	npf_port_mend(&nic->port, true);
	limits = limits_of(&nic->port);
	if (!npf_view_take(&view, followed->filter, NULL, published))
		plan = npf_fdir_plan(&view.filter, &limits);
	if (plan)
		install(&nic->port, plan);
	npf_nic_complain(nic);
	pthread_mutex_unlock(&nic->lock);
	npf_view_free(&view);
	free(plan);
}

static void enlist(struct npf_nic *nic, struct npf_filter *filter)
{
	for (u32 i = 0; i < nic->followed_count; i++) {
		if (nic->followed[i].filter == filter)
			return;
	}
	nic->followed[nic->followed_count++] =
		(struct npf_followed){ { before_commit, after_commit }, filter, nic };
}

/* A child sees only its parent's flows. */
static void enlist_modules(struct npf_nic *nic, struct panel *panel)
{
	for (u32 i = 0; i < nic->tracker->count; i++) {
		const struct npf_module *module = &nic->tracker->subscribers[i].module;

		if (!module->parent && module->filter)
			enlist(nic, module->filter);
		else if (!module->parent)
			panel->unfiltered |= module->protocols ? module->protocols : ~0u;
	}
}

/* What streams would save cannot be counted beforehand, but is most of the traffic. */
static bool cuts_streams(const struct npf_tracker *tracker, const struct panel *panel)
{
	for (u32 i = 0; i < tracker->count; i++) {
		if (tracker->data >> i & 1 &&
		    tracker->subscribers[i].delivery.cutoff != NPF_UNLIMITED)
			return true;
	}
	for (u32 i = 0; i < panel->nic->followed_count; i++) {
		const struct npf_fdir_filter *filter = &panel->views[i].filter;

		for (u32 rule = 0; rule < filter->count; rule++) {
			if (filter->rules[rule]->effects.flags & NPF_EFFECT_CUTOFF)
				return true;
		}
	}
	return !(tracker->data | tracker->frames | tracker->datagrams);
}

static bool is_kept_out(const struct npf_nic *nic, const struct npf_fdir_plan *plan, u32 rules)
{
	for (u32 i = 0; i < rules && !plan->count && nic->port.foreign_count; i++) {
		if (plan->outcomes[i].obstacle.stay == NPF_STAY_MASK)
			return true;
	}
	return false;
}

static int start(struct npf_nic *nic, struct panel *panel, const struct npf_fdir_plan *plan,
		 struct npf_diag *diag)
{
	int err;

	if (nic->tracker && !plan->count)
		return 0;
	if (is_kept_out(nic, plan, panel->views->filter.count))
		return npf_nic_other_mask(nic, diag);
	npf_view_explain(panel->views, plan, !nic->tracker, &nic->opts);
	err = install(&nic->port, plan);
	if (err)
		return npf_fail(diag, err, 0, "%s: the driver has refused a rule: %s",
				nic->port.ethtool.name, strerror(-err));
	for (u32 i = 0; i < nic->followed_count; i++) {
		if (npf_watcher_add(nic->followed[i].filter, &nic->followed[i].watcher))
			return npf_no_memory(diag);
	}
	return 1;
}

static int plan_and_start(struct npf_nic *nic, struct panel *panel, struct npf_diag *diag)
{
	struct npf_fdir_limits limits = limits_of(&nic->port);
	struct npf_fdir_plan *plan;
	int result;

	for (u32 i = 0; i < nic->followed_count; i++) {
		if (npf_view_take(&panel->views[i], nic->followed[i].filter, nic->tracker, false) ||
		    npf_prover_init(&panel->provers[i], &panel->views[i].filter))
			return npf_no_memory(diag);
	}
	if (nic->tracker && (!nic->followed_count || cuts_streams(nic->tracker, panel)))
		return 0;
	limits.allows = panel_allows;
	limits.context = panel;
	plan = npf_fdir_plan(&panel->views->filter, &limits);
	result = plan ? start(nic, panel, plan, diag) : npf_no_memory(diag);
	free(plan);
	return result;
}

int npf_nic_follow(struct npf_nic *nic, struct npf_filter *filter, struct npf_diag *diag)
{
	/* Only its holder has the locks of several filters, so their order does not matter. */
	static pthread_mutex_t several = PTHREAD_MUTEX_INITIALIZER;
	struct panel panel = { nic };
	int result;

	if (filter)
		enlist(nic, filter);
	else
		enlist_modules(nic, &panel);
	for (u32 i = 0; i < nic->followed_count; i++) {
		/* A proof for Ethernet says nothing of `inbound`, say, in a cooked capture. */
		if (nic->followed[i].filter->opts.linktype != NPF_LINK_ETHERNET) {
			nic->followed_count = 0;
			return filter ? npf_fail(diag, -EINVAL, 0,
						 "a NIC takes only a filter for Ethernet")
				      : 0;
		}
		if (!npf_target_for(nic->followed[i].filter, NPF_LINK_ETHERNET))
			return npf_no_memory(diag);
	}
	pthread_mutex_lock(&several);
	for (u32 i = 0; i < nic->followed_count; i++)
		pthread_mutex_lock(&nic->followed[i].filter->lock);
	result = plan_and_start(nic, &panel, diag);
	for (u32 i = 0; i < nic->followed_count; i++) {
		npf_prover_free(&panel.provers[i]);
		npf_view_free(&panel.views[i]);
		pthread_mutex_unlock(&nic->followed[i].filter->lock);
	}
	pthread_mutex_unlock(&several);
	if (!result)
		nic->followed_count = 0;
	return result;
}

void npf_nic_unfollow(struct npf_nic *nic)
{
	for (u32 i = 0; i < nic->followed_count; i++) {
		struct npf_filter *filter = nic->followed[i].filter;

		pthread_mutex_lock(&filter->lock);
		npf_watcher_remove(filter, &nic->followed[i].watcher);
		pthread_mutex_unlock(&filter->lock);
	}
}
