// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * The back end's program is for the packet as it will be delivered. A copy of it for packets with
 * a stripped tag, and one for those without, each have their loads replaced one for one.
 */
#include "libnpf/gate/classic.h"

#include "compiler/backend/cbpf/cbpf.h"
#include "libnpf/gate/mirror.h"
#include "libnpf/gate/view.h"

#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <npf/live.h>
#include <sys/socket.h>

/* More than all the instructions around the two copies. */
#define FRAMING 32

struct writer {
	const struct npf_gate_opts *opts;
	const struct npf_tagged_link *link;
	struct sock_filter *insns;
	u32 count;
	u32 spare; /* a scratch word for the length, or BPF_MEMWORDS */
};

static const struct sock_filter pass = BPF_STMT(BPF_RET, NPF_WHOLE);

static struct sock_filter ancillary(int which)
{
	return (struct sock_filter)BPF_STMT(BPF_LD | BPF_ABS, SKF_AD_OFF + which);
}

static void put(struct writer *w, struct sock_filter insn)
{
	w->insns[w->count++] = insn;
}

/* Go on to the next instruction only if A is `k`, or else only if it is not. */
static void put_if(struct writer *w, u32 k, bool equal)
{
	put(w, (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, k, !equal, equal));
}

static void put_directions(struct writer *w)
{
	static const struct sock_filter drop = BPF_STMT(BPF_RET, 0);
	u32 flags = w->opts->flags;

	put(w, ancillary(SKF_AD_PKTTYPE));
	if (flags & NPF_LIVE_NO_INCOMING) {
		put_if(w, PACKET_OUTGOING, false);
		put(w, drop);
	}
	put(w, (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, PACKET_OUTGOING, 0, 3));
	put(w, ancillary(SKF_AD_IFINDEX));
	put(w, (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, NPF_LOOPBACK_IFINDEX, 0,
					    !(flags & NPF_LIVE_NO_OUTGOING)));
	put(w, drop);
}

/* A load of bytes that the kernel does not hold in the packet. */
static struct sock_filter made_up(const struct npf_tagged_link *link, u32 at, u32 size, bool tagged)
{
	if (size == BPF_H && at == link->type_at)
		return ancillary(tagged ? SKF_AD_VLAN_TPID : SKF_AD_PROTOCOL);
	if (size == BPF_H && tagged && (at == link->size || at == link->size + 2u))
		return ancillary(at == link->size ? SKF_AD_VLAN_TAG : SKF_AD_PROTOCOL);
	if (link->cooked && size != BPF_W && at + (size == BPF_H) == link->direction_at &&
	    (size == BPF_B || !at))
		return ancillary(SKF_AD_PKTTYPE);
	if (size == BPF_W && at && at == link->ifindex_at)
		return ancillary(SKF_AD_IFINDEX);
	return pass;
}

static u32 bytes_missing(const struct npf_tagged_link *link, bool tagged)
{
	return (link && link->cooked ? link->size : 0) + tagged * NPF_TAG_SIZE;
}

static struct sock_filter translate(const struct writer *w, struct sock_filter insn, bool tagged)
{
	const struct npf_tagged_link *link = w->link;
	u32 mode = BPF_MODE(insn.code), size = BPF_SIZE(insn.code);
	u32 missing = bytes_missing(link, tagged), width = size == BPF_W ? 4 : 1 + (size == BPF_H);

	if (!missing || BPF_CLASS(insn.code) > BPF_LDX || mode == BPF_IMM || mode == BPF_MEM)
		return insn;
	if (mode == BPF_LEN && w->spare < BPF_MEMWORDS)
		return (struct sock_filter)BPF_STMT(BPF_CLASS(insn.code) | BPF_MEM, w->spare);
	if (mode == BPF_LEN)
		return pass;
	if (insn.k >= missing + (link->cooked ? 0 : link->type_at)) {
		insn.k -= missing;
		return insn;
	}
	if (mode != BPF_IND && !link->cooked && insn.k + width <= link->type_at)
		return insn;
	return mode == BPF_ABS ? made_up(link, insn.k, size, tagged) : pass;
}

static void put_copy(struct writer *w, const struct npf_cbpf *program, bool tagged)
{
	if (w->spare < BPF_MEMWORDS && bytes_missing(w->link, tagged)) {
		put(w, (struct sock_filter)BPF_STMT(BPF_LD | BPF_LEN, 0));
		put(w, (struct sock_filter)BPF_STMT(BPF_ALU | BPF_ADD,
						    bytes_missing(w->link, tagged)));
		put(w, (struct sock_filter)BPF_STMT(BPF_ST, w->spare));
	}
	for (u32 i = 0; i < program->count; i++) {
		struct sock_filter insn;

		memcpy(&insn, &program->insns[i], sizeof(insn));
		put(w, translate(w, insn, tagged));
	}
}

static u32 spare_word(const struct npf_cbpf *program)
{
	u32 used = 0;

	for (u32 i = 0; i < program->count; i++) {
		if (program->insns[i].code == BPF_ST || program->insns[i].code == BPF_STX)
			used |= 1u << program->insns[i].k;
	}
	return __builtin_ctz(~used);
}

/* Unless `both`, a packet with a stripped tag passes. */
static void put_program(struct writer *w, const struct npf_cbpf *program, bool both)
{
	u32 skip;

	put_directions(w);
	if (w->link && w->link->cooked) {
		put(w, ancillary(SKF_AD_PROTOCOL));
		put(w, (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, ETH_P_8021Q, 1, 0));
		put_if(w, ETH_P_8021AD, true);
		put(w, pass);
	}
	if (!w->link) {
		put_copy(w, program, false);
		return;
	}
	put(w, ancillary(SKF_AD_VLAN_TAG_PRESENT));
	put_if(w, 0, false);
	skip = w->count;
	put(w, pass);
	put_copy(w, program, false);
	if (!both)
		return;
	w->insns[skip] = (struct sock_filter)BPF_STMT(BPF_JMP | BPF_JA, w->count - skip - 1);
	put_copy(w, program, true);
}

