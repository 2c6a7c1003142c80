/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The commands. Each returns 0, or -1 once it has said what went wrong. */
#ifndef NPFC_COMMANDS_H
#define NPFC_COMMANDS_H

#include "npfc/options.h"

int command_compile(const struct options *options);
int command_dns(const struct options *options);
int command_fdir(const struct options *options);
int command_filter(const struct options *options);
int command_flows(const struct options *options);
int command_grep(const struct options *options);
int command_http(const struct options *options);
int command_report(const struct options *options);
int command_streams(const struct options *options);

#endif
