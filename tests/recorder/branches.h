/* Finds the branches of a program that is stopped under ptrace, and carries them out for it. */
#ifndef RECORDER_BRANCHES_H
#define RECORDER_BRANCHES_H

#include "recorder/observer.h"
#include <Zydis/Zydis.h>
#include <sys/types.h>
#include <sys/user.h>

/* Instructions in a row, of which only the last may branch. */
struct straight_run {
	uint64_t last; /* its address */
	uint32_t count;
	uint8_t bytes[LOG_LONGEST_INSTRUCTION];
	ZydisDecodedInstruction instruction;
	ZydisDecodedOperand operand; /* the first */
};

/* Reads from @start to a branch or a system call, but takes in nothing from @limit on. */
void straight_run_read(struct straight_run *run, struct observer *observer, uint64_t start,
		       uint64_t limit);
bool straight_run_branches(const struct straight_run *run);
/* Does what the run's last instruction would. Returns false if that touches bad memory. */
bool straight_run_take_branch(const struct straight_run *run, pid_t tid,
			      struct user_regs_struct *registers);

#endif
