// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "npfc/files.h"

#include "npfc/message.h"
#include "npfc/stop.h"
#include "npfc/util.h"

#include <inttypes.h>

struct files {
	struct input_list *list;
	const struct files_plan *plan;
	bool started;
	bool failed; /* which does not stop the run */
};

static int read_file(struct files *files, size_t index)
{
	const struct files_plan *plan = files->plan;
	struct input input;
	int err = 0;

	if (input_open(&input, files->list, index)) {
		files->failed = true;
		/* A mistyped first name must not cost what the output holds. */
		return !files->started && plan->writes_files ? -1 : 0;
	}
	if (!files->started) {
		files->started = true;
		err = plan->start(plan->ahead.context, input.reader);
		if (!err)
			ahead_start(files->list, &input, &plan->ahead);
	}
	if (!err)
		err = plan->scan(plan->ahead.context, &input);
	files->failed |= input.failed;
	input_close(&input);
	return err;
}

int files_read(struct input_list *list, const struct files_plan *plan)
{
	struct files files = { .list = list, .plan = plan };
	struct totals *totals = plan->ahead.totals;
	void *context = plan->ahead.context;
	int err = 0;

	totals->files = list->paths.count;
	for (; !err && totals->file < totals->files && !plan->done(context) && !stop_requested;
	     totals->file++)
		err = read_file(&files, totals->file);
	err = plan->finish(context, err);
	if (stop_requested)
		return fail("interrupted after %" PRIu64 " packet%s", totals->packets,
			    plural(totals->packets));
	return files.failed ? -1 : err;
}
