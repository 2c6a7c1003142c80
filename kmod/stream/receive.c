// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The way of a packet from the tap to its shard, and into each client's counts. */
#include "kmod/stream/assembly.h"

/* Enough for the headers of nearly every TCP segment, tunnelled or not. */
#define HEADERS 256

void npf_arrival_complete(struct npf_kshard *shard)
{
	struct npf_arrival *arrival = shard->arrival;

	if (arrival->partial)
		arrival->datagram->frame.data = npf_tap_bytes(
			&shard->assembly->tap, arrival->partial, arrival->partial->caplen);
	arrival->partial = NULL;
}

static void count(struct npf_client *client, const struct npf_visit *visit,
		  const struct npf_datagram *d, u32 fate, u32 conflicts)
{
	struct npf_ring *ring =
		&client->rings[visit->kept ? visit->queue
					   : npf_shard_of(&d->tuple, client->opts.queues)];
	struct npf_ks_counts *counts = &ring->counts;
	struct npf_view *view = visit->view;

	if (visit->kept && visit->fate != NPF_FATES)
		fate = visit->fate;
	else if (!visit->kept && d->fate == NPF_FATE_DELIVERED && fate != NPF_FATE_MEMORY)
		fate = NPF_FATE_FILTERED;
	if (view && (fate == NPF_FATE_OVERLOAD || fate == NPF_FATE_MEMORY))
		view->dropped[visit->direction] += d->frames;
	if (view && fate == NPF_FATE_CUTOFF)
		view->discarded[visit->direction] +=
			min(d->frames, U32_MAX - view->discarded[visit->direction]);

	spin_lock(&ring->lock);
	counts->bytes += d->wire_bytes;
	*(fate == NPF_FATE_DELIVERED ? &counts->delivered : &counts->skipped[fate]) += d->frames;
	if (visit->kept) {
		counts->offered[visit->priority] += d->frames;
		counts->overloaded[visit->priority] += fate == NPF_FATE_OVERLOAD ? d->frames : 0;
		counts->conflicts += conflicts;
	}
	spin_unlock(&ring->lock);
}

/* What the core has made of the one packet since the last call. */
static u32 take_fate(struct npf_counts *counts)
{
	u32 fate = NPF_FATE_DELIVERED;

	while (fate && !counts->fates[fate])
		fate--;
	counts->fates[fate] = 0;
	return fate;
}

static void run(struct npf_assembly *assembly, struct npf_arrival *arrival)
{
	struct npf_datagram *d = arrival->datagram;
	struct npf_kshard *shard =
		&assembly->shards[npf_shard_of(&d->tuple, assembly->shard_count)];
	const struct npf_datagram *one = d;
	u32 fate;

	spin_lock(&shard->lock);
	/* Another CPU may have got the lock first with a later packet. */
	d->clock = max(d->clock, shard->core.now);
	shard->arrival = arrival;
	shard->core.counts.conflicts = 0;
	npf_shard_run(&shard->core, &one, 1);
	shard->arrival = NULL;
	fate = take_fate(&shard->core.counts);
	npf_for_each_bit(i, shard->present) {
		if (shard->visits[i].kept || npf_client_takes(shard->clients[i], d))
			count(shard->clients[i], &shard->visits[i], d, fate,
			      shard->core.counts.conflicts);
		shard->visits[i] = (struct npf_visit){ 0 };
	}
	spin_unlock(&shard->lock);
}

void npf_assembly_take_joined(struct npf_defrag *defrag, struct npf_datagram *datagram)
{
	run(container_of(defrag, struct npf_assembly, defrag), &(struct npf_arrival){ datagram });
}

/*
 * Dissect a packet that would have to be copied by its headers alone. That is sure to give the same
 * only for TCP, since other protocols may turn out to be tunnels.
 */
static bool dissect_headers(struct npf_assembly *assembly, const struct npf_packet *packet,
			    struct npf_datagram *d)
{
	struct npf_fragment fragment;

	if (packet->caplen <= HEADERS || npf_packet_direct(packet, packet->caplen))
		return false;
	d->frame.data = npf_tap_bytes(&assembly->tap, packet, HEADERS);
	d->frame.caplen = HEADERS;
	npf_dissect(&assembly->dissector, d, &fragment);
	d->frame.caplen = packet->caplen;
	/* The core reads one byte of any stream, to tell a keep-alive. */
	return d->fate == NPF_FATE_DELIVERED && d->tuple.protocol == NPF_IP_TCP &&
	       d->payload < HEADERS;
}

void npf_assembly_receive(struct npf_tap *tap, const struct npf_packet *packet)
{
	struct npf_assembly *assembly = container_of(tap, struct npf_assembly, tap);
	struct npf_datagram d = { .wire_bytes = packet->len, .frames = 1 };
	struct npf_fragment fragment;

	if (!atomic_read(&assembly->running))
		return;
	d.first_number = d.frame.number = atomic64_inc_return(&assembly->number);
	d.frame.len = packet->len;
	d.frame.linktype = tap->linktype;
	d.clock = npf_assembly_clock(assembly);
	d.frame.time_ns = ktime_mono_to_real(assembly->start_ns + d.clock);
	if (dissect_headers(assembly, packet, &d)) {
		run(assembly, &(struct npf_arrival){ &d, packet });
		return;
	}
	d.frame.data = npf_tap_bytes(tap, packet, packet->caplen);
	d.frame.caplen = packet->caplen;
	npf_dissect(&assembly->dissector, &d, &fragment);
	if (likely(d.fate != NPF_FATE_FRAGMENT)) {
		run(assembly, &(struct npf_arrival){ &d });
		return;
	}
	spin_lock(&assembly->fragment_lock);
	npf_defrag_add(&assembly->defrag, &d, &fragment);
	spin_unlock(&assembly->fragment_lock);
}
