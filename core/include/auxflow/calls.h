/*
 * For synthesizers: a call stack for each thread that stays right through tail calls, longjmp,
 * exceptions, signals, retpolines and gaps. It turns flow into moves, such as entering a function.
 *
 * A thread's trace falls into segments. A segment begins in a function whose callers are not known:
 * where the thread is first seen, after a gap, or after a switch to another user stack. It lies on
 * a marker, which takes up a depth as a frame does. Its callers are inferred as it returns to them,
 * and it may turn out to lie on frames from before the gap. At most two segments are open: one on
 * depth 0, and one above the frames of that. A switch to another goroutine or coroutine closes
 * both, and opens a new one on depth 0.
 *
 * The plugin owns its struct auxflow_calls. It either passes on its synthesize op and runs in
 * order, or passes on summarize, combine and free_worker and runs on all cores. Moves are borrowed
 * while they are taken, and a thread lives until its AUXFLOW_MOVE_END has been. The numbers of
 * functions differ from run to run, so no output may depend on them.
 */
#ifndef AUXFLOW_CALLS_H
#define AUXFLOW_CALLS_H

#include <auxflow/plugin.h>

/* No move is this deep. Calls beyond the limit are one frame, named "[too deep]". */
#define AUXFLOW_MAX_DEPTH 4096
/* With inlined frames, this is the limit instead. */
#define AUXFLOW_MAX_INLINED_DEPTH (2 * AUXFLOW_MAX_DEPTH)
/* No op is given more moves at once. */
#define AUXFLOW_MOST_MOVES 65600
/* The number of the function of that name. */
#define AUXFLOW_FUNCTION_TOO_DEEP 3

struct auxflow_calls;

/* What the self weight of a frame counts. */
enum auxflow_weight {
	AUXFLOW_WEIGHT_INSTRUCTIONS,
	AUXFLOW_WEIGHT_CYCLES,
	AUXFLOW_WEIGHT_TRACED_TIME,  /* nanoseconds in which the thread ran and was traced */
	AUXFLOW_WEIGHT_ELAPSED_TIME, /* also those in which it slept or ran untraced; not gaps */
};

/* A thread from its first step, or from an exec, to its end. A guest's threads are its own. */
struct auxflow_thread {
	uint32_t number; /* from 1, in order of appearance */
	int32_t pid, tid;
	int32_t machine_pid; /* 0 for the host, and for a guest that is not known by its pid */
	int32_t cpu;	     /* for what is one thread on each CPU, as the idle task is; or -1 */
	bool in_guest;
	const char *comm; /* the latest so far; it lives as long as the session */
	void *data;	  /* the synthesizer's; starts as NULL */
};

enum auxflow_move_kind {
	AUXFLOW_MOVE_ENTER, /* @function is now the frame at @depth */
	AUXFLOW_MOVE_LEAVE, /* the frame at @depth, which has none above it, is over */
	AUXFLOW_MOVE_OPEN,  /* a segment begins; its marker is at @depth */
	/* The segment has no frame. @function is now at @depth, and made all its calls so far. */
	AUXFLOW_MOVE_INFER,
	/*
	 * The upper segment ends, and was called by the frame at @depth. Its frames have been left,
	 * and then those between it and @depth, at the time that they were last seen.
	 */
	AUXFLOW_MOVE_ATTACH,
	/* The segment on the marker at @depth ends, with its callers unknown. If it is the upper
	 * one, its last inferred frame was "[gap]". */
	AUXFLOW_MOVE_CLOSE,
	AUXFLOW_MOVE_END, /* the thread has no segment, and is freed once this move is delivered */
	/*
	 * Only if asked for. A call during which its coroutine was suspended lasted from @start to
	 * @time. Its parts have come as partial frames, perhaps on other threads.
	 */
	AUXFLOW_MOVE_SPAN,
	/* The rest also come only if asked for, and always have a detail. */

	/* What the summarize op made of calls by the frame at @depth, from @start to @time. */
	AUXFLOW_MOVE_SUMMARY,
	AUXFLOW_MOVE_SWITCH, /* a context switch; it has a @time, and no @thread */
	AUXFLOW_MOVE_ERROR,  /* an error in the trace; likewise */
	/*
	 * A step of one of the chosen kinds, before any move that it causes. @function and @depth
	 * are those of the top frame, or 0 if there is none. It may precede the thread's first
	 * OPEN.
	 */
	AUXFLOW_MOVE_STEP,
};

