/* Opening and checking a plugin's file. */
#ifndef LOADER_LOADER_H
#define LOADER_LOADER_H

#include <auxflow/module.h>
#include <limits.h>

/* A module at work in one session. */
struct plugin {
	struct auxflow_plugin ops;
	struct auxflow_module *module;
	void *self;
	bool created, any_worker, rough_order;
	const struct auxflow_event *every_branch;
	uint64_t record_types;
};

/* Each share is closed by itself. */
struct auxflow_module *module_share(struct auxflow_module *module);
const struct auxflow_setting *module_settings(const struct auxflow_module *module);

struct plugin plugin_of(struct auxflow_module *module);
int plugin_load(struct plugin *plugin, const char *name, struct auxflow_error *error);
void plugin_unload(struct plugin *plugin);

/* Pass an op this, so that plugin_failed() can tell whether it gave a reason. */
static inline struct auxflow_error *blank(struct auxflow_error *error)
{
	error->message[0] = '\0';
	return error;
}

/* Puts the plugin's name before the message, or its path if the user gave that. Returns -1. */
int plugin_failed(const struct plugin *plugin, struct auxflow_error *error);

/* plugin_path.c */
bool plugin_path_find(const char *name, char path[PATH_MAX]);

/* settings.c: sets the number of @setting from its text. */
int setting_parse(const struct auxflow_option *option, struct auxflow_setting *setting,
		  struct auxflow_error *error);

#endif
