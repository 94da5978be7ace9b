/* What the suites on whole-system recordings share. */
#ifndef TESTS_SYSTEM_H
#define TESTS_SYSTEM_H

#include "recorder/datafile.h"
#include "recorder/tracer.h"
#include "scenario/scenario.h"
#include "support/support.h"

#define AUXFLOW "$AUXFLOW"
#define PERF "$PERF"
/* perf 7.2 shows only a pair of brackets. */
#define MASK_VM_EXITS                                                                              \
	"sed -E 's/branches: +\\(\\) +/branches:   VMEXIT /; t; "                                  \
	"s/(bcyh[xDt]*|vmexit *(\\([xDt]+\\))?) */VMEXIT /'"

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

/* The fast path prints what the reference walk does, in turn and in chunks. */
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
	uint64_t aux_offset;
};

/* The trace starts with PSB+, and is off. @config is added to that of the @options. */
void handmade_begin(struct handmade *made, const struct tracer_options *options, uint64_t config,
		    const char *code, size_t code_size);

/* The same, as if recorded with an address filter. The code's file is /code. */
void handmade_begin_filtered(struct handmade *made, const struct tracer_options *options,
			     uint64_t config, const char *code, size_t code_size,
			     const char *filter);

/* Maps a part of the code's file once more. */
void handmade_map(struct handmade *made, uint64_t start, uint64_t size, uint64_t offset);

/* Names a processor of family 6 in place of the default, a Skylake. */
void handmade_set_model(struct handmade *made, int model);

/* Adds the first @size bytes of the trace as a buffer of @queue, and forgets the rest. */
void handmade_cut(struct handmade *made, size_t size, uint32_t queue);
/* Cuts, and saves perf.data. */
const char *handmade_save(struct handmade *made, size_t size, uint32_t queue);
const char *handmade_end(struct handmade *made);

/*
 * listing.c: a case of code, packets and expected text. The code is mapped at 0x400000 and, as a
 * kernel module, at 0xffffffffa0000000. Its addresses are written as 1f and k1f.
 *
 * packets:      psb psbend ovf tnt:TN tip:1f pge:1f pgd pgd:1f fup:1f begin abort, and x:HEX for
 *               any other bytes. Tracing is off before them, and must be off after them.
 * branches:     FROM>TO, with - for no address, and E7 for the error of code 7
 * instructions: their addresses, and the errors; NULL to leave them unchecked
 */
struct listing {
	const char *name;
	int model;	  /* of family 6 */
	const char *code; /* in hexadecimal */
	const char *packets, *branches, *instructions;
	const char *filter;
};

const char *listing_record(const struct listing *listing, int rounds, bool buffer_per_packet);

/* Checks the text at every speed setting, also with the end of a buffer after each packet. */
void assert_listing(const struct listing *listing);

#endif