enum auxflow_move_flag {
	AUXFLOW_MOVE_CALLED = 1 << 0,	/* the start of this call was seen */
	AUXFLOW_MOVE_PARTIAL = 1 << 1,	/* its start or its end was not, or it spans a gap */
	AUXFLOW_MOVE_INFERRED = 1 << 2, /* the frame came from an INFER */
	AUXFLOW_MOVE_GAP = 1 << 3,	/* OPEN and CLOSE: trace is missing before the segment */
	AUXFLOW_MOVE_WANTED = 1 << 4,	/* the function passes --dsos and --symbols */
	AUXFLOW_MOVE_INLINED = 1 << 5,	/* the function was inlined into that of the frame below */
	AUXFLOW_MOVE_UNFINISHED =
		1 << 6, /* LEAVE: it was on the stack when its thread's trace ended */
};

struct auxflow_move {
	struct auxflow_thread *thread;
	uint64_t time;	/* never less than the thread's earlier ones, but see ATTACH and SPAN */
	uint64_t start; /* LEAVE and INFER: when the frame began */
	uint64_t self;	/* LEAVE: the weight of the frame without its callees */
	uint32_t function;
	uint16_t depth;
	uint8_t kind, flags;
};

/* The rest of a move, if the options ask for details. */
struct auxflow_move_detail {
	/* What the thread has run so far. In a SUMMARY: what to add to the counts in its moves. */
	uint64_t instructions, cycles;
	union {
		/*
		 * ENTER and INFER: an address in the instruction that made the call or jump, also
		 * if it led through a stub; or 0. For an inlined frame it lies in the inlined code.
		 */
		uint64_t address;
		const void *summary; /* aligned to 8 bytes */
		const struct auxflow_switch *change;
		const struct auxflow_trace_error *error;
		const struct auxflow_run *run; /* of a STEP */
	};
	int32_t cpu; /* or -1 */
	union {
		uint32_t size;	/* of @summary */
		uint32_t index; /* of the step in @run */
	};
	uint64_t reserved;
};

/* @move must lie in the array that an op was given, and not be a copy. */
static inline const struct auxflow_move_detail *auxflow_move_detail(const struct auxflow_move *move)
{
	return (const struct auxflow_move_detail *)(const void *)(move + AUXFLOW_MOST_MOVES);
}

/*
 * A function's cold parts belong to it. PLT stubs and retpoline thunks get no frames, and weigh on
 * the function that runs them. The callee of a tail call lies on its caller, and both end together.
 */
struct auxflow_function {
	struct auxflow_image *image;	     /* NULL for the like of "[unknown]" and "[guest]" */
	const struct auxflow_symbol *symbol; /* NULL if it has no name */
	bool in_kernel;
	/* All copies of an inlined function in one image are one function, which has no symbol. */
	bool is_inlined;
	uint32_t line;	  /* where an inlined function is defined, or 0 */
	const char *file; /* likewise, or NULL */
	/* For <auxflow/source.h>: some map of the image, and where the function starts in it. */
	const struct auxflow_map *map; /* NULL if @image is */
	uint64_t offset; /* UINT64_MAX if it is inlined, or its bounds are not known */
};

struct auxflow_calls_options {
	size_t size;
	enum auxflow_weight weight;
	/*
	 * Estimates times between the clock's ticks from the instructions run, and lets at least 1
	 * ns pass after each OPEN and ENTER. Without a clock, an instruction takes 1 ns.
	 */
	bool smooth;
	void *self;
	/*
	 * Takes moves some hundreds at a time, from auxflow_calls_follow(), _combine() and
	 * _finish(). Each thread's come in order. Without @summarize, so do all.
	 */
	int (*take)(void *self, const struct auxflow_move *moves, size_t count,
		    struct auxflow_error *error);
	void (*free_data)(void *data); /* for a thread's data, unless that is NULL */
	bool spans;		       /* asks for AUXFLOW_MOVE_SPAN */

	/*
	 * On any worker: appends to @out what it needs of some complete calls, which one frame made
	 * in a row. Depths count from 0 for that frame, and the counts of details from some earlier
	 * place. The thread has its ids and nothing else. @take later gets the bytes as a SUMMARY,
	 * or gets the moves after all, and must come to the same result. So this op has no other
	 * effect, and the bytes hold no pointers. @out may hold others already, and starts at a
	 * multiple of 8.
	 */
	int (*summarize)(void *self, void **worker, const struct auxflow_move *moves, size_t count,
			 struct auxflow_text *out, struct auxflow_error *error);
	void (*free_worker)(void *self, void *worker); /* for a *@worker that is not NULL */
	/*
	 * Without @summarize: the ENTER and LEAVE of a call that took fewer nanoseconds may be left
	 * out. That changes no other move.
	 */
	uint64_t shortest;

