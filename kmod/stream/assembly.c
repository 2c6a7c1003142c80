// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The life of a reassembly, and who shares it. */
#include "kmod/stream/assembly.h"

#define TIMEOUTS_PERIOD (HZ / 10)
#define DIRECTIONS (NPF_KMOD_NO_INCOMING | NPF_KMOD_NO_OUTGOING)
#define FRAGMENTS_MIN (256 << 10)
#define FRAGMENTS_MAX (4 << 20)

static DEFINE_MUTEX(assemblies_lock);
static LIST_HEAD(assemblies);

/* Readers have timers of their own, and get their counts, only when they are woken. */
static void wake_clients(struct npf_kshard *shard)
{
	spin_lock_bh(&shard->lock);
	npf_for_each_bit(i, shard->present)
		npf_client_wake(shard->clients[i]);
	spin_unlock_bh(&shard->lock);
}

static void run_inbox(struct work_struct *work)
{
	npf_kshard_drain(container_of(work, struct npf_kshard, work));
}

static void drain_all(struct npf_assembly *assembly)
{
	for (u32 i = 0; i < assembly->shard_count; i++) {
		npf_kshard_drain(&assembly->shards[i]);
		cond_resched();
	}
}

static void run_timeouts(struct work_struct *work)
{
	struct npf_assembly *assembly = container_of(work, struct npf_assembly, timeouts.work);
	u64 now = npf_assembly_clock(assembly);

	/* A host's CPU may be kept from its work, and a flow must not expire under its packets. */
	drain_all(assembly);
	spin_lock_bh(&assembly->fragment_lock);
	npf_defrag_expire(&assembly->defrag, now, now);
	spin_unlock_bh(&assembly->fragment_lock);
	for (u32 i = 0; i < assembly->shard_count;) {
		struct npf_kshard *shard = &assembly->shards[i];

		spin_lock_bh(&shard->lock);
		shard->core.now = max(shard->core.now, now);
		i += npf_shard_expire(&shard->core);
		npf_shard_settle(&shard->core);
		spin_unlock_bh(&shard->lock);
		cond_resched();
	}
	wake_clients(assembly->shards);
	queue_delayed_work(system_unbound_wq, &assembly->timeouts, TIMEOUTS_PERIOD);
}

static u32 fragment_policy(struct npf_defrag *defrag, const struct npf_datagram *datagram)
{
	return container_of(defrag, struct npf_assembly, defrag)->settings.policy;
}

/* It takes one that was only partly made. */
static void destroy(struct npf_assembly *assembly)
{
	assembly->ending = true;
	for (u32 i = 0; assembly->shards && i < assembly->shard_count; i++) {
		if (assembly->shards[i].core.pool.budget)
			npf_shard_free(&assembly->shards[i].core);
	}
	if (assembly->defrag.pool.budget)
		npf_defrag_free(&assembly->defrag);
	npf_free(assembly->shards);
	npf_free(assembly);
}

static int make_shards(struct npf_assembly *assembly, u64 memory)
{
	const struct npf_shard_config config = {
		.sink = npf_views_sink,
		.sink_bytes = sizeof(struct npf_views),
		.memory = div_u64(memory, assembly->shard_count),
		.timeout = assembly->settings.timeout_ns,
		.established_timeout = assembly->settings.established_timeout_ns,
		.fast = assembly->settings.flags & NPF_KS_FAST,
		.bounded = true,
	};
	int err = 0;

	assembly->shards = npf_zalloc(assembly->shard_count * sizeof(*assembly->shards));
	if (!assembly->shards)
		return -ENOMEM;
	for (u32 i = 0; i < assembly->shard_count && !err; i++) {
		struct npf_kshard *shard = &assembly->shards[i];

		spin_lock_init(&shard->lock);
		spin_lock_init(&shard->inbox.lock);
		INIT_WORK(&shard->work, run_inbox);
		shard->assembly = assembly;
		shard->cpu = -1;
		err = npf_shard_init(&shard->core, &config);
	}
	return err;
}

static int equip(struct npf_assembly *assembly, const struct npf_ks_open *opts)
{
	u64 memory = min_t(u64, opts->settings.memory, (u64)totalram_pages() / 16 * PAGE_SIZE);
	u64 fragments = clamp_t(u64, memory / 16, FRAGMENTS_MIN, FRAGMENTS_MAX);
	u32 flags = opts->settings.flags;
	int err;

	assembly->settings = opts->settings;
	assembly->start_ns = ktime_get_ns();
	assembly->shard_count = clamp_t(u64, memory / NPF_KS_MEMORY_MIN, 1, opts->queues);
	npf_dissector_init(&assembly->dissector);
	assembly->dissector.no_vlans = flags & NPF_KS_IGNORE_VLAN;
	assembly->dissector.no_tunnel_ids = flags & NPF_KS_IGNORE_TUNNEL_ID;
	assembly->dissector.no_tunnels = flags & NPF_KS_NO_TUNNELS;
	spin_lock_init(&assembly->fragment_lock);
	assembly->defrag.dissector = &assembly->dissector;
	assembly->defrag.budget.limit = fragments;
	assembly->defrag.emit = npf_assembly_take_joined;
	assembly->defrag.stack = fragment_policy;
	INIT_DELAYED_WORK(&assembly->timeouts, run_timeouts);
	err = npf_defrag_init(&assembly->defrag);
	return err ? err : make_shards(assembly, memory);
}

