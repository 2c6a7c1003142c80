/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * What npf.ko and userspace agree on. docs/kmod.md gives the reasons for the limits.
 *
 * Each open of /dev/npf is a session: SETUP once, ATTACH each interface, EDIT the filter at any
 * time, ALLOCATE and mmap() the chunks, and START. Then poll a queue's descriptor, CAPTURE its
 * chunks, and RECYCLE them when they have been read. Reserved fields and unknown flags must be
 * zero.
 *
 * Each structure has one layout for 32 and 64 bits, and no padding. Within a version, only
 * reserves, flags and numbers that are refused today can be given a meaning.
 */
#ifndef NPF_KMOD_UAPI_H
#define NPF_KMOD_UAPI_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define NPF_KMOD_DEVICE "/dev/npf"
#define NPF_KMOD_VERSION 1

enum {
	NPF_KMOD_INTERFACES_MAX = 64,
	NPF_KMOD_QUEUES_MAX = 256,
	NPF_KMOD_SNAPLEN_MAX = 262144,
	NPF_KMOD_CHUNK_SIZE_MAX = 1 << 24,
	NPF_KMOD_CHUNKS_MAX = 1 << 16, /* in a pool */
	NPF_KMOD_FLUSH_MS_MAX = 3600 * 1000,
	NPF_KMOD_BATCH = 16,   /* chunks in one CAPTURE or RECYCLE */
	NPF_KMOD_FILTERS = 16, /* packets meet the first; reassembly uses them all */
	NPF_KMOD_EDIT_SIZE_MAX = 1 << 24,
	NPF_KMOD_WORK_MAX = 16384, /* of one filter on one packet, in instructions */
	/* Link types for which the module makes up a header. Any other is the device's own. */
	NPF_KMOD_LINK_SLL = 113,
	NPF_KMOD_LINK_SLL2 = 276,
};

enum {
	NPF_KMOD_PROMISCUOUS = 1 << 0,
	NPF_KMOD_NO_INCOMING = 1 << 1,
	NPF_KMOD_NO_OUTGOING = 1 << 2,
	/* The pool is that of the CPU, modulo `queues`, and not that of the packet's addresses. */
	NPF_KMOD_BY_CPU = 1 << 3,
};

struct npf_kmod_setup {
	__u32 version; /* another than the module's gives EPROTO */
	__u32 flags;
	__u32 linktype;
	__u32 snaplen;	  /* neither the filter nor a record has more of a packet */
	__u32 queues;	  /* 0 for a session that takes no packets itself */
	__u32 chunks;	  /* in the pool of each queue */
	__u32 chunk_size; /* whole pages, with room for a record of `snaplen` bytes */
	__u32 flush_ms;	  /* a chunk can be captured this long after its first packet */
	__u32 buddies;	  /* queues in a group; 0 or 1 for none */
	__u32 threshold;  /* the percentage of a pool's size past which a queue offloads */
	/* Unless 0, a record has only this many bytes, or as many as a filter may look at. */
	__u32 cut;
	__u32 reserved[5];
};

struct npf_kmod_attach {
	__u32 ifindex; /* in the namespace of the open; 0 for all, and then alone */
	__u32 reserved;
};

/* A chunk is a run of these. Each is followed by its bytes, and zeros up to a multiple of 8. */
struct npf_kmod_record {
	__u64 time_ns;
	__u32 caplen, len;
	__u32 ifindex;
	__u32 type; /* PACKET_HOST and so on */
};

#define NPF_KMOD_RECORD_SIZE(caplen) (sizeof(struct npf_kmod_record) + (((caplen) + 7ul) & ~7ul))

struct npf_kmod_chunk {
	__u32 id; /* it lies at id * chunk_size in the mapping, and is of pool id / chunks */
	__u32 size;
	__u32 records;
	__u32 reserved;
};

enum {
	/* If no chunk is ready, take the one that is being filled, however young. */
	NPF_KMOD_FLUSH = 1 << 0,
};

/*
 * It never waits. With nothing to give it fails: EAGAIN while more may come, and then ESHUTDOWN
 * after STOP, ENETDOWN or ENODEV.
 */
struct npf_kmod_capture {
	__u32 queue;
	__u32 flags;
	__u32 count; /* in: the most to take, from 1; out: how many were */
	__u32 reserved;
	struct npf_kmod_chunk chunks[NPF_KMOD_BATCH];
};

/* Fails with EINVAL if any of them is not a captured chunk, and still recycles the others. */
struct npf_kmod_recycle {
	__u32 count;
	__u32 reserved;
	__u32 ids[NPF_KMOD_BATCH];
};

/* Each packet is in one of the first three counts. Those filtered are all the first queue's. */
struct npf_kmod_stats {
	__u32 queue; /* in */
	__u32 reserved;
	__u64 filtered, stored, dropped;
	__u64 chunks, offloaded; /* filled from this pool, and given to a buddy */
	__u32 used, peak;	 /* chunks of this pool that are not free */
};

