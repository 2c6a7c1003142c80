// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Stands in for `npfc filter -r FILE --numbers EXPRESSION`, and fails unless both types of eBPF
 * program treat each packet as the scalar engine does.
 */
#include "tests/support/ebpf.h"

#include <fcntl.h>

static void print_matches(struct npf_reader *reader, struct programs *programs, const char *text)
{
	const struct npf_batch *batch;
	uint32_t number = 0;

	while (npf_reader_next(reader, &batch, NULL) > 0) {
		for (uint32_t i = 0; i < batch->count; i++) {
			bool kept = expect_in_kernel(programs, batch->data[i], batch->caplen[i],
						     NULL, text);

			/* The kernel cannot be told of another length on the wire. */
			if (batch->len[i] != batch->caplen[i])
				kept = npf_match(programs->filter, batch->linktype, batch->data[i],
						 batch->caplen[i], batch->len[i]);
			number++;
			if (kept)
				printf("%u\n", number);
		}
	}
}

int main(int argc, char **argv)
{
	struct npf_compile_opts opts = { .size = sizeof(opts),
					 .flags = NPF_FILTER_LINKTYPE,
					 .engine = "scalar" };
	struct npf_diag diag = { .size = sizeof(diag) };
	struct npf_reader *reader;
	struct npf_filter *filter;
	struct programs programs;

	if (argc != 6 || npf_reader_open(open(argv[3], O_RDONLY), NULL, &reader, NULL))
		return 2;
	opts.linktype = npf_reader_linktype(reader, 0);
	if (npf_compile(argv[5], &opts, &filter, &diag)) {
		fprintf(stderr, "%s\n", diag.message);
		npf_reader_close(reader);
		return 1;
	}
	programs = programs_load(filter, opts.linktype, argv[5]);
	print_matches(reader, &programs, argv[5]);
	programs_free(&programs);
	npf_reader_close(reader);
	return 0;
}
