// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "stream/fdir/frames.h"

#include "vm/walk.h"

#define EITHER (NPF_MAY_FAIL | NPF_MAY_HOLD)
#define WALKED(member) offsetof(struct npf_headers, member)

enum {
	IP_SIZE = 20,
	IP_ADDRESSES = 12,
	PORTS_PLACE = 4 * NPF_FDIR_PORTS,
	/* A larger set is not searched for members that lie within a prefix. */
	SEARCHED_MEMBERS = 256,
};

struct bits {
	u32 value, known;
	bool absent; /* perhaps */
};

static u32 network_of(const struct npf_frames *frames)
{
	return 14 + (frames->framing & NPF_FRAMING_TAG ? 4 : 0) +
	       (frames->framing & NPF_FRAMING_SNAP ? 8 : 0);
}

int npf_frames_place(const struct npf_frames *frames, const struct npf_insn *insn, u32 at)
{
	u32 addresses = WALKED(ip4), ports = WALKED(ports);

	at += insn->offset;
	if (insn->mode == NPF_MODE_WALK ? !frames->deep : frames->flows)
		return -1;
	if (insn->mode == NPF_MODE_DIRECT) {
		at -= network_of(frames) + IP_ADDRESSES;
		return at < 8 ? (int)at : -1;
	}
	if (insn->mode == NPF_MODE_L1 && insn->param[NPF_ANCHOR] == network_of(frames))
		ports = 0;
	else if (insn->mode != NPF_MODE_WALK)
		return -1;
	else if (at - addresses < 8)
		return (int)(at - addresses);
	return frames->ported && at - ports < 4 ? (int)(PORTS_PLACE + at - ports) : -1;
}

static struct bits byte_of(u32 value, u32 known, u32 size, u32 at)
{
	u32 shift = 8 * (size - 1 - at);

	return (struct bits){ (value & known) >> shift & 0xff, known >> shift & 0xff };
}

static struct bits link_byte(const struct npf_frames *frames, u32 at)
{
	u32 type = network_of(frames) - 2;

	if (at >= type)
		return byte_of(0x0800, 0xffff, 2, at - type);
	if (frames->framing & NPF_FRAMING_TAG && at - 12 < 2)
		return byte_of(0x8100, 0xffff, 2, at - 12);
	/* A length stands where the EtherType would. */
	if (frames->framing & NPF_FRAMING_SNAP && at == type - 8)
		return (struct bits){ 0, 0xf8 };
	return (struct bits){ 0 };
}

static struct bits ip_byte(const struct npf_frames *frames, u32 at)
{
	if (at - 6 < 2 && frames->ported)
		return byte_of(0, 0x1fff, 2, at - 6);
	if (at == 9)
		return byte_of(frames->rule->value.word[NPF_FDIR_PROTOCOL],
			       frames->rule->mask.word[NPF_FDIR_PROTOCOL], 1, 0);
	return (struct bits){ .absent = at >= IP_SIZE };
}

static struct bits found_byte(const struct npf_frames *frames, u32 at)
{
	u32 set = NPF_FOUND_SRC4 | NPF_FOUND_DST4, clear = NPF_FOUND_SRC6 | NPF_FOUND_DST6;

	if (frames->ported)
		set |= NPF_FOUND_SRC_PORT | NPF_FOUND_DST_PORT;
	if (!frames->flows && frames->rule->value.word[NPF_FDIR_PROTOCOL] == 6)
		clear |= NPF_FOUND_MPLS | NPF_FOUND_PPPOE | NPF_FOUND_VXLAN | NPF_FOUND_GENEVE |
			 NPF_FOUND_GRE | NPF_FOUND_IP_IN_IP;
	return byte_of(set, set | clear, 4, at);
}

static struct bits walked_byte(const struct npf_frames *frames, u32 at)
{
	u32 protocol = frames->rule->value.word[NPF_FDIR_PROTOCOL];

