// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* One plain ring for each queue. NPF's fanout program spreads the packets, so both see one skew. */
#include "bench/live/capture.h"
#include "libnpf/packet/packet.h"

#include <err.h>
#include <pcap/pcap.h>
#include <unistd.h>

/* Long enough for a queue that is in danger to fill each block. */
#define TIMEOUT_MS 100
#define SLOT_BITS 18

static pcap_t *handles[QUEUES_MAX];
static struct {
	_Atomic uint64_t packets;
} __attribute__((aligned(64))) seen[QUEUES_MAX];

/* pcap_compile() cannot take a long list, so a program looks the hosts up for itself. */
static uint32_t slots[1 << SLOT_BITS];

static uint32_t *slot_of(uint32_t host)
{
	uint32_t at = host * 0x9e3779b1u >> (32 - SLOT_BITS);

	while (slots[at] && slots[at] != host)
		at = (at + 1) % NPF_COUNT(slots);
	return &slots[at];
}

static bool is_listed(const uint8_t *frame, uint32_t size)
{
	uint32_t hosts[2];

	if (size < 34 || frame[12] != 8 || frame[13])
		return false;
	memcpy(hosts, frame + 26, sizeof(hosts));
	return *slot_of(hosts[0]) || *slot_of(hosts[1]);
}

static pcap_t *open_handle(const struct job *job)
{
	char error[PCAP_ERRBUF_SIZE];
	pcap_t *handle = pcap_create(CAPTURE_ON, error);
	struct bpf_program program;

	if (!handle)
		errx(1, "%s", error);
	if (pcap_set_buffer_size(handle, (int)job->memory) ||
	    pcap_set_timeout(handle, TIMEOUT_MS) || pcap_activate(handle) < 0)
		errx(1, "%s", pcap_geterr(handle));
	if (!job->expression)
		return handle;
	if (pcap_compile(handle, &program, job->expression, 1, PCAP_NETMASK_UNKNOWN) ||
	    pcap_setfilter(handle, &program))
		errx(1, "%s", pcap_geterr(handle));
	pcap_freecode(&program);
	return handle;
}

static void open_libpcap(struct capture *capture)
{
	const struct job *job = &capture->job;
	uint32_t group = 0;

	for (size_t i = 0; i < job->host_count; i++)
		*slot_of(job->hosts[i]) = job->hosts[i];
	for (uint32_t i = 0; i < job->queues; i++) {
		handles[i] = open_handle(job);
		if (job->queues > 1 && npf_fanout_join(pcap_fileno(handles[i]), !i, &group))
			err(1, "cannot join a fanout group");
	}
}

static void on_packet(u_char *context, const struct pcap_pkthdr *header, const u_char *data)
{
	struct consumer *consumer = (struct consumer *)context;

	if (!consumer->capture->job.hosts || is_listed(data, header->caplen))
		consume(consumer, data, header->caplen);
}

static void read_libpcap(struct consumer *consumer)
{
	pcap_t *handle = handles[consumer->queue];
	int count;

	while ((count = pcap_dispatch(handle, -1, on_packet, (u_char *)consumer)) >= 0)
		seen[consumer->queue].packets += (uint64_t)count;
	if (count != PCAP_ERROR_BREAK)
		errx(1, "%s", pcap_geterr(handle));
}

static void stop_libpcap(struct capture *capture)
{
	for (uint32_t i = 0; i < capture->job.queues; i++) {
		struct pcap_stat stats;

		if (pcap_stats(handles[i], &stats))
			errx(1, "%s", pcap_geterr(handles[i]));
		for (int ms = 0; seen[i].packets + stats.ps_drop < stats.ps_recv; ms++) {
			if (ms == 30000)
				errx(1, "libpcap has not delivered what it counted");
			usleep(1000);
		}
		capture->dropped += stats.ps_drop;
		pcap_breakloop(handles[i]);
	}
}

static void close_libpcap(struct capture *capture)
{
	for (uint32_t i = 0; i < capture->job.queues; i++)
		pcap_close(handles[i]);
}

const struct engine libpcap_engine = { open_libpcap, read_libpcap, stop_libpcap, close_libpcap };