	bool inlines; /* gives frames to inlined functions, where there is debug information */
	bool details; /* gives every move a detail */
	bool cycles;  /* with @details: counts cycles too */
	/* These two need auxflow_calls_combine(). No SUMMARY spans one that names its thread. */
	bool switches, errors;
	uint32_t step_kinds; /* asks for these kinds as AUXFLOW_MOVE_STEP; frequent ones are slow */

	/* Lets the report run in shards. It must learn of the trace through @take alone. */
	bool in_shards;
	/*
	 * For that, with @summarize: a summary comes from another run, so this replaces each
	 * function in it by the entry of @numbers at its number. Without it, parts hold every move.
	 */
	void (*renumber)(void *self, void *summary, size_t size, const uint32_t *numbers);

	/*
	 * With @inlines: a name for <auxflow/search.h>, or NULL. Inlined frames then come only on a
	 * function that may have this name, or that has such a one inlined.
	 */
	const char *sought;
};

struct auxflow_calls_totals {
	uint32_t functions; /* their numbers are below this */
	uint64_t gaps;
	uint64_t too_deep; /* times that a stack reached the limit */
	uint64_t
		resolution; /* the clock's tick in nanoseconds, as set or else as seen; 0 if none */
	uint64_t reserved[4];
};

/* During create() only. It adds to the needs, and applies the user's filters by itself. */
AUXFLOW_API struct auxflow_calls *auxflow_calls_create(struct auxflow_setup *setup,
						       const struct auxflow_calls_options *options,
						       struct auxflow_error *error);
/*
 * On any thread: makes empty stacks with the options of @calls, but with another @self. They number
 * functions as @calls does, so that several threads can each follow steps that a report has kept.
 * They do not remember which functions have switched stacks. Destroy them before @calls, which must
 * not have @in_shards.
 */
AUXFLOW_API struct auxflow_calls *auxflow_calls_duplicate(const struct auxflow_calls *calls,
							  void *self, struct auxflow_error *error);
AUXFLOW_API void auxflow_calls_destroy(struct auxflow_calls *calls);

/* From the synthesize op. All moves have been taken when it returns. */
AUXFLOW_API int auxflow_calls_follow(struct auxflow_calls *calls, const struct auxflow_flow *flow,
				     struct auxflow_error *error);
/*
 * Instead of that, from the ops of these names. The stacks use all of @summary until the combining
 * returns. All moves of the batch have been taken by then, and the plugin may reuse the buffer.
 */
AUXFLOW_API int auxflow_calls_summarize(struct auxflow_calls *calls, void **worker,
					const struct auxflow_flow *flow,
					struct auxflow_text *summary, struct auxflow_error *error);
AUXFLOW_API int auxflow_calls_combine(struct auxflow_calls *calls, const struct auxflow_flow *flow,
				      struct auxflow_text *summary, struct auxflow_error *error);
AUXFLOW_API void auxflow_calls_free_worker(struct auxflow_calls *calls, void *worker);
/* From the flush op: leaves all frames and ends all threads. Any later flow starts afresh. */
AUXFLOW_API int auxflow_calls_finish(struct auxflow_calls *calls, struct auxflow_error *error);

/* Any thread may call these four. What they return lives as long as @calls. */
AUXFLOW_API const struct auxflow_function *auxflow_calls_function(const struct auxflow_calls *calls,
								  uint32_t function);
/* A function without a symbol is named like "libc.so.6+0x3be80". */
AUXFLOW_API const char *auxflow_calls_name(const struct auxflow_calls *calls, uint32_t function);
/*
 * The name, and if other functions have it too, what tells this one from them: "step (prog, a.c)".
 * Until auxflow_calls_finish() returns, only those count whose labels were asked for earlier. It
 * never changes once it has been asked for. NULL if out of memory.
 */
AUXFLOW_API const char *auxflow_calls_label(struct auxflow_calls *calls, uint32_t function);
/* Orders functions as strcmp() does: by name, and then by image and place. It breaks ties. */
AUXFLOW_API int auxflow_calls_compare(const struct auxflow_calls *calls, uint32_t one,
				      uint32_t other);

/* Warns of what makes stacks incomplete: gaps, and calls beyond the limit. */
AUXFLOW_API void auxflow_calls_warn(const struct auxflow_calls *calls);

AUXFLOW_API struct auxflow_calls_totals auxflow_calls_totals(const struct auxflow_calls *calls);

#endif
