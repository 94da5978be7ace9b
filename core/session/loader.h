/* Finding, opening and checking a plugin's file. */
#ifndef SESSION_LOADER_H
#define SESSION_LOADER_H

#include <auxflow/plugin.h>

struct plugin {
	struct auxflow_plugin ops; /* those that an older plugin does not know are NULL */
	void *library;
	void *self;
	bool created, any_worker;
	uint64_t record_types;
};

/* A @name with a slash is a path. Any other is sought in AUXFLOW_PLUGIN_PATH, then with ours. */
int plugin_load(struct plugin *plugin, const char *name, struct auxflow_error *error);
void plugin_unload(struct plugin *plugin);

#endif
