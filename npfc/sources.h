/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The files that --set, --rules and --bpf name, on their way into a filter. */
#ifndef NPFC_SOURCES_H
#define NPFC_SOURCES_H

#include "npfc/options.h"

#include <npf/npf.h>

struct sources {
	struct source *all; /* the lists, then the rule file */
	size_t count;
	const char *current; /* the one being loaded, or that failed */
	bool repeating;	     /* it has been loaded before */
};

/* Check the names, and tell the guard. Call sources_free() whether or not this fails. */
int sources_find(struct sources *sources, const struct options *options);

/* Returns 0 or a negative errno, and says nothing. With `keep` it can be called again. */
int sources_load(struct sources *sources, struct npf_filter *filter, bool keep,
		 struct npf_diag *diag);

/* False for a pipe and the like. */
bool sources_can_reread(const char *path);

/* Load the lists that can be read again, and with `rules` the rest. Returns how many, or as above.
 */
int sources_reload(struct sources *sources, struct npf_filter *filter, bool rules,
		   struct npf_diag *diag);

void sources_free(struct sources *sources);

#endif
