/* The instruction decoder against named cases and against Zydis, and the disassembler. */
#include "support/support.h"

#include <Zydis/Zydis.h>
#include <auxflow/util.h>
#include <auxflow/x86.h>
#include <fcntl.h>
#include <gelf.h>
#include <private/image.h>
#include <unistd.h>

#define CODE(bytes) (const uint8_t *)(bytes), sizeof(bytes) - 1

enum {
	PLAIN = AUXFLOW_X86_NO_BRANCH,
	MAYBE = AUXFLOW_X86_CONDITIONAL,
	DIRECT = AUXFLOW_X86_DIRECT,
	INDIRECT = AUXFLOW_X86_INDIRECT,
	JUMP = AUXFLOW_FLAG_BRANCH,
	JCC = JUMP | AUXFLOW_FLAG_CONDITIONAL,
	CALL = JUMP | AUXFLOW_FLAG_CALL,
	RETURN = JUMP | AUXFLOW_FLAG_RETURN,
	IRET = RETURN | AUXFLOW_FLAG_INTERRUPT,
};

/* Each is exactly one instruction. */
static const struct named_case {
	const char *name;
	int bits;
	const uint8_t *code;
	size_t size;
	int branch, flags, displacement;
} named[] = {
	{ "backward jne", 64, CODE("\x75\xfe"), MAYBE, JCC, -2 },
	{ "long je", 64, CODE("\x0f\x84\x00\x01\x00\x00"), MAYBE, JCC, 256 },
	{ "loop", 64, CODE("\xe2\x10"), MAYBE, JCC, 16 },
	{ "call", 64, CODE("\xe8\xfb\xff\xff\xff"), DIRECT, CALL, -5 },
	{ "66 does not shorten a 64-bit jump", 64, CODE("\x66\xe9\x01\x00\x01\x00"), DIRECT, JUMP,
	  65537 },
	{ "66 shortens a 32-bit jump", 32, CODE("\x66\xe9\xf0\xff"), DIRECT, JUMP, -16 },
	{ "notrack jmp", 64, CODE("\x3e\xff\xe0"), INDIRECT, JUMP, 0 },
	{ "far call", 32, CODE("\x9a\x01\x02\x03\x04\x05\x06"), INDIRECT, CALL, 0 },
	{ "ret with a count", 64, CODE("\xc2\x08\x00"), INDIRECT, RETURN, 0 },
	{ "int 0x80", 32, CODE("\xcd\x80"), INDIRECT, CALL | AUXFLOW_FLAG_INTERRUPT, 0 },
	{ "iretq", 64, CODE("\x48\xcf"), INDIRECT, IRET, 0 },
	{ "syscall", 64, CODE("\x0f\x05"), INDIRECT, CALL | AUXFLOW_FLAG_SYSCALL, 0 },
	{ "sysretq", 64, CODE("\x48\x0f\x07"), INDIRECT, RETURN | AUXFLOW_FLAG_SYSCALL, 0 },
	{ "vmlaunch", 64, CODE("\x0f\x01\xc2"), INDIRECT, CALL | AUXFLOW_FLAG_VM_ENTRY, 0 },
	{ "vmresume", 64, CODE("\x0f\x01\xc3"), INDIRECT, CALL | AUXFLOW_FLAG_VM_ENTRY, 0 },
	{ "erets", 64, CODE("\xf2\x0f\x01\xca"), INDIRECT, IRET, 0 },
	{ "eretu", 64, CODE("\xf3\x0f\x01\xca"), INDIRECT, IRET, 0 },
	{ "clac", 64, CODE("\x0f\x01\xca"), PLAIN, 0, 0 },
	{ "jmpabs", 64, CODE("\xd5\x00\xa1\x01\x02\x03\x04\x05\x06\x07\x08"), INDIRECT, JUMP, 0 },
	{ "REX2 call", 64, CODE("\xd5\x10\xff\xd0"), INDIRECT, CALL, 0 },
	{ "REX2 movabs", 64, CODE("\xd5\x18\xb8\x01\x02\x03\x04\x05\x06\x07\x08"), PLAIN, 0, 0 },
	{ "REX2 imul", 64, CODE("\xd5\x90\xaf\xc1"), PLAIN, 0, 0 },
	{ "aad is no prefix", 32, CODE("\xd5\x0a"), PLAIN, 0, 0 },
	{ "APX add, 16 bits", 64, CODE("\x62\xf4\x7d\x18\x81\xc0\x34\x12"), PLAIN, 0, 0 },
	{ "urdmsr", 64, CODE("\xc4\xe7\x7b\xf8\xc0\x01\x02\x03\x04"), PLAIN, 0, 0 },
	{ "xbegin is no branch", 64, CODE("\xc7\xf8\x10\x00\x00\x00"), PLAIN, 0, 0 },
	{ "les is no prefix", 32, CODE("\xc4\x00"), PLAIN, 0, 0 },
	{ "16-bit address", 32, CODE("\x67\x8b\x06\x34\x12"), PLAIN, 0, 0 },
	{ "enter", 64, CODE("\xc8\x10\x00\x00"), PLAIN, 0, 0 },
	{ "quirk: an emulation mark is a prefix", 64, CODE("\x0f\x0bkvm\x0f\xa2"), PLAIN, 0, 0 },
	{ "quirk: a fifth prefix is an opcode", 64, CODE("\x26\x2e\x36\x3e\x64"), PLAIN, 0, 0 },
	{ "quirk: an undefined opcode has no operands", 64, CODE("\x0f\x04"), PLAIN, 0, 0 },
	{ "REX2 pcmpeqb is no je", 64, CODE("\xd5\x80\x74\xc0"), PLAIN, 0, 0 },
	{ "REX2 movnti is no ret", 64, CODE("\xd5\xd0\xc3\x11"), PLAIN, 0, 0 },
	{ "REX2 pop fs is no jmpabs", 64, CODE("\xd5\x80\xa1"), PLAIN, 0, 0 },
	{ "REX2 syscall", 64, CODE("\xd5\x80\x05"), INDIRECT, CALL | AUXFLOW_FLAG_SYSCALL, 0 },
	{ "uiret", 64, CODE("\xf3\x0f\x01\xec"), INDIRECT, IRET, 0 },
	{ "testui", 64, CODE("\xf3\x0f\x01\xed"), PLAIN, 0, 0 },
	{ "int1", 64, CODE("\xf1"), INDIRECT, CALL | AUXFLOW_FLAG_INTERRUPT, 0 },
	{ "movrs", 64, CODE("\x48\x0f\x38\x8b\x46\x08"), PLAIN, 0, 0 },
	{ "movrs, 16 bits", 64, CODE("\x66\x0f\x38\x8b\x06"), PLAIN, 0, 0 },
	{ "APX movrs", 64, CODE("\x62\xec\x7c\x08\x8b\x00"), PLAIN, 0, 0 },
	{ "vmovrsb", 64, CODE("\x62\xf5\x7f\x48\x6f\x08"), PLAIN, 0, 0 },
	{ "vcomxss", 64, CODE("\x62\xf1\x7e\x08\x2f\xc1"), PLAIN, 0, 0 },
	{ "vmulbf16", 64, CODE("\x62\xf5\x7d\x48\x59\xc1"), PLAIN, 0, 0 },
	{ "vminmaxpd", 64, CODE("\x62\xf3\xfd\x48\x52\xc1\x01"), PLAIN, 0, 0 },
	{ "tdpbf8ps", 64, CODE("\xc4\xe5\x68\xfd\xc1"), PLAIN, 0, 0 },
	{ "tileloaddrs", 64, CODE("\xc4\xe2\x7b\x4a\x04\x08"), PLAIN, 0, 0 },
	{ "rdmsr of a number", 64, CODE("\xc4\xe7\x7b\xf6\xc0\x01\x02\x03\x04"), PLAIN, 0, 0 },
	{ "a future opcode of 0F 38", 64, CODE("\x0f\x38\xff\x40\x01"), PLAIN, 0, 0 },
	{ "a future opcode of 0F 3A", 64, CODE("\x0f\x3a\xff\xc0\x01"), PLAIN, 0, 0 },
};

