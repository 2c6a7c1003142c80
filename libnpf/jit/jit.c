// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "libnpf/jit/jit.h"

#include "libnpf/filter/bulk.h"
#include "libnpf/filter/filter.h"
#include "libnpf/jit/loader.h"
#include "libnpf/thread.h"

/* Direct code is never freed before its filter, so a filter that keeps changing goes without. */
#define LASTING_MAX 16

struct job {
	struct npf_filter *filter; /* NULL once that is being freed */
	struct npf_target *target;
};

/* The compiling thread's. Whoever sets `busy` fills it in, and after that it is under `tie`. */
static struct job background;
static bool busy;
static pthread_mutex_t tie = PTHREAD_MUTEX_INITIALIZER;

/* No two committed versions of a list have the same. */
static u64 version_of(const struct npf_target *target)
{
	return target->program.list.newest ? target->program.list.newest->born : 0;
}

static bool may_be_direct(const struct npf_filter *filter, const struct npf_target *target)
{
	const struct npf_native *native = target->jit.native;

	return native && !native->plan.set_count && !(filter->opts.flags & NPF_FILTER_COUNTERS) &&
	       !npf_native_needs_more(native, &target->program, NPF_NEWEST);
}

static void offer_direct(struct npf_filter *filter, const struct npf_target *target)
{
	struct npf_native *native = target->jit.native;
	struct npf_jit *jit = &filter->jit;

	if (jit->direct || !may_be_direct(filter, target))
		return;
	if (!native->lasting && jit->lasting_count < LASTING_MAX) {
		native->lasting = true;
		native->next = jit->lasting;
		jit->lasting = native;
		jit->lasting_count++;
	}
	if (native->lasting)
		npf_release(&jit->direct, native);
}

static bool is_stale(const struct npf_target *target)
{
	return target->jit.native && target->jit.native->born != version_of(target);
}

int npf_jit_before_commit(struct npf_filter *filter)
{
	struct npf_target *target;

	for (target = filter->targets; target; target = target->next) {
		if (!is_stale(target) || target->jit.native->lasting)
			continue;
		if (npf_clock_died(&filter->clock, target->jit.native, npf_native_free))
			return -ENOMEM;
		filter->clock.hurry = true;
	}
	for (target = filter->targets; target; target = target->next) {
		struct npf_jit_slot *slot = &target->jit;
		bool direct = slot->native && slot->native == filter->jit.direct;

		if (slot->version != version_of(target)) {
			slot->version = version_of(target);
			npf_release(&slot->native, NULL);
			npf_release(&slot->work, 0);
			npf_release(&slot->tried, false);
		}
		if (direct && !may_be_direct(filter, target))
			npf_release(&filter->jit.direct, NULL);
	}
	return 0;
}

void npf_jit_after_commit(struct npf_filter *filter)
{
	for (struct npf_target *target = filter->targets; target; target = target->next)
		offer_direct(filter, target);
}

static bool lock_job(const struct job *job)
{
	pthread_mutex_lock(&tie);
	if (job->filter)
		pthread_mutex_lock(&job->filter->lock);
	return job->filter;
}

static void unlock_job(const struct job *job)
{
	if (job->filter)
		pthread_mutex_unlock(&job->filter->lock);
	pthread_mutex_unlock(&tie);
}

/* The text holds all that LLVM needs, so the rules may go while it compiles. */
static int describe(const struct job *job, struct npf_native **native, char **text)
{
	size_t size;
	FILE *out;
	bool failed;

	npf_release(&job->target->jit.tried, true);
	*native = npf_native_new(&job->target->program, job->filter->engine);
	if (!*native)
		return -ENOMEM;
	(*native)->filter = job->filter;
	(*native)->linktype = job->target->linktype;
	(*native)->born = version_of(job->target);
	if (!(*native)->plan.rule_count)
		return 0;
	out = open_memstream(text, &size);
	if (!out)
		return -ENOMEM;
	npf_llvm_write(&(*native)->plan, out);
	failed = ferror(out);
	return fclose(out) || failed || !*text ? -ENOMEM : 0;
}

/* Call it between npf_llvm_enter() and npf_llvm_leave(). */
static int carry_out(const struct job *job, struct npf_diag *diag)
{
	struct npf_native *native = NULL;
	char *text = NULL;
	int err = 0;

	if (lock_job(job) && !job->target->jit.tried)
		err = describe(job, &native, &text);
	unlock_job(job);
	if (!err && text)
		err = npf_native_compile(native, text, diag);
	free(text);
	if (lock_job(job)) {
		if (native && native->handle && native->born == version_of(job->target)) {
			npf_release(&job->target->jit.native, native);
			offer_direct(job->filter, job->target);
			native = NULL;
		}
		npf_release(&job->target->jit.met, true);
	}
	unlock_job(job);
	npf_native_free(native);
	return err == -ENOMEM ? npf_no_memory(diag) : err;
}

