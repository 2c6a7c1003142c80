/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Flows and their reassembled streams. Include <npf/npf.h>. */
#ifndef NPF_STREAM_H
#define NPF_STREAM_H

#include <npf/capture.h>
#include <npf/filter.h>

/*
 * Sorts packets into flows, reassembles them once, and tells each of its modules what that module
 * has asked for. Time is the packets' time, in nanoseconds since 1970. One thread at a time
 * attaches and feeds; statistics may be read from any.
 */
struct npf_tracker;

/* One direction of a flow, as one module sees it. It is valid during a callback only. */
struct npf_stream;

/* For a limit or a timeout: none. */
#define NPF_UNLIMITED UINT64_MAX

/* Priorities run from 0 to this. A higher one counts as this. */
#define NPF_PRIORITY_MAX 15

#define NPF_WORKERS_MAX 256

/* The least budget for each worker, in bytes. */
#define NPF_MEMORY_MIN 65536

enum {
	/* Leave VLAN ids, or tunnel ids, out of what tells flows apart. */
	NPF_TRACKER_IGNORE_VLAN = 1 << 0,
	NPF_TRACKER_IGNORE_TUNNEL_ID = 1 << 1,
	/* Stop at the outer IP header. */
	NPF_TRACKER_NO_TUNNELS = 1 << 2,
	/* Never wait for a worker: under overload drop packets, by priority. For live traffic. */
	NPF_TRACKER_LOSSY = 1 << 3,
	/*
	 * Rules and callbacks can lower a module's cutoff, but not raise it. A live capture can
	 * then cut streams off in the kernel without waiting to hear from the tracker.
	 */
	NPF_TRACKER_FIRM_CUTOFF = 1 << 4,
};

struct npf_tracker_opts {
	size_t size;
	uint32_t flags;	  /* NPF_TRACKER_ */
	uint32_t workers; /* threads that run the modules; with 0 the thread that feeds does */
	uint64_t memory;  /* the budget in bytes, for all workers and modules; 0 for 1 GiB */
	/* With NPF_TRACKER_LOSSY. Nothing is dropped below this percentage of use; 0 for 50. */
	uint32_t base_threshold;
	uint32_t priorities; /* how many share the room above that; 0 for as many as are in use */
	uint64_t overload_cutoff; /* near its watermark a stream keeps this many bytes; 0 for all */
	/* Unless NULL, worker i runs on cpus[i % cpu_count]. */
	const uint32_t *cpus;
	uint32_t cpu_count;
	uint32_t reserved;
};

NPF_API int npf_tracker_new(const struct npf_tracker_opts *opts, struct npf_tracker **tracker,
			    struct npf_diag *diag);

/* Stops the modules, with no further events for flows that are open. */
NPF_API void npf_tracker_free(struct npf_tracker *tracker);

enum npf_event_kind {
	/* A frame as captured, in a flow or not, that the module's filter keeps. */
	NPF_EVENT_PACKET = 1 << 0,
	/* An IP datagram of a flow, from its innermost IP header on, with its fragments joined. */
	NPF_EVENT_IP = 1 << 1,
	/* Once for a flow, with the initiator's stream. */
	NPF_EVENT_OPEN = 1 << 2,
	/* The next bytes of a stream. With no chunk size, UDP and others come packet by packet. */
	NPF_EVENT_DATA = 1 << 3,
	/* `length` bytes at `offset` will never come. */
	NPF_EVENT_GAP = 1 << 4,
	/* A stream has no more data, though the opposite one may. Once for each, before CLOSE. */
	NPF_EVENT_END = 1 << 5,
	/* Once for each OPEN, with the initiator's stream. */
	NPF_EVENT_CLOSE = 1 << 6,
	/* The module's parent has called npf_stream_emit(). */
	NPF_EVENT_MODULE = 1 << 7,
};