	if (at - WALKED(found) < 4)
		return found_byte(frames, at - WALKED(found));
	if (at - WALKED(type) < 2)
		return byte_of(0x0800, 0xffff, 2, at - WALKED(type));
	if (at - WALKED(protocol) < 2 && protocol)
		return byte_of(NPF_PRESENT(2) | protocol, 0xffff, 2, at - WALKED(protocol));
	return (struct bits){ .absent = at >= sizeof(struct npf_headers) };
}

static struct bits peek(const struct npf_frames *frames, const struct npf_insn *insn, u32 at)
{
	int place = npf_frames_place(frames, insn, at);
	u32 network = network_of(frames);

	if (place >= 0)
		return byte_of(frames->rule->value.word[place / 4],
			       frames->rule->mask.word[place / 4], 4, place % 4);
	at += insn->offset;
	if (insn->mode == NPF_MODE_WALK && frames->deep)
		return walked_byte(frames, at);
	if (insn->mode != NPF_MODE_DIRECT || frames->flows)
		return (struct bits){ .absent = insn->mode != NPF_MODE_LEN };
	return at < network ? link_byte(frames, at) : ip_byte(frames, at - network);
}

static struct bits load(const struct npf_frames *frames, const struct npf_insn *insn, u32 at,
			u32 width)
{
	struct bits field = { 0 };

	for (u32 i = 0; i < width; i++) {
		struct bits byte = peek(frames, insn, at + i);

		field.value = field.value << 8 | byte.value;
		field.known = field.known << 8 | byte.known;
		field.absent |= byte.absent;
	}
	return field;
}

static u32 any_of(u32 a, u32 b)
{
	return ((a | b) & ~NPF_MAY_FAIL) | (a & b & NPF_MAY_FAIL);
}

static u32 all_of(u32 a, u32 b)
{
	return ((a | b) & ~NPF_MAY_HOLD) | (a & b & NPF_MAY_HOLD);
}

static u32 join_sides(const struct npf_insn *insn, u32 first, u32 second)
{
	if (insn->sides == NPF_SIDES_ONE)
		return first;
	return insn->sides == NPF_SIDES_EITHER ? any_of(first, second) : all_of(first, second);
}

static u32 within(struct bits field, u32 mask, struct npf_operand operand)
{
	u32 open = mask & ~field.known, least = field.value & mask, most = least | open;
	u32 fault = field.absent ? NPF_MAY_FAULT : 0;

	if (operand.low > operand.high)
		return fault | EITHER;
	if (operand.low <= least && most <= operand.high)
		return fault | NPF_MAY_HOLD;
	if (most < operand.low || operand.high < least ||
	    (operand.low == operand.high && (operand.low & ~open) != least))
		return fault | NPF_MAY_FAIL;
	return fault | EITHER;
}

static u32 test_packed(const struct npf_frames *frames, const struct npf_insn *insn)
{
	u32 width = npf_insn_width(insn), mask = npf_insn_mask(insn) & npf_ones(width);
	struct bits first = load(frames, insn, 0, width);
	struct bits second = insn->sides ? load(frames, insn, width, width) : first;
	u32 outcomes = NPF_MAY_FAIL;

	for (u32 i = 0; i < insn->count; i++) {
		struct npf_operand operand = npf_insn_operand(insn, i);

		outcomes = any_of(outcomes, join_sides(insn, within(first, mask, operand),
						       within(second, mask, operand)));
	}
	return outcomes;
}

static u32 test_words(const struct npf_frames *frames, const struct npf_insn *insn, u32 at)
{
	u32 outcomes = NPF_MAY_HOLD;

	for (u32 i = 0; i < insn->count; i++) {
		u32 value, mask = npf_insn_word(insn, i, &value);

		outcomes = all_of(outcomes, within(load(frames, insn, at + 4 * i, 4), mask,
						   (struct npf_operand){ value, value }));
	}
	return outcomes;
}

/* `entry` is a length and one word. */
static u32 test_member(const u32 *entry, struct bits key)
{
	return within(key, npf_prefix_mask(npf_prefix_bits(entry[0]), 0),
		      (struct npf_operand){ entry[1], entry[1] });
}

