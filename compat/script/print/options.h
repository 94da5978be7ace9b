/* The options of "script" that say which samples are printed, and how. */
#ifndef COMPAT_SCRIPT_PRINT_OPTIONS_H
#define COMPAT_SCRIPT_PRINT_OPTIONS_H

#include "filter/filter.h"
#include "script/print/fields.h"

struct print_options {
	struct fields fields;
	struct filter_options filter;
	const char *graph_functions, *stop_symbols;
	bool nanoseconds, relative_time, delta_time, latency_format;
	bool long_image_names, padded_image_names, full_source_paths, xed;
	bool hide_callchains, inlined_frames, per_event_dump;
	uint32_t max_stack;
	int32_t max_blocks;
};

#endif