/* All that it points to is valid during the callback only. */
struct npf_event {
	uint32_t kind;		   /* enum npf_event_kind */
	uint32_t direction;	   /* 0 from the initiator, 1 towards it */
	struct npf_stream *stream; /* NULL for a packet that is in no flow */
	void **state;		   /* the module's own, for this flow; it starts NULL */
	const uint8_t *data;
	uint64_t length;
	uint64_t offset;   /* of `data` or of the gap, in its stream, with gaps counted */
	uint64_t repeated; /* this many bytes at the start of `data` were in the last chunk too */
	int64_t time_ns;   /* of the packet that caused the event, or else the present */
	uint64_t number;   /* of that packet among all that were fed, from 1 */
	uint32_t linktype; /* with `wire_length`, for NPF_EVENT_PACKET */
	uint32_t wire_length;
	const void *detail; /* for NPF_EVENT_MODULE, of a type that the parent documents */
};

enum {
	NPF_PROTOCOL_TCP = 1 << 0,
	NPF_PROTOCOL_UDP = 1 << 1,
	NPF_PROTOCOL_OTHER = 1 << 2,
};

enum {
	/* Keep the packets behind each chunk, for npf_stream_next_packet(). */
	NPF_MODULE_PACKETS = 1 << 0,
	/* Measure the time spent in the callback, per stream. */
	NPF_MODULE_TIMED = 1 << 1,
};

/* A subscriber. It is copied. */
struct npf_module {
	size_t size;
	uint32_t events;    /* enum npf_event_kind, or-ed */
	uint32_t protocols; /* NPF_PROTOCOL_; 0 for all */
	uint32_t flags;	    /* NPF_MODULE_ */
	/* An earlier module's number, or 0. A child sees only its parent's flows. */
	uint32_t parent;
	/*
	 * NULL for all flows. The rules run once per flow, on its first packet as it is and with
	 * its ends swapped, which gives each direction its verdict, cutoff, priority and queue. A
	 * flow is kept if either direction is. Edits apply to new flows. Make it with
	 * NPF_FILTER_DEEP, and free it after the tracker.
	 */
	struct npf_filter *filter;
	/* A result other than 0 stops the tracker, whose calls then return it. */
	int (*event)(void *instance, const struct npf_event *event);
	/* Make and free the instance for one worker, from 0. If NULL, each gets `context`. */
	int (*start)(void *context, uint32_t worker, void **instance);
	void (*stop)(void *context, void *instance);
	/* Called last, once, also if attaching fails. May be NULL. */
	void (*release)(void *context);
	void *context;
};

/* The most modules of one tracker. */
#define NPF_MODULES_MAX 16

/* Returns the module's number, from 1. After the first packet it is -EBUSY. */
NPF_API int npf_tracker_attach(struct npf_tracker *tracker, const struct npf_module *module,
			       struct npf_diag *diag);

enum npf_setting {
	/* Each module has its own of these. */
	NPF_SETTING_CUTOFF,	/* bytes to deliver, unless a rule says; NPF_UNLIMITED at first */
	NPF_SETTING_CHUNK_SIZE, /* 0, at first, delivers data as it comes, with no copy */
	NPF_SETTING_OVERLAP,	/* bytes of a chunk that start the next one too */
	NPF_SETTING_FLUSH_TIMEOUT, /* nanoseconds that data waits for its chunk; 0 for no limit */
	/* Modules share these. */
	NPF_SETTING_PRIORITY,
	NPF_SETTING_IDLE_TIMEOUT, /* nanoseconds; 60 s at first. On a stream, in any state. */
	NPF_SETTING_ESTABLISHED_TIMEOUT, /* the same for established TCP; 600 s at first */
	NPF_SETTING_MODE,		 /* enum npf_reassembly */
	NPF_SETTING_POLICY,		 /* enum npf_policy */
};

