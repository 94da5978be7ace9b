/* Inlined functions within each other, in a loop, around a real call and with a cold part. */
#define INLINED static inline __attribute__((always_inline))

static volatile unsigned sink, rounds = 300;

static __attribute__((noinline)) void real_callee(unsigned count)
{
	for (unsigned i = 0; i < count; i++)
		sink += i;
}

static __attribute__((noinline, cold)) void complain(void)
{
	sink = 0;
}

INLINED unsigned mix(unsigned value)
{
	sink = value;
	return value * 2654435761U ^ sink >> 7;
}

INLINED unsigned digest(unsigned value)
{
	for (unsigned i = sink % 2; i < 2 + value % 5; i++)
		value += mix(i);
	return value;
}

INLINED void handle(unsigned request)
{
	sink = request;
	real_callee(request == 123 ? 20000 : digest(request) % 8);
	if (request % 100 == 7) {
		complain();
		sink = mix(request);
	}
	sink++;
}

static __attribute__((noinline)) void work(void)
{
	for (unsigned i = 0; i < rounds; i++)
		handle(i);
}

int main(void)
{
	work();
	return 0;
}
