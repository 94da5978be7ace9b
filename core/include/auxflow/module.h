/* For hosts: finding plugins, opening them and setting their options. */
#ifndef AUXFLOW_MODULE_H
#define AUXFLOW_MODULE_H

#include <auxflow/plugin.h>

/*
 * Opens "NAME-OR-PATH[,key=value]...", in which a backslash protects the next character. A name is
 * sought as NAME.so in AUXFLOW_PLUGIN_PATH and then among the plugins that come with the library.
 * Only a word with a slash is a path.
 */
AUXFLOW_API struct auxflow_module *auxflow_module_open(const char *request,
						       struct auxflow_error *error);
AUXFLOW_API void auxflow_module_close(struct auxflow_module *module);

/* Checks and copies @value, which is NULL for a flag that stands alone. Errors lack the key. */
AUXFLOW_API int auxflow_module_set(struct auxflow_module *module, const char *key,
				   const char *value, struct auxflow_error *error);

/* Members that the plugin is too old to know are zero. */
AUXFLOW_API const struct auxflow_plugin *auxflow_module_plugin(const struct auxflow_module *module);
AUXFLOW_API const char *auxflow_module_path(const struct auxflow_module *module);

/* Returns 1 if the library at @path defines @name, 0 if not, or -1. Nothing is loaded. */
AUXFLOW_API int auxflow_library_exports(const char *path, const char *name,
					struct auxflow_error *error);

/* Whether a file would be found for this name. Nothing is loaded. */
AUXFLOW_API bool auxflow_module_exists(const char *name);

/* Calls @visit once with each such name, folder by folder and sorted. Nothing is loaded. */
AUXFLOW_API int auxflow_module_names(void (*visit)(void *argument, const char *name),
				     void *argument, struct auxflow_error *error);

#endif
