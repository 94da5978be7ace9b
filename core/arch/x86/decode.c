/*
 * Lengths and branch kinds. Zydis is not used here for two reasons. Even its minimal mode takes
 * about five times as long per instruction (on the text of libc), which shows whenever code is seen
 * for the first time. And it refuses invalid encodings that perf walks through, so that the output
 * for a stale binary would differ.
 */
#include "arch/x86/opcode_maps.h"

#include <auxflow/x86.h>
#include <private/image.h>
#include <string.h>

#define MAX_LENGTH 15
/* Parsing runs on without checks, and the length is judged at the end. It reads no further: */
#define READ_AHEAD 32
/* The size of an immediate that makes any instruction too long. */
#define INVALID (MAX_LENGTH + 1)

enum encoding {
	ONE_BYTE,
	TWO_BYTE,
	REX2, /* in map 0 */
	NEVER_A_BRANCH,
};

struct parse {
	const uint8_t *code;
	unsigned at;
	bool is_64_bit, knows_apx, is_strict;
	bool short_address; /* 67 */
	unsigned operand_size;
	unsigned selector; /* the last prefix, if it is 66, F3 or F2: 1, 2 or 3 */
	enum encoding encoding;
	unsigned opcode, modrm;
};

/* A bit for each legacy prefix. The lowest three are in the order of the selectors. */
static const uint16_t prefix_bits[256] = {
	[0x66] = 1 << 0, [0xf3] = 1 << 1, [0xf2] = 1 << 2,  [0x67] = 1 << 3,
	[0xf0] = 1 << 4, [0x26] = 1 << 5, [0x2e] = 1 << 6,  [0x36] = 1 << 7,
	[0x3e] = 1 << 8, [0x64] = 1 << 9, [0x65] = 1 << 10,
};

/* The formats of a group's members, by the reg field. */
static const char *const groups[128] = {
	['0'] = "BBMMMMMM", /* TEST, NOT, NEG, MUL and DIV on bytes */
	['1'] = "ZZMMMMMM", /* and on words */
	['2'] = "MMBMBMBM", /* shifts of packed words */
	['3'] = "BBBMBMBM", /* of doublewords, with rotations */
	['4'] = "MMBMMMBM", /* of quadwords */
	['5'] = "MMBBMMBB", /* and of whole registers */
	['6'] = "--B-B-B-", /* the same under VEX: words */
	['7'] = "BBB-B-B-", /* doublewords */
	['8'] = "--BB--BB", /* quadwords */
	['9'] = "--MM----", /* VLDMXCSR, VSTMXCSR */
	['g'] = "-MM--MM-", /* gather and scatter prefetches */
	['k'] = "-MMM----", /* BLSR, BLSMSK, BLSI */
};

/* Xen and KVM mark an instruction to emulate with UD2 and their name. perf takes all as one. */
static void skip_emulation_mark(struct parse *parse)
{
	if (!memcmp(parse->code, "\x0f\x0bxen", 5) || !memcmp(parse->code, "\x0f\x0bkvm", 5))
		parse->at = 5;
}

/* perf keeps four different prefixes, and takes a fifth for an opcode. */
static void read_legacy_prefixes(struct parse *parse)
{
	unsigned seen = 0, different = 0;

	for (; parse->at < MAX_LENGTH; parse->at++) {
		unsigned bit = prefix_bits[parse->code[parse->at]];

		if (!bit || (!(seen & bit) && different++ == 4))
			break;
		seen |= bit;
		parse->selector = bit < 4 ? bit : bit == 4 ? 3 : 0;
	}
	parse->operand_size = seen & prefix_bits[0x66] ? 2 : 4;
	parse->short_address = seen & prefix_bits[0x67];
}

static char one_byte_format(uint8_t opcode)
{
	return x86_one_byte_map[opcode >> 4][opcode & 15];
}