/* Gives a descriptor that polls readable when CAPTURE on the queue would not give EAGAIN. */
struct npf_kmod_watch {
	__u32 queue;
	__u32 reserved;
};

enum {
	/* Start from no rules and no sets. The old filter runs until the commit. */
	NPF_KMOD_EDIT_FRESH = 1 << 0,
	/* Do not commit yet: the next EDIT of this filter goes on with the same batch. */
	NPF_KMOD_EDIT_MORE = 1 << 1,
	/* Alone: undo the open batch. */
	NPF_KMOD_EDIT_ABORT = 1 << 2,
	/* Alone: have no filter, and so keep every packet, as a new session does. */
	NPF_KMOD_EDIT_NONE = 1 << 3,
	/* With FRESH, for deep mode. */
	NPF_KMOD_EDIT_DEEP = 1 << 4,
	NPF_KMOD_EDIT_NO_TUNNELS = 1 << 5,
};

/*
 * Packets meet all of a batch or none of it. A step that fails undoes the batch: with E2BIG for a
 * limit, ENOMEM, ENOENT or EEXIST for a name, and else EINVAL.
 */
struct npf_kmod_edit {
	__u32 filter;
	__u32 flags;
	__u64 steps; /* the address of a run of steps */
	__u32 size;  /* of that run, in bytes */
	/* With FRESH: the field that names the network protocol, if its width is not 0. */
	__u16 selector_offset, selector_width;
	__u64 reserved;
};

enum npf_kmod_op {
	/* A struct npf_kmod_rule. It takes the place of any rule of the same name. */
	NPF_KMOD_RULE_PUT,
	NPF_KMOD_RULE_DELETE,
	/* A struct npf_kmod_set. */
	NPF_KMOD_SET_NEW,
	/* The name goes. Rules that test the set go on doing so. */
	NPF_KMOD_SET_FORGET,
	NPF_KMOD_SET_CLEAR,
	/* Any number of struct npf_kmod_range. */
	NPF_KMOD_SET_ADD,
	NPF_KMOD_SET_REMOVE,
	NPF_KMOD_OP_END,
};

struct npf_kmod_step {
	__u32 op;
	__u32 size; /* of what follows: a multiple of 8 */
	/* A rule's name is its rank, and the lowest match decides. A set's second word is 0. */
	__u64 name[2];
};

enum {
	NPF_KMOD_RULE_DROP = 1 << 0,
	NPF_KMOD_RULE_CUTOFF = 1 << 1,
	NPF_KMOD_RULE_QUEUE = 1 << 2,
};

/* As in vm/insn.h and docs/instructions.md. */
struct npf_kmod_insn {
	__u32 command;
	__u32 param[7];
};

/* Followed by the names of its sets, a __u64 each, and then by its instructions. */
struct npf_kmod_rule {
	__u32 sets, insns;
	__u32 flags;
	__u32 priority, queue;
	__u32 reserved;
	__u64 cutoff;
};

/* A key is a number of up to four words, the highest first, aligned left and padded with 0. */
struct npf_kmod_prefix {
	__u32 bits;
	__u32 word[4];
};

struct npf_kmod_range {
	__u32 low[4], high[4];
};

/* With prefixes, which follow, it is an expression's list: it has an order and never changes. */
struct npf_kmod_set {
	__u32 width; /* of a key: 2, 4, 6 or 16 bytes */
	__u32 prefixes;
};

#define NPF_KMOD_MAGIC 0xb9

#define NPF_KMOD_SETUP _IOW(NPF_KMOD_MAGIC, 0, struct npf_kmod_setup)
#define NPF_KMOD_ATTACH _IOW(NPF_KMOD_MAGIC, 1, struct npf_kmod_attach)
#define NPF_KMOD_START _IO(NPF_KMOD_MAGIC, 2)
#define NPF_KMOD_STOP _IO(NPF_KMOD_MAGIC, 3)
#define NPF_KMOD_EDIT _IOW(NPF_KMOD_MAGIC, 4, struct npf_kmod_edit)
#define NPF_KMOD_CAPTURE _IOWR(NPF_KMOD_MAGIC, 5, struct npf_kmod_capture)
#define NPF_KMOD_RECYCLE _IOW(NPF_KMOD_MAGIC, 6, struct npf_kmod_recycle)
#define NPF_KMOD_STATS _IOWR(NPF_KMOD_MAGIC, 7, struct npf_kmod_stats)
#define NPF_KMOD_WATCH _IOW(NPF_KMOD_MAGIC, 8, struct npf_kmod_watch)
/* Give the chunks their memory, once. A session that only reassembles needs none. */
#define NPF_KMOD_ALLOCATE _IO(NPF_KMOD_MAGIC, 9)
/* Numbers from 0x40 on are for reassembly. */

#endif
