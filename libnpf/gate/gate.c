// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* A gate at the level NPF_GATE_NONE, which lets everything through. */
#include "libnpf/abi.h"
#include "libnpf/gate/stage.h"

#include <sys/socket.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

struct npf_gate {
	struct npf_gate_opts opts;
};

int npf_gate_new(const struct npf_gate_opts *opts, struct npf_gate **gate, struct npf_diag *diag)
{
	*gate = calloc(1, sizeof(**gate));
	if (!*gate)
		return npf_no_memory(diag);
	(*gate)->opts = *opts;
	return 0;
}

void npf_gate_free(struct npf_gate *gate)
{
	free(gate);
}

int npf_gate_attach_socket(struct npf_gate *gate, int fd, struct npf_diag *diag)
{
	setsockopt(fd, SOL_SOCKET, SO_DETACH_FILTER, &fd, sizeof(fd));
	return 0;
}

int npf_gate_attach_xdp(struct npf_gate *gate, int ifindex, bool *native, struct npf_diag *diag)
{
	return npf_fail(diag, -ENOTSUP, 0, "the gate has no eBPF");
}

int npf_gate_set_stage(struct npf_gate *gate, struct npf_stage *stage, struct npf_diag *diag)
{
	return npf_fail(diag, -ENOTSUP, 0, "the gate has no eBPF");
}

int npf_gate_follow(struct npf_gate *gate, struct npf_filter *const *filters, u32 count, bool flows,
		    struct npf_diag *diag)
{
	return 0;
}

enum npf_gate_level npf_gate_level(const struct npf_gate *gate)
{
	return NPF_GATE_NONE;
}

void npf_gate_count(struct npf_gate *gate, struct npf_gate_counts *counts)
{
	*counts = (struct npf_gate_counts){ 0 };
}
