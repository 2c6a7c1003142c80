// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Deep mode in classic BPF. The walk leaves in scratch words what is steady over a flow: protocols,
 * addresses and ports. Any other test is taken to go the way that passes the packet.
 */
#include "libnpf/gate/classic_asm.h"
#include "libnpf/gate/facts.h"
#include "vm/walk.h"

#include <netinet/in.h>

#define WORD(member) (offsetof(struct npf_headers, member) / 4)

enum {
	/* First the words of struct npf_headers, and then the halves of two of them. */
	FOUND_WORD = WORD(found),
	TYPES = WORD(type),
	PORTS = WORD(ports),
	ADDRESSES = WORD(ip6),
	TYPE = WORD(link),
	PROTOCOL,
	SRC_PORT,
	DST_PORT,
	WORDS,
	/* Past the longest headers that the walk reads. */
	SNAPLEN_MIN = 128,
};

_Static_assert(WORDS <= BPF_MEMWORDS && PORTS == TYPES + 1, "the scratch words are enough");

/* A group of empty groups of its own kind is a constant. */
static void guess(struct npf_insn *insn, bool outcome)
{
	struct npf_insn empty = { .op = outcome ? NPF_INSN_PASS : NPF_INSN_ANY };
	u32 span = npf_insn_span(insn);

	*insn = (struct npf_insn){ .op = empty.op, .negate = insn->negate, .param = { span - 1 } };
	for (u32 i = 1; i < span; i++)
		insn[i] = empty;
}

static void restate_tests(struct npf_insn *insns, u32 count, const bool *helpful, bool drops)
{
	for (struct npf_insn *insn = insns; insn < insns + count; insn++) {
		if (npf_insn_is_group(insn))
			continue;
		if (npf_insn_has_terms(insn) ||
		    !npf_can_decide((struct npf_sight){ true, true }, insn))
			guess(insn, insn->op == NPF_INSN_STORE || helpful[insn - insns] != drops);
		else
			insn->mode = NPF_MODE_DIRECT;
	}
}

static int restate(const struct npf_rule *rule, struct npf_code **code)
{
	struct npf_tree tree = rule->code->tree;
	struct npf_insn *insns = malloc(tree.count * sizeof(*insns));
	bool *helpful = npf_helpful_outcomes(&tree);
	int err = -ENOMEM;

	if (insns && helpful) {
		tree.insns = memcpy(insns, tree.insns, tree.count * sizeof(*insns));
		if (npf_tree_jumps(&tree)) {
			*insns = (struct npf_insn){ npf_rule_drops(rule) ? NPF_INSN_ANY
									 : NPF_INSN_PASS };
			tree.count = 1;
		}
		restate_tests(insns, tree.count, helpful, npf_rule_drops(rule));
		err = npf_code_new(&tree, code);
	}
	free(insns);
	free(helpful);
	return err;
}

int npf_classic_compile_deep(const struct npf_listing *listing, struct npf_cbpf *program,
			     struct npf_diag *diag)
{
	struct npf_rule *rules = calloc(listing->count + 1, sizeof(*rules));
	struct npf_listed *listed = calloc(listing->count + 1, sizeof(*listed));
	struct npf_listing restated = *listing;
	int err = rules && listed ? 0 : -ENOMEM;

	for (u32 i = 0; i < listing->count && !err; i++) {
		rules[i].effects = listing->rules[i].rule->effects;
		listed[i] = (struct npf_listed){ &rules[i], listing->rules[i].name };
		err = restate(listing->rules[i].rule, &rules[i].code);
	}
	restated.rules = listed;
	if (!err)
		err = npf_cbpf_compile(&restated, NPF_WHOLE, program, diag);
	for (u32 i = 0; rules && i < listing->count; i++)
		npf_code_free(rules[i].code);
	free(rules);
	free(listed);
	return err;
}

/* A load past the end would drop the packet. */
static void need(struct npf_classic_writer *w, u32 bytes)
{
	put_plain(w, BPF_LD | BPF_LEN, 0);
	put_plain(w, BPF_ALU | BPF_SUB | BPF_X, 0);
	pass_if(w, BPF_JSET, 1u << 31, true);
	pass_if(w, BPF_JGE, bytes, false);
}