/* Intel gives all new opcodes of a map one format, so their lengths are known before they exist. */
static char format_by_map(unsigned map, uint8_t opcode)
{
	static const char formats[X86_VECTOR_MAPS + 1] = "-MMBMMMD";
	bool has_byte =
		(opcode & 0xfc) == 0x70 || opcode == 0xc2 || (opcode >= 0xc4 && opcode <= 0xc6);

	if (map == 1 && has_byte)
		return 'B';
	return formats[map];
}

static char read_legacy_opcode(struct parse *parse)
{
	const uint8_t *code = parse->code;
	unsigned map = 0;
	char format;

	parse->opcode = code[parse->at++];
	if (parse->opcode != 0x0f)
		return one_byte_format(parse->opcode);
	parse->encoding = TWO_BYTE;
	parse->opcode = code[parse->at++];
	if (parse->opcode == 0x38 || parse->opcode == 0x3a) {
		map = parse->opcode == 0x38 ? 1 : 2;
		parse->encoding = NEVER_A_BRANCH;
		parse->opcode = code[parse->at++];
	}
	format = x86_format(x86_escape_maps[map], parse->opcode, parse->selector);
	if (map && format == '.')
		return format_by_map(map + 1, parse->opcode);
	return format == 'E' ? '-' : format;
}

static char read_rex2_opcode(struct parse *parse)
{
	uint8_t payload = parse->code[parse->at + 1];

	parse->encoding = payload & 0x80 ? TWO_BYTE : REX2;
	parse->opcode = parse->code[parse->at + 2];
	parse->at += 3;
	if (payload & 8)
		parse->operand_size = 8;
	if (payload & 0x80)
		return x86_format(x86_escape_maps[0], parse->opcode, parse->selector);
	return one_byte_format(parse->opcode);
}

static char read_vector_opcode(struct parse *parse)
{
	const uint8_t *prefix = parse->code + parse->at;
	bool is_evex = prefix[0] == 0x62, is_short = prefix[0] == 0xc5;
	unsigned map = is_short ? 1 : prefix[1] & (is_evex ? 7 : 31);
	uint8_t mode = prefix[is_short ? 1 : 2];
	char format;

	parse->encoding = NEVER_A_BRANCH;
	parse->at += is_evex ? 4 : is_short ? 2 : 3;
	parse->opcode = parse->code[parse->at++];
	if (map >= X86_VECTOR_MAPS || (!is_evex && (map == 4 || map == 6)))
		return '-';
	if (!parse->knows_apx && (map == 4 || map == 7))
		return '-';
	/* Only APX has immediates of the operand size. perf takes EVEX's z bit for W. */
	if ((mode & 0x83) == 1)
		parse->operand_size = 2;
	else if (is_evex && parse->is_64_bit && (prefix[3] & 0x80))
		parse->operand_size = 8;
	format = x86_format(x86_vector_maps[map], parse->opcode, mode & 3);
	if ((!format || format == '-') && (is_evex || map > 1))
		return format_by_map(map, parse->opcode);
	return !is_evex && (format == 'E' || format == 'F') ? '-' : format;
}

/* In 32-bit code these bytes are BOUND, LES and LDS, unless a register operand would follow. */
static bool at_vector_prefix(const struct parse *parse)
{
	const uint8_t *next = parse->code + parse->at;

	return (next[0] == 0x62 || (next[0] & 0xfe) == 0xc4) &&
	       (parse->is_64_bit || next[1] >= 0xc0);
}

/* POP has 0 in the reg field. In 32-bit code XOP is told from it as VEX is from LES. */
static bool at_xop_prefix(const struct parse *parse)
{
	const uint8_t *next = parse->code + parse->at;

	return next[0] == 0x8f && (next[1] & 0x38) && (parse->is_64_bit || next[1] >= 0xc0);
}

static char read_xop_opcode(struct parse *parse)
{
	static const char formats[32] = { [8] = 'B', [9] = 'M', [10] = 'D' };
	char format = formats[parse->code[parse->at + 1] & 31];

	parse->encoding = NEVER_A_BRANCH;
	parse->at += 4;
	if (!format)
		return '-';
	return format;
}

