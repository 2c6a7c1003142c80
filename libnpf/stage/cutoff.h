/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Drops TCP past its cutoff in the kernel, and counts it there. The kernel keeps a slot for each
 * connection that finds its own free, in a table that the tracker's workers map.
 *
 * Only the kernel starts a slot, so it knows of a new connection on the same ports however far the
 * workers lag. A worker claims the slot of its flow, lowers its limits, takes its counts, and frees
 * it. Both hold the slot's lock. The kernel never waits for that: to pass a packet is always right.
 */
#ifndef NPF_LIBNPF_STAGE_CUTOFF_H
#define NPF_LIBNPF_STAGE_CUTOFF_H

#include "libnpf/gate/stage.h"
#include "stream/flow/offload.h"

#define NPF_SLOT_BITS 15
/* A slot past those of the hashes, which is retired when the capture stops. */
#define NPF_SLOT_HALT (1 << NPF_SLOT_BITS)
#define NPF_NO_LIMIT INT64_MAX

/* The end with the lower port is first. A connection with equal ports gets no slot. */
union npf_slot_key {
	struct {
		u64 addresses[2][2];
		u16 ports[2];
		u32 realm; /* TAGS, and above them the version of IP; 0 in a free slot */
	};
	u64 words[5];
};

#define NPF_SLOT_VERSION_AT 24

/* What one end sends. Places count bytes from `origin`, and times are CLOCK_MONOTONIC's. */
struct npf_slot_side {
	s64 reach; /* the end of its furthest data */
	s64 limit; /* nobody wants data from here on */
	u32 origin, ack;
	u8 seen, syn; /* the latter if `origin` is the start of the stream */
	u8 acks;      /* `ack` is set, and has been passed on if it is needed */
	u8 spent;     /* it has acknowledged all that is wanted of the other side */
	u8 done;      /* after a FIN or RST everything passes */
	u8 cut;	      /* data has been dropped */
	u8 armed;     /* by a worker, which has set `base` */
	u8 tcp_flags; /* of the dropped packets, as the counts are */
	u64 packets, bytes, data_packets;
	u64 last_ns;
	s64 base; /* the stream's offset of `origin` */
};

struct npf_slot {
	_Alignas(64) union npf_slot_key key;
	u32 lock;
	u8 retired;  /* the kernel has lost track, and passes everything */
	u8 dropping; /* it has dropped packets, so its worker must find it again */
	u64 owner;   /* the number of the flow that has claimed it, or 0 */
	u64 born_ns, passed_ns;
	u64 until_ns; /* after this, another connection may have it, unless it is dropping and owned
		       */
	struct npf_slot_side sides[2];
};

struct npf_cutoff_opts {
	s64 ceiling;   /* no stream is wanted past this, or NPF_NO_LIMIT */
	bool empties;  /* packets without data are of use for as long as their stream's data is */
	bool no_vlans; /* as in struct npf_dissector */
};

struct npf_cutoff {
	struct npf_stage stage;
	struct npf_offload offload; /* releasing this frees all */
	struct npf_cutoff_opts opts;
	int map;
	u64 secret;
	struct npf_slot *slots;
};

int npf_cutoff_new(const struct npf_cutoff_opts *opts, struct npf_cutoff **cutoff);

/* XDP runs on after a stop, when its packets are the host's again. Async-signal-safe. */
static inline void npf_cutoff_halt(struct npf_cutoff *cutoff)
{
	__atomic_store_n(&cutoff->slots[NPF_SLOT_HALT].retired, 1, __ATOMIC_SEQ_CST);
}

/* The stage's emit(). */
int npf_cutoff_emit(struct npf_stage *stage, const struct npf_gate_opts *opts,
		    struct npf_ebpf_function *f);

#endif
