/* What the suites on whole-system recordings share. */
#ifndef TESTS_SYSTEM_H
#define TESTS_SYSTEM_H

#include "recorder/datafile.h"
#include "recorder/tracer.h"
#include "scenario/scenario.h"
#include "support/support.h"

#define AUXFLOW "$AUXFLOW"
#define PERF "$PERF"
#define MASK_VM_EXITS "sed -E 's/(bcyh[xDt]*|vmexit *(\\([xDt]+\\))?) */VMEXIT /'"

/* commands.c */

/* Writes a scenario into a new folder. Its seed is fixed, as tests count on what happens in it. */
const char *scenario_folder(const char *name);
/* The same with another seed, from which its sizes are drawn too. */
const char *seeded_folder(const char *name, uint32_t seed);

/* The command that makes @program read a scenario's folder from within. */
const char *script_command(const char *folder, const char *program, const char *arguments);

/* What auxflow prints for it. */
char *decode(const char *folder, const char *arguments);

/* auxflow prints what the installed perf does, but for the name of a VM exit. Returns the lines. */
size_t assert_like_perf(const char *folder, const char *arguments);

/* The fast path prints what the reference walk does, in turn and in pieces. */
void assert_same_at_any_speed(const char *folder, const char *arguments);

/* A suite of one test that runs @count times, with _i counting. */
#define LOOP_SUITE(name, test, count)                                                              \
	Suite *test_suite(void)                                                                    \
	{                                                                                          \
		TCase *only_case;                                                                  \
		Suite *suite = test_new_suite(name, &only_case);                                   \
                                                                                                   \
		tcase_add_loop_test(only_case, test, 0, count);                                    \
		return suite;                                                                      \
	}

/* score.c: how the printed branches compare with truth.txt. */
struct score {
	size_t truth, found, invented;
	size_t wrong_user, wrong_kernel; /* found, but given to another thread or vCPU */
	size_t in_guest;		 /* found, with a machine_pid */
	size_t wrong_guest;		 /* found, with the machine_pid of another guest */
	size_t errors;
	uint64_t worst_time; /* the largest difference from the true time, in nanoseconds */
};

struct score score_branches(const char *folder, const char *program, const char *arguments);

/* The lines of truth.txt with this kind. */
size_t count_in_truth(const char *folder, const char *kind);

/* handmade.c: one thread, a few bytes of code mapped twice, and packets written by the test. */
#define EDGES "--itrace=be -F ip,addr | tr -s ' \\n' ' '"
#define LOW_CODE UINT64_C(0x400000)
#define HIGH_CODE UINT64_C(0x7f1234560000)

struct handmade {
	const char *folder;
	struct tracer tracer;
	struct datafile file;
};

/* The trace starts with PSB+, and is off. @config is added to that of the @options. */
void handmade_begin(struct handmade *made, const struct tracer_options *options, uint64_t config,
		    const char *code, size_t code_size);

/* Adds the first @size bytes of the trace as a buffer of @queue, and saves perf.data. */
const char *handmade_save(struct handmade *made, size_t size, uint32_t queue);
const char *handmade_end(struct handmade *made);

#endif
