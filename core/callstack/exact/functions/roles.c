#include "callstack/exact/functions/roles.h"

#include <auxflow/util.h>
#include <fnmatch.h>

/* Routines that switch stacks are short, and written in assembly. */
#define LONGEST_SWITCH 1024

enum role role_by_name(const char *name)
{
	static const struct {
		const char *pattern;
		enum role role;
	} known[] = {
		{ "__x86_indirect_*", ROLE_STUB },
		{ "*_return_thunk", ROLE_STUB },
		{ "*_safe_ret", ROLE_STUB },
		{ "__llvm_retpoline_*", ROLE_STUB },
		{ "__SCT__*", ROLE_STUB },
		{ ".plt*", ROLE_STUB },
		{ "_dl_runtime_resolve*", ROLE_RESOLVER },
		{ "*setjmp", ROLE_SETJMP },
		{ "*longjmp*", ROLE_LONGJMP },
		{ "_Unwind_R*", ROLE_LONGJMP },
		{ "_Unwind_ForcedUnwind", ROLE_LONGJMP },
		{ "swapcontext", ROLE_SWITCH },
		{ "setcontext", ROLE_SWITCH },
		{ "*jump_fcontext", ROLE_SWITCH },
		{ "gogo", ROLE_SWITCH },
		{ "runtime.gogo", ROLE_SWITCH },
		{ "runtime.mcall", ROLE_MCALL },
		{ "runtime.morestack", ROLE_MORESTACK },
		{ "runtime.morestack.abi0", ROLE_MORESTACK },
		{ "runtime.goschedImpl", ROLE_SCHEDULER },
		{ "runtime.preemptPark", ROLE_SCHEDULER },
		{ "runtime.schedule", ROLE_SCHEDULER },
		{ "runtime.goexit", ROLE_GOEXIT },
		{ "runtime.goexit.abi0", ROLE_GOEXIT },
	};

	for (size_t i = 0; i < AUXFLOW_COUNT(known); i++)
		if (!fnmatch(known[i].pattern, name, 0))
			return known[i].role;
	return ROLE_PLAIN;
}

/* What cannot be read stays as it is. */
static void read_code(const struct auxflow_space *space, uint64_t address, void *code, size_t size)
{
	const struct auxflow_map *map = space ? auxflow_space_find(space, address) : NULL;

	if (map)
		auxflow_space_read(space, map, address, code, (int)size);
}

/* It is a stub if it starts as a PLT or a retpoline does. */
enum role role_by_code(const struct auxflow_space *space, uint64_t start)
{
	static const char *const starts[] = {
		"\xff\x35",
		"\xff\x25",
		"\xf2\xff\x25",
		"\xf3\x0f\x1e\xfa\xff\x25",
		"\xf3\x0f\x1e\xfa\xf2\xff\x25",
	};
	static const char capture[] = "\xf3\x90\x0f\xae\xe8";
	char code[16] = { 0 };

	read_code(space, start, code, sizeof(code));
	for (size_t i = 0; i < AUXFLOW_COUNT(starts); i++)
		if (!strncmp(code, starts[i], strlen(starts[i])))
			return ROLE_STUB;
	return code[0] == '\xe8' && !memcmp(code + 5, capture, strlen(capture)) ? ROLE_STUB
										: ROLE_PLAIN;
}

bool code_enters_resolver(const struct auxflow_space *space, uint64_t address)
{
	uint8_t push[6] = { 0 };

	read_code(space, address - sizeof(push), push, sizeof(push));
	return push[0] == 0xff && push[1] == 0x35;
}

bool code_is_sigreturn(const struct auxflow_space *space, uint64_t address)
{
	static const uint8_t with_rax[] = { 0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05 };
	static const uint8_t with_eax[] = { 0xb8, 15, 0, 0, 0, 0x0f, 0x05 };
	uint8_t code[sizeof(with_rax)] = { 0 };

	read_code(space, address, code, sizeof(code));
	return !memcmp(code, with_rax, sizeof(with_rax)) ||
	       !memcmp(code, with_eax, sizeof(with_eax));
}

/* Whether the three bytes are a MOV or XCHG to RSP from anything but RBP or the frame. */
static bool loads_stack_pointer(const uint8_t *code)
{
	enum {
		RSP = 4,
		RBP = 5
	};
	unsigned reg = (code[0] & 4U) << 1 | (code[2] >> 3 & 7U);
	unsigned base = (code[0] & 1U) << 3 | (code[2] & 7U);
	bool is_register = code[2] >= 0xc0, is_rip_relative = (code[2] & 0xc7) == RBP;

	if ((code[0] & 0xf8) != 0x48)
		return false;
	if (code[1] == 0x89)
		return is_register && base == RSP && reg != RBP;
	return (code[1] == 0x8b || code[1] == 0x87) && reg == RSP &&
	       (base != RBP || is_rip_relative);
}

bool code_switches_stacks(const struct auxflow_space *space, uint64_t address)
{
	struct function_bounds bounds = bounds_at(space, address);
	uint64_t size = bounds.offset - bounds.start;
	uint8_t code[LONGEST_SWITCH] = { 0 };

	if (bounds.start == BOUNDS_UNKNOWN || size < 4 || size > sizeof(code))
		return false;
	read_code(space, address - size, code, size);
	/* An inlined retpoline has just stored its target at (%rsp). */
	if (code[size - 3] == 0x89 && code[size - 1] == 0x24)
		return false;
	for (size_t i = 0; i + 3 <= size; i++)
		if (loads_stack_pointer(code + i))
			return true;
	return false;
}
