/*
 * Watches a program natively, one ptrace step at a time, for machines whose qemu cannot load a
 * plugin. It is hundreds of times slower. Each instruction becomes a block of its own.
 */
#include "recorder/capture.h"
#include "recorder/must.h"
#include "recorder/observer.h"
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#define OPTIONS                                                                                    \
	(PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC |     \
	 PTRACE_O_EXITKILL)

struct process {
	struct observer observer;
	struct auxflow_table blocks; /* by address */
};

struct task {
	struct process *process;
	uint32_t *cursor;
	const struct log_block *about_to_run;
	struct observed_call call; /* if that is a system call */
};

struct stepper {
	const struct capture *capture;
	struct auxflow_table tasks, processes; /* by tid and pid */
};

static pid_t status_field(pid_t tid, const char *name)
{
	char line[256];
	pid_t value = 0;

	snprintf(line, sizeof(line), "/proc/%d/status", tid);

	FILE *status = fopen(line, "r");

	if (!status)
		err(EXIT_FAILURE, "%s", line);
	while (!value && fgets(line, sizeof(line), status)) {
		if (!strncmp(line, name, strlen(name)))
			value = strtol(line + strlen(name), NULL, 10);
	}
	fclose(status);
	return value;
}

static struct process *process_of(struct stepper *stepper, pid_t pid)
{
	struct process *process = auxflow_table_get(&stepper->processes, pid);

	if (process)
		return process;

	const struct process *parent =
		auxflow_table_get(&stepper->processes, status_field(pid, "PPid:"));

	process = must_have(calloc(1, sizeof(*process)));
	if (parent)
		process->observer = parent->observer;
	process->observer.log = stepper->capture->log;
	process->observer.folder = stepper->capture->folder;
	process->observer.pid = pid;
	must_put(&stepper->processes, pid, process);
	return process;
}

static struct task *add_task(struct stepper *stepper, pid_t tid)
{
	struct task *task = must_have(calloc(1, sizeof(*task)));
	pid_t pid = status_field(tid, "Tgid:");

	task->process = process_of(stepper, pid);
	task->cursor = log_add_thread(stepper->capture->log, pid, tid);
	must_put(&stepper->tasks, tid, task);
	return task;
}

static bool is_system_call(const struct log_block *block)
{
	return block && block->last_bytes[0] == 0x0f && block->last_bytes[1] == 0x05;
}

static void log_instruction(struct task *task)
{
	if (task->about_to_run)
		log_append(task->process->observer.log, &task->cursor, task->about_to_run);
	task->about_to_run = NULL;
}

static void note_exec(struct task *task, pid_t tid)
{
	char link[64], path[PATH_MAX];

	snprintf(link, sizeof(link), "/proc/%d/exe", tid);
	if (!realpath(link, path))
		err(EXIT_FAILURE, "%s", link);
	log_instruction(task);
	observer_exec(&task->process->observer, &task->cursor, path);
	auxflow_table_free(&task->process->blocks, NULL);
}

/* The task has stopped: logs the instruction before, if it ran, and looks at the one to come. */
static void note_stop(struct task *task, pid_t tid, bool has_run)
{
	struct process *process = task->process;
	struct user_regs_struct registers;
	bool has_called = has_run && is_system_call(task->about_to_run);

	if (ptrace(PTRACE_GETREGS, tid, NULL, &registers))
		return;
	if (has_run)
		log_instruction(task);
	if (has_called)
		observer_call(&process->observer, &task->cursor, &task->call, registers.rax);
	if (has_called && task->call.number == SYS_munmap)
		auxflow_table_free(&process->blocks, NULL);

	struct log_block *block = auxflow_table_get(&process->blocks, registers.rip);

	/* A jump to where nothing is mapped ends in a signal, and runs no instruction there. */
	if (!block && observer_read(&process->observer, registers.rip, &(char){ 0 }, 1)) {
		block = observer_block(&process->observer, registers.rip, 1, registers.rip,
				       LOG_LONGEST_INSTRUCTION);
		must_put(&process->blocks, registers.rip, block);
	}
	task->about_to_run = block;
	task->call = (struct observed_call){ registers.rax,
					     { registers.rdi, registers.rsi, registers.rdx } };
}

/* Entering a signal handler also stops a task, though nothing has run. */
static bool has_stepped(pid_t tid)
{
	siginfo_t info;

	return !ptrace(PTRACE_GETSIGINFO, tid, NULL, &info) && info.si_code != SIGTRAP;
}

/* Returns the signal to pass on. */
static long handle_stop(struct stepper *stepper, pid_t tid, int status)
{
	struct task *task = auxflow_table_get(&stepper->tasks, tid);
	int event = status >> 16;

	if (!task) {
		task = add_task(stepper, tid);
		if (stepper->tasks.count == 1) {
			ptrace(PTRACE_SETOPTIONS, tid, NULL, (long)OPTIONS);
			note_exec(task, tid);
		}
		note_stop(task, tid, false);
	} else if (event == PTRACE_EVENT_EXEC) {
		note_exec(task, tid);
	} else if (WSTOPSIG(status) != SIGTRAP) {
		return WSTOPSIG(status);
	} else if (!event) {
		note_stop(task, tid, has_stepped(tid));
	}
	return 0;
}

static void free_process(void *process)
{
	auxflow_table_free(&((struct process *)process)->blocks, NULL);
	free(process);
}

int capture_by_stepping(const struct capture *capture)
{
	struct stepper stepper = { .capture = capture };
	pid_t first = fork(), tid;
	int status, first_status = -1;

	if (!first) {
		capture_redirect(capture);
		if (!ptrace(PTRACE_TRACEME, 0, NULL, NULL))
			execv(capture->command[0], capture->command);
		err(EXIT_FAILURE, "cannot trace %s", capture->command[0]);
	}
	while ((tid = waitpid(-1, &status, __WALL)) > 0) {
		struct task *task = auxflow_table_get(&stepper.tasks, tid);

		if (WIFSTOPPED(status))
			ptrace(PTRACE_SINGLESTEP, tid, NULL, handle_stop(&stepper, tid, status));
		else if (task)
			log_instruction(task);
		if (tid == first)
			first_status = status;
	}
	auxflow_table_free(&stepper.tasks, free);
	auxflow_table_free(&stepper.processes, free_process);
	return first_status;
}
