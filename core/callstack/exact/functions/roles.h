/*
 * Recognizes functions that do more to a stack than call and return, by their names or their code.
 * It keeps no state.
 */
#ifndef CALLSTACK_EXACT_FUNCTIONS_ROLES_H
#define CALLSTACK_EXACT_FUNCTIONS_ROLES_H

#include "machine/bounds.h"

enum role {
	ROLE_PLAIN,
	ROLE_STUB,     /* a PLT entry, a retpoline, a return thunk, or a cold part without a name */
	ROLE_RESOLVER, /* the dynamic loader's; without symbols, only FRAME_RESOLVER tells */
	ROLE_SETJMP,
	ROLE_LONGJMP, /* also the unwinder's functions that jump to a handler */
	ROLE_SWITCH,  /* it ends on the stack of another coroutine */
	/* Go's runtime. */
	ROLE_MCALL,	/* it suspends the goroutine that calls it */
	ROLE_MORESTACK, /* it does so only if the scheduler is then called */
	ROLE_SCHEDULER,
	ROLE_GOEXIT, /* a goroutine's first function returns to it */
};

enum role role_by_name(const char *name);
/* For code without a name, which starts at @start. */
enum role role_by_code(const struct auxflow_space *space, uint64_t start);

/* Whether the jump at @address is that of a PLT's first entry, which leads to the resolver. */
bool code_enters_resolver(const struct auxflow_space *space, uint64_t address);
/* Whether the code at @address makes the system call that ends a signal handler. */
bool code_is_sigreturn(const struct auxflow_space *space, uint64_t address);
/* Whether the function loads another stack pointer before it returns at @address. */
bool code_switches_stacks(const struct auxflow_space *space, uint64_t address);

#endif
