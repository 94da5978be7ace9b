/* Assembly text, through Zydis. */
#include <Zydis/Zydis.h>
#include <auxflow/x86.h>
#include <private/image.h>
#include <string.h>

/* Numbers as objdump and perf write them: lower case, no leading zeroes, %rip kept. */
static const struct {
	ZydisFormatterProperty property;
	ZyanUPointer value;
} style[] = {
	{ ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE },
	{ ZYDIS_FORMATTER_PROP_FORCE_RELATIVE_RIPREL, ZYAN_TRUE },
	{ ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_PADDING_DISABLED },
	{ ZYDIS_FORMATTER_PROP_ADDR_PADDING_RELATIVE, ZYDIS_PADDING_DISABLED },
	{ ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_PADDING_DISABLED },
	{ ZYDIS_FORMATTER_PROP_IMM_PADDING, ZYDIS_PADDING_DISABLED },
};

struct decoded {
	ZydisDecodedInstruction instruction;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static bool decode(const uint8_t *code, size_t size, bool is_64_bit, struct decoded *decoded)
{
	ZydisDecoder decoder;

	if (is_64_bit)
		ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	else
		ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LEGACY_32, ZYDIS_STACK_WIDTH_32);
	return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code, size, &decoded->instruction,
						   decoded->operands));
}

static void append(char *string, size_t capacity, const char *more)
{
	strncat(string, more, capacity - strlen(string) - 1);
}

/* Prefixes and the mnemonic go in one string, and all after the next space in the other. */
static void join_tokens(ZydisFormatterTokenConst *token, struct auxflow_x86_text *text)
{
	bool in_operands = false;

	do {
		ZydisTokenType type;
		ZyanConstCharPointer value;

		ZydisFormatterTokenGetValue(token, &type, &value);
		if (!in_operands)
			append(text->mnemonic, sizeof(text->mnemonic), value);
		else if (type != ZYDIS_TOKEN_WHITESPACE || text->operands[0])
			append(text->operands, sizeof(text->operands), value);
		in_operands |= type == ZYDIS_TOKEN_MNEMONIC;
	} while (ZYAN_SUCCESS(ZydisFormatterTokenNext(&token)));
}

/* Zydis 4.0 leaves out the star that tells "jmp *0x10" from "jmp 0x10". */
static void mark_indirect(const struct decoded *decoded, struct auxflow_x86_text *text)
{
	ZydisMnemonic mnemonic = decoded->instruction.mnemonic;
	ZydisOperandType type = decoded->operands[0].type;

	if ((mnemonic != ZYDIS_MNEMONIC_CALL && mnemonic != ZYDIS_MNEMONIC_JMP) ||
	    (type != ZYDIS_OPERAND_TYPE_REGISTER && type != ZYDIS_OPERAND_TYPE_MEMORY) ||
	    text->operands[0] == '*')
		return;
	memmove(text->operands + 1, text->operands, sizeof(text->operands) - 2);
	text->operands[0] = '*';
}

static void find_target(const struct decoded *decoded, uint64_t address,
			struct auxflow_x86_text *text)
{
	const ZydisDecodedOperand *operand = &decoded->operands[0];
	ZyanU64 target;

	if (decoded->instruction.operand_count_visible != 1 ||
	    operand->type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
		return;
	target = operand->imm.value.u;
	if (operand->imm.is_relative)
		ZydisCalcAbsoluteAddress(&decoded->instruction, operand, address, &target);
	text->has_target = true;
	text->target = target;
}

bool auxflow_x86_disassemble(const uint8_t *code, size_t size, bool is_64_bit, uint64_t address,
			     struct auxflow_x86_text *text)
{
	ZydisFormatterTokenConst *token;
	ZydisFormatter formatter;
	struct decoded decoded;
	char tokens[512];

	if (!decode(code, size, is_64_bit, &decoded))
		return false;
	ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_ATT);
	for (size_t i = 0; i < AUXFLOW_COUNT(style); i++)
		ZydisFormatterSetProperty(&formatter, style[i].property, style[i].value);
	if (ZYAN_FAILED(ZydisFormatterTokenizeInstruction(
		    &formatter, &decoded.instruction, decoded.operands,
		    decoded.instruction.operand_count_visible, tokens, sizeof(tokens), address,
		    &token, NULL)))
		return false;
	*text = (struct auxflow_x86_text){ .length = decoded.instruction.length };
	join_tokens(token, text);
	mark_indirect(&decoded, text);
	find_target(&decoded, address, text);
	return true;
}
