/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The forms that npf_filter_emit() writes. */
#ifndef NPF_LIBNPF_FILTER_EMIT_H
#define NPF_LIBNPF_FILTER_EMIT_H

#include "compiler/backend/listing.h"

#include <npf/filter.h>

struct npf_target;

/*
 * A target's rules as committed, for a caller that holds the lock and will free `listing->rules`.
 * Fails with -EPROTONOSUPPORT if there are rules, but none for the link type.
 */
int npf_listing_gather(struct npf_filter *filter, const struct npf_target *target,
		       struct npf_listing *listing);

/* The rules for a link type. If this succeeds, the filter stays locked until they are closed. */
int npf_listing_open(struct npf_filter *filter, u32 linktype, struct npf_listing *listing,
		     struct npf_diag *diag);
void npf_listing_close(struct npf_filter *filter, struct npf_listing *listing);

/* A form's writer. It returns 0 or more, or an error. */
typedef int form_fn(const struct npf_listing *listing, FILE *out, struct npf_diag *diag);

/* Call a writer on the rules for a link type, under the filter's lock. */
int npf_write_form(struct npf_filter *filter, u32 linktype, form_fn *form, FILE *out,
		   struct npf_diag *diag);

/* Classic BPF. */
form_fn npf_form_cbpf, npf_form_cbpf_c, npf_form_cbpf_decimal, npf_form_iptables, npf_form_tc;

/* ELF objects of eBPF. */
form_fn npf_form_ebpf, npf_form_xdp;

#endif
