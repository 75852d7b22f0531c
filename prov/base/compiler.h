/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Hints to the compiler and the processor. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))
#define COLD __attribute__((cold))
#define FLATTEN __attribute__((flatten))
#define PACKED __attribute__((packed))
#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))

#define CACHE_LINE 64
#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)
#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

#define load_relaxed(object) atomic_load_explicit(object, memory_order_relaxed)
#define load_acquire(object) atomic_load_explicit(object, memory_order_acquire)
#define store_relaxed(object, value) atomic_store_explicit(object, value, memory_order_relaxed)
#define store_release(object, value) atomic_store_explicit(object, value, memory_order_release)
/* For a count that has one writer at a time and any number of readers: no locked instruction. */
#define add_unshared(object, amount) store_relaxed(object, load_relaxed(object) + (amount))

#ifndef container_of
#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#endif

#ifndef __has_feature
#define __has_feature(feature) 0
#endif

#if defined(__SANITIZE_THREAD__) || __has_feature(thread_sanitizer)
#define THREAD_SANITIZER 1
#else
#define THREAD_SANITIZER 0
#endif

#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#define ADDRESS_SANITIZER 1
#else
#define ADDRESS_SANITIZER 0
#endif

/* Tells the calling thread from all others that live. */
static inline uintptr_t thread_identity(void)
{
	return (uintptr_t)__builtin_thread_pointer();
}

static inline size_t min_size(size_t a, size_t b)
{
	return a < b ? a : b;
}

static inline size_t max_size(size_t a, size_t b)
{
	return a > b ? a : b;
}

/* The alignment is a power of two. */
static inline size_t align_down(size_t value, size_t alignment)
{
	return value & ~(alignment - 1);
}

static inline size_t align_up(size_t value, size_t alignment)
{
	return align_down(value + alignment - 1, alignment);
}

/* No later instruction starts until the earlier ones are done. */
static inline void cpu_finish_instructions(void)
{
#if defined(__x86_64__)
	__builtin_ia32_lfence();
#elif defined(__aarch64__)
	__asm__ volatile("isb" : : : "memory");
#endif
}

ALWAYS_INLINE void prefetch_for_writing(const void *address)
{
#if defined(__x86_64__)
	/* Compilers emit this only with -mprfchw, though every x86-64 processor accepts it. */
	__asm__("prefetchw %0" : : "m"(*(const char *)address));
#else
	__builtin_prefetch(address, 1);
#endif
}

static inline void cpu_relax(void)
{
#if defined(__x86_64__)
	__builtin_ia32_pause();
#elif defined(__aarch64__)
	__asm__ volatile("yield");
#endif
}
