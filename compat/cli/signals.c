#include "cli/signals.h"

#include <auxflow/base.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A path, after the addresses, rights, offset, device and inode. */
#define LONGEST_LINE (PATH_MAX + 128)

/* All of this runs in a signal handler, which rules out stdio and strtoul(). */
static bool read_line(int descriptor, char line[LONGEST_LINE])
{
	size_t length = 0;
	char byte = 0;

	while (read(descriptor, &byte, 1) == 1 && byte != '\n')
		if (length < LONGEST_LINE - 1)
			line[length++] = byte;
	line[length] = '\0';
	return byte == '\n';
}

/* Also steps over the byte that ends the number. */
static uintptr_t take_hexadecimal(const char **text)
{
	static const char digits[] = "0123456789abcdef";
	uintptr_t number = 0;

	for (const char *digit; **text && (digit = strchr(digits, *(*text)++));)
		number = number * 16 + (uintptr_t)(digit - digits);
	return number;
}

/* The kernel's list covers what libraries have mapped too. Returns NULL if no file is there. */
static const char *file_mapped_at(uintptr_t address, char line[LONGEST_LINE])
{
	int maps = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
	const char *path = NULL;

	if (maps < 0)
		return "an input file";
	while (!path && read_line(maps, line)) {
		const char *rest = line;
		uintptr_t start = take_hexadecimal(&rest), end = take_hexadecimal(&rest);

		if (start <= address && address < end)
			path = strchr(rest, '/');
	}
	close(maps);
	return path;
}

static void say(const char *text)
{
	ssize_t written = write(STDERR_FILENO, text, strlen(text));

	(void)written;
}

/* Output files have no name until they are whole, so there is nothing to clean up. */
static void explain_bus_error(int number, siginfo_t *info, void *context)
{
	/* A handler has no argument in which threads could agree on which of them speaks. */
	static atomic_flag is_explained = ATOMIC_FLAG_INIT;
	char line[LONGEST_LINE];
	const char *path =
		info->si_code == BUS_ADRERR ? file_mapped_at((uintptr_t)info->si_addr, line) : NULL;

	if (!path) {
		signal(number, SIG_DFL);
		raise(number);
		return;
	}
	while (atomic_flag_test_and_set(&is_explained))
		pause();
	say("auxflow: ");
	say(path);
	say(": it shrank, or its device failed, while it was being read\n");
	_exit(EXIT_FAILURE);
}

/* The write then fails and is reported. SIG_IGN would be passed on to perf and the pager. */
static void let_write_fail(int number)
{
}

void signals_explain_faults(void)
{
	sigaction(SIGBUS,
		  &(struct sigaction){ .sa_sigaction = explain_bus_error, .sa_flags = SA_SIGINFO },
		  NULL);
	sigaction(SIGXFSZ, &(struct sigaction){ .sa_handler = let_write_fail }, NULL);
}
