/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Reassembly in npf.ko. NPF_KMOD_STREAMS makes a session that has interfaces the client of a
 * reassembly, and returns a descriptor for the calls below. The client has a queue for each worker:
 * a ring of records, which it maps read-only at the offset queue * ring_size. The kernel never
 * reads a ring.
 *
 * Arrays of two go by direction, 0 from the initiator. Reserved fields must be 0.
 */
#ifndef NPF_KMOD_STREAM_UAPI_H
#define NPF_KMOD_STREAM_UAPI_H

#include "kmod/uapi.h"

#define NPF_KS_VERSION 1

#define NPF_KS_CLIENTS_MAX 8 /* of one reassembly; the next one founds another */
#define NPF_KS_MODULES_MAX 16
#define NPF_KS_QUEUES_MAX 64
#define NPF_KS_RING_MIN (1u << 20)
#define NPF_KS_RING_MAX (1u << 30)
#define NPF_KS_MEMORY_MIN 65536
#define NPF_KS_ORDERS_MAX 64 /* in one call */
#define NPF_KS_WAIT_MAX_MS 60000

enum {
	NPF_KS_IGNORE_VLAN = 1 << 0,
	NPF_KS_IGNORE_TUNNEL_ID = 1 << 1,
	NPF_KS_NO_TUNNELS = 1 << 2,
	NPF_KS_FAST = 1 << 3,
};

/* Clients share a reassembly if they agree in these, and in their sessions' interfaces, directions
 * and link type. */
struct npf_ks_settings {
	__u32 flags;
	__u32 policy;  /* enum npf_policy */
	__u32 snaplen; /* in place of the session's */
	__u32 reserved;
	__u64 memory; /* the kernel may grant less */
	__u64 timeout_ns, established_timeout_ns;
};

enum {
	NPF_KS_MODULE_FILTER = 1 << 0, /* the session's filter of the same index decides */
	NPF_KS_MODULE_DATA = 1 << 1,
	NPF_KS_MODULE_FIRM = 1 << 2,  /* a rule cannot raise its cutoff */
	NPF_KS_MODULE_PICKS = 1 << 3, /* a cutoff of 0 waits for an order */
};

struct npf_ks_module {
	__u32 flags;
	__u16 protocols; /* NPF_PROTOCOL_; 0 for all */
	__u16 parent;	 /* an earlier module, from 1; or 0 */
	__u64 cutoff;
};

struct npf_ks_open {
	__u32 version;
	__u32 queues;
	__u32 ring_size; /* whole pages */
	__u32 flush_ms;	 /* the longest that a record waits for its reader to be woken */
	struct npf_ks_settings settings;
	__u32 priority; /* unless a rule gives one */
	__u32 base_threshold, priorities;
	__u32 module_count;
	__u64 overload_cutoff;
	struct npf_ks_module modules[NPF_KS_MODULES_MAX]; /* zeros past `module_count` */
	__u64 reserved[4];
};

/* What a client has asked of a flow. */
struct npf_ks_terms {
	__u64 cutoffs[2];
	__u8 priorities[2];
	/* The rest are 0 for the default, and apply only while no other client has the flow. */
	__u8 modes[2], policies[2]; /* plus 1 */
	__u16 reserved;
	__u64 timeout_ns, established_timeout_ns;
};

enum npf_ks_kind {
	NPF_KS_SKIP, /* to the ring's end; it has only the first two fields */
	NPF_KS_OPEN, /* a struct npf_ks_opening follows, and then `length` bytes of a frame */
	NPF_KS_DATA, /* `length` bytes follow */
	NPF_KS_GAP,
	NPF_KS_END,
	NPF_KS_CLOSE,
};

struct npf_ks_half {
	__u64 offset, packets, bytes, dropped;
	__u32 discarded;
	__u8 tcp_flags;
	__u8 faults; /* NPF_STREAM_CONFLICT, _BAD_SEQUENCE and _OVERLOADED */
	__u8 syn;    /* the stream starts at its SYN */
	__u8 reserved;
};

/*
 * An event, with the flow's state at that moment. A full ring loses DATA, GAP and END, which the
 * offsets of later records show, and puts off OPEN and CLOSE.
 */
struct npf_ks_record {
	__u32 size; /* with what follows, and zeros up to a multiple of 8 */
	__u8 kind;
	__u8 direction; /* for OPEN, its frame's */
	__u8 established;
	__u8 closed;  /* enum npf_close_reason */
	__u64 flow;   /* the number of the first packet that the client had of it */
	__u64 number; /* of the packet that is the cause, or 0 */
	__s64 time_ns;
	__u64 clock; /* in nanoseconds, from any start */
	__s64 first_ns, last_ns;
	__u64 offset, length;
	struct npf_ks_half halves[2];
};

struct npf_ks_opening {
	struct npf_ks_terms terms;
	__u32 linktype, wire_length;
};

/* The end with the lower address, as 64-bit words in the host's order, comes first. */
struct npf_ks_tuple {
	__u8 addresses[2][16];
	__u16 ports[2];
	__u8 version, protocol;
	__u16 reserved;
	__u16 vlans[2];
	__u32 tunnel;
};

enum npf_ks_verb {
	NPF_KS_REVISE, /* to the new terms */
	NPF_KS_REFUSE, /* tell no more of the flow */
	NPF_KS_FORGET, /* the same, but its next packet may open it again */
};

/* One for a flow that has closed does nothing. */
struct npf_ks_order {
	__u32 verb;
	__u32 reserved;
	__u64 flow;
	struct npf_ks_tuple tuple;
	struct npf_ks_terms terms;
};

struct npf_ks_counts {
	__u64 bytes;
	__u64 delivered, skipped[15]; /* by enum npf_skip */
	__u64 offered[16], overloaded[16];
	__u64 conflicts;
	__u64 memory; /* the queue's share of what the reassembly has at present */
	__u64 hosted; /* packets that their shard took on the CPU of its host */
	__u64 reserved[3];
};

enum {
	/* Close some of the queue's flows. It stays set until their last record is in the ring. */
	NPF_KS_SYNC_FINISH = 1 << 0,
	/*
	 * Run the shard of this number on the caller's present CPU. It is ignored unless the client
	 * has a queue for each shard, or while another client hosts that one.
	 */
	NPF_KS_SYNC_HOST = 1 << 1,
};

/* Give back what has been read, give orders, perhaps wait, and learn what there is to read. */
struct npf_ks_sync {
	__u32 queue;
	__u32 flags;
	__u32 wait_ms;
	__u32 order_count;
	__u64 orders; /* an address */
	__u64 tail;   /* it and `head` count bytes from the start, and never wrap */
	__u64 reserved;
	/* The kernel fills in the rest. */
	__u64 head;
	__u64 clock;
	struct npf_ks_counts counts;
};

#define NPF_KMOD_STREAMS _IOW(NPF_KMOD_MAGIC, 0x40, struct npf_ks_open)

/* The descriptor polls readable when queue 0 should be read, and every 100 ms. */
#define NPF_KS_START _IO(NPF_KMOD_MAGIC, 0x41)
/* For good. A flow that gets a further packet closes as it stood. */
#define NPF_KS_STOP _IO(NPF_KMOD_MAGIC, 0x42)
#define NPF_KS_SYNC _IOWR(NPF_KMOD_MAGIC, 0x43, struct npf_ks_sync)
/* End the present or next wait on each queue. */
#define NPF_KS_WAKE _IO(NPF_KMOD_MAGIC, 0x44)

#endif
