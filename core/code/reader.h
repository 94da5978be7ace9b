/* Reads instructions from an address space, on any thread. */
#ifndef CODE_READER_H
#define CODE_READER_H

#include <auxflow/flow.h>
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

/* The bytes beyond its length are zero. */
struct code_instruction {
	uint8_t bytes[16];
	uint16_t flags;
	uint16_t length;
};

/* It reads ahead, so it is quickest if it goes through the code in order. */
struct code_reader {
	const struct auxflow_space *space;
	const struct auxflow_map *map;
	bool is_64_bit;
	uint32_t quirks; /* AUXFLOW_IMAGE_QUIRK_* */
	uint64_t start;	 /* the address of @window */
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
bool code_is_int1(const struct code_reader *code, uint64_t address,
		  const struct auxflow_x86_instruction *instruction);
bool code_emulates_ptwrite(const struct code_reader *code, uint64_t address,
			   const struct auxflow_x86_instruction *instruction);

static inline bool code_is_return(uint32_t flags)
{
	return flags == (AUXFLOW_FLAG_BRANCH | AUXFLOW_FLAG_RETURN);
}

/* A call to the next instruction only reads the address, and is never returned from. */
static inline bool code_pushes_return(const struct auxflow_x86_instruction *instruction)
{
	return instruction->flags == (AUXFLOW_FLAG_BRANCH | AUXFLOW_FLAG_CALL) &&
	       (instruction->branch != AUXFLOW_X86_DIRECT || instruction->displacement);
}

static inline uint64_t code_target_of(uint64_t address,
				      const struct auxflow_x86_instruction *branch)
{
	return address + branch->length + (uint64_t)(int64_t)branch->displacement;
}

#endif