/* Only wrong code has these bytes, but their lengths decide where a walk through it leads. */
static char read_strict_opcode(struct parse *parse)
{
	static const bool is_only_32_bit[256] = {
		[0x82] = true, [0x9a] = true, [0xd4] = true, [0xea] = true
	};

	if (at_xop_prefix(parse))
		return read_xop_opcode(parse);
	if (!parse->is_64_bit || !is_only_32_bit[parse->code[parse->at]])
		return read_legacy_opcode(parse);
	parse->opcode = parse->code[parse->at++];
	return '.';
}

static char read_opcode(struct parse *parse)
{
	uint8_t next = parse->code[parse->at];

	if (parse->is_64_bit && next == 0xd5 && parse->knows_apx)
		return read_rex2_opcode(parse);

	unsigned has_rex = parse->is_64_bit & (next >> 4 == 4);

	parse->at += has_rex;
	parse->operand_size = has_rex & next >> 3 ? 8 : parse->operand_size;
	if (at_vector_prefix(parse))
		return read_vector_opcode(parse);
	return parse->is_strict ? read_strict_opcode(parse) : read_legacy_opcode(parse);
}

/*
 * Which bytes follow an opcode is as good as random, so the next functions use tables and
 * arithmetic where the processor would guess a branch wrongly.
 */

/* The size of the ModRM byte, the SIB byte and the displacement together. */
static unsigned operand_length(const struct parse *parse)
{
	const uint8_t *operand = parse->code + parse->at;
	unsigned mod = operand[0] >> 6, base = operand[0] & 7;

	if (parse->short_address && !parse->is_64_bit)
		return mod == 3 ? 1 : 1 + (mod ? mod : base == 6 ? 2 : 0);

	unsigned has_sib = (mod != 3) & (base == 4);
	unsigned has_no_base = (mod == 0) & ((base == 5) | (has_sib & ((operand[1] & 7) == 5)));

	return 1 + has_sib + (mod == 1) + 4 * ((mod == 2) | has_no_base);
}

#define SIZES(for_2, for_4, for_8)                                                                 \
	{                                                                                          \
		INVALID - (for_2), INVALID - (for_4), INVALID - (for_8)                            \
	}

/* INVALID less the size of the immediate, by format and by an operand size of 2, 4 or 8 bytes. */
static const uint8_t immediates[128][4] = {
	['.'] = SIZES(0, 0, 0), ['M'] = SIZES(0, 0, 0),	      ['E'] = SIZES(0, 0, 0),
	['b'] = SIZES(1, 1, 1), ['B'] = SIZES(1, 1, 1),	      ['F'] = SIZES(1, 1, 1),
	['w'] = SIZES(2, 2, 2), ['n'] = SIZES(3, 3, 3),	      ['D'] = SIZES(4, 4, 4),
	['z'] = SIZES(2, 4, 4), ['Z'] = SIZES(2, 4, 4),	      ['j'] = SIZES(2, 4, 4),
	['v'] = SIZES(2, 4, 8), ['p'] = SIZES(4, 6, INVALID),
};

/* Steps over the operand that @format has, if any. Returns the size of the immediate, or INVALID.
 */
static unsigned read_operands(struct parse *parse, char format)
{
	uint8_t modrm = parse->code[parse->at];

	if (groups[(int)format])
		format = groups[(int)format][modrm >> 3 & 7];

	unsigned if_operand = -(unsigned)(format >= 'A' && format <= 'Z');

	parse->modrm = modrm & if_operand;
	parse->at += operand_length(parse) & if_operand;
	if (format == 'o')
		return (parse->is_64_bit ? 8 : 4) >> parse->short_address;
	if (parse->operand_size == 2 && format == 'j' && parse->is_64_bit)
		return 4;
	return INVALID - immediates[(int)format][parse->operand_size / 4];
}