START_TEST(named_instructions)
{
	const struct named_case *want = &named[_i];
	struct auxflow_x86_instruction got;
	uint8_t padded[64] = { 0 };

	memcpy(padded, want->code, want->size);
	ck_assert_msg(auxflow_x86_decode(padded, sizeof(padded), want->bits == 64, &got) &&
			      got.length == want->size && got.branch == want->branch &&
			      got.flags == want->flags && got.displacement == want->displacement,
		      "%s", want->name);
	ck_assert(auxflow_x86_decode(want->code, want->size, want->bits == 64, &got));
	ck_assert(!auxflow_x86_decode(want->code, want->size - 1, want->bits == 64, &got));
}
END_TEST

START_TEST(refusals)
{
	struct auxflow_x86_instruction got;
	uint8_t prefixes[40];

	ck_assert(!auxflow_x86_decode(CODE("\xc5\xf8\x00\xc0\x00"), true, &got)); /* none */
	ck_assert(!auxflow_x86_decode(CODE("\xc4\xe6\x78\x58\xc0"), true, &got)); /* EVEX's */
	ck_assert(!auxflow_x86_decode(CODE("\x66\x0f\x38\x18\xc0"), true, &got)); /* VEX's */
	ck_assert(!auxflow_x86_decode(CODE("\x48\xea\x01\x02\x03\x04\x05\x06"), true, &got));
	memset(prefixes, 0x66, sizeof(prefixes));
	prefixes[15] = 0x90;
	ck_assert(!auxflow_x86_decode(prefixes, sizeof(prefixes), true, &got));
	ck_assert(auxflow_x86_decode(prefixes + 1, sizeof(prefixes) - 1, true, &got));
	ck_assert_int_eq(got.length, 15);
}
END_TEST

