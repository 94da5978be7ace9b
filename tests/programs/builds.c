/* Built twice for "auxflow diff". The new build checks each record twice, and stores it otherwise.
 */
#define FUNCTION __attribute__((noipa)) static

static volatile unsigned sink;

#ifdef NEW
/* It never runs, and moves all that follows. */
__attribute__((used)) static void unused(void)
{
	__asm__(".skip 333, 0x90");
}

FUNCTION void compress(unsigned value)
{
	sink += value >> 1;
}
#else
FUNCTION void copy(unsigned value)
{
	sink += value;
}
#endif

FUNCTION void checksum(unsigned value)
{
	for (unsigned i = 0; i < 50; i++)
		sink ^= value + i;
}

FUNCTION void formula(void)
{
	sink++;
}

FUNCTION void nameless(void)
{
	sink--;
}

FUNCTION void load(unsigned value)
{
	checksum(value);
	formula();
	nameless();
	sink++;
}

FUNCTION void store(unsigned value)
{
#ifdef NEW
	checksum(value);
	compress(value);
#else
	copy(value);
#endif
	sink++;
}

int main(void)
{
	for (unsigned i = 0; i < 100; i++) {
		load(i);
		store(i);
	}
	return 0;
}