static void note(struct npf_classic_writer *w, u32 size, u32 offset, u32 word)
{
	put_plain(w, BPF_LD | BPF_IND | size, offset);
	put_plain(w, BPF_ST, word);
}

static void note_found(struct npf_classic_writer *w, u32 bits)
{
	put_plain(w, BPF_LD | BPF_MEM, FOUND_WORD);
	put_plain(w, BPF_ALU | BPF_OR, bits);
	put_plain(w, BPF_ST, FOUND_WORD);
}

/* Leaves the EtherType in A, and in X where the next header starts. */
static void walk_link(struct npf_classic_writer *w)
{
	put_plain(w, BPF_LDX | BPF_IMM, w->opts->linktype == NPF_LINK_ETHERNET ? ETH_HLEN : 0);
	need(w, NPF_TAG_SIZE);
	if (w->opts->linktype == NPF_LINK_ETHERNET) {
		put_plain(w, BPF_LD | BPF_ABS | BPF_H, ETH_HLEN - 2);
		put_branch(w, BPF_JEQ, ETH_P_8021Q, 0, 2);
		put_plain(w, BPF_LD | BPF_IND | BPF_H, 2);
		put_plain(w, BPF_LDX | BPF_IMM, ETH_HLEN + NPF_TAG_SIZE);
	} else if (w->link) {
		put(w, ancillary(SKF_AD_PROTOCOL));
	} else {
		put_plain(w, BPF_LD | BPF_ABS | BPF_B, 0);
		put_plain(w, BPF_ALU | BPF_RSH, 4);
		put_branch(w, BPF_JEQ, 4, 0, 1);
		put_plain(w, BPF_LD | BPF_IMM, ETH_P_IP);
		put_branch(w, BPF_JEQ, 6, 0, 1);
		put_plain(w, BPF_LD | BPF_IMM, ETH_P_IPV6);
	}
}

static void walk_ip(struct npf_classic_writer *w, bool ip6)
{
	need(w, ip6 ? 40 : 20);
	for (u32 i = 0; i < (ip6 ? 8 : 2); i++)
		note(w, BPF_W, (ip6 ? 8 : 12) + 4 * i, ADDRESSES + i);
	note_found(w, ip6 ? NPF_FOUND_SRC6 | NPF_FOUND_DST6 : NPF_FOUND_SRC4 | NPF_FOUND_DST4);
	note(w, BPF_B, ip6 ? 6 : 9, PROTOCOL);
	if (ip6) {
		put_plain(w, BPF_LD | BPF_IMM, 40);
	} else {
		put_plain(w, BPF_LD | BPF_IND | BPF_H, 6);
		pass_if(w, BPF_JSET, 0x3fff, true);
		put_plain(w, BPF_LD | BPF_IND | BPF_B, 0);
		put_plain(w, BPF_ALU | BPF_AND, 15);
		put_plain(w, BPF_ALU | BPF_LSH, 2);
	}
	put_plain(w, BPF_ALU | BPF_ADD | BPF_X, 0);
	put_plain(w, BPF_MISC | BPF_TAX, 0);
}

static void walk_transport(struct npf_classic_writer *w, bool flows)
{
	u32 portless, not_udp;

	put_plain(w, BPF_LD | BPF_MEM, PROTOCOL);
	for (u32 n = 0; n <= UINT8_MAX; n++) {
		if (npf_walk_goes_on(n))
			pass_if(w, BPF_JEQ, n, true);
	}
	put_plain(w, BPF_ALU | BPF_OR, NPF_PRESENT(2));
	put_plain(w, BPF_ST, PROTOCOL);
	put_branch(w, BPF_JEQ, NPF_PRESENT(2) | IPPROTO_TCP, 3, 0);
	put_branch(w, BPF_JEQ, NPF_PRESENT(2) | IPPROTO_UDP, 2, 0);
	portless = jump_if(w, BPF_JEQ, NPF_PRESENT(2) | IPPROTO_SCTP, false);
	need(w, 4);
	note(w, BPF_H, 0, SRC_PORT);
	note(w, BPF_H, 2, DST_PORT);
	note_found(w, NPF_FOUND_SRC_PORT | NPF_FOUND_DST_PORT);
	put_plain(w, BPF_LD | BPF_MEM, PROTOCOL);
	not_udp = jump_if(w, BPF_JEQ, NPF_PRESENT(2) | IPPROTO_UDP, false);
	for (u32 word = flows ? SRC_PORT : DST_PORT; word <= DST_PORT; word++) {
		put_plain(w, BPF_LD | BPF_MEM, word);
		pass_if(w, BPF_JEQ, NPF_PORT_VXLAN, true);
		pass_if(w, BPF_JEQ, NPF_PORT_GENEVE, true);
	}
	land(w, portless);
	land(w, not_udp);
}