static int branch_by_zydis(const ZydisDecodedInstruction *instruction)
{
	switch (instruction->meta.category) {
	case ZYDIS_CATEGORY_COND_BR:
	case ZYDIS_CATEGORY_UNCOND_BR:
	case ZYDIS_CATEGORY_CALL:
		if (instruction->meta.isa_ext == ZYDIS_ISA_EXT_RTM)
			return PLAIN;
		if (instruction->meta.category == ZYDIS_CATEGORY_COND_BR)
			return MAYBE;
		return instruction->raw.imm[0].is_relative ? DIRECT : INDIRECT;
	case ZYDIS_CATEGORY_RET:
	case ZYDIS_CATEGORY_SYSCALL:
		return INDIRECT;
	case ZYDIS_CATEGORY_SYSRET:
		return instruction->mnemonic == ZYDIS_MNEMONIC_RSM ? PLAIN : INDIRECT;
	case ZYDIS_CATEGORY_INTERRUPT:
		return instruction->opcode >= 0xcc ? INDIRECT : PLAIN;
	default:
		return instruction->mnemonic == ZYDIS_MNEMONIC_VMLAUNCH ||
				       instruction->mnemonic == ZYDIS_MNEMONIC_UIRET ||
				       instruction->mnemonic == ZYDIS_MNEMONIC_VMRESUME
			       ? INDIRECT
			       : PLAIN;
	}
}

static bool has_prefix(const ZydisDecodedInstruction *instruction, uint8_t prefix)
{
	for (int i = 0; i < instruction->raw.prefix_count; i++) {
		if (instruction->raw.prefixes[i].value == prefix)
			return true;
	}
	return false;
}

static bool has_stray_rex(const ZydisDecodedInstruction *instruction)
{
	for (int i = 0; i < instruction->raw.prefix_count; i++) {
		if (instruction->raw.prefixes[i].value >> 4 == 4 &&
		    i != instruction->raw.prefix_count - 1)
			return true;
	}
	return false;
}

/* Where perf, and so auxflow, parts from the processor. Compilers emit none of these. */
static bool differs_in_perf(const ZydisDecodedInstruction *instruction)
{
	uint8_t opcode = instruction->opcode;

	switch (instruction->meta.isa_ext) {
	case ZYDIS_ISA_EXT_AMD3DNOW:
	case ZYDIS_ISA_EXT_FMA4:
	case ZYDIS_ISA_EXT_KNC:
	case ZYDIS_ISA_EXT_KNCV:
	case ZYDIS_ISA_EXT_SSE4A:
	case ZYDIS_ISA_EXT_XOP:
		return true;
	default:
		break;
	}
	if (has_stray_rex(instruction) || instruction->encoding == ZYDIS_INSTRUCTION_ENCODING_XOP ||
	    instruction->encoding == ZYDIS_INSTRUCTION_ENCODING_MVEX)
		return true;
	if (instruction->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY ||
	    instruction->opcode_map != ZYDIS_OPCODE_MAP_0F)
		return false;
	if (opcode >> 4 == 4 || opcode >> 4 == 9) /* CMOVcc and SETcc behind F2 or F3 */
		return has_prefix(instruction, 0xf2) || has_prefix(instruction, 0xf3);
	if (opcode >> 2 == 8) /* control and debug registers, with an ignored mod field */
		return instruction->raw.modrm.mod != 3;
	return opcode == 0x19 || opcode == 0x1d || opcode == 0xff; /* reserved NOPs, UD0 */
}

