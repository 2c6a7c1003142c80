// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "stream/fdir/streams.h"

enum {
	TCP_PUSH = 1 << 3,
	/* The flex bytes lie at a fixed offset: TCP's flags, if its header starts here. */
	FLEX_TRANSPORT = 14 + 20,
	/* A number that is this far before the next one is old. Any other is ahead. */
	BEHIND = 1 << 26,
	/* An initiator that has sent more than this is making more than a request. */
	REQUEST_MAX = 4096,
	FLOWS_MAX = 1 << 20,
	FLOWS_PER_BUCKET = 4,
};

struct npf_fdir_flow {
	struct npf_fdir_flow *next;
	u64 number;
	struct npf_lease leases[2]; /* by direction */
	u64 reached[2];		    /* the offsets that `acks` stood for when they were new */
	u32 acks[2];
	u32 segments[2]; /* the largest payload seen */
	u16 headers;	 /* bytes of IP and TCP header in a packet */
	bool dropped[2]; /* at some time */
	bool passed[2];	 /* nobody can want more of it */
	bool steered;
	u8 queue;
};

struct npf_fdir_streams *npf_fdir_streams_new(u64 *memory)
{
	u64 each = sizeof(void *) + FLOWS_PER_BUCKET * npf_alloc_cost(sizeof(struct npf_fdir_flow));
	u64 buckets = *memory / each < FLOWS_MAX / FLOWS_PER_BUCKET ? *memory / each
								    : FLOWS_MAX / FLOWS_PER_BUCKET;
	struct npf_fdir_streams *streams;

	buckets += !buckets;
	streams = npf_zalloc(sizeof(*streams) + buckets * sizeof(void *));
	if (streams)
		streams->limit = buckets * FLOWS_PER_BUCKET;
	*memory = buckets * each;
	return streams;
}

struct npf_fdir_bits npf_fdir_streams_mask(bool flex)
{
	return (struct npf_fdir_bits){ { ~0u, ~0u, ~0u, 0xff, 0xfff, flex ? 0xffff : 0 } };
}

/* Whether a rule can tell this flow from all others. */
static bool is_matchable(const struct npf_fdir_streams *streams, const struct npf_tuple *tuple)
{
	if (tuple->version != 4 || tuple->vlans[1] || tuple->tunnel ||
	    !(tuple->ports[0] | tuple->ports[1]))
		return false;
	for (u32 end = 0; end < 2 && tuple->protocol == NPF_IP_UDP && streams->tunnels; end++) {
		if (tuple->ports[end] == NPF_PORT_VXLAN || tuple->ports[end] == NPF_PORT_GENEVE)
			return false;
	}
	return tuple->protocol == NPF_IP_TCP || (tuple->protocol == NPF_IP_UDP && !streams->flex);
}

static struct npf_fdir_rule rule_for(const struct npf_fdir_streams *streams,
				     const struct npf_flow *flow, u32 direction, u32 action)
{
	const struct npf_tuple *tuple = &flow->tuple;
	u32 from = flow->initiator ^ direction;

	return (struct npf_fdir_rule){
		.value.word = { npf_load((const u8 *)tuple->addresses[from], 4),
				npf_load((const u8 *)tuple->addresses[!from], 4),
				(u32)tuple->ports[from] << 16 | tuple->ports[!from],
				tuple->protocol, tuple->vlans[0] },
		.mask = npf_fdir_streams_mask(streams->flex),
		.action = action,
	};
}

/* The link that leads to the flow's record, or else to NULL. */
static struct npf_fdir_flow **find(struct npf_fdir_streams *streams, const struct npf_flow *flow)
{
	struct npf_fdir_flow **link =
		&streams->buckets[flow->hash % (streams->limit / FLOWS_PER_BUCKET)];

	while (*link && (*link)->number != flow->number)
		link = &(*link)->next;
	return link;
}

static struct npf_fdir_flow *make(struct npf_fdir_streams *streams, const struct npf_flow *flow)
{
	struct npf_fdir_flow **link = find(streams, flow);

	if (!*link && streams->count < streams->limit && (*link = npf_zalloc(sizeof(**link)))) {
		(*link)->number = flow->number;
		streams->count++;
	}
	return *link;
}

static void end_leases(struct npf_fdir_streams *streams, struct npf_fdir_flow *record)
{
	for (u32 i = 0; i < 2; i++)
		npf_lease_end(&streams->leases, &record->leases[i]);
}

/* Under the flex mask no rule matches all of a connection's packets, so none can steer it. */
static bool is_balanced(const struct npf_fdir_streams *streams, const struct npf_flow *flow)
{
	return streams->balance.entries && !streams->flex && flow->state & NPF_FLOW_WANTED &&
	       flow->tuple.protocol == NPF_IP_TCP && is_matchable(streams, &flow->tuple);
}

