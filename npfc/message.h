/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Lines on standard error. Each starts "npfc: ", and all of it is escaped. */
#ifndef NPFC_MESSAGE_H
#define NPFC_MESSAGE_H

#define PRINTF_LIKE __attribute__((format(printf, 1, 2), cold))

/* These three return -1, which in npfc means that the user has been told. */
int fail(const char *format, ...) PRINTF_LIKE;
int fail_errno(const char *name);
int fail_memory(void);

void warning(const char *format, ...) PRINTF_LIKE;
void note(const char *format, ...) PRINTF_LIKE;

/* A `warn` for the library. */
void pass_on_warning(void *context, const char *message);

#endif
