/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
#ifndef NPF_VM_PORT_USER_H
#define NPF_VM_PORT_USER_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int64_t s64;

#define likely(x) __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)

#define npf_alloc(size) malloc(size)
#define npf_zalloc(size) calloc(1, size)
#define npf_free free

/* A large table that is read at random, aligned to a cache line. It goes to npf_free() too. */
void *npf_alloc_table(size_t size);

/* For a packet's path, which may not sleep: a block, and a table of up to NPF_SLAB_MAX bytes. */
#define npf_alloc_atomic npf_alloc
#define npf_alloc_slab npf_alloc_table
#define NPF_SLAB_MAX SIZE_MAX
/* About what a block of this size takes from the allocator. */
#define npf_alloc_cost(size) ((size) + 24)

/*
 * `value`, once a branch has found that `index` is below `size`. In the kernel it is 0 for a
 * processor that has guessed the branch wrongly, so that no read goes astray even then.
 */
#define npf_nospec(value, index, size) (value)

#define npf_acquire(at) __atomic_load_n(at, __ATOMIC_ACQUIRE)
#define npf_release(at, value) __atomic_store_n(at, value, __ATOMIC_RELEASE)
#define npf_peek(at) __atomic_load_n(at, __ATOMIC_RELAXED)

/* npf_peek() of each word of an array. Vector loads do not tear an aligned word. */
#ifdef __SANITIZE_THREAD__
#define npf_peek_all(to, from)                     \
	for (size_t n = 0; n < NPF_COUNT(to); n++) \
	(to)[n] = npf_peek(&(from)[n])
#else
#define npf_peek_all(to, from) memcpy(to, from, sizeof(to))
#endif

/* A secret for keyed hashes. */
u64 npf_random(void);

/* Shared data is read only between these two, which nest and never block. */
void npf_read_begin(void);
void npf_read_end(void);

/* The time until all of the present readers have left. */
struct npf_grace;

/* NULL if there is no memory. */
struct npf_grace *npf_grace_start(void);
bool npf_grace_over(struct npf_grace *grace);
/* Let go of a grace period, over or not. */
void npf_grace_drop(struct npf_grace *grace);

#endif
