/*
 * Calls handle() many times, and makes a few of the calls slow in the way that its argument names.
 * The tests find the lines by their comments.
 */
#include <pthread.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define SEPARATE static __attribute__((noipa))
#define CALLS 400
#define EVERY 40

struct request {
	unsigned rounds, more_rounds;
	int is_rare, asks_kernel, sleeps, takes_detour;
	void (*step)(void);
};

static volatile unsigned sum;

SEPARATE void always_heavy(void)
{
	for (unsigned i = 0; i < 300; i++)
		sum += i;
}

SEPARATE void first_half(void)
{
	for (unsigned i = 0; i < 400; i++)
		sum += i;
}

SEPARATE void second_half(void)
{
	for (unsigned i = 0; i < 400; i++)
		sum ^= i;
}

SEPARATE void rare_callee(void)
{
	first_half();
	second_half();
	sum++;
}

SEPARATE void light(void)
{
	sum++;
}

SEPARATE void scan(unsigned rounds)
{
	for (unsigned i = 0; i < rounds; i++) /* the loop */
		sum += i;
}

SEPARATE void visit_all(unsigned rounds)
{
#pragma GCC unroll 1
	for (unsigned i = 0; i < rounds; i++) /* the loop of calls */
		light();
}

static inline __attribute__((always_inline)) void inlined_detour(void)
{
	for (unsigned i = 0; i < 900; i++)
		sum -= i;
}

static inline __attribute__((always_inline)) void inlined_check(const struct request *request)
{
	sum += 2;
	if (request->takes_detour) /* the detour */
		inlined_detour();
	sum += 3;
}

SEPARATE void look_up(const struct request *request)
{
	if (request->is_rare) /* the rare branch */
		rare_callee();
	inlined_check(request);
	sum++;
}

SEPARATE void handle(const struct request *request)
{
	always_heavy();
	look_up(request);
	scan(request->rounds);
	visit_all(request->more_rounds);
	request->step();	  /* the pointer */
	if (request->asks_kernel) /* the question */
		sum += (unsigned)getppid();
	if (request->sleeps) /* the nap */
		nanosleep(&(struct timespec){ 0, 1000 }, NULL);
	sum++;
}

SEPARATE void *hog(void *unused)
{
	pthread_setname_np(pthread_self(), "hog");
	for (unsigned i = 0; i < 2 * CALLS; i++)
		always_heavy();
	return unused;
}

static unsigned rounds_for(const char *way, unsigned call)
{
	if (!strcmp(way, "long"))
		return 150000;
	return strcmp(way, "loop") ? 10 + call % 3 : 1000;
}

int main(int count, char **words)
{
	const char *way = count > 1 ? words[1] : "";
	int has_rival = !strcmp(way, "rival");
	pthread_t rival;

	if (has_rival && pthread_create(&rival, NULL, hog, NULL))
		return 1;
	for (unsigned i = 1; i <= CALLS; i++) {
		const char *now = i % EVERY ? "" : way;

		if (!strcmp(now, "long"))
			now = i % (5 * EVERY) ? "" : now;
		if (!strcmp(now, "mixed"))
			now = i % (5 * EVERY) ? "callee" : "loop";
		handle(&(struct request){ .rounds = rounds_for(now, i),
					  .more_rounds = strcmp(now, "calls") ? 4 : 400,
					  .is_rare = !strcmp(now, "callee"),
					  .asks_kernel = !strcmp(now, "syscall"),
					  .sleeps = !strcmp(now, "sleep"),
					  .takes_detour = !strcmp(now, "detour"),
					  .step = strcmp(now, "pointer") ? light : first_half });
	}
	return has_rival && pthread_join(rival, NULL);
}
