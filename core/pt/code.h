/* Reading instructions from an address space. */
#ifndef PT_CODE_H
#define PT_CODE_H

#include "pt/state.h"

#include <auxflow/x86.h>

enum pt_code_trouble {
	PT_CODE_OK,
	PT_NO_GUEST_MACHINE,
	PT_NO_GUEST_THREAD,
	PT_NO_THREAD,
	PT_NO_MAP,
	PT_NO_FILE,
	PT_READ_FAILED,
	PT_NOT_AN_INSTRUCTION,
};

/* Set @space and zero @map to begin. It reads ahead, so go through the code in order. */
struct pt_code {
	const struct auxflow_space *space;
	const struct auxflow_map *map;
	bool is_64_bit, lacks_apx;
	uint64_t start; /* the address of @window */
	int size;
	uint8_t window[128];
};

static inline void pt_code_open(struct pt_code *code, const struct auxflow_space *space)
{
	code->space = space;
	code->map = NULL;
}

enum pt_code_trouble pt_code_decode(struct pt_code *code, uint64_t address,
				    struct auxflow_x86_instruction *instruction);

/* For the instruction that was just decoded at @address. */
struct pt_instruction pt_code_copy(const struct pt_code *code, uint64_t address,
				   const struct auxflow_x86_instruction *instruction);
bool pt_code_is_int1(const struct pt_code *code, uint64_t address,
		     const struct auxflow_x86_instruction *instruction);
bool pt_code_emulates_ptwrite(const struct pt_code *code, uint64_t address,
			      const struct auxflow_x86_instruction *instruction);

#endif