enum transfer {
	NONE,
	CONDITIONAL,
	JUMP,
	CALL,
	INDIRECT_JUMP,
	INDIRECT_CALL,
	RETURN,
	INTERRUPT,
	INTERRUPT_RETURN,
	SYSTEM_CALL,
	SYSTEM_RETURN,
	VM_ENTRY,
};

#define TRANSFER(kind, more)                                                                       \
	{                                                                                          \
		.branch = AUXFLOW_X86_##kind, .flags = AUXFLOW_FLAG_BRANCH | (more)                \
	}

static const struct auxflow_x86_instruction transfers[] = {
	[CONDITIONAL] = TRANSFER(CONDITIONAL, AUXFLOW_FLAG_CONDITIONAL),
	[JUMP] = TRANSFER(DIRECT, 0),
	[CALL] = TRANSFER(DIRECT, AUXFLOW_FLAG_CALL),
	[INDIRECT_JUMP] = TRANSFER(INDIRECT, 0),
	[INDIRECT_CALL] = TRANSFER(INDIRECT, AUXFLOW_FLAG_CALL),
	[RETURN] = TRANSFER(INDIRECT, AUXFLOW_FLAG_RETURN),
	[INTERRUPT] = TRANSFER(INDIRECT, AUXFLOW_FLAG_CALL | AUXFLOW_FLAG_INTERRUPT),
	[INTERRUPT_RETURN] = TRANSFER(INDIRECT, AUXFLOW_FLAG_RETURN | AUXFLOW_FLAG_INTERRUPT),
	[SYSTEM_CALL] = TRANSFER(INDIRECT, AUXFLOW_FLAG_CALL | AUXFLOW_FLAG_SYSCALL),
	[SYSTEM_RETURN] = TRANSFER(INDIRECT, AUXFLOW_FLAG_RETURN | AUXFLOW_FLAG_SYSCALL),
	[VM_ENTRY] = TRANSFER(INDIRECT, AUXFLOW_FLAG_CALL | AUXFLOW_FLAG_VM_ENTRY),
};

static enum transfer one_byte_transfer(const struct parse *parse)
{
	static const uint8_t by_opcode[256] = {
		[0x9a] = INDIRECT_CALL, [0xc2] = RETURN,      [0xc3] = RETURN,
		[0xca] = RETURN,	[0xcb] = RETURN,      [0xcc] = INTERRUPT,
		[0xcd] = INTERRUPT,	[0xce] = INTERRUPT,   [0xcf] = INTERRUPT_RETURN,
		[0xe0] = CONDITIONAL,	[0xe1] = CONDITIONAL, [0xe2] = CONDITIONAL,
		[0xe3] = CONDITIONAL,	[0xe8] = CALL,	      [0xe9] = JUMP,
		[0xea] = INDIRECT_JUMP, [0xeb] = JUMP,	      [0xf1] = INTERRUPT,
	};
	static const uint8_t by_reg[8] = {
		[2] = INDIRECT_CALL, [3] = INDIRECT_CALL, [4] = INDIRECT_JUMP, [5] = INDIRECT_JUMP
	};

	if (parse->opcode == 0xff)
		return by_reg[parse->modrm >> 3 & 7];
	return (parse->opcode >> 4 == 7) * CONDITIONAL | by_opcode[parse->opcode];
}

static enum transfer two_byte_transfer(const struct parse *parse)
{
	static const uint8_t by_opcode[256] = {
		[0x05] = SYSTEM_CALL,
		[0x07] = SYSTEM_RETURN,
		[0x34] = SYSTEM_CALL,
		[0x35] = SYSTEM_RETURN,
	};

	if (parse->opcode == 0x01 && (parse->modrm == 0xc2 || parse->modrm == 0xc3))
		return VM_ENTRY;
	if (parse->opcode == 0x01 && parse->modrm == 0xca && parse->selector >= 2)
		return INTERRUPT_RETURN; /* ERETU, ERETS */
	if (parse->opcode == 0x01 && parse->modrm == 0xec && parse->selector == 2)
		return INTERRUPT_RETURN; /* UIRET */
	return parse->opcode >> 4 == 8 ? CONDITIONAL : by_opcode[parse->opcode];
}

