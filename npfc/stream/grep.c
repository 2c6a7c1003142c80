// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Each piece is searched as a text of its own: a datagram, or a TCP stream between two gaps. */
#include "npfc/commands.h"
#include "npfc/live/devices.h"
#include "npfc/message.h"
#include "npfc/stream/held.h"
#include "npfc/stream/patterns.h"
#include "npfc/stream/run.h"
#include "npfc/stream/table.h"

#include <inttypes.h>

static const struct column columns[] = {
	ENDS_COLUMNS,
	{ "proto", COLUMN_U8 },
	{ "time", COLUMN_TIME },
	{ "end_offset", COLUMN_COUNT },
	{ "line", COLUMN_COUNT },
	{ "pattern", COLUMN_TEXT },
	{ "flow", COLUMN_COUNT },
	{ 0 },
};

struct piece {
	hs_stream_t *scanner; /* NULL between pieces */
	uint64_t offset;
};

struct flow {
	struct held held;
	struct piece pieces[2];
};

struct worker {
	_Alignas(64) const struct patterns *patterns;
	hs_scratch_t *scratch;
	struct rows *rows; /* NULL with --count */
	struct held_list flows;
	uint64_t matches;
};

struct job {
	struct worker workers[THREADS_MAX];
	const struct options *options;
	struct patterns patterns;
	struct table *table;
};

struct search {
	struct worker *worker;
	struct npf_stream *stream;
	struct piece *piece;
	int err;
};

static int on_match(unsigned int id, unsigned long long from, unsigned long long to,
		    unsigned int flags, void *context)
{
	struct search *search = context;
	const struct pattern *pattern = &search->worker->patterns->all[id];
	struct rows *rows = search->worker->rows;
	struct npf_stream_info info;

	(void)from;
	(void)flags;
	search->worker->matches++;
	if (!rows)
		return 0;
	info.size = sizeof(info);
	npf_stream_get(search->stream, &info);
	row_ends(rows, &info);
	row_number(rows, info.protocol);
	row_time(rows, info.last_ns);
	row_number(rows, search->piece->offset + to);
	row_number(rows, pattern->line);
	row_text(rows, pattern->text, pattern->length);
	row_number(rows, info.flow);
	search->err = row_end(rows);
	return search->err;
}

static int outcome(const struct search *search, hs_error_t result)
{
	if (search->err || result == HS_SUCCESS)
		return search->err;
	fail("Vectorscan: %s (%d)", result == HS_NOMEM ? "out of memory" : "a scan failed", result);
	return STREAM_STOP;
}

static int scan(struct search *search, const struct npf_event *event)
{
	struct piece *piece = search->piece;
	hs_error_t result = HS_SUCCESS;

	if (!piece->scanner) {
		piece->offset = event->offset;
		result = hs.open_stream(search->worker->patterns->database, 0, &piece->scanner);
	}
	if (result == HS_SUCCESS)
		result = hs.scan_stream(piece->scanner, (const char *)event->data,
					(unsigned int)event->length, 0, search->worker->scratch,
					on_match, search);
	return outcome(search, result);
}

/* This reports the matches that need an end, such as those of `$`. */
static int end_piece(struct search *search)
{
	hs_stream_t *scanner = search->piece->scanner;

	search->piece->scanner = NULL;
	return outcome(search, hs.close_stream(scanner, search->worker->scratch, on_match, search));
}

static void abandon_piece(struct piece *piece)
{
	if (piece->scanner)
		hs.close_stream(piece->scanner, NULL, NULL, NULL);
}

static int on_datagram(void *instance, const struct npf_event *event)
{
	struct piece piece = { 0 };
	struct search search = { instance, event->stream, &piece, 0 };

	if (!event->length)
		return 0;
	if (!scan(&search, event))
		return end_piece(&search);
	abandon_piece(&piece);
	return STREAM_STOP;
}

static int on_tcp(void *instance, const struct npf_event *event)
{
	struct worker *worker = instance;
	struct search search = { worker, event->stream, NULL, 0 };
	size_t size = worker->patterns->stream_size;
	struct flow *flow = *event->state;

	if (event->kind == NPF_EVENT_CLOSE) {
		held_drop(event, sizeof(*flow));
		return 0;
	}
	if (event->kind != NPF_EVENT_DATA) {
		search.piece = flow ? &flow->pieces[event->direction] : NULL;
		if (!flow || !search.piece->scanner)
			return 0;
		npf_stream_charge(event->stream, -(int64_t)size);
		return end_piece(&search);
	}

	flow = held_get(&worker->flows, event, sizeof(*flow));
	if (!flow)
		return STREAM_STOP;
	search.piece = &flow->pieces[event->direction];
	if (!search.piece->scanner && held_charge(event->stream, size))
		return STREAM_STOP;
	return scan(&search, event);
}

static int start_worker(void *context, uint32_t worker, void **instance)
{
	*instance = (struct worker *)context + worker;
	return 0;
}

static int start(void *context, struct npf_tracker *tracker, struct npf_filter *filter)
{
	struct job *job = context;
	struct npf_module module = {
		.size = sizeof(module),
		.events = NPF_EVENT_DATA | NPF_EVENT_GAP | NPF_EVENT_END | NPF_EVENT_CLOSE,
		.protocols = NPF_PROTOCOL_TCP,
		.filter = filter,
		.event = on_tcp,
		.start = start_worker,
		.context = job->workers,
	};

	if (!job->options->count) {
		job->table = table_open(job->options, NULL, columns);
		if (!job->table)
			return -1;
	}
	for (uint32_t i = 0; i < stream_workers(job->options); i++) {
		struct worker *worker = &job->workers[i];

		worker->patterns = &job->patterns;
		worker->rows = job->table ? table_rows(job->table, i) : NULL;
		if (hs.alloc_scratch(job->patterns.database, &worker->scratch))
			return fail_memory();
	}
	if (stream_attach(tracker, &module) < 0)
		return -1;
	module.events = NPF_EVENT_DATA;
	module.protocols = NPF_PROTOCOL_UDP | NPF_PROTOCOL_OTHER;
	module.event = on_datagram;
	return stream_attach(tracker, &module) < 0 ? -1 : 0;
}

static void abandon(void *state)
{
	struct flow *flow = state;

	abandon_piece(&flow->pieces[0]);
	abandon_piece(&flow->pieces[1]);
}

static int finish(void *context, bool whole)
{
	struct job *job = context;
	uint64_t matches = 0;

	for (uint32_t i = 0; i < stream_workers(job->options); i++) {
		held_drop_all(&job->workers[i].flows, abandon);
		hs.free_scratch(job->workers[i].scratch);
		matches += job->workers[i].matches;
	}
	if (whole && job->options->count)
		printf("%" PRIu64 " matches\n", matches);
	return table_close(job->table);
}

int command_grep(const struct options *options)
{
	struct stream_command command = { .prints = !options->count,
					  .start = start,
					  .finish = finish };
	struct job job = { .options = options };
	int err;

	if (devices_asked(options))
		return devices_list(options);
	if (!options->patterns)
		return fail("no patterns to search for; give -f FILE, with one a line");
	if (table_check(options, false))
		return -1;
	err = patterns_read(&job.patterns, options);
	if (!err)
		err = stream_run(options, &command, &job);
	patterns_free(&job.patterns);
	return err;
}
