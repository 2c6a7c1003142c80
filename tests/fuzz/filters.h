/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* For the targets that make filters. */
#ifndef TESTS_FUZZ_FILTERS_H
#define TESTS_FUZZ_FILTERS_H

#include "tests/fuzz/fuzz.h"
#include "tests/support/classic.h"

/* One batch of packets, whole and cut, that is the same in every run. */
const struct packets *packets_for(uint32_t linktype);

/* A filter with no rules and the set `blocked`. Engine 0 is scalar, and the others vector. */
struct npf_filter *filter_on(uint32_t engine, uint32_t linktype, uint32_t flags);

/* The mask of the packets that are kept. */
uint64_t kept_by(struct npf_filter *filter, const struct packets *packets);
uint64_t kept_by_classic(const struct bpf_program *program, const struct packets *packets);

/* The filter's classic BPF, until the next call. It is empty if it is rightly refused. */
struct bpf_program classic_or_none(struct npf_filter *filter, uint32_t linktype);

#endif
