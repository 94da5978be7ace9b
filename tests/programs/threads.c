/* Named threads that compute at once and share a lock. Arguments: threads, and rounds for each. */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#define OPAQUE __attribute__((noipa))
#define MOST_THREADS 64

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static long rounds, total;

OPAQUE static long next_number(long n)
{
	if (n % 2)
		return 3 * n + 1;
	return n / 2;
}

OPAQUE static long collatz_length(long n)
{
	long length = 0;

	for (; n != 1; length++)
		n = next_number(n);
	return length;
}

OPAQUE static long count_digits(long n)
{
	char text[32];

	return snprintf(text, sizeof(text), "%ld", n);
}

static void *work(void *argument)
{
	long index = (long)argument, sum = 0;
	char name[16];

	snprintf(name, sizeof(name), "worker-%d", (int)index % MOST_THREADS);
	pthread_setname_np(pthread_self(), name);
	for (long round = 1; round <= rounds; round++) {
		sum += collatz_length(round + 1000 * index) + count_digits(sum);
		if (round % (rounds / 4 + 1) == 0)
			sched_yield();
	}
	pthread_mutex_lock(&lock);
	total += sum;
	pthread_mutex_unlock(&lock);
	return NULL;
}

int main(int count, char **arguments)
{
	pthread_t threads[MOST_THREADS];

	if (count != 3 || atol(arguments[1]) > MOST_THREADS)
		return 2;

	long thread_count = atol(arguments[1]);

	rounds = atol(arguments[2]);
	for (long i = 0; i < thread_count; i++) {
		if (pthread_create(&threads[i], NULL, work, (void *)i))
			return 1;
	}
	for (long i = 0; i < thread_count; i++)
		pthread_join(threads[i], NULL);
	printf("%ld\n", total);
	return 0;
}
