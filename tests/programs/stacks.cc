// A seeded walk through everything that upsets call stacks. Each call of mark(), which is one
// instruction, also writes the true stack to the file named by the first argument.
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <ucontext.h>

#define OPAQUE extern "C" __attribute__((noipa))

struct Frame {
	const Frame *caller;
	const char *name;
	int depth;
	bool may_throw;
	sigjmp_buf *escape;
};

static FILE *truth;
static unsigned long seed = 1;
static const Frame *interrupted;
static ucontext_t main_context, side_context;
static bool in_coroutine;

asm(".text; .globl mark; .type mark, @function; mark:"
    ".cfi_startproc; ret; .cfi_endproc; .size mark, 1");
extern "C" void mark() noexcept;

OPAQUE unsigned draw(unsigned limit) noexcept
{
	seed = seed * 6364136223846793005 + 1442695040888963407;
	return (seed >> 33) % limit;
}

OPAQUE void print(const Frame *frame, char end) noexcept
{
	if (frame->caller)
		print(frame->caller, ';');
	fputs_unlocked(frame->name, truth);
	putc_unlocked(end, truth);
}

#define NOTE(frame) (print(frame, '\n'), mark())
#define ENTER(caller)                                                                              \
	Frame frame = { caller, __func__, (caller)->depth + 1, (caller)->may_throw,                \
			(caller)->escape }

// The frame of a function that will end in a tail call.
static Frame jumping(const Frame &caller, const char *name)
{
	return { &caller, name, caller.depth, caller.may_throw, caller.escape };
}

struct Cleanup {
	const Frame *frame;

	__attribute__((always_inline)) ~Cleanup()
	{
		NOTE(frame);
	}
};

OPAQUE void walk(const Frame *caller);
OPAQUE void guard(const Frame *caller);

OPAQUE void tail_call(const Frame *caller)
{
	walk(caller);
}

OPAQUE void rare_tail_call(const Frame *caller, void (*next)(const Frame *), unsigned roll);
asm(".text; .globl rare_tail_call; .type rare_tail_call, @function; rare_tail_call:"
    ".cfi_startproc; test %edx, %edx; jnz walk; jmp *%rsi; .cfi_endproc;"
    ".size rare_tail_call, . - rare_tail_call");

// qemu 7.2 does not align the stack for a handler.
OPAQUE __attribute__((force_align_arg_pointer)) void handler(int)
{
	ENTER(interrupted);
	frame.may_throw = false;
	walk(&frame);
	NOTE(&frame);
}

// Its frames look alike, but only some of them catch or clean up.
OPAQUE void walk(const Frame *caller)
{
	static void (*volatile pointer)(const Frame *) = walk;
	ENTER(caller);

	for (int i = 0; i < 3 && frame.depth < 7; i++) {
		switch (draw(12)) {
		case 0:
			pointer(&frame);
			break;
		case 1: {
			Frame next = jumping(frame, "tail_call");

			tail_call(&next);
			break;
		}
		case 2: {
			Frame next = jumping(frame, "rare_tail_call");

			rare_tail_call(&next, pointer, draw(2));
			break;
		}
		case 3:
			guard(&frame);
			break;
		case 4:
			try {
				frame.may_throw = true;
				walk(&frame);
			} catch (int) {
			}
			frame.may_throw = caller->may_throw;
			break;
		case 5: {
			Cleanup cleanup = { &frame };

			walk(&frame);
			break;
		}
		case 6:
			interrupted = &frame;
			raise(SIGUSR1);
			break;
		case 7:
			if (frame.may_throw)
				throw 1;
			break;
		case 8:
			if (frame.escape)
				siglongjmp(*frame.escape, 1);
			break;
		case 9:
			if (in_coroutine)
				swapcontext(&side_context, &main_context);
			break;
		}
		NOTE(&frame);
	}
}

OPAQUE void guard(const Frame *caller)
{
	sigjmp_buf escape;
	ENTER(caller);

	frame.escape = &escape;
	if (!sigsetjmp(escape, 0))
		walk(&frame);
	NOTE(&frame);
}

static const Frame in_main = { nullptr, "main", 0, false, nullptr };

OPAQUE void coroutine()
{
	const Frame frame = { nullptr, __func__, 1, false, nullptr };

	for (;;) {
		walk(&frame);
		swapcontext(&side_context, &main_context);
	}
}

int main(int, char **arguments)
{
	static char side_stack[1 << 18];
	struct sigaction action = {};

	truth = fopen(arguments[1], "w");
	action.sa_handler = handler;
	action.sa_flags = SA_NODEFER;
	sigaction(SIGUSR1, &action, nullptr);
	getcontext(&side_context);
	side_context.uc_stack = { side_stack, 0, sizeof(side_stack) };
	makecontext(&side_context, coroutine, 0);
	for (int round = 0; round < 12; round++) {
		walk(&in_main);
		in_coroutine = true;
		for (int turn = 0; turn < 6; turn++)
			swapcontext(&main_context, &side_context);
		in_coroutine = false;
		NOTE(&in_main);
	}
	return fclose(truth);
}
