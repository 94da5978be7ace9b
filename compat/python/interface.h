/*
 * What passes between the program and embed.so, the only part that links Python. They are built
 * and installed together, so this is no stable interface.
 */
#ifndef COMPAT_PYTHON_INTERFACE_H
#define COMPAT_PYTHON_INTERFACE_H

#include "options/dialect.h"
#include "python/scripting.h"
#include "sample/sample.h"
#include "sample/source_lines.h"

#define PYTHON_MODULE_FILE "embed.so"
#define PYTHON_MODULE_SYMBOL "auxflow_python_module"

/* Where scripts seek the helper modules, below PERF_EXEC_PATH. */
#define PYTHON_HELPER_FOLDER "scripts/python/Perf-Trace-Util/lib/Perf/Trace"

struct script;
struct tep_event;

/* What perf_set_itrace_options() returns. */
enum itrace_answer {
	ITRACE_INVALID = -1,
	ITRACE_TAKEN,
	ITRACE_ALREADY_SET,
};

/* The run, and the parts of the program that the module borrows. It outlives the script. */
struct python_host {
	const char *path;
	const char *spare_helpers; /* a folder for sys.path, or NULL */
	const struct scripting_options *options;
	const struct auxflow_source *source;
	const bool *callchains; /* set once the script has begun */

	struct scripting *self;
	enum itrace_answer (*set_itrace)(struct scripting *self, const char *letters);
	/* Returns the length, or 0 if the instruction cannot be read. */
	size_t (*instruction)(struct scripting *self, const struct auxflow_sample *sample,
			      uint8_t bytes[16]);
	const struct auxflow_source_frame *(*source_line)(struct scripting *self,
							  const struct auxflow_location *place);
	/* Returns none if the dialect or --no-inline leaves them out. */
	struct inlined_frames (*inlined_frames)(struct scripting *self,
						const struct auxflow_location *place);

	struct tep_event *(*tracepoint)(const struct auxflow_source *source,
					const struct auxflow_event *event);
	const char *(*register_name)(const char *arch, unsigned bit);
	void (*put_flags)(struct auxflow_text *out, const struct dialect *dialect, uint32_t flags);
	void (*put_flag_letters)(struct auxflow_text *out, uint32_t flags);
	void (*put_data_source_words)(struct auxflow_text *out, const struct dialect *dialect,
				      uint64_t value);
};

/*
 * All are called on one thread. One that returns -1 has left an exception pending, and only close()
 * may follow.
 */
struct python_module {
	size_t host_size;
	const char *version;

	/* Starts the interpreter. */
	struct script *(*open)(const struct python_host *host, struct auxflow_error *error);
	/* Runs the file, which this closes, and then trace_begin(). */
	int (*begin)(struct script *script, FILE *file);

	int (*error)(struct script *script, const struct auxflow_trace_error *trace_error);
	int (*sample)(struct script *script, struct auxflow_machines *machines,
		      const struct auxflow_sample *sample);
	/* Whether record() must see this type, and only after all the samples before it. */
	bool (*wants_record)(struct script *script, uint32_t type);
	int (*record)(struct script *script, struct auxflow_machines *machines,
		      const struct auxflow_record *record, bool applied);
	/* Whether branch() must hear of each traced branch, even one that a filter hides. */
	bool (*follows_calls)(const struct script *script);
	int (*branch)(struct script *script, const struct auxflow_origin *origin);
	/* An event may have a new name or format. */
	void (*forget_events)(struct script *script);

	/* The recording has ended. */
	int (*flush)(struct script *script);
	/* Runs trace_end(). */
	int (*end)(struct script *script);
	/* Reports a pending exception and ends the interpreter. Returns the exit status. */
	int (*close)(struct script *script);
};

#endif
