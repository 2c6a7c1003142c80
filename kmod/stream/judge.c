// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Whether a client wants a new flow, and on what terms. libnpf/stream/admit.c has the last word. */
#include "kmod/stream/assembly.h"

#include <linux/limits.h>

static const struct npf_effects no_effects;

/* NULL if the module does not keep the packet. */
static const struct npf_effects *match(const struct npf_client *client, u32 module, const u8 *data,
				       const struct npf_captured *frame)
{
	const struct npf_effects *effects;

	if (!(client->opts.modules[module].flags & NPF_KS_MODULE_FILTER))
		return &no_effects;
	effects =
		npf_slot_match(&client->session->filters[module], data, frame->caplen, frame->len);
	return effects && !(effects->flags & NPF_EFFECT_DROP) ? effects : NULL;
}

/* The packet may lie in the buffer that this uses, and so is swapped back. */
static const struct npf_effects *match_reply(const struct npf_client *client, u32 module,
					     const struct npf_datagram *d)
{
	const struct npf_tap *tap = &client->assembly->tap;
	u8 *reply = *this_cpu_ptr(tap->scratch);
	const struct npf_effects *effects;

	/* Only a datagram that was joined can be too long. Userspace then decides alone. */
	if (!(client->opts.modules[module].flags & NPF_KS_MODULE_FILTER) ||
	    d->frame.caplen > tap->snaplen)
		return &no_effects;
	if (d->frame.data != reply)
		memcpy(reply, d->frame.data, d->frame.caplen);
	npf_swap_ends(d, reply);
	effects = match(client, module, reply, &d->frame);
	npf_swap_ends(d, reply);
	return effects;
}

static u64 cutoff_of(const struct npf_ks_module *module, const struct npf_effects *effects)
{
	u64 cutoff = effects->flags & NPF_EFFECT_CUTOFF ? effects->cutoff : module->cutoff;

	if (!(module->flags & NPF_KS_MODULE_DATA))
		return 0;
	if (module->flags & NPF_KS_MODULE_FIRM)
		return min(cutoff, module->cutoff);
	return !cutoff && module->flags & NPF_KS_MODULE_PICKS ? U64_MAX : cutoff;
}

static void apply(const struct npf_ks_open *opts, u32 module, const struct npf_effects *effects,
		  u32 direction, struct npf_view *view)
{
	u32 priority = min_t(u32, effects->priority ?: opts->priority, NPF_PRIORITIES - 1);

	view->cutoffs[direction] =
		max(view->cutoffs[direction], cutoff_of(&opts->modules[module], effects));
	view->priorities[direction] = max_t(u32, view->priorities[direction], priority);
	view->data |= opts->modules[module].flags & NPF_KS_MODULE_DATA;
	if (effects->flags & NPF_EFFECT_QUEUE)
		view->queue = effects->queue % opts->queues;
}

static bool is_eligible(const struct npf_ks_module *module, u32 protocol, u32 admitted)
{
	u32 bit = protocol == NPF_IP_TCP ? 1 : protocol == NPF_IP_UDP ? 2 : 4;

	return (!module->protocols || module->protocols & bit) &&
	       (!module->parent || admitted >> (module->parent - 1) & 1);
}

bool npf_client_judge(const struct npf_client *client, const struct npf_datagram *d, u32 direction,
		      struct npf_view *view)
{
	const struct npf_ks_open *opts = &client->opts;
	u32 admitted = 0;

	view->queue = npf_shard_of(&d->tuple, opts->queues);
	/* The rules' effects are read under the tap's RCU. */
	for (u32 i = 0; i < opts->module_count; i++) {
		const struct npf_effects *own, *reply;

		if (!is_eligible(&opts->modules[i], d->tuple.protocol, admitted))
			continue;
		own = match(client, i, d->frame.data, &d->frame);
		reply = match_reply(client, i, d);
		if (!own && !reply)
			continue;
		admitted |= BIT(i);
		apply(opts, i, reply ?: &no_effects, !direction, view);
		apply(opts, i, own ?: &no_effects, direction, view);
	}
	return admitted;
}
