#include "names.h"

#include <string.h>

enum {
	FIRST_XMM_BIT = 32,
	TYPE_SHIFT = 20,
	SPECULATION_SHIFT = 24,
	NEW_TYPE_SHIFT = 26,
};

static const char *x86_register_name(unsigned bit)
{
	static const char *const general[] = {
		"AX", "BX", "CX", "DX", "SI", "DI", "BP",  "SP",  "IP",	 "FLAGS", "CS",	 "SS",
		"DS", "ES", "FS", "GS", "R8", "R9", "R10", "R11", "R12", "R13",	  "R14", "R15",
	};
	/* Each takes two bits. */
	static const char *const vector[] = {
		"XMM0", "XMM1", "XMM2",	 "XMM3",  "XMM4",  "XMM5",  "XMM6",  "XMM7",
		"XMM8", "XMM9", "XMM10", "XMM11", "XMM12", "XMM13", "XMM14", "XMM15",
	};

	if (bit < AUXFLOW_COUNT(general))
		return general[bit];
	return bit >= FIRST_XMM_BIT && bit < 64 ? vector[(bit - FIRST_XMM_BIT) / 2] : "unknown";
}

static const char *arm64_register_name(unsigned bit)
{
	static const char *const names[] = {
		"x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",	 "x7",	"x8",  "x9",  "x10",
		"x11", "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21",
		"x22", "x23", "x24", "x25", "x26", "x27", "x28", "x29", "lr",  "sp",  "pc",
	};

	return bit < AUXFLOW_COUNT(names) ? names[bit] : "unknown";
}

const char *register_name(const char *arch, unsigned bit)
{
	if (!arch || strstr(arch, "86"))
		return x86_register_name(bit);
	if (strcmp(arch, "aarch64") == 0 || strcmp(arch, "arm64") == 0)
		return arm64_register_name(bit);
	return "unknown";
}

const char *branch_type_name(uint64_t flags)
{
	static const char *const types[] = {
		"",	  "COND",      "UNCOND",   "IND",  "CALL", "IND_CALL", "RET",	"SYSCALL",
		"SYSRET", "COND_CALL", "COND_RET", "ERET", "IRQ",  "SERROR",   "NO_TX",
	};
	/* The one value that is left says that the type is in a second field. */
	static const char *const new_types[] = {
		"FAULT_ALGN", "FAULT_DATA", "FAULT_INST", "ARCH_1",
		"ARCH_2",     "ARCH_3",	    "ARCH_4",	  "ARCH_5"
	};
	unsigned type = flags >> TYPE_SHIFT & 15, new_type = flags >> NEW_TYPE_SHIFT & 15;

	if (type < AUXFLOW_COUNT(types))
		return types[type];
	return new_type < AUXFLOW_COUNT(new_types) ? new_types[new_type] : "(null)";
}

const char *branch_speculation_name(uint64_t flags)
{
	static const char *const outcomes[] = { "", "SPEC_WRONG_PATH", "NON_SPEC_CORRECT_PATH",
						"SPEC_CORRECT_PATH" };

	return outcomes[flags >> SPECULATION_SHIFT & 3];
}
