// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* In the guest: what npf.ko adds to a packet's way, and what an edit costs, beside classic BPF. */
#include "bench/trace.h"
#include "libnpf/clock.h"
#include "libnpf/kmod/mirror.h"
#include "tests/kernel/support/session.h"
#include "tests/support/veth.h"

#include <linux/filter.h>
#include <linux/if_packet.h>
#include <pcap/pcap.h>
#include <sys/socket.h>
#include <unistd.h>

/* Several captures at once, so that their cost stands out from the sender's. */
#define CAPTURES 8
#define REPETITIONS 5
#define CHUNK_SIZE (256 << 10)
#define CHUNKS 16
#define SNAPLEN 2048
#define EDITS 200

static int wire;
static struct trace trace;
static uint32_t packets;

static double now_us(void)
{
	return (double)npf_now_ns(CLOCK_MONOTONIC) / 1e3;
}

static void keep_least(double *least, double value)
{
	if (!*least || value < *least)
		*least = value;
}

/* The captures are on the sending end, so all their work is done when this returns. */
static double send_trace(void)
{
	struct trace left = trace;
	double start = now_us();
	struct record record;

	for (packets = 0; trace_next(&left, &record); packets++)
		veth_send(wire, record.data, record.caplen);
	return now_us() - start;
}

static struct session open_session(struct npf_filter *filter, struct npf_mirror **mirror)
{
	struct session session = session_open((struct npf_kmod_setup){ .snaplen = SNAPLEN,
								       .chunks = CHUNKS,
								       .chunk_size = CHUNK_SIZE,
								       .flush_ms = 10000 });

	*mirror = npf_mirror_new(
		&(struct npf_mirror_opts){ .fd = session.fd, .linktype = NPF_LINK_ETHERNET });
	assert_int_equal(npf_mirror_follow(*mirror, filter, NULL), 0);
	assert_int_equal(session_attach(&session, "va"), 0);
	assert_int_equal(call(session.fd, NPF_KMOD_START, NULL), 0);
	return session;
}

static void close_session(struct session *session, struct npf_mirror *mirror)
{
	assert_false(npf_mirror_refused(mirror));
	npf_mirror_free(mirror);
	session_close(session);
}

static double with_module(const char *text, uint64_t *kept)
{
	struct npf_mirror *mirrors[CAPTURES];
	struct session sessions[CAPTURES];
	struct npf_filter *filter;
	double time;

	assert_int_equal(npf_compile(text, NULL, &filter, NULL), 0);
	for (int i = 0; i < CAPTURES; i++)
		sessions[i] = open_session(filter, &mirrors[i]);
	time = send_trace();
	for (int i = 0; i < CAPTURES; i++) {
		assert_int_equal(session_stats(&sessions[i], 0).dropped, 0);
		*kept = session_stats(&sessions[i], 0).stored;
		close_session(&sessions[i], mirrors[i]);
	}
	npf_filter_free(filter);
	return time;
}

static double with_classic(const char *text, uint64_t *kept)
{
	char message[PCAP_ERRBUF_SIZE];
	pcap_t *captures[CAPTURES];
	struct bpf_program program;
	struct pcap_stat stats;
	double time;

	for (int i = 0; i < CAPTURES; i++) {
		pcap_t *capture = captures[i] = pcap_create("va", message);

		pcap_set_snaplen(capture, SNAPLEN);
		pcap_set_timeout(capture, 10000);
		pcap_set_buffer_size(capture, CHUNKS * CHUNK_SIZE);
		assert_int_equal(pcap_activate(capture), 0);
		if (!i)
			assert_int_equal(pcap_compile(capture, &program, text, 1, 0), 0);
		assert_int_equal(pcap_setfilter(capture, &program), 0);
	}
	time = send_trace();
	for (int i = 0; i < CAPTURES; i++) {
		assert_int_equal(pcap_stats(captures[i], &stats), 0);
		assert_int_equal(stats.ps_drop, 0);
		*kept = stats.ps_recv;
		pcap_close(captures[i]);
	}
	pcap_freecode(&program);
	return time;
}

static void time_filter(const char *title, const char *text)
{
	double bare = 0, module = 0, classic = 0;
	uint64_t ours = 0, theirs = 0;

	for (int i = 0; i < REPETITIONS; i++) {
		keep_least(&bare, send_trace());
		keep_least(&module, with_module(text, &ours));
		keep_least(&classic, with_classic(text, &theirs));
		assert_int_equal(ours, theirs);
	}
	module = (module - bare) / CAPTURES / packets;
	classic = (classic - bare) / CAPTURES / packets;
	printf("| %s | %.0f%% | %.2f | %.2f | %.2f |\n", title, 100.0 * (double)ours / packets,
	       module, classic, classic / module);
}

