/*
 * The export mode: a script that sets perf_db_export_mode gets rows of tables instead of samples.
 * A thing gets its id and its row when it is first referred to, so the order of calls here matters.
 */
#ifndef COMPAT_PYTHON_EMBED_DATABASE_H
#define COMPAT_PYTHON_EMBED_DATABASE_H

#include "script.h"

enum table {
	TABLE_EVENT,
	TABLE_MACHINE,
	TABLE_THREAD,
	TABLE_COMM,
	TABLE_COMM_THREAD,
	TABLE_IMAGE,
	TABLE_SYMBOL,
	TABLE_BRANCH_TYPE,
	TABLE_SAMPLE,
	TABLE_CALL_PATH,
	TABLE_CALL,
	TABLE_SWITCH,
	TABLE_SYNTH,
	TABLE_COUNT
};

/* In all of these an id of zero means that there is no row yet. */

struct db_machine {
	int64_t id;
	struct auxflow_machine *machine;
	bool marks_execs; /* its COMM records tell an exec from a change of name */
};

struct db_comm {
	int64_t id;
	const char *name;
	uint64_t start;
	bool from_exec;
	bool is_renaming;	 /* its thread had a name before */
	struct db_comm *program; /* the name from the last exec, or NULL if it is this one */
};

struct db_thread {
	int64_t id;
	int32_t pid, tid;
	struct db_comm *comm;
	bool named; /* or else @comm is a placeholder */
	/* One, but the idle thread has one for each CPU. Each may be NULL. */
	struct db_stack **stacks;
	size_t stack_count;
	/* A thread that is gone runs on in the kernel, until no queue is tracing it. */
	bool is_gone;
	uint32_t queue_count;
};

struct db_symbol {
	int64_t id;
	uint64_t start;
	bool is_retpoline;
};

/* An address that has been looked up, but has no rows yet. */
struct db_lookup {
	struct auxflow_location location;
	const struct db_symbol *made_up; /* stands in for the location's symbol, unless NULL */
	uint64_t address;
	struct inlined_frame inlined; /* in a call chain */
};

struct db_place {
	int64_t image_id;
	const struct db_symbol *symbol; /* NULL if nothing is mapped */
	uint64_t offset;		/* in the symbol */
};

/* A node of the tree of all calls. */
struct call_path {
	int64_t id;
	struct call_path *parent;
	const struct db_symbol *symbol;
	uint64_t address; /* zero if there is a symbol */
	bool in_kernel;
	struct call_path *next_unwritten;
};

/* A sample, with what the tables know it by. */
struct db_sample {
	int64_t id;
	const struct auxflow_sample *sample;
	struct db_machine *machine;
	struct db_thread *thread;
	const struct db_comm *program; /* the name that its process got at exec; may be NULL */
	struct db_place from, to;
};

/* Functions that fail set @failed and an exception. No row is written after that. */
struct database {
	struct script *script;
	bool failed, has_calls, has_callchains;
	PyObject *handlers[TABLE_COUNT];
	int64_t last_id[TABLE_COUNT];
	struct auxflow_arena arena;
	struct auxflow_table events, machines, threads, images, symbols, unknown_symbols, paths;
	struct auxflow_table queues; /* of pointers to the thread that each is tracing */
	struct call_path root;
	uint64_t *chain;
	size_t chain_capacity;
	struct db_lookup *frames;
	size_t frame_count, frame_capacity;
	struct db_thread
		*leaving; /* the owner of the tid in a FORK or EXIT that is being applied */
};

/* The values are as for call_handler(), and are evaluated only if the script wants the table. */
#define PUT_ROW(database, table, ...)                                                              \
	((database)->failed =                                                                      \
		 (database)->failed || ((database)->handlers[table] &&                             \
					call_handler((database)->handlers[table], __VA_ARGS__)))

static inline int64_t new_id(struct database *database, enum table table)
{
	return ++database->last_id[table];
}

/* Copies the start of what follows a record's header. Returns false if the record is too short. */
static inline bool record_body(const struct auxflow_record *record, void *body, size_t size)
{
	if (record->size < sizeof(struct perf_event_header) + size)
		return false;
	memcpy(body, record->bytes + sizeof(struct perf_event_header), size);
	return true;
}

/* database.c. The first sets script->database, if the script asks for this mode. */
int database_open(struct script *script);
void database_close(struct database *database);
int database_add_sample(struct database *database, struct auxflow_machines *machines,
			const struct auxflow_sample *sample);

void database_out_of_memory(struct database *database);
/* Zeroed memory that lasts, or NULL. */
void *database_alloc(struct database *database, size_t size);
/* The entry at @key, which starts as zeroes; or NULL. */
void *database_entry(struct database *database, struct auxflow_table *table, uint64_t key,
		     size_t size);

/* database_threads.c */
/*
 * Fills in the machine, the thread and the program, and writes their rows. Returns false on
 * failure.
 */
bool database_name_owner(struct database *database, struct auxflow_machines *machines,
			 struct db_sample *row);
int database_add_switch(struct database *database, struct auxflow_machine *machine,
			const struct auxflow_switch *change);
/* For COMM, FORK and EXIT records, before and after they are applied. */
int database_follow_thread(struct database *database, struct auxflow_machine *machine,
			   const struct auxflow_record *record, bool applied);
/* Returns NULL if the tables know nothing of it, or if @task is. */
struct db_thread *database_known_thread(const struct database *database,
					const struct auxflow_task *task);

/* database_places.c */
struct db_lookup database_look_up(struct database *database, struct auxflow_location location);
struct db_place database_place(struct database *database, const struct db_machine *machine,
			       const struct db_lookup *lookup);
/* Never NULL: on failure it gives the root. */
struct call_path *call_path_child(struct database *database, struct call_path *parent,
				  const struct db_symbol *symbol, uint64_t address,
				  uint64_t kernel_start);
int64_t call_path_id(struct database *database, struct call_path *path);
/* The id of the path that the sample's call chain describes, or 0. */
int64_t callchain_path_id(struct database *database, const struct db_sample *row);

/* database_calls.c */
/* At each traced branch: after a gap in the trace, nothing on the thread's stack can be trusted. */
void calls_notice_gap(struct database *database, const struct auxflow_origin *origin);
/* A quirk: once a thread's calls are exported, its synthesized chains come from that stack. */
void calls_replace_callchain(struct database *database, const struct db_sample *row,
			     struct auxflow_values *values);
void calls_follow_branch(struct database *database, const struct db_sample *row);
/* Writes the calls that are still open, as calls without a return. */
void calls_abandon(struct database *database, struct db_thread *thread);
/* The same for a thread that is gone, once no queue is tracing it. */
void calls_retire(struct database *database, struct db_thread *thread);
/* @thread is NULL for none. */
void calls_trace_thread(struct database *database, uint32_t queue, struct db_thread *thread);
void calls_free(void *thread);

/* database_order.c: abandons the calls of all threads. */
int database_finish(struct database *database);

#endif
