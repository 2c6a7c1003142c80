// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "tests/support/heap.h"

#include "vm/port.h"

#include <malloc.h>
#include <search.h>
#include <unistd.h>

void *__real_malloc(size_t size), *__wrap_malloc(size_t size);
void *__real_calloc(size_t count, size_t size), *__wrap_calloc(size_t count, size_t size);
void *__real_realloc(void *old, size_t size), *__wrap_realloc(void *old, size_t size);
void __real_free(void *block), __wrap_free(void *block);
__typeof__(posix_memalign) __real_posix_memalign, __wrap_posix_memalign;
__typeof__(tsearch) __real_tsearch, __wrap_tsearch;

static _Thread_local struct {
	struct heap_fault fault;
	bool armed, failed;
	size_t last_size;
} thread;

static int64_t live;

void heap_arm(struct heap_fault fault)
{
	thread.fault = fault;
	thread.armed = true;
	thread.failed = false;
}

bool heap_disarm(void)
{
	thread.armed = false;
	return thread.failed;
}

size_t heap_last_size(void)
{
	return thread.last_size;
}

int64_t heap_live(void)
{
	return __atomic_load_n(&live, __ATOMIC_RELAXED);
}

void heap_await_readers(void)
{
	/* liburcu ends periods in order. Its own barrier would alarm ThreadSanitizer. */
	struct npf_grace *grace = npf_grace_start();

	assert_non_null(grace);
	while (!npf_grace_over(grace))
		usleep(1000);
	npf_grace_drop(grace);
}

static bool fails(size_t size)
{
	thread.last_size = size;
	if (!thread.armed)
		return false;
	if (!thread.failed &&
	    ((thread.fault.size && size != thread.fault.size) || thread.fault.skip--))
		return false;
	thread.failed = true;
	thread.armed = thread.fault.lasting;
	errno = ENOMEM;
	return true;
}

static void *counted(void *block, int64_t freed)
{
	if (block)
		__atomic_fetch_add(&live, (int64_t)malloc_usable_size(block) - freed,
				   __ATOMIC_RELAXED);
	return block;
}

void *__wrap_malloc(size_t size)
{
	return fails(size) ? NULL : counted(__real_malloc(size), 0);
}

void *__wrap_calloc(size_t count, size_t size)
{
	return fails(count * size) ? NULL : counted(__real_calloc(count, size), 0);
}

void *__wrap_realloc(void *old, size_t size)
{
	int64_t before = old ? malloc_usable_size(old) : 0;

	return fails(size) ? NULL : counted(__real_realloc(old, size), before);
}

int __wrap_posix_memalign(void **block, size_t alignment, size_t size)
{
	int err = fails(size) ? ENOMEM : __real_posix_memalign(block, alignment, size);

	if (!err)
		counted(*block, 0);
	return err;
}

void __wrap_free(void *block)
{
	if (block)
		__atomic_fetch_sub(&live, malloc_usable_size(block), __ATOMIC_RELAXED);
	__real_free(block);
}

/* It allocates inside the C library, out of the linker's reach. */
void *__wrap_tsearch(const void *key, void **root, int (*compare)(const void *, const void *))
{
	return fails(1) ? NULL : __real_tsearch(key, root, compare);
}
