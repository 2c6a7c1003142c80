// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* npfc dns: a row for each query and each response. */
#include "npfc/commands.h"
#include "npfc/stream/parsed.h"

static int on_event(void *instance, const struct npf_event *event)
{
	struct parsed_worker *worker = instance;

	if (!dns_has_row(event)) {
		worker->damaged++;
		return 0;
	}
	worker->damaged += dns_row(worker->rows, event);
	return row_end(worker->rows);
}

int command_dns(const struct options *options)
{
	static const struct parsed_command command = {
		.columns = dns_columns,
		.damaged = "messages that are malformed or cut short",
		.attach = npf_dns_attach,
		.event = on_event,
	};

	return parsed_run(options, &command);
}
