/* The header feature that holds the BPF programs of a recording, with their machine code. */
#ifndef COMPAT_PERFDATA_READ_BPF_PROGRAMS_H
#define COMPAT_PERFDATA_READ_BPF_PROGRAMS_H

#include "perfdata/read/catalog.h"

#include <linux/bpf.h>

struct stored_bpf_program {
	struct bpf_prog_info info; /* its pointers are offsets into @data */
	struct bytes data;
};

/*
 * Takes one program from @list, whose leading count has been taken. Returns false if it is cut
 * short.
 */
bool bpf_take_program(struct bytes *list, struct stored_bpf_program *program);

/* Fills in the recording's BPF functions. */
int bpf_list_functions(struct catalog *catalog, struct bytes list, struct auxflow_error *error);

#endif
