// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "libnpf/nic/nic.h"

#include "libnpf/filter/filter.h"
#include "libnpf/stream/tracker.h"

#define JOURNALS "/run/npf"

static int read_opts(struct npf_nic_opts *ours, const struct npf_nic_opts *theirs, bool *flex,
		     struct npf_diag *diag)
{
	int err = npf_abi_read(ours, sizeof(*ours), theirs, diag);

	if (err || !ours->profile)
		return err;
	*flex = !strcmp(ours->profile, "flex");
	if (*flex || !strcmp(ours->profile, "stock"))
		return 0;
	return npf_fail(diag, -EINVAL, 0, "unknown profile '%.40s'; there are stock and flex",
			ours->profile);
}

int npf_nic_print(struct npf_filter *filter, const struct npf_nic_opts *opts, FILE *out,
		  struct npf_diag *diag)
{
	struct npf_fdir_limits limits = { NPF_FDIR_RULES, NPF_FDIR_QUEUES };
	struct npf_nic_opts ours = { .size = sizeof(ours) };
	struct npf_fdir_plan *plan = NULL;
	struct npf_view view;
	bool flex;
	int result = read_opts(&ours, opts, &flex, diag);

	if (result)
		return result;
	if (!npf_target_for(filter, NPF_LINK_ETHERNET))
		return npf_no_memory(diag);
	pthread_mutex_lock(&filter->lock);
	if (!npf_view_take(&view, filter, NULL, false))
		plan = npf_fdir_plan(&view.filter, &limits);
	if (plan)
		npf_view_explain(&view, plan, true, &ours);
	pthread_mutex_unlock(&filter->lock);
	npf_view_free(&view);
	if (!plan)
		return npf_no_memory(diag);
	for (; result < (int)plan->count; result++)
		npf_ethtool_print(&plan->rules[result], out);
	free(plan);
	return result;
}

void npf_nic_complain(struct npf_nic *nic)
{
	if (!nic->port.error || nic->complained)
		return;
	nic->complained = true;
	npf_nic_warn(&nic->opts, "%s: the driver has refused to change a rule: %s",
		     nic->port.ethtool.name, strerror(-nic->port.error));
}

int npf_nic_other_mask(const struct npf_nic *nic, struct npf_diag *diag)
{
	const char *name = nic->port.ethtool.name;

	return npf_fail(
		diag, -EBUSY, 0,
		"%s: another mask is in force, since a port has only one; 'ethtool -n %s' lists the rules that set it",
		name, name);
}

static int open_port(struct npf_nic *nic, const struct npf_nic_model *model, struct npf_diag *diag)
{
	struct npf_port *port = &nic->port;
	int err = 0;

	if (model)
		port->ethtool = (struct npf_ethtool){ model->call, -1, 0, "model" };
	else
		err = npf_ethtool_open(&port->ethtool, nic->opts.interface, diag);
	if (!err)
		err = npf_port_open(port, model ? model->folder : JOURNALS, diag);
	if (port->cleared)
		npf_nic_warn(&nic->opts, "%s: removed %u rules that an earlier run had left",
			     port->ethtool.name, port->cleared);
	return err ? err : npf_port_survey(port, diag);
}

static int start(struct npf_nic *nic, struct npf_filter *filter, bool ticks, struct npf_diag *diag)
{
	const char *name = nic->port.ethtool.name;
	int result = npf_nic_follow(nic, filter, diag), unkeyed;
	struct npf_rss rss;

	if (result < 0)
		return result;
	pthread_mutex_lock(&nic->lock);
	unkeyed = npf_port_set_key(&nic->port, &rss);
	pthread_mutex_unlock(&nic->lock);
	if (unkeyed)
		npf_nic_warn(&nic->opts, "%s: cannot set the symmetric RSS key: %s", name,
			     strerror(-unkeyed));
	if (!result)
		result = npf_nic_track(nic, unkeyed ? NULL : &rss, diag);
	if (result >= 0)
		result = npf_nic_watch(nic, ticks, diag);
	if (result < 0)
		return result;
	if (nic->tracker)
		nic->tracker->has_nic = true;
	npf_nic_warn(&nic->opts, "%s: what the NIC now drops is lost to the whole host", name);
	return 0;
}

