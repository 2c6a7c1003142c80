// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * The back end's program is for the packet as it will be delivered. A copy of it for packets with
 * a stripped tag, and one for those without, each have their loads replaced one for one.
 */
#include "libnpf/gate/classic.h"

#include "libnpf/gate/classic_asm.h"
#include "libnpf/gate/facts.h"

#include <linux/if_packet.h>
#include <npf/live.h>
#include <sys/socket.h>

static void put_directions(struct npf_classic_writer *w)
{
	u32 flags = w->opts->flags;

	put(w, ancillary(SKF_AD_PKTTYPE));
	put_branch(w, BPF_JEQ, PACKET_OUTGOING, 0, flags & NPF_LIVE_NO_INCOMING ? 2 : 3);
	put(w, ancillary(SKF_AD_IFINDEX));
	put_branch(w, BPF_JEQ, NPF_LOOPBACK_IFINDEX, 0, !(flags & NPF_LIVE_NO_OUTGOING));
	put_plain(w, BPF_RET, 0);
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
	return passing();
}

static u32 bytes_missing(const struct npf_tagged_link *link, bool tagged)
{
	return (link && link->cooked ? link->size : 0) + tagged * NPF_TAG_SIZE;
}

static struct sock_filter translate(const struct npf_classic_writer *w, struct sock_filter insn,
				    bool tagged)
{
	const struct npf_tagged_link *link = w->link;
	u32 mode = BPF_MODE(insn.code), size = BPF_SIZE(insn.code);
	u32 missing = bytes_missing(link, tagged), width = size == BPF_W ? 4 : 1 + (size == BPF_H);

	if (!missing || BPF_CLASS(insn.code) > BPF_LDX || mode == BPF_IMM || mode == BPF_MEM)
		return insn;
	if (mode == BPF_LEN && w->spare < BPF_MEMWORDS)
		return statement(BPF_CLASS(insn.code) | BPF_MEM, w->spare);
	if (mode == BPF_LEN)
		return passing();
	if (insn.k >= missing + (link->cooked ? 0 : link->type_at)) {
		insn.k -= missing;
		return insn;
	}
	if (mode != BPF_IND && !link->cooked && insn.k + width <= link->type_at)
		return insn;
	return mode == BPF_ABS ? made_up(link, insn.k, size, tagged) : passing();
}

static void put_copy(struct npf_classic_writer *w, const struct npf_cbpf *program, bool tagged)
{
	if (w->spare < BPF_MEMWORDS && bytes_missing(w->link, tagged)) {
		put_plain(w, BPF_LD | BPF_LEN, 0);
		put_plain(w, BPF_ALU | BPF_ADD, bytes_missing(w->link, tagged));
		put_plain(w, BPF_ST, w->spare);
	}
	for (u32 i = 0; i < program->count; i++)
		put(w, translate(w, insn_of(program, i), tagged));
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
static void put_program(struct npf_classic_writer *w, const struct npf_cbpf *program, bool both)
{
	u32 tagged;

	if (!w->link) {
		put_copy(w, program, false);
		return;
	}
	if (w->link->cooked) {
		put(w, ancillary(SKF_AD_PROTOCOL));
		pass_if(w, BPF_JEQ, ETH_P_8021Q, true);
		pass_if(w, BPF_JEQ, ETH_P_8021AD, true);
	}
	put(w, ancillary(SKF_AD_VLAN_TAG_PRESENT));
	tagged = jump_if(w, BPF_JEQ, 0, false);
	put_copy(w, program, false);
	land(w, tagged);
	if (both)
		put_copy(w, program, true);
	else
		put(w, passing());
}

static int attach(int fd, const struct sock_fprog *code)
{
	return setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, code, sizeof(*code)) ? -errno : 0;
}

/* The socket is charged for the old filter too, which may leave no room for any new one. */
static int attach_wide(const struct npf_classic *classic, int fd)
{
	struct sock_filter insns[NPF_CLASSIC_FRAMING];
	struct npf_classic_writer w = { classic->opts, .insns = insns };

	put_directions(&w);
	put_plain(&w, BPF_RET, classic->wide_length);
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
		err = now && (!classic->code.len || attach(fd, &classic->code))
			      ? attach_wide(classic, fd)
			      : 0;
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

static int attach_to_all(struct npf_classic *classic, const struct npf_cbpf *program,
			 struct npf_sight sight, bool both)
{
	struct npf_classic_writer w = { classic->opts, npf_tagged_link(classic->opts->linktype),
					malloc((2 * program->count + NPF_CLASSIC_FRAMING) *
					       sizeof(*w.insns)),
					0, spare_word(program) };
	int err;

	if (!w.insns)
		return -ENOMEM;
	put_directions(&w);
	if (sight.deep)
		npf_classic_put_deep(&w, program, sight.flows);
	else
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
		u32 reach = npf_code_reach(listing->rules[i].rule->code);

		if (!npf_rule_drops(listing->rules[i].rule) || reach <= snaplen ||
		    snaplen >= NPF_CBPF_WHOLE)
			chosen[count++] = listing->rules[i];
		if (reach > *length)
			*length = reach;
	}
	return count;
}

static int compile(const struct npf_listing *listing, u32 snaplen, struct npf_cbpf *program,
		   struct npf_diag *diag)
{
	struct npf_listed *rules = malloc((listing->count + 1) * sizeof(*rules));
	struct npf_listing chosen = *listing;
	u32 length;
	int err;

	if (!rules)
		return -ENOMEM;
	chosen.rules = rules;
	chosen.count = choose_rules(listing, snaplen ? snaplen : NPF_WHOLE, rules, &length);
	err = npf_cbpf_compile(&chosen, length, program, diag);
	free(rules);
	return err;
}

int npf_classic_narrow(struct npf_classic *classic, const struct npf_listing *listing,
		       struct npf_sight sight, char *why, size_t size)
{
	struct npf_diag diag = { .size = sizeof(diag) };
	struct npf_cbpf program;
	int err;

	if (listing->count > BPF_MAXINSNS)
		return -E2BIG;
	err = sight.deep ? npf_classic_compile_deep(listing, &program, &diag)
			 : compile(listing, classic->opts->snaplen, &program, &diag);
	if (err) {
		snprintf(why, size, "%s", diag.message);
		return err;
	}
	err = attach_to_all(classic, &program, sight, true);
	if (err && !sight.deep)
		err = attach_to_all(classic, &program, sight, false);
	if (err == -ENOMEM)
		snprintf(why, size, "its classic BPF does not fit net.core.optmem_max");
	free(program.insns);
	return err;
}