static int attach(int fd, const struct sock_fprog *code)
{
	return setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, code, sizeof(*code)) ? -errno : 0;
}

/* The socket is charged for the old filter too, which may leave no room for any new one. */
static int attach_wide(const struct npf_classic *classic, int fd)
{
	struct sock_filter insns[FRAMING];
	struct writer w = { classic->opts, .insns = insns };

	put_directions(&w);
	put(&w, (struct sock_filter)BPF_STMT(BPF_RET, classic->wide_length));
	if (!attach(fd, &(struct sock_fprog){ w.count, insns }))
		return 0;
	return setsockopt(fd, SOL_SOCKET, SO_DETACH_FILTER, &fd, sizeof(fd)) && errno != ENOENT
		       ? -errno
		       : 0;
}

void npf_classic_init(struct npf_classic *classic, const struct npf_gate_opts *opts)
{
	*classic = (struct npf_classic){ opts,
					 .wide_length = opts->snaplen ? opts->snaplen : NPF_WHOLE };
	pthread_mutex_init(&classic->lock, NULL);
}

void npf_classic_destroy(struct npf_classic *classic)
{
	pthread_mutex_destroy(&classic->lock);
	free(classic->sockets);
	free(classic->code.filter);
}

int npf_classic_attach(struct npf_classic *classic, int fd, bool now)
{
	int *sockets, err = -ENOMEM;

	pthread_mutex_lock(&classic->lock);
	sockets = realloc(classic->sockets, (classic->socket_count + 1) * sizeof(*sockets));
	if (sockets) {
		classic->sockets = sockets;
		err = now && (!classic->code.len || attach(fd, &classic->code)) ? attach_wide(classic, fd) : 0;
	}
	if (!err)
		sockets[classic->socket_count++] = fd;
	pthread_mutex_unlock(&classic->lock);
	return err;
}

void npf_classic_widen(struct npf_classic *classic, bool whole)
{
	u32 length = whole || !classic->opts->snaplen ? NPF_WHOLE : classic->opts->snaplen;

	pthread_mutex_lock(&classic->lock);
	if (classic->code.len || length != classic->wide_length) {
		classic->wide_length = length;
		for (u32 i = 0; i < classic->socket_count; i++)
			attach_wide(classic, classic->sockets[i]);
	}
	free(classic->code.filter);
	classic->code = (struct sock_fprog){ 0 };
	pthread_mutex_unlock(&classic->lock);
}

void npf_classic_take_over(struct npf_classic *classic)
{
	pthread_mutex_lock(&classic->lock);
	classic->wide_length = NPF_WHOLE;
	for (u32 i = 0; i < classic->socket_count; i++)
		attach_wide(classic, classic->sockets[i]);
	pthread_mutex_unlock(&classic->lock);
}

static int attach_to_all(struct npf_classic *classic, const struct npf_cbpf *program, bool both)
{
	struct writer w = { classic->opts, npf_tagged_link(classic->opts->linktype),
			    malloc((2 * program->count + FRAMING) * sizeof(*w.insns)), 0,
			    spare_word(program) };
	int err;

	if (!w.insns)
		return -ENOMEM;
	put_program(&w, program, both);
	err = w.count > BPF_MAXINSNS ? -E2BIG : 0;
	pthread_mutex_lock(&classic->lock);
	free(classic->code.filter);
	classic->code = (struct sock_fprog){ w.count, w.insns };
	for (u32 i = 0; i < classic->socket_count && !err; i++)
		err = attach(classic->sockets[i], &classic->code);
	pthread_mutex_unlock(&classic->lock);
	if (err)
		npf_classic_widen(classic, true);
	return err;
}

/* On a packet that the snaplen has cut, a rule that drops may fault, and a later one keep it. */
static u32 choose_rules(const struct npf_listing *listing, u32 snaplen, struct npf_listed *chosen,
			u32 *length)
{
	u32 count = 0;

	*length = snaplen;
	for (u32 i = 0; i < listing->count; i++) {
		u32 reach = npf_tree_reach(&listing->rules[i].rule->code->tree);

		if (!npf_rule_drops(listing->rules[i].rule) || reach <= snaplen ||
		    snaplen >= NPF_CBPF_WHOLE)
			chosen[count++] = listing->rules[i];
		if (reach > *length)
			*length = reach;
	}
	return count;
}

int npf_classic_narrow(struct npf_classic *classic, const struct npf_listing *listing, char *why,
		       size_t size)
{
	u32 snaplen = classic->opts->snaplen ? classic->opts->snaplen : NPF_WHOLE, length;
	struct npf_diag diag = { .size = sizeof(diag) };
	struct npf_listing chosen = *listing;
	struct npf_listed *rules;
	struct npf_cbpf program;
	int err;

	if (listing->count > BPF_MAXINSNS)
		return -E2BIG;
	chosen.rules = rules = malloc((listing->count + 1) * sizeof(*rules));
	if (!rules)
		return -ENOMEM;
	chosen.count = choose_rules(listing, snaplen, rules, &length);
	err = npf_cbpf_compile(&chosen, length, &program, &diag);
	free(rules);
	if (err) {
		snprintf(why, size, "%s", diag.message);
		return err;
	}
	err = attach_to_all(classic, &program, true);
	if (err)
		err = attach_to_all(classic, &program, false);
	if (err == -ENOMEM)
		snprintf(why, size, "its classic BPF does not fit net.core.optmem_max");
	free(program.insns);
	return err;
}
