#include "sample/flags.h"

#include <auxflow/flow.h>

#define FLAG(name) AUXFLOW_FLAG_##name
#define MARKS (FLAG(IN_TX) | FLAG(INTERRUPTS_OFF) | FLAG(INTERRUPTS_TOGGLE))

static const struct {
	uint32_t flags; /* besides AUXFLOW_FLAG_BRANCH */
	const char *name;
} names[] = {
	{ FLAG(CONDITIONAL), "jcc" },
	{ 0, "jmp" },
	{ FLAG(CALL), "call" },
	{ FLAG(RETURN), "return" },
	{ FLAG(TRACE_BEGIN), "tr strt" },
	{ FLAG(TRACE_END), "tr end" },
	{ FLAG(ASYNC), "async" },
	{ FLAG(TX_ABORT), "tx abrt" },
	{ FLAG(CALL) | FLAG(SYSCALL), "syscall" },
	{ FLAG(RETURN) | FLAG(SYSCALL), "sysret" },
	{ FLAG(CALL) | FLAG(INTERRUPT), "int" },
	{ FLAG(CALL) | FLAG(INTERRUPT) | FLAG(ASYNC), "hw int" },
	{ FLAG(RETURN) | FLAG(INTERRUPT), "iret" },
	{ FLAG(CALL) | FLAG(VM_ENTRY), "vmentry" },
	{ FLAG(CALL) | FLAG(VM_EXIT), "vmexit" },
};

#define BEGIN_PREFIX "tr strt "
#define END_PREFIX "tr end  "

/* What a VM exit really carries. perf has no name for it, and prints "bcyh". */
#define REAL_VM_EXIT (FLAG(BRANCH) | FLAG(CALL) | FLAG(ASYNC) | FLAG(VM_EXIT))

static const char *find_name(uint32_t flags)
{
	for (size_t i = 0; i < AUXFLOW_COUNT(names); i++)
		if (flags == (names[i].flags | FLAG(BRANCH)))
			return names[i].name;
	return NULL;
}

void put_flag_letters(struct auxflow_text *out, uint32_t flags)
{
	static const char letters[] = "bcrosyiABExghDt";

	for (size_t bit = 0; flags; bit++, flags >>= 1)
		if (flags & 1)
			auxflow_text_append(out, bit < strlen(letters) ? &letters[bit] : "?", 1);
}

static void pad_to(struct auxflow_text *out, size_t end)
{
	if (out->length < end)
		auxflow_text_repeat(out, ' ', end - out->length);
}

/* perf 7 loses the letters, and prints only the parentheses. */
static void put_marks(struct auxflow_text *out, uint32_t marks, size_t end)
{
	if (!marks)
		return;
	pad_to(out, end - strlen("()") - (size_t)__builtin_popcount(marks));
	auxflow_text_string(out, "(");
	put_flag_letters(out, marks);
	auxflow_text_string(out, ")");
}

/* A prefix comes only before another kind of branch than a jump. Returns false for no name. */
static bool put_shortest_name(struct auxflow_text *out, uint32_t flags)
{
	static const struct {
		uint32_t flag;
		const char *text;
	} prefixes[] = { { 0, "" },
			 { FLAG(TRACE_BEGIN), BEGIN_PREFIX },
			 { FLAG(TRACE_END), END_PREFIX } };
	size_t end = out->length + FLAGS_WIDTH;

	for (size_t i = 0; i < AUXFLOW_COUNT(prefixes); i++) {
		const char *name = find_name(flags & ~(MARKS | prefixes[i].flag));

		if (name) {
			auxflow_text_string(out, prefixes[i].text);
			auxflow_text_string(out, name);
			put_marks(out, flags & MARKS, end);
			pad_to(out, end);
			return true;
		}
	}
	return false;
}

/* Any of the three parts can stand alone. A prefix before a name pushes the marks to the right. */
static bool put_prefixed_name(struct auxflow_text *out, uint32_t flags)
{
	const char *name = find_name(flags & ~(MARKS | FLAG(TRACE_BEGIN) | FLAG(TRACE_END)));
	size_t start = out->length;

	if (flags & (FLAG(TRACE_BEGIN) | FLAG(TRACE_END)))
		auxflow_text_string(out, flags & FLAG(TRACE_BEGIN) ? BEGIN_PREFIX : END_PREFIX);

	size_t end = (name ? out->length : start) + FLAGS_WIDTH;

	auxflow_text_string(out, name ? name : "");
	put_marks(out, flags & MARKS, end);
	return out->length > start;
}

void put_flags_as_perf(struct auxflow_text *out, const struct dialect *dialect, uint32_t flags)
{
	if (!(dialect->prefixed_flags ? put_prefixed_name : put_shortest_name)(out, flags))
		put_flag_letters(out, flags);
}

void put_flags(struct auxflow_text *out, const struct dialect *dialect, uint32_t flags)
{
	put_flags_as_perf(out, dialect,
			  (flags & ~MARKS) == REAL_VM_EXIT ? flags & ~(uint32_t)FLAG(ASYNC)
							   : flags);
}
