/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The examples that end a command's help. */
#ifndef NPFC_EXAMPLES_H
#define NPFC_EXAMPLES_H

#include "npfc/options.h"

void examples_print(enum command_bit command);

#endif