static enum transfer find_transfer(const struct parse *parse)
{
	if (parse->encoding == ONE_BYTE)
		return one_byte_transfer(parse);
	if (parse->encoding == TWO_BYTE)
		return two_byte_transfer(parse);
	if (parse->encoding == NEVER_A_BRANCH)
		return NONE;
	/* JMPABS names its target, but is traced with a TIP. */
	return parse->opcode == 0xa1 ? INDIRECT_JUMP : one_byte_transfer(parse);
}

static int32_t read_signed(const uint8_t *bytes, unsigned size)
{
	int32_t value;

	if (!size)
		return 0;
	memcpy(&value, bytes, sizeof(value));
	return size == 1 ? (int8_t)value : size == 2 ? (int16_t)value : value;
}

/* Does what is left once the opcode, which has @format, has been read. */
static bool finish(struct parse *parse, char format, size_t size,
		   struct auxflow_x86_instruction *instruction)
{
	unsigned immediate = read_operands(parse, format), length = parse->at + immediate;

	if (length > MAX_LENGTH || length > size)
		return false;
	*instruction = transfers[find_transfer(parse)];
	instruction->length = length;
	if (instruction->branch == AUXFLOW_X86_CONDITIONAL ||
	    instruction->branch == AUXFLOW_X86_DIRECT)
		instruction->displacement = read_signed(parse->code + parse->at, immediate);
	return true;
}

__attribute__((flatten, noinline)) static bool
decode_any(const uint8_t *code, size_t size, bool is_64_bit, uint32_t quirks,
	   struct auxflow_x86_instruction *instruction)
{
	struct parse parse = { .code = code,
			       .is_64_bit = is_64_bit,
			       .knows_apx = !(quirks & AUXFLOW_IMAGE_QUIRK_NO_APX),
			       .is_strict = quirks & AUXFLOW_IMAGE_QUIRK_STRICT_OPCODES };
	uint8_t padded[READ_AHEAD];

	if (!size)
		return false;
	if (size < READ_AHEAD) {
		memset(padded, 0, sizeof(padded));
		parse.code = memcpy(padded, code, size);
	}
	skip_emulation_mark(&parse);
	read_legacy_prefixes(&parse);
	return finish(&parse, read_opcode(&parse), size, instruction);
}

/* Most instructions are 64-bit code with at most a REX prefix and an opcode of one byte. */
__attribute__((flatten)) static bool decode(const uint8_t *code, size_t size, bool is_64_bit,
					    uint32_t quirks,
					    struct auxflow_x86_instruction *instruction)
{
	static const bool is_special[256] = {
		[0x0f] = true, [0x62] = true, [0xc4] = true, [0xc5] = true, [0xd5] = true,
		[0x82] = true, [0x8f] = true, [0x9a] = true, [0xd4] = true, [0xea] = true,
	};

	if (!is_64_bit || size < READ_AHEAD)
		return decode_any(code, size, is_64_bit, quirks, instruction);

	unsigned has_rex = code[0] >> 4 == 4;
	struct parse parse = { .code = code,
			       .at = has_rex + 1,
			       .is_64_bit = true,
			       .operand_size = code[0] >> 3 == 9 ? 8 : 4,
			       .opcode = code[has_rex] };

	if (prefix_bits[parse.opcode] | is_special[parse.opcode])
		return decode_any(code, size, true, quirks, instruction);
	return finish(&parse, one_byte_format(parse.opcode), READ_AHEAD, instruction);
}

bool auxflow_x86_decode(const uint8_t *code, size_t size, bool is_64_bit,
			struct auxflow_x86_instruction *instruction)
{
	return decode(code, size, is_64_bit, 0, instruction);
}

bool auxflow_x86_decode_with_quirks(const uint8_t *code, size_t size, bool is_64_bit,
				    uint32_t quirks, struct auxflow_x86_instruction *instruction)
{
	return decode(code, size, is_64_bit, quirks, instruction);
}
