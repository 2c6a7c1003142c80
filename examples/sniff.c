// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Capture what matches until Ctrl-C: sniff eth0 'tcp port 443' >out.pcap */
#include <npf/npf.h>

#include <err.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static struct npf_live *live;

static void stop(int number)
{
	(void)number;
	npf_live_stop(live); /* NOLINT(bugprone-signal-handler,cert-sig30-c): it is safe there. */
}

static void report(void)
{
	struct npf_live_stats stats = { .size = sizeof(stats) };

	npf_live_get_stats(live, NPF_ALL_QUEUES, &stats);
	fprintf(stderr, "%" PRIu64 " of %" PRIu64 " packets kept, %" PRIu64 " dropped\n",
		stats.delivered, stats.packets,
		stats.dropped[NPF_DROP_RING] + stats.dropped[NPF_DROP_POOL]);
}

int main(int argc, char **argv)
{
	struct npf_live_opts opts = {
		.size = sizeof(opts),
		.interfaces = (const char *const *)&argv[1],
		.interface_count = 1,
	};
	struct npf_compile_opts compiling = { .size = sizeof(compiling),
					      .flags = NPF_FILTER_LINKTYPE };
	struct npf_diag diag = { .size = sizeof(diag) };
	const struct npf_batch *batch;
	struct npf_filter *filter;
	struct npf_reader *reader;
	struct npf_writer *writer;
	int ret;

	if (argc != 3)
		errx(1, "usage: sniff INTERFACE EXPRESSION >CAPTURE");
	if (npf_live_open(&opts, &live, &diag))
		errx(1, "%s", diag.message);
	reader = npf_live_reader(live, 0);
	compiling.linktype = npf_reader_linktype(reader, 0);
	if (npf_compile(argv[2], &compiling, &filter, &diag) ||
	    npf_live_set_filter(live, filter, &diag) ||
	    npf_writer_open(STDOUT_FILENO, reader, NULL, &writer, &diag) ||
	    npf_live_start(live, &diag))
		errx(1, "%s", diag.message);
	signal(SIGINT, stop);
	fputs("listening\n", stderr);

	/* The reader has run the filter, so each batch is kept whole. */
	while ((ret = npf_reader_next(reader, &batch, &diag)) > 0) {
		if (npf_writer_copy(writer, reader, UINT64_MAX, 0, &diag))
			errx(1, "%s", diag.message);
	}
	if (npf_writer_close(writer, &diag) || ret < 0)
		errx(1, "%s", diag.message);

	report();
	signal(SIGINT, SIG_DFL);
	npf_live_close(live);
	npf_filter_free(filter);
	return 0;
}
