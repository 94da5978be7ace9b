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

static bool put_name(struct auxflow_text *out, uint32_t flags)
{
	static const struct {
		uint32_t flag;
		const char *text;
	} prefixes[] = { { 0, "" },
			 { FLAG(TRACE_BEGIN), "tr strt " },
			 { FLAG(TRACE_END), "tr end  " } };

	if (flags == REAL_VM_EXIT)
		flags &= ~(uint32_t)FLAG(ASYNC);
	for (size_t i = 0; i < AUXFLOW_COUNT(prefixes); i++) {
		const char *name = find_name(flags & ~prefixes[i].flag);

		if (name) {
			auxflow_text_string(out, prefixes[i].text);
			auxflow_text_string(out, name);
			return true;
		}
	}
	return false;
}

static void pad_to(struct auxflow_text *out, size_t end)
{
	while (out->length < end && !out->failed)
		auxflow_text_append(out, " ", 1);
}

void put_flags(struct auxflow_text *out, uint32_t flags)
{
	size_t start = out->length;
	uint32_t marks = flags & MARKS;

	if (!put_name(out, flags & ~marks)) {
		put_flag_letters(out, flags);
		return;
	}
	if (marks) {
		pad_to(out, start + FLAGS_WIDTH - strlen("()") - (size_t)__builtin_popcount(marks));
		auxflow_text_string(out, "(");
		put_flag_letters(out, marks);
		auxflow_text_string(out, ")");
	}
	pad_to(out, start + FLAGS_WIDTH);
}
