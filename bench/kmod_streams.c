// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* In the guest: reassembly in npf.ko, beside the library's over the module's packets and
 * AF_PACKET's. */
#include "libnpf/clock.h"
#include "tests/kernel/support/session.h"
#include "tests/support/tape.h"
#include "tests/support/veth.h"

#include <npf/set.h>

#include <stdio.h>

#define CONNECTIONS 100
#define SEGMENTS 40
#define SEGMENT 1448
#define TRACKERS_MAX 3
#define REPETITIONS 5

enum contestant {
	IN_KERNEL,
	OVER_MODULE,
	OVER_SOCKET,
	CONTESTANTS
};

struct job {
	const char *title;
	uint32_t events, trackers;
	uint64_t cutoff;
};

struct totals {
	uint64_t flows, bytes, sum;
};

static int wire;

/* The captures are on the sending end, so the kernel's work is this process's too. */
static double cpu_us(void)
{
	return (double)npf_now_ns(CLOCK_PROCESS_CPUTIME_ID) / 1e3;
}

/* Interleaved downloads, with an acknowledgement for every second segment. */
static void write_tape(void)
{
	static struct talk talks[CONNECTIONS];
	uint8_t bytes[SEGMENT];

	tape_reset();
	for (uint32_t i = 0; i < CONNECTIONS; i++) {
		talks[i] = talk_to(80, i);
		send_handshake(&talks[i]);
	}
	for (uint32_t n = 0; n < SEGMENTS * CONNECTIONS; n++) {
		struct talk *talk = &talks[n % CONNECTIONS];
		uint32_t segment = n / CONNECTIONS;

		memset(bytes, (uint8_t)n, sizeof(bytes));
		send_tcp(talk, SERVER, TH_ACK, segment * SEGMENT, bytes, SEGMENT);
		talk->acked[SERVER] += SEGMENT;
		if (segment % 2)
			send_flags(talk, CLIENT, TH_ACK, 0);
	}
	for (uint32_t i = 0; i < CONNECTIONS; i++)
		send_close(&talks[i], 0, SEGMENTS * SEGMENT);
}

static double send_tape(void)
{
	double start = cpu_us();

	for (uint32_t i = 0; i < tape.packets.count; i++)
		veth_send(wire, tape.packets.at[i].data, tape.packets.at[i].caplen);
	return cpu_us() - start;
}

static int on_event(void *context, const struct npf_event *event)
{
	struct totals *totals = context;

	totals->flows += event->kind == NPF_EVENT_CLOSE;
	totals->bytes += event->length;
	for (uint64_t at = 0; at < event->length; at += 64)
		totals->sum += event->data[at];
	return 0;
}

static struct npf_tracker *make_tracker(const struct job *job, enum contestant contestant,
					struct totals *totals)
{
	struct npf_tracker_opts opts = { .size = sizeof(opts), .flags = NPF_TRACKER_FIRM_CUTOFF };
	struct npf_module module = { .size = sizeof(module),
				     .events = job->events | NPF_EVENT_CLOSE,
				     .event = on_event,
				     .context = totals };
	struct npf_tracker *tracker;
	struct npf_member host;

	assert_int_equal(npf_tracker_new(&opts, &tracker, NULL), 0);
	assert_int_equal(npf_tracker_attach(tracker, &module, NULL), 1);
	assert_int_equal(npf_tracker_set(tracker, 0, NPF_SETTING_CUTOFF, job->cutoff, NULL), 0);
	/* A host's own policy keeps reassembly out of the kernel, and costs nothing with no
	 * overlaps. */
	assert_int_equal(npf_member_parse("198.51.100.1", &host, NULL), 0);
	if (contestant == OVER_MODULE)
		assert_int_equal(npf_tracker_set_policy(tracker, &host, NPF_POLICY_BSD, NULL), 0);
	return tracker;
}

static void count_warning(void *count, const char *message)
{
	(void)message;
	++*(uint32_t *)count;
}

static struct npf_live *start_capture(struct npf_tracker *tracker, enum contestant contestant)
{
	static uint32_t warnings;
	struct npf_live_opts opts = { .size = sizeof(opts),
				      .interfaces = (const char *const[]){ "va" },
				      .interface_count = 1,
				      .source = contestant == OVER_SOCKET ? "packet" : "kmod",
				      .pool_size = 32 << 20,
				      .warn = count_warning,
				      .warn_context = &warnings };
	struct npf_live *live;

