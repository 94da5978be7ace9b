/* Leaves functions without returning: longjmp, raised signals, and signals from a timer. */
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>

#define OPAQUE __attribute__((noipa))
#define ROUNDS 20
#define TIMER_SIGNALS 3

static jmp_buf plain_escape;
static sigjmp_buf signal_escape;
static volatile sig_atomic_t handled, alarms;

OPAQUE static void count_signal(void)
{
	handled++;
}

static void on_user_signal(int number)
{
	count_signal();
	if (number == SIGUSR2)
		siglongjmp(signal_escape, 1);
}

static void on_alarm(int number)
{
	alarms += number == SIGALRM;
}

OPAQUE static int dive(int depth, int signal_number)
{
	volatile int result = 0;

	if (depth)
		result = dive(depth - 1, signal_number);
	else if (signal_number)
		result = raise(signal_number);
	else
		longjmp(plain_escape, 1);
	return result;
}

OPAQUE static void jump_around(int depth)
{
	if (!setjmp(plain_escape))
		dive(depth, 0);
	dive(depth, SIGUSR1);
	if (!sigsetjmp(signal_escape, 1))
		dive(depth, SIGUSR2);
}

/* Slow instructions, so that waiting makes few branches. */
OPAQUE static void pass_time(void)
{
	for (volatile int i = 0; i < 2; i++)
		__asm__ volatile("fld1; .rept 20; fsin; .endr; fstp %st(0)");
}

OPAQUE static void wait_for_alarm(void)
{
	int before = alarms;

	setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 500 }, NULL);
	while (alarms == before)
		pass_time();
}

int main(void)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = on_user_signal }, NULL);
	sigaction(SIGUSR2, &(struct sigaction){ .sa_handler = on_user_signal }, NULL);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_alarm }, NULL);
	for (int round = 0; round < ROUNDS; round++)
		jump_around(round % 7);
	for (int i = 0; i < TIMER_SIGNALS; i++)
		wait_for_alarm();
	printf("%d %d\n", handled, alarms);
	return handled != 2 * ROUNDS;
}
