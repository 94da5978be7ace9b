/* Reads the traced program's code as perf does for a sample. Any thread may call these. */
#ifndef COMPAT_SAMPLE_CODE_H
#define COMPAT_SAMPLE_CODE_H

#include "options/dialect.h"
#include <auxflow/flow.h>

struct auxflow_x86_instruction;

struct code {
	uint64_t address;
	const uint8_t *bytes;
	size_t size;
	uint8_t cpumode;
	bool is_64_bit;
};

static inline uint8_t mode_of_address(uint64_t address)
{
	return address >> 63 ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
}

/* Reads into @buffer at most code->size bytes at code->address, and fills in the rest. */
bool read_code(const struct auxflow_context *context, struct code *code, uint8_t *buffer);

/* Decodes the first instruction as the dialect's perf does. */
bool decode_code(const struct dialect *dialect, const struct code *code,
		 struct auxflow_x86_instruction *instruction);

/*
 * The size is 0 if the instruction is not known. If the sample does not bring it, it is read into
 * the 16 bytes of @buffer.
 */
struct code sample_instruction(const struct dialect *dialect,
			       const struct auxflow_recording *recording,
			       const struct auxflow_sample *sample, uint8_t *buffer);

#endif
