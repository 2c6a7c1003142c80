// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "npfc/live/capture.h"

#include "npfc/live/devices.h"
#include "npfc/live/ticker.h"
#include "npfc/message.h"
#include "npfc/number.h"
#include "npfc/stop.h"
#include "npfc/util.h"

#include <stdatomic.h>
#include <stdlib.h>

#define SNAPLEN_MAX 262144

static int parse_direction(const char *way, uint32_t *flags)
{
	if (!way || !strcmp(way, "inout"))
		return 0;
	if (strcmp(way, "in") && strcmp(way, "out"))
		return fail("-Q takes in, out or inout, not '%s'", way);
	*flags |= strcmp(way, "in") ? NPF_LIVE_NO_INCOMING : NPF_LIVE_NO_OUTGOING;
	return 0;
}

static int parse_chunk_size(const char *text, uint32_t *size)
{
	uint64_t bytes = 0;

	if (text && parse_bytes("--chunk-size", text, &bytes))
		return -1;
	if (text && !bytes)
		return fail("--chunk-size %s is too small", text);
	/* The library names its limit. */
	*size = bytes < UINT32_MAX ? (uint32_t)bytes : UINT32_MAX;
	return 0;
}

static int name_interfaces(struct capture *capture)
{
	const struct word_list *given = &capture->options->interfaces;
	size_t size = 1;
	char *end;

	if (given->count > NPF_INTERFACES_MAX)
		return fail("-i is given more than %d times", NPF_INTERFACES_MAX);
	for (size_t i = 0; i < given->count; i++) {
		capture->names[i] = device_name(given->words[i]);
		if (!capture->names[i])
			return -1;
		size += strlen(capture->names[i]) + 1;
	}
	end = capture->name = malloc(size);
	if (!end)
		return fail_memory();
	for (size_t i = 0; i < given->count; i++)
		end = stpcpy(stpcpy(end, i ? "," : ""), capture->names[i]);
	return 0;
}

static int read_options(struct capture *capture, struct npf_live_opts *opts)
{
	const struct options *options = capture->options;

	if (options->inputs.count || options->input_list)
		return fail("-i and %s cannot be used together", options->input_list ? "-V" : "-r");
	if (options->threshold && options->buddies < 2)
		return fail("--threshold needs --buddies of 2 or more");
	if (options->profile && !options->fdir)
		return fail("--profile needs --fdir");
	if (options->fdir && options->interfaces.count > 1)
		return fail("--fdir takes one interface");
	if (options->fdir && options->user)
		return fail("--fdir does not go with -Z: it needs CAP_NET_ADMIN until the end");
	if (options->linktype && parse_linktype(options->linktype, &opts->linktype))
		return -1;
	if (options->cpus) {
		if (parse_cpus(options->cpus, capture->cpus, &capture->cpu_count))
			return -1;
		opts->cpus = capture->cpus;
		opts->cpu_count = capture->cpu_count;
	}
	opts->flags |= (options->not_promiscuous ? 0 : NPF_LIVE_PROMISCUOUS) |
		       (options->immediate ? NPF_LIVE_IMMEDIATE : 0);
	if (parse_direction(options->direction, &opts->flags) ||
	    parse_chunk_size(options->chunk_size, &opts->chunk_size) ||
	    user_find(&capture->user, options->user))
		return -1;
	return name_interfaces(capture);
}

int capture_open(struct capture *capture, const struct options *options,
		 const struct capture_needs *needs)
{
	struct npf_diag diag = { .size = sizeof(diag) };
	struct npf_live_opts opts = {
		.size = sizeof(opts),
		.interfaces = (const char *const *)capture->names,
		.interface_count = (uint32_t)options->interfaces.count,
		.flags = needs->flags,
		.source = options->source,
		.offload = options->offload,
		.snaplen = needs->snaplen < SNAPLEN_MAX ? needs->snaplen : 0,
		.queues = options->queues ? (uint32_t)options->queues : 1,
		.follow = needs->follow,
		.pool_size = options->buffer_kib << 10,
		.flush_ms = (uint32_t)options->flush_ms,
		.buddies = (uint32_t)options->buddies,
		.threshold = (uint32_t)options->threshold,
		.wait_ms = TICK_MS,
		.forward = options->forward,
		.warn = pass_on_warning,
	};

	*capture = (struct capture){ .options = options, .queues = opts.queues };
	if (read_options(capture, &opts))
		return -1;
	monitor_block_signals();
	if (!npf_live_open(&opts, &capture->live, &diag))
		return 0;
	capture->live = NULL;
	return fail("%s", diag.message);
}

static struct input input_of(struct capture *capture, uint32_t queue)
{
	return (struct input){ .name = capture->name,
			       .fd = -1,
			       .reader = npf_live_reader(capture->live, queue),
			       .capture = capture };
}

int capture_as_user(struct capture *capture)
{
	return user_own_files(&capture->user);
}

