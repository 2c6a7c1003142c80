// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "bench/live/capture.h"

#include <npf/npf.h>

#include <err.h>
#include <stdlib.h>
#include <string.h>

static struct npf_diag diag = { .size = sizeof(diag) };
static struct npf_filter *filter;
static struct npf_live *live;

static void check(int ret)
{
	if (ret < 0)
		errx(1, "%s", diag.message);
}

static void compile_set(const struct job *job)
{
	struct npf_member *members = calloc(job->host_count, sizeof(*members));

	if (!members)
		err(1, NULL);
	for (size_t i = 0; i < job->host_count; i++) {
		memcpy(members[i].low, &job->hosts[i], sizeof(job->hosts[i]));
		memcpy(members[i].high, &job->hosts[i], sizeof(job->hosts[i]));
	}
	check(npf_filter_new(NULL, &filter, &diag));
	check(npf_set_assign(filter, "hosts", members, job->host_count, &diag));
	check(npf_rule_add(filter, "ip host @hosts", NULL, NULL, &diag));
	free(members);
}

static void open_npf(struct capture *capture)
{
	const struct job *job = &capture->job;
	struct npf_live_opts opts = {
		.size = sizeof(opts),
		.interfaces = (const char *[]){ CAPTURE_ON },
		.interface_count = 1,
		.offload = job->offload,
		.queues = job->queues,
		.pool_size = job->memory,
		.buddies = job->threshold ? job->queues : 0,
		.threshold = job->threshold,
	};

	filter = NULL;
	if (job->hosts)
		compile_set(job);
	else if (job->expression)
		check(npf_compile(job->expression, NULL, &filter, &diag));
	check(npf_live_open(&opts, &live, &diag));
	check(npf_live_set_filter(live, filter, &diag));
	check(npf_live_start(live, &diag));
}

static void read_npf(struct consumer *consumer)
{
	struct npf_reader *reader = npf_live_reader(live, consumer->queue);
	const struct npf_batch *batch;
	int count;

	while ((count = npf_reader_next(reader, &batch, &diag)) > 0) {
		for (int i = 0; i < count; i++)
			consume(consumer, batch->data[i], batch->caplen[i]);
	}
	check(count);
}

static void stop_npf(struct capture *capture)
{
	(void)capture;
	npf_live_stop(live);
}

static void close_npf(struct capture *capture)
{
	struct npf_live_stats stats = { .size = sizeof(stats) };

	npf_live_get_stats(live, NPF_ALL_QUEUES, &stats);
	if (stats.pool_size > capture->job.memory * capture->job.queues)
		errx(1, "NPF took more memory than it was given");
	capture->dropped = stats.dropped[NPF_DROP_RING] + stats.dropped[NPF_DROP_POOL];
	npf_live_close(live);
	npf_filter_free(filter);
}

const struct engine npf_engine = { open_npf, read_npf, stop_npf, close_npf };
