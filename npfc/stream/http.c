// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* npfc http: a row for each request with its response. */
#include "npfc/commands.h"
#include "npfc/stream/parsed.h"
#include "npfc/stream/run.h"

static int write_row(struct parsed_worker *worker, const struct npf_stream_info *info,
		     const struct npf_http_event *http)
{
	char files[2][BODY_NAME_SIZE];

	for (size_t i = 0; i < 2; i++) {
		if (bodies_end(&worker->bodies, info->flow, http->exchange, i, files[i]))
			return STREAM_STOP;
	}
	worker->damaged += http_row(worker->rows, info, http, files[0], files[1]);
	return row_end(worker->rows);
}

static int on_event(void *instance, const struct npf_event *event)
{
	struct npf_stream_info info = { .size = sizeof(info) };
	const struct npf_http_event *http = event->detail;
	struct parsed_worker *worker = instance;

	if (http->kind != NPF_HTTP_DONE && !http->body.length)
		return 0;
	npf_stream_get(event->stream, &info);
	if (http->kind == NPF_HTTP_DONE)
		return write_row(worker, &info, http);
	return bodies_write(&worker->bodies, info.flow, http) ? STREAM_STOP : 0;
}

int command_http(const struct options *options)
{
	static const struct parsed_command command = {
		.columns = http_columns,
		.damaged = "rows with notes",
		.attach = npf_http_attach,
		.event = on_event,
	};

	return parsed_run(options, &command);
}
