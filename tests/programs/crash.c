/* Crashes in the way that its argument names. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

static int *volatile nowhere;
static void (*volatile nothing)(void);

static __attribute__((noipa)) int last_words(const char *way)
{
	if (!strcmp(way, "store"))
		*nowhere = 1;
	else if (!strcmp(way, "call"))
		nothing();
	else if (!strcmp(way, "trap"))
		__builtin_trap();
	else if (!strcmp(way, "abort"))
		abort();
	else
		raise(SIGKILL);
	return 1;
}

int main(int count, char **words)
{
	return count != 2 || last_words(words[1]);
}
