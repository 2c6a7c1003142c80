// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "libnpf/nic/view.h"

#include "libnpf/filter/filter.h"
#include "libnpf/stream/tracker.h"

#include <stdarg.h>

static void set_mode(struct npf_fdir_filter *seen, u32 flags, const struct npf_tracker *tracker)
{
	seen->deep = flags & NPF_FILTER_DEEP;
	seen->tunnels = seen->deep && !(flags & NPF_FILTER_NO_TUNNELS);
	seen->flows = tracker;
	if (!tracker || tracker->opts.flags & NPF_TRACKER_NO_TUNNELS)
		return;
	/* A filter that stops outside a tunnel judges the flow inside by other addresses. */
	seen->deep = seen->tunnels;
	seen->tunnels = true;
}

int npf_view_take(struct npf_view *view, struct npf_filter *filter,
		  const struct npf_tracker *tracker, bool drafts)
{
	const struct npf_target *target = npf_target_find(filter, NPF_LINK_ETHERNET);
	u32 count;
	struct npf_record **records = npf_records_sorted(&filter->records, &count);
	const struct npf_rule **rules = calloc(count + 1ull, sizeof(void *));
	bool whole;

	*view = (struct npf_view){
		.filter = { rules, .generation = drafts ? NPF_NEWEST : filter->clock.now },
		.names = calloc(count + 1ull, sizeof(*view->names)),
	};
	set_mode(&view->filter, filter->opts.flags, tracker);
	whole = records && rules && view->names;
	for (u32 i = 0; whole && i < count; i++) {
		const struct npf_record *record = records[i];
		const struct npf_body *body =
			drafts && record->changed ? record->draft : record->body;

		rules[view->filter.count] = npf_body_rule(body, target);
		view->names[view->filter.count] = record->name;
		view->filter.count += !!rules[view->filter.count];
	}
	free(records);
	return whole ? 0 : -ENOMEM;
}

void npf_view_free(struct npf_view *view)
{
	free((void *)view->filter.rules);
	free(view->names);
}

void npf_nic_warn(const struct npf_nic_opts *opts, const char *format, ...)
{
	char message[400];
	va_list arguments;

	if (!opts->warn)
		return;
	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	opts->warn(opts->warn_context, message);
}

static const char *const reasons[] = {
	[NPF_STAY_NO_ACTION] = "it neither drops nor names a queue",
	[NPF_STAY_NOT_IP4] = "it matches no untagged IPv4",
	[NPF_STAY_FIELDS] =
		"the NIC matches only IPv4 addresses, TCP, UDP and their ports, and negates nothing",
	[NPF_STAY_NO_QUEUE] = "the NIC has no such queue",
	[NPF_STAY_TUNNEL] =
		"what the NIC would match may be a tunnel, and deep mode tests its inside",
	[NPF_STAY_KEPT] = "may keep a frame that the NIC would match",
	[NPF_STAY_KEPT_FRAGMENT] = "may keep a fragment or a short frame that the NIC would match",
	[NPF_STAY_KEPT_TAGGED] = "may keep a frame with a VLAN tag, which the NIC sees through",
	[NPF_STAY_KEPT_SNAP] = "may keep a frame with a SNAP header, which the NIC sees through",
	[NPF_STAY_KEPT_REPLY] = "may keep the opposite direction, and with it the flow",
	[NPF_STAY_OTHER_MODULE] = "another module may want the same flows",
	[NPF_STAY_TOO_LARGE] = "the filter is too large to check it against",
	[NPF_STAY_MASK] = "a port has one mask for all its rules, and this needs another",
	[NPF_STAY_FULL] = "the NIC has no room for it",
};

static void name_rule(const struct npf_view *view, u32 index, char *text, size_t size)
{
	if (*view->names[index])
		snprintf(text, size, "rule %s", view->names[index]);
	else
		snprintf(text, size, "rule number %u", index + 1);
}

void npf_view_explain(const struct npf_view *view, const struct npf_fdir_plan *plan, bool all,
		      const struct npf_nic_opts *opts)
{
	for (u32 i = 0; i < view->filter.count; i++) {
		const struct npf_fdir_outcome *outcome = &plan->outcomes[i];
		u32 stay = outcome->obstacle.stay;
		char name[100], rival[100] = "";

		if (!stay || (stay == NPF_STAY_NO_ACTION && !all))
			continue;
		name_rule(view, i, name, sizeof(name));
		if (stay >= NPF_STAY_KEPT && stay <= NPF_STAY_KEPT_REPLY)
			name_rule(view, outcome->obstacle.rival, rival, sizeof(rival));
		npf_nic_warn(opts, "%s stays %sin software: %s%s%s", name,
			     outcome->offloaded ? "partly " : "", rival, *rival ? " " : "",
			     reasons[stay]);
	}
}