static u32 home_of(const struct npf_fdir_streams *streams, const struct npf_flow *flow)
{
	struct npf_fdir_rule rule = rule_for(streams, flow, 0, 0);

	return npf_balance_home(&streams->balance, &rule.value);
}

static bool steer(struct npf_fdir_streams *streams, const struct npf_flow *flow, u32 queue)
{
	struct npf_fdir_flow *record =
		streams->stopped || flow->ending ? NULL : make(streams, flow);

	for (u32 i = 0; i < 2 && record; i++) {
		struct npf_fdir_rule rule = rule_for(streams, flow, i, queue);

		if (!npf_lease_start(&streams->leases, &record->leases[i], &rule, 1, 0)) {
			end_leases(streams, record);
			return false;
		}
	}
	if (!record)
		return false;
	record->steered = true;
	record->queue = queue;
	streams->steered++;
	return true;
}

bool npf_fdir_streams_open(struct npf_fdir_streams *streams, const struct npf_flow *flow)
{
	u32 home, queue;

	if (!is_balanced(streams, flow))
		return false;
	home = home_of(streams, flow);
	queue = npf_balance_choose(&streams->balance, home);
	streams->balance.loads[queue != home && steer(streams, flow, queue) ? queue : home]++;
	return true;
}

/* The offset in a stream of a sequence number, or its present one for a number that is old. */
static u64 offset_of(const struct npf_half *half, u32 seq)
{
	if (!(half->state & NPF_HALF_SYNCED) || half->next - seq < BEHIND)
		return half->offset;
	return half->offset + (seq - half->next);
}

/* While acknowledgements are dropped, the last one falls so far behind that it would seem ahead. */
static void note_acks(struct npf_fdir_flow *record, const struct npf_flow *flow)
{
	for (u32 i = 0; i < 2; i++) {
		const struct npf_half *half = &flow->halves[i];

		if (half->state & NPF_HALF_ACKED && half->acked != record->acks[i]) {
			record->acks[i] = half->acked;
			record->reached[i] = offset_of(half, half->acked);
		}
		if (record->reached[i] < half->offset)
			record->reached[i] = half->offset;
	}
}

/* After the idle timeout the same ports are a new flow, which must not meet the old rules. */
static u64 longest_lease(const struct npf_fdir_streams *streams, const struct npf_flow *flow)
{
	const struct npf_extra *extra = flow->extra;
	u64 timeouts[] = { streams->config->established_timeout, extra ? extra->timeout : 0,
			   extra ? extra->established_timeout : 0 };
	u64 least = streams->config->timeout;

	for (u32 i = 0; i < NPF_COUNT(timeouts); i++) {
		if (timeouts[i] && timeouts[i] < least)
			least = timeouts[i];
	}
	return least / 2;
}

static void drop(struct npf_fdir_streams *streams, const struct npf_flow *flow,
		 struct npf_fdir_flow *record, u32 direction)
{
	struct npf_fdir_rule rules[2] = { rule_for(streams, flow, direction, NPF_FDIR_DROP) };

	if (npf_lease_drops(&record->leases[direction]) ||
	    flow->halves[direction].tcp_flags & NPF_TCP_FIN)
		return;
	if (streams->flex) {
		rules[0].value.word[NPF_FDIR_FLEX] = (record->headers - 20) / 4 << 12 | NPF_TCP_ACK;
		rules[1] = rules[0];
		rules[1].value.word[NPF_FDIR_FLEX] |= TCP_PUSH;
	}
	record->dropped[direction] |=
		npf_lease_start(&streams->leases, &record->leases[direction], rules,
				1 + streams->flex, longest_lease(streams, flow));
}

/* A cutoff that has only just been reached may yet be raised. `record` may be NULL. */
static bool is_given_up(const struct npf_fdir_streams *streams, const struct npf_flow *flow,
			const struct npf_fdir_flow *record, u32 direction)
{
	const struct npf_half *half = &flow->halves[direction];

	return !(half->state & NPF_HALF_WANTED) &&
	       (!(half->state & NPF_HALF_CUT) || half->offset >= streams->ceiling ||
		(record && record->passed[direction]));
}

/*
 * The stock driver's rule hides a FIN, and a SYN too. So only one stream is dropped, and the other
 * tells when the connection ends. Unless this is an upload, it is the responder's: that is most
 * often the larger, and the next connection on these ports is then seen from its first packet.
 */
static void drop_larger(struct npf_fdir_streams *streams, const struct npf_flow *flow,
			struct npf_fdir_flow *record)
{
	const u64 *sizes = record->reached;
	bool up = is_given_up(streams, flow, record, 0);
	bool down = is_given_up(streams, flow, record, 1);
	/* The margin keeps two streams of one size from taking turns. */
	u64 rival = !down ? 0 : npf_lease_drops(&record->leases[0]) ? sizes[1] : 2 * sizes[1];
	u32 larger = !(up && sizes[0] > REQUEST_MAX && sizes[0] > rival);

