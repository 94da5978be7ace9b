/* Runs the product in this process, cut off from the user's files, settings and perf. */
#include "fuzz/fuzz.h"
#include "inject/inject.h"
#include "script/script.h"
#include <fcntl.h>
#include <ftw.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define MOST_OUTPUT (1 << 20)
#define MOST_WORDS 64
#define PIPE_SIZE (1 << 20)

const char *__lsan_default_suppressions(void);

/* libtraceevent loses memory over a format that it cannot parse. */
AUXFLOW_API const char *__lsan_default_suppressions(void)
{
	return "leak:libtraceevent.so";
}

const struct fuzz_target *fuzz_find_target(const char *name)
{
	static const struct fuzz_target *const targets[] = { &fuzz_recording, &fuzz_compressed,
							     &fuzz_trace, &fuzz_lists,
							     &fuzz_options };

	for (size_t i = 0; name && i < AUXFLOW_COUNT(targets); i++)
		if (!strcmp(targets[i]->name, name))
			return targets[i];
	errx(EXIT_FAILURE, "choose a target: recording, compressed, trace, lists or options");
}

void fuzz_one(struct sandbox *sandbox, const struct fuzz_target *target, const void *bytes,
	      size_t size)
{
	struct fuzz_input input;

	if (size < sizeof(input.choices))
		return;
	memcpy(&input.choices, bytes, sizeof(input.choices));
	input.bytes = (const char *)bytes + sizeof(input.choices);
	input.size = size - sizeof(input.choices);
	target->run(sandbox, &input);
}

void fuzz_fail(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vdprintf(STDERR_FILENO, format, arguments);
	va_end(arguments);
	dprintf(STDERR_FILENO, "\n");
	abort();
}

void write_file(const char *path, const void *bytes, size_t size)
{
	/* Cutting a file to nothing and writing it again makes ext4 flush it to the disk. */
	unlink(path);

	int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL, 0644);

	if (descriptor < 0 || write(descriptor, bytes, size) != (ssize_t)size || close(descriptor))
		err(EXIT_FAILURE, "%s", path);
}

struct auxflow_text read_file(const char *path)
{
	struct auxflow_text text = { 0 };
	FILE *file = fopen(path, "rb");
	char block[4096];

	if (!file)
		err(EXIT_FAILURE, "%s", path);
	for (size_t size; (size = fread(block, 1, sizeof(block), file));)
		must_append(&text, block, size);
	fclose(file);
	must_append(&text, "", 1);
	text.length--;
	return text;
}

char *sandbox_format(struct sandbox *sandbox, const char *format, ...)
{
	char text[4096];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	return must_have(auxflow_arena_string(&sandbox->arena, text));
}

/* A file in memory that cannot grow, so that a run with endless output ends as on a full disk. */
static int open_capture(void)
{
	int descriptor = memfd_create("capture", MFD_ALLOW_SEALING);

	if (descriptor < 0 || ftruncate(descriptor, MOST_OUTPUT) ||
	    fcntl(descriptor, F_ADD_SEALS, F_SEAL_GROW))
		err(EXIT_FAILURE, "cannot capture the output");
	return descriptor;
}

static void read_commands(struct sandbox *sandbox)
{
	struct auxflow_text text = read_file(SOURCE_ROOT "/tests/fuzz/commands.txt");

	for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));)
		if ((!strncmp(line, "script", 6) || !strncmp(line, "inject", 6)) &&
		    sandbox->command_count < MOST_COMMANDS)
			sandbox->commands[sandbox->command_count++] =
				sandbox_format(sandbox, "%s", line);
	auxflow_text_free(&text);
}

void sandbox_open(struct sandbox *sandbox)
{
	const char *parent = getenv("TMPDIR");

	sandbox->folder =
		sandbox_format(sandbox, "%s/auxflow-fuzz-XXXXXX", parent ? parent : "/tmp");
	if (!mkdtemp(sandbox->folder))
		err(EXIT_FAILURE, "%s", sandbox->folder);
	read_commands(sandbox);
	clearenv();
	setenv("HOME", sandbox->folder, 1);
	setenv("AUXFLOW_PERF", sandbox_format(sandbox, "%s/no-perf", sandbox->folder), 1);
	setenv("AUXFLOW_JOBS", "1", 1);
	sandbox->output = open_capture();
	sandbox->messages = open_capture();
	dup2(sandbox->output, STDOUT_FILENO);
	sandbox_pipe("", 0);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	return remove(path);
}