	warnings = 0;
	assert_int_equal(npf_live_open(&opts, &live, NULL), 0);
	assert_int_equal(npf_live_set_tracker(live, tracker, NULL), 0);
	assert_int_equal(npf_live_start(live, NULL), 0);
	/* Each runs as its column says. */
	assert_int_equal(!!warnings, contestant == OVER_MODULE);
	return live;
}

static double run(const struct job *job, enum contestant contestant, struct totals *totals)
{
	struct npf_tracker *trackers[TRACKERS_MAX];
	struct npf_live *lives[TRACKERS_MAX];
	double start, time;

	for (uint32_t i = 0; i < job->trackers; i++) {
		trackers[i] = make_tracker(job, contestant, totals);
		lives[i] = start_capture(trackers[i], contestant);
	}
	start = cpu_us();
	send_tape();
	for (uint32_t i = 0; i < job->trackers; i++) {
		npf_live_stop(lives[i]);
		while (npf_tracker_read(trackers[i], npf_live_reader(lives[i], 0), NULL) > 0)
			;
		assert_int_equal(npf_tracker_finish(trackers[i]), 0);
	}
	time = cpu_us() - start;
	for (uint32_t i = 0; i < job->trackers; i++) {
		npf_live_close(lives[i]);
		npf_tracker_free(trackers[i]);
	}
	return time;
}

static void time_job(const struct job *job)
{
	uint64_t each = job->cutoff < SEGMENTS * SEGMENT ? job->cutoff : SEGMENTS * SEGMENT;
	double least[CONTESTANTS + 1] = { 0 };
	uint64_t sum = 0;

	for (int n = 0; n < REPETITIONS * (CONTESTANTS + 1); n++) {
		int i = n % (CONTESTANTS + 1);
		struct totals totals = { 0 };
		double time = i < CONTESTANTS ? run(job, i, &totals) : send_tape();

		least[i] = least[i] && least[i] < time ? least[i] : time;
		if (i == CONTESTANTS)
			continue;
		sum = n ? sum : totals.sum;
		assert_int_equal(totals.sum, sum);
		assert_int_equal(totals.flows, job->trackers * CONNECTIONS);
		assert_int_equal(totals.bytes, job->events ? totals.flows * each : 0);
	}
	printf("| %s |", job->title);
	for (int i = 0; i < CONTESTANTS; i++) {
		least[i] = (least[i] - least[CONTESTANTS]) / tape.packets.count;
		printf(" %.1f |", least[i]);
	}
	printf(" %.2f | %.2f |\n", least[OVER_MODULE] / least[IN_KERNEL],
	       least[OVER_SOCKET] / least[IN_KERNEL]);
}

int main(void)
{
	static const struct job jobs[] = {
		{ "all bytes", NPF_EVENT_DATA, 1, NPF_UNLIMITED },
		{ "cutoff 10 KB", NPF_EVENT_DATA, 1, 10000 },
		{ "flows only", 0, 1, NPF_UNLIMITED },
		{ "all bytes, 3 trackers", NPF_EVENT_DATA, TRACKERS_MAX, NPF_UNLIMITED },
		{ "cutoff 10 KB, 3 trackers", NPF_EVENT_DATA, TRACKERS_MAX, 10000 },
	};

	/* Outside a test, a failed assertion would exit without a word. */
	setenv("CMOCKA_TEST_ABORT", "1", 1);
	wire = guest_wire();
	write_tape();
	printf("\n## npf.ko: kernel beside userspace reassembly (emulated)\n\n"
	       "Microseconds of CPU for each packet, in the kernel and the process together, less the "
	       "sending; the least of\n%d runs in QEMU's TCG. The %u packets are %d downloads of %d "
	       "bytes, and are read after all are sent.\nOn AF_PACKET, eBPF applies the cutoff. "
	       "Emulation says little of real hardware.\n\n"
	       "| Job | In npf.ko | Userspace on npf.ko | Userspace on AF_PACKET | "
	       "On npf.ko / in npf.ko | On AF_PACKET / in npf.ko |\n|---|--:|--:|--:|--:|--:|\n",
	       REPETITIONS, tape.packets.count, CONNECTIONS, SEGMENTS * SEGMENT);
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
		time_job(&jobs[i]);
	return 0;
}