/* The sessions' own taps keep the interfaces promiscuous, each for as long as it wants. */
static int start_tap(struct npf_tap *tap, const struct npf_tap *model, u32 snaplen)
{
	int err = 0;

	tap->net = model->net;
	tap->flags = model->flags & DIRECTIONS;
	tap->linktype = model->linktype;
	tap->snaplen = snaplen;
	tap->receive = npf_assembly_receive;
	npf_tap_init(tap);
	for (u32 i = 0; i < model->count && !err; i++)
		err = npf_tap_attach(tap, model->ifindexes[i]);
	if (!err)
		err = npf_tap_start(tap);
	if (err)
		npf_tap_destroy(tap);
	return err;
}

static bool taps_agree(const struct npf_tap *tap, const struct npf_tap *model)
{
	u32 common = 0;

	for (u32 i = 0; i < tap->count; i++) {
		for (u32 j = 0; j < model->count; j++)
			common += tap->ifindexes[i] == model->ifindexes[j];
	}
	return !READ_ONCE(tap->status) && net_eq(tap->net, model->net) &&
	       tap->flags == (model->flags & DIRECTIONS) && tap->linktype == model->linktype &&
	       common == tap->count && common == model->count;
}

static struct npf_assembly *found(const struct npf_client *client)
{
	struct npf_assembly *assembly = npf_zalloc(sizeof(*assembly));
	int err;

	if (!assembly)
		return ERR_PTR(-ENOMEM);
	err = equip(assembly, &client->opts);
	if (!err)
		err = start_tap(&assembly->tap, &client->session->tap, assembly->settings.snaplen);
	if (err) {
		destroy(assembly);
		return ERR_PTR(err);
	}
	list_add(&assembly->node, &assemblies);
	queue_delayed_work(system_unbound_wq, &assembly->timeouts, TIMEOUTS_PERIOD);
	return assembly;
}

static struct npf_assembly *find(const struct npf_client *client)
{
	struct npf_assembly *assembly;

	list_for_each_entry(assembly, &assemblies, node) {
		if (hweight8(assembly->present) < NPF_KS_CLIENTS_MAX &&
		    !memcmp(&assembly->settings, &client->opts.settings,
			    sizeof(assembly->settings)) &&
		    taps_agree(&assembly->tap, &client->session->tap))
			return assembly;
	}
	return found(client);
}

static void seat(struct npf_assembly *assembly, u32 slot, struct npf_client *client)
{
	assembly->present = (assembly->present & ~BIT(slot)) | (client ? BIT(slot) : 0);
	for (u32 i = 0; i < assembly->shard_count; i++) {
		struct npf_kshard *shard = &assembly->shards[i];

		spin_lock_bh(&shard->lock);
		if (shard->host == shard->clients[slot]) {
			shard->host = NULL;
			WRITE_ONCE(shard->cpu, -1);
		}
		shard->clients[slot] = client;
		shard->present = assembly->present;
		shard->epoch = assembly->serial;
		spin_unlock_bh(&shard->lock);
	}
}

int npf_assembly_join(struct npf_client *client)
{
	struct npf_assembly *assembly;

	mutex_lock(&assemblies_lock);
	assembly = find(client);
	if (!IS_ERR(assembly)) {
		client->assembly = assembly;
		client->slot = ffz(assembly->present);
		client->serial = ++assembly->serial;
		seat(assembly, client->slot, client);
	}
	mutex_unlock(&assemblies_lock);
	return PTR_ERR_OR_ZERO(assembly);
}

/* The inboxes' packets need the tap's buffers, and so go before it. */
static void dissolve(struct npf_assembly *assembly)
{
	list_del(&assembly->node);
	npf_tap_stop(&assembly->tap);
	cancel_delayed_work_sync(&assembly->timeouts);
	for (u32 i = 0; i < assembly->shard_count; i++)
		cancel_work_sync(&assembly->shards[i].work);
	drain_all(assembly);
	npf_tap_destroy(&assembly->tap);
	destroy(assembly);
}

void npf_assembly_leave(struct npf_client *client)
{
	struct npf_assembly *assembly = client->assembly;

	npf_client_stop(client);
	mutex_lock(&assemblies_lock);
	seat(assembly, client->slot, NULL);
	if (!assembly->present)
		dissolve(assembly);
	mutex_unlock(&assemblies_lock);
}

int npf_client_start(struct npf_client *client)
{
	bool fresh;

	mutex_lock(&assemblies_lock);
	fresh = client->state == NPF_CLIENT_NEW;
	if (fresh) {
		client->base = atomic64_read(&client->assembly->number);
		smp_store_release(&client->state, NPF_CLIENT_RUNNING);
		atomic_inc(&client->assembly->running);
	}
	mutex_unlock(&assemblies_lock);
	return fresh ? 0 : -EBUSY;
}

void npf_client_host(struct npf_client *client, u32 queue)
{
	struct npf_kshard *shard;
	bool hosts;

	if (client->opts.queues != client->assembly->shard_count)
		return;
	shard = &client->assembly->shards[queue];
	spin_lock_bh(&shard->lock);
	hosts = !shard->host || shard->host == client;
	if (hosts) {
		shard->host = client;
		WRITE_ONCE(shard->cpu, smp_processor_id());
	}
	spin_unlock_bh(&shard->lock);
	if (hosts)
		npf_kshard_drain(shard);
}

void npf_client_stop(struct npf_client *client)
{
	/* What has arrived by now is the client's. */
	drain_all(client->assembly);
	mutex_lock(&assemblies_lock);
	if (client->state == NPF_CLIENT_RUNNING)
		atomic_dec(&client->assembly->running);
	WRITE_ONCE(client->state, NPF_CLIENT_STOPPED);
	mutex_unlock(&assemblies_lock);
}
