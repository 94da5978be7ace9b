#include "command/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PROGRESS_INTERVAL 0.25

static const char clear_line[] = "\r\033[K";

static double seconds_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Returns NULL for none. */
static const char *choose_pager(void)
{
	static const char *const usual[] = { "/usr/bin/pager", "/usr/bin/less" };
	const char *pager = getenv("PERF_PAGER");

	if (!pager)
		pager = getenv("PAGER");
	for (size_t i = 0; !pager && i < AUXFLOW_COUNT(usual); i++)
		if (!access(usual[i], X_OK))
			pager = usual[i];
	return pager && *pager && strcmp(pager, "cat") ? pager : NULL;
}

static _Noreturn void become_pager(const char *pager, const int ends[2])
{
	dup2(ends[0], STDIN_FILENO);
	close(ends[1]);
	/* An empty pager would cover the terminal while the first line is being made. */
	poll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN }, 1, -1);
	setenv("LESS", "FRSX", 0);
	execl("/bin/sh", "sh", "-c", pager, (char *)NULL);
	_exit(EXIT_FAILURE);
}

static pid_t start_pager(const char *pager)
{
	int ends[2];

	if (!pager || pipe2(ends, O_CLOEXEC))
		return 0;

	pid_t child = fork();

	if (!child)
		become_pager(pager, ends);
	if (child > 0) {
		dup2(ends[1], STDOUT_FILENO);
		if (isatty(STDERR_FILENO))
			dup2(ends[1], STDERR_FILENO);
	}
	close(ends[0]);
	close(ends[1]);
	return child > 0 ? child : 0;
}

/* Closing would free the numbers for other files, while workers may still write to them. */
static void end_output(void)
{
	int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);

	dup2(nowhere, STDOUT_FILENO);
	dup2(nowhere, STDERR_FILENO);
	close(nowhere);
}

/* The shell must not get the terminal back while the pager has it. */
static void die_after_pager(int signal_number)
{
	end_output();
	wait(NULL);
	raise(signal_number);
}

static void die_on_a_clear_line(int signal_number)
{
	ssize_t written = write(STDERR_FILENO, clear_line, strlen(clear_line));

	(void)written;
	raise(signal_number);
}

static void catch_fatal_signals(void (*handler)(int))
{
	static const int signals[] = { SIGINT, SIGHUP, SIGTERM, SIGQUIT, SIGPIPE };
	struct sigaction action = { .sa_handler = handler, .sa_flags = SA_RESETHAND }, old;

	for (size_t i = 0; i < AUXFLOW_COUNT(signals); i++)
		if (!sigaction(signals[i], NULL, &old) && old.sa_handler != SIG_IGN)
			sigaction(signals[i], &action, NULL);
}

void terminal_open(struct terminal *terminal, bool may_page)
{
	if (!isatty(STDOUT_FILENO)) {
		terminal->shows_progress = isatty(STDERR_FILENO);
	} else if (may_page) {
		terminal->pager = start_pager(choose_pager());
	}
	if (terminal->pager || terminal->shows_progress)
		catch_fatal_signals(terminal->pager ? die_after_pager : die_on_a_clear_line);
	terminal->started = terminal->last_shown = seconds_now();
}

void terminal_settle(struct terminal *terminal)
{
	if (terminal->progress_visible)
		fputs(clear_line, stderr);
	terminal->progress_visible = false;
}

void terminal_close(struct terminal *terminal)
{
	if (!terminal->pager)
		return;
	fflush(stdout);
	end_output();
	while (waitpid(terminal->pager, NULL, 0) < 0 && errno == EINTR)
		continue;
}

void terminal_show_progress(void *argument, uint64_t done, uint64_t total)
{
	struct terminal *terminal = argument;
	double now = seconds_now();

	if (now - terminal->last_shown < PROGRESS_INTERVAL || !done)
		return;

	double rate = (double)done / (now - terminal->started);

	terminal->last_shown = now;
	terminal->progress_visible = true;
	if (total < done) {
		fprintf(stderr, "%sauxflow: %.0f MB decoded, %.1f MB/s\r", clear_line,
			(double)done / 1e6, rate / 1e6);
		return;
	}

	unsigned long left = (unsigned long)((double)(total - done) / rate + 0.5);

	fprintf(stderr, "%sauxflow: %.0f%% decoded, %.1f MB/s, %lu:%02lu left\r", clear_line,
		100 * (double)done / (double)total, rate / 1e6, left / 60, left % 60);
}
