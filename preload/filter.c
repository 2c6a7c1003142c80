// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* From pcap_compile() and pcap_setfilter() to a filter of NPF's. */
#include "preload/handle.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Linux's extensions are loads at this offset and above: SKF_LL_OFF. */
#define EXTENSIONS_START ((bpf_u_int32)-0x200000)

static const char extension[] = "a filter that asks the kernel about the packet";

void program_free(struct program *program)
{
	free(program->code.bf_insns);
	free(program->text);
	*program = (struct program){ 0 };
}

static int program_copy(struct program *program, const struct bpf_program *code, const char *text)
{
	size_t size = code->bf_len * sizeof(*code->bf_insns);

	*program = (struct program){ { code->bf_len, malloc(size) }, text ? strdup(text) : NULL };
	if (!program->code.bf_insns || (text && !program->text)) {
		program_free(program);
		return -ENOMEM;
	}
	memcpy(program->code.bf_insns, code->bf_insns, size);
	return 0;
}

static bool uses_extensions(const struct bpf_program *code)
{
	for (const struct bpf_insn *at = code->bf_insns; at < code->bf_insns + code->bf_len; at++)
		if (BPF_CLASS(at->code) == BPF_LD && BPF_MODE(at->code) == BPF_ABS &&
		    at->k >= EXTENSIONS_START)
			return true;
	return false;
}

static bool cuts(const struct bpf_program *code, bpf_u_int32 snaplen)
{
	for (const struct bpf_insn *at = code->bf_insns; at < code->bf_insns + code->bf_len; at++)
		if (BPF_CLASS(at->code) == BPF_RET &&
		    (BPF_RVAL(at->code) != BPF_K || (at->k && at->k < snaplen)))
			return true;
	return false;
}

/* Returns 1 if the filter comes from the text, 0 if from the code, or a negative errno. */
static int translate(const struct program *program, int dlt, struct npf_filter **filter)
{
	struct npf_compile_opts opts = { .size = sizeof(opts),
					 .linktype = linktype_of(dlt),
					 .flags = NPF_FILTER_LINKTYPE };
	int err = npf_filter_new(&opts, filter, NULL);

	if (err)
		return err;
	/* The text fails if its names cannot be looked up again, as after chroot(). */
	if (program->text && !npf_rule_add(*filter, program->text, NULL, NULL, NULL))
		return 1;
	err = npf_rule_add_bpf(*filter, (const struct npf_bpf_insn *)program->code.bf_insns,
			       program->code.bf_len, NULL, NULL, NULL);
	if (err) {
		npf_filter_free(*filter);
		*filter = NULL;
	}
	return err;
}

int program_filter(const struct program *program, int dlt, struct npf_filter **filter)
{
	int result = translate(program, dlt, filter);

	return result < 0 ? result : 0;
}

/* The text is compiled again, since libpcap's capture has its own code for VLAN tags. */
int program_hand_back(struct handle *handle)
{
	struct program *program = &handle->installed;
	struct bpf_program code;
	int status;

	if (!program->code.bf_len)
		return 0;
	if (!program->text || real()->pcap_compile(handle->pcap, &code, program->text, 1, 0))
		return real()->pcap_setfilter(handle->pcap, &program->code);
	status = real()->pcap_setfilter(handle->pcap, &code);
	real()->pcap_freecode(&code);
	return status;
}

static void remember(struct handle *handle, const struct bpf_program *code, const char *text)
{
	struct program *oldest = &handle->compiled[handle->compilations++ % COMPILED_MAX];

	program_free(oldest);
	program_copy(oldest, code, text);
}

/* By content: the program may have been copied, changed, or freed and its memory used again. */
static const char *recall(const struct handle *handle, const struct bpf_program *code)
{
	for (unsigned int age = 1; age <= COMPILED_MAX; age++) {
		const struct program *known =
			&handle->compiled[(handle->compilations - age) % COMPILED_MAX];

		if (known->code.bf_len == code->bf_len &&
		    !memcmp(known->code.bf_insns, code->bf_insns,
			    code->bf_len * sizeof(*code->bf_insns)))
			return known->text;
	}
	return NULL;
}

/* The code is that for a file, because NPF's filter sees VLAN tags in their place. */
int pcap_compile(pcap_t *pcap, struct bpf_program *code, const char *text, int optimize,
		 bpf_u_int32 netmask)
{
	struct handle *handle = handle_active(pcap);

	if (!handle)
		return real()->pcap_compile(pcap, code, text, optimize, netmask);
	if (real()->pcap_compile(handle->dead, code, text, optimize, netmask))
		return handle_fail(handle, "%s", real()->pcap_geterr(handle->dead));
	/* Now, since tcpdump drops its privileges before it sets the filter. */
	if (uses_extensions(code)) {
		real()->pcap_freecode(code);
		return capture_hand_back(handle, extension)
			       ?: real()->pcap_compile(pcap, code, text, optimize, netmask);
	}
	/* Only the code knows the netmask. */
	if (!text || !netmask || !strstr(text, "broadcast"))
		remember(handle, code, text ? text : "");
	return 0;
}

static int install(struct handle *handle, struct npf_filter *filter)
{
	struct npf_diag diag = { .size = sizeof(diag) };
	uint64_t kept = 0;
	int err;

	in_library = true;
	err = npf_live_set_filter(handle->live, filter, &diag);
	in_library = false;
	if (err)
		return handle_fail(handle, "%s", diag.message);
	if (handle->unread && !npf_match_batch(filter, handle->batch, &kept))
		handle->unread &= kept;
	npf_filter_free(handle->filter);
	handle->filter = filter;
	return 0;
}

int pcap_setfilter(pcap_t *pcap, struct bpf_program *code)
{
	struct handle *handle = handle_active(pcap);
	struct npf_filter *filter;
	struct program program;
	int from_text;

	if (!handle)
		return real()->pcap_setfilter(pcap, code);
	if (!code || !code->bf_len || !real()->bpf_validate(code->bf_insns, (int)code->bf_len))
		return handle_fail(handle, "BPF program is not valid");
	if (uses_extensions(code))
		return capture_hand_back(handle, extension) ?: real()->pcap_setfilter(pcap, code);
	if (capture_own(handle))
		return PCAP_ERROR;
	if (program_copy(&program, code, recall(handle, code)))
		return handle_fail(handle, "out of memory");
	from_text = translate(&program, handle->dlt, &filter);
	if (from_text < 0) {
		program_free(&program);
		return capture_hand_back(handle, "a program that NPF cannot import")
			       ?: real()->pcap_setfilter(pcap, code);
	}
	if (install(handle, filter)) {
		npf_filter_free(filter);
		program_free(&program);
		return PCAP_ERROR;
	}
	program_free(&handle->installed);
	handle->installed = program;
	handle->cuts = cuts(code, handle->snaplen);
	handle_say(handle, "the filter comes from %s, and the kernel runs: %s",
		   from_text ? "its text" : "classic BPF", npf_live_offload(handle->live));
	return 0;
}
