#include "user/speeds.h"
#include <stdlib.h>

uint64_t random_state(int test_case, uint64_t family)
{
	return test_seed() << 40 | family << 36 | (uint64_t)test_case << 16;
}

const char *random_program(uint64_t *random)
{
	static const unsigned jobs[] = { 1, 2, 2, 3, 4, 7, 16 };
	static const unsigned chunk_sizes[] = { 1, 17, 300, 2048, 5000, 30000, 1 << 20 };
	unsigned job_count = TEST_PICK(random, jobs);

	return test_format("AUXFLOW_JOBS=%u AUXFLOW_PIECE_SIZE=%u $AUXFLOW", job_count,
			   TEST_PICK(random, chunk_sizes));
}

int wanted_cases(int usual)
{
	const char *wanted = getenv("TEST_CASES");

	return wanted ? (int)strtol(wanted, NULL, 10) : usual;
}
