/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Filters, and matching packets against them. Include <npf/npf.h>. */
#ifndef NPF_FILTER_H
#define NPF_FILTER_H

#include <npf/base.h>

#include <stdio.h>

/* The longest expression, in bytes. */
#define NPF_EXPRESSION_MAX (8u << 20)

/*
 * Rules in order, and named sets. The first rule that a packet matches decides, and a packet that
 * matches none is dropped. Any number of threads may match and edit at once. Matching takes no
 * lock, except on the first packet of a further link type, and sees each edit whole or not at all.
 */
struct npf_filter;

/* Names a rule of one filter. Never 0, and never reused: after the rule's removal it is -ESTALE. */
typedef uint64_t npf_rule_t;

enum {
	/* Count packets and bytes per rule. */
	NPF_FILTER_COUNTERS = 1 << 0,
	/* Expressions test the innermost headers, behind tags, tunnels and IPv6 extensions. */
	NPF_FILTER_DEEP = 1 << 1,
	/* With that: stop at the outer IP header. */
	NPF_FILTER_NO_TUNNELS = 1 << 2,
	/* `linktype` applies, even if it is 0. Set this with one that comes from a capture. */
	NPF_FILTER_LINKTYPE = 1 << 3,
};

struct npf_compile_opts {
	size_t size;
	uint32_t linktype; /* expressions must be valid for it; 0 for Ethernet */
	uint32_t flags;	   /* NPF_FILTER_ */
	/*
	 * "scalar"; "vector", or that engine on one instruction set, "avx512", "avx2" or
	 * "portable"; "jit", native code from LLVM, for which the first packet of each link type
	 * waits; or "auto" (or NULL), which is "vector" until there has been enough work to repay
	 * "jit".
	 */
	const char *engine;
	/*
	 * Told of what is no error but likely a mistake: a trap of the language, or a rule that can
	 * match nothing on a further link type. It runs under the filter's lock, so it must not
	 * call the filter.
	 */
	void (*warn)(void *context, const char *message);
	void *warn_context;
};

/*
 * A filter with no rules. Fails with -EINVAL for a wrong option, and -ENOTSUP for an engine that
 * this processor cannot run, or for "jit" without its plug-in or LLVM.
 */
NPF_API int npf_filter_new(const struct npf_compile_opts *opts, struct npf_filter **filter,
			   struct npf_diag *diag);

/* A filter with one rule: npf_filter_new(), then npf_rule_add(). */
NPF_API int npf_compile(const char *text, const struct npf_compile_opts *opts,
			struct npf_filter **filter, struct npf_diag *diag);

/* No other thread may be using the filter. */
NPF_API void npf_filter_free(struct npf_filter *filter);

/*
 * Publish several edits of rules and sets as one. Until the commit, matching sees none of them,
 * and edits by other threads wait. The thread that begins must also end. Pairs nest, and only the
 * outermost commit publishes. An edit that is refused changes nothing, and the others stand.
 *
 * A commit that fails has undone all the edits: -ENOMEM, or -ECANCELED if an inner pair was
 * aborted. Ending what was not begun is -EINVAL.
 */
NPF_API void npf_filter_begin(struct npf_filter *filter);
NPF_API int npf_filter_commit(struct npf_filter *filter);
NPF_API int npf_filter_abort(struct npf_filter *filter);

/* "jit" while a link type has native code, or else "scalar", "avx512", "avx2" or "portable". */
NPF_API const char *npf_filter_engine(const struct npf_filter *filter);

/*
 * Write the program for a link type in a form that npfc's --emit takes: "npf" lists its Passes,
 * "dot" draws them for Graphviz, "llvm" is IR, "ebpf" and "xdp" are ELF objects of eBPF, and
 * "cbpf", "cbpf-c", "cbpf-decimal", "iptables" and "tc" are classic BPF.
 */
NPF_API int npf_filter_emit(struct npf_filter *filter, uint32_t linktype, const char *form,
			    FILE *out, struct npf_diag *diag);

/* 1 if the packet is kept, 0 if not. The first packet of a new link type may give -ENOMEM. */
NPF_API int npf_match(struct npf_filter *filter, uint32_t linktype, const void *data,
		      uint32_t caplen, uint32_t len);

/* Store the mask of the packets that are kept. */
NPF_API int npf_match_batch(struct npf_filter *filter, const struct npf_batch *batch,
			    uint64_t *matches);

enum {
	NPF_ACTION_DROP = 1 << 0,
	NPF_ACTION_CUTOFF = 1 << 1, /* `cutoff` applies, even if it is 0 */
	NPF_ACTION_QUEUE = 1 << 2,  /* likewise `queue` */
};

/* A filter acts on NPF_ACTION_DROP alone. It hands the others to whoever takes the packet. */
struct npf_actions {
	size_t size;
	uint32_t flags;	   /* NPF_ACTION_ */
	uint32_t snaplen;  /* keep at most this many bytes of a packet; 0 keeps all */
	uint64_t cutoff;   /* keep at most this many bytes of a stream */
	uint32_t priority; /* under overload, lower ones are dropped first */
	uint32_t queue;
	uint64_t tag; /* the caller's own */
};

/* Packets of a batch, and a rule that they match. */
struct npf_hit {
	npf_rule_t rule;
	uint64_t packets; /* a mask */
	const struct npf_actions *actions;
};

/* It may edit the filter. A result other than 0 ends the call that it serves, which returns it. */
typedef int npf_hit_fn(void *context, const struct npf_hit *hit);

enum {
	/* Report and count every rule that a packet matches, not only the first. */
	NPF_MATCH_ALL = 1 << 0,
};

/* Match a whole batch, then call `fn` once for each rule that was hit, in order, drop rules too. */
NPF_API int npf_match_rules(struct npf_filter *filter, const struct npf_batch *batch,
			    uint32_t flags, npf_hit_fn *fn, void *context);

/*
 * Call `fn` for each packet that is kept, in order. An edit meanwhile applies from the next packet
 * on, and no packet is counted twice.
 */
NPF_API int npf_dispatch(struct npf_filter *filter, const struct npf_batch *batch, npf_hit_fn *fn,
			 void *context);

/* npf_dispatch() for a loop. A cursor belongs to one thread at a time. */
struct npf_cursor;

NPF_API int npf_cursor_new(struct npf_filter *filter, struct npf_cursor **cursor);
NPF_API void npf_cursor_free(struct npf_cursor *cursor);

/* The batch must stay as it is for as long as npf_cursor_next() is called on it. */
NPF_API int npf_cursor_start(struct npf_cursor *cursor, const struct npf_batch *batch);

/* Point `hit`, until the next call, at the next packet that is kept. Returns 1, or 0 at the end. */
NPF_API int npf_cursor_next(struct npf_cursor *cursor, const struct npf_hit **hit);

#endif