void sandbox_close(struct sandbox *sandbox, bool keep_files)
{
	if (!keep_files)
		nftw(sandbox->folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
	for (size_t i = 0; i < MOST_ORIGINALS; i++)
		auxflow_text_free(&sandbox->originals[i].data);
	auxflow_arena_free(&sandbox->arena);
}

void sandbox_pipe(const void *bytes, size_t size)
{
	int ends[2];

	if (pipe2(ends, O_NONBLOCK) || fcntl(ends[1], F_SETPIPE_SZ, PIPE_SIZE) < 0 ||
	    write(ends[1], bytes, size) < 0 || dup2(ends[0], STDIN_FILENO) < 0)
		err(EXIT_FAILURE, "cannot fill a pipe");
	close(ends[0]);
	close(ends[1]);
}

void sandbox_seed(struct sandbox *sandbox, struct fuzz_choices choices, const void *bytes,
		  size_t size)
{
	struct auxflow_text seed = { 0 };

	must_append(&seed, &choices, sizeof(choices));
	must_append(&seed, bytes, size);
	write_file(
		sandbox_format(sandbox, "%s/seed-%zu", sandbox->seed_folder, sandbox->seed_count++),
		seed.data, seed.length);
	auxflow_text_free(&seed);
}

static uint64_t hash_output(int descriptor, size_t size)
{
	void *bytes = size ? mmap(NULL, size, PROT_READ, MAP_SHARED, descriptor, 0) : NULL;

	if (!bytes)
		return 0;
	if (bytes == MAP_FAILED)
		err(EXIT_FAILURE, "cannot read the output");

	uint64_t hash = size;

	for (size_t i = 0; i < size; i++)
		hash = hash * 31 + ((const uint8_t *)bytes)[i];
	munmap(bytes, size);
	return hash;
}

/* Only the stream is replaced, because the sanitizers report to descriptor 2. */
void sandbox_capture_messages(struct sandbox *sandbox)
{
	lseek(sandbox->messages, 0, SEEK_SET);
	sandbox->usual_stderr = stderr;
	stderr = must_have(fdopen(dup(sandbox->messages), "w"));
}

bool sandbox_end_capture(struct sandbox *sandbox)
{
	fclose(stderr);
	stderr = sandbox->usual_stderr;
	return lseek(sandbox->messages, 0, SEEK_CUR) > 0;
}

static int run_command(char **words)
{
	int count = 0;

	while (words[count])
		count++;

	int status = strcmp(words[0], "inject") ? script_main(count, words, false)
						: inject_main(count, words);

	fflush(stdout);
	clearerr(stdout);
	return status;
}

struct outcome sandbox_run_words(struct sandbox *sandbox, char **words)
{
	lseek(sandbox->output, 0, SEEK_SET);
	sandbox_capture_messages(sandbox);

	int status = run_command(words);
	bool has_message = sandbox_end_capture(sandbox);
	off_t size = lseek(sandbox->output, 0, SEEK_CUR);

	if (status && !has_message)
		fuzz_fail("status %d came without a message", status);
	return (struct outcome){ status, hash_output(sandbox->output, size), size == MOST_OUTPUT };
}

struct outcome sandbox_run(struct sandbox *sandbox, struct fuzz_choices choices, const char *format,
			   ...)
{
	char line[1024], *words[MOST_WORDS + 1] = { 0 }, *rest;
	const char *command = sandbox->commands[choices.command % sandbox->command_count];
	bool is_old = choices.flags & FUZZ_OLD_DIALECT && !strstr(command, "--dialect");
	int length = snprintf(line, sizeof(line), "%s %s", command, is_old ? "--dialect=6.1 " : "");
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line + length, sizeof(line) - length, format, arguments);
	va_end(arguments);
	words[0] = strtok_r(line, " \n", &rest);
	for (size_t i = 1; i < MOST_WORDS && words[i - 1]; i++)
		words[i] = strtok_r(NULL, " \n", &rest);
	return sandbox_run_words(sandbox, words);
}