static void walk(struct npf_classic_writer *w, bool flows)
{
	u32 ip6, transport;

	put_plain(w, BPF_LD | BPF_IMM, 0);
	for (u32 word = 0; word < WORDS; word++)
		put_plain(w, BPF_ST, word);
	walk_link(w);
	put_plain(w, BPF_ST, TYPE);
	ip6 = jump_if(w, BPF_JEQ, ETH_P_IPV6, true);
	pass_if(w, BPF_JEQ, ETH_P_IP, false);
	walk_ip(w, false);
	transport = w->count++;
	land(w, ip6);
	walk_ip(w, true);
	land(w, transport);
	walk_transport(w, flows);
}

static void exchange(struct npf_classic_writer *w, u32 first, u32 count)
{
	for (u32 word = first; word < first + count; word++) {
		put_plain(w, BPF_LD | BPF_MEM, word);
		put_plain(w, BPF_LDX | BPF_MEM, word + count);
		put_plain(w, BPF_STX, word);
		put_plain(w, BPF_ST, word + count);
	}
}

static void turn(struct npf_classic_writer *w)
{
	u32 ip6, done;

	exchange(w, SRC_PORT, 1);
	put_plain(w, BPF_LD | BPF_MEM, TYPE);
	ip6 = jump_if(w, BPF_JEQ, ETH_P_IPV6, true);
	exchange(w, ADDRESSES, 1);
	done = w->count++;
	land(w, ip6);
	exchange(w, ADDRESSES, 4);
	land(w, done);
}

static void join_halves(struct npf_classic_writer *w, u32 high, u32 word)
{
	put_plain(w, BPF_LD | BPF_MEM, high);
	put_plain(w, BPF_ALU | BPF_LSH, 16);
	put_plain(w, BPF_LDX | BPF_MEM, high + 1);
	put_plain(w, BPF_ALU | BPF_OR | BPF_X, 0);
	put_plain(w, BPF_ST, word);
}

static struct sock_filter translate(struct sock_filter insn)
{
	u32 class = BPF_CLASS(insn.code), half = insn.k / 2 - 2 * TYPES;

	if (class > BPF_STX || (class <= BPF_LDX && BPF_MODE(insn.code) == BPF_IMM))
		return insn;
	if (class <= BPF_LDX && BPF_MODE(insn.code) == BPF_LEN)
		return statement(class | BPF_IMM, sizeof(struct npf_headers));
	if (insn.code == (BPF_LD | BPF_ABS) && insn.k % 4 == 0 && insn.k / 4 < TYPE)
		return statement(BPF_LD | BPF_MEM, insn.k / 4);
	if (insn.code == (BPF_LD | BPF_ABS | BPF_H) && insn.k % 2 == 0 && half < WORDS - TYPE)
		return statement(BPF_LD | BPF_MEM, TYPE + half);
	return passing();
}

/* Goes on if the packet is rejected. */
static void judge(struct npf_classic_writer *w, const struct npf_cbpf *program)
{
	join_halves(w, TYPE, TYPES);
	join_halves(w, SRC_PORT, PORTS);
	for (u32 i = 0; i < program->count; i++) {
		struct sock_filter insn = insn_of(program, i);

		if (insn.code == BPF_RET && !insn.k)
			insn = statement(BPF_JMP | BPF_JA, program->count - i - 1);
		put(w, translate(insn));
	}
}

void npf_classic_put_deep(struct npf_classic_writer *w, const struct npf_cbpf *program, bool flows)
{
	if ((!w->link && w->opts->linktype != NPF_LINK_RAW) ||
	    (w->opts->snaplen && w->opts->snaplen < SNAPLEN_MIN)) {
		put(w, passing());
		return;
	}
	walk(w, flows);
	judge(w, program);
	if (flows) {
		turn(w);
		judge(w, program);
	}
	put_plain(w, BPF_RET, 0);
}
