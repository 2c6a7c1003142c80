// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "stream/fdir/leases.h"

static u64 timeout_of(u32 term)
{
	return NPF_LEASE_NS << (term - 1);
}

void npf_leases_init(struct npf_leases *leases, struct npf_fdir_port *port)
{
	memset(leases, 0, sizeof(*leases));
	leases->port = port;
	for (u32 i = 0; i < NPF_COUNT(leases->terms); i++)
		leases->terms[i].prev = leases->terms[i].next = &leases->terms[i];
}

static void remove_rules(struct npf_leases *leases, struct npf_lease *lease)
{
	while (lease->count)
		leases->port->remove(leases->port, lease->locations[--lease->count]);
}

void npf_lease_end(struct npf_leases *leases, struct npf_lease *lease)
{
	if (!lease->count)
		return;
	remove_rules(leases, lease);
	lease->prev->next = lease->next;
	lease->next->prev = lease->prev;
}

static struct npf_lease *oldest(struct npf_leases *leases, u32 term)
{
	struct npf_lease *head = &leases->terms[term];

	return head->next != head ? head->next : NULL;
}

/*
 * A lease that is longer than the new one stays. So does one from this very tick, or too many
 * streams would evict each other at every packet.
 */
static bool evict(struct npf_leases *leases, u32 newcomer)
{
	for (u32 term = 0; term <= newcomer; term++) {
		struct npf_lease *victim = oldest(leases, term);

		if (!victim)
			continue;
		if (term != NPF_LEASE_STEERS && victim->start == leases->now)
			return false;
		npf_lease_end(leases, victim);
		leases->evicted++;
		return true;
	}
	return false;
}

bool npf_lease_start(struct npf_leases *leases, struct npf_lease *lease,
		     const struct npf_fdir_rule *rules, u32 count, u64 longest)
{
	bool drops = rules->action == NPF_FDIR_DROP;
	u32 term = drops ? lease->outlived + 1 : NPF_LEASE_STEERS;

	while (term && timeout_of(term) > longest)
		term--;
	if (drops && !term)
		return false;
	npf_lease_end(leases, lease);
	while (leases->port->room < count) {
		if (!drops || !evict(leases, term))
			return false;
	}
	while (lease->count < count) {
		int location = leases->port->insert(leases->port, &rules[lease->count]);

		if (location < 0) {
			remove_rules(leases, lease);
			return false;
		}
		lease->locations[lease->count++] = location;
	}
	lease->term = term;
	lease->start = leases->now;
	lease->next = &leases->terms[term];
	lease->prev = lease->next->prev;
	lease->prev->next = lease->next->prev = lease;
	return true;
}

void npf_leases_advance(struct npf_leases *leases, u64 now)
{
	leases->now = now;
	for (u32 term = 1; term <= NPF_LEASE_TERMS; term++) {
		struct npf_lease *lease;

		while ((lease = oldest(leases, term)) && now - lease->start >= timeout_of(term)) {
			npf_lease_end(leases, lease);
			lease->outlived += lease->outlived + 1 < NPF_LEASE_TERMS;
			leases->expired++;
		}
	}
}

void npf_leases_end_all(struct npf_leases *leases)
{
	for (u32 term = 0; term <= NPF_LEASE_TERMS; term++) {
		for (struct npf_lease *lease; (lease = oldest(leases, term));)
			npf_lease_end(leases, lease);
	}
}