static void time_packets(const char *path)
{
	FILE *file = fopen(path, "r");
	char line[4096];

	assert_non_null(file);
	printf("\n## npf.ko: cost per packet (emulated)\n\n"
	       "Microseconds that one capture adds to the sending of a packet on a veth, in QEMU's "
	       "TCG: %d captures at once,\nless the time with none; the least of %d runs. Classic BPF "
	       "is libpcap's program, compiled by the kernel's\nJIT, on a TPACKET_V3 ring. Nothing "
	       "reads the packets. Emulation says little of real hardware.\n\n"
	       "| Filter | Kept | npf.ko | Classic BPF | Classic BPF / npf.ko |\n|---|--:|--:|--:|--:|\n",
	       CAPTURES, REPETITIONS);
	while (fgets(line, sizeof(line), file)) {
		char *rest = line, *title = strsep(&rest, "\t");

		time_filter(title, strsep(&rest, "\n"));
	}
	fclose(file);
}

static const char *host(uint32_t number)
{
	static char text[32];

	snprintf(text, sizeof(text), "10.%u.%u.1", number >> 8, number & 255);
	return text;
}

static void add_host(struct npf_filter *filter, uint32_t number, bool as_rule, bool and_remove)
{
	struct npf_member member;
	npf_rule_t rule;
	char text[64];

	if (as_rule) {
		snprintf(text, sizeof(text), "ip src host %s", host(number));
		assert_int_equal(npf_rule_add(filter, text, NULL, &rule, NULL), 0);
		assert_false(and_remove && npf_rule_remove(filter, rule));
	} else {
		assert_int_equal(npf_member_parse(host(number), &member, NULL), 0);
		assert_int_equal(npf_set_add(filter, "hosts", &member), 1);
		assert_false(and_remove && npf_set_remove(filter, "hosts", &member) != 1);
	}
}

static double edit_module(uint32_t hosts, bool as_rule)
{
	struct npf_filter *filter;
	struct npf_mirror *mirror;
	struct session session;
	double least = 0;

	assert_int_equal(npf_filter_new(NULL, &filter, NULL), 0);
	assert_int_equal(npf_set_assign(filter, "hosts", NULL, 0, NULL), 0);
	if (!as_rule)
		assert_int_equal(npf_rule_add(filter, "ip src host @hosts", NULL, NULL, NULL), 0);
	for (uint32_t i = 0; i < hosts; i++)
		add_host(filter, i, as_rule, false);
	session = open_session(filter, &mirror);
	for (int i = 0; i < REPETITIONS; i++) {
		double start = now_us();

		for (uint32_t n = 0; n < EDITS / 2; n++)
			add_host(filter, hosts + n, as_rule, true);
		keep_least(&least, (now_us() - start) / EDITS);
	}
	close_session(&session, mirror);
	npf_filter_free(filter);
	return least;
}

/* The times to compile the whole list and attach it, and to attach it alone. */
static void edit_classic(uint32_t hosts, double *whole, double *attach)
{
	pcap_t *dead = pcap_open_dead(DLT_EN10MB, SNAPLEN);
	char *text = malloc(32ul * (hosts + 2)), *at = stpcpy(text, "ip src host ");
	int fd = veth_socket("va");

	for (uint32_t i = 0; i <= hosts; i++)
		at += sprintf(at, "%s%s", i ? " or " : "", host(i));
	for (int i = 0; i < REPETITIONS; i++) {
		double start = now_us(), compiled;
		struct bpf_program program;
		struct sock_fprog code;

		assert_int_equal(pcap_compile(dead, &program, text, 1, 0), 0);
		compiled = now_us();
		code = (struct sock_fprog){ program.bf_len, (void *)program.bf_insns };
		assert_int_equal(setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &code, sizeof(code)),
				 0);
		keep_least(attach, now_us() - compiled);
		keep_least(whole, now_us() - start);
		pcap_freecode(&program);
	}
	close(fd);
	free(text);
	pcap_close(dead);
}

static void time_edits(void)
{
	printf("\n## npf.ko: cost per edit (emulated)\n\n"
	       "Microseconds from the call until the kernel filters with one host more or less, the "
	       "least of %d runs.\nNPF's times take in the library's own edit. Classic BPF is compiled "
	       "by libpcap and attached anew.\n\n"
	       "| Hosts | Set member | Rule | Classic BPF | Its attaching alone | Classic BPF / rule |\n"
	       "|--:|--:|--:|--:|--:|--:|\n",
	       REPETITIONS);
	for (uint32_t hosts = 10; hosts <= 250; hosts *= 5) {
		double member = edit_module(hosts, false), rule = edit_module(hosts, true);
		double whole = 0, attach = 0;

		edit_classic(hosts, &whole, &attach);
		printf("| %u | %.1f | %.1f | %.0f | %.0f | %.1f |\n", hosts, member, rule, whole,
		       attach, whole / rule);
	}
	putchar('\n');
}

int main(int argc, char **argv)
{
	char path[4096];

	(void)argc;
	wire = guest_wire();
	snprintf(path, sizeof(path), "%s.pcap", argv[0]);
	trace = trace_map(path);
	snprintf(path, sizeof(path), "%s.filters", argv[0]);
	time_packets(path);
	time_edits();
	return 0;
}
