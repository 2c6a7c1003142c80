// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * fdir TRACE CUTOFF none|stock|flex DELAY_US: replay a trace through the model of an 82599 and a
 * tracker, and print lines of a name and a number. TRACE is a file, or seconds of campus traffic.
 *
 * The driver's table changes at once, but the one that packets meet follows it later: after the
 * delay with which software sees a packet, and then one change at a time.
 */
#include "bench/campus.h"
#include "tests/support/card.h"

#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <npf/npf.h>
#include <unistd.h>

#define CHANGE_NS 10000 /* as the Scap paper gives it */
#define TICK_NS 100000000
#define PENDING (1 << 16)
#define LONG_FLOW 1000 /* packets */

static struct i82599 hardware;
static struct change {
	int64_t due_ns;
	u32 command;
	struct ethtool_rx_flow_spec spec;
} changes[PENDING];
static u64 made, applied;
static int64_t now_ns, delay_ns, busy_ns;

static struct npf_tracker *tracker;
static u64 cutoff;
static struct {
	u64 packets, bytes, admitted, admitted_bytes;
	u64 tcp, admitted_tcp;
	u64 needed, unmatchable, udp, early_acks, watched; /* without a NIC */
	u64 sum, flows, flow_bytes, long_flows, long_packets;
} counts;

static int delay_change(const struct ethtool_rxnfc *request)
{
	if (made - applied == PENDING)
		errx(1, "the NIC cannot keep up with the changes");
	busy_ns = (busy_ns > now_ns + delay_ns ? busy_ns : now_ns + delay_ns) + CHANGE_NS;
	changes[made++ % PENDING] = (struct change){ busy_ns, request->cmd, request->fs };
	return 0;
}

static void apply_changes(void)
{
	for (; applied < made && changes[applied % PENDING].due_ns <= now_ns; applied++) {
		const struct change *change = &changes[applied % PENDING];

		if (change->command == ETHTOOL_SRXCLSRLINS
			    ? i82599_insert(&hardware, &change->spec)
			    : i82599_delete(&hardware, change->spec.location))
			errx(1, "the model has refused a change");
	}
}

/* For each direction of a connection, the packets past the cutoff. */
static u64 *spares_of(const struct npf_event *event)
{
	if (!*event->state && !(*event->state = calloc(2, sizeof(u64))))
		err(1, "calloc");
	return *event->state;
}

/* What even a perfect NIC must let in: a flow's first packet, its ends, and its wanted bytes. */
static void count_needed(const struct npf_event *event)
{
	struct npf_stream_info info = { .size = sizeof(info) };
	struct npf_datagram d = { .frame = { event->data, event->length, event->wire_length,
					     .linktype = event->linktype } };
	static const struct npf_dissector dissector;
	struct npf_fragment fragment;

	npf_dissect(&dissector, &d, &fragment);
	if (!event->stream || npf_stream_get(event->stream, &info) || info.flow == event->number ||
	    d.tcp_flags & NPF_TCP_CONTROL || (d.end > d.payload && info.offset < cutoff))
		counts.needed++;
	else if (info.version != 4 || (info.protocol != NPF_IP_TCP && info.protocol != NPF_IP_UDP))
		counts.unmatchable++;
	else if (info.protocol == NPF_IP_UDP)
		counts.udp++;
	else if (info.offset < cutoff)
		counts.early_acks++;
	else
		spares_of(event)[info.direction]++;
}

static int on_event(void *context, const struct npf_event *event)
{
	struct npf_stream_info info = { .size = sizeof(info) };
	u64 packets = 0;

	(void)context;
	if (event->kind == NPF_EVENT_PACKET)
		count_needed(event);
	for (u64 i = 0; event->kind == NPF_EVENT_DATA && i < event->length; i++)
		counts.sum += (event->offset + i + 1) * event->data[i];
	for (u32 i = 0; event->kind == NPF_EVENT_CLOSE && i < 2; i++) {
		npf_stream_get(i ? npf_stream_opposite(event->stream) : event->stream, &info);
		counts.flow_bytes += info.bytes;
		counts.flows += i;
		packets += info.packets;
	}
	if (packets >= LONG_FLOW) {
		counts.long_flows++;
		counts.long_packets += packets;
	}
	if (event->kind == NPF_EVENT_CLOSE && *event->state) {
		u64 *spares = spares_of(event);

		counts.watched += spares[spares[1] < spares[0]];
		free(spares);
	}
	return 0;
}

