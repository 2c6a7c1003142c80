// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* What is left of two jobs when no stream is tracked: the reading, and the making of files. */
#include "bench/streams/sum.h"
#include "bench/streams/tracker.h"
#include "bench/trace.h"

#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Of Ethernet, IPv4 and TCP. */
#define HEADERS 54
#define AHEAD (16 << 10)

void run_read(char **args)
{
	struct trace trace = trace_map(args[0]);
	const uint8_t *fetched = trace.next;
	struct sum total = { 0 };
	struct record record;

	while (trace_next(&trace, &record)) {
		for (; fetched - trace.next < AHEAD && trace.end - fetched > 64; fetched += 64)
			__builtin_prefetch(fetched, 0, 2);
		if (record.caplen > HEADERS)
			sum_add(&total, record.data + HEADERS, record.caplen - HEADERS);
	}
	sum_print(&total);
}

void run_files(char **args)
{
	const uint64_t files = number(args[1]), size = number(args[2]);
	int folder = mkdir(args[0], 0777) ? -1 : open(args[0], O_PATH | O_CLOEXEC);
	char *bytes = calloc(1, size + 1);

	if (folder < 0 || !bytes)
		err(1, "%s", args[0]);
	for (uint64_t i = 0; i < files; i++) {
		char name[64];
		int fd;

		/* As long as a stream's name. */
		snprintf(name, sizeof(name), "%043" PRIu64, i);
		fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
		if (fd < 0 || write(fd, bytes, size) != (ssize_t)size || close(fd))
			err(1, "%s/%s", args[0], name);
	}
	free(bytes);
	close(folder);
}
