/* Names that mean something in SVG, JSON and folded stacks, and recursion past any limit. */
#include <sys/prctl.h>

#define OPAQUE __attribute__((noipa))

/* The test gives it a worse name than a compiler would take. */
OPAQUE long strange(long value);
OPAQUE long strange(long value)
{
	return value + 1;
}

OPAQUE static long descend(long depth)
{
	volatile long below = depth ? descend(depth - 1) : 0;

	return below + 1;
}

int main(void)
{
	prctl(PR_SET_NAME, "a<b>&\"c';\n\xff");
	return strange(descend(10000)) != 10002;
}
