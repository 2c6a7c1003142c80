// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* What a filter can tell its user of likely mistakes. */
#include "compiler/lint/lint.h"
#include "libnpf/filter/filter.h"
#include "vm/link_types.h"
#include "vm/walk.h"

#include <npf/private/hidden.h>

/* A file of rules could otherwise draw a warning for each. */
#define WARNINGS_PER_EDIT 20

struct adviser {
	struct npf_filter *filter;
	const char *name;
};

static void advise(void *context, const char *message)
{
	const struct adviser *adviser = context;
	struct npf_filter *filter = adviser->filter;
	const char *name = adviser->name;

	if (filter->edit_warnings++ < WARNINGS_PER_EDIT)
		npf_warn(filter, "%s%s%s%s%s", *name ? "rule '" : "", name, *name ? "': " : "",
			 message,
			 filter->edit_warnings == WARNINGS_PER_EDIT ? " (no more warnings follow)"
								    : "");
}

/* A capture may go on to a link type on which the rule does match. */
static void advise_never(struct adviser *adviser)
{
	const char *link = npf_link_name(adviser->filter->opts.linktype);
	char message[200];

	(void)snprintf(
		message, sizeof(message),
		"no packet can match on %s; check the values, and whether an 'and' should be an 'or'",
		link ? link : "this link type");
	advise(adviser, message);
}

void npf_advise(struct npf_filter *filter, const struct npf_record *record,
		const struct npf_body *body)
{
	struct adviser adviser = { filter, record->name };
	struct npf_linter linter = { advise, &adviser,
				     !(filter->opts.flags & NPF_FILTER_NO_TUNNELS) };
	bool warns = filter->opts.warn && filter->edit_warnings < WARNINGS_PER_EDIT;
	u32 blind_spots;

	if (!body->syntax || !body->code)
		return;
	blind_spots = npf_lint_syntax(warns ? &linter : NULL, body->syntax);
	npf_release(&filter->blind_spots, filter->blind_spots | blind_spots);
	if (warns && npf_lint_never_matches(body->code))
		advise_never(&adviser);
}

int npf_filter_hidden(struct npf_filter *filter, const struct npf_batch *batch, uint64_t *packets)
{
	u32 link = batch->linktype & ~NPF_LINK_BIG_ENDIAN, blind = npf_peek(&filter->blind_spots);
	struct npf_headers headers;

	*packets = 0;
	if (batch->count > NPF_BATCH_MAX)
		return -EINVAL;
	if (!npf_walk_knows(link))
		return 0;
	/* On this link type PPPoE is the link header, which every filter knows. */
	if (link == LINK_PPP_ETHER)
		blind &= ~NPF_FOUND_PPPOE;
	for (u32 i = 0; blind && i < batch->count; i++) {
		npf_walk(batch->data[i], batch->caplen[i], link | NPF_WALK_NO_TUNNELS, &headers);
		*packets |= (u64) !!(npf_load(headers.found, 4) & blind) << i;
	}
	return 0;
}
