// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "libnpf/gate/keeper.h"

#include "libnpf/clock.h"
#include "libnpf/filter/emit.h"
#include "libnpf/gate/mirror.h"
#include "libnpf/thread.h"

/* After a load, edits have the lock for this many times as long, and at least REST_MIN_NS. */
#define REST 10
#define REST_MIN_NS 2000000

/* All under the filter's lock. */
struct npf_keeper {
	struct npf_watcher watcher;
	struct npf_gate_base *base;
	bool lost;    /* the mirror has missed a change */
	bool failing; /* the last load has failed */
	bool due;     /* a load is wanted */
	bool stopping, has_thread;
	u64 rested; /* the time from which the next load may start */
	pthread_t thread;
	pthread_cond_t wake;
	struct npf_mirror mirror;
};

static bool is_classic(const struct npf_keeper *keeper)
{
	return keeper->base->level == NPF_GATE_CBPF;
}

void npf_gate_give_up(struct npf_gate_base *base, const char *why)
{
	char message[400];

	if (__atomic_exchange_n(&base->warned, true, __ATOMIC_RELAXED) || !base->opts.warn)
		return;
	snprintf(message, sizeof(message), "the kernel passes every packet on to the filter: %s",
		 why);
	base->opts.warn(base->opts.warn_context, message);
}

static void set_failing(struct npf_keeper *keeper, bool failing)
{
	__atomic_add_fetch(&keeper->base->failing, failing - keeper->failing, __ATOMIC_RELAXED);
	keeper->failing = failing;
}

static void fail(struct npf_keeper *keeper, int err, const char *why)
{
	if (err == -EPERM)
		why = "a new eBPF program or map takes CAP_BPF and CAP_PERFMON";
	else if (!*why)
		why = err == -E2BIG ? "the filter is too large for it" : strerror(-err);
	set_failing(keeper, true);
	npf_gate_give_up(keeper->base, why);
}

/* Start an epoch, which passes everything if the program cannot be trusted, or if `bypass`. */
static void tick(struct npf_keeper *keeper, bool bypass)
{
	npf_chain_tick(&keeper->base->chain, keeper->mirror.slot,
		       bypass || keeper->lost || keeper->mirror.too_narrow);
}

static int load_classic(struct npf_keeper *keeper, char *why, size_t size)
{
	struct npf_listing listing;
	int err = npf_listing_gather(keeper->mirror.filter, keeper->mirror.target, &listing);

	if (!err || err == -EPROTONOSUPPORT)
		err = npf_classic_narrow(&keeper->base->classic, &listing,
					 npf_sight_of(&keeper->mirror), why, size);
	free((void *)listing.rules);
	return err;
}

static int load_ebpf(struct npf_keeper *keeper, char *why, size_t size)
{
	int err = keeper->lost ? npf_mirror_fill(&keeper->mirror) : 0;

	keeper->lost = err;
	if (!err)
		err = npf_mirror_load(&keeper->mirror, why, size);
	tick(keeper, false);
	return err;
}

static void reload(struct npf_keeper *keeper)
{
	char why[260] = "";
	u64 start = npf_now_ns(CLOCK_MONOTONIC), end;
	int err = (is_classic(keeper) ? load_classic : load_ebpf)(keeper, why, sizeof(why));

	end = npf_now_ns(CLOCK_MONOTONIC);
	keeper->rested = end + REST_MIN_NS + REST * (end - start);
	keeper->due = false;
	if (err && (is_classic(keeper) || keeper->mirror.too_narrow))
		fail(keeper, err, why);
	else
		set_failing(keeper, false);
}

static void *reload_when_rested(void *context)
{
	struct npf_keeper *keeper = context;
	pthread_mutex_t *lock = &keeper->mirror.filter->lock;

	pthread_mutex_lock(lock);
	while (!keeper->stopping) {
		struct timespec until = npf_timespec_of(keeper->rested);

		if (!keeper->due)
			pthread_cond_wait(&keeper->wake, lock);
		else if (npf_now_ns(CLOCK_MONOTONIC) < keeper->rested)
			pthread_cond_clockwait(&keeper->wake, lock, CLOCK_MONOTONIC, &until);
		else
			reload(keeper);
	}
	pthread_mutex_unlock(lock);
	return NULL;
}

static bool start_thread(struct npf_keeper *keeper)
{
	if (keeper->has_thread)
		return true;
	keeper->has_thread = !npf_thread_start(&keeper->thread, reload_when_rested, keeper);
	return keeper->has_thread;
}

