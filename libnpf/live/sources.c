// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "libnpf/abi.h"
#include "libnpf/live/live.h"

static const struct npf_source *const sources[] = {
	&npf_packet_source,
	&npf_kmod_source,
};

int npf_live_choose_source(struct npf_live *live, struct npf_diag *diag)
{
	const char *name = live->opts.source ? live->opts.source : "packet";

	for (size_t i = 0; i < NPF_COUNT(sources); i++) {
		if (!strcmp(name, sources[i]->name)) {
			live->source = sources[i];
			return 0;
		}
	}
	return npf_fail(diag, -EINVAL, 0, "the source is packet, xdp, kmod or pcap, not '%s'",
			name);
}
