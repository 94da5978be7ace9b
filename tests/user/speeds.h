/* For the seeded suites that compare random speed settings with the reference walk. */
#ifndef TESTS_USER_SPEEDS_H
#define TESTS_USER_SPEEDS_H

#include "support/support.h"

#define REFERENCE "AUXFLOW_REFERENCE=1 AUXFLOW_JOBS=1 $AUXFLOW"

/* Each test of a suite has its own @family, so that it draws other cases than the rest. */
uint64_t random_state(int test_case, uint64_t family);
/* The program, with some number of jobs and some size of chunk. */
const char *random_program(uint64_t *random);
/* TEST_CASES from the environment, or @usual. */
int wanted_cases(int usual);

#endif
