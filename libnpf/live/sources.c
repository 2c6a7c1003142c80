// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "libnpf/abi.h"
#include "libnpf/live/device.h"
#include "libnpf/live/live.h"

static const struct npf_source *const sources[] = {
	&npf_packet_source,
	&npf_kmod_source,
	&npf_xdp_source,
	&npf_pcap_source,
};

static const char *usual_source(const struct npf_live_opts *opts)
{
	struct npf_netdev netdev;

	for (u32 i = 0; i < opts->interface_count; i++) {
		if (npf_netdev_find(opts->interfaces[i], &netdev, NULL) == -ENODEV)
			return "pcap";
	}
	return "packet";
}

int npf_live_choose_source(struct npf_live *live, struct npf_diag *diag)
{
	const char *name = live->opts.source ? live->opts.source : usual_source(&live->opts);

	for (size_t i = 0; i < NPF_COUNT(sources); i++) {
		if (!strcmp(name, sources[i]->name)) {
			live->source = sources[i];
			return 0;
		}
	}
	return npf_fail(diag, -EINVAL, 0, "the source is packet, xdp, kmod or pcap, not '%s'",
			name);
}