static void make_tracker(bool offloaded)
{
	const struct npf_tracker_opts opts = { sizeof(opts), NPF_TRACKER_FIRM_CUTOFF };
	const struct npf_module module = { sizeof(module),
					   NPF_EVENT_DATA | NPF_EVENT_CLOSE |
						   (offloaded ? 0 : NPF_EVENT_PACKET),
					   .event = on_event };

	if (npf_tracker_new(&opts, &tracker, NULL) ||
	    npf_tracker_attach(tracker, &module, NULL) < 0 ||
	    npf_tracker_set(tracker, 0, NPF_SETTING_CUTOFF, cutoff, NULL))
		errx(1, "cannot make a tracker");
}

static void offer(const u8 *data, u32 caplen, u32 length, int64_t time_ns)
{
	static struct npf_batch batch = { 1, NPF_LINK_ETHERNET };
	const struct i82599_rule *rule;
	struct i82599_input input;
	bool tcp = i82599_parse(&hardware, data, caplen, &input) && input.protocol == NPF_IP_TCP;

	if (card.nic && time_ns / TICK_NS != now_ns / TICK_NS)
		npf_nic_tick(card.nic, time_ns);
	now_ns = time_ns;
	apply_changes();
	counts.packets++;
	counts.tcp += tcp;
	counts.bytes += length;
	rule = i82599_match(&hardware, data, caplen);
	if (rule && rule->action == RX_CLS_FLOW_DISC)
		return;
	counts.admitted++;
	counts.admitted_tcp += tcp;
	counts.admitted_bytes += length;
	batch.data[0] = data;
	batch.caplen[0] = caplen;
	batch.len[0] = length;
	if (npf_tracker_feed(tracker, &batch, &now_ns))
		errx(1, "the tracker has failed");
}

static void offer_whole(const u8 *frame, u32 length, int64_t time_ns)
{
	offer(frame, length, length, time_ns);
}

static void replay(const char *path)
{
	struct npf_diag diag = { .size = sizeof(diag) };
	const struct npf_batch *batch;
	struct npf_reader *reader;
	int fd = open(path, O_RDONLY), result;

	if (fd < 0)
		err(1, "%s", path);
	result = npf_reader_open(fd, NULL, &reader, &diag);
	while (result >= 0 && (result = npf_reader_next(reader, &batch, &diag)) > 0) {
		for (u32 i = 0; i < batch->count; i++) {
			struct npf_packet packet = { .size = sizeof(packet) };

			npf_reader_packet(reader, i, &packet);
			offer(packet.data, packet.caplen, packet.len,
			      packet.seconds * 1000000000 + packet.nanoseconds);
		}
	}
	if (result < 0)
		errx(1, "%s: %s", path, diag.message);
	npf_reader_close(reader);
	close(fd);
}

#define PRINT(from, name) printf(#name " %" PRIu64 "\n", (from).name)

int main(int argc, char **argv)
{
	struct npf_nic_stats stats = { 0 };
	char *end;
	u32 seconds;
	bool offloaded;

	if (argc != 5)
		errx(1, "usage: fdir TRACE CUTOFF none|stock|flex DELAY_US");
	cutoff = strtoull(argv[2], NULL, 10);
	offloaded = strcmp(argv[3], "none");
	delay_ns = 1000 * strtoll(argv[4], NULL, 10);
	card_reset(strcmp(argv[3], "flex") ? I82599_ETHERTYPE : I82599_TCP_FLAGS, 8);
	hardware = card.chip;
	card.changing = delay_change;
	make_tracker(offloaded);
	if (offloaded && card_offload(NULL, tracker))
		errx(1, "%s", card.diag.message);
	seconds = strtoul(argv[1], &end, 10);
	if (*end)
		replay(argv[1]);
	else
		campus_play(seconds, offer_whole);
	npf_tracker_finish(tracker);
	if (offloaded)
		stats = card_stats();
	card_close();
	npf_tracker_free(tracker);
	PRINT(counts, packets);
	PRINT(counts, bytes);
	PRINT(counts, admitted);
	PRINT(counts, admitted_bytes);
	PRINT(counts, tcp);
	PRINT(counts, admitted_tcp);
	PRINT(counts, needed);
	PRINT(counts, unmatchable);
	PRINT(counts, udp);
	PRINT(counts, early_acks);
	PRINT(counts, watched);
	PRINT(counts, sum);
	PRINT(counts, flows);
	PRINT(counts, flow_bytes);
	PRINT(counts, long_flows);
	PRINT(counts, long_packets);
	PRINT(stats, installed);
	PRINT(stats, evicted);
	return 0;
}
