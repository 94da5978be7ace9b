/* The opcode maps. Each opcode has one letter, its format, that says which bytes follow it. */
#ifndef ARCH_X86_OPCODE_MAPS_H
#define ARCH_X86_OPCODE_MAPS_H

#include <stdint.h>

/*
 * Without a ModRM byte:                        With one:
 *   .  nothing                                   M  nothing more
 *   b  8 bits                                    B  8 bits
 *   w  16 bits                                   D  32 bits
 *   z  16 or 32 bits, by operand size            Z  16 or 32 bits
 *   j  the same, but always 32 in 64-bit code    E  as M, but only under EVEX
 *   v  16, 32 or 64 bits                         F  as B, but only under EVEX
 *   n  ENTER's 16 and 8 bits                     0 to 9, g, k  groups: the reg field decides
 *   o  an absolute address
 *   p  a far pointer                           -  not an instruction
 */
#define X86_BLOCK_WIDTH 17
#define X86_VECTOR_MAPS 8

typedef char x86_map[16][4 * X86_BLOCK_WIDTH];

extern const char x86_one_byte_map[16][X86_BLOCK_WIDTH];
extern const x86_map x86_escape_maps[3];
extern const x86_map x86_vector_maps[X86_VECTOR_MAPS];

/* @selector is 0 to 3, as in the pp field of VEX. */
static inline char x86_format(const x86_map map, uint8_t opcode, unsigned selector)
{
	return map[opcode >> 4][selector * X86_BLOCK_WIDTH + (opcode & 15)];
}

#endif
