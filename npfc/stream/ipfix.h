/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Flows as IPFIX (RFC 7011), to a collector or in a file (RFC 5655). */
#ifndef NPFC_STREAM_IPFIX_H
#define NPFC_STREAM_IPFIX_H

#include "npfc/options.h"

#include <npf/npf.h>

struct ipfix;

/* Follows --collector or -o. Returns NULL after a message. */
struct ipfix *ipfix_open(const struct options *options);

/* A record for each direction that has packets. Any worker may call it. */
int ipfix_add(struct ipfix *ipfix, const struct npf_stream_info both[2]);

/* Send the records that wait for their message to fill. */
int ipfix_flush(struct ipfix *ipfix);

/* Send what is left, and free. `ipfix` may be NULL. */
int ipfix_close(struct ipfix *ipfix);

#endif
