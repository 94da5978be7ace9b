/* Tail calls: a chain, mutual recursion, and one through a pointer and the PLT. */
#include <stdlib.h>

#define OPAQUE __attribute__((noipa)) static

static volatile long sink;

/* A call lands in its padding, as in a kernel. A section's mark has the address of the other. */
__asm__(".text; .type __pfx_padded, @function; __pfx_padded: nop; nop; nop;"
	".size __pfx_padded, 3; .type padded, @function; padded: ret; .size padded, 1;"
	".globl __lock_text_start; .type __lock_text_start, @function; .type locked, @function;"
	"__lock_text_start: locked: ret; .size __lock_text_start, 1; .size locked, 1;"
	".type enter_padding, @function; enter_padding: call __pfx_padded + 1; call locked; ret;"
	".size enter_padding, . - enter_padding");
void enter_padding(void);

OPAQUE void grind(void)
{
	for (int i = 0; i < 3000; i++)
		sink++;
}

OPAQUE void relay(void)
{
	grind();
}

OPAQUE void handle(void)
{
	relay();
}

OPAQUE void pong(int left);

OPAQUE void ping(int left)
{
	if (left)
		pong(left - 1);
	else
		handle();
}

OPAQUE void pong(int left)
{
	ping(left - 1);
}

OPAQUE int compare(const void *left, const void *right)
{
	return *(const char *)left - *(const char *)right;
}

OPAQUE void sort(char *text)
{
	qsort(text, 4, 1, compare);
}

OPAQUE void dispatch(void (*action)(char *), char *text)
{
	action(text);
}

int main(void)
{
	char text[] = "tail";

	for (int i = 0; i < 3; i++)
		handle();
	ping(10000);
	dispatch(sort, text);
	enter_padding();
	return text[0] != 'a';
}