/* Returns the length if both decoders were asked and agree, and 0 if there was nothing to ask. */
static size_t compare_with_zydis(const uint8_t *code, size_t size, bool is_64_bit)
{
	struct auxflow_x86_instruction got;
	ZydisDecodedInstruction want;
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder,
			 is_64_bit ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LEGACY_32,
			 is_64_bit ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
	if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, NULL, code, size, &want)) ||
	    differs_in_perf(&want))
		return 0;
	/* Not ck_assert(), which writes to a file each time that it passes. */
	if (!auxflow_x86_decode(code, size, is_64_bit, &got) || got.length != want.length ||
	    got.branch != branch_by_zydis(&want) ||
	    ((got.branch == MAYBE || got.branch == DIRECT) &&
	     got.displacement != want.raw.imm[0].value.s))
		ck_abort_msg("%s, starting %02x %02x %02x %02x %02x",
			     ZydisMnemonicGetString(want.mnemonic), code[0], code[1], code[2],
			     code[3], code[4]);
	return want.length;
}

START_TEST(random_instructions_agree_with_zydis)
{
	static const char *const starts[] = {
		"",	    "\x66",	    "\x67",	"\x48",	    "\x0f",
		"\x66\x0f", "\xf2\x0f",	    "\xf3\x0f", "\x0f\x38", "\x66\x0f\x38",
		"\x0f\x3a", "\x66\x0f\x3a", "\xc5",	"\xc4\xe2", "\xc4\xe3",
		"\x62\xf1", "\x62\xf2",	    "\x62\xf3", "\x62\xf5", "\x62\xf6",
	};
	size_t compared = 0;

	for (uint64_t round = 0; round < 1000000; round++) {
		uint64_t random[2] = { auxflow_hash(1, round), auxflow_hash(2, round) };
		const char *start = starts[round % AUXFLOW_COUNT(starts)];

		memcpy(random, start, strlen(start));
		compared += !!compare_with_zydis((uint8_t *)random, sizeof(random), _i);
	}
	ck_assert_uint_gt(compared, 200000);
}
END_TEST

START_TEST(this_program_agrees_with_zydis)
{
	int file = open("/proc/self/exe", O_RDONLY);
	size_t compared = 0;
	GElf_Shdr header;
	Elf *elf;

	elf_version(EV_CURRENT);
	elf = elf_begin(file, ELF_C_READ_MMAP, NULL);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const Elf_Data *data = elf_getdata(section, NULL);

		if (!(gelf_getshdr(section, &header)->sh_flags & SHF_EXECINSTR))
			continue;
		for (size_t at = 0, length = 1; length && at < data->d_size; at += length) {
			length = compare_with_zydis((uint8_t *)data->d_buf + at, data->d_size - at,
						    true);
			compared++;
		}
	}
	elf_end(elf);
	close(file);
	ck_assert_uint_gt(compared, 1000);
}
END_TEST

static const struct text_case {
	const uint8_t *code;
	size_t size;
	int bits;
	const char *mnemonic, *operands;
	uint64_t target;
} texts[] = {
	{ CODE("\xc3"), 64, "ret", "", 0 },
	{ CODE("\x48\x89\xe5"), 64, "mov", "%rsp, %rbp", 0 },
	{ CODE("\x48\x8b\x05\x0a\x00\x00\x00"), 64, "mov", "0xa(%rip), %rax", 0 },
	{ CODE("\xe8\x0b\x00\x00\x00"), 64, "call", "0x1010", 0x1010 },
	{ CODE("\xff\xd0"), 64, "call", "*%rax", 0 },
	{ CODE("\xf0\x0f\xb1\x0a"), 32, "lock cmpxchg", "%ecx, (%edx)", 0 },
	{ CODE("\x68\x00\x20\x00\x00"), 32, "push", "$0x2000", 0x2000 },
};

START_TEST(disassembly)
{
	const struct text_case *want = &texts[_i];
	struct auxflow_x86_text got;

	ck_assert(auxflow_x86_disassemble(want->code, want->size, want->bits == 64, 0x1000, &got));
	ck_assert_str_eq(got.mnemonic, want->mnemonic);
	ck_assert_str_eq(got.operands, want->operands);
	ck_assert_uint_eq(got.length, want->size);
	ck_assert_uint_eq(got.has_target ? got.target : 0, want->target);
	ck_assert(!auxflow_x86_disassemble(want->code, want->size - 1, want->bits == 64, 0, &got));
}
END_TEST

Suite *test_suite(void)
{
	TCase *cases;
	Suite *suite = test_new_suite("x86", &cases);

	tcase_add_loop_test(cases, named_instructions, 0, AUXFLOW_COUNT(named));
	tcase_add_test(cases, refusals);
	tcase_add_loop_test(cases, random_instructions_agree_with_zydis, 0, 2);
	tcase_add_test(cases, this_program_agrees_with_zydis);
	tcase_add_loop_test(cases, disassembly, 0, AUXFLOW_COUNT(texts));
	return suite;
}
