// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "preload/handle.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>

/* Slots are reused and never freed, so that a signal handler can walk the list with no lock. */
struct slot {
	const pcap_t *_Atomic key;
	atomic_bool taken;
	struct slot *next;
	struct handle handle;
};

static struct slot *_Atomic slots;

static void in_child(void)
{
	for (struct slot *slot = slots; slot; slot = slot->next)
		if (slot->key)
			capture_forked(&slot->handle);
}

static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, in_child);
}

static struct slot *take_slot(void)
{
	struct slot *slot;

	for (slot = slots; slot; slot = slot->next)
		if (!atomic_exchange(&slot->taken, true))
			return slot;
	slot = calloc(1, sizeof(*slot));
	if (!slot)
		return NULL;
	slot->taken = true;
	slot->next = slots;
	while (!atomic_compare_exchange_weak(&slots, &slot->next, slot))
		;
	return slot;
}

struct handle *handle_new(pcap_t *pcap)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct slot *slot = take_slot();

	if (!slot)
		return NULL;
	pthread_once(&once, watch_forks);
	slot->handle = (struct handle){ .pcap = pcap, .poll_fd = -1, .wake_fd = -1, .send_fd = -1 };
	slot->key = pcap;
	return &slot->handle;
}

void handle_free(struct handle *handle)
{
	struct slot *slot = (struct slot *)((char *)handle - offsetof(struct slot, handle));

	slot->key = NULL;
	capture_close(handle);
	for (int i = 0; i < COMPILED_MAX; i++)
		program_free(&handle->compiled[i]);
	program_free(&handle->installed);
	slot->taken = false;
}

struct handle *handle_find(const pcap_t *pcap)
{
	for (struct slot *slot = slots; slot && pcap; slot = slot->next)
		if (slot->key == pcap)
			return &slot->handle;
	return NULL;
}

struct handle *handle_active(const pcap_t *pcap)
{
	struct handle *handle = handle_find(pcap);

	return handle && handle->live ? handle : NULL;
}

int handle_fail(struct handle *handle, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(real()->pcap_geterr(handle->pcap), PCAP_ERRBUF_SIZE, format, args);
	va_end(args);
	return PCAP_ERROR;
}

void handle_say(const struct handle *handle, const char *format, ...)
{
	const char *verbose = secure_getenv("NPF_PCAP_VERBOSE");
	char line[2 * PCAP_ERRBUF_SIZE];
	va_list args;

	if (!verbose || !*verbose || *verbose == '0')
		return;
	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	fprintf(stderr, "libnpf-pcap: %s: %s\n", handle->device, line);
}
