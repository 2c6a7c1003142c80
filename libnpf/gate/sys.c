// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "libnpf/gate/sys.h"

#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The verifier gives up with EAGAIN when a signal is pending. */
#define ATTEMPTS 5
#define LOG_SIZE (1 << 20)

static int command(int number, union bpf_attr *attr)
{
	int result = syscall(SYS_bpf, number, attr, sizeof(*attr));

	return result < 0 ? -errno : result;
}

int npf_sys_map(u32 type, const char *name, u32 key_size, u32 value_size, u32 entries, u32 flags)
{
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.map_type = type;
	attr.key_size = key_size;
	attr.value_size = value_size;
	attr.max_entries = entries;
	attr.map_flags = flags;
	snprintf(attr.map_name, sizeof(attr.map_name), "%s", name);
	return command(BPF_MAP_CREATE, &attr);
}

/* The log ends with the complaint, and then a line of statistics. */
static void explain(union bpf_attr *attr, char *why, size_t size)
{
	char *log = calloc(1, LOG_SIZE), *rest = log;
	int fd;

	if (!log)
		return;
	attr->log_buf = (uintptr_t)log;
	attr->log_size = LOG_SIZE;
	attr->log_level = 1;
	fd = command(BPF_PROG_LOAD, attr);
	if (fd >= 0)
		close(fd);
	for (const char *line; (line = strsep(&rest, "\n"));) {
		if (*line && strncmp(line, "processed ", strlen("processed ")) != 0)
			snprintf(why, size, "%s", line);
	}
	free(log);
}

int npf_sys_load(struct npf_ebpf_function *f, bool xdp, char *why, size_t size)
{
	int result = npf_ebpf_finish(f);
	struct bpf_insn *insns;
	union bpf_attr attr;

	*why = 0;
	if (result)
		return result == -ERANGE ? -E2BIG : result;
	insns = malloc(f->count * sizeof(*insns));
	if (!insns)
		return -ENOMEM;
	for (u32 i = 0; i < f->count; i++)
		insns[i] = f->slots[i].insn;
	memset(&attr, 0, sizeof(attr));
	attr.prog_type = xdp ? BPF_PROG_TYPE_XDP : BPF_PROG_TYPE_SOCKET_FILTER;
	attr.expected_attach_type = xdp ? BPF_XDP : 0;
	attr.insns = (uintptr_t)insns;
	attr.insn_cnt = f->count;
	attr.license = (uintptr_t) "Dual MIT/GPL";
	snprintf(attr.prog_name, sizeof(attr.prog_name), "npf_gate");
	result = -EAGAIN;
	for (u32 i = 0; i < ATTEMPTS && result == -EAGAIN; i++)
		result = command(BPF_PROG_LOAD, &attr);
	if (result == -EACCES || result == -EINVAL)
		explain(&attr, why, size);
	free(insns);
	return result;
}

int npf_sys_link_xdp(int program, int ifindex, u32 flags)
{
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.link_create.prog_fd = program;
	attr.link_create.target_ifindex = ifindex;
	attr.link_create.attach_type = BPF_XDP;
	attr.link_create.flags = flags;
	return command(BPF_LINK_CREATE, &attr);
}

static int on_element(int number, int map, const void *key, const void *value, u64 flags)
{
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.map_fd = map;
	attr.key = (uintptr_t)key;
	attr.value = (uintptr_t)value;
	attr.flags = flags;
	return command(number, &attr);
}

int npf_sys_lookup(int map, const void *key, void *value)
{
	return on_element(BPF_MAP_LOOKUP_ELEM, map, key, value, 0);
}

int npf_sys_update(int map, const void *key, const void *value, u64 flags)
{
	return on_element(BPF_MAP_UPDATE_ELEM, map, key, value, flags);
}

int npf_sys_delete(int map, const void *key)
{
	return on_element(BPF_MAP_DELETE_ELEM, map, key, NULL, 0);
}

/* The file holds ranges, such as "0-3,8". */
int npf_sys_cpus(void)
{
	FILE *file = fopen("/sys/devices/system/cpu/possible", "re");
	char text[256] = "", *at = text;
	int count = 0;

	if (!file)
		return -errno;
	if (!fgets(text, sizeof(text), file))
		*text = 0;
	fclose(file);
	for (; *at >= '0' && *at <= '9'; at += *at == ',') {
		long low = strtol(at, &at, 10), high = *at == '-' ? strtol(at + 1, &at, 10) : low;

		count += high - low + 1;
	}
	return count ? count : -EINVAL;
}
