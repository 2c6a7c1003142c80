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

static void count(const struct npf_kshard *shard, struct npf_client *client,
		  const struct npf_datagram *d, u32 fate)
{
	const struct npf_visit *visit = &shard->visits[client->slot];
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
	counts->hosted += shard->cpu == smp_processor_id() ? d->frames : 0;
	if (visit->kept) {
		counts->offered[visit->priority] += d->frames;
		counts->overloaded[visit->priority] += fate == NPF_FATE_OVERLOAD ? d->frames : 0;
		counts->conflicts += shard->core.counts.conflicts;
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

/* With the shard's lock. */
static void take(struct npf_kshard *shard, struct npf_arrival *arrival)
{
	struct npf_datagram *d = arrival->datagram;
	const struct npf_datagram *one = d;
	u32 fate;

	/* Another CPU may have got the lock first with a later packet. */
	d->clock = max(d->clock, shard->core.now);
	shard->arrival = arrival;
	shard->core.counts.conflicts = 0;
	npf_shard_run(&shard->core, &one, 1);
	shard->arrival = NULL;
	fate = take_fate(&shard->core.counts);
	npf_for_each_bit(i, shard->present) {
		if (shard->visits[i].kept || npf_client_takes(shard->clients[i], d))
			count(shard, shard->clients[i], d, fate);
		shard->visits[i] = (struct npf_visit){ 0 };
	}
}

static void take_parcel(struct npf_kshard *shard, struct npf_parcel *parcel)
{
	take(shard,
	     &(struct npf_arrival){ &parcel->datagram, parcel->partial ? &parcel->packet : NULL });
}

static void fetch(struct npf_assembly *assembly, struct npf_parcel *parcel)
{
	parcel->datagram.frame.data = npf_tap_bytes(
		&assembly->tap, &parcel->packet, parcel->partial ? HEADERS : parcel->packet.caplen);
}

/* One is taken out and run under the same lock, so that two CPUs keep the order between them. */
static bool take_posted(struct npf_kshard *shard)
{
	struct npf_parcel parcel;
	bool any;

	rcu_read_lock();
	spin_lock_bh(&shard->lock);
	any = npf_inbox_take(&shard->inbox, &parcel);
	if (any) {
		fetch(shard->assembly, &parcel);
		take_parcel(shard, &parcel);
	}
	spin_unlock_bh(&shard->lock);
	rcu_read_unlock();
	if (any)
		npf_packet_release(&parcel.packet);
	return any;
}

/* Even with none to take, it waits for one that another CPU is running. */
void npf_kshard_drain(struct npf_kshard *shard)
{
	u32 left = npf_inbox_count(&shard->inbox);

	while (take_posted(shard) && left > 1)
		left--;
}

static struct npf_kshard *shard_for(struct npf_assembly *assembly, const struct npf_datagram *d)
{
	return &assembly->shards[npf_shard_of(&d->tuple, assembly->shard_count)];
}

/* Others are only counted, in any order and on any CPU. */
static bool is_in_flow(const struct npf_datagram *d)
{
	return d->fate == NPF_FATE_DELIVERED;
}

/* A joined datagram has a buffer of its own, and its last fragment needs the tap's no more. */
void npf_assembly_take_joined(struct npf_defrag *defrag, struct npf_datagram *d)
{
	struct npf_kshard *shard = shard_for(container_of(defrag, struct npf_assembly, defrag), d);

	if (is_in_flow(d) && npf_inbox_count(&shard->inbox))
		npf_kshard_drain(shard);
	spin_lock(&shard->lock);
	take(shard, &(struct npf_arrival){ d });
	spin_unlock(&shard->lock);
}

static bool hand_over(struct npf_kshard *shard, const struct npf_parcel *parcel)
{
	int cpu = READ_ONCE(shard->cpu);

	if (cpu < 0 || cpu == smp_processor_id() || !cpu_online(cpu) ||
	    !npf_inbox_post(&shard->inbox, parcel))
		return false;
	queue_work_on(cpu, system_highpri_wq, &shard->work);
	return true;
}

static void route(struct npf_assembly *assembly, struct npf_parcel *parcel)
{
	struct npf_kshard *shard = shard_for(assembly, &parcel->datagram);

	if (is_in_flow(&parcel->datagram)) {
		if (hand_over(shard, parcel))
			return;
		/* Those packets pass through the buffer that may hold this one. */
		if (npf_inbox_count(&shard->inbox)) {
			npf_kshard_drain(shard);
			fetch(assembly, parcel);
		}
	}
	spin_lock(&shard->lock);
	take_parcel(shard, parcel);
	spin_unlock(&shard->lock);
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
	struct npf_parcel parcel = { { .wire_bytes = packet->len, .frames = 1 }, *packet };
	struct npf_datagram *d = &parcel.datagram;
	struct npf_fragment fragment;

	if (!atomic_read(&assembly->running))
		return;
	d->first_number = d->frame.number = atomic64_inc_return(&assembly->number);
	d->frame.len = packet->len;
	d->frame.linktype = tap->linktype;
	d->clock = npf_assembly_clock(assembly);
	d->frame.time_ns = ktime_mono_to_real(assembly->start_ns + d->clock);
	parcel.partial = dissect_headers(assembly, packet, d);
	if (!parcel.partial) {
		fetch(assembly, &parcel);
		d->frame.caplen = packet->caplen;
		npf_dissect(&assembly->dissector, d, &fragment);
	}
	if (likely(d->fate != NPF_FATE_FRAGMENT)) {
		route(assembly, &parcel);
		return;
	}
	spin_lock(&assembly->fragment_lock);
	npf_defrag_add(&assembly->defrag, d, &fragment);
	spin_unlock(&assembly->fragment_lock);
}
