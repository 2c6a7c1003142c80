// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Print the TCP data that libnids sees on an interface, until so many connections have closed. */
#include <nids.h>
#include <stdio.h>
#include <stdlib.h>

static long remaining;

static void on_stream(struct tcp_stream *stream, void **unused)
{
	struct half_stream *half = stream->client.count_new ? &stream->client : &stream->server;

	(void)unused;
	if (stream->nids_state == NIDS_JUST_EST)
		stream->client.collect = stream->server.collect = 1;
	else if (stream->nids_state == NIDS_DATA)
		printf("%u %c %.*s\n", stream->addr.source, half == &stream->server ? '>' : '<',
		       half->count_new, half->data);
	else if (!--remaining) {
		fflush(stdout);
		_Exit(0);
	}
}

int main(int argc, char **argv)
{
	static struct nids_chksum_ctl unchecked = { .action = NIDS_DONT_CHKSUM };

	if (argc != 4)
		return 2;
	nids_params.device = argv[1];
	nids_params.pcap_filter = argv[2];
	nids_params.scan_num_hosts = 0;
	nids_params.pcap_timeout = 10;
	remaining = strtol(argv[3], NULL, 10);
	if (!nids_init()) {
		fprintf(stderr, "%s\n", nids_errbuf);
		return 1;
	}
	nids_register_chksum_ctl(&unchecked, 1);
	nids_register_tcp(on_stream);
	fputs("listening on the interface\n", stderr);
	nids_run();
	return 1;
}