enum npf_reassembly {
	/* Data after a hole waits until the hole is filled, or is known to be lost. */
	NPF_REASSEMBLY_STRICT,
	/* It is delivered at once, after a gap. */
	NPF_REASSEMBLY_FAST,
};

/* Which copy of overlapping data the receiver keeps. */
enum npf_policy {
	NPF_POLICY_BSD,
	NPF_POLICY_FIRST,
	NPF_POLICY_LAST,
	NPF_POLICY_LINUX,
	NPF_POLICY_OLD_LINUX,
	NPF_POLICY_WINDOWS,
	NPF_POLICY_VISTA,
	NPF_POLICY_MACOS,
	NPF_POLICY_SOLARIS,
	NPF_POLICY_HPUX11,
};

/* Before the first packet, set what streams start with. Module 0 is all, later ones too. */
NPF_API int npf_tracker_set(struct npf_tracker *tracker, uint32_t module, uint32_t setting,
			    uint64_t value, struct npf_diag *diag);

struct npf_member;

/* The most ranges that have a policy of their own. */
#define NPF_POLICIES_MAX 4096

/* Before the first packet, set the policy for data to these hosts. The narrowest range wins. */
NPF_API int npf_tracker_set_policy(struct npf_tracker *tracker, const struct npf_member *hosts,
				   uint32_t policy, struct npf_diag *diag);

/* Take a batch, with a time for each packet. The packets are not needed after the call. */
NPF_API int npf_tracker_feed(struct npf_tracker *tracker, const struct npf_batch *batch,
			     const int64_t *times_ns);

/*
 * Take the reader's next batch. Returns as npf_reader_next() does, and -ECANCELED for a callback's
 * result above 0. From a file it never drops for overload. On a live reader, time passes while it
 * waits, or at each call if it may not wait.
 */
NPF_API int npf_tracker_read(struct npf_tracker *tracker, struct npf_reader *reader,
			     struct npf_diag *diag);

/* Let time pass with no packet, so that timeouts run. Waits for the workers, unless lossy. */
NPF_API int npf_tracker_advance(struct npf_tracker *tracker, int64_t time_ns);

/* Deliver all that is held, close every flow, and wait for the workers. Feeding may start again. */
NPF_API int npf_tracker_finish(struct npf_tracker *tracker);

/* Why a packet reached no module. */
enum npf_skip {
	NPF_SKIP_NOT_IP,    /* or of a link type that the header walk does not know */
	NPF_SKIP_MALFORMED, /* or cut inside its headers */
	NPF_SKIP_FILTERED,  /* no module wants its flow */
	NPF_SKIP_FRAGMENT,  /* of a datagram that was never whole */
	NPF_SKIP_DUPLICATE, /* all of its data had come before */
	NPF_SKIP_SEQUENCE,  /* far from its stream's sequence numbers */
	NPF_SKIP_CUTOFF,    /* or discarded */
	NPF_SKIP_OVERLOAD,
	NPF_SKIP_MEMORY,
};

/* A few words for a reason, or NULL past the last. */
NPF_API const char *npf_skip_name(uint32_t reason);

/* After npf_tracker_finish(), `packets` is `delivered` plus all of `skipped`. */
struct npf_tracker_stats {
	size_t size;
	uint64_t packets, bytes; /* bytes on the wire */
	uint64_t delivered;
	uint64_t skipped[16];			   /* by enum npf_skip */
	uint64_t offered[NPF_PRIORITY_MAX + 1];	   /* packets of wanted flows, by priority */
	uint64_t overloaded[NPF_PRIORITY_MAX + 1]; /* those of them in NPF_SKIP_OVERLOAD */
	uint64_t flows, open_flows, evicted_flows;
	uint64_t stream_bytes, gaps, gap_bytes, conflicts;
	uint64_t memory, peak_memory;
};

#define NPF_ALL_WORKERS UINT32_MAX

NPF_API int npf_tracker_get_stats(struct npf_tracker *tracker, uint32_t worker,
				  struct npf_tracker_stats *stats);

