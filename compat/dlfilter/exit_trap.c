/* This relies on glibc, whose exit() may be left by a jump and called again. */
#include "dlfilter/exit_trap.h"

#include <setjmp.h>
#include <stdlib.h>

#define STATUS_MASK 0xff

struct landing {
	jmp_buf place;
	volatile int status;
};

/* An exit handler cannot be withdrawn, and runs on the thread that called exit(). */
static _Thread_local struct landing *current;

static void jump_back(int status, void *unused)
{
	if (!current)
		return;
	current->status = status & STATUS_MASK;
	longjmp(current->place, 1);
}

bool exit_trap_install(void)
{
	return !on_exit(jump_back, NULL);
}

int exit_trap_run(void (*work)(void *argument), void *argument)
{
	struct landing landing = { .status = -1 };

	current = &landing;
	if (!setjmp(landing.place))
		work(argument);
	current = NULL;
	return landing.status;
}