static void ask_for_reload(struct npf_keeper *keeper)
{
	if (keeper->due)
		return;
	keeper->due = true;
	if (npf_now_ns(CLOCK_MONOTONIC) >= keeper->rested || !start_thread(keeper))
		reload(keeper);
	else
		pthread_cond_signal(&keeper->wake);
}

/* A new fill knows nothing of the flows that earlier rules have admitted. */
static void lose_track(struct npf_keeper *keeper, int err)
{
	static const char outgrown[] = "the filter is too large for it, with the removed rules and "
				       "members that open flows may need";

	keeper->lost = true;
	tick(keeper, true);
	if (keeper->mirror.flows) {
		keeper->due = false;
		fail(keeper, err, err == -E2BIG ? outgrown : "");
	}
}

static int before(struct npf_watcher *watcher, const struct npf_commit *commit)
{
	struct npf_keeper *keeper = (void *)watcher;
	int err;

	if (is_classic(keeper))
		npf_classic_widen(&keeper->base->classic, true);
	if (is_classic(keeper) || keeper->lost)
		return 0;
	if (npf_copies_are_brittle(&keeper->mirror, commit))
		tick(keeper, true);
	err = npf_mirror_widen(&keeper->mirror, commit);
	if (err)
		lose_track(keeper, err);
	else if (keeper->mirror.too_narrow)
		tick(keeper, true);
	return 0;
}

static void after(struct npf_watcher *watcher, const struct npf_commit *commit, bool published)
{
	struct npf_keeper *keeper = (void *)watcher;
	struct npf_mirror *mirror = &keeper->mirror;

	if (!is_classic(keeper) && !keeper->lost) {
		int err;

		tick(keeper, npf_copies_are_brittle(mirror, commit));
		err = published ? npf_mirror_narrow(mirror, commit) : -ECANCELED;
		if (err)
			lose_track(keeper, err);
		tick(keeper, false);
	}
	if (is_classic(keeper) && mirror->flows)
		fail(keeper, -ENOTSUP, "classic BPF cannot keep the flows from before an edit");
	if ((is_classic(keeper) || keeper->lost) && mirror->flows)
		return;
	if (is_classic(keeper) || keeper->lost || mirror->too_narrow || mirror->too_wide)
		ask_for_reload(keeper);
}

int npf_keeper_new(struct npf_gate_base *base, const struct npf_keeper_opts *opts,
		   struct npf_keeper **made)
{
	const struct npf_target *target = npf_target_for(opts->filter, base->opts.linktype);
	struct npf_keeper *keeper = target ? malloc(sizeof(*keeper)) : NULL;
	int err;

	if (!keeper)
		return -ENOMEM;
	*keeper = (struct npf_keeper){
		{ before, after },
		base,
		.lost = true,
		.wake = PTHREAD_COND_INITIALIZER,
		.mirror = { &base->chain, opts->filter, target, opts->slot, opts->next, opts->flows,
			    opts->alone },
	};
	pthread_mutex_lock(&opts->filter->lock);
	err = npf_watcher_add(opts->filter, &keeper->watcher);
	if (!err)
		reload(keeper);
	/* Filling a large set says nothing of how long the next program takes. */
	keeper->rested = 0;
	pthread_mutex_unlock(&opts->filter->lock);
	if (err)
		free(keeper);
	else
		*made = keeper;
	return err;
}

void npf_keeper_settle(struct npf_keeper *keeper)
{
	pthread_mutex_lock(&keeper->mirror.filter->lock);
	if (keeper->due)
		reload(keeper);
	pthread_mutex_unlock(&keeper->mirror.filter->lock);
}

void npf_keeper_free(struct npf_keeper *keeper, bool widen)
{
	struct npf_filter *filter = keeper->mirror.filter;

	pthread_mutex_lock(&filter->lock);
	if (widen && is_classic(keeper))
		npf_classic_widen(&keeper->base->classic, true);
	npf_watcher_remove(filter, &keeper->watcher);
	npf_mirror_clear(&keeper->mirror);
	set_failing(keeper, false);
	keeper->stopping = true;
	pthread_cond_signal(&keeper->wake);
	pthread_mutex_unlock(&filter->lock);
	if (keeper->has_thread)
		pthread_join(keeper->thread, NULL);
	pthread_cond_destroy(&keeper->wake);
	free(keeper);
}
