/* More short threads, one after another, than the reports keep stacks for. */
#include <pthread.h>

#define THREADS 600

__attribute__((noipa)) static void *visit(void *argument)
{
	return argument;
}

int main(void)
{
	for (int i = 0; i < THREADS; i++) {
		pthread_t thread;

		if (pthread_create(&thread, NULL, visit, NULL) || pthread_join(thread, NULL))
			return 1;
	}
	return 0;
}
