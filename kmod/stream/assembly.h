/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * A reassembly takes the packets of some interfaces through the stream core, once for all of its
 * clients. A client has a view of each flow that its filters keep, and gets records on its rings.
 *
 * Locks nest in this order: the fragments', a shard's, a ring's. Each shard has its own list of the
 * clients, so one that has left every shard is out of reach. A mutex guards the list of
 * reassemblies, and who joins and leaves them.
 *
 * A shard that has a host runs on the host's CPU, and other CPUs post their packets to its inbox.
 * Any CPU may still run it: one that finds the inbox full, or has joined a datagram. It empties the
 * inbox first, so nothing is lost or overtaken.
 */
#ifndef NPF_KMOD_STREAM_ASSEMBLY_H
#define NPF_KMOD_STREAM_ASSEMBLY_H

#include "kmod/session.h"
#include "kmod/stream/inbox.h"
#include "kmod/stream/ring.h"
#include "stream/flow/life.h"
#include "stream/packet/defrag.h"

#include <linux/workqueue.h>

enum npf_client_state {
	NPF_CLIENT_NEW,
	NPF_CLIENT_RUNNING,
	NPF_CLIENT_STOPPED,
};

struct npf_client {
	struct npf_assembly *assembly;
	struct npf_session *session;
	struct file *session_file;
	struct npf_ks_open opts;
	struct npf_shard_config overload; /* only the fields for npf_pressure_of() */
	u32 slot;
	u64 serial; /* tells it from the slot's earlier clients */
	u64 base;   /* the number of the last packet before its start */
	u32 state;  /* enum npf_client_state */
	struct npf_ring *rings;
};

/* What one client has of a flow. It may outlast the client. */
struct npf_view {
	struct npf_view *next;
	u64 serial;
	u64 number;
	u64 cutoffs[2];
	u64 dropped[2];
	u32 discarded[2];
	u8 priorities[2];
	u8 slot, queue;
	bool data; /* a module takes the flow's data */
};

/* The sink's bytes of a flow. */
struct npf_views {
	struct npf_view *first;
	u64 epoch : 56; /* clients with a higher serial have not judged the flow, */
	u64 judged : 8; /* and of the others, these slots have */
};

/* What the packet at hand has come to for one client. */
struct npf_visit {
	struct npf_view *view; /* or NULL */
	bool kept;	       /* the client wants its flow */
	u8 fate;	       /* unless NPF_FATES, this outranks the shard's */
	u8 direction, priority, queue;
};

/* A packet on its way. Its payload is copied only once it is known to be wanted. */
struct npf_arrival {
	struct npf_datagram *datagram;
	const struct npf_packet *partial; /* unless NULL, only its headers are at hand */
};

struct npf_kshard {
	spinlock_t lock;
	struct npf_assembly *assembly;
	struct npf_client *clients[NPF_KS_CLIENTS_MAX];
	u8 present; /* a mask of them */
	u64 epoch;  /* the highest serial */
	struct npf_arrival *arrival;
	struct npf_visit visits[NPF_KS_CLIENTS_MAX];
	/* A copy of a flow, to close for one client while it goes on for the others. */
	struct {
		struct npf_flow flow;
		struct npf_views views;
		struct npf_extra extra;
	} twin;
	struct npf_shard core;

	const struct npf_client *host; /* or NULL */
	int cpu;		       /* the host's, or -1; read without the lock */
	struct work_struct work;       /* empties the inbox there */
	struct npf_inbox inbox;
};

struct npf_assembly {
	struct list_head node;
	struct npf_tap tap;
	struct npf_ks_settings settings;
	struct npf_dissector dissector;
	u64 start_ns;
	u8 present; /* a mask of the slots in use */
	u64 serial;
	atomic_t running; /* clients */
	bool ending;
	struct delayed_work timeouts;
	u32 shard_count;
	struct npf_kshard *shards;

	atomic64_t number; /* of the last packet */

	spinlock_t fragment_lock;
	struct npf_defrag defrag;
};

static inline struct npf_kshard *npf_kshard_of(struct npf_shard *core)
{
	return container_of(core, struct npf_kshard, core);
}

static inline struct npf_views *npf_views_of(const struct npf_kshard *shard)
{
	return npf_sink_bytes(shard->core.flow);
}

/* NULL if it has left. */
static inline struct npf_client *npf_client_of(const struct npf_kshard *shard,
					       const struct npf_view *view)
{
	struct npf_client *client = shard->clients[view->slot];

	return client && client->serial == view->serial ? client : NULL;
}

/* Does the client take this packet? */
static inline bool npf_client_takes(const struct npf_client *client, const struct npf_datagram *d)
{
	return smp_load_acquire(&client->state) == NPF_CLIENT_RUNNING &&
	       d->frame.number > client->base;
}

static inline void npf_client_wake(struct npf_client *client)
{
	for (u32 i = 0; i < client->opts.queues; i++)
		npf_ring_wake(&client->rings[i]);
}

static inline u64 npf_assembly_clock(const struct npf_assembly *assembly)
{
	return ktime_get_ns() - assembly->start_ns;
}

/* assembly.c. All of these may sleep. */

/* Share a reassembly that suits the client, or make one. */
int npf_assembly_join(struct npf_client *client);
void npf_assembly_leave(struct npf_client *client);
int npf_client_start(struct npf_client *client);
void npf_client_stop(struct npf_client *client);
/* NPF_KS_SYNC_HOST. */
void npf_client_host(struct npf_client *client, u32 queue);

/* receive.c */

void npf_assembly_receive(struct npf_tap *tap, const struct npf_packet *packet);
void npf_assembly_take_joined(struct npf_defrag *defrag, struct npf_datagram *datagram);

/* Run the packets that are in the inbox, on this CPU. It takes the shard's lock. */
void npf_kshard_drain(struct npf_kshard *shard);

/* Have all the bytes of the shard's packet at hand. */
void npf_arrival_complete(struct npf_kshard *shard);

/* judge.c */

/* Fill in a view's terms and queue by a flow's packet. False if no module wants it. */
bool npf_client_judge(const struct npf_client *client, const struct npf_datagram *d, u32 direction,
		      struct npf_view *view);

/* sink.c. The calls work on the shard's current flow. */

extern const struct npf_sink npf_views_sink;

/* Tell the core which directions some client still wants. */
void npf_views_review(struct npf_kshard *shard);

/* Free the view that `link` points to. With `again`, the flow's next packet is judged anew. */
void npf_view_drop(struct npf_kshard *shard, struct npf_view **link, bool again);

/* Deliver what is held and close the flow, for this view alone. */
void npf_view_finish(struct npf_kshard *shard, struct npf_view **link);

/* orders.c. These take the locks, and may sleep. */

int npf_client_order(struct npf_client *client, const struct npf_ks_order *order);

/* Finish the views of a queue while its ring has room. True once all are. */
bool npf_client_sweep(struct npf_client *client, u32 queue);

#endif
