/*
 * Watches a program from inside qemu-user. The arguments are log=PATH, folder=PATH, program=PATH
 * and, after an exec, cursor=OFFSET. qemu's callbacks carry no context, hence the statics.
 */
#include "recorder/observer.h"
#include <dlfcn.h>
#include <elf.h>
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))
#define CALL_EXECVE 59
#define MOST_WORDS 1024

/* Debian ships no header. These have kept their signatures through every version of the ABI. */
struct qemu_block;
struct qemu_instruction;
typedef void translate_callback(uint64_t id, struct qemu_block *block);
typedef void run_callback(unsigned vcpu, void *argument);
typedef void call_callback(uint64_t id, unsigned vcpu, int64_t number, uint64_t, uint64_t, uint64_t,
			   uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);
typedef void return_callback(uint64_t id, unsigned vcpu, int64_t number, int64_t result);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, translate_callback *callback);
void qemu_plugin_register_vcpu_tb_exec_cb(struct qemu_block *block, run_callback *callback,
					  int flags, void *argument);
void qemu_plugin_register_vcpu_syscall_cb(uint64_t id, call_callback *callback);
void qemu_plugin_register_vcpu_syscall_ret_cb(uint64_t id, return_callback *callback);
size_t qemu_plugin_tb_n_insns(const struct qemu_block *block);
uint64_t qemu_plugin_tb_vaddr(const struct qemu_block *block);
struct qemu_instruction *qemu_plugin_tb_get_insn(const struct qemu_block *block, size_t index);
uint64_t qemu_plugin_insn_vaddr(const struct qemu_instruction *instruction);
size_t qemu_plugin_insn_size(const struct qemu_instruction *instruction);
void *qemu_plugin_insn_haddr(const struct qemu_instruction *instruction);
EXPORTED int qemu_plugin_install(uint64_t id, const void *info, int count, char **arguments);

/* qemu 8 and older accept only 1, and qemu 9 and later no less than 2. */
#ifndef QEMU_MAJOR
#define QEMU_MAJOR 7
#endif
EXPORTED int qemu_plugin_version = QEMU_MAJOR >= 9 ? 2 : 1;

static struct observer observer;
static pthread_mutex_t observer_lock = PTHREAD_MUTEX_INITIALIZER;
static const char *log_path;
static _Thread_local uint32_t *cursor;
static _Thread_local struct observed_call call;

static void on_run(unsigned vcpu, void *block)
{
	if (!cursor)
		cursor = log_add_thread(observer.log, getpid(), gettid());
	log_append(observer.log, &cursor, block);
}

static void on_translate(uint64_t id, struct qemu_block *translated)
{
	size_t count = qemu_plugin_tb_n_insns(translated);
	uint64_t start = qemu_plugin_tb_vaddr(translated);
	const struct qemu_instruction *last = qemu_plugin_tb_get_insn(translated, count - 1);
	void *in_memory = qemu_plugin_insn_haddr(qemu_plugin_tb_get_insn(translated, 0));

	pthread_mutex_lock(&observer_lock);
	if (in_memory)
		observer.memory_base = (uintptr_t)in_memory - start;

	struct log_block *block = observer_block(
		&observer, start, count, qemu_plugin_insn_vaddr(last), qemu_plugin_insn_size(last));

	pthread_mutex_unlock(&observer_lock);
	qemu_plugin_register_vcpu_tb_exec_cb(translated, on_run, 0, block);
}

static char *string_at(uint64_t address)
{
	return (char *)(uintptr_t)(observer.memory_base + address);
}

static void copy_strings(char **to, uint64_t array)
{
	const uint64_t *addresses = (const uint64_t *)string_at(array);

	for (size_t i = 0; array && addresses[i]; i++) {
		if (i == MOST_WORDS)
			errx(EXIT_FAILURE, "an exec has more than %d strings", MOST_WORDS);
		to[i] = string_at(addresses[i]);
	}
}

static bool is_elf_program(const char *path)
{
	char magic[SELFMAG] = "";
	int file = access(path, X_OK) ? -1 : open(path, O_RDONLY);
	bool is_elf = read(file, magic, SELFMAG) > 0 && !memcmp(magic, ELFMAG, SELFMAG);

	close(file);
	return is_elf;
}

/* qemu would let the new program run natively and unseen, so start another qemu in its place. */
static void follow_exec(char *path, uint64_t arguments, uint64_t environment)
{
	char *command[MOST_WORDS + 7] = { "qemu-x86_64", "-plugin", NULL, "-0" };
	char *variables[MOST_WORDS + 1] = { 0 };
	Dl_info self;

	if (!is_elf_program(path) || !dladdr(&observer, &self))
		return;
	if (asprintf(&command[2], "%s,log=%s,folder=%s,program=%s,cursor=%td", self.dli_fname,
		     log_path, observer.folder, path, (char *)cursor - (char *)observer.log) < 0)
		errx(EXIT_FAILURE, "out of memory");
	copy_strings(command + 5, arguments);
	copy_strings(variables, environment);
	command[4] = command[5];
	command[5] = path;
	execve("/proc/self/exe", command, variables);
	err(EXIT_FAILURE, "cannot restart qemu for %s", path);
}

static void on_call(uint64_t id, unsigned vcpu, int64_t number, uint64_t first, uint64_t second,
		    uint64_t third, uint64_t a4, uint64_t a5, uint64_t a6, uint64_t a7, uint64_t a8)
{
	call = (struct observed_call){ number, { first, second, third } };
	if (number == CALL_EXECVE)
		follow_exec(string_at(first), second, third);
}

static void on_return(uint64_t id, unsigned vcpu, int64_t number, int64_t result)
{
	if (!cursor)
		return;
	pthread_mutex_lock(&observer_lock);
	observer_call(&observer, &cursor, &call, result);
	pthread_mutex_unlock(&observer_lock);
}

static void start_child(void)
{
	pthread_mutex_init(&observer_lock, NULL);
	observer.pid = getpid();
	cursor = NULL;
}

static const char *argument(int count, char **arguments, const char *prefix)
{
	for (int i = 0; i < count; i++) {
		if (!strncmp(arguments[i], prefix, strlen(prefix)))
			return strdup(arguments[i] + strlen(prefix));
	}
	return NULL;
}

int qemu_plugin_install(uint64_t id, const void *info, int count, char **arguments)
{
	const char *offset = argument(count, arguments, "cursor=");
	const char *program = argument(count, arguments, "program=");

	log_path = argument(count, arguments, "log=");
	observer.folder = argument(count, arguments, "folder=");
	if (!log_path || !observer.folder || !program)
		return -1;
	observer.log = log_map(log_path);
	observer.pid = getpid();
	cursor = offset ? (uint32_t *)((char *)observer.log + strtoull(offset, NULL, 10))
			: log_add_thread(observer.log, getpid(), gettid());
	observer_exec(&observer, &cursor, program);
	pthread_atfork(NULL, NULL, start_child);
	qemu_plugin_register_vcpu_tb_trans_cb(id, on_translate);
	qemu_plugin_register_vcpu_syscall_cb(id, on_call);
	qemu_plugin_register_vcpu_syscall_ret_cb(id, on_return);
	return 0;
}
