/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * libnpf: packet filters, captures and streams.
 *
 * A call that can fail returns a negative errno and, where it takes a struct npf_diag, says why
 * there. The library never prints and never exits.
 *
 * A struct whose first member is `size` may grow. Zero it and set size to its sizeof. Options
 * and diagnostics may be NULL. A struct that the library lends to a callback may grow too.
 */
#ifndef NPF_NPF_H
#define NPF_NPF_H

#include <npf/archive.h>
#include <npf/base.h>
#include <npf/bpf.h>
#include <npf/capture.h>
#include <npf/ebpf.h>
#include <npf/fields.h>
#include <npf/filter.h>
#include <npf/follow.h>
#include <npf/live.h>
#include <npf/nic.h>
#include <npf/protocols.h>
#include <npf/rule.h>
#include <npf/set.h>
#include <npf/stream.h>

#endif
