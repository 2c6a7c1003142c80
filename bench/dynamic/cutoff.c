// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* How many bytes of a trace's TCP reach userspace, when only the start of each stream is wanted. */
#include "bench/dynamic/dynamic.h"
#include "bench/fields.h"
#include "bench/trace.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

static const char *path;
static uint64_t cutoff, rate;

static struct {
	uint64_t reached, dropped;
	uint64_t packets, bytes, stream_bytes; /* what the flows and the streams tell */
} totals;

static void send_all(void)
{
	struct trace trace = trace_map(path);
	struct sender sender;
	struct record record;

	sender_open(&sender, SEND_ON, rate);
	while (trace_next(&trace, &record))
		sender_put(&sender, record.data, record.caplen);
	sender_flush(&sender);
}

/* It has a SYN, FIN or RST, or else data while its stream is short of the cutoff. */
static bool is_needed(const uint8_t *frame, const struct npf_stream_info *info)
{
	const uint8_t *ip = frame + 14, *tcp = ip + (info->version == 4 ? 20 : 40);
	int length = info->version == 4 ? (ip[2] << 8 | ip[3]) - 20 : ip[4] << 8 | ip[5];

	return tcp[13] & (SYN | FIN | RST) ||
	       (length > 4 * (tcp[12] >> 4) && info->offset < cutoff);
}

static int on_event(void *instance, const struct npf_event *event)
{
	struct npf_stream_info info = { .size = sizeof(info) };

	(void)instance;
	if (event->kind == NPF_EVENT_DATA) {
		totals.stream_bytes += event->length;
		return 0;
	}
	npf_stream_get(event->stream, &info);
	if (event->kind == NPF_EVENT_PACKET) {
		totals.reached += is_needed(event->data, &info) * event->length;
		return 0;
	}
	for (int side = 0; side < 2; side++) {
		totals.packets += info.packets;
		totals.bytes += info.bytes;
		npf_stream_get(npf_stream_opposite(event->stream), &info);
	}
	return 0;
}

static struct npf_tracker *make_tracker(uint32_t flags, uint32_t events, struct npf_filter *filter)
{
	struct npf_tracker_opts opts = { sizeof(opts), flags };
	struct npf_module module = { sizeof(module), NPF_EVENT_DATA | NPF_EVENT_CLOSE | events,
				     NPF_PROTOCOL_TCP, .filter = filter, .event = on_event };
	struct npf_tracker *tracker;

	must(npf_tracker_new(&opts, &tracker, &diag));
	must(npf_tracker_attach(tracker, &module, &diag));
	must(npf_tracker_set(tracker, 0, NPF_SETTING_CUTOFF, cutoff, &diag));
	return tracker;
}

static void track(struct npf_tracker *tracker, struct npf_reader *reader)
{
	int ret;

	while ((ret = npf_tracker_read(tracker, reader, &diag)) > 0)
		;
	must(ret);
	must(npf_tracker_finish(tracker));
}

static void read_file(void)
{
	struct npf_tracker *tracker = make_tracker(0, NPF_EVENT_PACKET, NULL);
	int fd = open(path, O_RDONLY);
	struct npf_reader *reader;

	if (fd < 0)
		err(1, "%s", path);
	must(npf_reader_open(fd, NULL, &reader, &diag));
	track(tracker, reader);
	npf_reader_close(reader);
	close(fd);
	npf_tracker_free(tracker);
}

static void capture_npf(uint32_t flags, uint32_t flush_ms)
{
	struct npf_compile_opts deep = { sizeof(deep), NPF_LINK_ETHERNET, NPF_FILTER_DEEP };
	struct npf_live_stats stats = { .size = sizeof(stats) };
	struct npf_live *live = open_npf(0, flush_ms);
	struct npf_tracker *tracker;
	struct npf_filter *filter;

	must(npf_compile("tcp", &deep, &filter, &diag));
	tracker = make_tracker(flags, 0, filter);
	must(npf_live_set_tracker(live, tracker, &diag));
	must(npf_live_start(live, &diag));
	start_sender(send_all, live);
	track(tracker, npf_live_reader(live, 0));
	join_sender();
	npf_live_get_stats(live, NPF_ALL_QUEUES, &stats);
	totals.reached = stats.delivered_bytes;
	totals.dropped = stats.dropped[NPF_DROP_RING] + stats.dropped[NPF_DROP_POOL];
	npf_live_close(live);
	npf_tracker_free(tracker);
	npf_filter_free(filter);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): libpcap's signature */
static void on_packet(u_char *handle, const struct pcap_pkthdr *header, const u_char *frame)
{
	(void)handle;
	(void)frame;
	totals.reached += header->caplen;
}

static void capture_libpcap(void)
{
	pcap_t *handle = open_libpcap(false);
	struct pcap_stat stats;

	set_libpcap_filter(handle, "tcp");
	start_sender(send_all, NULL);
	read_libpcap(handle, on_packet);
	join_sender();
	if (pcap_stats(handle, &stats))
		errx(1, "%s", pcap_geterr(handle));
	totals.dropped = stats.ps_drop;
	pcap_close(handle);
}

static uint64_t tcp_bytes(void)
{
	struct trace trace = trace_map(path);
	struct record record;
	uint64_t bytes = 0;

	while (trace_next(&trace, &record)) {
		int type = record.data[12] << 8 | record.data[13];

		if ((type == 0x0800 && record.data[23] == TCP) ||
		    (type == 0x86dd && record.data[20] == TCP))
			bytes += record.len;
	}
	return bytes;
}

void run_cutoff(char **args)
{
	path = args[1];
	cutoff = strtoull(args[2], NULL, 10);
	rate = strtoull(args[3], NULL, 10);
	if (!strcmp(args[0], "least"))
		read_file();
	else if (!strcmp(args[0], "libpcap"))
		capture_libpcap();
	else
		capture_npf(strcmp(args[0], "firm") ? 0 : NPF_TRACKER_FIRM_CUTOFF,
			    strtoul(args[4], NULL, 10));
	printf("{\"offered\": %" PRIu64 ", \"reached\": %" PRIu64 ", \"dropped\": %" PRIu64
	       ", \"told\": [%" PRIu64 ", %" PRIu64 ", %" PRIu64 "]}\n",
	       tcp_bytes(), totals.reached, totals.dropped, totals.packets, totals.bytes,
	       totals.stream_bytes);
}
