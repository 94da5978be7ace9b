/* One program has several copies of this file. Each has a step() of its own, with a cold part. */
#ifndef CALLS
#define CALLS 2
#endif
#define OPAQUE __attribute__((noipa)) static

static volatile long sink;

__attribute__((cold)) OPAQUE void complain(void) __asm__("_RNvNtCs1GtwyVVVJ4z_4shop6basket5total");

OPAQUE void complain(void)
{
	sink++;
}

OPAQUE void step(int round)
{
	if (round == 1) {
		complain();
		sink = 0;
	}
	sink++;
}

__attribute__((constructor)) static void run(void)
{
	for (int round = 0; round < CALLS; round++)
		step(round);
}

#if CALLS == 2
int main(void)
{
	return 0;
}
#endif