/* Whether one member holds every value of the key. */
static bool is_covered(const struct npf_set_state *state, struct bits key, u64 generation)
{
	const struct npf_table *table = &state->table;

	npf_for_each_bit(level, state->levels) {
		u32 hash = npf_prefix_hash(&table->directory->key, &key.value, level);
		const struct npf_version *bucket = npf_cell_read(
			npf_table_bucket(table, npf_table_index(table, hash)), generation);

		for (size_t i = 0; bucket && i < bucket->count; i++) {
			if (!(test_member((const u32 *)bucket->entries + 2 * i, key) &
			      NPF_MAY_FAIL))
				return true;
		}
	}
	return false;
}

static u32 test_key(const struct npf_frames *frames, const struct npf_set_state *state,
		    struct bits key, u32 width, struct npf_fdir_work *work)
{
	struct npf_table_walk walk = { &state->table, frames->generation };
	u32 outcomes = NPF_MAY_FAIL;
	const u32 *entry;

	if (key.absent)
		return EITHER | NPF_MAY_FAULT;
	if (!key.known)
		return EITHER;
	key.value <<= 32 - 8 * width;
	key.known = ~(~key.known << (32 - 8 * width));
	if (is_covered(state, key, frames->generation))
		return NPF_MAY_HOLD;
	if (key.known == ~0u)
		return NPF_MAY_FAIL;
	if (state->members > SEARCHED_MEMBERS)
		return EITHER;
	for (; (entry = npf_table_next(&walk)); work->left--)
		outcomes |= test_member(entry, key);
	return outcomes;
}

static u32 test_set(const struct npf_frames *frames, const struct npf_members *set,
		    const struct npf_insn *insn, struct npf_fdir_work *work)
{
	const struct npf_set_state *state = npf_members_at(set, frames->generation);
	u32 width = set->width, outcomes = NPF_MAY_FAIL;

	if (!state->levels)
		return NPF_MAY_FAIL;
	if (width > 4)
		return EITHER | NPF_MAY_FAULT;
	for (u32 at = 0; at <= (insn->sides ? width : 0); at += width)
		outcomes = any_of(outcomes, test_key(frames, state, load(frames, insn, at, width),
						     width, work));
	return outcomes;
}

u32 npf_frames_test(const struct npf_frames *frames, const struct npf_tree *tree,
		    const struct npf_insn *insn, struct npf_fdir_work *work)
{
	work->left--;
	if (insn->op <= NPF_INSN_RANGE)
		return test_packed(frames, insn);
	if (insn->op == NPF_INSN_SET)
		return test_set(frames, tree->sets[insn->param[0]], insn, work);
	if (npf_insn_has_terms(insn))
		return EITHER | NPF_MAY_FAULT;
	return join_sides(insn, test_words(frames, insn, 0),
			  insn->sides ? test_words(frames, insn, 4 * insn->count) : 0);
}

u32 npf_frames_run(const struct npf_frames *frames, const struct npf_code *code,
		   struct npf_fdir_work *work)
{
	u8 *reached = work->reached;
	u32 result;

	reached[code->entry] = true;
	for (u32 at = NPF_FIRST_STEP, last = code->entry; at <= last; at++) {
		const struct npf_step *step = &code->steps[at - NPF_FIRST_STEP];
		u32 outcomes;

		if (!reached[at])
			continue;
		reached[at] = false;
		outcomes = npf_frames_test(frames, &code->tree, step->insn, work);
		reached[NPF_REJECT] |= !!(outcomes & NPF_MAY_FAULT);
		npf_for_each_bit(outcome, outcomes & EITHER) {
			reached[step->next[outcome]] = true;
			last = step->next[outcome] > last ? step->next[outcome] : last;
		}
	}
	work->left -= 1 + code->step_count / 64;
	result =
		(reached[NPF_REJECT] ? NPF_MAY_FAIL : 0) | (reached[NPF_ACCEPT] ? NPF_MAY_HOLD : 0);
	reached[NPF_REJECT] = reached[NPF_ACCEPT] = false;
	return result;
}
