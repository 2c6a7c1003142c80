// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* What new streams start with. */
#include "libnpf/abi.h"
#include "libnpf/stream/tracker.h"

#define SAME(ours, theirs) _Static_assert((int)(ours) == (int)(theirs), #theirs)

/* The core cannot include the public header. */
SAME(NPF_STACK_BSD, NPF_POLICY_BSD);
SAME(NPF_STACK_LINUX, NPF_POLICY_LINUX);
SAME(NPF_STACKS - 1, NPF_POLICY_HPUX11);
SAME(NPF_FATE_FRAGMENT, NPF_SKIP_FRAGMENT);
SAME(NPF_FATE_DELIVERED - 1, NPF_SKIP_MEMORY);
SAME(NPF_ENDING_FINISHED, NPF_CLOSE_FINISHED);
SAME(NPF_FAULT_GAP, NPF_STREAM_GAP);
SAME(NPF_FAULT_OVERLOAD, NPF_STREAM_OVERLOADED);
SAME(NPF_FAULT_ESTIMATE, NPF_STREAM_ESTIMATED);
SAME(NPF_FAULT_LATE_START, NPF_STREAM_LATE_START);
SAME(NPF_RUN_MAX, NPF_BATCH_MAX);
SAME(NPF_PRIORITIES - 1, NPF_PRIORITY_MAX);

const char *npf_setting_fault(const struct npf_delivery *delivery, u32 setting, u64 value)
{
	struct npf_delivery after = *delivery;

	npf_delivery_set(&after, setting, value);
	if (after.chunk_size && after.overlap >= after.chunk_size)
		return "the overlap must be less than the chunk size";
	switch (setting) {
	case NPF_SETTING_IDLE_TIMEOUT:
	case NPF_SETTING_ESTABLISHED_TIMEOUT:
		return value ? NULL : "an idle timeout must be more than 0";
	case NPF_SETTING_MODE:
		return value <= NPF_REASSEMBLY_FAST ? NULL : "unknown reassembly mode";
	case NPF_SETTING_POLICY:
		return value < NPF_STACKS ? NULL : "unknown overlap policy";
	default:
		return setting <= NPF_SETTING_POLICY ? NULL : "unknown setting";
	}
}

bool npf_delivery_set(struct npf_delivery *delivery, u32 setting, u64 value)
{
	if (setting == NPF_SETTING_CUTOFF)
		delivery->cutoff = value;
	else if (setting == NPF_SETTING_CHUNK_SIZE)
		delivery->chunk_size = value;
	else if (setting == NPF_SETTING_OVERLAP)
		delivery->overlap = value;
	else if (setting == NPF_SETTING_FLUSH_TIMEOUT)
		delivery->flush_timeout = value ? value : NPF_UNLIMITED;
	else
		return false;
	return true;
}

static void set_shared(struct npf_tracker *tracker, u32 setting, u64 value)
{
	if (setting == NPF_SETTING_PRIORITY)
		tracker->priority = value < NPF_PRIORITY_MAX ? value : NPF_PRIORITY_MAX;
	else if (setting == NPF_SETTING_IDLE_TIMEOUT)
		tracker->config.timeout = value;
	else if (setting == NPF_SETTING_ESTABLISHED_TIMEOUT)
		tracker->config.established_timeout = value;
	else if (setting == NPF_SETTING_MODE)
		tracker->config.fast = value == NPF_REASSEMBLY_FAST;
	else if (setting == NPF_SETTING_POLICY)
		tracker->policy = value;
}

static int too_late(struct npf_diag *diag)
{
	return npf_fail(
		diag, -EBUSY, 0,
		"settings are fixed once packets have come, or a capture or NIC has the tracker");
}

int npf_tracker_set(struct npf_tracker *tracker, uint32_t module, uint32_t setting, uint64_t value,
		    struct npf_diag *diag)
{
	u32 first = module ? module - 1 : 0, end = module ? module : tracker->count;
	const char *fault = module ? NULL : npf_setting_fault(&tracker->delivery, setting, value);

	if (npf_tracker_is_fixed(tracker))
		return too_late(diag);
	if (module > tracker->count)
		return npf_fail(diag, -EINVAL, 0, "there is no module %u", module);
	for (u32 i = first; i < end && !fault; i++)
		fault = npf_setting_fault(&tracker->subscribers[i].delivery, setting, value);
	if (fault)
		return npf_fail(diag, -EINVAL, 0, "%s", fault);
	for (u32 i = first; i < end; i++)
		npf_delivery_set(&tracker->subscribers[i].delivery, setting, value);
	if (!module)
		npf_delivery_set(&tracker->delivery, setting, value);
	set_shared(tracker, setting, value);
	return 0;
}

static size_t address_size(u32 kind)
{
	return kind == NPF_MEMBER_IPV6 ? 16 : 4;
}

/* Keeps them narrowest first, and of equals the latest. */
static void insert(struct npf_tracker *tracker, const struct npf_host_policy *policy)
{
	struct npf_host_policy *at = tracker->policies + tracker->policy_count++;

	for (; at > tracker->policies && memcmp(at[-1].width, policy->width, 16) >= 0; at--)
		*at = at[-1];
	*at = *policy;
}

int npf_tracker_set_policy(struct npf_tracker *tracker, const struct npf_member *hosts,
			   uint32_t policy, struct npf_diag *diag)
{
	const char *fault = npf_setting_fault(&tracker->delivery, NPF_SETTING_POLICY, policy);
	struct npf_host_policy fresh = { *hosts, .policy = policy }, *more;
	size_t size = address_size(hosts->kind);
	int borrow = 0;

	if (npf_tracker_is_fixed(tracker))
		return too_late(diag);
	if (fault)
		return npf_fail(diag, -EINVAL, 0, "%s", fault);
	for (size_t i = size; i--;) {
		int digit = hosts->high[i] - hosts->low[i] - borrow;

		fresh.width[i] = (u8)digit;
		borrow = digit < 0;
	}
	if (hosts->kind > NPF_MEMBER_IPV6 || borrow)
		return npf_fail(diag, -EINVAL, 0, "a policy is for a range of IP addresses");
	if (tracker->policy_count == NPF_POLICIES_MAX)
		return npf_fail(diag, -E2BIG, 0, "there can be %d ranges with a policy at most",
				NPF_POLICIES_MAX);
	more = realloc(tracker->policies, (tracker->policy_count + 1) * sizeof(*more));
	if (!more)
		return npf_no_memory(diag);
	tracker->policies = more;
	insert(tracker, &fresh);
	return 0;
}

u32 npf_policy_for(const struct npf_tracker *tracker, const struct npf_tuple *tuple, u32 end)
{
	u32 kind = tuple->version == 6 ? NPF_MEMBER_IPV6 : NPF_MEMBER_IPV4;
	const void *address = tuple->addresses[end];

	for (size_t i = 0; i < tracker->policy_count; i++) {
		const struct npf_member *hosts = &tracker->policies[i].hosts;

		if (hosts->kind == kind && memcmp(hosts->low, address, address_size(kind)) <= 0 &&
		    memcmp(address, hosts->high, address_size(kind)) <= 0)
			return tracker->policies[i].policy;
	}
	return tracker->policy;
}
