/* Reading instructions from an address space. */
#ifndef CODE_READER_H
#define CODE_READER_H

#include "pt/walk/state.h"

#include <auxflow/x86.h>

enum code_error {
	CODE_OK,
	CODE_NO_GUEST_MACHINE,
	CODE_NO_GUEST_THREAD,
	CODE_NO_THREAD,
	CODE_NO_MAP,
	CODE_NO_FILE,
	CODE_READ_FAILED,
	CODE_NOT_AN_INSTRUCTION,
};

/* Set @space and zero @map to begin. It reads ahead, so go through the code in order. */
struct code_reader {
	const struct auxflow_space *space;
	const struct auxflow_map *map;
	bool is_64_bit, lacks_apx;
	uint64_t start; /* the address of @window */
	int size;
	uint8_t window[128];
};

static inline void code_reader_open(struct code_reader *code, const struct auxflow_space *space)
{
	code->space = space;
	code->map = NULL;
}

enum code_error code_reader_decode(struct code_reader *code, uint64_t address,
				   struct auxflow_x86_instruction *instruction);

/* For the instruction that was just decoded at @address. */
struct code_instruction code_reader_copy(const struct code_reader *code, uint64_t address,
					 const struct auxflow_x86_instruction *instruction);
bool pt_code_is_int1(const struct code_reader *code, uint64_t address,
		     const struct auxflow_x86_instruction *instruction);
bool code_emulates_ptwrite(const struct code_reader *code, uint64_t address,
			   const struct auxflow_x86_instruction *instruction);

#endif
