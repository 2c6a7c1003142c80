/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Rules: compiled from expressions, or built by hand as Passes. Include <npf/npf.h>. */
#ifndef NPF_RULE_H
#define NPF_RULE_H

#include <npf/filter.h>

/* The longest name of a rule or set, in bytes. */
#define NPF_NAME_MAX 200

enum {
	/* Put a new rule before all others, not after them. */
	NPF_RULE_FIRST = 1 << 0,
};

struct npf_rule_opts {
	size_t size;
	uint64_t flags;			   /* NPF_RULE_ */
	const char *name;		   /* or NULL; it need not be unique */
	const struct npf_actions *actions; /* or NULL */
};

/*
 * Add an expression of pcap-filter(7). `rule` may be NULL. Fails with -EINVAL for a wrong
 * expression, -EPROTONOSUPPORT for one that does not fit the link type, and -E2BIG past a limit.
 */
NPF_API int npf_rule_add(struct npf_filter *filter, const char *text,
			 const struct npf_rule_opts *opts, npf_rule_t *rule, struct npf_diag *diag);

/* Change the expression, the actions or both; NULL keeps one. Place, name and counters stay. */
NPF_API int npf_rule_replace(struct npf_filter *filter, npf_rule_t rule, const char *text,
			     const struct npf_actions *actions, struct npf_diag *diag);

/* Remove a rule of any kind. Its duplicates stay. */
NPF_API int npf_rule_remove(struct npf_filter *filter, npf_rule_t rule);

/*
 * Add the rules of a rule file, all or none, from a descriptor that stays the caller's. Returns
 * their number.
 */
NPF_API int npf_rule_load(struct npf_filter *filter, int fd, struct npf_diag *diag);

struct npf_rule_info {
	size_t size;
	uint64_t packets, bytes; /* with NPF_FILTER_COUNTERS; bytes on the wire */
	int32_t tests;		 /* in a Pass; -1 for any other rule */
	char name[NPF_NAME_MAX + 4];
};

/* Either of `info` and `actions` may be NULL. */
NPF_API int npf_rule_get(struct npf_filter *filter, npf_rule_t rule, struct npf_rule_info *info,
			 struct npf_actions *actions);

/* Store up to `room` rules, from the first on. Returns how many the filter has. */
NPF_API int npf_rule_list(struct npf_filter *filter, npf_rule_t *rules, size_t room);

/*
 * The field that a test of a Pass reads. A test is one instruction and checks nothing else, so a
 * port test needs tests of the EtherType, the protocol and the fragment offset before it.
 */
enum npf_op {
	NPF_OP_ETHER_TYPE,
	NPF_OP_IP_PROTO,
	NPF_OP_IP_FRAGMENT, /* the fragment offset */
	NPF_OP_IP_HOST,
	NPF_OP_IP_PORT,
	NPF_OP_IP6_NEXT,
	NPF_OP_IP6_HOST, /* takes four parameters, and perhaps a fifth: the prefix length */
	NPF_OP_IP6_PORT,
	NPF_OP_LENGTH, /* on the wire */
	/* These read `width` bytes at `offset` from the start of: */
	NPF_OP_LINK,	  /* the packet */
	NPF_OP_NETWORK,	  /* the network header */
	NPF_OP_TRANSPORT, /* what follows the IPv4 header */
	NPF_OP_PAYLOAD,	  /* what follows the TCP header after that */
};

/* With none of these a test holds if its field equals any parameter. */
enum {
	NPF_TEST_NOT = 1 << 0,
	/*
	 * At most one of these four. A host or port is EITHER unless told otherwise. Any other
	 * field is SRC, and its DST is the field of the same size that follows it. With BOTH, the
	 * two must match the same parameter.
	 */
	NPF_TEST_SRC = 1 << 1,
	NPF_TEST_DST = 1 << 2,
	NPF_TEST_EITHER = 1 << 3,
	NPF_TEST_BOTH = 1 << 4,
	/* At most one of these three. */
	NPF_TEST_RANGE = 1 << 5,  /* the parameters are pairs, low and high, and any may fit */
	NPF_TEST_BYTES = 1 << 6,  /* they are successive 4-byte words, which must all be there */
	NPF_TEST_MASKED = 1 << 7, /* the same, as pairs of a word and its mask */
};

struct npf_test {
	size_t size;
	uint32_t op;	/* enum npf_op */
	uint32_t flags; /* NPF_TEST_ */
	uint32_t offset;
	uint32_t width; /* 1, 2 or 4; for a set 2, 4, 6 or 16; 0 for words and for named fields */
	uint32_t mask;	/* the bits of the field that count; 0 for all */
	uint32_t count; /* of parameters */
	const uint32_t *params; /* numbers, in the host's byte order */
	const char *set;	/* in place of parameters: holds for the members of this set */
};

/*
 * Add a rule that is a Pass: tests joined by `and`, for packets of one link type. With no tests it
 * matches them all, so build it between npf_filter_begin() and npf_filter_commit().
 */
NPF_API int npf_pass_new(struct npf_filter *filter, uint32_t linktype,
			 const struct npf_rule_opts *opts, npf_rule_t *pass, struct npf_diag *diag);

/*
 * Add a copy of a Pass, after it and its earlier duplicates, with its actions unless `opts` has
 * others. The two run the tests that they share once, but an edit of one leaves the other alone.
 */
NPF_API int npf_pass_duplicate(struct npf_filter *filter, npf_rule_t original,
			       const struct npf_rule_opts *opts, npf_rule_t *pass,
			       struct npf_diag *diag);

/* Replace test number `index`, from 0, or add one at the end. A NULL test removes it. */
NPF_API int npf_pass_select(struct npf_filter *filter, npf_rule_t pass, uint32_t index,
			    const struct npf_test *test, struct npf_diag *diag);

/*
 * Add or delete a value that a field may equal, or a range; `high` is `low` for one value. Fail
 * with -ENOSPC when the instruction is full, and -ENOENT when it has no such parameter.
 */
NPF_API int npf_pass_add_param(struct npf_filter *filter, npf_rule_t pass, uint32_t index,
			       uint32_t low, uint32_t high, struct npf_diag *diag);
NPF_API int npf_pass_delete_param(struct npf_filter *filter, npf_rule_t pass, uint32_t index,
				  uint32_t low, uint32_t high, struct npf_diag *diag);

enum {
	NPF_POKE_OFFSET = -1, /* of a field that is given by its offset */
	NPF_POKE_MASK = -2,
	NPF_POKE_FLAGS = -3,
};

/* Change one part of a test: the parameter of this number, from 0, or one of NPF_POKE_. */
NPF_API int npf_pass_poke(struct npf_filter *filter, npf_rule_t pass, uint32_t index, int part,
			  uint32_t value, struct npf_diag *diag);

#endif
