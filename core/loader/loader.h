/*
 * Finds, opens and checks plugins. A module is a plugin's file with its settings, and a struct
 * plugin is its use in one session. Only one thread may use a module, and its code is never
 * unloaded.
 */
#ifndef LOADER_LOADER_H
#define LOADER_LOADER_H

#include <auxflow/module.h>
#include <limits.h>

#define REBUILD "; rebuild it with the headers and library of auxflow " AUXFLOW_VERSION

struct plugin {
	struct auxflow_plugin ops;
	struct auxflow_module *module;
	void *self;
	void *state; /* what the host allocated for it, or NULL */
	bool created, any_worker, rough_order;
	bool needs_counts, wants_switches, wants_errors;
	bool summarizes; /* its combine op is in use; the session decides that */
	const struct auxflow_event *every_branch;
	uint64_t record_types;
};

/* Takes another reference, which auxflow_module_close() gives up. */
struct auxflow_module *module_share(struct auxflow_module *module);
const struct auxflow_setting *module_settings(const struct auxflow_module *module);

struct plugin plugin_of(struct auxflow_module *module);
int plugin_load(struct plugin *plugin, const char *name, struct auxflow_error *error);
/* Calls the create op, and notes in @plugin what it has set. Returns 0 or -1. */
int plugin_create(struct plugin *plugin, struct auxflow_setup *setup, struct auxflow_error *error);
void plugin_unload(struct plugin *plugin);

/* Empties the message before an op is called, so that plugin_failed() can tell whether it gave a
 * reason. */
static inline struct auxflow_error *blank(struct auxflow_error *error)
{
	error->message[0] = '\0';
	return error;
}

/* Puts the plugin's name before the message, or its path if the user gave that. Returns -1. */
int plugin_failed(const struct plugin *plugin, struct auxflow_error *error);

/* Refuses a file that would bring a second libauxflow, of another soname, into the process. */
int plugin_check_soname(const char *path, struct auxflow_error *error);

/* Puts in @path the first file of this name in the plugin folders, if there is one. */
bool plugin_path_find(const char *name, char path[PATH_MAX]);

/* Sets the number of @setting from its text. */
int setting_parse(const struct auxflow_option *option, struct auxflow_setting *setting,
		  struct auxflow_error *error);

#endif
