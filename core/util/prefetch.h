/* For arrays that one CPU fills and another reads. */
#ifndef UTIL_PREFETCH_H
#define UTIL_PREFETCH_H

/* Enough for the hundreds of nanoseconds that a line takes to come from another die. */
#define WRITE_AHEAD_BYTES 1024

/*
 * Call it for each store to @place. A line that another CPU has read must be taken back before it
 * is written, and the stores that wait for that soon stall the processor. An ordinary prefetch
 * leaves the line shared, and many at once are dropped.
 */
static inline void prepare_later_stores(const void *place)
{
#ifdef __x86_64__
	/* Compilers would give an ordinary one. Processors since 2006 have this or ignore it. */
	__asm__ volatile("prefetchw %c1(%0)" : : "r"(place), "i"(WRITE_AHEAD_BYTES));
#else
	__builtin_prefetch((const char *)place + WRITE_AHEAD_BYTES, 1);
#endif
}

#endif
