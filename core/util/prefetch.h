/*
 * Prefetches a cache line in order to write it. An ordinary prefetch leaves the line shared with
 * the CPU that read it last, so a write still waits.
 */
#ifndef UTIL_PREFETCH_H
#define UTIL_PREFETCH_H

#include <stdbool.h>

#ifdef __x86_64__
#include <cpuid.h>

/* This is slow, so callers keep the answer. */
static inline bool can_prefetch_to_write(void)
{
	unsigned a, b, c, d;

	return __get_cpuid(0x80000001, &a, &b, &c, &d) && c & bit_PRFCHW;
}

static inline void prefetch_to_write(const void *address)
{
	__asm__ volatile("prefetchw (%0)" : : "r"(address));
}
#else
static inline bool can_prefetch_to_write(void)
{
	return true;
}

static inline void prefetch_to_write(const void *address)
{
	__builtin_prefetch(address, 1);
}
#endif

#endif
