/*
 * An imitation of Go's scheduler, with the names and the branches of the real one, and then
 * coroutines whose switch has no known name. Each function that starts with "mark" has one stack.
 */
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#define OPAQUE __attribute__((noipa, used)) static
#define FUNCTION(name, code)                                                                       \
	__asm__(".text; .type " name ", @function;" name ":" code "; .size " name ", . - " name)
#define SAVE "push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15;"
#define RESTORE "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx;"
#define TO_SYSTEM_STACK                                                                            \
	SAVE "mov current(%rip), %rax; mov %rsp, (%rax); lea system_stack+65536(%rip), %rsp;"

enum {
	COUNT = 4,
	STACK_WORDS = 8192,
	TURNS = 24
};

/* The last of each is the thread's own. */
static uintptr_t *pointers[COUNT + 1];
__attribute__((used)) static uintptr_t **current;
__attribute__((used, aligned(16))) static uintptr_t system_stack[STACK_WORDS];
__attribute__((aligned(16))) static uintptr_t stacks[COUNT][STACK_WORDS];
static int turn, last_turn;
static volatile long sink;

FUNCTION("runtime.mcall", TO_SYSTEM_STACK "call *%rdi; ud2");
FUNCTION("runtime.morestack", TO_SYSTEM_STACK "call newstack; ud2");
FUNCTION("gogo", "mov (%rdi), %rsp;" RESTORE "pop %rax; jmp *%rax");
FUNCTION("hop", SAVE "mov %rsp, (%rdi); mov (%rsi), %rsp;" RESTORE "ret");
void mcall(void (*action)(void)) __asm__("runtime.mcall");
void morestack(long preempt) __asm__("runtime.morestack");
void gogo(uintptr_t **pointer);
void hop(uintptr_t **from, uintptr_t **to);
OPAQUE void schedule(void) __asm__("runtime.schedule");

OPAQUE void schedule(void)
{
	current = &pointers[turn < last_turn ? turn++ % COUNT : COUNT];
	gogo(current);
}

OPAQUE void newstack(long preempt)
{
	if (preempt)
		schedule();
	gogo(current);
}

OPAQUE void park(void)
{
	mcall(schedule);
}

__attribute__((force_align_arg_pointer)) OPAQUE void preempted(void)
{
	park();
}

__attribute__((force_align_arg_pointer)) OPAQUE void on_signal(int number, siginfo_t *info,
							       void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;

	(void)number, (void)info;
	registers[REG_RSP] -= 8;
	*(greg_t *)registers[REG_RSP] = registers[REG_RIP]; // NOLINT(performance-no-int-to-ptr)
	registers[REG_RIP] = (greg_t)preempted;
}

/* Makes @name, whose callee @loop does @wait and calls mark_NAME for ever. */
#define COROUTINE(name, loop, wait)                                                                \
	OPAQUE void mark_##name(void)                                                              \
	{                                                                                          \
		sink++;                                                                            \
	}                                                                                          \
	OPAQUE void loop(void)                                                                     \
	{                                                                                          \
		for (;;) {                                                                         \
			wait;                                                                      \
			mark_##name();                                                             \
		}                                                                                  \
	}                                                                                          \
	OPAQUE void name(void)                                                                     \
	{                                                                                          \
		loop();                                                                            \
	}

OPAQUE void receive(void)
{
	park();
}

OPAQUE void descend(int depth)
{
	morestack(depth == 2);
	if (depth)
		descend(depth - 1);
}

OPAQUE void spin(void)
{
	syscall(SYS_tgkill, getpid(), gettid(), SIGUSR1);
}

OPAQUE void yield(int from, int to)
{
	hop(&pointers[from], &pointers[to]);
}

COROUTINE(baker, bake, receive())
COROUTINE(eater, eat, receive())
COROUTINE(climber, climb, descend(4))
COROUTINE(spinner, whirl, spin())
COROUTINE(left, lean, yield(0, 1))
COROUTINE(right, reach, yield(1, COUNT))

static void prepare(int index, void (*entry)(void))
{
	pointers[index] = &stacks[index][STACK_WORDS - 8];
	pointers[index][6] = (uintptr_t)entry;
}

OPAQUE void *run(void *unused)
{
	last_turn += TURNS;
	current = &pointers[COUNT];
	park();
	return unused;
}

int main(void)
{
	struct sigaction action = { .sa_sigaction = on_signal, .sa_flags = SA_SIGINFO };
	pthread_t thread;

	sigaction(SIGUSR1, &action, NULL);
	prepare(0, baker);
	prepare(1, eater);
	prepare(2, climber);
	prepare(3, spinner);
	run(NULL);
	if (pthread_create(&thread, NULL, run, NULL) || pthread_join(thread, NULL))
		return 1;
	prepare(0, left);
	prepare(1, right);
	for (int i = 0; i < 6; i++)
		yield(COUNT, 0);
	return 0;
}
