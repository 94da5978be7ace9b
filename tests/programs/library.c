/* Built twice, so that two libraries have different code at the same offsets. */
long entry(long rounds);

#ifdef SECOND
__attribute__((noipa)) static long second_step(long n)
{
	long bits = 0;

	for (; n; n /= 2)
		bits += n % 2;
	return bits;
}
#define STEP second_step
#else
__attribute__((noipa)) static long first_step(long n)
{
	return n * n;
}
#define STEP first_step
#endif

long entry(long rounds)
{
	long total = 0;

	for (long i = 0; i < rounds; i++)
		total += STEP(i);
	return total;
}
