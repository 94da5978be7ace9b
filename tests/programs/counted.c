/* Loops, indirect calls and recursion, whose counts follow from the source. */
#include <stdio.h>

#ifdef __clang__
#define OPAQUE __attribute__((noinline))
#else
#define OPAQUE __attribute__((noipa))
#endif

static volatile long sink, rows = 6, columns = 20, depth = 9;

OPAQUE static long twice(long value)
{
	return 2 * value;
}

OPAQUE static long thrice(long value)
{
	return 3 * value;
}

static long (*const volatile factors[])(long) = { thrice, twice, twice, twice };

OPAQUE static void grid(void)
{
	for (long row = 0; row < rows; row++) {
		for (long column = 0; column < columns; column++) {
			if (column % 5 == 0)
				sink = row;
			sink += factors[column % 4](column);
		}
	}
}

OPAQUE static void pong(long left);

OPAQUE static void ping(long left)
{
	if (left)
		pong(left - 1);
	sink++;
}

OPAQUE static void pong(long left)
{
	ping(left);
	sink++;
}

long run(void);
OPAQUE long run(void)
{
	for (int i = 0; i < 3; i++)
		grid();
	ping(depth);
	return sink;
}

#ifndef LIBRARY
int main(void)
{
	printf("%ld\n", run());
	return 0;
}
#endif
