// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* One run for time_ftp.py or time_cutoff.py. It prints a line of JSON. */
#include "bench/dynamic/dynamic.h"

#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>

#define MEMORY (32 << 20)
#define SNAPLEN 1600
#define TIMEOUT_MS 25

struct npf_diag diag = { .size = sizeof(diag) };
atomic_bool all_sent;

static pthread_t thread;
static void (*sending)(void);

struct npf_live *open_npf(uint32_t follow, uint32_t flush_ms)
{
	struct npf_live_opts opts = {
		.size = sizeof(opts),
		.interfaces = (const char *const[]){ CAPTURE_ON },
		.interface_count = 1,
		.offload = "ebpf",
		.snaplen = SNAPLEN,
		.follow = follow,
		.pool_size = MEMORY,
		.flush_ms = flush_ms,
	};
	struct npf_live *live;

	must(npf_live_open(&opts, &live, &diag));
	return live;
}

pcap_t *open_libpcap(bool immediate)
{
	char error[PCAP_ERRBUF_SIZE];
	pcap_t *handle = pcap_create(CAPTURE_ON, error);

	if (!handle)
		errx(1, "%s", error);
	if (pcap_set_buffer_size(handle, MEMORY) || pcap_set_snaplen(handle, SNAPLEN) ||
	    pcap_set_immediate_mode(handle, immediate) || pcap_set_timeout(handle, TIMEOUT_MS) ||
	    pcap_activate(handle) < 0 || pcap_setnonblock(handle, 1, error))
		errx(1, "%s", pcap_geterr(handle));
	return handle;
}

void set_libpcap_filter(pcap_t *handle, const char *expression)
{
	struct bpf_program program;

	if (pcap_compile(handle, &program, expression, 1, PCAP_NETMASK_UNKNOWN) ||
	    pcap_setfilter(handle, &program))
		errx(1, "%s", pcap_geterr(handle));
	pcap_freecode(&program);
}

void read_libpcap(pcap_t *handle, pcap_handler handler)
{
	struct pollfd ready = { pcap_get_selectable_fd(handle), POLLIN };
	bool last;

	do {
		last = all_sent;
		if (poll(&ready, 1, 8 * TIMEOUT_MS) > 0)
			last = false;
		if (pcap_dispatch(handle, -1, handler, (u_char *)handle) < 0)
			errx(1, "%s", pcap_geterr(handle));
	} while (!last);
}

static void *send_and_stop(void *live)
{
	prctl(PR_SET_TIMERSLACK, 1);
	sending();
	all_sent = true;
	if (live)
		npf_live_stop(live);
	return NULL;
}

void start_sender(void (*send)(void), struct npf_live *live)
{
	sending = send;
	if (pthread_create(&thread, NULL, send_and_stop, live))
		errx(1, "cannot start the sender");
}

void join_sender(void)
{
	pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
	if (argc == 5 && !strcmp(argv[1], "ftp"))
		run_ftp(argv + 2);
	else if (argc == 7 && !strcmp(argv[1], "cutoff"))
		run_cutoff(argv + 2);
	else
		errx(2, "usage: ftp npf|libpcap SESSIONS RATE, or\n"
			"cutoff least|libpcap|npf|firm TRACE CUTOFF RATE FLUSH_MS");
	return 0;
}
