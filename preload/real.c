// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "preload/real.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define BIND(name) calls.name = find(library, #name);

static struct real calls;

static void *find(void *library, const char *name)
{
	void *function = dlsym(library, name);

	if (function)
		return function;
	/* As the dynamic linker would, had the program named the call itself. */
	fprintf(stderr, "libnpf-pcap: needs libpcap 1.9 or later, and finds no %s\n", name);
	_Exit(127);
}

/* RTLD_NEXT does not see a libpcap that came in with a plug-in, such as a Python module. */
static void *find_library(void)
{
	void *library;

	if (dlsym(RTLD_NEXT, "pcap_create"))
		return RTLD_NEXT;
	library = dlopen("libpcap.so.0.8", RTLD_LAZY);
	if (!library)
		library = dlopen("libpcap.so.1", RTLD_LAZY);
	return library ? library : RTLD_NEXT;
}

static void bind_all(void)
{
	void *library = find_library();

	REAL_CALLS(BIND)
}

const struct real *real(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, bind_all);
	return &calls;
}