static int enter(struct npf_diag *diag)
{
	return npf_llvm_enter() ? 0 : npf_fail(diag, -ENOTSUP, 0, "the process is exiting");
}

int npf_jit_require(struct npf_diag *diag)
{
	int err = enter(diag);

	if (err)
		return err;
	err = npf_plugin_load(diag) ? 0 : -ENOTSUP;
	npf_llvm_leave();
	return err;
}

int npf_jit_compile(struct npf_filter *filter, struct npf_target *target, struct npf_diag *diag)
{
	int err = enter(diag);

	if (err)
		return err;
	err = carry_out(&(struct job){ filter, target }, diag);
	npf_llvm_leave();
	return err;
}

static void end_job(void)
{
	pthread_mutex_lock(&tie);
	npf_release(&background.filter, NULL);
	npf_release(&busy, false);
	pthread_mutex_unlock(&tie);
}

static void *work_in_background(void *unused)
{
	(void)unused;
	if (npf_llvm_enter()) {
		carry_out(&background, NULL);
		npf_llvm_leave();
	}
	end_job();
	return NULL;
}

/* The child has no other thread, whatever was holding `tie` or about to compile. */
static void after_fork(void)
{
	pthread_mutex_init(&tie, NULL);
	end_job();
}

static __attribute__((constructor)) void watch_forks(void)
{
	pthread_atfork(NULL, NULL, after_fork);
}

/* If the thread is busy, or cannot be had, a later quantum of work tries again. */
static void start_job(struct npf_filter *filter, struct npf_target *target)
{
	pthread_t thread;

	if (__atomic_exchange_n(&busy, true, __ATOMIC_ACQUIRE))
		return;
	background.target = target;
	npf_release(&background.filter, filter);
	if (npf_thread_start(&thread, work_in_background, NULL))
		end_job();
	else
		pthread_detach(thread);
}

static __attribute__((cold, noinline)) const struct npf_native *meet(struct npf_filter *filter,
								     struct npf_target *target)
{
	struct npf_diag diag = { .size = sizeof(diag) };

	if (npf_jit_compile(filter, target, &diag) == -ENOTSUP && npf_peek(&target->jit.met))
		npf_filter_warn(filter, diag.message);
	return npf_acquire(&target->jit.native);
}

const struct npf_native *npf_jit_credit(struct npf_filter *filter, struct npf_target *target,
					u32 work)
{
	/* Each thread counts alone, and gives a whole quantum to the target that completes it. */
	static __thread u32 gathered;
	struct npf_jit_slot *slot = &target->jit;

	if (filter->jit.mode == NPF_JIT_ALWAYS && !npf_acquire(&slot->met))
		return meet(filter, target);
	gathered += work;
	if (likely(gathered < NPF_JIT_QUANTUM))
		return NULL;
	gathered = 0;
	if (!npf_peek(&slot->tried) &&
	    (filter->jit.mode == NPF_JIT_ALWAYS ||
	     __atomic_add_fetch(&slot->work, 1, __ATOMIC_RELAXED) >= NPF_JIT_AUTO_QUANTA))
		start_job(filter, target);
	return NULL;
}

/* Whether the first listed rule, if there is one, has a translation. */
static bool would_compile(const struct npf_filter *filter, const struct npf_target *target)
{
	struct npf_llvm_plan plan = npf_native_plan(filter->engine, target->program.network);
	const void *const *rules;
	u32 step;
	bool would;

	npf_read_begin();
	would = !npf_program_read(&target->program.list, npf_acquire(&filter->clock.now), &rules) ||
		!npf_llvm_add(&plan, rules[0], &step);
	npf_read_end();
	return would;
}

bool npf_jit_active(const struct npf_filter *filter)
{
	const struct npf_target *newest = npf_acquire(&filter->targets);
	bool met = false;

	for (const struct npf_target *target = newest; target; target = target->next) {
		if (npf_peek(&target->jit.native))
			return true;
		met |= npf_peek(&target->jit.met);
	}
	return filter->jit.mode == NPF_JIT_ALWAYS && !met && would_compile(filter, newest);
}

void npf_jit_detach(struct npf_filter *filter)
{
	if (npf_acquire(&background.filter) != filter)
		return;
	pthread_mutex_lock(&tie);
	if (npf_peek(&background.filter) == filter)
		npf_release(&background.filter, NULL);
	pthread_mutex_unlock(&tie);
}

void npf_jit_destroy(struct npf_filter *filter)
{
	for (struct npf_target *target = filter->targets; target; target = target->next) {
		if (target->jit.native && !target->jit.native->lasting)
			npf_native_free(target->jit.native);
	}
	for (struct npf_native *native = filter->jit.lasting, *next; native; native = next) {
		next = native->next;
		npf_native_free(native);
	}
	if (npf_llvm_try_enter()) {
		npf_native_sweep();
		npf_llvm_leave();
	}
}