static void announce(struct capture *capture)
{
	uint32_t linktype = (uint32_t)npf_reader_linktype(npf_live_reader(capture->live, 0), 0);
	uint64_t snaplen = capture->options->snaplen;
	char link[LINK_TEXT];

	if (capture->options->verbose)
		note("kernel filter %s", npf_live_offload(capture->live));
	note("listening on %s, link-type %s, snapshot length %d bytes", capture->name,
	     link_text(linktype, link),
	     snaplen && snaplen < SNAPLEN_MAX ? (int)snaplen : SNAPLEN_MAX);
}

static int start_nic(struct capture *capture, struct npf_diag *diag)
{
	struct npf_nic_opts opts = { .size = sizeof(opts),
				     .interface = capture->name,
				     .profile = capture->options->profile,
				     .warn = pass_on_warning };

	/* Dying in `| head` would leave the card dropping packets. */
	signal(SIGPIPE, SIG_IGN);
	return npf_nic_offload_tracker(capture->tracker, &opts, &capture->nic, diag);
}

int capture_start(struct capture *capture, struct npf_filter *filter)
{
	struct npf_diag diag = { .size = sizeof(diag) };
	int err;

	if (stats_write_metrics(capture, &capture->last, false))
		return -1;
	user_resume(&capture->user);
	capture->filter = filter;
	stop_ends_capture(capture->live);
	if (capture->options->fdir && start_nic(capture, &diag))
		return fail("%s", diag.message);
	err = capture->tracker ? npf_live_set_tracker(capture->live, capture->tracker, &diag)
			       : npf_live_set_filter(capture->live, filter, &diag);
	if (err || npf_live_start(capture->live, &diag))
		return fail("%s", diag.message);
	if (user_become(&capture->user) || monitor_start(&capture->monitor, capture))
		return -1;
	capture->started = true;
	announce(capture);
	return 0;
}

static bool is_named(const char *given, const char *name)
{
	return given && !strcmp(given, name);
}

/* The user of -Z may update the kernel's maps, but load no new eBPF program. */
void capture_reload(struct capture *capture)
{
	const struct options *options = capture->options;
	bool unprivileged = capture->user.name && !is_named(options->offload, "none");
	struct npf_diag diag = { .size = sizeof(diag) };
	int reloaded;

	if (unprivileged && is_named(options->source, "xdp"))
		reloaded = fail("after -Z, a new filter may make AF_XDP take every packet");
	else
		reloaded = capture->reload(capture->context);
	/* Setting the filter anew makes the library turn to classic BPF. */
	if (reloaded > 0 && unprivileged && capture->filter &&
	    is_named(npf_live_offload(capture->live), "none") &&
	    npf_live_set_filter(capture->live, capture->filter, &diag))
		warning("%s", diag.message);
	if (reloaded < 0)
		warning("not reloaded; the filter stays as it was");
	else if (reloaded)
		note("reloaded the filter");
	else
		note("nothing to reload: no part of the filter comes from a regular file");
}

struct queue {
	pthread_t thread;
	struct input input;
	int (*scan)(void *context, struct input *input);
	void *context;
	int err;
};

static void *scan_queue(void *context)
{
	struct queue *queue = context;

	queue->err = queue->scan(queue->context, &queue->input);
	npf_live_stop(queue->input.capture->live);
	return NULL;
}

int capture_scan(struct capture *capture, int (*scan)(void *context, struct input *input),
		 void *context)
{
	struct queue queues[NPF_QUEUES_MAX];
	uint32_t running = 1;
	int err = 0;

	queues[0] = (struct queue){ .input = input_of(capture, 0), scan, context };
	for (; running < capture->queues; running++) {
		queues[running] = queues[0];
		queues[running].input = input_of(capture, running);
		if (thread_start(&queues[running].thread, scan_queue, &queues[running])) {
			npf_live_stop(capture->live);
			err = -1;
			break;
		}
	}
	scan_queue(&queues[0]);
	for (uint32_t i = 0; i < running; i++) {
		if (i)
			pthread_join(queues[i].thread, NULL);
		err |= queues[i].err;
	}
	return err;
}

int capture_fail(struct capture *capture, const struct npf_diag *diag)
{
	return atomic_exchange(&capture->failed, true) ? -1 : fail("%s", diag->message);
}

int capture_close(struct capture *capture)
{
	int err = 0;

	if (!capture->live)
		return 0;
	if (capture->started) {
		monitor_stop(&capture->monitor);
		stats_take(capture, &capture->last);
		err = stats_write_metrics(capture, &capture->last, false);
	}
	npf_nic_close(capture->nic);
	stop_ends_capture(NULL);
	npf_live_close(capture->live);
	capture->live = NULL;
	return err;
}

void capture_free(struct capture *capture)
{
	for (size_t i = 0; i < ARRAY_SIZE(capture->names); i++)
		free(capture->names[i]);
	free(capture->name);
	user_free(&capture->user);
}
