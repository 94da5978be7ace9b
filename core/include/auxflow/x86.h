/*
 * Finds the lengths and branch kinds of x86 instructions, for plugins that walk code. The caller
 * owns the bytes and the result, and any thread may call.
 */
#ifndef AUXFLOW_X86_H
#define AUXFLOW_X86_H

#include <auxflow/flow.h>

/* What a tracer must record for the decoder to follow the instruction. */
enum auxflow_x86_branch {
	AUXFLOW_X86_NO_BRANCH,
	AUXFLOW_X86_CONDITIONAL,
	AUXFLOW_X86_DIRECT,
	AUXFLOW_X86_INDIRECT,
};

struct auxflow_x86_instruction {
	uint8_t length;
	uint8_t branch;	      /* enum auxflow_x86_branch */
	uint16_t flags;	      /* AUXFLOW_FLAG_* */
	int32_t displacement; /* from its end, for a conditional or direct branch */
};

/*
 * Accepts what perf does, invalid opcodes included, and newer instructions too. It returns false if
 * @size bytes hold no instruction.
 */
AUXFLOW_API bool auxflow_x86_decode(const uint8_t *code, size_t size, bool is_64_bit,
				    struct auxflow_x86_instruction *instruction);

#endif
