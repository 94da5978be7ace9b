/*
 * Watches a program natively through ptrace, for machines whose qemu cannot load a plugin. Each
 * branch that it is about to reach is overwritten with a breakpoint for good, so that threads
 * cannot slip past, and is carried out here. That takes a fifth of the stops of single-stepping.
 */
#include "recorder/branches.h"
#include "recorder/capture.h"
#include "recorder/must.h"
#include "recorder/observer.h"
#include <elf.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#define OPTIONS                                                                                    \
	(PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC |     \
	 PTRACE_O_EXITKILL | PTRACE_O_TRACESYSGOOD)
#define SYSTEM_CALL_STOP (SIGTRAP | 0x80)
#define SYSCALL_LENGTH 2
#define INT3 0xcc

/* These lie in the log, and so last as long as any task may be in them. */
struct block {
	uint64_t start;
	struct straight_run run;
	struct log_block *logged;
};

struct process {
	struct observer observer;
	struct auxflow_table blocks; /* by address */
};

struct task {
	struct process *process;
	uint32_t *cursor;
	pid_t tid;
	const struct block *running;
	bool is_in_call;
	struct observed_call call;
};

struct watcher {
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

static struct process *process_of(struct watcher *watcher, pid_t pid)
{
	struct process *process = auxflow_table_get(&watcher->processes, pid);

	if (process)
		return process;

	const struct process *parent =
		auxflow_table_get(&watcher->processes, status_field(pid, "PPid:"));

	process = must_have(calloc(1, sizeof(*process)));
	if (parent)
		process->observer = parent->observer;
	process->observer.log = watcher->capture->log;
	process->observer.folder = watcher->capture->folder;
	process->observer.pid = pid;
	must_put(&watcher->processes, pid, process);
	return process;
}

static struct task *add_task(struct watcher *watcher, pid_t tid)
{
	struct task *task = must_have(calloc(1, sizeof(*task)));
	pid_t pid = status_field(tid, "Tgid:");

	task->tid = tid;
	task->process = process_of(watcher, pid);
	task->cursor = log_add_thread(watcher->capture->log, pid, tid);
	must_put(&watcher->tasks, tid, task);
	return task;
}

static struct block *read_block(struct process *process, uint64_t start, uint64_t limit)
{
	struct block *block = log_allocate(process->observer.log, sizeof(*block));
	const struct straight_run *run = &block->run;

