// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "stream/fdir/proof.h"

#include "stream/packet/datagram.h"

/* The tests that one prover runs, at most: a few seconds of work. */
#define STEPS_MAX (1 << 24)

int npf_prover_init(struct npf_prover *prover, const struct npf_fdir_filter *filter)
{
	u32 longest = 0;

	*prover = (struct npf_prover){ filter, .work.left = STEPS_MAX };
	prover->keepers = npf_alloc((filter->count + 1ull) * sizeof(*prover->keepers));
	if (!prover->keepers)
		return -ENOMEM;
	for (u32 i = 0; i < filter->count; i++) {
		const struct npf_rule *rule = filter->rules[i];

		if (!npf_rule_drops(rule))
			prover->keepers[prover->keeper_count++] = i;
		if (rule->code->step_count > longest)
			longest = rule->code->step_count;
	}
	prover->work.reached = npf_zalloc((size_t)longest + NPF_FIRST_STEP);
	return prover->work.reached ? 0 : -ENOMEM;
}

void npf_prover_free(struct npf_prover *prover)
{
	npf_free(prover->keepers);
	npf_free(prover->work.reached);
}

static bool agrees(const struct npf_rule *rule, u32 action)
{
	return npf_rule_drops(rule) || (action != NPF_FDIR_DROP && rule->effects.queue == action &&
					rule->effects.flags & NPF_EFFECT_QUEUE);
}

static bool takes_all(struct npf_prover *prover, const struct npf_frames *frames, u32 index)
{
	const struct npf_rule *rule = prover->filter->rules[index];

	prover->work.left--;
	return agrees(rule, frames->rule->action) &&
	       npf_frames_run(frames, rule->code, &prover->work) == NPF_MAY_HOLD;
}

static struct npf_obstacle find_rival(struct npf_prover *prover, const struct npf_frames *frames,
				      u32 source, u32 stay)
{
	const struct npf_fdir_filter *filter = prover->filter;
	u32 end = source < filter->count && takes_all(prover, frames, source) ? source : ~0u;

	for (u32 i = 0; i < prover->keeper_count && prover->keepers[i] < end; i++) {
		u32 rival = prover->keepers[i];
		const struct npf_rule *rule = filter->rules[rival];

		if (--prover->work.left < 0)
			return (struct npf_obstacle){ NPF_STAY_TOO_LARGE };
		if (agrees(rule, frames->rule->action) ||
		    !(npf_frames_run(frames, rule->code, &prover->work) & NPF_MAY_HOLD))
			continue;
		for (u32 before = 0; before < rival && prover->work.left > 0; before++) {
			if (takes_all(prover, frames, before))
				return (struct npf_obstacle){ NPF_STAY_NOT };
		}
		return (struct npf_obstacle){ stay, rival };
	}
	return (struct npf_obstacle){ NPF_STAY_NOT };
}

/* A frame that has no ports may be matched as if they were 0. */
static bool may_lack_ports(const struct npf_fdir_rule *rule)
{
	return !rule->value.word[NPF_FDIR_PORTS];
}

static bool may_be_tunnel(const struct npf_fdir_rule *rule)
{
	u32 mask = rule->mask.word[NPF_FDIR_PORTS] & 0xffff;
	u32 port = rule->value.word[NPF_FDIR_PORTS] & 0xffff;

	if (rule->value.word[NPF_FDIR_PROTOCOL] == NPF_IP_TCP)
		return false;
	return may_lack_ports(rule) || (NPF_PORT_VXLAN & mask) == port ||
	       (NPF_PORT_GENEVE & mask) == port;
}

static struct npf_obstacle prove_direction(struct npf_prover *prover,
					   const struct npf_fdir_rule *rule, u32 source)
{
	static const u8 stays[NPF_FRAMINGS] = { NPF_STAY_KEPT, NPF_STAY_KEPT_TAGGED,
						NPF_STAY_KEPT_SNAP, NPF_STAY_KEPT_SNAP };
	const struct npf_fdir_filter *filter = prover->filter;
	struct npf_frames frames = { rule, .deep = filter->deep, .flows = filter->flows,
				     .generation = filter->generation };
	bool typed = rule->mask.word[NPF_FDIR_PROTOCOL];
	struct npf_obstacle obstacle = { 0 };

	for (; frames.framing < (filter->flows ? 1 : NPF_FRAMINGS) && !obstacle.stay;
	     frames.framing++) {
		u32 stay = stays[frames.framing];

		frames.ported = typed;
		obstacle = find_rival(prover, &frames, source, stay);
		frames.ported = false;
		if (!obstacle.stay && typed && may_lack_ports(rule))
			obstacle = find_rival(prover, &frames, source,
					      frames.framing ? stay : NPF_STAY_KEPT_FRAGMENT);
	}
	return obstacle;
}

struct npf_obstacle npf_prove(struct npf_prover *prover, const struct npf_fdir_rule *rule,
			      u32 source)
{
	struct npf_fdir_rule reply = { npf_fdir_reverse(rule->value), npf_fdir_reverse(rule->mask),
				       rule->action };
	struct npf_obstacle obstacle;

	if (prover->filter->tunnels && may_be_tunnel(rule))
		return (struct npf_obstacle){ NPF_STAY_TUNNEL };
	obstacle = prove_direction(prover, rule, source);
	if (obstacle.stay || !prover->filter->flows || rule->action != NPF_FDIR_DROP)
		return obstacle;
	obstacle = prove_direction(prover, &reply, source);
	if (obstacle.stay && obstacle.stay != NPF_STAY_TOO_LARGE)
		obstacle.stay = NPF_STAY_KEPT_REPLY;
	return obstacle;
}
