/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Values that several options take. Each call returns 0, or -1 after a message. */
#ifndef NPFC_NUMBER_H
#define NPFC_NUMBER_H

#include <stddef.h>
#include <stdint.h>

/* As in a rule file: 10k, 10kB and 10KiB are all 10,240. */
int parse_bytes(const char *flag, const char *text, uint64_t *bytes);

/* A name or a number. */
int parse_linktype(const char *text, uint32_t *linktype);

#define CPUS_MAX 1024

/* Such as 0,4-7. */
int parse_cpus(const char *text, uint32_t cpus[CPUS_MAX], uint32_t *count);

#endif
