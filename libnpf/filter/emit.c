// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* A filter's program in other forms. They show the rules as committed. */
#include "libnpf/filter/emit.h"

#include "libnpf/filter/filter.h"

int npf_listing_gather(struct npf_filter *filter, const struct npf_target *target,
		       struct npf_listing *listing)
{
	u32 count;
	struct npf_record **records = npf_records_sorted(&filter->records, &count);
	struct npf_listed *rules = records ? malloc((count + 1ull) * sizeof(*rules)) : NULL;
	bool any = false;

	*listing = (struct npf_listing){ .rules = rules,
					 .linktype = target->linktype,
					 .generation = filter->clock.now,
					 .warn = filter->opts.warn,
					 .warn_context = filter->opts.warn_context };
	for (u32 i = 0; rules && i < count; i++) {
		bool fresh = records[i]->changed && filter->watch.published;
		const struct npf_body *body = fresh ? records[i]->draft : records[i]->body;
		const struct npf_rule *rule = npf_body_rule(body, target);

		any |= !!body;
		if (rule)
			rules[listing->count++] = (struct npf_listed){ rule, records[i]->name };
	}
	free(records);
	if (!rules)
		return -ENOMEM;
	return any && !listing->count ? -EPROTONOSUPPORT : 0;
}

void npf_listing_close(struct npf_filter *filter, struct npf_listing *listing)
{
	pthread_mutex_unlock(&filter->lock);
	free((void *)listing->rules);
}

int npf_listing_open(struct npf_filter *filter, u32 linktype, struct npf_listing *listing,
		     struct npf_diag *diag)
{
	const struct npf_target *target = npf_target_for(filter, linktype);
	int err;

	if (!target)
		return npf_no_memory(diag);
	pthread_mutex_lock(&filter->lock);
	err = npf_listing_gather(filter, target, listing);
	if (!err)
		return 0;
	npf_listing_close(filter, listing);
	if (err == -EPROTONOSUPPORT)
		npf_fail(diag, err, 0, "no rule fits link type %u", linktype);
	else
		npf_no_memory(diag);
	return err;
}

int npf_write_form(struct npf_filter *filter, u32 linktype, form_fn *form, FILE *out,
		   struct npf_diag *diag)
{
	struct npf_listing listing = { 0 };
	int result = npf_listing_open(filter, linktype, &listing, diag);

	if (result)
		return result;
	result = form(&listing, out, diag);
	npf_listing_close(filter, &listing);
	return result;
}

static int list(const struct npf_listing *listing, FILE *out, struct npf_diag *diag)
{
	(void)diag;
	npf_listing_print(listing, out);
	return 0;
}

static int draw(const struct npf_listing *listing, FILE *out, struct npf_diag *diag)
{
	return npf_listing_draw(listing, out) ? npf_no_memory(diag) : 0;
}

int npf_filter_emit(struct npf_filter *filter, uint32_t linktype, const char *form, FILE *out,
		    struct npf_diag *diag)
{
	static const struct {
		const char *name;
		form_fn *write;
	} forms[] = {
		{ "npf", list },
		{ "dot", draw },
		{ "cbpf", npf_form_cbpf },
		{ "cbpf-c", npf_form_cbpf_c },
		{ "cbpf-decimal", npf_form_cbpf_decimal },
		{ "iptables", npf_form_iptables },
		{ "tc", npf_form_tc },
		{ "ebpf", npf_form_ebpf },
		{ "xdp", npf_form_xdp },
		{ "llvm", npf_jit_emit },
	};
	char names[100] = "";

	for (size_t i = 0, used = 0; i < NPF_COUNT(forms); i++) {
		if (!strcmp(form, forms[i].name)) {
			int result = npf_write_form(filter, linktype, forms[i].write, out, diag);

			return result < 0 ? result : 0;
		}
		used += snprintf(names + used, sizeof(names) - used, "%s%s", i ? ", " : "",
				 forms[i].name);
	}
	return npf_fail(diag, -EINVAL, 0, "unknown form '%.40s'; there are %s", form, names);
}
