#include "recorder/branches.h"
#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>

bool straight_run_branches(const struct straight_run *run)
{
	ZydisBranchType type = run->instruction.meta.branch_type;

	return type == ZYDIS_BRANCH_TYPE_SHORT || type == ZYDIS_BRANCH_TYPE_NEAR;
}

/* What follows an instruction that always traps may be data. */
static bool ends_run(const struct straight_run *run)
{
	ZydisMnemonic mnemonic = run->instruction.mnemonic;

	return straight_run_branches(run) || mnemonic == ZYDIS_MNEMONIC_SYSCALL ||
	       mnemonic == ZYDIS_MNEMONIC_UD2 || mnemonic == ZYDIS_MNEMONIC_HLT ||
	       mnemonic == ZYDIS_MNEMONIC_INT3;
}

void straight_run_read(struct straight_run *run, struct observer *observer, uint64_t start,
		       uint64_t limit)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecodedInstruction instruction;
	ZydisDecoder decoder;
	uint8_t code[256];
	size_t size = 0, used = 0;

	*run = (struct straight_run){ 0 };
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	for (uint64_t address = start; address < limit && !ends_run(run);
	     address += instruction.length, used += instruction.length) {
		if (size - used < LOG_LONGEST_INSTRUCTION) {
			size = observer_read_file(observer, address, code, sizeof(code));
			used = 0;
		}
		if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, code + used, size - used,
						       &instruction, operands)))
			return;
		*run = (struct straight_run){ .last = address,
					      .count = run->count + 1,
					      .instruction = instruction,
					      .operand = operands[0] };
		memcpy(run->bytes, code + used, instruction.length);
	}
}

/* The low bits of the opcode choose a test of the flags, and the lowest inverts it. */
static bool flags_say_jump(unsigned opcode, uint64_t flags)
{
	bool carry = flags & ZYDIS_CPUFLAG_CF, zero = flags & ZYDIS_CPUFLAG_ZF;
	bool sign = flags & ZYDIS_CPUFLAG_SF, overflow = flags & ZYDIS_CPUFLAG_OF;
	bool parity = flags & ZYDIS_CPUFLAG_PF, less = sign != overflow;
	const bool tests[] = { overflow, carry,	 zero, carry || zero,
			       sign,	 parity, less, less || zero };

	return tests[opcode >> 1 & 7] != (opcode & 1);
}

static bool is_taken(const ZydisDecodedInstruction *instruction, struct user_regs_struct *registers)
{
	bool zero = registers->eflags & ZYDIS_CPUFLAG_ZF;

	switch (instruction->mnemonic) {
	case ZYDIS_MNEMONIC_JRCXZ:
		return !registers->rcx;
	case ZYDIS_MNEMONIC_JECXZ:
		return !(uint32_t)registers->rcx;
	case ZYDIS_MNEMONIC_LOOP:
		return --registers->rcx;
	case ZYDIS_MNEMONIC_LOOPE:
		return --registers->rcx && zero;
	case ZYDIS_MNEMONIC_LOOPNE:
		return --registers->rcx && !zero;
	default:
		return instruction->meta.category != ZYDIS_CATEGORY_COND_BR ||
		       flags_say_jump(instruction->opcode, registers->eflags);
	}
}

static uint64_t value_of(ZydisRegister name, const struct user_regs_struct *r)
{
	const uint64_t general[] = {
		r->rax, r->rcx, r->rdx, r->rbx, r->rsp, r->rbp, r->rsi, r->rdi,
		r->r8,	r->r9,	r->r10, r->r11, r->r12, r->r13, r->r14, r->r15
	};

	if (name >= ZYDIS_REGISTER_RAX && name <= ZYDIS_REGISTER_R15)
		return general[name - ZYDIS_REGISTER_RAX];
	if (name == ZYDIS_REGISTER_RIP)
		return r->rip;
	if (name == ZYDIS_REGISTER_FS)
		return r->fs_base;
	if (name && ZydisRegisterGetClass(name) != ZYDIS_REGCLASS_SEGMENT)
		errx(EXIT_FAILURE, "cannot follow a branch through %s",
		     ZydisRegisterGetString(name));
	return 0;
}

static bool load(pid_t tid, uint64_t address, unsigned long long *value)
{
	errno = 0;
	*value = ptrace(PTRACE_PEEKDATA, tid, address, NULL);
	return !errno;
}

/* The instruction pointer is already past the branch. */
static bool jump(const ZydisDecodedOperand *operand, pid_t tid, struct user_regs_struct *registers)
{
	if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
		return load(tid,
			    value_of(operand->mem.segment, registers) +
				    value_of(operand->mem.base, registers) +
				    value_of(operand->mem.index, registers) * operand->mem.scale +
				    operand->mem.disp.value,
			    &registers->rip);
	registers->rip = operand->type == ZYDIS_OPERAND_TYPE_REGISTER
				 ? value_of(operand->reg.value, registers)
				 : registers->rip + operand->imm.value.s;
	return true;
}

bool straight_run_take_branch(const struct straight_run *run, pid_t tid,
			      struct user_regs_struct *registers)
{
	const ZydisDecodedInstruction *instruction = &run->instruction;
	uint64_t next = run->last + instruction->length, top = registers->rsp;

	registers->rip = next;
	if (instruction->mnemonic == ZYDIS_MNEMONIC_RET) {
		registers->rsp += sizeof(next) + instruction->raw.imm[0].value.u;
		return load(tid, top, &registers->rip);
	}
	if (is_taken(instruction, registers) && !jump(&run->operand, tid, registers))
		return false;
	if (instruction->mnemonic != ZYDIS_MNEMONIC_CALL)
		return true;
	registers->rsp -= sizeof(next);
	return !ptrace(PTRACE_POKEDATA, tid, registers->rsp, next);
}
