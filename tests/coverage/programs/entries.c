/* Functions whose entries are easy to miscount once they are inlined, split or unrolled. */
#include <stdio.h>
#include <stdlib.h>

static volatile int pending, sink;

static inline void drain(void)
{
	do
		pending--;
	while (pending > 0);
}

static inline void wait_for_none(void)
{
	while (pending > 0)
		pending -= 3;
}

static inline int clamp(int value)
{
	if (value > 90) {
		sink = value;
		return 90;
	}
	sink = -value;
	return value;
}

static inline void note(int value)
{
	sink = value;
}

static inline void note_twice(int value)
{
	note(value);
	note(value + 1);
}

static inline int try_once(void)
{
	return --pending < 0;
}

static inline void never(int value)
{
	sink = value * 3;
	sink = value;
}

__attribute__((noinline)) void spin(void)
{
	do
		pending--;
	while (pending > 0);
}

__attribute__((noinline, cold)) void rare(int value)
{
	sink = value;
}

/* gcc moves the call of rare() to a cold part, which jumps back to the first instruction. */
__attribute__((noinline)) void retry(void)
{
	for (;;) {
		if (--pending <= 0)
			return;
		if (pending % 16 == 0)
			rare(pending);
	}
}

__attribute__((noinline)) int depth_of(int value)
{
	if (value <= 0)
		return 0;
	sink = depth_of(value / 2);
	return sink + 1;
}

/* gcc inlines the test, and makes a function of the rest. */
int report(int value)
{
	if (__builtin_expect(value < 95, 1))
		return 0;
	printf("%d %d\n", value, sink);
	printf("%d %d\n", value + 1, pending);
	printf("%d %d\n", value + 2, sink);
	printf("%d %d\n", value + 3, pending);
	printf("%d %d\n", value + 4, sink);
	return 1;
}

__attribute__((noinline)) void serve(int mark)
{
	pending = mark;
	drain();
	pending = mark;
	drain();
	pending = mark;
	wait_for_none();
	pending = mark;
	while (!try_once())
		sink = 0;
	for (int i = 0; i < mark; i++)
		note_twice(i);
}

int main(int count, char **words)
{
	for (int i = 1; i < count; i++) {
		int mark = (int)strtol(words[i], NULL, 10);

		serve(clamp(mark));
		pending = mark;
		spin();
		pending = mark;
		retry();
		sink = depth_of(mark) + report(mark);
		if (mark < 0)
			never(mark);
	}
	return 0;
}
