/* The settings in perf's configuration files that bear on traces. */
#ifndef COMPAT_OPTIONS_CONFIG_H
#define COMPAT_OPTIONS_CONFIG_H

#include <auxflow/base.h>
#include <limits.h>

struct perf_config {
	char build_id_cache[PATH_MAX]; /* buildid.dir, or empty */
	bool mispredict_all;	       /* intel-pt.mispred-all */
	uint32_t max_loops;	       /* intel-pt.max-loops */
	bool callers_first;	       /* call-graph.order */
	bool no_pager;		       /* pager.script */
};

/* Reads the file that PERF_CONFIG names, or else /etc/perfconfig and then ~/.perfconfig. */
int perf_config_read(struct perf_config *config, struct auxflow_error *error);

#endif
