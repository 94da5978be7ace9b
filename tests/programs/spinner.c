/* One thread spends long times in a loop without a call, while another calls all the time. */
#include <pthread.h>

static volatile unsigned sink;

__attribute__((noipa)) static void count(unsigned rounds)
{
	for (unsigned i = 0; i < rounds; i++)
		sink += i;
}

static void *spin(void *unused)
{
	for (int i = 0; i < 8; i++)
		count(60000);
	return unused;
}

int main(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, spin, NULL);
	for (int i = 0; i < 150000; i++)
		count(1);
	return pthread_join(thread, NULL);
}
