/* A running script, and the Python values that are made for it. */
#ifndef COMPAT_PYTHON_EMBED_SCRIPT_H
#define COMPAT_PYTHON_EMBED_SCRIPT_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "python/interface.h"

/* The dictionary keys and handler names of every sample. Their objects are made once. */
#define SCRIPT_NAMES(X)                                                                            \
	X(abort), X(addr), X(addr_correlates_sym), X(addr_dso), X(addr_dso_bid),                   \
		X(addr_dso_map_end), X(addr_dso_map_start), X(addr_map_pgoff), X(addr_symbol),     \
		X(addr_symoff), X(attr), X(binding), X(brstack), X(brstacksym), X(callchain),      \
		X(comm), X(cpu), X(cpumode), X(cyc_cnt), X(cycles), X(datasrc), X(datasrc_decode), \
		X(dso), X(dso_bid), X(dso_map_end), X(dso_map_start), X(end), X(ev_name),          \
		X(fields), X(flags), X(flags_disp), X(from), X(from_dsoname), X(id), X(in_tx),     \
		X(ins_lat), X(insn_cnt), X(ip), X(iregs), X(machine_pid), X(map_pgoff),            \
		X(mispred), X(name), X(period), X(phys_addr), X(pid), X(pred), X(predicted),       \
		X(process_event), X(raw_buf), X(sample), X(start), X(stream_id), X(sym),           \
		X(sym_off), X(sym_srcline), X(symbol), X(symoff), X(tid), X(time),                 \
		X(time_enabled), X(time_running), X(to), X(to_dsoname), X(transaction), X(uregs),  \
		X(values), X(vcpu), X(weight)
#define NAME_CONSTANT(name) NAME_##name

enum name {
	SCRIPT_NAMES(NAME_CONSTANT),
	NAME_COUNT
};

/* Objects that many samples share, each kind by a number that identifies it. */
enum kept {
	KEPT_STRING,	  /* by address */
	KEPT_EVENT_NAME,  /* by event index */
	KEPT_ATTRIBUTE,	  /* the same */
	KEPT_BUILD_ID,	  /* by image */
	KEPT_FLAGS,	  /* by value */
	KEPT_FLAG_NAME,	  /* the same */
	KEPT_DATA_SOURCE, /* the same */
	KEPT_KINDS
};

struct script {
	const struct python_host *host;
	const struct dialect *dialect;
	PyObject *globals;
	PyObject *context; /* the handle that perf_trace_context's functions take */
	PyObject *names[NAME_COUNT];
	struct auxflow_table kept[KEPT_KINDS];
	struct auxflow_text scratch;

	const struct auxflow_sample *sample; /* the one being handled, or NULL */
	struct templates *templates;
	struct auxflow_table tracepoints; /* by event index */
	struct database *database;	  /* in export mode */
};

/* A dictionary in the making. After a failure it is NULL, and further values are dropped. */
struct builder {
	struct script *script;
	PyObject *dict;
};

/*
 * objects.c. Unless said otherwise, a function here that returns an object returns a new reference,
 * or NULL with an exception. One that takes an object steals it, and accepts NULL.
 */
bool names_create(struct script *script);
void kept_clear(struct script *script, enum kept kind);
/* Returns NULL without an exception if there is none. */
PyObject *kept_find(struct script *script, enum kept kind, uint64_t key);
PyObject *keep(struct script *script, enum kept kind, uint64_t key, PyObject *object);

/* Bytes that are not UTF-8 become \xNN. */
PyObject *text_object(const char *bytes, size_t size);
PyObject *string_object(const char *string);
/* For a string that stays at its address while the recording is open. */
PyObject *lasting_string(struct script *script, const char *string);
/* Takes the text out of script->scratch. */
PyObject *scratch_object(struct script *script);
PyObject *bytes_object(const void *bytes, size_t size);
PyObject *build_id_object(struct script *script, struct auxflow_image *image);

static inline PyObject *reference_to(PyObject *object)
{
	Py_XINCREF(object);
	return object;
}

static inline void put(struct builder *builder, enum name name, PyObject *value)
{
	if (builder->dict &&
	    (!value || PyDict_SetItem(builder->dict, builder->script->names[name], value)))
		Py_CLEAR(builder->dict);
	Py_XDECREF(value);
}

static inline void put_number(struct builder *builder, enum name name, uint64_t value)
{
	put(builder, name, PyLong_FromUnsignedLong(value));
}

/* The container becomes NULL on failure. */
void append(PyObject **list, PyObject *item);
void put_named(PyObject **dict, const char *name, PyObject *value);

/* The script's function of this name, borrowed; or NULL, with no exception. */
PyObject *find_handler(const struct script *script, const char *name);
/* Calls @handler, unless it is NULL, with the tuple that Py_BuildValue() makes of the rest. */
int call_handler(PyObject *handler, const char *format, ...);

/* sample.c */
/* Whether the sample's addr is given a symbol. */
bool has_target(const struct auxflow_sample *sample);
/* The argument of process_event(). */
PyObject *sample_dictionary(struct script *script, const struct auxflow_sample *sample,
			    PyObject *callchain);
/* Makes a sample's dictionary, and the one inside it, fit another with the same site and event. */
bool sample_dictionary_move(struct script *script, const struct auxflow_sample *sample,
			    PyObject *outer, PyObject *inner);

/* templates.c: the same dictionary, copied from an earlier one if possible. */
PyObject *quick_sample_dictionary(struct script *script, const struct auxflow_sample *sample);
void templates_clear(struct script *script);

/* stacks.c */
PyObject *callchain_list(struct script *script, const struct auxflow_sample *sample);
PyObject *branch_list(struct script *script, const struct auxflow_sample *sample, bool by_symbol);

/* tracepoints.c */
int tracepoint_deliver(struct script *script, const struct auxflow_sample *sample);
void tracepoints_clear(struct script *script);
/* A field that all tracepoints have, or 0. */
uint64_t tracepoint_common_field(const struct script *script, const struct auxflow_sample *sample,
				 const char *name);

/* context.c */
#define CONTEXT_MODULE "perf_trace_context"
PyObject *context_module_create(void);
/* Sets perf_script_context, which is None while the script's file runs. */
int context_publish(struct script *script);

/* callbacks.c: struct python_module has their description. */
int deliver_error(struct script *script, const struct auxflow_trace_error *trace_error);
int deliver_sample(struct script *script, struct auxflow_machines *machines,
		   const struct auxflow_sample *sample);
bool wants_record(struct script *script, uint32_t type);
int deliver_record(struct script *script, struct auxflow_machines *machines,
		   const struct auxflow_record *record, bool applied);

#endif
