// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "npfc/stream/settings.h"

#include "npfc/message.h"
#include "npfc/number.h"
#include "npfc/util.h"

#include <stdlib.h>
#include <strings.h>

#define MEMORY_DEFAULT (1u << 30)
#define MEMORY_MIN (1u << 20)
#define TIMEOUT_MAX 1000000000

static const char *const policies[] = {
	[NPF_POLICY_BSD] = "bsd",
	[NPF_POLICY_FIRST] = "first",
	[NPF_POLICY_LAST] = "last",
	[NPF_POLICY_LINUX] = "linux",
	[NPF_POLICY_OLD_LINUX] = "old-linux",
	[NPF_POLICY_WINDOWS] = "windows",
	[NPF_POLICY_VISTA] = "vista",
	[NPF_POLICY_MACOS] = "macos",
	[NPF_POLICY_SOLARIS] = "solaris",
	[NPF_POLICY_HPUX11] = "hpux11",
};

static int set(struct npf_tracker *tracker, uint32_t setting, uint64_t value)
{
	struct npf_diag diag = { .size = sizeof(diag) };

	return npf_tracker_set(tracker, 0, setting, value, &diag) ? fail("%s", diag.message) : 0;
}

static int set_timeout(struct npf_tracker *tracker, uint32_t setting, const char *flag,
		       const char *text)
{
	uint64_t seconds;

	if (!text)
		return 0;
	seconds = strtoull(text, NULL, 10);
	if (text[strspn(text, "0123456789")] || seconds > TIMEOUT_MAX)
		return fail("%s takes whole seconds up to %d, or 0 for never, not '%s'", flag,
			    TIMEOUT_MAX, text);
	return set(tracker, setting, seconds ? seconds * 1000000000 : NPF_UNLIMITED);
}

static int find_policy(const char *name)
{
	char known[128], *end = known;

	for (size_t i = 0; i < ARRAY_SIZE(policies); i++) {
		if (!strcasecmp(name, policies[i]))
			return (int)i;
		end = stpcpy(stpcpy(end, i ? ", " : ""), policies[i]);
	}
	return fail("--policy: unknown policy '%s'; there are %s", name, known);
}

static int set_host_policy(struct npf_tracker *tracker, const char *word, size_t length,
			   uint32_t policy)
{
	struct npf_diag diag = { .size = sizeof(diag) };
	char *hosts = strndup(word, length);
	struct npf_member member;
	int err;

	if (!hosts)
		return fail_memory();
	err = npf_member_parse(hosts, &member, &diag);
	free(hosts);
	if (err || npf_tracker_set_policy(tracker, &member, policy, &diag))
		return fail("--policy %s: %s", word, diag.message);
	return 0;
}

static int set_policies(struct npf_tracker *tracker, const struct word_list *list)
{
	bool has_default = false;

	for (size_t i = 0; i < list->count; i++) {
		const char *word = list->words[i], *equals = strchr(word, '=');
		int policy = find_policy(equals ? equals + 1 : word);

		if (policy < 0)
			return -1;
		if (!equals && has_default)
			return fail("--policy is given twice for all hosts");
		has_default |= !equals;
		if (equals ? set_host_policy(tracker, word, (size_t)(equals - word),
					     (uint32_t)policy)
			   : set(tracker, NPF_SETTING_POLICY, (uint64_t)policy))
			return -1;
	}
	return 0;
}

static int configure(struct npf_tracker *tracker, const struct options *options)
{
	const char *established_timeout =
		options->established_timeout ? options->established_timeout : options->idle_timeout;
	uint64_t cutoff;

	if (options->cutoff && (parse_bytes("--cutoff", options->cutoff, &cutoff) ||
				set(tracker, NPF_SETTING_CUTOFF, cutoff)))
		return -1;
	if (options->fast && set(tracker, NPF_SETTING_MODE, NPF_REASSEMBLY_FAST))
		return -1;
	if (set_timeout(tracker, NPF_SETTING_IDLE_TIMEOUT, "--idle-timeout",
			options->idle_timeout) ||
	    set_timeout(tracker, NPF_SETTING_ESTABLISHED_TIMEOUT, "--established-timeout",
			established_timeout))
		return -1;
	return set_policies(tracker, &options->policies);
}

int settings_memory(const struct options *options, uint64_t *bytes)
{
	*bytes = MEMORY_DEFAULT;
	if (options->memory && parse_bytes("--memory", options->memory, bytes))
		return -1;
	return *bytes < MEMORY_MIN ? fail("--memory takes at least 1m, not %s", options->memory)
				   : 0;
}

int settings_make_tracker(const struct options *options, struct npf_tracker **tracker)
{
	struct npf_diag diag = { .size = sizeof(diag) };
	struct npf_tracker_opts opts = {
		.size = sizeof(opts),
		.flags = options->no_tunnels ? NPF_TRACKER_NO_TUNNELS : 0,
		.workers = options->threads > 1 ? (uint32_t)options->threads : 0,
	};
	uint32_t cpus[CPUS_MAX];

	/*
	 * Only rules give priorities, and longer cutoffs. Without priorities, a packet that a
	 * worker has no room for is better off waiting in the pool.
	 */
	if (options->interfaces.count)
		opts.flags |= options->rules ? NPF_TRACKER_LOSSY : NPF_TRACKER_FIRM_CUTOFF;
	/* With no worker, an output that blocks would fill the pool, which knows no priorities. */
	if (opts.flags & NPF_TRACKER_LOSSY && !opts.workers)
		opts.workers = 1;
	if (options->cpus && parse_cpus(options->cpus, cpus, &opts.cpu_count))
		return -1;
	/* The first is the queue's, which the workers share only if there is no other. */
	opts.cpus = opts.cpu_count ? cpus + (opts.cpu_count > 1) : NULL;
	opts.cpu_count -= opts.cpu_count > 1;
	if (options->ignore_ids)
		opts.flags |= NPF_TRACKER_IGNORE_VLAN | NPF_TRACKER_IGNORE_TUNNEL_ID;
	if (settings_memory(options, &opts.memory))
		return -1;
	if (npf_tracker_new(&opts, tracker, &diag))
		return fail("%s", diag.message);
	return configure(*tracker, options);
}