enum npf_close_reason {
	NPF_CLOSE_NONE, /* the flow is open */
	NPF_CLOSE_FIN,
	NPF_CLOSE_RESET,
	NPF_CLOSE_IDLE,
	NPF_CLOSE_REUSED, /* a new connection has taken its ports */
	NPF_CLOSE_EVICTED,
	NPF_CLOSE_FINISHED, /* by npf_tracker_finish() */
};

enum {
	NPF_STREAM_NO_HANDSHAKE = 1 << 0,
	NPF_STREAM_GAP = 1 << 1,
	NPF_STREAM_CONFLICT = 1 << 2, /* overlapping copies of data differed */
	NPF_STREAM_BAD_SEQUENCE = 1 << 3,
	NPF_STREAM_OVERLOADED = 1 << 4,
	NPF_STREAM_CUT_OFF = 1 << 5,   /* by its cutoff, or discarded */
	NPF_STREAM_ESTIMATED = 1 << 6, /* a NIC has dropped packets, so its counts are not exact */
	/* With no handshake: data from before its offset 0 came too late to be delivered. */
	NPF_STREAM_LATE_START = 1 << 7,
};

struct npf_stream_info {
	size_t size;
	uint64_t flow;		  /* the number of the flow's first packet, which names it */
	uint8_t src[16], dst[16]; /* of this direction; IPv4 takes the first four bytes */
	uint16_t sport, dport;	  /* 0 for a protocol that has none */
	uint8_t version;	  /* of IP: 4 or 6 */
	uint8_t protocol;
	uint8_t direction;
	uint8_t tcp_flags;		/* all that were seen */
	uint16_t vlans[2];		/* outermost first; 0 for none */
	uint32_t tunnel;		/* its id, or 0 */
	uint32_t flags;			/* NPF_STREAM_ */
	uint32_t closed;		/* enum npf_close_reason */
	int64_t first_ns, last_ns;	/* of the flow */
	uint64_t packets, bytes;	/* of this direction; bytes from the IP header on */
	uint64_t dropped_packets;	/* under overload or for want of memory */
	uint64_t discarded_packets;	/* past the cutoff */
	uint64_t offset;		/* how far the stream has come */
	uint64_t chunks, processing_ns; /* with NPF_MODULE_TIMED */
	uint64_t cutoff;
	uint32_t priority;
	uint32_t queue; /* UINT32_MAX unless a rule names one */
};

NPF_API int npf_stream_get(const struct npf_stream *stream, struct npf_stream_info *info);

NPF_API struct npf_stream *npf_stream_opposite(struct npf_stream *stream);

/* Override an enum npf_setting for this stream. */
NPF_API int npf_stream_set(struct npf_stream *stream, uint32_t setting, uint64_t value);

/* Give this module no more of the stream's data. Its counters go on, and CLOSE still comes. */
NPF_API void npf_stream_discard(struct npf_stream *stream);

/* In NPF_EVENT_DATA: deliver this chunk again, at the start of the next. */
NPF_API int npf_stream_keep(struct npf_stream *stream);

/*
 * In NPF_EVENT_DATA, with NPF_MODULE_PACKETS: the stream's next packet since the last chunk, as
 * captured, repeats included. Returns 1, or 0 after the last.
 */
NPF_API int npf_stream_next_packet(struct npf_stream *stream, struct npf_packet *packet);

/* Give each child of this module an NPF_EVENT_MODULE. Returns the first result that is not 0. */
NPF_API int npf_stream_emit(struct npf_stream *stream, const void *detail);

/*
 * Count memory that a module holds for this flow against the budget, or with a negative number give
 * it back. Other flows are evicted for it after the callback; -ENOMEM if that cannot make room.
 * What is still counted after NPF_EVENT_CLOSE is given back.
 */
NPF_API int npf_stream_charge(struct npf_stream *stream, int64_t bytes);

#endif