	/* On a tap of one direction nothing would tell. */
	if ((larger && !down) || !flow->halves[0].packets || !flow->halves[1].packets ||
	    flow->halves[!larger].tcp_flags & NPF_TCP_FIN)
		return;
	if (npf_lease_drops(&record->leases[!larger]))
		npf_lease_end(&streams->leases, &record->leases[!larger]);
	drop(streams, flow, record, larger);
}

bool npf_fdir_streams_spare(struct npf_fdir_streams *streams, const struct npf_flow *flow,
			    u32 direction, const struct npf_datagram *d)
{
	struct npf_fdir_flow *record;

	if (streams->stopped || !is_matchable(streams, &flow->tuple) ||
	    d->tcp_flags & NPF_TCP_CONTROL || (streams->flex && d->transport != FLEX_TRANSPORT))
		return false;
	if (d->end == d->payload && !is_given_up(streams, flow, NULL, direction))
		return false;
	record = make(streams, flow);
	if (!record)
		return false;
	note_acks(record, flow);
	record->passed[direction] = true;
	record->headers = d->payload - d->network;
	if (d->frames == 1 && d->end - d->payload > record->segments[direction])
		record->segments[direction] = d->end - d->payload;
	if (flow->tuple.protocol == NPF_IP_TCP && !streams->flex) {
		drop_larger(streams, flow, record);
		return true;
	}
	drop(streams, flow, record, direction);
	if (streams->flex && is_given_up(streams, flow, record, !direction))
		drop(streams, flow, record, !direction);
	return true;
}

/* `d` may be NULL. */
static u64 reach_of(const struct npf_fdir_flow *record, const struct npf_flow *flow, u32 direction,
		    const struct npf_datagram *d)
{
	const struct npf_half *half = &flow->halves[direction];
	u64 acknowledged = record->reached[direction];

	if (!d || d->tcp_flags & NPF_TCP_SYN)
		return half->state & NPF_HALF_ENDED ? half->offset : acknowledged;
	if ((d->side ^ flow->initiator) != direction)
		return d->tcp_flags & NPF_TCP_ACK ? offset_of(half, d->ack) : acknowledged;
	/* A RST with a wild number must not end a stream that is still wanted. */
	if (d->tcp_flags & NPF_TCP_RST && flow->halves[!direction].state & NPF_HALF_WANTED)
		return acknowledged;
	return offset_of(half, d->seq);
}

/* Count what is missing of a stream as full segments. Bare acknowledgements leave no trace. */
static void estimate(const struct npf_fdir_flow *record, const struct npf_half *half, u32 direction,
		     struct npf_unseen *unseen)
{
	u64 overhead = (half->packets + unseen->packets) * record->headers;
	u64 bytes = half->bytes + unseen->bytes, missing, packets;
	u32 segment = record->segments[direction], usual = 1500 - record->headers;

	if (unseen->offset + overhead <= bytes)
		return;
	missing = unseen->offset + overhead - bytes;
	segment = segment > usual ? segment : usual;
	packets = (missing + segment - 1) / segment;
	unseen->packets += packets;
	unseen->data_packets += packets;
	unseen->bytes += missing + packets * record->headers;
}

static void forget(struct npf_fdir_streams *streams, const struct npf_flow *flow,
		   struct npf_fdir_flow **link)
{
	struct npf_fdir_flow *record = *link;

	if (is_balanced(streams, flow))
		streams->balance.loads[record && record->steered ? record->queue
								 : home_of(streams, flow)]--;
	if (!record)
		return;
	end_leases(streams, record);
	*link = record->next;
	streams->count--;
	npf_free(record);
}

void npf_fdir_streams_collect(struct npf_fdir_streams *streams, const struct npf_flow *flow,
			      enum npf_occasion occasion, const struct npf_datagram *d,
			      struct npf_unseen unseen[2])
{
	struct npf_fdir_flow **link = find(streams, flow), *record = *link;

	if (record)
		note_acks(record, flow);
	for (u32 i = 0; i < 2 && record; i++) {
		u64 reach;

		unseen[i].estimated |= record->dropped[i];
		if (!record->dropped[i] || flow->tuple.protocol != NPF_IP_TCP)
			continue;
		reach = reach_of(record, flow, i, d);
		unseen[i].offset = reach > unseen[i].offset ? reach : unseen[i].offset;
		if (occasion == NPF_OCCASION_CLOSE)
			estimate(record, &flow->halves[i], i, &unseen[i]);
	}
	/* The SYN that answers is no reason to stop steering. */
	if (record && d && d->tcp_flags & NPF_TCP_CONTROL &&
	    (!(d->tcp_flags & NPF_TCP_SYN) || record->dropped[0] || record->dropped[1]))
		end_leases(streams, record);
	if (occasion == NPF_OCCASION_CLOSE)
		forget(streams, flow, link);
}

void npf_fdir_streams_stop(struct npf_fdir_streams *streams)
{
	npf_leases_end_all(&streams->leases);
	streams->stopped = true;
}