	block->start = start;
	straight_run_read(&block->run, &process->observer, start, limit);
	if (!run->count)
		return NULL;
	block->logged = observer_block(&process->observer, start, run->count, run->last,
				       run->instruction.length);
	/* Memory may have a breakpoint there. */
	memcpy(block->logged->last_bytes, run->bytes, sizeof(run->bytes));
	return block;
}

static void set_breakpoint(pid_t tid, uint64_t address)
{
	uint64_t aligned = address - address % sizeof(long);
	long word = ptrace(PTRACE_PEEKTEXT, tid, aligned, NULL);

	((uint8_t *)&word)[address - aligned] = INT3;
	if (ptrace(PTRACE_POKETEXT, tid, aligned, word) && errno != ESRCH)
		err(EXIT_FAILURE, "cannot set a breakpoint at %#" PRIx64, address);
}

static void begin_block(struct task *task, uint64_t start)
{
	struct process *process = task->process;

	task->running = auxflow_table_get(&process->blocks, start);
	/* A jump to where nothing is mapped ends in a signal, and runs no instruction there. */
	if (task->running || !observer_read(&process->observer, start, &(char){ 0 }, 1))
		return;

	struct block *block = read_block(process, start, UINT64_MAX);

	if (!block)
		return;
	if (straight_run_branches(&block->run))
		set_breakpoint(task->tid, block->run.last);
	must_put(&process->blocks, start, block);
	task->running = block;
}

/* Logs what has run of the task's block, which is all that lies before @end. */
static void end_block(struct task *task, uint64_t end)
{
	const struct block *block = task->running;

	if (block && end <= block->run.last)
		block = read_block(task->process, block->start, end);
	if (block)
		log_append(task->process->observer.log, &task->cursor, block->logged);
	task->running = NULL;
}

/*
 * A recording should not depend on the running kernel's code. The stack of a new program holds
 * argc, the arguments, the environment, and then the pairs that tell it where its vDSO is.
 */
static void hide_vdso(pid_t tid, uint64_t stack)
{
	long word = ptrace(PTRACE_PEEKDATA, tid, stack, NULL);

	for (stack += (word + 2) * sizeof(word); ptrace(PTRACE_PEEKDATA, tid, stack, NULL) > 0;)
		stack += sizeof(word);
	for (stack += sizeof(word); (word = ptrace(PTRACE_PEEKDATA, tid, stack, NULL)) > 0;
	     stack += 2 * sizeof(word)) {
		if (word == AT_SYSINFO_EHDR)
			ptrace(PTRACE_POKEDATA, tid, stack, (long)AT_IGNORE);
	}
}

static void note_exec(struct task *task, uint64_t stack)
{
	char link[64], path[PATH_MAX];

	snprintf(link, sizeof(link), "/proc/%d/exe", task->tid);
	if (!realpath(link, path))
		err(EXIT_FAILURE, "%s", link);
	hide_vdso(task->tid, stack);
	observer_exec(&task->process->observer, &task->cursor, path);
	auxflow_table_free(&task->process->blocks, NULL);
}

/* A task stops both before and after each system call. */
static void note_system_call(struct task *task, const struct user_regs_struct *registers)
{
	task->is_in_call = !task->is_in_call;
	if (task->is_in_call) {
		/* The kernel restarts an interrupted call by stepping back. */
		if (!task->running || task->running->start == registers->rip)
			begin_block(task, registers->rip - SYSCALL_LENGTH);
		end_block(task, registers->rip);
		task->call = (struct observed_call){ (int64_t)registers->orig_rax,
						     { registers->rdi, registers->rsi,
						       registers->rdx } };
		return;
	}
	observer_call(&task->process->observer, &task->cursor, &task->call,
		      (int64_t)registers->rax);
	if (task->call.number == SYS_munmap)
		auxflow_table_free(&task->process->blocks, NULL);
	begin_block(task, registers->rip);
}

static int note_signal(struct task *task, int signal, uint64_t address)
{
	uint64_t handler = task->process->observer.signal_handlers[signal];

	end_block(task, address);
	begin_block(task, handler > (uintptr_t)SIG_IGN ? handler : address);
	return signal;
}

static bool is_at_breakpoint(const struct task *task, uint64_t address)
{
	return task->running && task->running->run.last + 1 == address &&
	       straight_run_branches(&task->running->run);
}

static int note_breakpoint(struct task *task, struct user_regs_struct *registers)
{
	struct user_regs_struct after = *registers;

	if (!straight_run_take_branch(&task->running->run, task->tid, &after)) {
		registers->rip--;
		ptrace(PTRACE_SETREGS, task->tid, NULL, registers);
		return note_signal(task, SIGSEGV, registers->rip);
	}
	ptrace(PTRACE_SETREGS, task->tid, NULL, &after);
	end_block(task, registers->rip);
	begin_block(task, after.rip);
	return 0;
}

/* Returns the signal to pass on. */
static long handle_stop(struct watcher *watcher, pid_t tid, int status)
{
	struct task *task = auxflow_table_get(&watcher->tasks, tid);
	int signal = WSTOPSIG(status), event = status >> 16;
	struct user_regs_struct registers;

	if (ptrace(PTRACE_GETREGS, tid, NULL, &registers))
		return 0;
	if (!task) {
		task = add_task(watcher, tid);
		if (watcher->tasks.count == 1) {
			ptrace(PTRACE_SETOPTIONS, tid, NULL, (long)OPTIONS);
			note_exec(task, registers.rsp);
		}
		begin_block(task, registers.rip);
	} else if (event == PTRACE_EVENT_EXEC) {
		note_exec(task, registers.rsp);
	} else if (signal == SYSTEM_CALL_STOP) {
		note_system_call(task, &registers);
	} else if (!event) {
		return signal == SIGTRAP && is_at_breakpoint(task, registers.rip)
			       ? note_breakpoint(task, &registers)
			       : note_signal(task, signal, registers.rip);
	}
	return 0;
}

/* The two sides take turns, and waking an idle CPU for each turn would be most of the cost. */
static void stay_on_this_cpu(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
}

static void free_process(void *process)
{
	auxflow_table_free(&((struct process *)process)->blocks, NULL);
	free(process);
}

int capture_natively(const struct capture *capture)
{
	struct watcher watcher = { .capture = capture };

	stay_on_this_cpu();

	pid_t first = fork(), tid;
	int status, first_status = -1;

	if (!first) {
		capture_redirect(capture);
		if (!ptrace(PTRACE_TRACEME, 0, NULL, NULL))
			execv(capture->command[0], capture->command);
		err(EXIT_FAILURE, "cannot trace %s", capture->command[0]);
	}
	while ((tid = waitpid(-1, &status, __WALL)) > 0) {
		if (WIFSTOPPED(status))
			ptrace(PTRACE_SYSCALL, tid, NULL, handle_stop(&watcher, tid, status));
		if (tid == first)
			first_status = status;
	}
	auxflow_table_free(&watcher.tasks, free);
	auxflow_table_free(&watcher.processes, free_process);
	return first_status;
}
