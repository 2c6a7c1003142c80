// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * The tracker's chunks are not used to gather writes, because their memory has no limit short of
 * the budget, where it would evict flows. These buffers have one, past which data goes straight
 * out.
 */
#include "npfc/stream/extract.h"

#include "npfc/message.h"
#include "npfc/stream/held.h"
#include "npfc/stream/run.h"
#include "npfc/stream/settings.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BUFFER_MIN 512
#define BUFFER_MAX (32u << 10)
/* Buffers take at most this part of --memory. */
#define BUFFERS_SHARE 8

struct side {
	struct file file;
	char *buffer;
	uint32_t used, capacity;
	/* A gap waits for the data after it, which gives the file its name. */
	uint64_t gap_offset, gap_length;
};

struct flow {
	struct held held;
	struct side sides[2];
};

struct worker {
	const struct folder *folder;
	struct held_list flows;
	size_t room;
};

static void list_gap(struct side *side, const struct npf_stream *stream)
{
	char name[STREAM_NAME_MAX];

	if (!side->gap_length)
		return;
	file_name(&side->file, stream, name);
	note("%s: %" PRIu64 " byte%s missing at offset %" PRIu64 "%s", name, side->gap_length,
	     plural(side->gap_length), side->gap_offset,
	     side->file.exists ? "" : "; the stream has no other data, and no file");
	side->gap_length = 0;
}

static bool make_room(struct worker *worker, struct side *side, struct npf_stream *stream,
		      uint64_t size)
{
	uint32_t capacity = side->capacity ? side->capacity : BUFFER_MIN, more;
	char *buffer;

	if (size > BUFFER_MAX)
		return false;
	while (capacity < size)
		capacity *= 2;
	more = capacity - side->capacity;
	if (!more)
		return true;
	if (more > worker->room || npf_stream_charge(stream, more))
		return false;
	buffer = realloc(side->buffer, capacity);
	if (!buffer) {
		npf_stream_charge(stream, -(int64_t)more);
		return false;
	}
	worker->room -= more;
	side->buffer = buffer;
	side->capacity = capacity;
	return true;
}

static int flush(const struct worker *worker, struct side *side, const struct npf_stream *stream,
		 bool last)
{
	uint32_t used = side->used;

	side->used = 0;
	return file_append(worker->folder, &side->file, stream, side->buffer, used, last);
}

static int take_data(struct worker *worker, struct side *side, const struct npf_event *event)
{
	if (!side->file.exists && file_create(worker->folder, &side->file, event->stream))
		return -1;
	list_gap(side, event->stream);
	if (!make_room(worker, side, event->stream, side->used + event->length)) {
		if (flush(worker, side, event->stream, false))
			return -1;
		if (event->length > side->capacity)
			return file_append(worker->folder, &side->file, event->stream, event->data,
					   event->length, false);
	}
	memcpy(side->buffer + side->used, event->data, event->length);
	side->used += (uint32_t)event->length;
	return 0;
}

static void list_late_start(const struct side *side, const struct npf_stream *stream)
{
	struct npf_stream_info info = { .size = sizeof(info) };
	char name[STREAM_NAME_MAX];

	if (npf_stream_get(stream, &info) || !(info.flags & NPF_STREAM_LATE_START))
		return;
	file_name(&side->file, stream, name);
	note("%s: bytes missing before offset 0, which came after it", name);
}

static int end(struct worker *worker, struct side *side, struct npf_stream *stream)
{
	int err = flush(worker, side, stream, true);

	list_gap(side, stream);
	list_late_start(side, stream);
	npf_stream_charge(stream, -(int64_t)side->capacity);
	worker->room += side->capacity;
	free(side->buffer);
	side->buffer = NULL;
	side->capacity = 0;
	return err;
}

static int on_event(void *instance, const struct npf_event *event)
{
	struct worker *worker = instance;
	struct flow *flow = *event->state;
	struct side *side;

	if (event->kind == NPF_EVENT_CLOSE) {
		held_drop(event, sizeof(*flow));
		return 0;
	}
	if (event->kind == NPF_EVENT_END)
		return flow && end(worker, &flow->sides[event->direction], event->stream)
			       ? STREAM_STOP
			       : 0;
	if (!event->length)
		return 0;

	flow = held_get(&worker->flows, event, sizeof(*flow));
	if (!flow)
		return STREAM_STOP;
	side = &flow->sides[event->direction];
	if (event->kind == NPF_EVENT_DATA)
		return take_data(worker, side, event) ? STREAM_STOP : 0;
	if (!side->gap_length)
		side->gap_offset = event->offset;
	side->gap_length += event->length;
	return 0;
}

static int start_worker(void *context, uint32_t number, void **instance)
{
	const struct extraction *extraction = context;
	struct worker *worker = malloc(sizeof(*worker));

	(void)number;
	if (!worker)
		return -ENOMEM;
	*worker = (struct worker){ .folder = &extraction->folder, .room = extraction->room };
	*instance = worker;
	return 0;
}

static void abandon(void *state)
{
	struct flow *flow = state;

	for (int i = 0; i < 2; i++) {
		if (flow->sides[i].file.fd)
			close(flow->sides[i].file.fd);
		free(flow->sides[i].buffer);
	}
}

static void stop_worker(void *context, void *instance)
{
	struct worker *worker = instance;

	(void)context;
	held_drop_all(&worker->flows, abandon);
	free(worker);
}

int extract_attach(struct extraction *extraction, const struct options *options,
		   struct npf_tracker *tracker, struct npf_filter *filter)
{
	struct npf_module module = {
		.size = sizeof(module),
		.events = NPF_EVENT_DATA | NPF_EVENT_GAP | NPF_EVENT_END | NPF_EVENT_CLOSE,
		.protocols = NPF_PROTOCOL_TCP,
		.filter = filter,
		.event = on_event,
		.start = start_worker,
		.stop = stop_worker,
		.context = extraction,
	};
	uint64_t memory;

	if (settings_memory(options, &memory) ||
	    folder_open(&extraction->folder, options->output, stream_workers(options)))
		return -1;
	extraction->room = memory / BUFFERS_SHARE / stream_workers(options);
	return stream_attach(tracker, &module) < 0 ? -1 : 0;
}
