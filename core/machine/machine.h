/*
 * A machine is the changing state of the host or a guest, from which snapshots of tasks and spaces
 * are taken. Only one thread uses it, but the snapshots last as long as the image store.
 */
#ifndef MACHINE_MACHINE_H
#define MACHINE_MACHINE_H

#include "machine/space.h"

/* The maps that the threads of a process share. */
struct process {
	struct ranges maps;
	const struct auxflow_space *space; /* NULL if @maps changed since it was taken */
	uint64_t lineage, age;		   /* of that space; a lineage of 0 is yet to be chosen */
	/* That of its nearest ancestor that is still alive in one, or NULL. */
	const struct container *ancestors_container;
};

struct thread {
	struct auxflow_task now; /* its space is filled in when a snapshot is taken */
	const struct auxflow_task *task;
	struct process *process;
	int32_t first_pid; /* names its perf-PID.map */
	bool has_comm, has_exited;
};

struct auxflow_machine {
	struct auxflow_machines *machines;
	int32_t pid;
	struct auxflow_table threads; /* by tid */
	int32_t *current_tids;
	size_t cpu_count;

	struct auxflow_table files;   /* struct known_file, by a hash of the path */
	struct auxflow_table modules; /* placeholders, by a hash of the short name */
	struct auxflow_image *kernel_placeholder;

	struct kernel_plan plan;
	struct auxflow_space kernel_now; /* its id and kernel are filled in for a snapshot */
	const struct auxflow_space *kernel_space; /* NULL if there were changes since */
};

struct auxflow_machines {
	struct auxflow_images *store;
	struct range_editor editor; /* its arena outlives the machines */
	struct auxflow_machine *host;
	struct auxflow_table by_pid;
	struct auxflow_table tasks; /* the last snapshot of each thread on each CPU */
	uint64_t version, thread_count;
	int32_t lowest_guest_pid; /* the default guest aside; 0 if there is no other */
	struct journal *journal;  /* or NULL */
	bool follows_guests;
	bool runs_ahead; /* of the output, so it must leave no trace in the store */
};

/* An MMAP or MMAP2 record. */
struct map_record {
	int32_t pid, tid;
	uint64_t start, size, page_offset;
	const char *path;
	uint32_t major, minor;
	uint64_t inode; /* all three are 0 if the record does not have them */
	struct auxflow_build_id build_id;
	bool is_executable, is_huge;
};

static inline uint64_t hash_string(const char *string)
{
	return auxflow_hash_bytes(0, string, strlen(string));
}

/*
 * Functions here that run out of memory note it in the store, and return NULL or do nothing.
 * machines_apply() reports it.
 */

/* machines.c */
void *machines_copy(struct auxflow_machines *machines, const void *data, size_t size);
const char *machines_string(struct auxflow_machines *machines, const char *string);
bool machines_put(struct auxflow_machines *machines, struct auxflow_table *table, uint64_t key,
		  void *value);
/* perf's search for a guest returns the default one if it passes it, as it does for a low pid. */
bool machines_mistake_for_default(const struct auxflow_machines *machines, int32_t pid);
/* A number that no other lineage of spaces has, in any set of machines with this store. */
uint64_t machines_new_lineage(struct auxflow_machines *machines);
/* Creates the guest if it is new. NULL if the guest mount has no directory for it. */
struct auxflow_machine *machines_require(struct auxflow_machines *machines, int32_t pid);

/* threads.c */
struct thread *machine_thread(struct auxflow_machine *machine, int32_t pid, int32_t tid);
void machine_name_thread(struct auxflow_machine *machine, int32_t pid, int32_t tid,
			 const char *comm);
void machine_name_guest_thread(struct auxflow_machine *machine, int32_t tid);
void machine_fork(struct auxflow_machine *machine, const int32_t child[2], const int32_t parent[2],
		  bool inherits_maps);
void machine_exit(struct auxflow_machine *machine, int32_t tid);
/* Whether the thread of @task has had its EXIT record, or its tid has gone to another. */
bool machine_has_exited(struct auxflow_machine *machine, const struct auxflow_task *task);
const struct auxflow_task *machine_mirror_hypervisor(struct auxflow_machine *guest, int32_t pid);

/* user_maps.c */
/* The live container that may hold the files of @process, whose pid is @pid, or NULL. */
const struct container *machine_container(struct auxflow_machine *machine,
					  const struct process *process, int32_t pid);
void machine_map_user(struct auxflow_machine *machine, const struct map_record *record);
void machine_identify_file(struct auxflow_machine *machine, const char *path,
			   const struct auxflow_build_id *id);

/* kernel_maps.c */
void machine_map_kernel(struct auxflow_machine *machine, const struct map_record *record);
void machine_identify_kernel_file(struct auxflow_machine *machine, const char *path,
				  const struct auxflow_build_id *id);
void machine_expect_sideband(struct auxflow_machine *guest);
void machine_add_generated_code(struct auxflow_machine *machine, struct auxflow_map place,
				const char *name, bool is_out_of_line, bool existed_at_start);
void machine_load_bpf_program(struct auxflow_machine *machine, uint32_t program);
void machine_remove_generated_code(struct auxflow_machine *machine, uint64_t address);
void machine_poke(struct auxflow_machine *machine, uint64_t address, const void *bytes,
		  size_t size);

#endif