int npf_nic_offload(struct npf_filter *filter, struct npf_tracker *tracker,
		    const struct npf_nic_opts *opts, const struct npf_nic_model *model,
		    struct npf_nic **nic, struct npf_diag *diag)
{
	struct npf_nic *fresh;
	int err;

	*nic = NULL;
	if (tracker && (tracker->started || tracker->sealed))
		return npf_fail(diag, -EBUSY, 0, "the tracker has had packets, or has a capture");
	fresh = calloc(1, sizeof(*fresh));
	if (!fresh)
		return npf_no_memory(diag);
	pthread_mutex_init(&fresh->lock, NULL);
	pthread_cond_init(&fresh->closed, NULL);
	fresh->port.ethtool.socket = -1;
	fresh->tracker = tracker;
	err = read_opts(&fresh->opts, opts, &fresh->flex, diag);
	if (!err)
		err = open_port(fresh, model, diag);
	if (!err)
		err = start(fresh, filter, !model, diag);
	if (err)
		npf_nic_close(fresh);
	else
		*nic = fresh;
	return err;
}

int npf_nic_offload_filter(struct npf_filter *filter, const struct npf_nic_opts *opts,
			   struct npf_nic **nic, struct npf_diag *diag)
{
	return npf_nic_offload(filter, NULL, opts, NULL, nic, diag);
}

int npf_nic_offload_tracker(struct npf_tracker *tracker, const struct npf_nic_opts *opts,
			    struct npf_nic **nic, struct npf_diag *diag)
{
	return npf_nic_offload(NULL, tracker, opts, NULL, nic, diag);
}

int npf_nic_get_stats(struct npf_nic *nic, struct npf_nic_stats *stats)
{
	struct npf_nic_stats ours = { .size = sizeof(ours) };

	pthread_mutex_lock(&nic->lock);
	ours.rules = nic->port.count;
	ours.installed = nic->port.installed;
	ours.refused = nic->port.refused;
	if (nic->streams) {
		ours.expired = nic->streams->leases.expired;
		ours.evicted = nic->streams->leases.evicted;
		ours.steered = nic->streams->steered;
	}
	pthread_mutex_unlock(&nic->lock);
	return npf_abi_write(stats, &ours, sizeof(ours));
}

void npf_nic_free(struct npf_nic *nic)
{
	pthread_mutex_destroy(&nic->lock);
	pthread_cond_destroy(&nic->closed);
	free(nic->streams);
	free(nic);
}

int npf_nic_undo(struct npf_nic *nic)
{
	if (nic->streams)
		npf_fdir_streams_stop(nic->streams);
	nic->port.undone = true;
	pthread_cond_signal(&nic->closed);
	return nic->port.journal ? npf_port_undo(&nic->port) : 0;
}

void npf_nic_close(struct npf_nic *nic)
{
	int err;

	if (!nic)
		return;
	npf_nic_unfollow(nic);
	pthread_mutex_lock(&nic->lock);
	err = npf_nic_undo(nic);
	if (err)
		npf_nic_warn(&nic->opts, "%s: cannot undo every change: %s; try npfc fdir --clear",
			     nic->port.ethtool.name, strerror(-err));
	nic->complained = true;
	pthread_mutex_unlock(&nic->lock);
	npf_nic_unwatch(nic);
	npf_port_close(&nic->port);
	if (!nic->offload.release)
		npf_nic_free(nic);
}

int npf_nic_clear(const char *interface, struct npf_diag *diag)
{
	struct npf_port *port = calloc(1, sizeof(*port));
	int result;

	if (!port)
		return npf_no_memory(diag);
	result = npf_ethtool_open(&port->ethtool, interface, diag);
	if (!result)
		result = npf_port_open(port, JOURNALS, diag);
	if (!result)
		result = (int)port->cleared;
	npf_port_close(port);
	free(port);
	return result;
}
