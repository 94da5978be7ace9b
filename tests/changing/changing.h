/*
 * Seeded recordings of a machine whose code keeps changing: processes come and go, maps replace
 * each other, and the kernel patches itself. The control flow is a random walk over real x86 bytes.
 * It has no truth file, and serves to compare decoders with each other and to time them.
 */
#ifndef TESTS_CHANGING_H
#define TESTS_CHANGING_H

#include <auxflow/base.h>

/* The kinds of change, with the names that the command line has for them. */
#define CHANGES(X)                                                                                 \
	X(EXEC, "exec")		  /* a process exits, and a new one has new addresses */           \
	X(FORK, "fork")		  /* parent and child then map different files at one address */   \
	X(OVERLAP, "overlap")	  /* a part of some file splits or replaces running code */        \
	X(TWICE, "twice")	  /* the library is mapped once more */                            \
	X(REPLACE, "replace")	  /* another file takes the library's place */                     \
	X(SAME_PATH, "same-path") /* so does one that differs only by its build id and bytes */    \
	X(LATE, "late")		  /* code runs before its map is recorded */                       \
	X(JIT, "jit")		  /* a new small file branches directly into its neighbours */     \
	X(POKE, "poke")		  /* a kernel instruction changes, or changes back */              \
	X(KSYMBOL, "ksymbol")	  /* a trampoline comes or goes */                                 \
	X(LOOP, "loop")		  /* direct branches are made into a never-ending loop */

#define CHANGE_NUMBER(symbol, name) CHANGE_##symbol,
enum change {
	CHANGES(CHANGE_NUMBER) CHANGE_COUNT
};
#define CHANGE(symbol) (1U << CHANGE_##symbol)

struct changing_settings {
	uint32_t changes; /* a set of CHANGE() bits */
	uint32_t seed;
	uint32_t branches;   /* how many are taken, at least */
	uint32_t cpus;	     /* which all run a time slice at once */
	uint32_t processes;  /* that are alive at a time; no fewer than the CPUs */
	uint32_t functions;  /* in the program, in each library and in the kernel */
	uint32_t slice;	     /* the mean number of branches in a time slice */
	uint32_t period;     /* the mean number of branches between two changes */
	uint32_t psb_period; /* bytes */
	bool kernel;	     /* it is traced too; pokes and trampolines need this */
	bool guest;	     /* some slices run a guest's kernel, at the address of the host's */
	bool cyc;
	bool falls_through; /* some functions run on into the next, which may be in another map */
	/* Changes and switches also come while code runs. The trace may then not fit the code. */
	bool races;
};

/*
 * Fills @folder with perf.data, the code, and "args", which has what `script` needs to find the
 * code from within the folder. Returns the number of branches taken. Ends the program on failure.
 */
uint64_t changing_write(const struct changing_settings *settings, const char *folder);

#endif
