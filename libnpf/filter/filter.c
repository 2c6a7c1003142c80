// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Making and freeing a filter. */
#include "libnpf/filter/filter.h"

#include "libnpf/filter/bulk.h"

#include <stdarg.h>

#define KNOWN_FLAGS \
	(NPF_FILTER_COUNTERS | NPF_FILTER_DEEP | NPF_FILTER_NO_TUNNELS | NPF_FILTER_LINKTYPE)

void npf_warn(struct npf_filter *filter, const char *format, ...)
{
	char message[800];
	va_list args;

	if (!filter->opts.warn)
		return;
	va_start(args, format);
	(void)vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	filter->opts.warn(filter->opts.warn_context, message);
}

void npf_filter_warn(struct npf_filter *filter, const char *message)
{
	pthread_mutex_lock(&filter->lock);
	npf_warn(filter, "%s", message);
	pthread_mutex_unlock(&filter->lock);
}

static int choose_engine(struct npf_filter *filter, struct npf_diag *diag)
{
	const char *name = filter->opts.engine ? filter->opts.engine : "auto";
	int err;

	if (!strcmp(name, "auto"))
		filter->jit.mode = NPF_JIT_AUTO;
	else if (!strcmp(name, "jit"))
		filter->jit.mode = NPF_JIT_ALWAYS;
	err = npf_engine_choose(filter->jit.mode ? "vector" : name, &filter->engine);
	if (err == -ENOTSUP)
		return npf_fail(diag, err, 0, "this processor cannot run the %s engine", name);
	if (err)
		return npf_fail(
			diag, -EINVAL, 0,
			"unknown engine '%.40s'; there are auto, scalar, vector, jit, avx512, avx2 and portable",
			name);
	return filter->jit.mode == NPF_JIT_ALWAYS ? npf_jit_require(diag) : 0;
}

static int set_up(struct npf_filter *filter, const struct npf_compile_opts *opts,
		  struct npf_diag *diag)
{
	int err;

	pthread_mutex_init(&filter->lock, NULL);
	pthread_cond_init(&filter->idle, NULL);
	filter->changed_end = &filter->changed;
	filter->first_group = filter->last_group = 1ull << 63;
	err = npf_abi_read(&filter->opts, sizeof(*opts), opts, diag);
	if (err)
		return err;
	if (filter->opts.flags & ~KNOWN_FLAGS)
		return npf_fail(diag, -EINVAL, 0, "unknown flags %#x", filter->opts.flags);
	if (filter->opts.flags & NPF_FILTER_NO_TUNNELS && !(filter->opts.flags & NPF_FILTER_DEEP))
		return npf_fail(
			diag, -EINVAL, 0,
			"only deep mode goes into tunnels, so only it can be kept out of them");
	if (!filter->opts.linktype && !(filter->opts.flags & NPF_FILTER_LINKTYPE))
		filter->opts.linktype = NPF_LINK_ETHERNET;
	err = choose_engine(filter, diag);
	if (!err && !npf_target_make(filter, filter->opts.linktype))
		return npf_no_memory(diag);
	return err;
}

static int discard_on_failure(struct npf_filter **filter, int err)
{
	if (err) {
		npf_filter_free(*filter);
		*filter = NULL;
	}
	return err;
}

int npf_filter_new(const struct npf_compile_opts *opts, struct npf_filter **filter,
		   struct npf_diag *diag)
{
	*filter = calloc(1, sizeof(**filter));
	return *filter ? discard_on_failure(filter, set_up(*filter, opts, diag))
		       : npf_no_memory(diag);
}

int npf_compile(const char *text, const struct npf_compile_opts *opts, struct npf_filter **filter,
		struct npf_diag *diag)
{
	int err = npf_filter_new(opts, filter, diag);

	if (!*filter)
		return err;
	err = npf_rule_add(*filter, text, NULL, NULL, diag);
	if (!err && (*filter)->jit.mode == NPF_JIT_ALWAYS)
		err = npf_jit_compile(*filter, (*filter)->targets, diag);
	return discard_on_failure(filter, err);
}

void npf_filter_free(struct npf_filter *filter)
{
	if (!filter)
		return;
	npf_jit_detach(filter);
	filter->editor = pthread_self();
	while (filter->depth)
		npf_filter_abort(filter);
	npf_clock_destroy(&filter->clock);
	npf_jit_destroy(filter);
	npf_records_destroy(&filter->records);
	for (struct npf_target *target = filter->targets, *next; target; target = next) {
		next = target->next;
		npf_target_free(target);
	}
	npf_sets_free(filter);
	pthread_cond_destroy(&filter->idle);
	pthread_mutex_destroy(&filter->lock);
	free(filter);
}

const char *npf_filter_engine(const struct npf_filter *filter)
{
	return npf_jit_active(filter) ? "jit" : filter->engine->name;
}
