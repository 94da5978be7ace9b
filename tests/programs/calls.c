/* Recursion, indirect calls, a jump table and tail calls. The argument scales the work. */
#include <stdio.h>
#include <stdlib.h>

#define OPAQUE __attribute__((noipa))

OPAQUE static long fibonacci(long n)
{
	if (n < 2)
		return n;

	volatile long left = fibonacci(n - 1), right = fibonacci(n - 2);

	return left + right;
}

/* Deeper than the processor's stack of compressed returns. */
OPAQUE static long descend(long depth)
{
	volatile long below = depth ? descend(depth - 1) : 0;

	return below + 1;
}

static long is_odd(long n);

OPAQUE static long is_even(long n)
{
	return n ? is_odd(n - 1) : 1;
}

OPAQUE static long is_odd(long n)
{
	return n ? is_even(n - 1) : 0;
}

OPAQUE static long interpret(long steps)
{
	unsigned long value = 1;

	for (long i = 0; i < steps; i++) {
		switch ((value + i) % 6) {
		case 0:
			value += 7;
			break;
		case 1:
			value *= 3;
			break;
		case 2:
			value ^= i;
			break;
		case 3:
			value >>= 1;
			break;
		case 4:
			value += is_even(value % 4);
			break;
		default:
			value -= i;
		}
	}
	return value % 1000;
}

static int compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

OPAQUE static long sort_numbers(long count)
{
	int numbers[64];

	for (long i = 0; i < count; i++)
		numbers[i] = i * 7919 % 101;
	qsort(numbers, count, sizeof(*numbers), compare);
	return numbers[count / 2];
}

static const struct {
	long (*function)(long);
	long argument;
} jobs[] = {
	{ fibonacci, 10 },  { descend, 90 },	  { is_even, 31 },
	{ interpret, 200 }, { sort_numbers, 40 },
};

int main(int count, char **arguments)
{
	long rounds = count > 1 ? atol(arguments[1]) : 1, total = 0;

	for (long i = 0; i < rounds * 5; i++)
		total += jobs[i % 5].function(jobs[i % 5].argument);
	printf("%ld\n", total);
	return 0;
}
